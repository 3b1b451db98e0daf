"""Which of the values that the scan took for error codes really are.

The others are put back, as far as the rows that hold them count.
"""

from dataclasses import replace

import numpy as np

from streaming_core.arrays import Floats, Integers, Mask
from streaming_core.numerics.codes import OUTSIDE, Ranges, blanked, find_codes, widespread
from streaming_core.numerics.tail import MOST_OUTLIERS
from streaming_core.numerics.units import sorted_columns
from streaming_core.record.coded import Coded
from streaming_core.record.history import Record
from streaming_core.record.ledger import Ledger
from streaming_core.selection.evidence import ABSURD


def _purged(ledger: Ledger, coded: Coded) -> tuple[Ledger, Coded]:
    """Move the cells of entries from before a code was known, where they hold nothing else."""
    for layer, values in enumerate(coded.values):
        if (pure := (ledger.means == values) & (ledger.spreads == 0)).any():
            cells, alone = ledger.cells * pure, np.arange(len(coded.values))[:, None] == layer
            first = np.where(pure, ledger.spans[:, :1], ledger.spans.max()).min(axis=0)
            last = (pure * ledger.spans[:, 1:]).max(axis=0)
            coded += Coded(coded.values, alone * cells.sum(axis=0), alone * first, alone * last)
            means = np.where(pure, np.nan, ledger.means)
            ledger = replace(ledger, means=means, present=ledger.cells - cells)
    return ledger, coded


def _unspoiled(ledger: Ledger, owners: Integers, held: Mask) -> Ledger:
    """Without the columns of entries that summed a code with readings, as a sampled row shows."""
    spoiled, (rows, columns) = np.zeros(ledger.means.shape, bool), held.nonzero()
    spoiled[owners[rows], columns] = True
    if not (spoiled := spoiled & (ledger.cells >= ledger.weights[:, None])).any():
        return ledger
    means, spreads = np.where(spoiled, np.nan, ledger.means), ledger.spreads * ~spoiled
    return replace(ledger, means=means, spreads=spreads, present=ledger.cells * ~spoiled)


def _shares(coded: Coded, rows: Floats, weight: float) -> Floats:
    """Of the rows that hold each value. The sample answers for those from before it was known."""
    sampled = np.array([(rows == values).mean(axis=0) for values in coded.values])
    shares: Floats = np.maximum(coded.weights / weight, sampled - len(rows) ** -0.5)
    return shares


def _ranges(rows: Floats, values: Floats, without: Mask) -> Ranges:
    return Ranges(sorted_columns(blanked(rows, np.where(without, values, np.nan))))


def before_judging(record: Record, columns: Floats, budget: float) -> tuple[Record, Mask, Mask]:
    """The record to judge; which values are rare enough to be codes; and which plainly are.

    A column that varies may lose nearly half of its cells. In one that does not, a common value
    is a state, such as "on". Only plain codes are blanked in the sample: any other value may yet
    be put back, so its row must answer for it. `columns` are the sample's, sorted.
    """
    sampled, coded = record.sample.rows, record.coded
    if len(values := find_codes(columns)):  # no review may have seen them beside sound readings
        coded += Coded(values, *np.zeros((3, *values.shape)))
    if not len(coded.values):
        return record, (none := np.zeros(coded.values.shape, bool)), none
    ledger, coded = _purged(record.ledger, coded)
    shares = _shares(coded, sampled, ledger.weight)
    shares = (shares * (shares <= shares[:, None])).sum(axis=1)  # with those of the rarer ones
    # The commonest are the column's own values, whatever some stretch of the stream showed.
    minor = shares <= MOST_OUTLIERS
    ranges = _ranges(sampled, coded.values, minor)
    absurd = np.abs(coded.values - ranges.centre) > ABSURD * ranges.reach
    rare = minor & (ranges.stateless | absurd | (shares <= budget))
    plain = rare & ranges.beyond(coded.values)
    if (known := np.isin(coded.values, widespread(coded.values[plain])) & ~plain).any():
        ranges = _ranges(sampled, coded.values, plain | known)
        plain |= known & ranges.varied & ranges.beyond(coded.values, OUTSIDE)
    rows = blanked(sampled, np.where(plain, coded.values, np.nan))
    ledger = _unspoiled(ledger, record.sample.owners, np.isnan(rows) & ~np.isnan(sampled))
    sample = replace(record.sample, rows=rows)
    return replace(record, ledger=ledger, coded=coded, sample=sample), rare, plain


def after_judging(
    coded: Coded, rare: Mask, plain: Mask, rows: Floats, inliers: Mask
) -> tuple[Coded, Ledger]:
    """The codes, and the cells to put back, given which of the raw sampled `rows` are inliers."""
    codes, counting = plain, np.ones(plain.shape)
    if (rare & ~plain).any():  # outliers may have stretched the ranges
        others = sorted_columns(blanked(rows[inliers], coded.values))
        codes = plain | (rare & Ranges(others).beyond(coded.values))
    for layer, values in enumerate(coded.values):
        holders = (held := rows == values).sum(axis=0)
        np.divide(held[inliers].sum(axis=0), holders, out=counting[layer], where=holders > 0)
    weights = coded.weights * np.where(codes & ~plain, 1, counting)
    left_out = replace(coded, values=np.where(codes, coded.values, np.nan), weights=weights * codes)
    return left_out, replace(coded, weights=weights * ~codes).entries()
