"""The choice between Algorithm 6's two cases: which directions have a tail worth filtering.

A direction whose tail carries most of its excess variance becomes part of a filter (case 1).
The other directions of excess variance stay in the probe, set aside for stage 2 (case 2).
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from streaming_core.arrays import Floats, Mask
from streaming_core.filtering import whiten
from streaming_core.frame import thinned
from streaming_core.numerics.location import TRIM, VALLEY, WIDTH, core, gap
from streaming_core.probe import LEAST_VARIANCE, Probe

CELLS_AT_ONCE = 2**16  # projections; bounds the memory of a search
SEED_CELLS = 2**20  # projections on single rows; with the scale learned each needs a median
CORE_ROWS = 768  # enough to measure a deviation to 4%
STEPS = 4
SHARPENED = 16  # directions, within the probe's span and again in the whole space
GAUSSIAN_TAIL = 0.0025  # E[z^2 - TRIM^2; z > TRIM]
CHANCE = 30.0  # the most by which that sum overshoots by luck, over all directions tried
TAIL_SHARE = 0.4  # of the excess variance
OVERLAP_INFLATION = 1.5  # how much a quarter of near outliers widen a MAD
BOUNDED_PULL = 2.0  # deviations
ODDS = 2.5  # log of the bulk's size over a group's; it moves the gap toward a near group
CLEAR = 5.0  # deviations: for a group past this, a Gaussian's own tail does not fill the gap
MODE_REACH = 10.0  # deviations within which a group too large for outliers is part of the bulk


def sharpen(points: Floats, directions: Floats, cap: float = np.inf) -> Floats:
    """Unit directions, each turned toward a tail of the centred `points`.

    This is power iteration with each row weighted by the cube of its projection, which sees a
    small far cluster long before the variance does.
    """
    for _ in range(STEPS):
        along = directions @ points.T
        pull = np.clip(along / (along.std(axis=1, keepdims=True) + 1e-20) - 0.5, 0, cap)
        directions = _unit(pull * pull * pull @ points)
    return directions


def _unit(directions: Floats) -> Floats:
    unit: Floats = directions / (np.linalg.norm(directions, axis=1, keepdims=True) + 1e-20)
    return unit


def find_groups(
    points: Floats,
    probe: Probe,
    widest: float | None,
    seeds: int,
    room: int,
    mode: float,
    rng: np.random.Generator,
) -> list[Mask]:
    """Groups of the centred `points` that stand apart: disjoint, and `room` rows in all at most.

    `widest` is the most deviation that inliers show along the probe; None if the scale is learned.
    A near group past the share `mode` is then left in the bulk.
    """
    if room < 2:
        return []
    views = _views(points, probe, widest is not None, seeds, rng)
    found = [_tails(along, fair, widest, mode) for along, fair in views]
    candidates, strength = (np.concatenate(parts) for parts in zip(*found, strict=True))
    return _disjoint(candidates, strength, room)


def find_long_groups(points: Floats, probe: Probe, long: int, mode: float) -> list[Mask]:
    """`find_groups` for the first `long` points, which are past the gate.

    With the shape unknown, an honest long tail is there too, and must not be mixed with them.
    """
    white, own = whiten(points, probe), np.arange(0, long, -(-long // SHARPENED))
    fair = np.arange(len(points)) != own[:, None]
    return _disjoint(*_tails(_unit(white[own]) @ white.T, fair, None, mode), 2 * long)


def _disjoint(candidates: Mask, strength: Floats, room: int) -> list[Mask]:
    groups, taken = [], np.zeros(candidates.shape[1], bool)
    for members in candidates[np.argsort(-strength, kind="stable")]:
        new = members & ~taken
        if max(2, 0.75 * members.sum()) <= new.sum() <= room - taken.sum():
            groups.append(new)
            taken |= new
    return groups


def _views(
    points: Floats, probe: Probe, given: bool, seeds: int, rng: np.random.Generator
) -> Iterator[tuple[Floats, Mask]]:
    """Projections on the directions to try, and which rows may give evidence on each.

    The directions are the probe's own, those toward single rows, and some that half of the rows
    have sharpened. A row that helped to aim a direction would always find itself there.
    """
    count, dim = points.shape
    white = whiten(points, None if given else probe)
    inside, order = white @ probe.basis.T, rng.permutation(count)
    yield np.vstack([inside.T, -inside.T]), np.ones((1, count), bool)
    step = max(CELLS_AT_ONCE // count, 1)
    seeds = min(seeds, count, count if given else SEED_CELLS // count)
    for start in range(0, seeds, step):
        own = order[start : min(start + step, seeds)]
        yield _unit(white[own]) @ white.T, np.arange(count) != own[:, None]
    aiming, starts = order[: count // 2], order[count // 2 :][:SHARPENED]
    fair = np.ones((1, count), bool)
    fair[0, aiming] = fair[0, starts] = False
    directions = sharpen(inside[aiming], _unit(inside[starts]))
    yield directions @ inside.T, fair
    if len(probe.basis) < dim:  # the probe holds only part of a small cluster's direction
        directions = np.vstack([directions[::2] @ probe.basis, _unit(white[starts[::2]])])
        yield sharpen(white[aiming], directions) @ white.T, fair
    if not given:  # long tails would draw every direction away from a group that is merely apart
        axes = np.eye(len(probe.basis), dtype=np.float32)
        for directions in axes, -axes, _unit(inside[starts]):
            yield sharpen(inside[aiming], directions, BOUNDED_PULL) @ inside.T, fair


def _tails(along: Floats, fair: Mask, widest: float | None, mode: float) -> tuple[Mask, Floats]:
    """The rows in the tail of each direction that has one worth filtering, and their pull."""
    given = widest is not None
    if given:  # most directions can be cleared without the cost of a median
        along, fair = _significant(along, fair)
        if not len(along):
            return fair, np.empty(0)
    centre, deviation = core(thinned(along.T, CORE_ROWS).T)
    if widest is not None:
        deviation = np.maximum(deviation / OVERLAP_INFLATION, np.clip(deviation, 1, widest))
    deviation = np.maximum(deviation, LEAST_VARIANCE**0.5)
    deviation *= 1 + 10 / along.shape[1]  # a MAD of few rows can be far too small
    scores, fair = _significant((along - centre[:, None]) / deviation[:, None], fair)
    if not len(scores):
        return fair, np.empty(0)
    tested = scores * fair
    tail = np.sort(tested)
    tail = tail[:, np.searchsorted(tail.max(axis=0), TRIM) :]
    tail *= tail > TRIM
    worth = np.vecdot(tail, tail) > TAIL_SHARE * (np.vecdot(tested, tested) - fair.sum(axis=1))
    # The tail's median, each row counted by its distance, is where its main group lies.
    mass = tail.cumsum(axis=1)
    reach = tail[np.arange(len(tail)), (mass >= mass[:, -1:] / 2).argmax(axis=1)]
    if not given:  # with the shape unknown, a long tail is just the data
        way = np.maximum(0.5 + ODDS / reach**2, VALLEY)
        valley, peak = gap(scores, reach, way)
        bell = scores.shape[1] * ndtr((WIDTH - way) * reach) * (reach > CLEAR)
        worth &= 2 * (valley - bell) < peak
    reach = reach[worth]
    members = scores[worth] > np.maximum(TRIM, VALLEY * reach)[:, None]
    sizes = members.sum(axis=1)
    apart = given | (sizes < mode * scores.shape[1]) | (reach > MODE_REACH)
    return members[apart], (reach * np.sqrt(sizes))[apart]


def _significant(scores: Floats, fair: Mask) -> tuple[Floats, Mask]:
    """The directions with more in their upper tail than a unit Gaussian explains."""
    tail = np.maximum(scores * fair, TRIM)
    excess = np.vecdot(tail - TRIM, tail + TRIM)
    found = excess > CHANCE + 2 * GAUSSIAN_TAIL * scores.shape[1]
    return scores[found], np.broadcast_to(fair, scores.shape)[found]
