"""Seeded facts and view sequences for the ABCDE template."""

import argparse
import io
import random
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

DIMENSIONS = "ABCDE"
ROUNDS = 100


class Facts:
    """Rising keys, and values that are uniform from 1001 to 2000."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.made = 0

    def take(self, count: int) -> pa.Table:
        columns = {"pk": np.arange(self.made, self.made + count, dtype=np.int32)}
        for name in DIMENSIONS:
            columns[name] = self.random.integers(1001, 2001, count, dtype=np.int32)
        self.made += count
        table = pa.table(columns)
        return table.set_column(4, "D", table["D"].cast(pa.float64()))


def as_csv(facts: pa.Table) -> bytes:
    out = io.BytesIO()
    pyarrow.csv.write_csv(facts, out)
    return out.getvalue()


def view_sequence(seed: int) -> list[str]:
    """An analyst's walk: each view has one dimension more or less than the last, or the same."""
    draw, current, sequence = random.Random(seed), set("DE"), []
    for _ in range(ROUNDS):
        sequence.append("".join(sorted(current)))
        dimension = draw.choice(DIMENSIONS)
        if dimension not in current:
            current.add(dimension)
        elif len(current) > 1 and draw.random() < 0.6:
            current.remove(dimension)
    return sequence


def add_sequence_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=1, help="for the facts and the views")
    parser.add_argument("--sequence", type=Path, help="a file of views to ask for, like DE,ABE,E")


def views_to_ask(seed: int, path: Path | None) -> list[str]:
    if not path:
        return view_sequence(seed)
    names = re.findall(r"[^\s,;]+", path.read_text(encoding="utf-8-sig").upper())
    views = ["".join(sorted(set(name.removesuffix("(COUNT)")))) for name in names[:ROUNDS]]
    unknown = [
        name
        for name, view in zip(names, views, strict=False)
        if not view or set(view) - set(DIMENSIONS)
    ]
    if unknown or not views:
        raise SystemExit(f"{path} must list views made of the letters {DIMENSIONS}, not {unknown}")
    return views
