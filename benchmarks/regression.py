"""Accuracy and time of robust regression, beside least squares, HuberRegressor and RLM."""

from collections.abc import Callable
from functools import partial

import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import HuberRegressor
from threadpoolctl import threadpool_limits

from benchmarks.harness import timed
from streaming_core import robust_regression
from streaming_core.arrays import Floats

ROWS, DIM, SHARE = 100_000, 32, 0.1
PATIENCE = 0.6  # seconds: a method repeats for this long, and its best time counts
CASES = {  # how far the outliers move along one direction of x, and off the plane
    "clean": (0, 0),
    "far in y": (0, 10),
    "near, x and y": (2, 2),
    "far, x and y": (6, 6),
}
Method = Callable[[Floats, Floats], Floats]
METHODS: dict[str, Method] = {
    "steadymean": lambda x, y: robust_regression(x, y, SHARE).coef,
    "least squares": lambda x, y: np.linalg.lstsq(sm.add_constant(x), y)[0][1:],
    "HuberRegressor": lambda x, y: HuberRegressor().fit(x, y).coef_,
    "RLM": lambda x, y: sm.RLM(y, sm.add_constant(x)).fit().params[1:],
}


def table(lever: float, lift: float) -> tuple[Floats, Floats, Floats]:
    rng = np.random.default_rng(0)
    x, noise = rng.standard_normal((ROWS, DIM)), rng.standard_normal(ROWS)
    truth, bad = rng.normal(0, 0.5, DIM), rng.random(ROWS) < SHARE
    x[bad] += lever / np.sqrt(DIM)
    noise[bad] += lift
    return x, x @ truth + noise, truth


def main() -> None:
    print(f"{ROWS:,} x {DIM}, {SHARE:.0%} outliers, one thread.")
    print("Error of the slopes in noise deviations, and time over steadymean's.\n")
    print("| outliers | " + " | ".join(METHODS) + " |\n" + "| --- " * (len(METHODS) + 1) + "|")
    robust_regression(*table(0, 0)[:2], SHARE)  # loads the compiled code
    for name, shift in CASES.items():
        x, y, truth = table(*shift)
        with threadpool_limits(1):
            runs = [timed(partial(method, x, y), PATIENCE) for method in METHODS.values()]
        ours = runs[0][1]
        cells = [f"{np.linalg.norm(coef - truth):.3f}, {took / ours:.1f}x" for coef, took in runs]
        print(f"| {name} | " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main()
