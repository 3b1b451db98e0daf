"""The table in robust units, and the way back."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streaming_core.arrays import Floats, Integers, Mask
from streaming_core.numerics.location import quantile
from streaming_core.regression.linear import EXACT, Fit
from streaming_core.regression.table import Table

SURVEY_ROWS = 1001  # units need only be roughly right
FLAG_SHARE = 0.01  # of a column's unusual values: amounts that happen to be 1 are rarer
LARGEST_CELL = 1e100  # units: squares and their sums stay finite
LONGEST_ROW = 1e4  # units: a longer row is weighted down to this, or it would swamp x'x
RUN_ROWS = 256  # NumPy is twice as fast along one long run of cells as along many short rows
BLOCK_CELLS = 2**16  # stays in the cache


@dataclass(frozen=True, eq=False)
class Design:
    """In each array the response comes last, after the d covariates."""

    table: Table
    fit_intercept: bool
    median: Floats
    spread: Floats  # positive
    origin: Floats  # the median, or zero when there is no intercept to make up for a shift
    unit: Floats
    discrete: Mask  # one value fills a third of the column
    flag: Mask  # mostly one value, and otherwise 1 away from it

    @cached_property
    def _repeated(self) -> Floats:
        return np.tile([self.origin, self.unit], RUN_ROWS)

    def cells(self, which: Integers) -> Floats:
        """Covariates as spreads from their medians."""
        with np.errstate(over="ignore"):
            cells: Floats = (self.table.x[which] - self.median[:-1]) / self.spread[:-1]
        return cells.clip(-LARGEST_CELL, LARGEST_CELL)

    def rows(self, which: Integers | slice) -> tuple[Floats, Floats]:
        """Fresh x, with a last column for the intercept if there is one, and y."""
        response, dim = self.table.y[which], len(self.unit) - 1
        runs = np.zeros((-(-len(response) // RUN_ROWS), RUN_ROWS * (dim + 1)))
        x = runs.reshape(-1, dim + 1)[: len(response)]
        x[:, :dim], x[:, dim] = self.table.x[which], response
        with np.errstate(over="ignore"):
            runs -= self._repeated[0]
            runs /= self._repeated[1]
            y = x[:, dim].clip(-LARGEST_CELL, LARGEST_CELL)
            x[:, dim] = 1
            any_far = np.vdot(x, x) > LONGEST_ROW**2
        if any_far:
            x.clip(-LARGEST_CELL, LARGEST_CELL, out=x)
            weight = LONGEST_ROW / np.abs(x).max(axis=1, initial=LONGEST_ROW)
            x, y = x * weight[:, None], y * weight
        return x[:, : dim + self.fit_intercept], y

    def blocks(self) -> Iterator[tuple[Floats, Floats]]:
        size = RUN_ROWS * max(BLOCK_CELLS // (RUN_ROWS * len(self.unit)), 4)
        for start in range(0, len(self.table.y), size):
            yield self.rows(slice(start, start + size))

    def in_given_units(self, fit: Fit) -> tuple[Floats, float, float]:
        """Slopes, intercept and noise scale."""
        slopes, constant = np.split(fit.coef, [len(self.unit) - 1])
        with np.errstate(over="ignore", invalid="ignore"):
            coef = slopes * self.unit[-1] / self.unit[:-1]
            offset = constant.sum() - slopes @ (self.origin / self.unit)[:-1]
            intercept, scale = self.origin[-1] + offset * self.unit[-1], fit.scale * self.unit[-1]
        vanished = (coef == 0) & (np.abs(slopes) > EXACT)
        if vanished.any() or not np.isfinite([*coef, intercept, scale]).all():
            raise ValueError("the coefficients are out of float64's range; rescale x or y")
        return coef, float(intercept), float(scale)


def random_rows(count: int, size: int) -> Integers:
    """At most `size` of the first `count` integers, in order; the same ones every time."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, size), replace=False))


def _distance(values: Floats, centre: Floats) -> Floats:
    with np.errstate(over="ignore"):
        distance: Floats = np.minimum(np.abs(values - centre), np.finfo(np.float64).max)
    return distance


def _is_flag(steps: Floats, count: int, trim: float) -> bool:
    """Whether the `steps` from a column's usual value are all 1, but for some junk."""
    ones = np.count_nonzero(steps == 1)
    return bool(ones > FLAG_SHARE * len(steps) and len(steps) - ones <= trim * count)


def _typical(steps: Floats) -> float:
    """Each step counts once, as a code for "unknown" may be the most common."""
    distinct = np.unique(steps)
    return float(distinct[(len(distinct) - 1) // 2]) if len(distinct) else 0.0


def standardise(table: Table, fit_intercept: bool, trim: float) -> Design:
    """Find each column's median and a spread that no share `trim` of the rows can inflate."""
    which = random_rows(len(table.y), SURVEY_ROWS)
    surveyed = np.sort(np.vstack([table.x[which].T, table.y[which]], dtype=np.float64))
    median = surveyed[:, len(which) // 2]
    third = max(len(which) // 3, 1)
    discrete = (surveyed[:, third:] == surveyed[:, :-third]).any(axis=1)
    distance = _distance(surveyed, median[:, None])
    spread, flag = quantile(distance, 1 - trim), np.zeros_like(discrete)
    columns = [*table.x.T, table.y]
    for index in np.flatnonzero(quantile(distance) == 0):
        values, usual = columns[index], median[index]
        steps = _distance(values[values != usual], usual)
        flag[index] = _is_flag(steps, len(values), trim)
        spread[index] = 1 if flag[index] else _typical(steps) or abs(usual) or 1
    origin = median if fit_intercept else np.zeros_like(median)
    unit = np.maximum(spread, np.abs(median - origin))
    return Design(table, bool(fit_intercept), median, spread, origin, unit, discrete, flag)
