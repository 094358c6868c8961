"""Times a dashboard over the flights, and TPC-H, beside DuckDB."""

import argparse
import statistics
from collections.abc import Callable, Iterable, Iterator

import datasets
from pair import Answer, Pair, loaded
from queries import Query, read_queries
from results import FAILED, Result, speed

FACTS_A_ROUND = 100
LEAST_FROM_VIEWS = 18

Summaries = dict[str, Callable[[Iterable[float]], float]]
TOTAL: Summaries = {"total": sum}
MEAN: Summaries = {"geometric mean": statistics.geometric_mean}


class Timings:
    """Each query's seconds on both engines. A query that fails or differs once is dropped."""

    def __init__(self, pair: Pair, queries: list[Query]) -> None:
        self.pair, self.queries = pair, queries
        self.seconds: dict[str, list[tuple[float, float]]] = {query.name: [] for query in queries}

    def remaining(self) -> list[Query]:
        return [query for query in self.queries if query.name in self.seconds]

    def record(self, query: Query, stage: str, ours: Answer | None, theirs: Answer) -> None:
        if ours and self.pair.agree(query, stage, ours, theirs):
            self.seconds[query.name].append((ours.seconds, theirs.seconds))
        else:
            del self.seconds[query.name]

    def results(self, title: str, target: float, summaries: Summaries) -> Iterator[Result]:
        """The first run of each query is a warm-up."""
        medians = []
        for query in self.queries:
            work = f"{title}: {query.name}"
            if query.name not in self.seconds:
                yield Result(work, FAILED, "", "", "", False)
                continue
            runs = self.seconds[query.name][1:]
            mine, other = map(statistics.median, zip(*runs, strict=True))
            medians.append((mine, other))
            yield speed(work, mine, "DuckDB", other, None)
        if not medians:
            return
        for name, summarize in summaries.items():
            mine, other = map(summarize, zip(*medians, strict=True))
            work = f"{title}: {name} of {len(medians)} queries"
            result = speed(work, mine, "DuckDB", other, target)
            yield result._replace(met=result.met and not self.pair.faults)


def dashboard(options: argparse.Namespace) -> Iterator[Result]:
    tables, queries = datasets.nycflights(), read_queries("dashboard")
    flights = tables["flights"]
    start = len(flights) - options.rounds * FACTS_A_ROUND
    with loaded("flights_schema", tables | {"flights": flights[:start]}) as pair:
        timings, from_views = Timings(pair, queries), []
        for number in range(options.rounds + 1):
            if number:
                offset = start + (number - 1) * FACTS_A_ROUND
                pair.add("flights", flights.slice(offset, FACTS_A_ROUND))
            # Each engine answers the whole dashboard at once, as it would for a page.
            stage, asked = f"round {number}", timings.remaining()
            ours = [pair.ask_ours(query, stage) for query in asked]
            theirs = [pair.ask_peer(query) for query in asked]
            for query, mine, other in zip(asked, ours, theirs, strict=True):
                timings.record(query, stage, mine, other)
            from_views.append(sum(mine.is_from_view("flights") for mine in ours if mine))
    yield from timings.results("Dashboard", 5, MEAN)
    least = min(from_views[1:])
    work, share = "Dashboard: from cached views, in the worst round", f"{least} of {len(queries)}"
    yield Result(work, share, "", "", f"at least {LEAST_FROM_VIEWS}", least >= LEAST_FROM_VIEWS)


def tpch(options: argparse.Namespace) -> Iterator[Result]:
    queries = datasets.tpch_queries()
    with loaded("tpch_schema", datasets.tpch()) as pair:
        timings = Timings(pair, queries)
        for number in range(options.runs + 1):
            stage = f"run {number}"
            for query in timings.remaining():
                theirs = pair.ask_peer(query)
                pair.ours.drop_cache()
                timings.record(query, stage, pair.ask_ours(query, stage), theirs)
    yield from timings.results(f"TPC-H {datasets.TPCH_SCALE}, nothing cached", 0.5, TOTAL | MEAN)
