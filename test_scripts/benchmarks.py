"""Times smartviews beside its peers, in one run and on the same facts, and compares the answers."""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial

import engines
import file_benchmarks
import services
import sql_benchmarks
from client import Client, rpc_body
from engines import Engine
from results import FAILED, Result, speed, timed
from workload import Facts, add_sequence_options, as_csv, views_to_ask


def rounds(contestants: list[Engine], seed: int, start: int, views: list[str]) -> list[list[float]]:
    """Each engine's seconds for each view, asked for after 100 more facts.

    The engines take turns at the whole sequence, so none is timed amid another's background work.
    """
    times: list[list[float]] = []
    expected = None
    for engine in contestants:
        facts, measured = Facts(seed), []
        if start:
            engine.add(facts.take(start))
            engine.count_by(views[0])
        for view in views:
            engine.add(facts.take(100))
            measured.append(timed(partial(engine.count_by, view)))
        answers = [engines.rows_of(answer) for _, answer in measured]
        expected = expected or answers
        if answers != expected:
            raise SystemExit(f"{type(engine).__name__} disagrees with {type(contestants[0])}")
        times.append([seconds for seconds, _ in measured])
    return times


def experiment(options: argparse.Namespace, on_services: bool) -> tuple[float, float]:
    """Mean seconds a view, ours and the peer's, in the one of seven runs with the median ratio."""
    views, runs = views_to_ask(options.seed, options.sequence), []
    for _ in range(7):
        peer = engines.mariadb() if on_services else nullcontext(engines.DuckDB())
        with engines.smartviews(on_services) as ours, peer as theirs:
            mine, other = map(statistics.mean, rounds([ours, theirs], options.seed, 0, views))
        runs.append((mine, other))
    return sorted(runs, key=lambda run: run[1] / run[0])[len(runs) // 2]


def experiment_embedded(options: argparse.Namespace) -> Iterator[Result]:
    mine, duckdb = experiment(options, on_services=False)
    yield speed("Published experiment, embedded", mine, "DuckDB", duckdb, 2)


def experiment_on_services(options: argparse.Namespace) -> Iterator[Result]:
    mine, mariadb = experiment(options, on_services=True)
    yield speed("Published experiment, on services", mine, "MariaDB", mariadb, 1 / 3)


def fresh_view_embedded(options: argparse.Namespace) -> Iterator[Result]:
    with engines.smartviews(on_services=False) as ours, engines.clickhouse() as peer:
        times = rounds([ours, peer, engines.DuckDB()], options.seed, options.facts, ["A"] * 50)
    mine, clickhouse, duckdb = map(statistics.median, times)
    work = f"`A(COUNT)` after 100 more than {options.facts:,} facts, embedded"
    yield speed(work, mine, "ClickHouse", clickhouse, 3)
    yield speed(work, mine, "DuckDB", duckdb, 30)


def fresh_view_on_services(options: argparse.Namespace) -> Iterator[Result]:
    with engines.smartviews(on_services=True) as ours, engines.mariadb() as peer:
        times = rounds([ours, peer], options.seed, options.facts, ["A"] * 20)
    mine, mariadb = map(statistics.median, times)
    work = f"`A(COUNT)` after 100 more than {options.facts:,} facts, on services"
    yield speed(work, mine, "MariaDB", mariadb, 100)


def load_then_replay(csv: bytes) -> tuple[float, float]:
    """Seconds for a load, and for a fresh anvil to mine the very same signed transactions."""
    with services.service("anvil") as port, services.server(services.node_settings(port)) as ours:
        node = Client(port)
        ours.deploy("ABCDE")
        hashes = node.rpc("eth_getBlockByNumber", "latest", False)["transactions"]
        mine, written = timed(partial(ours.load, "ABCDE", csv))
        hashes += written["transactions"]
        signed = [node.rpc("eth_getRawTransactionByHash", each) for each in hashes]
    deployment, *bodies = (rpc_body("eth_sendRawTransaction", each) for each in signed)

    # Blocks fill differently in the replay, so a base fee could rise past the signed caps.
    with services.service("anvil", "--base-fee", "0") as port:
        node = Client(port)

        def mine_all(transactions: list[bytes]) -> None:
            last = [node.send_rpc(body) for body in transactions][-1]
            while not (receipt := node.rpc("eth_getTransactionReceipt", last)):
                time.sleep(0.001)
            if receipt["status"] != "0x1":
                raise SystemExit("the replayed commit reverted")

        mine_all([deployment])
        return mine, timed(partial(mine_all, bodies))[0]


def load_into_anvil(options: argparse.Namespace) -> Iterator[Result]:
    csv = as_csv(Facts(options.seed).take(1_000_000))
    runs = [load_then_replay(csv) for _ in range(5)]
    mine, anvil = map(statistics.median, zip(*runs, strict=True))
    yield speed("Load 1,000,000 facts from CSV into anvil", mine, "anvil alone", anvil, 0.25)


def gas(options: argparse.Namespace) -> Iterator[Result]:
    original, facts = 91_467, Facts(options.seed)
    with services.service("anvil") as port, services.server(services.node_settings(port)) as ours:
        ours.deploy("ABCDE")
        for count, most in ((100, 800), (10_000, 300)):
            each = ours.load("ABCDE", as_csv(facts.take(count)))["gasUsed"] / count
            work, peer = f"Gas a fact, {count:,} a write", f"the original: {original:,} (quoted)"
            ratio = f"{original / each:.0f}x"
            yield Result(work, f"{each:.0f}", peer, ratio, f"at most {most}", each <= most)


BENCHMARKS: dict[str, Callable[[argparse.Namespace], Iterator[Result]]] = {
    "experiment": experiment_embedded,
    "experiment-services": experiment_on_services,
    "fresh": fresh_view_embedded,
    "fresh-services": fresh_view_on_services,
    "load": load_into_anvil,
    "gas": gas,
    "files": file_benchmarks.files,
    "dashboard": sql_benchmarks.dashboard,
    "tpch": sql_benchmarks.tpch,
}
VERDICTS = {True: "yes", False: "**no**", None: ""}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    parser.add_argument("--facts", type=int, default=10_000_000, help="in the large table")
    parser.add_argument("--rounds", type=int, default=50, help="of the dashboard, 1 to 1,000")
    parser.add_argument("--runs", type=int, default=7, help="of each TPC-H query")
    add_sequence_options(parser)
    options = parser.parse_args()
    if not 1 <= options.rounds <= 1000 or options.runs < 1:
        parser.error("--rounds must be from 1 to 1,000, and --runs at least 1")
    print("| Work | smartviews | Peer | Ratio | Target | Met |\n|---|---|---|---|---|---|")
    failures = 0
    for name in options.only:
        for result in BENCHMARKS[name](options):
            print("|", " | ".join([*result[:-1], VERDICTS[result.met]]), "|", flush=True)
            failures += result.ours == FAILED
    if failures:
        raise SystemExit(f"{failures} queries failed or differed from DuckDB's answer.")


if __name__ == "__main__":
    main()
