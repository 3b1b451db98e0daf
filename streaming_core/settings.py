"""An estimator's settings, checked once."""

import math
import numbers
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from streaming_core.arrays import Floats, Integers
from streaming_core.intake.rows import as_floats

MAX_SEED = 2**63 - 1
MOST_MISSING = 16  # values; each costs a comparison of every cell


@dataclass(frozen=True, eq=False)
class Settings:
    epsilon: float
    scale: Floats | None  # shape () or (d,)
    half_life: float | None
    seed: int
    missing: tuple[float, ...] = ()  # values that mean no reading, in rising order

    @cached_property
    def secret(self) -> Integers:
        """Two words from the seed, which decide the rows that are sampled."""
        return np.random.SeedSequence(self.seed).generate_state(2, np.uint64)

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


def _check_missing(missing: ArrayLike) -> tuple[float, ...]:
    fault = f"missing must be a list of at most {MOST_MISSING} numbers"
    try:
        values = as_floats(missing)
    except ValueError as error:
        raise ValueError(fault) from error
    if values.ndim > 1 or values.size > MOST_MISSING:
        raise ValueError(fault)
    return tuple(np.unique(values[np.isfinite(values)]).tolist())


def check_settings(
    epsilon: float,
    scale: ArrayLike | None,
    half_life: float | None,
    seed: int,
    missing: ArrayLike = (),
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
        _check_missing(missing),
    )
