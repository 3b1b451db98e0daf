"""A plot of memory against stream length."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.data import contaminated
from benchmarks.harness import MIB, figure, peak_bytes, print_table
from benchmarks.methods import METHODS, TOLD
from benchmarks.plots import BUDGET, HELD, PEAK, plot
from streaming_core import StreamingMean
from tests.memory.gauge import OUTLIERS, Attack, budget, traced

DIM, DISTANCE = 64, 8
LENGTHS = (1000, 10_000, 100_000, 1_000_000)
OFFLINE = ("coordinate median", TOLD, "robust_mean")


@threadpool_limits.wrap(1)
def main() -> None:
    lines: dict[str, list[float]] = {name: [] for name in (*OFFLINE, PEAK, HELD, BUDGET)}
    for length in LENGTHS:
        rows = contaminated(length, DIM, OUTLIERS, DISTANCE).rows
        for name in OFFLINE:
            METHODS[name](rows[:10_000], 0.1)  # so that loading compiled code is not counted
            lines[name].append(rows.nbytes + peak_bytes(partial(METHODS[name], rows, 0.1)))
        trace, _ = traced(StreamingMean, Attack(length, DIM, np.float32, DISTANCE, clusters=1))
        for name, size in (PEAK, max(trace.peak)), (HELD, max(trace.held)), (BUDGET, budget(DIM)):
            lines[name].append(size)
    lines = {name: [size / MIB for size in sizes] for name, sizes in lines.items()}
    setting = f"{DIM} float32 columns; for offline methods, their peak with the rows they hold"
    plot("memory", "Memory against stream length", setting, ("rows", "MiB"), LENGTHS, lines)
    print(f"Traced MiB. {setting}.\n")
    print_table(
        ["method", *(f"{length:,} rows" for length in LENGTHS)],
        ([name, *map(figure, sizes)] for name, sizes in lines.items()),
    )


if __name__ == "__main__":
    main()
