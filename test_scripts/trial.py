"""Runs the published experiment through the original routes, and checks every answer."""

import json
import random
import statistics
from typing import Any

from tqdm import tqdm

import services
from generate import Workload

Settings = dict[str, Any]
# For each round: milliseconds in all, on the chain and in SQL, and the facts that were read.
Rounds = list[dict[str, float]]
MEASURES = {"total": "totalTime", "chain": "bcTime", "sql": "sqlTime"}


def run_once(
    workload: Workload, expected: list[dict[str, int]], settings: Settings
) -> tuple[Rounds, Any]:
    """On a fresh anvil and Redis. Also returns the server's health at the end."""
    with services.service("anvil") as node, services.service("redis") as redis:
        settings = settings | services.node_settings(node) | {"redisPort": redis}
        with services.server(settings, workload.folder) as client:
            client.get("/new_contract/ABCDE.json")
            client.get("/deployContract/ABCDE.sol")
            replies = []
            for number, view in enumerate(workload.views):
                client.get(f"/load_dataset/{number}.json")
                replies.append(client.get(f"/getViewByName/{view}(COUNT)/ABCDE.json"))
            health = json.loads(client.get("/api/health"))
    rounds = []
    for number, (reply, groups) in enumerate(zip(replies, expected, strict=True)):
        answer = json.loads(reply)
        if {key: value for key, value in answer.items() if key.startswith("{")} != groups:
            raise SystemExit(f"the answer of round {number + 1} is wrong under {settings}")
        facts = sum(step.get("numOfFacts", 0) for step in answer["matSteps"])
        rounds.append(
            {name: answer[key] * 1000 for name, key in MEASURES.items()} | {"facts": facts}
        )
    return rounds, health


def summarize(runs: list[tuple[Rounds, Any]]) -> dict[str, Any]:
    """Means over the rounds, of each one's fastest run: a shared machine only ever adds time."""
    rounds = [
        min(same_round, key=lambda each: each["total"])
        | {"facts": statistics.median(each["facts"] for each in same_round)}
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
    """The runs are shuffled, so that a slow spell of the machine falls on no variant alone."""
    expected = [workload.counts(view, number) for number, view in enumerate(workload.views, 1)]
    runs: dict[str, list[tuple[Rounds, Any]]] = {label: [] for label in variants}
    order = list(variants) * repeats
    random.Random(0).shuffle(order)
    with services.service("mariadb") as port:
        sql = {"sql": services.SQL_LOGIN | {"port": port}}
        for label in tqdm(order, unit="run", leave=False, disable=None):
            runs[label].append(run_once(workload, expected, variants[label] | sql))
    return {label: {"settings": variants[label]} | summarize(runs[label]) for label in variants}
