"""Judging points of unknown shape, by the tail rule.

It is applied to the points' lengths, and along directions in two views. The data's own units give
the guarantee, since no column's unit can then hide a value. Whitened units see what is near in
those terms but unlike any honest row.
"""

from typing import NamedTuple

import numpy as np

from streaming_core.arrays import Floats, Mask
from streaming_core.numerics.covariance import Covariance, factors, unit_rows, widest
from streaming_core.numerics.location import quantile
from streaming_core.numerics.tail import GROWTH, SLACK, too_far
from streaming_core.numerics.units import FLAG, SATURATED
from streaming_core.selection.evidence import Evidence
from streaming_core.selection.floods import floods

LENGTH_GROWTH = 1.0  # the least: many columns make the core of the lengths tight, but not the tail
WHITE_SLACK = 9.0  # honest topics and states lie up to about 20 deviations out once whitened
WHITE_FLOOR = 0.6  # of the widest whitened deviation: each class of a classifier is far, alone
CLEAR = 2.0  # times its own noise: any mean of few rows finds itself far along its own direction
COMPANIONS_TRIED = 32  # sampled rows
COMPANY = 0.8  # of their distance: the least width of a core
LONGEST_TRIED = 8  # sampled rows
MOST_PASSES = 6
AT_ONCE = 64  # directions; bounds the memory of sorting


class Cuts(NamedTuple):
    """What the rule found, as a weight function about the evidence's origin."""

    evidence: Evidence  # centred on the innocent points
    innocent: Mask  # (s + e,)
    reach: float  # the gate on length
    directions: Floats  # (f, d): a point is cut off if its projection on one passes 1
    covariance: Covariance  # of the innocent sampled rows


class _Trials(NamedTuple):
    directions: Floats  # (k, d)
    floors: Floats  # (k,): the least width of a core along each
    slacks: Floats  # (k,)


def cut_tails(evidence: Evidence, rng: np.random.Generator) -> Cuts:
    shares, budget, count = evidence.shares, evidence.budget, len(evidence.rows)
    lengths, alive, reach = evidence.lengths, evidence.sane, SATURATED / 10
    for limit in ("ceiling", "cut"):  # the wildest go first, or an honest tail would rank behind
        tail = too_far(
            lengths[None, alive],
            shares[alive],
            evidence.counts[alive],
            budget,
            1.0,
            least=LENGTH_GROWTH,
        )
        reach = max(min(reach, float(getattr(tail, limit)[0])), float(quantile(lengths[alive])))
        alive = alive & (lengths <= reach)
    # Columns with long tails mix into a direction with a tame core, but show in the lengths.
    growth = float(np.clip(tail.growth[0], *GROWTH))
    evidence = evidence.centred(alive)
    rows = np.flatnonzero(alive[:count]) if alive[:count].any() else np.flatnonzero(alive)
    sampled, found = evidence.points[rows], floods(evidence, rows, rng)
    left = alive & ~np.any([group for _, group in found], axis=0)
    usual = (np.append(evidence.ledger.bulk[evidence.owners], evidence.ledger.bulk) & left)[rows]
    usual = usual if usual.mean() > 0.5 else np.ones_like(usual)
    covariance = factors(sampled[usual], rng)
    found += _convicted(evidence, left, _trials(evidence, left, sampled, covariance, rng), growth)
    directions = np.reshape([found for found, _ in found], (len(found), sampled.shape[1])).astype(
        "f"
    )
    groups = np.reshape([group for _, group in found], (len(found), len(alive))).astype(bool)
    innocent = alive & ~groups.any(axis=0)
    if np.count_nonzero(~innocent[rows] & usual) > 2 and innocent[rows].any():
        covariance = factors(sampled[innocent[rows]], rng)
    evidence = evidence.centred(innocent) if found else evidence
    reach = max(reach, 1.001 * float(evidence.lengths[innocent].max()))  # the origin has moved
    along = np.abs(directions @ evidence.points.T)
    outer = np.where(groups, along, np.inf).min(axis=1)
    inner = np.maximum(
        np.where(innocent & (along < outer[:, None]), along, 0).max(axis=1), outer / 16
    )
    cuts = np.sqrt(outer * inner)
    # A cut takes both sides, so it is left out if the other side holds more than its group.
    fair = (along > cuts[:, None]) @ (shares * innocent) <= groups @ shares
    innocent = (
        evidence.sane & (evidence.lengths <= reach) & (along <= cuts[:, None])[fair].all(axis=0)
    )
    return Cuts(evidence, innocent, reach, (directions / cuts[:, None])[fair], covariance)


def _companionship(points: Floats) -> float:
    """How far out a typical row lies together with its nearest others.

    Where every row is in some small topic, one more such group is no outlier. Chance likeness is
    as often negative, and is taken off.
    """
    if len(points) < COMPANIONS_TRIED:
        return 0.0
    toward = unit_rows(points)
    cosines = np.sort(toward[:COMPANIONS_TRIED] @ toward.T)
    squares = np.vecdot(points, points)[:COMPANIONS_TRIED] * (cosines[:, -3] + cosines[:, 1])
    return float(np.sqrt(np.maximum(quantile(squares), 0)))


def _trials(
    evidence: Evidence,
    alive: Mask,
    sampled: Floats,
    covariance: Covariance,
    rng: np.random.Generator,
) -> _Trials:
    """A few rows can aim a direction at themselves, so the floor is the core's widest deviation."""
    centre, common = sampled.mean(axis=0), evidence.units.to_common
    entries, rows = evidence.entries[alive[len(evidence.rows) :]] - centre, sampled - centre
    weights = evidence.ledger.weights[alive[len(evidence.rows) :]]

    def view(points: Floats, theirs: Floats) -> tuple[float, Floats]:
        """The core's widest deviation, and the entries and long rows that are more than noise."""
        squares = np.vecdot(points, points)
        order = np.argsort(squares)
        core = points[order[: max(int((1 - evidence.budget) * len(points)), 1)]]
        offsets = np.vstack([theirs, points[order[-LONGEST_TRIED:]]])
        sizes = np.append(weights, np.ones(len(offsets) - len(weights)))
        real = sizes * np.vecdot(offsets, offsets) > CLEAR**2 * squares[order[len(order) // 2]]
        return float(widest(core, rng).variance[0] ** 0.5), offsets[real]

    floor, aims = view(own := rows * common, entries * common)
    aims = unit_rows(np.vstack([aims, widest(own, rng).basis])) * common
    white_floor, offsets = view(covariance.power(rows, -0.5), covariance.power(entries, -0.5))
    sizes = len(aims), len(offsets)
    across = covariance.power(unit_rows(offsets), -0.5)
    directions = np.vstack([aims, across])
    floors = np.repeat(
        [max(floor, COMPANY * _companionship(own), 1.0), WHITE_FLOOR * white_floor], sizes
    )
    floors = np.maximum(floors, FLAG * np.sqrt(np.vecdot(directions, directions)))
    return _Trials(directions, floors, np.repeat([SLACK, WHITE_SLACK], sizes))


def _convicted(
    evidence: Evidence, alive: Mask, trials: _Trials, growth: float
) -> list[tuple[Floats, Mask]]:
    """The directions along which the rule finds outliers, each with the points that those are."""
    along, shares, counts = trials.directions @ evidence.points.T, evidence.shares, evidence.counts
    distances = np.abs(along - quantile(along[:, : len(evidence.rows)])[:, None])
    least, start = trials.floors * trials.slacks, shares @ alive
    found: list[tuple[Floats, Mask]] = []
    for _ in range(MOST_PASSES):
        if not len(which := np.flatnonzero(np.max(distances * alive, axis=1) > least)):
            break
        tried, cut = distances[which], np.empty(len(distances))
        for some in np.array_split(which, -(-len(which) // AT_ONCE)):
            limits = evidence.budget, trials.floors[some], trials.slacks[some], growth
            cut[some] = too_far(
                distances[some][:, alive], shares[alive], counts[alive], *limits
            ).cut
        beyond, before = (tried > cut[which, None]) & alive, len(found)
        # Any direction that leans toward a far group shows some of it; its own shows it best.
        strength = (beyond * np.square(tried / least[which, None])) @ shares
        for index in np.argsort(-strength)[: np.count_nonzero(strength)]:
            left = alive & ~beyond[index]
            if alive[beyond[index]].all() and shares @ left > max(start - 2 * evidence.budget, 0.5):
                alive = left
                found.append((trials.directions[which[index]], beyond[index]))
        if len(found) == before:
            break
    return found
