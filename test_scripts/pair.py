"""smartviews and DuckDB holding the same tables, and a record of where they disagree."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPException
from typing import NamedTuple

import duckdb
import pyarrow as pa

import services
from client import Client, arrow_table
from queries import Query, difference, read_queries
from results import timed
from workload import as_csv


class Answer(NamedTuple):
    seconds: float
    table: pa.Table

    def is_from_view(self, table: str) -> bool:
        plan = json.loads(self.table.schema.metadata[b"smartviews.plan"])
        return {entry["source"] for entry in plan if entry["table"] == table} == {"view"}


class Pair:
    def __init__(self, ours: Client, peer: duckdb.DuckDBPyConnection) -> None:
        self.ours, self.peer = ours, peer
        self.faults = 0

    def create(self, schema: str, tables: dict[str, pa.Table]) -> None:
        for statement in read_queries(schema):
            self.ours.sql(statement.sql)
            self.peer.execute(re.sub(r"\btimestamp\b", "timestamptz", statement.sql))
        for name, facts in tables.items():
            self.add(name, facts)

    def add(self, table: str, facts: pa.Table) -> None:
        # smartviews is last, so that it has no idle time to refresh its views before a query.
        self.peer.from_arrow(facts).insert_into(table)
        self.ours.load(table, as_csv(facts))

    def report(self, query: Query, stage: str, fault: object) -> None:
        self.faults += 1
        print(f"{query.name}, {stage}: {fault}", file=sys.stderr, flush=True)

    def ask_ours(self, query: Query, stage: str) -> Answer | None:
        """Reports an error instead of raising it, so that one run shows them all."""
        try:
            seconds, stream = timed(lambda: self.ours.sql(query.sql, query.params))
        except (RuntimeError, OSError, HTTPException) as error:
            self.report(query, stage, error)
            self.ours.connection.close()
            return None
        return Answer(seconds, arrow_table(stream))

    def ask_peer(self, query: Query) -> Answer:
        return Answer(
            *timed(lambda: self.peer.sql(query.sql, params=query.params).to_arrow_table())
        )

    def agree(self, query: Query, stage: str, ours: Answer, theirs: Answer) -> bool:
        if fault := difference(query, ours.table, theirs.table):
            self.report(query, stage, fault)
        return not fault

    def change(self, statement: Query) -> bool:
        """A write that smartviews refuses is kept from DuckDB, so the tables stay the same."""
        try:
            self.ours.sql(statement.sql)
        except RuntimeError as error:
            self.report(statement, "writing", error)
            return False
        self.peer.execute(statement.sql)
        return True


@contextmanager
def loaded(schema: str, tables: dict[str, pa.Table], on_services: bool = False) -> Iterator[Pair]:
    with services.warehouse(on_services) as client, closing(duckdb.connect()) as peer:
        peer.execute("SET TimeZone = 'UTC'")
        pair = Pair(client, peer)
        pair.create(schema, tables)
        yield pair
