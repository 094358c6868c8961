"""Compares the answers to SQL with DuckDB's, on nycflights13 and TPC-H."""

import argparse
from collections.abc import Callable

import numpy as np

import datasets
from pair import Pair, loaded
from queries import Query, read_queries

COLD = "cold"
# The cold pass keeps only its last view. The next fills the cache, and so lets one query's view
# answer another.
FIRST_STAGES = [COLD, "warming", "warm"]


def check(pair: Pair, queries: list[Query], stage: str) -> None:
    equal = 0
    for query in queries:
        if stage == COLD:
            pair.ours.drop_cache()
        if ours := pair.ask_ours(query, stage):
            equal += pair.agree(query, stage, ours, pair.ask_peer(query))
    print(f"  {stage}: {equal} of {len(queries)} answers equal DuckDB's", flush=True)


def compare_flights(on_services: bool) -> int:
    tables, queries = datasets.nycflights(), read_queries("flights_queries")
    flights = tables["flights"]
    # The later facts come from the whole year, so that they pass most queries' filters.
    is_later = np.zeros(len(flights), dtype=bool)
    is_later[np.random.default_rng(1).choice(len(flights), 100, replace=False)] = True
    tables["flights"] = flights.filter(~is_later)
    with loaded("flights_schema", tables, on_services) as pair:
        for stage in FIRST_STAGES:
            check(pair, queries, stage)
        pair.add("flights", flights.filter(is_later))
        check(pair, queries, "after 100 more facts")
        for statement in read_queries("flights_changes"):
            if pair.change(statement):
                check(pair, queries, f"after {statement.name}")
        return pair.faults


def compare_tpch(on_services: bool) -> int:
    queries = datasets.tpch_queries()
    with loaded("tpch_schema", datasets.tpch(), on_services) as pair:
        for stage in FIRST_STAGES:
            check(pair, queries, stage)
        return pair.faults


SUITES: dict[str, Callable[[bool], int]] = {"flights": compare_flights, "tpch": compare_tpch}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--services", action="store_true", help="also on anvil, Redis and MariaDB")
    options = parser.parse_args()
    faults = 0
    for on_services in (False, True) if options.services else (False,):
        for name in options.only:
            place = "on anvil, Redis and MariaDB" if on_services else "embedded"
            print(f"{name}, {place}", flush=True)
            faults += SUITES[name](on_services)
    if faults:
        raise SystemExit(f"{faults} answers or writes failed or differed from DuckDB's.")
    print("Every answer equals DuckDB's.")


if __name__ == "__main__":
    main()
