"""Algorithm 2: the robust mean of x, given the residual, shows what error is left in a fit.

If the coefficients are short by b, the rows whose residual is near a have mean b a / var(residual)
in whitened covariates (Claim 4.1). Least squares makes the plain means level. Those are also the
robust means, except along a few suspect directions, so only these are estimated again.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from streaming_core.arrays import Floats, Integers
from streaming_core.numerics.location import core, fit_gaussian, quantile
from streaming_core.regression.linear import EXACT

SLICES = 12
EDGES = ndtri(np.arange(1, SLICES) / SLICES)  # deviations: equal shares of Gaussian noise
LEVELS = -SLICES * np.diff(np.exp(-(EDGES**2) / 2), prepend=0, append=0) / np.sqrt(2 * np.pi)
SLICE_ROWS = 10  # a thinner slice means a small table, or noise that is far from Gaussian
GLANCE = 3000  # values: enough to place the slices
SPREAD_ROWS = 600  # of each slice, for its deviation
APART = 35.0  # chi-square on 11 degrees of freedom: 2 chances in 10,000
STEPS = 5  # as the fit improves, the outliers gather in fewer slices
LEAST_DOUBT = 0.01  # so that no one slice takes all the weight
STRAYING = 0.25  # doubt for each deviation from the median line; outliers alone can look Gaussian
WIDENING = 0.6  # times epsilon: how much wider outliers make the noise in a part of the bulk
WIDTH_ERROR = 3.0  # over sqrt(n): the standard error of a ratio of two such widths
MISFIT = 0.05  # the share that a Gaussian may leave unexplained beyond epsilon


class Slicing(NamedTuple):
    labels: Integers  # (n,): each row's slice
    counts: Integers  # (SLICES,)
    deviation: float  # the residuals'


class Line(NamedTuple):
    """The slices' robust means against their residuals, both in deviations."""

    slope: float
    spread: float  # the deviation within a slice
    explained: float  # the share of a typical slice that a Gaussian explains


def glance(values: Floats) -> Floats:
    return values[:: 1 + len(values) // GLANCE]


def slice_by(residual: Floats) -> Slicing:
    centre, deviation = map(float, core(glance(residual)))
    labels = (residual > centre + deviation * EDGES[:, None]).sum(axis=0, dtype=np.int8)
    return Slicing(labels, np.bincount(labels, minlength=SLICES), deviation)


def _differ(values: Floats, slicing: Slicing) -> bool:
    """A quick test of whether the slices' bulks lie apart at all."""
    bounded = np.tanh(2 * (values - quantile(glance(values))))
    sums = np.bincount(slicing.labels, bounded - bounded.mean(), SLICES)
    return bool((sums**2 / np.maximum(slicing.counts, 1)).sum() > APART * bounded.var())


def _off_median_line(centres: Floats) -> Floats:
    """Distances from Siegel's repeated-median line, which survives half the slices."""
    rise, run = centres - centres[:, None], LEVELS - LEVELS[:, None]
    slopes = (rise[run != 0] / run[run != 0]).reshape(SLICES, -1)
    level = centres - quantile(quantile(slopes)) * LEVELS
    distance: Floats = np.abs(level - quantile(level))
    return distance


def _line(values: Floats, slicing: Slicing, epsilon: float) -> Line:
    """A robust mean errs in step with its slice's share of outliers, and is weighted to match."""
    counts = slicing.counts
    ordered, starts = values[np.argsort(slicing.labels, kind="stable")], counts.cumsum() - counts
    picks = np.linspace(starts, starts + counts - 1, min(SPREAD_ROWS, counts.min()), dtype=int)
    spread = max(float(quantile(core(ordered[picks.T]).deviation, 0.25)), EXACT)
    fits = [fit_gaussian(part, epsilon) for part in np.split(ordered / spread, starts[1:])]
    centres, mass = np.array([(fit.centre, fit.mass) for fit in fits]).T
    doubt = LEAST_DOUBT + counts.mean() ** -0.5 + np.maximum(1 - mass, 0)
    doubt += STRAYING * _off_median_line(centres)
    slope = np.polyfit(LEVELS, centres, 1, w=np.minimum(doubt, 1) ** -2)[0]
    return Line(float(slope), spread, float(quantile(mass)))


def _even_noise(values: Floats, residual: Floats, epsilon: float) -> bool:
    """Whether the noise at middling `values` is as wide as on at least one side of them."""
    bulk = np.argsort(values)[len(values) // 8 :][: len(values) // 4 * 3]
    widths = np.log(np.maximum(core(residual[bulk].reshape(3, -1)).deviation, EXACT))
    allowed = WIDENING * epsilon + WIDTH_ERROR / len(values) ** 0.5
    return bool(np.abs(np.diff(widths)).min() <= allowed)


def missing_slope(values: Floats, residual: Floats, epsilon: float, chance: float) -> float:
    """The multiple of `values`, a whitened covariate, that the fit behind `residual` lacks.

    Zero if the slices tilt by less than `chance`, or do not follow the model.
    """
    missing, slicing = 0.0, slice_by(residual)
    if not _differ(values, slicing):
        return 0.0
    for step in range(STEPS):
        if slicing.counts.min() < SLICE_ROWS:
            return 0.0
        line = _line(values, slicing, epsilon)
        move = line.slope / (1 + line.slope**2) * slicing.deviation / line.spread
        if abs(line.slope) < chance:
            if not step:
                return 0.0
            missing += move / 2  # the last two estimates differ by chance, so take their mean
            break
        missing += move
        slicing = slice_by(residual - missing * values)
    gaussian = line.explained >= 1 - epsilon - MISFIT
    return missing if gaussian and _even_noise(values, residual - missing * values, epsilon) else 0
