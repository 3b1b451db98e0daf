"""Finding rows that are copies, or nearly, of one row."""

import numpy as np

from streaming_core.arrays import Floats, Mask
from streaming_core.numerics.location import quantile

COPY_SEEDS = 128  # rows tried: enough to hit a crowd
FEWEST_COPIES = 5
CROWDS = np.array([0.01, 0.025])  # shares of the rows that make a crowd, if they lie within...
CROWDED = np.array([0.25, 0.64])  # ...this much of the usual radius of the larger share
LONELY = 0.2  # the least usual radius, over the usual length
BALL = 1.4  # times the copies' median distance from their centre


def find_copies(points: Floats, most: float) -> list[tuple[Floats, float]]:
    """Balls, as centres and radii, in which rows crowd far more than they usually do.

    In high dimension, where rows have no near neighbours, that takes copying. Such rows show in no
    direction's tail if they lie among the others. The first rows are tried, and the balls hold the
    share `most` at most.
    """
    seeds, ranks = points[:COPY_SEEDS], np.maximum(CROWDS * len(points), FEWEST_COPIES).astype(int)
    if len(points) < ranks[-1] / most:
        return []
    squares = np.vecdot(points, points)
    apart = squares[: len(seeds), None] + squares - 2 * (seeds @ points.T)
    radii = np.sqrt(np.maximum(np.sort(apart)[:, ranks], 0))
    usual, taken = float(quantile(radii[:, -1])), np.zeros(len(points), bool)
    if not usual**2 > LONELY**2 * quantile(squares):
        return []
    crowding = (radii / CROWDED).min(axis=1) / usual
    balls: list[tuple[Floats, float, Mask]] = []
    for seed in np.argsort(crowding)[: np.count_nonzero(crowding < 1)]:
        if taken[seed]:
            continue
        edge = max(BALL * crowding[seed] * CROWDED[-1], 0.1) * usual
        centre = points[members := apart[seed] <= edge**2].mean(axis=0)
        distances = np.sqrt(np.maximum(squares - 2 * points @ centre + centre @ centre, 0))
        radius = max(BALL * float(quantile(distances[members])), 0.1 * usual)
        taken |= members
        balls.append((centre, radius, distances <= radius))
    # Where rows as close as these are common, they are ordinary.
    return [
        (centre, radius)
        for centre, radius, _ in balls
        if np.any([rows for _, its, rows in balls if its < 2 * radius], axis=0).mean() <= most
    ]


def repeats(squares: Floats) -> Mask:
    """The later copies of rows that come just a few times, told by their squared lengths.

    In high dimension a row that was sent twice would else look like a far cluster.
    """
    _, first, kinds, counts = np.unique_all(squares)
    later: Mask = counts[kinds] < FEWEST_COPIES
    later[first] = False
    return later


def within_ball(points: Floats, centre: Floats, radius: float) -> Mask:
    inside: Mask = np.vecdot(points, points) - 2 * points @ centre + centre @ centre <= radius**2
    return inside
