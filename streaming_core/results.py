"""What an estimator reports."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from streaming_core.arrays import Floats, Integers

Status = Literal["empty", "skipping", "shifted", "overrun", "scale_mismatch", "warming_up", "ok"]


@dataclass(frozen=True, eq=False)
class Estimate:
    """A robust mean and how far to trust it."""

    mean: Floats | None  # float64, (d,), NaN for a column with no reading; None before any row
    count: int  # rows taken in, outliers included
    skipped: int  # rows left out for having no value at all
    outlier_fraction: float  # share of `count` that was discounted
    error_bound: float | None  # 95% radius around `mean`; None when too few rows support one
    status: Status
    columns: tuple[str, ...] | None = None
    spread: Floats | None = None  # (d,): the kept cells' deviation
    counts: Integers | None = None  # (d,): the kept cells' number
    recent_outlier_fraction: float = 0.0  # the same share, of the newest rows
    gaussian: bool = False  # the rows fit the paper's model, so its tighter tests applied
    dead_columns: tuple[int, ...] = ()  # the places of those whose readings have stopped

    @property
    def standard_errors(self) -> Floats | None:
        """(d,): of each column's mean, as pandas' `sem` gives it; NaN with under two readings."""
        if self.spread is None or self.counts is None:
            return None
        errors: Floats = self.spread / np.sqrt(np.where(self.counts > 1, self.counts - 1, np.nan))
        return errors


@dataclass(frozen=True, eq=False, kw_only=True)
class TableEstimate(Estimate):
    """The estimate of rows that are all in memory."""

    weights: Floats  # (n,), in [0, 1]: the weights that made the mean


@dataclass(frozen=True)
class Sign:
    """A column that sets a group of rows apart."""

    index: int
    name: str | None
    value: float  # the group's mean in it
    spread: float  # the group's deviation in it
    usual: float  # the other rows' mean


@dataclass(frozen=True)
class Finding:
    """A group that was left out, or that stands apart but is too large to be outliers."""

    kind: Literal["rows", "code", "mode"]  # rows and a code's cells are left out; a mode counts
    share: float  # of the rows; for a code, in the column that has most of it
    columns: tuple[Sign, ...]  # the most telling first
    more_columns: int  # how many others are about as telling
    first_row: int  # from 0, among the rows that were not skipped
    last_row: int
    arriving: bool  # it is as common in the newest rows as it has been since it began
    shift: float  # how far it would move the mean, or for a mode does


@dataclass(frozen=True, eq=False)
class Comparison:
    """How the robust mean moved between two streams."""

    distance: float  # Euclidean, in the data's own units
    p_value: float  # the chance of so large a move, if both streams have one source
    shifts: Floats  # (d,): each column's move, in its deviations; NaN if either has no reading
    columns: tuple[str, ...] | None = None


@dataclass(frozen=True)
class FilterSummary:
    """One stored filter U_t."""

    directions: int  # rows of U_t
    threshold: float  # it discounts rows whose |U_t (x - mu_t)|^2 is past this
    share: float  # share of the rows that it discounts


@dataclass(frozen=True)
class Description:
    """What an estimator has learned so far."""

    rounds: int
    filters: tuple[FilterSummary, ...]
    set_aside: int  # dimension of the subspace V


@dataclass(frozen=True, eq=False)
class Insight:
    """Bounded material for charts."""

    plain_mean: Floats | None  # (d,): the mean of all readings, outliers and codes included
    spread: Floats | None  # (d,): the inliers' deviation in each column
    points: Floats  # (m, 2): sampled rows along the two most suspect directions, in deviations
    weights: Floats  # (m,): those rows' weights
    missing: Floats | None = None  # (d,): the share of the rows that have no reading, or a code


@dataclass(frozen=True, eq=False)
class WeightFunction:
    """w(x), written out. With y = (x - centre) / unit, and 0 for a missing cell, w(x) is 1 if
    |y|^2 lies within `gate` and |U y|^2 <= `threshold` for every U in `matrices`; else it is 0.

    A row with a missing cell is never too short. A row with one of `codes` has weight 0.
    """

    centre: Floats  # (d,): the paper's mu_t
    unit: Floats  # (d,)
    cap: Floats  # (d,): a bound on each |y_j|, which keeps the squares finite
    gate: tuple[float, float]
    matrices: tuple[Floats, ...]  # each (k, d): the paper's U_t
    threshold: float
    codes: Floats  # (c, d): each column's error codes, and NaN for none
