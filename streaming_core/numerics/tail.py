"""The one rule for rows of unknown shape: a tail is honest while its own core predicts it.

The core is all but the furthest `budget` of the weight, so outliers cannot be in it, or are
harmless there. Its quantiles predict a lognormal tail, and whatever makes the tail fuller than
that is an outlier. Skew, ties and modes need no clause of their own.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from streaming_core.arrays import Floats

SLACK = 1.75  # times the predicted distance
GROWTH = (0.5, 2.1)  # the least and the most sigma of the predicted lognormal
STEEPER = 0.6  # of a sigma past 1 is added to it: the core of a long tail understates it
RAREST = 0.05  # of one row: the share that the furthest row is taken to stand for
MOST_OUTLIERS = 0.45  # share: the inliers must stay a clear majority
MARGIN = 1.2  # on epsilon, since a cut takes a few inliers too


class Tail(NamedTuple):
    """For each row of some distances, where its outliers start."""

    cut: Floats  # infinite if there are none
    ceiling: Floats  # past this even a single row would be one
    growth: Floats  # as the core shows it, before any limit


def budget_for(epsilon: float, rows: float) -> float:
    """The share past which a group is clearly larger than `epsilon`, and so is data.

    >>> round(budget_for(0.1, 10_000), 3)
    0.129
    """
    return min(MARGIN * epsilon + 3 * (epsilon * (1 - epsilon) / rows) ** 0.5, MOST_OUTLIERS)


def too_far(
    distances: Floats,
    shares: Floats,
    counts: Floats,
    budget: float,
    floor: Floats | float,
    slack: Floats | float = SLACK,
    least: float = GROWTH[0],
) -> Tail:
    """Judge (k, m) distances of points that hold `shares` of the rows.

    Each share was counted on `counts` rows. No core is taken to be narrower than `floor`.
    """
    order = np.argsort(-distances)
    each = np.arange(len(order))
    far, beyond = distances[each[:, None], order], shares[order].cumsum(axis=1)
    last = far.shape[1] - 1
    edge = np.minimum((beyond <= budget).sum(axis=1), last)
    # Ties at the centre say nothing of the tail's shape.
    middle = np.maximum((edge + np.count_nonzero(far, axis=1) - 1) // 2, edge)
    start = -ndtri(budget)
    run = np.maximum(start + ndtri(np.minimum(beyond[each, middle], 0.99)), 0.1)
    rise = np.nan_to_num(np.log(far[each, edge] / far[each, middle]))
    growth = np.maximum(rise / run, least)[:, None]
    growth = np.minimum(growth + STEEPER * np.maximum(growth - 1, 0), GROWTH[1])
    core = np.maximum(far[each, edge], floor)
    width = (slack * core)[:, None]

    def limit(share: Floats) -> Floats:
        predicted: Floats = width * np.exp(growth * np.maximum(-ndtri(share) - start, 0))
        return predicted

    rank = np.arange(1, edge.max() + 2)
    seen = np.maximum(counts[order[:, : len(rank)]].cumsum(axis=1), 1)
    sure = np.maximum(1 - 2 / np.sqrt(seen), RAREST / seen)  # less what chance explains
    over = far[:, : len(rank)] > limit(np.minimum(beyond[:, : len(rank)], budget) * sure)
    count = (over * rank).max(axis=1)
    outer, inner = far[each, count - 1], far[each, np.minimum(count, last)]
    cut = np.sqrt(outer) * np.sqrt(np.maximum(inner, core))
    ceiling = limit(np.array(RAREST / max(counts.sum(), 1)))[:, 0]
    return Tail(np.where(count > 0, cut, np.inf), ceiling, rise / run)
