"""An estimator's settings, checked once."""

import math
import numbers
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from streaming_core.arrays import Floats
from streaming_core.intake.rows import as_floats

MAX_SEED = 2**63 - 1


@dataclass(frozen=True, eq=False)
class Settings:
    epsilon: float
    scale: Floats | None  # shape () or (d,)
    half_life: float | None
    seed: int

    @cached_property
    def phase(self) -> int:
        """Where the seed starts the sampling sequence."""
        return int(np.random.default_rng(self.seed).integers(2**32))

    @property
    def rate(self) -> float:
        """Half-lives for each row."""
        return 0.0 if self.half_life is None else 1 / self.half_life

    def decay(self, rows: int) -> float:
        """What is left of a weight after this many more rows."""
        return float(0.5 ** (rows * self.rate))


def check_epsilon(epsilon: float) -> float:
    if not (isinstance(epsilon, numbers.Real) and 0 < float(epsilon) < 0.5):
        raise ValueError("epsilon must be a number above 0 and below 0.5")
    return float(epsilon)


def _check_scale(scale: ArrayLike) -> Floats:
    fault = "scale must be a positive finite number, or a list with one for each column"
    try:
        values = as_floats(scale).astype(np.float64)
    except ValueError as error:
        raise ValueError(fault) from error
    usable = np.isfinite(values) & (values >= np.finfo(np.float64).tiny)
    if values.ndim > 1 or not values.size or not usable.all():
        raise ValueError(fault)
    return values


def check_settings(
    epsilon: float, scale: ArrayLike | None, half_life: float | None, seed: int
) -> Settings:
    """The settings in their stored form; ValueError names the one that is out of range."""
    if half_life is not None and not (
        isinstance(half_life, numbers.Real) and 1 <= float(half_life) < math.inf
    ):
        raise ValueError("half_life must be a finite number of rows, at least 1")
    if not (isinstance(seed, numbers.Integral) and 0 <= int(seed) <= MAX_SEED):
        raise ValueError("seed must be an integer from 0 to 2**63 - 1")
    return Settings(
        check_epsilon(epsilon),
        None if scale is None else _check_scale(scale),
        None if half_life is None else float(half_life),
        int(seed),
    )
