"""What was left out, or stands apart, told from the ledger and the sample."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from streaming_core.arrays import Floats, Mask
from streaming_core.filtering.filters import SAME_WAY
from streaming_core.intake.rows import Names
from streaming_core.numerics.covariance import unit_rows
from streaming_core.numerics.units import FLOAT64, SATURATED, Units
from streaming_core.record.ledger import Ledger
from streaming_core.results import Finding, Sign
from streaming_core.selection.verdict import Verdict

MOST_FINDINGS = 8
MOST_SIGNS = 5
TELLING = 1 / 3  # of the most telling column's offset
NEARER = 1 / 8  # of the way to a group: rows that are cut off nearer than this are not of it
OVERDUE = 5.0  # usual waits for a group's next row, after which it has stopped


def findings(verdict: Verdict, mode: Mask | None, count: int, names: Names) -> list[Finding]:
    """The ones that would move the mean furthest, in the columns' own units, come first."""
    outcome, units = verdict.outcome, verdict.evidence.units
    rows = verdict.evidence.ledger.weight
    dropped = outcome.dropped + _sampled(verdict, verdict.missed)
    found = [*_codes(verdict, count, names)]
    if len(dropped):
        groups = dropped.pooled(_alike(dropped, units))
        for at in range(len(groups)):
            group = groups[at : at + 1]
            seen = group.weight / rows * (len(verdict.inliers) if verdict.missed.any() else count)
            found.append(_finding("rows", group, seen, outcome.mean, verdict, count, names))
    if mode is not None:
        rest = _sampled(verdict, verdict.inliers & ~mode).total().means[0]
        group = _sampled(verdict, mode).total()
        found.append(_finding("mode", group, mode.sum(), rest, verdict, count, names))
    found.sort(key=lambda pair: -pair[0])
    return [finding for _, finding in found[:MOST_FINDINGS]]


def _sampled(verdict: Verdict, which: Mask) -> Ledger:
    """Sampled rows, as entries that stand for the rows like them."""
    evidence, sample = verdict.evidence, verdict.evidence.sample
    weights = (evidence.ledger.weights[sample.owners] / np.bincount(sample.owners)[sample.owners])[
        which
    ]
    rows, spans = sample.rows[which].astype(float), np.repeat(sample.places[which, None], 2, axis=1)
    present = np.isfinite(rows) * weights[:, None]
    means = np.where(present > 0, rows, np.nan)
    return Ledger(weights, means, np.zeros(rows.shape), present, np.zeros(len(rows), bool), spans)


def _alike(entries: Ledger, units: Units) -> np.ndarray:
    """Which group each entry joins: those that lie the same way, or are scattered alike."""
    points, widths = entries.points(units), entries.widths(units)
    scattered = widths > np.maximum(np.vecdot(points, points), 4 * len(units.unit))
    points[scattered] = np.minimum(entries.spreads[scattered] * units.per_unit, SATURATED)
    order = np.argsort(-entries.weights, kind="stable")
    toward = unit_rows(points)
    lengths = np.sqrt(np.vecdot(points, points))
    same = (toward @ toward[order].T > SAME_WAY) & (lengths[:, None] > NEARER * lengths[order])
    same |= np.arange(len(order))[:, None] == order
    return np.unique(same.argmax(axis=1), return_inverse=True)[1]


def _signs(
    telling: Floats, values: Floats, spreads: Floats, usual: Floats, names: Names
) -> tuple[tuple[Sign, ...], int]:
    order = np.argsort(-telling, kind="stable")
    order = order[telling[order] >= TELLING * telling[order[0]]]
    signs = tuple(
        Sign(j, names[j] if names else None, float(values[j]), float(spreads[j]), float(usual[j]))
        for j in order[:MOST_SIGNS].tolist()
    )
    return signs, len(order) - len(signs)


def _arriving(first: float, last: float, seen: float, count: int) -> bool:
    return bool(count - 1 - last <= OVERDUE * (last - first + 1) / max(seen, 1))


def _shift(offsets: Floats, shares: Floats | float, units: Units) -> tuple[float, float]:
    """How far a group moves the mean: in the columns' units, and in the data's own."""
    move = np.nan_to_num(offsets * shares)
    own = min(float(np.hypot.reduce(move, initial=0)), float(FLOAT64.max))
    return float(np.hypot.reduce(move * units.per_unit, initial=0)), own


def _finding(
    kind: Literal["rows", "mode"],
    group: Ledger,
    seen: float,
    usual: Floats,
    verdict: Verdict,
    count: int,
    names: Names,
) -> tuple[float, Finding]:
    units, share = verdict.evidence.units, group.weight / verdict.evidence.ledger.weight
    values, spreads, (first, last) = group.means[0], group.spreads[0], group.spans[0].tolist()
    wider = np.maximum(spreads - verdict.outcome.counted.spreads[0], 0)
    telling = np.nan_to_num(np.hypot(values - usual, wider) * units.per_unit)
    rank, shift = _shift(values - usual, share, units)
    signs, arriving = (
        _signs(telling, values, spreads, usual, names),
        _arriving(first, last, seen, count),
    )
    return rank, Finding(kind, share, *signs, first, last, arriving, shift)


def _codes(verdict: Verdict, count: int, names: Names) -> Iterator[tuple[float, Finding]]:
    coded, mean = verdict.outcome.coded, verdict.outcome.mean
    values, which = np.unique(coded.values[coded.weights > 0], return_inverse=True)
    totals = np.bincount(which, coded.weights[coded.weights > 0])
    for value in values[np.argsort(-totals)[:MOST_FINDINGS]]:
        same = (coded.values == value) & (coded.weights > 0)
        shares = (coded.weights * same).sum(axis=0) / verdict.evidence.ledger.weight
        first, last = int(coded.first[same].min()), int(coded.last[same].max())
        rank, shift = _shift(value - mean, shares, verdict.evidence.units)
        signs, _ = _signs(shares, np.full(len(mean), value), 0 * shares, mean, names)
        more, arriving = (
            int(same.sum()) - len(signs),
            _arriving(first, last, coded.weights[same].max(), count),
        )
        yield rank, Finding("code", float(shares.max()), signs, more, first, last, arriving, shift)
