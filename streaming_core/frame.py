"""An origin and a unit for each column, in which rows are small enough for float32."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streaming_core.arrays import Floats, Integers, Mask
from streaming_core.kernels import rows_per_run
from streaming_core.numerics.location import MAD_TO_DEVIATION, quantile

SATURATED = 1e12  # units; squares of this still add up in float32
FLAG = 1.5  # units: the most that a sparse column counts for when rows are judged
WILD = 50.0  # units: no ordinary flag or count is this large in two sparse columns at once
MANY_WILD = 5  # columns, or all of them: more than one rare event sets off together
FEWEST_TO_MEASURE = 3  # values off the usual one that a sparse column needs to have its own unit
ROWS = (192, 1024)  # least and most; enough to measure a unit to 5% and to 2%
MOST_CELLS = 2**17  # between those, this bounds the time
CELLS_AT_ONCE = 2**15  # stays in the cache
TAIL_START = 0.85  # a quantile wide enough to span a column's ordinary modes
FEWEST_FOR_SHAPE = 32  # rows
GAP = (5.0, 10.0)  # MADs; values beyond an empty stretch here take no part in a unit
BLUR_ROWS = 8
BLURRED = 1e-4  # their spread over their distance from the origin
NEAR = 32.0  # units; uncentred float32 sums are then still good to a millionth of one
GROSS = 30.0  # MADs: a row this far off in most columns takes no part in any unit
GOLDEN = (5**0.5 - 1) / 2  # its multiples, modulo 1, are as evenly spread as numbers can be
_FLOAT32_UNITS = (1e-18, 1e18)
_FLOAT64 = np.finfo(np.float64)


@dataclass(frozen=True, eq=False)
class Frame:
    origin: Floats  # (d,)
    unit: Floats  # (d,)
    sparse: Mask  # (d,): most rows share one value here
    given: bool  # the units are the user's `scale`, not learned

    @cached_property
    def _runs(self) -> tuple[Floats, Floats] | None:
        """The origin and 1 / unit, repeated to a full run; None if float32 cannot hold them."""
        if self.unit.min() < _FLOAT32_UNITS[0] or self.unit.max() > _FLOAT32_UNITS[1]:
            return None
        narrow, repeats = self.origin.astype(np.float32), rows_per_run(len(self.unit))
        origin = narrow if (narrow == self.origin).all() else self.origin
        return np.tile(origin, repeats), np.tile((1 / self.unit).astype(np.float32), repeats)

    @cached_property
    def near_origin(self) -> Floats | None:
        """The origin in float32, if all columns have one unit and rows need no centring in it."""
        unit, near = self.unit[0], np.abs(self.origin).max() <= NEAR * self.unit[0]
        usable = near and self.given and _FLOAT32_UNITS[0] ** 0.5 < unit < _FLOAT32_UNITS[1] ** 0.5
        return self.origin.astype(np.float32) if usable and (self.unit == unit).all() else None

    @cached_property
    def has_sparse(self) -> bool:
        return bool(self.sparse.any())

    @property
    def cap(self) -> Floats:
        return np.where(self.sparse, np.float32(FLAG), np.float32(np.inf))

    def standardise(self, rows: Floats) -> Floats:
        """(rows - origin) / unit in float32, the same for float32 and float64 copies of a row."""
        if self._runs is None:
            return ((rows - self.origin) / self.unit).astype(np.float32, order="C")
        origin, per_unit = self._runs
        run = math.gcd(rows.size, len(origin))
        points = np.empty((rows.size // run, run), np.float32)
        np.subtract(rows.reshape(-1, run), origin[:run], out=points, casting="same_kind")
        points *= per_unit[:run]
        return points.reshape(rows.shape)

    def bounded(self, rows: Floats) -> Floats:
        """`standardise`, with every cell kept within `SATURATED`."""
        points = self.standardise(rows)
        return np.clip(points, -SATURATED, SATURATED, out=points)

    def judged(self, rows: Floats) -> Floats:
        """`bounded`, with sparse columns capped so that a rare flag or count convicts no row."""
        return self.capped(self.bounded(rows))

    def capped(self, points: Floats) -> Floats:
        """Standardised points with their sparse cells held to `FLAG`.

        No rare event explains a cell that saturates, or a point that is wild in many columns.
        """
        if not self.has_sparse:
            return points
        cap, largest = self.cap, max(points.max(initial=0), -points.min(initial=0))
        capped: Floats = np.maximum(np.minimum(points, cap), -cap)
        if largest > WILD:
            broken = self.wild_cells(points) >= min(max(len(cap), 2), MANY_WILD)
            capped[broken] = points[broken]
            np.copyto(capped, points, where=np.abs(points) >= SATURATED)
        return capped

    def wild_cells(self, points: Floats) -> Integers:
        """For each standardised point, its sparse cells that lie far beyond their usual flags."""
        cells: Integers = np.count_nonzero((np.abs(points) > WILD) & self.sparse, axis=1)
        return cells

    def blurs(self, rows: Floats) -> bool:
        """Whether the rows lie so close together, in some column, that float32 blurs them."""
        if self.given:
            return False
        some = rows[:: max(len(rows) // BLUR_ROWS, 1)]
        top = some.max(axis=0).astype(np.float64)
        spread = top - some.min(axis=0)
        least = BLURRED * np.abs(top - self.origin) + 1e-30 * self.unit
        return bool(((spread > 0) & (spread < least)).any())

    def moved(self, offset: Floats) -> "Frame":
        """The frame with its origin `offset` units away, kept on float32's grid if it was on it."""
        origin = np.clip(self.origin + self.unit * offset, _FLOAT64.min, _FLOAT64.max)
        rounded = origin.astype(np.float32)
        on_grid = self.given or (self.origin.astype(np.float32) == self.origin).all()
        if on_grid and (np.abs(rounded - origin) < 0.01 * self.unit).all():
            origin = rounded.astype(np.float64)
        return replace(self, origin=origin)


def thinned(rows: Floats, most: int) -> Floats:
    """At most `most` rows, spread evenly without keeping step with any period in them."""
    if len(rows) <= most:
        return rows
    edges = np.arange(most + 1) * len(rows) // most
    some: Floats = rows[
        edges[:-1] + (np.arange(most) * GOLDEN % 1 * np.diff(edges)).astype(np.intp)
    ]
    return some


def given_frame(rows: Floats, scale: Floats) -> Frame:
    """The user's units, about a rough median of `rows`."""
    origin = quantile(thinned(rows, 65).T.copy()).astype(np.float64)
    return Frame(origin, np.full(len(origin), scale), np.zeros(len(origin), bool), given=True)


class _Columns(NamedTuple):
    """What some columns' values say, each column on its own."""

    origin: Floats
    unit: Floats  # NaN where too few values differ to measure one
    sparse: Mask
    far: Integers  # for each row, in how many of these columns it is past `GROSS`


def learned_frame(rows: Floats, drop_gross: bool = True) -> Frame:
    """Each column's median, and a unit near the deviation of its ordinary values."""
    rows = thinned(rows, min(max(MOST_CELLS // rows.shape[1], ROWS[0]), ROWS[1]))
    step, dim = CELLS_AT_ONCE // len(rows), rows.shape[1]
    parts = [_measured(rows[:, at : at + step], dim) for at in range(0, dim, step)]
    origins, units, sparses, fars = zip(*parts, strict=True)
    unit, sparse = np.concatenate(units), np.concatenate(sparses)
    gross = 2 * np.sum(fars, axis=0) > np.count_nonzero(~sparse)
    if drop_gross and 0.02 < gross.mean() < 0.5:
        return learned_frame(rows[~gross], drop_gross=False)
    unknown = np.isnan(unit)
    unit[unknown] = 1.0 if unknown.all() else quantile(unit[~unknown])
    return Frame(np.concatenate(origins), unit, sparse, given=False)


def _measured(rows: Floats, dim: int) -> _Columns:
    columns = np.ascontiguousarray(rows).T.astype(np.float64, order="C")
    origin = quantile(columns)
    columns -= origin[:, None]
    np.minimum(np.abs(columns, out=columns), _FLOAT64.max, out=columns)
    distances = np.sort(columns)
    differing = np.count_nonzero(distances, axis=1)
    sparse = 2 * differing < len(rows)
    # For a sparse column this is the size of a typical flag or count.
    typical = distances[np.arange(len(origin)), len(rows) - 1 - differing // 2]
    far = np.count_nonzero(columns > np.where(sparse, np.inf, GROSS * typical)[:, None], axis=0)
    distances /= np.maximum(typical, _FLOAT64.smallest_subnormal)[:, None]
    width = np.where(sparse, 1.0, _ordinary_deviation(distances.astype(np.float32), dim))
    unit = np.clip(typical * width, _FLOAT64.tiny, _FLOAT64.max)
    unit[sparse & (differing < FEWEST_TO_MEASURE)] = np.nan
    return _Columns(origin.copy(), unit, sparse, far)


def _ordinary_deviation(distances: Floats, dim: int) -> Floats:
    """Root mean square of sorted distances, in MADs, with long tails cut short.

    Values beyond a gap are left out if the ones before it have a bell's shape.
    """
    columns, count = distances.shape

    def at(share: float, within: Integers) -> Floats:
        return distances[np.arange(columns), (share * within).astype(np.intp)]

    near, not_far = (np.count_nonzero(distances < MAD_TO_DEVIATION * edge, axis=1) for edge in GAP)
    bell = (at(0.25, near) > 0.3 * at(0.5, near)) & (at(TAIL_START, near) > 1.6 * at(0.5, near))
    if count < FEWEST_FOR_SHAPE:  # then the gap must be wider than chance makes one in any column
        last, following = (
            distances[np.arange(columns), np.minimum(near - i, count - 1)] for i in (1, 0)
        )
        bell = following > last * np.maximum((1e3 * dim) ** (1 / np.maximum(near - 1, 1)), 3)
    ordinary = np.where(bell & (not_far - near <= 0.01 * count), near, count)
    np.minimum(
        distances, np.clip(2 * at(TAIL_START, ordinary), 1, SATURATED)[:, None], out=distances
    )
    distances *= np.arange(count) < ordinary[:, None]
    deviation: Floats = np.maximum(np.sqrt(np.vecdot(distances, distances) / ordinary), 0.5)
    return deviation
