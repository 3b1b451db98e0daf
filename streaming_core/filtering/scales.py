"""What is taken to be true of the inliers: a given scale, or only what their own rows show."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from streaming_core.arrays import Floats
from streaming_core.numerics.covariance import Covariance
from streaming_core.numerics.location import core, quantile
from streaming_core.numerics.units import Units

GATE_TAIL = 1e-6  # share of Gaussian inliers past each edge of the gate
TOLERANCE = 1.3  # on a variance that is learned or given
WIDEST = 2.0  # deviations along one direction that overlapping outliers can explain
FEWEST_ROWS = 8  # to say anything of a spread
FEWEST_TO_FIT = 48  # rows that can show a shape
MEASURED = 1024  # rows, and a sixteenth as many columns, that are enough for that
ODD_COLUMNS = 0.1  # share of the columns that may be tied, skewed or long-tailed


class Gate(NamedTuple):
    """The range of squared lengths that inliers have."""

    low: float
    high: float


def given_units(origin: Floats, scale: Floats) -> Units:
    return Units(origin, np.full(len(origin), scale), float(scale.max()))


def gaussian_gate(usual: float, dim: int, rows: float) -> Gate:
    """The gate about `usual`, the median squared length of `rows` rows from their own mean.

    A fresh row lies further from that mean than they do themselves, and the gate passes both.
    """
    low, middle, high = chdtri(dim, [1 - GATE_TAIL, 0.5, GATE_TAIL]).tolist()
    stretch = 1 + 2 / max(rows - 1, 1)
    return Gate(
        usual * low / middle * (100 * low > middle), max(usual, 1) * high / middle * stretch
    )


def usual_square(points: Floats, present: Floats) -> float:
    """The median squared length, were each point's `present` share of the cells all of them."""
    return float(quantile(np.vecdot(points, points) / np.maximum(present, 1 / points.shape[1])))


def contradicted(points: Floats, present: Floats, widest: Floats) -> bool:
    """Whether centred rows, in units of a given scale, are plainly not of unit covariance.

    Each has a value in the share `present` of its cells. `widest` is their widest direction.
    """
    count, dim = points.shape
    if count < FEWEST_ROWS:
        return False
    level = usual_square(points, present) / chdtri(dim, 0.5) * count / (count - 1)
    # Outliers move the median length by a share of the lengths' own spread.
    slack = np.log(TOLERANCE) + 0.6 * np.sqrt(2 / dim) + 10 / np.sqrt(count * dim)
    aimed = np.sqrt(dim / count)  # by which a direction looks wider on the rows that chose it
    return bool(
        not abs(np.log(level)) <= slack
        or core(points @ widest).deviation > (WIDEST + aimed) * (1 + 3 / np.sqrt(count))
    )


def bell_shaped(points: Floats) -> bool:
    """Whether nearly all columns have a Gaussian's skew and kurtosis."""
    if len(points) < FEWEST_TO_FIT:
        return False
    points = points[
        :: -(-len(points) // MEASURED), :: -(-points.shape[1] // (MEASURED // 16))
    ].astype(np.float64)
    count = len(points)
    points -= points.mean(axis=0)
    squares = np.square(points)
    variance = squares.mean(axis=0)
    skew = (squares * points).mean(axis=0) / variance**1.5
    kurtosis = np.square(squares).mean(axis=0) / variance**2 - 3
    return bool(np.mean(~(skew**2 / 6 + kurtosis**2 / 24 < 0.01 + 14 / count)) <= ODD_COLUMNS)


def few_factors(covariance: Covariance) -> bool:
    """Whether a few factors over independent noise explain a learned covariance."""
    width, dim = covariance.basis.shape
    return bool(dim == width or covariance.variance[-1] <= covariance.rest)
