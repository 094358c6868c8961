"""Runs the published experiment through the original routes, and checks every answer."""

import json
import random
import statistics
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from tqdm import tqdm

import services
from client import Client
from generate import Workload

Settings = dict[str, Any]
# For each round: milliseconds in all, on the chain and in SQL, and the facts that were read.
Rounds = list[dict[str, float]]
MEASURES = {"total": "totalTime", "chain": "bcTime", "sql": "sqlTime"}


@contextmanager
def deployed(workload: Workload, settings: Settings) -> Iterator[Client]:
    """A server with an empty table, on an anvil and a Redis of its own."""
    with services.service("anvil") as node, services.service("redis") as redis:
        settings = settings | services.node_settings(node) | {"redisPort": redis}
        with services.server(settings, workload.folder) as client:
            client.get("/new_contract/ABCDE.json")
            client.get("/deployContract/ABCDE.sol")
            yield client


def measures(reply: bytes, expected: dict[str, int], where: str) -> dict[str, float]:
    answer = json.loads(reply)
    if {key: value for key, value in answer.items() if key.startswith("{")} != expected:
        raise SystemExit(f"{where}: the answer is wrong")
    facts = sum(step.get("numOfFacts", 0) for step in answer["matSteps"])
    return {name: answer[key] * 1000 for name, key in MEASURES.items()} | {"facts": facts}


def run_side_by_side(
    workload: Workload, variants: dict[str, Settings]
) -> dict[str, tuple[Rounds, Any]]:
    """Each variant's rounds, and its server's health at the end.

    The variants take turns within each round, so that a slow spell of the machine falls on all alike.
    """
    replies: dict[str, list[bytes]] = {label: [] for label in variants}
    with ExitStack() as stack:
        sql = services.SQL_LOGIN | {"port": stack.enter_context(services.service("mariadb"))}
        clients = {}
        for number, (label, settings) in enumerate(variants.items()):
            # anvils that start in the same second would be one chain to a shared catalog.
            database = services.create_database(sql, f"variant_{number}")
            clients[label] = stack.enter_context(deployed(workload, settings | {"sql": database}))
        for number, view in enumerate(
            tqdm(workload.views, unit="round", leave=False, disable=None)
        ):
            for label in random.sample(list(variants), len(variants)):
                clients[label].get(f"/load_dataset/{number}.json")
                replies[label].append(
                    clients[label].get(f"/getViewByName/{view}(COUNT)/ABCDE.json")
                )
        health = {label: json.loads(client.get("/api/health")) for label, client in clients.items()}
    rounds: dict[str, Rounds] = {label: [] for label in variants}
    for number, view in enumerate(workload.views):
        expected = workload.counts(view, number + 1)
        for label in variants:
            rounds[label].append(
                measures(replies[label][number], expected, f"{label}, round {number + 1}")
            )
    return {label: (rounds[label], health[label]) for label in variants}


def summarize(runs: list[tuple[Rounds, Any]]) -> dict[str, Any]:
    """Each round's median over the runs, and the mean of those."""
    rounds = [
        {name: statistics.median(each[name] for each in same_round) for name in same_round[0]}
        for same_round in zip(*(rounds for rounds, _ in runs), strict=True)
    ]
    background = statistics.median(health["cache"]["backgroundFacts"] for _, health in runs)
    return {name: statistics.mean(each[name] for each in rounds) for name in rounds[0]} | {
        "backgroundFacts": background / len(rounds),
        "factor": statistics.median(health["deltaCostFactor"] for _, health in runs),
        "rightAnswers": len(rounds) * len(runs),
        "rounds": rounds,
    }


def compare(workload: Workload, variants: dict[str, Settings], repeats: int) -> dict[str, Any]:
    runs = [run_side_by_side(workload, variants) for _ in range(repeats)]
    return {
        label: {"settings": settings} | summarize([run[label] for run in runs])
        for label, settings in variants.items()
    }
