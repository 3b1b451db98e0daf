"""The library's time on real and Gaussian rows: long streams, short tables and small batches."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from benchmarks.data import contaminated
from benchmarks.harness import best_times, figure, print_table
from benchmarks.methods import BATCH, fed, streamed
from benchmarks.tables import real_tables
from streaming_core import StreamingMean, robust_mean
from streaming_core.arrays import Floats

LONG_CELLS, LONG_BATCH_CELLS = 2**27, 2**20  # 512 MiB of float32
GAUSSIAN_DIMS, SHARE, EPSILON = (32, 384, 4096), 0.05, 0.1
DTYPES = ("float32", "float64")
BATCHES, CALLS = (1, 100, 10_000), (20_000, 2000, 100)  # enough calls to fill several blocks
BATCH_TABLE = "digits"


def long_ratios(rows: Floats, scale: float | None = None) -> list[float]:
    """For each of DTYPES, a new stream and its estimate over NumPy's float64 sum."""
    ratios, batch = [], LONG_BATCH_CELLS // rows.shape[1]
    for dtype in DTYPES:
        typed = rows.astype(dtype, copy=False)
        ours, floor = best_times(
            partial(streamed, typed, EPSILON, scale, batch), partial(typed.sum, 0, float), turns=2
        )
        ratios.append(ours / floor)
    return ratios


def real_ratios(rows: Floats) -> list[float]:
    """Looped and resampled to a long stream; then at its own length, over `np.median`."""
    length, rng = LONG_CELLS // rows.shape[1], np.random.default_rng(0)
    ratios = long_ratios(np.resize(rows, (length, rows.shape[1])))
    ratios += long_ratios(rng.choice(rows, length))
    for dtype in DTYPES:
        typed = rows.astype(dtype)
        ours, median = best_times(partial(streamed, typed, EPSILON), partial(np.median, typed, 0))
        ratios.append(ours / median)
    return ratios


def real_rows(tables: Mapping[str, Floats]) -> Iterator[list[str]]:
    ratios = []
    for name, rows in tables.items():
        ratios.append(real_ratios(rows))
        yield [name, *paired(ratios[-1])]
    yield ["geometric mean", *paired(gmean(ratios))]


def all_tables(tables: Mapping[str, Floats]) -> Iterator[list[str]]:
    """The time for every table in turn, at its own length."""
    jobs = {
        "np.median": partial(np.median, axis=0),
        f"a stream, in batches of {BATCH:,}": partial(streamed, epsilon=EPSILON),
        "robust_mean": robust_mean,
    }
    totals = np.zeros((len(DTYPES), len(jobs)))
    for total, dtype in zip(totals, DTYPES, strict=True):
        for rows in tables.values():
            total += best_times(*(partial(job, rows.astype(dtype)) for job in jobs.values()))
    for name, took in zip(jobs, totals.T, strict=True):
        yield [name, *paired([*1000 * took, *took / totals[:, 0]])]


def gaussian_rows() -> Iterator[list[str]]:
    for dim in GAUSSIAN_DIMS:
        rows = contaminated(LONG_CELLS // dim, dim, SHARE, distance=6 + dim**0.5).rows
        yield [f"{dim:,}", *paired(long_ratios(rows) + long_ratios(rows, scale=1))]


def call_each(stream: StreamingMean, call: str, batches: list[Floats]) -> None:
    method = getattr(stream.copy(), call)
    for batch in batches:
        method(batch)


def by_batch(table: Floats) -> Iterator[list[str]]:
    """On a stream past its warm start, so that a short run of small batches is not charged it."""
    rng, table = np.random.default_rng(0), table.astype(np.float32)
    stream = fed(rng.choice(table, 500_000))
    for batch, calls in zip(BATCHES, CALLS, strict=True):
        batches = np.split(rng.choice(table, batch * calls), calls)
        times = best_times(
            lambda batches=batches: [rows.sum(axis=0, dtype=float) for rows in batches],
            *(partial(call_each, stream, c, batches) for c in ("update", "weights", "scores")),
            turns=2,
        )
        yield [f"{batch:,}", *(figure(1e6 * took / calls) for took in times)]


def paired(values: list[float]) -> list[str]:
    """A cell for each float32 value and the float64 one after it."""
    return [" / ".join(map(figure, pair)) for pair in np.reshape(values, (-1, len(DTYPES)))]


@threadpool_limits.wrap(1)
def main() -> None:
    tables = real_tables()
    print(f"One thread; {' / '.join(DTYPES)}. A long stream has {LONG_CELLS:,} values.\n")
    header = ["looped, x sum", "resampled, x sum", "as it is, x np.median"]
    print_table(["table", *header], real_rows(tables))
    print(f"\nLong Gaussian streams with {SHARE:.0%} outliers.\n")
    print_table(["columns", "scale learned, x sum", "scale given, x sum"], gaussian_rows())
    print()
    print_table(["all the tables as they are", "ms", "x np.median"], all_tables(tables))
    print(f"\nMicroseconds a call on a running stream of float32 {BATCH_TABLE}.\n")
    header = ["NumPy's sum", "update", "weights", "scores"]
    print_table(["rows a call", *header], by_batch(tables[BATCH_TABLE]))


if __name__ == "__main__":
    main()
