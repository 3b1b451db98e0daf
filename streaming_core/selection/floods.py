"""Telling a flood of copies from the dense middle of an honest mode.

A flood need not be far: it may be one honest row, repeated. But nothing surrounds it, and along
the direction that suits it best, it lies beyond all other rows.
"""

import numpy as np

from streaming_core.arrays import Floats, Integers, Mask
from streaming_core.filtering.copies import BALL, find_copies, within_ball
from streaming_core.numerics.covariance import factors, unit_rows
from streaming_core.numerics.location import TRIM, quantile
from streaming_core.numerics.units import FLAG
from streaming_core.selection.evidence import Evidence

AROUND = 0.2  # rows in the shell about a flood, for each one in it
LOOSENESS = 16.0  # deviations that a ball as wide as a row is long must lie out
FACTORS = 64  # what sets one row apart lies in the narrower directions
NEARLY = 0.95  # of the way to exact copies: where they are cut off


def floods(
    evidence: Evidence, rows: Integers, rng: np.random.Generator
) -> list[tuple[Floats, Mask]]:
    """Each flood among the sampled `rows`: its direction, and the points that lie that far out."""
    found, sampled = [], evidence.points[rows]
    for centre, radius in find_copies(sampled, 1.5 * evidence.budget):
        inside = within_ball(sampled, centre, radius)
        if within_ball(sampled, centre, BALL * radius).sum() >= (1 + AROUND) * inside.sum():
            continue
        others = sampled[~inside] - (middle := sampled[~inside].mean(axis=0))
        direction = unit_rows(factors(others, rng, FACTORS).power((centre - middle)[None], -1))[0]
        along, length = (evidence.points - middle) @ direction, quantile(np.vecdot(others, others))
        theirs, deviation = along[rows[inside]], np.std(others @ direction)
        least = max(LOOSENESS * radius / length**0.5, TRIM) * deviation
        beyond = along > min(theirs.mean() - (TRIM + 1) * theirs.std(), NEARLY * theirs.mean())
        if theirs.mean() > max(least, FLAG) and evidence.shares @ beyond <= evidence.budget:
            found.append((direction, beyond))
    return found
