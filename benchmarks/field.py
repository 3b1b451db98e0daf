"""Error, time and peak memory of every method, side by side, on Gaussian rows."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.data import Sample, contaminated, heavy_tailed, outliers_first
from benchmarks.harness import MIB, figure, peak_bytes, print_table, timed
from benchmarks.methods import METHODS

ROWS, DIM, EPSILON = 10_000, 32, 0.1  # small enough for MinCovDet
TIMED_CASE = "at 6"


def cases(count: int, dim: int) -> dict[str, Sample]:
    attack = partial(contaminated, count, dim, EPSILON)
    return {
        "clean": contaminated(count, dim, share=0),
        "at 2": attack(2),
        TIMED_CASE: attack(6),
        "at 100": attack(100),
        "16 clusters at 8": attack(8, clusters=16),
        "at 6, first": outliers_first(attack(6)),
        "clean, heavy tails": heavy_tailed(count, dim),
    }


def compare(count: int, dim: int) -> None:
    samples, errors, seconds, peaks = cases(count, dim), {}, {}, {}
    for name, method in METHODS.items():
        jobs = {case: partial(method, sample.rows, EPSILON) for case, sample in samples.items()}
        runs = {case: timed(job, 0.2 * (case == TIMED_CASE)) for case, job in jobs.items()}
        errors[name] = [np.linalg.norm(mean) for mean, _ in runs.values()]
        seconds[name], peaks[name] = runs[TIMED_CASE][1], peak_bytes(jobs[TIMED_CASE])
    best = np.min(list(errors.values()), axis=0).round(3)
    lines = [["inliers alone", *(f"{sample.noise:.3f}" for sample in samples.values()), "", ""]]
    for name, row in errors.items():
        cells = [
            f"**{error:.3f}**" if error.round(3) <= least else f"{error:.3f}"
            for error, least in zip(np.array(row), best, strict=True)
        ]
        costs = 1000 * seconds[name], peaks[name] / MIB
        lines.append([name, *cells, *map(figure, costs)])
    print(f"\n{count:,} x {dim}, {samples['clean'].rows.nbytes / MIB:.1f} MiB of float32:\n")
    print_table(["method", *samples, "ms", "peak MiB"], lines)


@threadpool_limits.wrap(1)
def main() -> None:
    print(f"Distance from the true mean, with {EPSILON:.0%} outliers; the least is bold.")
    print(f"Time (one thread) and peak traced memory are for the case '{TIMED_CASE}'. The peak")
    print("leaves out the rows, which all but the plain mean, river and the streams must hold.")
    compare(ROWS, DIM)


if __name__ == "__main__":
    main()
