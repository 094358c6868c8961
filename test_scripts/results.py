"""Timing, and the rows of the benchmarks' table."""

import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

T = TypeVar("T")
FAILED = "failed"


class Result(NamedTuple):
    work: str
    ours: str
    peer: str
    ratio: str
    target: str
    met: bool | None


def timed(work: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    outcome = work()
    return time.perf_counter() - start, outcome


def speed(work: str, ours: float, peer: str, theirs: float, target: float | None) -> Result:
    """`target` is how many times as fast as the peer smartviews should be, if it has one."""
    mine, other = (f"{seconds * 1000:,.2f} ms" for seconds in (ours, theirs))
    ratio = theirs / ours
    goal, met = ("", None) if target is None else (f"{target:.3g}x", ratio >= target)
    return Result(work, mine, f"{peer}: {other}", f"{ratio:.2f}x", goal, met)
