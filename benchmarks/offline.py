"""`robust_mean` against a spectral filter, on rows in memory."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.data import contaminated
from benchmarks.harness import print_table, timed
from benchmarks.methods import spectral_filter, top_by_svd
from streaming_core import robust_mean

ROWS, DIM, EPSILON, DISTANCE = 100_000, 128, 0.1, 6
REFERENCE = "spectral filter, full SVD"


@threadpool_limits.wrap(1)
def main() -> None:
    sample = contaminated(ROWS, DIM, EPSILON, DISTANCE)
    rows = sample.rows.astype(float)
    jobs = {
        REFERENCE: partial(spectral_filter, rows, EPSILON, top=top_by_svd),
        "spectral filter, d x d covariance": partial(spectral_filter, rows, EPSILON),
        "robust_mean, scale given": lambda: robust_mean(rows, EPSILON, scale=1).mean,
        "robust_mean, scale learned": lambda: robust_mean(rows, EPSILON).mean,
    }
    robust_mean(rows)  # loads the compiled code
    runs = {name: timed(job, patience=0.8) for name, job in jobs.items()}
    print(f"{ROWS:,} x {DIM} float64, {EPSILON:.0%} outliers at distance {DISTANCE}, one thread.")
    print(f"The inliers' own mean has an error of {sample.noise:.3f}.\n")
    print_table(
        ["method", "error", "seconds", "x full SVD"],
        (
            [name, f"{np.linalg.norm(mean):.3f}", f"{took:.2f}", f"{took / runs[REFERENCE][1]:.3f}"]
            for name, (mean, took) in runs.items()
        ),
    )


if __name__ == "__main__":
    main()
