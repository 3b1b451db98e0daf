"""The public function: a warm start, least squares on the rows it vouches for, then slices."""

from collections.abc import Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike

from streaming_core.arrays import Floats
from streaming_core.regression.correction import corrected
from streaming_core.regression.design import Design, random_rows, standardise
from streaming_core.regression.fence import fit_inside, measured, settled_fence
from streaming_core.regression.linear import Fit
from streaming_core.regression.sample import draw_sample
from streaming_core.regression.start import trimmed_shares, warm_start
from streaming_core.regression.table import read_table
from streaming_core.settings import check_epsilon

# The slices read enough rows for their sampling error to be well under the outliers' pull.
SLICED_ROWS = 20_000
SLICED_ROWS_PER_COLUMN = 400
SLICED_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class RegressionFit:
    """The model y = x @ coef + intercept + noise."""

    coef: Floats  # float64, shape (d,)
    intercept: float  # 0.0 when none was fitted
    noise_scale: float  # the standard deviation of the inliers' noise
    count: int  # rows taken in, outliers included
    skipped: int  # rows left out for a missing or non-finite value
    outlier_fraction: float  # share of `count` left out as far from the fit
    columns: tuple[str, ...] | None  # the names that go with `coef`


def _fit(design: Design, epsilon: float) -> Fit:
    count, dim = design.table.x.shape
    sample = draw_sample(design)
    # A start on fewer rows is less sure of the noise, so its fence may let in what another's stops.
    starts = (warm_start(sample, trim, epsilon) for trim in trimmed_shares(epsilon))
    fences = (settled_fence(sample, start, epsilon) for start in starts)
    fence = min(fences, key=lambda found: found.scale)
    sliced = max(SLICED_ROWS, SLICED_ROWS_PER_COLUMN * dim, int(SLICED_SHARE * count))
    x, y = design.rows(random_rows(count, sliced))
    residual = y - x @ fence.coef
    fence = measured(fence, residual, epsilon, count)
    fit = fit_inside(design, sample.basis, fence)
    if design.discrete[-1]:  # its residuals are a function of x, not noise that could be sliced
        return fit
    inside = fence.admits(x, residual)
    if not inside.all():
        x, y = x[inside], y[inside]
    return corrected(x, y, sample, fit, epsilon)


def robust_regression(
    x: ArrayLike,
    y: ArrayLike,
    epsilon: float = 0.1,
    fit_intercept: bool = True,
    *,
    columns: Sequence[str] | None = None,
) -> RegressionFit:
    """Fit a linear model when up to a share `epsilon` of the rows are arbitrary, in x and in y.

    `x` is an (n, d) array or a pandas or polars frame, and `y` holds its n responses. `columns`
    names an array's columns, or orders a frame's. Rows with a missing value are skipped.
    The result is deterministic and takes O(n d^2) time. ValueError names the cause of bad input,
    collinear columns and too few rows included.

    >>> x = [[0], [1], [2], [3], [4], [5], [6], [7], [8], [9]]
    >>> y = [1, 4, 7, 10, 13, 16, 19, 22, 25, -999]
    >>> fit = robust_regression(x, y)
    >>> fit.coef.round(6), round(fit.intercept, 6), fit.outlier_fraction
    (array([3.]), 1.0, 0.1)
    """
    epsilon = check_epsilon(epsilon)
    table = read_table(x, y, columns, fit_intercept)
    design = standardise(table, fit_intercept, trimmed_shares(epsilon)[-1])
    fit, count = _fit(design, epsilon), len(table.y)
    coef, intercept, noise_scale = design.in_given_units(fit)
    return RegressionFit(
        coef=coef,
        intercept=intercept,
        noise_scale=noise_scale,
        count=count,
        skipped=table.skipped,
        outlier_fraction=(count - fit.kept) / count,
        columns=table.names,
    )
