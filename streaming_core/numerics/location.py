"""Robust location and spread along single directions."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from streaming_core.arrays import Floats

MAD_TO_DEVIATION = float(1 / ndtri(0.75))
TRIM = 3.0  # deviations: past this a value takes no part in a refined location or spread

BIN = 0.25  # deviations
REACH = 10  # bins each side of the median; filters cut no nearer, so they leave these whole
SLACK = 1.5  # standard errors by which an interval's count may fall short of the Gaussian's
_SHIFTS = np.linspace(-1, 1, 501)
_STARTS, _STOPS = np.triu_indices(2 * REACH + 1, k=3)
_BELOW = ndtr(BIN * np.arange(-REACH, REACH + 1)[:, None] - _SHIFTS)
_PER_MASS = 1 / (_BELOW[_STOPS] - _BELOW[_STARTS])


class Core(NamedTuple):
    """Where the majority of some values lie."""

    centre: Floats
    deviation: Floats


class GaussianFit(NamedTuple):
    """The centres at which a unit Gaussian fits under a histogram."""

    centre: float
    half_width: float
    mass: float  # the largest share of the values that one unit Gaussian explains


def minimax_bias(epsilon: float) -> float:
    """The error, in deviations, that no estimator avoids on its worst attack.

    >>> round(minimax_bias(0.1), 3)
    0.14
    """
    return float(ndtri(0.5 / (1 - epsilon)))


def quantile(values: Floats, share: float = 0.5) -> Floats:
    """Along the last axis. It picks a value and averages none, so it cannot overflow."""
    picked: Floats = np.sort(values)[..., int(share * (values.shape[-1] - 1) + 0.5)]
    return picked


def weighted_quantile(values: Floats, weights: Floats, share: float) -> Floats:
    """Along the last axis."""
    order = np.argsort(values, axis=-1)
    totals = np.take_along_axis(weights, order, axis=-1).cumsum(axis=-1)
    reached = totals >= share * totals[..., -1:]
    at = np.take_along_axis(order, reached.argmax(axis=-1)[..., None], axis=-1)
    return np.take_along_axis(values, at, axis=-1)[..., 0]


def core(values: Floats) -> Core:
    """Median and MAD along the last axis, taken again without the values past `TRIM`.

    The second look undoes the doubling that 40% of far outliers cause in a MAD.
    """
    centre = quantile(values)
    distance = np.abs(values - centre[..., None])
    near = distance <= TRIM * MAD_TO_DEVIATION * quantile(distance)[..., None]
    half = near.sum(axis=-1, keepdims=True) // 2

    def median_of_near(found: Floats) -> Floats:
        ranked = np.sort(np.where(near, found, np.inf))
        return np.take_along_axis(ranked, half, axis=-1)[..., 0]

    centre = median_of_near(values)
    return Core(centre, MAD_TO_DEVIATION * median_of_near(np.abs(values - centre[..., None])))


def fit_gaussian(values: Floats, epsilon: float) -> GaussianFit:
    """Find every centre m for which (1 - epsilon) N(m, 1) fits under the histogram of `values`.

    In Huber's model outliers only add mass, so the true centre is one of them. Of those, the one
    that explains the most rows is taken, kept within the minimax bias of both ends of their range.
    That has the median's worst case, and far less error on most attacks.
    """
    median = float(quantile(values))
    bins = np.clip(np.floor((values - median) / BIN), -REACH - 1, REACH) + REACH + 1
    below = np.bincount(bins.astype(np.intp), minlength=2 * REACH + 2).cumsum()
    counts = below[_STOPS] - below[_STARTS]
    error = np.sqrt(1 + counts * (1 - counts / len(values)))
    mass = (((counts + SLACK * error) / len(values))[:, None] * _PER_MASS).min(axis=0)
    noise = 1 / np.sqrt(len(values))
    low, high = _SHIFTS[mass >= min(1 - epsilon, mass.max()) - noise][[0, -1]]
    best = _SHIFTS[mass >= mass.max() - noise / 2][[0, -1]].mean()
    leeway = max(minimax_bias(epsilon) - (high - low) / 2, 0)
    centre = np.clip(best, (low + high) / 2 - leeway, (low + high) / 2 + leeway)
    return GaussianFit(median + float(centre), float(high - low) / 2, float(mass.max()))
