"""The service, with durability on, against one that only sums; then reads, streams and restarts."""

import itertools
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np

from benchmarks.client import Body, Client, bodies, wide_rows, write_times
from benchmarks.data import contaminated
from benchmarks.harness import MIB, figure, print_table
from benchmarks.tables import shuttle
from streaming_core.arrays import Floats
from tests.live import LiveServer

BASELINE = (sys.executable, "-m", "benchmarks.summing_service")
BATCH, READ_PAUSE, READS = 2000, 0.05, 60
STREAM_COUNTS = (1, 10_000)


def ingest(
    server: LiveServer, baseline: LiveServer, name: str, kind: str, batches: list[Body]
) -> list[str]:
    targets = [(server, f"/v1/streams/{name}/points"), (baseline, f"/{kind}/{name}")]
    ours, theirs = write_times(targets, batches)
    return [f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}x"]


def ingests(server: LiveServer, baseline: LiveServer, real: Floats) -> Iterator[list[str]]:
    dim = real.shape[1]
    tables = {"real": real, "Gaussian": contaminated(40_000, dim, 0.05, dim**0.5).rows}
    cases = [("real", BATCH, 20, "npy"), ("Gaussian", BATCH, 20, "npy")]
    for table, rows, count, kind in [*cases, ("real", 10, 200, "npy"), ("real", BATCH, 1, "json")]:
        batches = bodies(tables[table], rows, count, kind)
        cells = ingest(server, baseline, f"{table}{rows}{kind}", kind, batches)
        yield [f"{rows:,} x {dim} {table}, {kind}", *cells]


def reads_during_ingest(server: LiveServer, batches: list[Body]) -> list[float]:
    done, path, times = threading.Event(), "/v1/streams/busy", []

    def write() -> None:
        with closing(Client(server)) as client:
            for body in itertools.takewhile(lambda _: not done.is_set(), itertools.cycle(batches)):
                client.time(f"{path}/points", body)

    with ThreadPoolExecutor() as pool, closing(Client(server)) as client:
        client.time(f"{path}/points", batches[0])
        writer = pool.submit(write)
        try:
            for _ in range(READS):
                time.sleep(READ_PAUSE)
                times.append(client.time(f"{path}/estimate"))
        finally:
            done.set()
        writer.result()
    return times


def many_streams(server: LiveServer) -> Iterator[list[str]]:
    source = itertools.cycle(bodies(shuttle().to_numpy(), 10, 500))
    rng, made = np.random.default_rng(0), 0
    for count in STREAM_COUNTS:
        with closing(Client(server)) as client:
            paths = [f"/v1/streams/s{index}/points" for index in range(count)]
            for path in paths[made:]:
                client.time(path, next(source))
            chosen, made = rng.choice(paths, 300), count
            write = statistics.mean(client.time(path, next(source)) for path in chosen)
        sizes = server.resident_bytes() / MIB, server.disk_bytes() / MIB
        server.kill()
        started = time.perf_counter()
        server.start()
        yield [f"{count:,}", *map(figure, [write, time.perf_counter() - started, *sizes])]


def report(real: Floats) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        LiveServer(folder) as server,
        LiveServer(folder, BASELINE) as baseline,
    ):
        header = ["batch", "steadymean, ms", "summing service, ms", "ratio"]
        print_table(header, ingests(server, baseline, real))
        times = reads_during_ingest(server, bodies(real, BATCH, 20))
    print(f"\n{READS} reads, {READ_PAUSE} s apart, while .npy batches of {BATCH:,} rows arrive:")
    print(f"{figure(statistics.median(times))} ms at the median, {figure(max(times))} at most.\n")
    with tempfile.TemporaryDirectory() as folder, LiveServer(folder) as server:
        header = ["streams", "write, ms", "restart after a kill, s", "resident, MiB", "disk, MiB"]
        print_table(header, many_streams(server))


if __name__ == "__main__":
    report(wide_rows())
