"""The ledger and the sample, as points in one set of units, ready to be judged."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from streaming_core.arrays import Floats, Integers, Mask
from streaming_core.filtering.scales import given_units
from streaming_core.numerics.location import quantile, weighted_quantile
from streaming_core.numerics.tail import MARGIN, MOST_OUTLIERS, budget_for
from streaming_core.numerics.units import (
    Units,
    enough_rows,
    farthest,
    finite,
    learn_units,
    medians,
    sorted_columns,
)
from streaming_core.record.ledger import Ledger
from streaming_core.record.sample import Sample

ABSURD = 1e12  # spreads: a group this far away is no mode of the data, even past the budget
FEWEST_READINGS = 16  # sampled ones, to measure a column by


@dataclass(frozen=True, eq=False)
class Evidence:
    """The first s points are the sampled rows, and the last e the ledger's entries.

    An entry's weight is shared between its own point and those of its sampled rows. So a group
    that the scan split off has its exact share, whatever the luck of the sample.
    """

    ledger: Ledger
    sample: Sample
    units: Units
    points: Floats  # (s + e, d) float32; a missing cell is at the origin
    shares: Floats  # (s + e,)
    sane: Mask  # (s + e,): not absurdly far
    budget: float

    @property
    def owners(self) -> Integers:
        return self.sample.owners

    @cached_property
    def counts(self) -> Floats:
        return np.append(np.ones(len(self.sample)), self.ledger.weights)

    @property
    def rows(self) -> Floats:
        return self.points[: len(self.sample)]

    @property
    def entries(self) -> Floats:
        return self.points[len(self.sample) :]

    @cached_property
    def widths(self) -> Floats:
        return self.ledger.widths(self.units)

    @cached_property
    def lengths(self) -> Floats:
        """An entry's is the root mean square of its rows', so that garbage on all sides shows.

        It is at least its furthest column's mean, which rows with no reading there cannot dilute.
        """
        squares = np.vecdot(self.points, self.points).astype(np.float64)
        theirs, means = squares[len(self.sample) :], self.units.points(self.ledger.means)
        theirs[:] = np.maximum(theirs + self.widths, np.abs(means, out=means).max(axis=1) ** 2)
        return np.asarray(np.sqrt(squares))

    def centred(self, which: Mask) -> "Evidence":
        """With the origin at the mean of some points."""
        shares = (self.shares * which).astype(np.float32)
        units = self.units.moved(shares @ self.points / shares.sum())
        return replace(self, units=units, points=_points(self.ledger, self.sample, units))


def _points(ledger: Ledger, sample: Sample, units: Units) -> Floats:
    return np.vstack([units.points(sample.rows), ledger.points(units)])


def gather(
    ledger: Ledger, sample: Sample, columns: Floats, epsilon: float, scale: Floats | None
) -> Evidence:
    """`columns` are those of the first sampled rows, sorted."""
    each = ledger.weights / ledger.weight / (1 + np.bincount(sample.owners, minlength=len(ledger)))
    shares, origin = np.concatenate([each[sample.owners], each]), medians(columns)
    thin, centres, spreads = _thin_columns(ledger, columns)
    origin[thin] = centres
    sane = _sane(ledger, sample, shares, origin)
    rows = sample.rows[: columns.shape[1]]
    if not (some := sane[: len(rows)]).all() and some.any():
        columns = sorted_columns(rows := rows[some])
    if scale is None:
        units = learn_units(rows, columns, budget_for(epsilon, len(rows)))
    else:
        units = given_units(medians(columns), scale)
    units.origin[thin] = centres
    units.unit[thin] = np.maximum(units.unit[thin], spreads * (scale is None))
    # A group that the scan did not split off has only the share that the sample happens to show.
    budget = max(
        budget_for(epsilon, ledger.weight),
        budget_for(epsilon, len(sample)) - (MARGIN - 1) * epsilon,
    )
    return Evidence(ledger, sample, units, _points(ledger, sample, units), shares, sane, budget)


def _thin_columns(ledger: Ledger, columns: Floats) -> tuple[Integers, Floats, Floats]:
    """Those whose readings the sample has all but missed, with the ledger's centre and spread."""
    thin = np.flatnonzero(np.isnan(columns[:, min(FEWEST_READINGS, columns.shape[1] // 4)]))
    thin = thin[ledger.cells[:, thin].any(axis=0)]
    cells, means = ledger.cells[:, thin].T, np.nan_to_num(ledger.means[:, thin].T)
    centres = weighted_quantile(means, cells, 0.5)
    widths = np.hypot(ledger.spreads[:, thin].T, means - centres[:, None])
    return thin, centres, finite(weighted_quantile(widths, cells, 1 - MOST_OUTLIERS))


def measured_columns(sample: Sample) -> Floats:
    return sorted_columns(sample.rows[: enough_rows(sample.rows.shape[1])])


def _sane(ledger: Ledger, sample: Sample, shares: Floats, origin: Floats) -> Mask:
    widest = farthest(ledger.means, origin) + ledger.spreads.max(axis=1)
    sizes = np.append(farthest(sample.rows, origin), widest)
    spread = weighted_quantile(sizes, shares, 1 - MOST_OUTLIERS)
    # Values such as class probabilities span many powers of ten even among the nearest rows.
    span = spread / (quantile(sizes[: len(sample)], 0.25) or spread) if spread else ABSURD**0.5
    sane: Mask = sizes <= (spread or 1.0) * max(ABSURD, span**4)
    return sane
