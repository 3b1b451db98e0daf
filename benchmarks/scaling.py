"""The cost of a snapshot and of a merge, and two Dask workers against one, on real rows."""

from functools import partial

import dask.array as da
import numpy as np
from distributed import wait
from threadpoolctl import threadpool_limits

from benchmarks.harness import MIB, best_times, figure, print_table
from benchmarks.methods import fed
from benchmarks.tables import real_tables
from streaming_core import StreamingMean
from streaming_core.arrays import Floats
from streaming_core.distributed import robust_mean
from tests.distributed.cluster import local_cluster

TABLES, SHARD_ROWS = ("shuttle sensors", "digits", "photo patches"), 100_000
DASK_TABLE, PARTITIONS, PARTITION_ROWS = "digits", 8, 400_000


def resampled(table: Floats, count: int, seed: int) -> Floats:
    return np.random.default_rng(seed).choice(table.astype(np.float32), count)


def costs(table: Floats) -> list[str]:
    stream, other = (fed(resampled(table, SHARD_ROWS, seed)) for seed in range(2))
    saved = stream.to_bytes()
    unread = [StreamingMean.from_bytes(saved) for _ in range(5)]  # an estimate is remembered
    times = best_times(
        stream.to_bytes,
        partial(StreamingMean.from_bytes, saved),
        lambda: stream.copy().merge(other),
        lambda: unread.pop().estimate(),
        turns=len(unread),
    )
    return [str(stream.dim), figure(len(saved) / MIB), *(figure(1000 * took) for took in times)]


def cluster_seconds(table: Floats, workers: int) -> float:
    """The best time on partitions that are already in the workers' memory."""
    with local_cluster(workers):
        rows = da.map_blocks(
            lambda block_id: resampled(table, PARTITION_ROWS, block_id[0]),
            chunks=((PARTITION_ROWS,) * PARTITIONS, table.shape[1:]),
            meta=np.empty((0, 0), np.float32),
        ).persist()
        wait(rows)
        return best_times(partial(robust_mean, rows), turns=3)[0]


@threadpool_limits.wrap(1)
def main() -> None:
    tables = real_tables()
    print(f"Shards of {SHARD_ROWS:,} resampled float32 rows, one thread.\n")
    header = ["columns", "snapshot, MiB", "save, ms", "load, ms", "merge, ms", "estimate, ms"]
    print_table(["table", *header], ([name, *costs(tables[name])] for name in TABLES))
    seconds = {workers: cluster_seconds(tables[DASK_TABLE], workers) for workers in (1, 2)}
    print(f"\nDask, {PARTITIONS} partitions of {PARTITION_ROWS:,} resampled {DASK_TABLE}.\n")
    print_table(
        ["worker processes", "seconds", "speed"],
        ([n, f"{took:.2f}", f"{seconds[1] / took:.2f}x"] for n, took in seconds.items()),
    )


if __name__ == "__main__":
    main()
