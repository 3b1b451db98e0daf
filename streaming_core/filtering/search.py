"""The choice between Algorithm 6's two cases: which directions have a tail worth filtering.

Such a tail becomes a cluster, with a row in some U_t (case 1). Other excess variance stays in the
probe, set aside for stage 2 (case 2). A cluster only splits rows, so the search can be liberal.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streaming_core.arrays import Floats, Integers, Mask
from streaming_core.numerics.covariance import LEAST_VARIANCE, unit_rows
from streaming_core.numerics.location import TRIM, core

CELLS_AT_ONCE = 2**17  # projections; bounds the memory of a search
CORE_ROWS = 512  # enough to measure a deviation to 5%
STEPS = 3
SHARPENED = 8  # of the rows' own directions
PULL = 4.0  # deviations past which a row turns a direction no harder
GAUSSIAN_TAIL = 0.0025  # E[z^2 - TRIM^2; z > TRIM]
CHANCE = 30.0  # the most by which that sum overshoots by luck, over all directions tried
COPY_SEEDS = 128
CROWD, FEWEST_COPIES = 0.015, 5  # the share of the rows, and their number, that make a crowd
CROWDED = 0.55  # its radius over the usual radius of that many neighbours
WAY = (0.5, 0.85)  # of the way to a cluster: where it is cut off if it is loose, and if tight


class Group(NamedTuple):
    members: Mask
    way: float


def sharpened(points: Floats, along: Floats) -> Floats:
    """Projections of centred `points` on directions that have been turned toward their tails.

    This is power iteration with each row weighted by the cube of its projection, which sees a
    small far cluster long before the variance does. A row that helps to aim a direction would
    always find itself there, so its own part is taken off.
    """
    squares = np.vecdot(points, points)
    for _ in range(STEPS):
        pull = along / (np.sqrt(np.vecdot(along, along) / len(points))[:, None] + 1e-20)
        np.clip(pull - 0.5, 0, PULL, out=pull)
        pull *= pull * pull
        directions = pull @ points
        along = directions @ points.T - pull * squares
        along /= np.sqrt(np.vecdot(directions, directions))[:, None] + 1e-20
    return along


def find_groups(
    points: Floats, axes: Floats, seeds: Integers, widest: float, room: int
) -> list[Group]:
    """Groups that stand apart among whitened, centred `points`: disjoint, `room` rows at most.

    The search starts from `axes` and from the rows numbered `seeds`. Inliers have a deviation of
    at most `widest`.
    """
    found = [tail for view in _views(points, axes, seeds) for tail in _tails(*view, widest)]
    groups, taken = [], np.zeros(len(points), bool)
    for _, group in sorted(found, key=lambda pair: -pair[0]):
        new = group.members & ~taken
        if max(2, 0.75 * group.members.sum()) <= (size := np.count_nonzero(new)) <= room:
            groups.append(Group(new, group.way))
            taken, room = taken | new, room - size
    return groups


def find_copies(points: Floats, most: float) -> list[Mask]:
    """Groups of rows that crowd together far more than rows usually do; the share `most` at most.

    They show in no direction's tail when they lie among the others. The first rows are tried.
    """
    seeds, rank = points[:COPY_SEEDS], max(int(CROWD * len(points)), FEWEST_COPIES)
    if len(points) < rank / most:
        return []
    squares = np.vecdot(points, points)
    apart = squares[: len(seeds), None] + squares - 2 * (seeds @ points.T)
    radii = np.partition(apart, rank)[:, rank]
    usual, taken = np.median(radii), np.zeros(len(points), bool)
    groups: list[tuple[Mask, float]] = []
    if not usual > 1e-4 * np.median(squares):  # most rows have copies, but for rounding
        return []
    for seed in np.argsort(radii)[: np.count_nonzero(radii < CROWDED**2 * usual)]:
        if not taken[seed]:
            members = ~taken & (apart[seed] <= (edge := max(2 * radii[seed], 1e-2 * usual)))
            if (taken := taken | members).mean() > most:  # rows as close as these are ordinary
                return [group for group, its in groups if 2 * its < edge]
            groups.append((members, edge))
    return [group for group, _ in groups]


def _views(
    points: Floats, axes: Floats, seeds: Integers
) -> Iterator[tuple[Floats, Integers | None]]:
    """Projections on the directions to try, and the rows that gave them."""
    step, starts = max(CELLS_AT_ONCE // len(points), SHARPENED), [axes @ points.T]
    starts[0] *= np.sign(np.vecdot(starts[0] ** 2, starts[0]))[:, None]
    for start in range(0, len(seeds), step):
        own = seeds[start : start + step]
        along = unit_rows(points[own]) @ points.T
        along[np.arange(len(own)), own] = 0
        yield along, own
        if not start:
            starts.append(along[np.argsort(-_excess(along))[:SHARPENED]])
    yield starts[0], None
    yield sharpened(points, np.vstack(starts)), None


def _excess(scores: Floats) -> Floats:
    """By how much each upper tail passes all that a unit Gaussian explains."""
    tail = np.maximum(scores, TRIM)
    allowed = CHANCE + (TRIM**2 + 2 * GAUSSIAN_TAIL) * scores.shape[1]
    excess: Floats = np.einsum("ij,ij->i", tail, tail, dtype=np.float64) - allowed
    return excess


def _tails(along: Floats, own: Integers | None, widest: float) -> Iterator[tuple[float, Group]]:
    """The main group in each tail that is worth filtering, and how hard it pulls."""
    # Whitening hides a group along a direction of the covariance, but hardly along a row's own.
    which = np.flatnonzero((_excess(along) > 0) | (own is None))
    if not len(which):
        return
    centre, deviation = core(along[which, :: -(-along.shape[1] // CORE_ROWS)])
    deviation = np.clip(deviation, 1 if widest <= 2 else LEAST_VARIANCE**0.5, widest)
    deviation *= 1 + 10 / along.shape[1]  # a MAD of few rows can be far too small
    scores = (along[which] - centre[:, None]) / deviation[:, None]
    for index in np.flatnonzero(_excess(scores) > 0):
        tail = np.sort(scores[index][scores[index] > TRIM])
        # The tail's median, each row counted by its distance, is where its main group lies.
        mass = tail.cumsum()
        reach = tail[np.searchsorted(mass, mass[-1] / 2)]
        tail = tail[np.searchsorted(tail, WAY[0] * reach) :]
        width = tail[(len(tail) * 3) // 4] - tail[len(tail) // 3]
        way = min(max(1 / (1 + width), WAY[0]), WAY[1]) if len(tail) > 8 else WAY[0]
        members = scores[index] > (cut := max(way * reach, TRIM))
        if own is not None:
            members[own[which[index]]] = True
        yield float(reach * np.count_nonzero(members) ** 0.5), Group(members, float(cut / reach))
