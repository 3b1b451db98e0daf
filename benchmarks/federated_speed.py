"""Processor time and extra memory of `robust_average` on 50 clients' float32 updates."""

import time
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import MIB, figure, peak_bytes, print_table
from streaming_core import robust_average

CLIENTS, HOSTILE, LAYERS, REPEATS = 50, 5, 20, 5


def seconds(job: Callable[[], object]) -> float:
    started = time.process_time()
    job()
    return time.process_time() - started


def measure(parameters: int) -> list[str]:
    rows = np.random.default_rng(0).random((CLIENTS, parameters), np.float32)
    rows[:HOSTILE] *= -3
    updates = [np.array_split(row, LAYERS) for row in rows]
    jobs = lambda: robust_average(updates), lambda: (rows @ rows.T, rows.mean(axis=0))
    ours, floor = np.min([[seconds(job) for job in jobs] for _ in range(REPEATS)], axis=0)
    peak = peak_bytes(jobs[0])
    memory = f"{figure(peak / MIB)} MiB, {peak / rows.nbytes:.1%} of the round"
    return [f"{parameters:,}", figure(ours), f"{ours / floor:.2f}", memory]


if __name__ == "__main__":
    with threadpool_limits(1):
        header = "parameters", "seconds", "over the Gram product and mean", "extra memory"
        print_table(header, [measure(parameters) for parameters in (10**6, 11 * 10**6)])
