"""Writes an experiment's files as the original server's routes expect them.

A template goes to templates/, each round's facts to test_data/benchmarks/, and the views to ask for
to sequence.txt.
"""

import argparse
import json
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from client import TEMPLATES
from workload import Facts, add_sequence_options, views_to_ask

FACTS_A_ROUND = 100
# As in the cache: D is a double, the other dimensions are 32-bit, and a count is 64-bit.
WIDTHS = {"A": 4, "B": 4, "C": 4, "D": 8, "E": 4, "count": 8}

Fact = dict[str, int]


@dataclass
class Workload:
    folder: Path
    views: list[str]
    facts: list[Fact]

    def counts(self, view: str, rounds: int) -> dict[str, int]:
        """The naive model: each group's count after so many rounds, under the group's JSON."""
        facts = self.facts[: rounds * FACTS_A_ROUND]
        counted = Counter(tuple(fact[name] for name in view) for fact in facts)
        key = "{{" + ",".join(f'"{name}":{{}}' for name in view) + "}}"
        return {key.format(*group): count for group, count in counted.items()}

    def total_kilobytes(self) -> float:
        """The size of all the different views, over all the facts."""
        rounds = len(self.views)
        widths = {view: sum(WIDTHS[name] for name in [*view, "count"]) for view in self.views}
        return sum(width * len(self.counts(view, rounds)) for view, width in widths.items()) / 1024


def write_workload(folder: Path, seed: int, views: list[str]) -> Workload:
    data_sets = folder / "test_data/benchmarks"
    data_sets.mkdir(parents=True)
    (folder / "templates").mkdir()
    shutil.copy(TEMPLATES / "ABCDE.json", folder / "templates")
    (folder / "sequence.txt").write_text(",".join(views))
    source, facts = Facts(seed), []
    for number in range(len(views)):
        rows = source.take(FACTS_A_ROUND).to_pylist()
        added = [{name: int(value) for name, value in row.items()} for row in rows]
        (data_sets / f"{number}.json").write_text(json.dumps(added))
        facts += added
    return Workload(folder, views, facts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder")
    add_sequence_options(parser)
    options = parser.parse_args()
    if options.folder.exists():
        parser.error(f"{options.folder} exists already")
    write_workload(options.folder, options.seed, views_to_ask(options.seed, options.sequence))


if __name__ == "__main__":
    main()
