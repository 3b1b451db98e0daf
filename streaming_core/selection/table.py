"""Algorithm 5: judging rows that are all at hand, so that each gets a weight of its own."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streaming_core.arrays import Floats, Integers
from streaming_core.filtering import rounds, scan
from streaming_core.filtering.filters import Filters, weight_function
from streaming_core.numerics.codes import blanked, coded_rows, find_codes
from streaming_core.numerics.compiling import frozen
from streaming_core.numerics.covariance import identity, unit_rows
from streaming_core.numerics.tail import SLACK
from streaming_core.numerics.units import MEASURED, Units, medians, sorted_columns
from streaming_core.record.coded import Coded
from streaming_core.record.history import empty_record, entries_of, new_sums
from streaming_core.record.ledger import LEAST_WEIGHT, Ledger
from streaming_core.record.plan import Plan
from streaming_core.record.sample import Sample
from streaming_core.selection import few_rows
from streaming_core.selection.evidence import gather, measured_columns
from streaming_core.selection.gram import gram_matrix
from streaming_core.selection.verdict import Outcome, Verdict, judge
from streaming_core.settings import Settings

FEW_ROWS, WIDE = 256, 4  # up to this many rows, of so many columns each, go by their Gram matrix
FEWEST_COLUMNS = 128  # narrower rows may have a unit for each column, which that would not see
ROWS_AT_ONCE = 2**14


class Weighed(NamedTuple):
    outcome: Outcome
    weights: Floats  # (n,)
    widest: float  # the widest direction's share of the kept rows' variance
    overrun: bool  # a group past epsilon stands far apart


def is_wide(rows: Floats) -> bool:
    return len(rows) <= FEW_ROWS and rows.shape[1] >= max(WIDE * len(rows), FEWEST_COLUMNS)


def _ages(count: int, settings: Settings) -> Floats:
    return np.maximum(0.5 ** (np.arange(count)[::-1] * settings.rate), LEAST_WEIGHT)


def _split(
    rows: Floats, groups: Integers, weights: Floats, filters: Filters
) -> tuple[Ledger, Coded]:
    sums = new_sums(int(groups.max()) + 1, filters.codes, None)
    for start in range(0, len(rows), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        scan.tally(frozen(rows[part]), groups[part], weights[part], start, filters, sums)
    return entries_of(sums, 1.0), Coded(filters.codes, *sums.coded.transpose(1, 0, 2))


def judge_table(rows: Floats, settings: Settings, plan: Plan) -> tuple[Verdict, Floats]:
    """The stream's own review, scan and verdict; then one more scan, by the verdict's filters."""
    history = rounds.reviewed(rounds.first(empty_record(rows.shape[1]), plan), rows, settings, plan)
    verdict = judge(history, settings)
    groups = scan.assign(frozen(rows), verdict.filters)
    if not (kept := groups == scan.BULK).any():
        return verdict, np.ones(len(rows))
    ledger, coded = _split(rows, groups, _ages(len(rows), settings), verdict.filters)
    outcome, units = verdict.outcome, verdict.evidence.units
    counted, move = ledger[:1], np.zeros(rows.shape[1])
    if len(aside := verdict.set_aside):  # there, stage 2 has the last word
        move = (units.points(outcome.mean[None]) - units.points(counted.means))[0] @ aside.T @ aside
    share = 1 - counted.weight / ledger.weight
    outcome = replace(
        outcome,
        mean=replace(units, origin=counted.means[0]).rows(move),
        counted=counted,
        dropped=ledger[1:],
        coded=coded,
        discounted=share,
        outlying=share,
    )
    inliers = kept[verdict.evidence.sample.places]
    inliers = inliers if inliers.any() else verdict.inliers
    verdict = replace(
        verdict, outcome=outcome, inliers=inliers, noise=verdict.noise[:0], missed=0 * inliers > 0
    )
    return verdict, (kept & ~coded_rows(rows, coded.values)).astype(float)


def _whole(rows: Floats, scale: Floats | None) -> tuple[Floats, Floats]:
    """The rows with each column's median for its missing cells and codes; and those codes."""
    codes = find_codes(sorted_columns(rows[:, : MEASURED[1] // len(rows)]))
    codes = find_codes(sorted_columns(rows)) if len(codes) else np.empty((0, rows.shape[1]))
    rows = blanked(rows, codes)
    if len(holed := np.flatnonzero(~np.isfinite(rows.sum(axis=0)))):
        rows, some = rows.copy(), rows[:, holed]
        rows[:, holed] = np.where(np.isfinite(some), some, medians(sorted_columns(some)))
    return rows / scale if scale is not None and scale.ndim else rows, codes


def weigh_wide(rows: Floats, settings: Settings) -> Weighed:
    """Judge a few wide rows on their Gram matrix."""
    whole, codes = _whole(rows, settings.scale)
    weights = few_rows.weigh(gram := gram_matrix(whole), settings.epsilon)
    ages, dim, kept = _ages(len(rows), settings), rows.shape[1], weights > 0
    units, none = Units(np.zeros(dim), np.ones(dim), 1.0), np.empty((0, dim), np.float32)
    filters = weight_function(units, codes, (0, np.inf), none, np.empty(0, np.intp))
    groups = (~kept).astype(np.int32)
    ledger, coded = _split(rows, groups, ages * np.where(kept, weights, 1), filters)
    share = float(1 - ages @ weights / ages.sum())
    outcome = Outcome(
        ledger.means[0],
        ledger[:1],
        ledger[1:],
        coded,
        share,
        share,
        False,
        settings.scale is not None,
    )
    among = gram[np.ix_(kept, kept)]
    among = among - among.mean(axis=0) - among.mean(axis=1)[:, None] + among.mean()
    widest = np.linalg.eigvalsh(among)[-1] / (among.trace() or 1)
    return Weighed(outcome, weights, float(widest), few_rows.overrun(gram, settings.epsilon))


def explain_wide(rows: Floats, weighed: Weighed, settings: Settings) -> Verdict:
    """A weight function that agrees with the rows' weights: a cut before each that was dropped."""
    outcome, inliers = weighed.outcome, weighed.weights >= min(0.5, weighed.weights.max())
    ledger, count = outcome.counted + outcome.dropped, len(rows)
    owners = (weighed.weights == 0).astype(np.intp)
    sample = Sample(blanked(rows, outcome.coded.values), np.zeros(count), owners, np.arange(count))
    inside = replace(sample, rows=sample.rows[inliers])
    evidence = gather(ledger, sample, measured_columns(inside), settings.epsilon, settings.scale)
    evidence = evidence.centred(np.append(inliers, np.zeros(len(ledger), bool)))
    points, units = evidence.rows, evidence.units
    reach = SLACK**2 * max(evidence.lengths[:count][inliers].max(), 1)
    near = ~inliers & (evidence.lengths[:count] <= reach)
    directions = unit_rows(points[near] * units.to_common**2)
    own, others = (
        np.vecdot(directions, points[near]),
        np.abs(directions @ points[inliers].T).max(axis=1),
    )
    directions = (directions / ((own + others) / 2)[:, None])[own > others]
    owners = np.arange(len(directions))
    filters = weight_function(units, outcome.coded.values, (0, reach**2), directions, owners)
    none = np.empty((0, rows.shape[1]))
    return Verdict(
        outcome, evidence, inliers, 0 * inliers > 0, filters, identity(rows.shape[1]), none, none
    )
