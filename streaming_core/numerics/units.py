"""An origin and a unit for each column, in which rows are small enough for float32."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from streaming_core.arrays import Floats, Integers
from streaming_core.numerics.compiling import compiled, frozen
from streaming_core.numerics.tail import budget_for

SATURATED = 1e12  # units; squares of this still add up in float32
FLAG = 0.6  # units: a little more than a flag ever measures
SMALL_COUNT = 8.0  # whole numbers up to about this are data, however rarely they occur
EDGE = 1.5  # deviations at which the core of a Gaussian ends, for the usual epsilon
BELL = 3.0  # that edge over the median distance, at most, in a Gaussian
PEAK = 4.0  # units: the most that an ordinary row has in one cell alone
PEAK_ROWS = (32, 128)  # the least and the most that are measured for that
MEASURED = (192, 2**17)  # rows, or cells if that is more: enough to measure a unit to 5%
FLOAT64 = np.finfo(np.float64)
Rows = TypeVar("Rows", Floats, Integers)


@dataclass(frozen=True, eq=False)
class Units:
    origin: Floats  # (d,)
    unit: Floats  # (d,)
    common: float  # one unit for all columns: the widest one's

    @cached_property
    def per_unit(self) -> Floats:
        return 1 / self.unit

    @property
    def to_common(self) -> Floats:
        """Points times this are in the data's own proportions, but for flags and small counts."""
        return np.asarray(np.minimum(self.unit / self.common, 1), np.float32)

    def points(self, rows: Floats) -> Floats:
        """(rows - origin) / unit in float32, within `SATURATED`. A missing cell is 0."""
        points = np.empty(rows.shape, np.float32)
        _place_all(frozen(rows), self.origin, self.per_unit, points)
        return points

    def rows(self, points: Floats) -> Floats:
        return finite(self.origin + self.unit * points)

    def moved(self, point: Floats) -> "Units":
        return replace(self, origin=self.rows(point))


def finite(values: Floats) -> Floats:
    """In place: a mean of the largest floats can round up to infinity."""
    return np.clip(values, FLOAT64.min, FLOAT64.max, out=values)


@compiled
def place(row: Floats, origin: Floats, per_unit: Floats, point: Floats) -> None:
    for j in range(len(row)):
        value = min(max((row[j] - origin[j]) * per_unit[j], -SATURATED), SATURATED)
        point[j] = value * (abs(row[j]) < np.inf) if row[j] == row[j] else 0.0


@compiled
def _place_all(rows: Floats, origin: Floats, per_unit: Floats, points: Floats) -> None:
    for i in range(len(rows)):
        place(rows[i], origin, per_unit, points[i])


@compiled
def _farthest(rows: Floats, origin: Floats) -> Floats:
    sizes = np.zeros(len(rows))
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            size = abs(rows[i, j] - origin[j])
            sizes[i] = size if size > sizes[i] and abs(rows[i, j]) < np.inf else sizes[i]
    return sizes


def farthest(rows: Floats, origin: Floats) -> Floats:
    """How far each row's furthest value is from the origin, in the rows' own units."""
    return _farthest(frozen(rows), origin)


def thinned(rows: Rows, most: int, rng: np.random.Generator) -> Rows:
    """At most `most` rows, in their order: one at random from each of that many stretches."""
    if len(rows) <= most:
        return rows
    edges = np.arange(most + 1) * len(rows) // most
    return rows[rng.integers(edges[:-1], edges[1:])]


def enough_rows(dim: int) -> int:
    return max(MEASURED[0], MEASURED[1] // dim)


def sorted_columns(rows: Floats) -> Floats:
    """(d, m) in float64, each in rising order with its missing cells last, as NaN."""
    columns = rows.T.astype(np.float64, order="C")
    np.copyto(columns, np.nan, where=np.isinf(columns))
    columns.sort()
    return columns


def medians(columns: Floats) -> Floats:
    """Of sorted columns; 0 where there is no value. It averages nothing, so cannot overflow."""
    present, holed = np.full(len(columns), columns.shape[1]), np.isnan(columns[:, -1])
    present[holed] = np.count_nonzero(~np.isnan(columns[holed]), axis=1)
    return np.asarray(
        np.nan_to_num(columns[np.arange(len(columns)), np.maximum(present - 1, 0) // 2])
    )


@compiled
def _widths(columns: Floats, origin: Floats, budget: float) -> Floats:
    """For each sorted column, three distances from its origin, and whether it varies.

    They are the edge of the core of all rows, the edge of the core of those that have a value,
    and the median of the distances that are not 0. It varies if outliers cannot be most of those.
    """
    widths, spared = np.zeros((4, len(columns))), int(budget * columns.shape[1])
    for j in range(len(columns)):
        column = columns[j]
        present = np.searchsorted(column, np.inf)
        differing = present - np.searchsorted(column, origin[j], "right")
        differing += np.searchsorted(column, origin[j])
        ranks = (spared, min(spared, int(present - 1) // 2), int(differing) // 2)
        low, high, widths[3, j] = 0, present - 1, differing > min(2 * spared, present // 2)
        for rank in range(min(max(ranks) + 1, int(differing))):
            below, above = origin[j] - column[low], column[high] - origin[j]
            low, high = low + (below > above), high - (below <= above)
            for which in range(3):
                if rank == ranks[which]:
                    widths[which, j] = max(below, above)
    return widths


def learn_units(rows: Floats, columns: Floats, budget: float) -> Units:
    """Each column's median, and about the deviation of its core, from rows and their columns.

    A column that mostly holds one value has no spread of its own to judge by. It gets the
    widest column's, or that of a flag or a small count.
    """
    origin = medians(columns)
    of_all, of_present, unusual, varied = np.minimum(
        _widths(columns, origin, budget), FLOAT64.max / 2
    )
    offsets = np.abs(
        rows[:: -(-len(rows) // max(PEAK_ROWS[0], min(PEAK_ROWS[1], 2**16 // len(origin))))]
        - origin
    )
    offsets[~np.isfinite(offsets)] = 0
    common = max(of_all.max(), _peak(offsets, budget)) / EDGE
    common = common or min(np.abs(origin).max(), 1.0) or 1.0  # a constant table has no spread
    whole = (origin % 1 == 0) & (unusual % 1 == 0)
    plausible = np.maximum(common, whole * np.clip(2 * unusual, SMALL_COUNT / 2, SMALL_COUNT))
    # The longer the core's own tail, the further the rest of it reaches.
    own = np.maximum(of_present, 2 * unusual) / EDGE * np.maximum(of_present / unusual / BELL, 1)
    unit = np.where(varied > 0, np.minimum(own, plausible), plausible)
    unit = np.maximum(np.maximum(unit, of_present / EDGE), FLOAT64.tiny)
    # Where most rows have a cell that is huge for its column, such cells are ordinary.
    unit = np.maximum(unit, np.minimum(unit * (_peak(offsets / unit, budget) / PEAK), common))
    return Units(origin, unit, max(float(common), FLOAT64.tiny))


def _peak(offsets: Floats, budget: float) -> float:
    """The size of the largest cell in the rows of the core, as far as that cell makes the row."""
    largest = np.minimum(offsets.max(axis=1), FLOAT64.max)
    ratios = np.minimum(offsets / np.maximum(largest, FLOAT64.tiny)[:, None], 1)
    peaks = np.sort(largest / np.sqrt(np.maximum(np.vecdot(ratios, ratios), 1)))
    return float(peaks[-1 - min(int(budget_for(budget, len(peaks)) * len(peaks)), len(peaks) // 2)])
