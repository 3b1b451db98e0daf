"""Telling a flood of copies from the dense middle of an honest mode.

A flood need not be far: it may be one honest row, repeated. But along the direction that suits it
best it lies beyond all other rows, and none lead up to it.
"""

import numpy as np

from streaming_core.arrays import Floats, Integers, Mask
from streaming_core.filtering.copies import find_copies, within_ball
from streaming_core.filtering.filters import WAY
from streaming_core.numerics.covariance import factors, unit_rows
from streaming_core.numerics.location import TRIM, core, quantile
from streaming_core.numerics.units import FLAG
from streaming_core.selection.evidence import Evidence

LEADING = (0.2, 0.7)  # the most other rows, for each of a flood's, past this much of the way to it
LOOSENESS = 10.5  # deviations that a ball as wide as a row is long must lie out
CAUTION = 1.5  # standard errors on that, since a few rows can crowd by luck
FACTORS = 64  # what sets one row apart lies in the narrower directions
NEARLY = 0.95  # of the way to exact copies: where they are cut off


def floods(
    evidence: Evidence, rows: Integers, rng: np.random.Generator
) -> list[tuple[Floats, Mask]]:
    """Each flood among the sampled `rows`: its direction, and the points that lie that far out."""
    found, sampled = [], evidence.points[rows]
    for centre, radius in find_copies(sampled, 1.5 * evidence.budget):
        inside = within_ball(sampled, centre, radius)
        others = sampled[~inside] - (middle := sampled[~inside].mean(axis=0))
        direction = unit_rows(factors(others, rng, FACTORS).power((centre - middle)[None], -1))[0]
        along, length = (evidence.points - middle) @ direction, quantile(np.vecdot(others, others))
        (distance, width), rest = core(along[rows[inside]]), along[rows[~inside]]
        loose = LOOSENESS * radius / length**0.5 * (1 + CAUTION / inside.sum() ** 0.5)
        edge = np.clip(distance - (TRIM + 1) * width, WAY * distance, NEARLY * distance)
        alone = np.sum(rest > min(edge, LEADING[1] * distance)) < LEADING[0] * inside.sum()
        far = distance - 2 * width > max(max(loose, TRIM) * rest.std(), FLAG)
        if alone and far and evidence.shares @ (along > edge) <= evidence.budget:
            found.append((direction, along > edge))
    return found
