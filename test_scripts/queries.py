"""The statements in sql/, and the rules by which two answers are equal."""

import json
import math
import re
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

FOLDER = Path(__file__).resolve().parent / "sql"
TOLERANCE = 1e-9

Row = tuple[Any, ...]


class Query(NamedTuple):
    name: str
    sql: str
    params: list[Any] | None = None

    def is_ordered(self) -> bool:
        """Whether it has an ORDER BY outside every parenthesis."""
        outermost, removed = self.sql, 1
        while removed:
            outermost, removed = re.subn(r"\([^()]*\)", " ", outermost)
        return bool(re.search(r"\bORDER\s+BY\b", outermost, re.IGNORECASE))


def read_queries(stem: str) -> list[Query]:
    """Each statement ends in a semicolon, and may follow `-- name:` and `-- params:` lines."""
    queries = []
    for text in re.split(r";$", (FOLDER / f"{stem}.sql").read_text(), flags=re.MULTILINE):
        notes = dict(re.findall(r"^-- (name|params): (.*)", text, re.MULTILINE))
        if sql := re.sub(r"^--.*", "", text, flags=re.MULTILINE).strip():
            params = json.loads(notes.get("params", "null"))
            queries.append(Query(notes.get("name", stem), sql, params))
    return queries


def rows(answer: pa.Table) -> list[Row]:
    """Timestamps lose their zone and stay in UTC, as DuckDB gives some with none."""
    columns = (
        column.cast(pa.timestamp("us")) if pa.types.is_timestamp(column.type) else column
        for column in answer.columns
    )
    return list(zip(*(column.to_pylist() for column in columns), strict=True))


def is_same(ours: Any, expected: Any) -> bool:
    # DuckDB's quotients are doubles, so its type alone says which values are inexact.
    if isinstance(expected, float) and hasattr(ours, "__float__"):
        return math.isclose(ours, expected, rel_tol=TOLERANCE)
    return bool(ours == expected)


def difference(query: Query, ours: pa.Table, expected: pa.Table) -> str | None:
    """The first way in which an answer is not DuckDB's."""
    names = [name.lower() for name in ours.column_names]
    wanted = [name.lower() for name in expected.column_names]
    # Each engine has its own name for an expression with no alias.
    if len(names) != len(wanted) or any(
        name != other for name, other in zip(names, wanted, strict=True) if other.isidentifier()
    ):
        return f"the columns are {names}, and DuckDB's {wanted}"
    mine, theirs = rows(ours), rows(expected)
    if not query.is_ordered():
        # Exact columns lead, so that rounding cannot pair the wrong rows.
        types = expected.schema.types
        order = sorted(range(len(types)), key=lambda column: pa.types.is_floating(types[column]))
        for answer in (mine, theirs):
            answer.sort(key=lambda row: [(row[column] is None, row[column]) for column in order])
    for number, (row, other) in enumerate(zip_longest(mine, theirs), 1):
        if row is None or other is None or not all(map(is_same, row, other)):
            return (
                f"row {number} is {row or 'missing'}, and DuckDB's {other or 'missing'}"
                f" ({len(mine):,} and {len(theirs):,} rows)"
            )
    return None
