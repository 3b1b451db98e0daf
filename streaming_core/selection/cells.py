"""Which of the values that the scan took for error codes really are.

The others are put back, as far as the rows that hold them count.
"""

from dataclasses import replace

import numpy as np

from streaming_core.arrays import Floats, Mask
from streaming_core.numerics.codes import Ranges, blanked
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


def before_judging(record: Record, budget: float) -> tuple[Record, Mask, Mask]:
    """The record as it is to be judged; which values are rare enough to be codes; which plainly are.

    A column that varies may lose nearly half of its cells. In one that does not, a common value
    is a state, such as "on". Only plain codes are blanked in the sample: any other value may yet
    be put back, so its row must answer for it.
    """
    if not len(record.coded.values):
        return record, *np.zeros((2, *record.coded.values.shape), bool)
    ledger, coded = _purged(record.ledger, record.coded)
    ranges = Ranges(sorted_columns(blanked(record.sample.rows, coded.values)))
    absurd = np.abs(coded.values - ranges.centre) > ABSURD * ranges.reach
    rare = coded.weights <= np.where(ranges.varied | absurd, MOST_OUTLIERS, budget) * ledger.weight
    plain = rare & ranges.beyond(coded.values)
    rows = blanked(record.sample.rows, np.where(plain, coded.values, np.nan))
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
        counting[layer] = np.where(holders, held[inliers].sum(axis=0) / holders, 1)
    weights = coded.weights * np.where(codes & ~plain, 1, counting)
    left_out = replace(coded, values=np.where(codes, coded.values, np.nan), weights=weights * codes)
    return left_out, replace(coded, weights=weights * ~codes).entries()
