"""Reading a file of a million rows, beside DuckDB's readers."""

import argparse
import statistics
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

import datasets
import services
from client import JSON, arrow_table
from results import Result, speed, timed
from workload import Facts

ROWS = 1_000_000
# A name, its table, how DuckDB writes and reads it, and how many times as fast smartviews should be.
FILES = [
    ("six numbers.csv", "numbers", "", "read_csv(?)", 1),
    ("flights.csv", "flights", "(NULLSTR 'NA')", "read_csv(?, nullstr = 'NA')", 1),
    ("lineitem.csv", "lineitem", "(FORCE_QUOTE (l_comment))", "read_csv(?)", 1),
    ("flights.csv.gz", "flights", "", "read_csv(?)", None),
    ("flights.ndjson", "flights", "(FORMAT json)", "read_json(?)", None),
    ("flights.parquet", "flights", "", "read_parquet(?)", None),
]


def repeated(table: pa.Table) -> pa.Table:
    return pa.concat_tables([table] * (ROWS // len(table) + 1)).slice(0, ROWS)


def medians(*works: Callable[[], Any]) -> list[float]:
    """The works take turns, so that a slow minute is slow for all."""
    runs = [[timed(work)[0] for work in works] for _ in range(7)]
    return [statistics.median(times) for times in zip(*runs, strict=True)]


def is_same(ours: pa.Table, theirs: pa.Table) -> bool:
    """Marks for missing values stay as they are in a text column, and the guessed types differ."""

    def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
        if pa.types.is_decimal(column.type):
            return column.cast(pa.string()).cast(pa.float64())
        if pa.types.is_string(column.type):
            return pc.if_else(pc.equal(column, "NA"), None, column)
        return column

    pairs = zip(ours.columns, theirs.columns, strict=True)
    return all(plain(mine).cast(other.type).equals(other) for mine, other in pairs)


def files(options: argparse.Namespace) -> Iterator[Result]:
    peer = duckdb.connect()
    peer.register("numbers", Facts(options.seed).take(ROWS))
    peer.register("flights", repeated(datasets.nycflights()["flights"]))
    peer.register("lineitem", repeated(datasets.tpch()["lineitem"]))

    def read(reader: str, path: Path) -> pa.Table:
        return peer.sql(f"FROM {reader}".replace("?", f"'{path}'")).to_arrow_table()

    for name, table, settings, reader, target in FILES:
        with TemporaryDirectory() as folder, services.server({}) as server:
            path = Path(folder, name)
            peer.execute(f"COPY {table} TO '{path}' {settings}")
            command = [str(services.BINARY), "init", str(path), "--name", "t"]
            init = partial(subprocess.check_output, command, stderr=subprocess.DEVNULL)
            server.request("POST", "/api/tables", JSON, init())
            any_file = {"Content-Type": "application/octet-stream"}
            content = path.read_bytes()
            check = partial(server.request, "POST", "/api/tables/t/check", any_file, content)
            guessing, checking, theirs = medians(init, check, partial(read, reader, path))

            server.request("POST", "/api/tables/t/facts", any_file, content)
            if not is_same(arrow_table(server.sql("SELECT * FROM t")), read(reader, path)):
                raise SystemExit(f"smartviews and DuckDB read {name} differently")
        yield speed(f"`init`: {name}", guessing, "DuckDB", theirs, target)
        yield speed(f"Dry run: {name}", checking, "DuckDB", theirs, target)
