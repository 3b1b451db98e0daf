"""What a period costs a write, and how long `?last=` takes, on a real server."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from benchmarks.client import Client, bodies, wide_rows, write_times
from benchmarks.harness import figure, print_table
from streaming_core.arrays import Floats
from tests.live import LiveServer

PERIODS, HOUR, BATCH, BATCHES_A_PERIOD = 48, 3600, 2000, 3
STREAMS = 3  # each has one first read
READS = ("first", "again", "after another write")


def make(server: LiveServer, name: str, **settings: object) -> str:
    server.client.put(path := f"/v1/streams/{name}", json=settings).raise_for_status()
    return path


def writes(server: LiveServer, table: Floats) -> Iterator[list[str]]:
    for rows, count in (BATCH, 20), (10, 200):
        paths = make(server, f"plain{rows}"), make(server, f"hourly{rows}", period="1h")
        targets = [(server, f"{path}/points") for path in paths]
        plain, hourly = write_times(targets, bodies(table, rows, count))
        yield [f"{rows:,} rows", f"{plain:.2f}", f"{hourly:.2f}", f"{hourly / plain:.2f}x"]


def reads(server: LiveServer, name: str, table: Floats) -> list[float]:
    """Milliseconds for each of READS, on a stream whose history has just been loaded."""
    path = make(server, name, period="1h", periods_kept=PERIODS)
    batches, now = bodies(table, BATCH, PERIODS * BATCHES_A_PERIOD), int(time.time())
    with closing(Client(server)) as client:
        for index, body in enumerate(batches):
            age = PERIODS - 1 - index // BATCHES_A_PERIOD
            client.time(f"{path}/points?time={now - age * HOUR}", body)
        window = f"{path}/estimate?last={PERIODS}h"
        first, again = client.time(window), client.time(window)
        client.time(f"{path}/points?time={now}", batches[0])
        return [first, again, client.time(window)]


def report(table: Floats) -> None:
    with tempfile.TemporaryDirectory() as folder, LiveServer(folder) as server:
        print_table([".npy batch", "no period, ms", "hourly, ms", "ratio"], writes(server, table))
        times = np.median([reads(server, f"history{n}", table) for n in range(STREAMS)], axis=0)
    print(f"\n{PERIODS} periods of {BATCH * BATCHES_A_PERIOD:,} x {table.shape[1]}.\n")
    print_table([f"`?last={PERIODS}h`", "ms"], zip(READS, map(figure, times), strict=True))


if __name__ == "__main__":
    report(wide_rows())
