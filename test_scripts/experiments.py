"""The experiments of the Smart-Views paper, on anvil, Redis and MariaDB.

Each runs as the paper did, reading deltas from the node and caching only what was asked for, and
again with the defaults. It prints a table, and writes JSON and an SVG plot.
"""

import argparse
import json
from collections.abc import Callable
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from generate import Workload, write_workload
from plots import plot
from trial import Settings, compare
from workload import add_sequence_options, views_to_ask

PAPER: Settings = {
    "archive": False,
    "adaptiveViews": False,
    "deltaCostFactor": 450,
    "calculationCostFunction": "costFunction",
    "cacheEvictionPolicy": "FIFO",
}
MODES = {"paper": PAPER, "defaults": {}}
SOURCE_POLICIES = ["costFunction", "dataCubeDistance"]
EVICTION_POLICIES = ["FIFO", "costFunction", "cubeDistance"]


def room(workload: Workload, percent: int) -> Settings:
    return {"maxCacheSizeInKB": round(workload.total_kilobytes() * percent / 100)}


def factors(_: Workload) -> dict[str, Settings]:
    return {f"a = {a}": {"deltaCostFactor": a} for a in [10, *range(50, 501, 50), "auto"]}


def sources(workload: Workload) -> dict[str, Settings]:
    caches: dict[str, Settings] = {"no limit": {}} | {
        f"{policy} at 25%": {"cacheEvictionPolicy": policy} | room(workload, 25)
        for policy in EVICTION_POLICIES
    }
    return {
        f"{policy}, {cache}": {"calculationCostFunction": policy} | caches[cache]
        for cache, policy in product(caches, SOURCE_POLICIES)
    }


def evictions(workload: Workload) -> dict[str, Settings]:
    limits = {f"{percent}%": room(workload, percent) for percent in (5, 10, 25, 50)}
    limits["3 views"] = {"maxCacheSize": 3}
    return {
        f"{limit}, {policy}": {"cacheEvictionPolicy": policy} | limits[limit]
        for limit, policy in product(limits, EVICTION_POLICIES)
    }


def cache_on_and_off(_: Workload) -> dict[str, Settings]:
    return {"cache on": {}, "cache off": {"cacheEnabled": False}}


def a_tenth(workload: Workload) -> dict[str, Settings]:
    return {"10%": room(workload, 10)}


EXPERIMENTS: dict[str, Callable[[Workload], dict[str, Settings]]] = {
    "factor": factors,
    "source": sources,
    "eviction": evictions,
    "cache-off": cache_on_and_off,
    "small-cache": a_tenth,
}


def run(name: str, seed: int, options: argparse.Namespace) -> dict[str, Any]:
    with TemporaryDirectory() as folder:
        workload = write_workload(Path(folder), seed, views_to_ask(seed, options.sequence))
        suffix = f", seed {seed}" if options.seeds > 1 else ""
        variants = EXPERIMENTS[name](workload)
        results: dict[str, Any] = {}
        # One mode at a time: with more servers taking turns, each would idle between its rounds.
        for mode in options.modes:
            labelled = {
                f"{mode}, {label}{suffix}": MODES[mode] | each for label, each in variants.items()
            }
            results |= compare(workload, labelled, options.repeats)
        return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=EXPERIMENTS)
    add_sequence_options(parser)
    parser.add_argument("--seeds", type=int, default=1, help="how many, counting up from --seed")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--out", type=Path, default=Path("experiment-results"))
    options = parser.parse_args()
    results: dict[str, Any] = {}
    for seed in range(options.seed, options.seed + options.seeds):
        results |= run(options.experiment, seed, options)

    options.out.mkdir(parents=True, exist_ok=True)
    stem = options.out / options.experiment
    stem.with_suffix(".json").write_text(json.dumps(results, indent=1))
    plot(results, stem.with_suffix(".svg"))
    print(f"{'A view, on average':<48}total ms  chain ms  SQL ms  facts  in background     a")
    for label, each in results.items():
        times = f"{each['total']:8.2f}{each['chain']:10.2f}{each['sql']:8.2f}"
        facts = f"{each['facts']:7.0f}{each['backgroundFacts']:15.0f}"
        print(f"{label:<48}{times}{facts}{each['factor']:6.0f}")
    right = sum(each["rightAnswers"] for each in results.values())
    print(f"All {right:,} answers were right. See {stem}.json and {stem}.svg.")


if __name__ == "__main__":
    main()
