"""Which residuals count as noise."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from streaming_core.arrays import Floats
from streaming_core.numerics.location import core, fit_gaussian
from streaming_core.regression.linear import EXACT

FENCE = 3.0  # deviations
FALSE_ALARM = 0.05  # chance, on each side, that a clean Gaussian table loses a row
SURPRISE = 3.0  # standard errors
INFLATIONS = (0, 0.5, 1, 1.5, 2)  # powers of 1 + epsilon by which outliers widen a median spread
SHELLS = 2.0 * 1.3 ** np.arange(14)  # deviations, out to 60: an honest tail thins at each


class Gaussian(NamedTuple):
    centre: float
    deviation: float
    mass: float  # the share of the values that it explains


def gaussians(standard: Floats, epsilon: float) -> Iterator[Gaussian]:
    """Gaussians of a few widths under the histogram of values whose robust spread is 1."""
    for power in INFLATIONS:
        width = (1 + epsilon) ** -power
        found = fit_gaussian(standard / width, epsilon)
        yield Gaussian(found.centre * width, width, found.mass)


def _tail_end(standard: Floats) -> float:
    """Where the upper tail breaks off or thickens again."""
    counts = np.histogram(standard[standard >= SHELLS[0]], SHELLS)[0]
    fewest = np.minimum.accumulate(counts)[:-1]
    thicker = counts[1:] > fewest + SURPRISE * np.sqrt(fewest + 1)
    ends = np.flatnonzero(thicker | (counts[1:] + counts[:-1] == 0))
    if not len(ends):
        return float(SHELLS[-1])
    thinnest = counts[: ends[0] + 1].argmin()
    return max(FENCE, float(SHELLS[thinnest + (not thicker[ends[0]])]))


def limits(residual: Floats, scale: float, epsilon: float, count: int) -> tuple[float, float]:
    """The least and the greatest residual that counts as noise, in a table of `count` rows.

    Cutting a skewed tail would move the fit, so noise that is not Gaussian keeps its tails.
    """
    centre, deviation = map(float, core(residual))
    deviation = max(deviation, EXACT)
    standard = (residual - centre) / deviation
    if all(found.mass < 1 - epsilon for found in gaussians(standard, epsilon)):
        low = centre - deviation * _tail_end(-standard)
        high = centre + deviation * _tail_end(standard)
        return min(low, -FENCE * scale), max(high, FENCE * scale)
    farthest = max(FENCE, -float(ndtri(FALSE_ALARM / count)))
    size, expected = np.abs(residual) / scale, 2 * ndtr(-FENCE) * len(residual)
    beyond = np.count_nonzero((size > FENCE) & (size <= farthest))
    reach = farthest if beyond <= expected + SURPRISE * np.sqrt(expected) else FENCE
    return -reach * scale, reach * scale
