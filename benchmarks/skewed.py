"""Made-up clean tables in the lopsided shapes that telemetry and models give."""

import numpy as np
from scipy.special import softmax

from streaming_core.arrays import Floats

SHAPE = ROWS, DIM = 8000, 32


def skewed_tables() -> dict[str, Floats]:
    rng = np.random.default_rng(0)
    load = rng.standard_normal((ROWS, 1))  # shared, so that a row's columns are high together
    return {
        "log-normal latencies": np.exp(0.6 * load + 0.8 * rng.standard_normal(SHAPE)),
        "exponential waits": rng.exponential(np.geomspace(1, 10, DIM), SHAPE),
        "sparse counts": rng.poisson(np.geomspace(0.02, 2, DIM), SHAPE).astype(float),
        "class probabilities": softmax(3 * rng.standard_normal(SHAPE) + np.linspace(0, 4, DIM), 1),
        "Pareto sizes": rng.pareto(3, SHAPE),
    }
