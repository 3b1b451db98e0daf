"""Timing, tracing and tables."""

import time
import tracemalloc
from collections.abc import Callable, Iterable
from typing import TypeVar

MIB = 2**20
Result = TypeVar("Result")


def timed(job: Callable[[], Result], patience: float = 0.1) -> tuple[Result, float]:
    """The job's result and its best time in seconds, repeating it for `patience` seconds."""
    times: list[float] = []
    while not times or sum(times) < patience:
        started = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - started)
    return result, min(times)


def best_times(*jobs: Callable[[], object], turns: int = 5) -> list[float]:
    """Each job's best time in seconds. They take turns, so that a busy moment falls on all."""
    times = [[timed(job, patience=0)[1] for job in jobs] for _ in range(turns)]
    return [min(each) for each in zip(*times, strict=True)]


def peak_bytes(job: Callable[[], object]) -> int:
    """The most that Python and NumPy allocate at once during the job."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def figure(value: float) -> str:
    """Two significant digits, or all of a whole number's."""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def print_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    names = list(header)
    for row in (names, ["---"] * len(names), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
