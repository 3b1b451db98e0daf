"""The choice between Algorithm 6's two cases: which directions have a tail worth filtering.

Such a tail becomes a cluster, with a row in some U_t (case 1). Other excess variance stays in the
probe, set aside for stage 2 (case 2). A cluster only splits rows, so the search can be liberal.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from streaming_core.arrays import Floats, Integers, Mask
from streaming_core.filtering.filters import WAY
from streaming_core.numerics.covariance import LEAST_VARIANCE, unit_rows
from streaming_core.numerics.location import TRIM

CELLS_AT_ONCE = 2**16  # projections; bounds the memory of a search
CORE_ROWS = 1024  # enough to measure a deviation to 5%
STEPS = 3
SHARPENED = 8  # of the rows' own directions
PULL = 4.0  # deviations past which a row turns a direction no harder
GAUSSIAN_TAIL = 0.0025  # E[z^2 - TRIM^2; z > TRIM]
CHANCE = 30.0  # the most by which that sum overshoots by luck, over all directions tried
CAUTION = 1.5  # about one standard error of that deviation
SKEWED, NEAR = 4.0, 2.0  # standard errors that show a group, and deviations at which it starts
CUT_SKEW = 0.28  # a little more than such a cut leaves behind, or each would call for another


class _View(NamedTuple):
    along: Floats  # (k, m): projections on some directions
    fair: slice  # the rows that did not aim them, and so may give evidence
    own: Integers | None = None  # if each is the direction of one row, those rows


def _sharpened(points: Floats, along: Floats) -> Floats:
    """Directions that have been turned toward their tails, from projections of centred `points`.

    This is power iteration with each row weighted by the cube of its projection, which sees a
    small far cluster long before the variance does. A row that helps to aim a direction would
    always find itself there, so its own part is taken off.
    """
    squares = np.vecdot(points, points)
    for step in range(STEPS):
        pull = along / (np.sqrt(np.vecdot(along, along) / len(points))[:, None] + 1e-20)
        np.clip(pull - 0.5, 0, PULL, out=pull)
        pull *= pull * pull
        directions = pull @ points
        along = directions @ points.T - pull * squares if step < STEPS - 1 else along
    return unit_rows(directions)


def _skews(along: Floats) -> Floats:
    """Of centred projections, in a Gaussian's standard errors."""
    squares = np.square(bounded := np.clip(along, -PULL, PULL))
    skews: Floats = np.vecdot(squares, bounded) / (squares.mean(axis=1) + 1e-20) ** 1.5
    return skews / math.sqrt(6 * along.shape[1])


def _skewed(along: Floats) -> Floats:
    """Combinations of some projections that are as skewed as can be, the most skewed first.

    A large group hardly has a tail, but unless it is half of the rows it has this.
    """
    if not len(along):
        return along
    turn = np.eye(len(along), dtype=np.float32)
    along = along - along.mean(axis=1, keepdims=True)
    for _ in range(STEPS):
        turn = unit_rows(np.square(np.clip(turn @ along, -PULL, PULL)) @ along.T)
    turned = np.vstack([turn @ along, along])
    skews = _skews(turned)
    order = np.argsort(-np.abs(skews))[: len(along)]
    ranked: Floats = turned[order] * np.sign(skews[order])[:, None]
    return ranked


def find_groups(
    points: Floats, axes: Floats, seeds: Integers, white: bool, room: int
) -> list[Mask]:
    """Groups that stand apart among whitened, centred `points`: disjoint, `room` rows at most.

    The search starts from `axes` and from the rows numbered `seeds`. If the inliers are known to be
    `white`, no direction is narrower than 1.
    """
    found = [tail for view in _views(points, axes, seeds) for tail in _tails(view, white)]
    groups, taken = [], np.zeros(len(points), bool)
    for _, members in sorted(found, key=lambda pair: -pair[0]):
        new = members & ~taken
        if max(1, 0.75 * members.sum()) <= (size := int(new.sum())) <= room:
            groups.append(new)
            taken, room = taken | new, room - size
    return groups


def _views(points: Floats, axes: Floats, seeds: Integers) -> Iterator[_View]:
    step, starts = max(CELLS_AT_ONCE // len(points), SHARPENED), [_skewed(axes @ points.T)]
    yield _View(starts[0], slice(None))
    starts[0] = starts[0][:SHARPENED]
    for start in range(0, len(seeds), step):
        own = seeds[start : start + step]
        along = unit_rows(points[own]) @ points.T
        along[np.arange(len(own)), own] = 0
        yield _View(along, slice(None), own)
        if not start:
            starts.append(along[np.argsort(-_excess(along[:, ::2]))[:SHARPENED]])
    yield _View(_sharpened(points[::2], np.vstack(starts)[:, ::2]) @ points.T, slice(1, None, 2))


def _excess(scores: Floats) -> Floats:
    """By how much each upper tail passes all that a unit Gaussian explains."""
    tail = np.maximum(scores, TRIM)
    allowed = CHANCE + (TRIM**2 + 2 * GAUSSIAN_TAIL) * scores.shape[1]
    excess: Floats = np.einsum("ij,ij->i", tail, tail, dtype=np.float64) - allowed
    return excess


def _tails(view: _View, white: bool) -> Iterator[tuple[float, Mask]]:
    """The main group in each tail that is worth filtering, and how hard it pulls."""
    along, fair, own = view
    # Whitening hides a group along a direction of the covariance, but hardly along a row's own.
    which = np.flatnonzero((_excess(along[:, fair]) > 0) | (own is None and not white))
    if not len(which):
        return
    some = along[which, fair]
    some = np.sort(some[:, :: -(-some.shape[1] // CORE_ROWS)])
    # The side away from a group shows the inliers' deviation best.
    centre, count = some[:, some.shape[1] // 2], some.shape[1]
    deviation = (centre - some[:, int(ndtr(-1) * count)]) * (1 + CAUTION / np.sqrt(count))
    deviation = np.maximum(deviation, 1.0 if white else LEAST_VARIANCE**0.5)
    scores = (along[which] - centre[:, None]) / deviation[:, None]
    starts = np.where(_excess(scores[:, fair]) > 0, TRIM, np.inf)
    if not white:  # stage 2 needs a given scale, so a group too near for a tail needs a cut too
        least = max(SKEWED, CUT_SKEW * math.sqrt(scores[:, fair].shape[1] / 6))
        starts[np.isinf(starts) & (_skews(along[which, fair]) > least)] = NEAR
    for index in np.flatnonzero(starts <= scores[:, fair].max(axis=1)):
        tail = np.sort(scores[index, fair][scores[index, fair] >= starts[index]])
        # The tail's median, each row counted by its distance, is where its main group lies.
        mass = tail.cumsum()
        reach = tail[np.searchsorted(mass, mass[-1] / 2)]
        members = scores[index] > max(WAY * reach, starts[index])
        if own is not None:
            members[own[which[index]]] = True
        yield float(reach * np.count_nonzero(members) ** 0.5), members
