"""Judging points of unknown shape, by the tail rule.

It is applied to the points' lengths, and along directions in two views. The data's own units give
the guarantee, since no column's unit can then hide a value. Whitened units see what is near in
those terms but unlike any honest row, such as a flood of near copies.
"""

from typing import NamedTuple

import numpy as np

from streaming_core.arrays import Floats, Mask
from streaming_core.filtering.search import find_copies
from streaming_core.numerics.covariance import Covariance, factors, unit_rows, widest
from streaming_core.numerics.location import quantile
from streaming_core.numerics.tail import MOST_OUTLIERS, SLACK, too_far
from streaming_core.numerics.units import SATURATED
from streaming_core.selection.evidence import Evidence

LENGTH_GROWTH = 1.0  # the least: many columns make the core of the lengths tight, but not the tail
WHITE_SLACK = 9.0  # honest topics and states lie up to about 20 deviations out once whitened
COPY_SLACK = 2.0
WHITE_FLOOR = 0.6  # of the widest whitened deviation: each class of a classifier is far, alone
UNIT_FLOOR = 0.4  # units: a flag is half of one
LONGEST_TRIED = 8  # sampled rows
MOST_PASSES = 6
import os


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
            lengths[None, alive], shares[alive], budget, evidence.size, 1.0, least=LENGTH_GROWTH
        )
        reach = min(reach, float(getattr(tail, limit)[0]))
        alive = alive & (lengths <= reach)
    rows = np.flatnonzero(alive[:count]) if alive[:count].any() else np.flatnonzero(alive)
    sampled = evidence.points[rows]
    copies = find_copies(sampled, budget)
    usual = np.append(evidence.ledger.bulk[evidence.owners], evidence.ledger.bulk)[rows]
    usual &= ~np.any(copies, axis=0)
    usual = usual if usual.mean() > 0.5 else np.ones_like(usual)
    covariance = factors(sampled[usual], rng)
    trials = _trials(evidence, alive, sampled, copies, covariance, rng)
    directions, groups = _convicted(evidence, alive, trials)
    innocent = alive & ~groups.any(axis=0)
    if np.count_nonzero(~innocent[rows] & usual) > 2 and innocent[rows].any():
        covariance = factors(sampled[innocent[rows]], rng)
    median, evidence = evidence.units.origin, evidence.centred(innocent)
    reach += float(np.linalg.norm(evidence.units.points(median[None])))
    along = np.abs(directions @ evidence.points.T)
    outer = np.where(groups, along, np.inf).min(axis=1)
    inner = np.maximum(
        np.where(innocent & (along < outer[:, None]), along, 0).max(axis=1), outer / 16
    )
    cuts = np.sqrt(outer * inner)
    innocent = evidence.sane & (evidence.lengths <= reach) & (along <= cuts[:, None]).all(axis=0)
    return Cuts(evidence, innocent, reach, directions / cuts[:, None], covariance)


def _trials(
    evidence: Evidence,
    alive: Mask,
    sampled: Floats,
    copies: list[Mask],
    covariance: Covariance,
    rng: np.random.Generator,
) -> _Trials:
    """A few rows can aim a direction at themselves, so the floor is the core's widest deviation."""
    centre, common = sampled.mean(axis=0), evidence.units.to_common
    entries, rows = evidence.entries[alive[len(evidence.rows) :]] - centre, sampled - centre

    def core_of(points: Floats) -> tuple[float, Floats]:
        order = np.argsort(np.vecdot(points, points))
        core = points[order[: max(int((1 - evidence.budget) * len(points)), 1)]]
        return float(widest(core, rng).variance[0] ** 0.5), points[order[-LONGEST_TRIED:]]

    floor, longest = core_of(own := rows * common)
    aims = unit_rows(np.vstack([entries * common, longest, widest(own, rng).basis])) * common
    offsets = np.vstack([entries, *(rows[members].mean(axis=0) for members in copies)])
    across = covariance.power(unit_rows(covariance.power(offsets, -0.5)), -0.5)
    sizes = len(aims), len(entries), len(copies)
    white_floor = WHITE_FLOOR * core_of(covariance.power(rows, -0.5))[0]
    directions = np.vstack([aims, across])
    floors = np.repeat([max(floor, 1.0), white_floor, 0], sizes)
    floors = np.maximum(floors, UNIT_FLOOR * np.sqrt(np.vecdot(directions, directions)))
    return _Trials(directions, floors, np.repeat([SLACK, WHITE_SLACK, COPY_SLACK], sizes))


def _convicted(evidence: Evidence, alive: Mask, trials: _Trials) -> tuple[Floats, Mask]:
    """The directions along which the rule finds outliers, and for each the points that those are."""
    along, shares = trials.directions @ evidence.points.T, evidence.shares
    distances = np.abs(along - quantile(along[:, : len(evidence.rows)])[:, None])
    least, chosen, groups = trials.floors * trials.slacks, [], [alive[None][:0]]
    for _ in range(MOST_PASSES):
        if not len(which := np.flatnonzero(np.max(distances * alive, axis=1) > least)):
            break
        tried, floors, slacks = distances[which], trials.floors[which], trials.slacks[which]
        cut = too_far(
            tried[:, alive], shares[alive], evidence.budget, evidence.size, floors, slacks
        ).cut
        beyond, before = (tried > cut[:, None]) & alive, len(chosen)
        # Any direction that leans toward a far group shows some of it; its own shows it best.
        strength = (beyond * np.square(tried / least[which, None])) @ shares
        for index in np.argsort(-strength)[: np.count_nonzero(strength)]:
            left = alive & ~beyond[index]
            if alive[beyond[index]].all() and shares @ left > 1 - MOST_OUTLIERS:
                alive = left
                chosen.append(which[index])
                groups.append(beyond[index, None])
                if os.environ.get("DBG"):
                    print(
                        "   cut",
                        slacks[index],
                        "share %.4f cut %.2f floor %.2f"
                        % (shares @ beyond[index], cut[index], floors[index]),
                    )
        if len(chosen) == before:
            break
    return trials.directions[chosen], np.vstack(groups)
