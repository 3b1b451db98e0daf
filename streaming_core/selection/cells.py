"""Which of the values that the scan took for error codes really are."""

from dataclasses import replace

import numpy as np

from streaming_core.arrays import Floats, Mask
from streaming_core.numerics.codes import Ranges, blanked
from streaming_core.numerics.tail import MOST_OUTLIERS
from streaming_core.numerics.units import sorted_columns
from streaming_core.record.coded import Coded
from streaming_core.record.history import Record
from streaming_core.selection.evidence import ABSURD


def settled(record: Record, budget: float) -> tuple[Record, Mask]:
    """The record with its codes blanked throughout, and which of them are rare enough to be codes.

    A column that varies may lose nearly half of its cells. In one that does not, a common value
    is a state, such as "on".
    """
    coded, ledger = record.coded, record.ledger
    if not len(coded.values):
        return record, np.zeros(coded.values.shape, bool)
    for layer, values in enumerate(coded.values):  # entries from before a code was known
        pure = (ledger.means == values) & (ledger.spreads == 0)
        if pure.any():
            cells, alone = ledger.cells * pure, np.arange(len(coded.values))[:, None] == layer
            first = np.where(pure, ledger.spans[:, :1], np.inf).min(axis=0)
            last = (pure * ledger.spans[:, 1:]).max(axis=0)
            coded += Coded(coded.values, alone * cells.sum(axis=0), alone * first, alone * last)
            means = np.where(pure, np.nan, ledger.means)
            ledger = replace(ledger, means=means, present=ledger.cells - cells)
    ranges = Ranges(sorted_columns(blanked(record.sample.rows, coded.values)))
    absurd = np.abs(coded.values - ranges.centre) > ABSURD * ranges.reach
    most = np.where(ranges.varied | absurd, MOST_OUTLIERS, budget)
    rare = coded.weights <= most * ledger.weight
    rare &= ledger.present.sum(axis=0) > 0
    sample = replace(
        record.sample, rows=blanked(record.sample.rows, np.where(rare, coded.values, np.nan))
    )
    return replace(record, ledger=ledger, coded=coded, sample=sample), rare


def upheld(coded: Coded, rare: Mask, inliers: Floats) -> Mask:
    """The `rare` codes that still lie far beyond the sampled `inliers`."""
    if not rare.any():
        return rare
    return rare & Ranges(sorted_columns(inliers)).beyond(coded.values)
