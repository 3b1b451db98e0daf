"""The warm start: a rough fit that outliers cannot carry off, in x or in y."""

from typing import NamedTuple

import numpy as np

from streaming_core.arrays import Floats, Mask
from streaming_core.numerics.location import core, quantile
from streaming_core.regression.directions import heavy_tailed, lopsided, whitener
from streaming_core.regression.linear import EXACT, least_squares
from streaming_core.regression.sample import Sample

# Shares of the rows that a start may ignore. Gross outliers are cheap to survive, so the first
# serves even where epsilon is far less.
TRIMS = (0.25, 0.33, 0.41, 0.5)
TRIM_MARGIN = 0.06  # the share of outliers in a sample varies around epsilon
FAR_CELL = 10.0  # units from its column's median
FAR_RESPONSE = 30.0  # typical steps of a response that is mostly one value
FAR_PROJECTION = 3.5  # deviations: 1 Gaussian row in 2,000
FILTER_ROUNDS = 4  # a far group hides a nearer one until it is gone
FILTER_ROWS_PER_COLUMN = 5  # with fewer, some direction makes any row look far
FEW = 0.02  # a round that drops a smaller share of rows is the last
HUBER_STEPS = 60  # an exact fit gains a digit in a few steps; others need under ten
SETTLED = 0.05  # of the noise: a step that moves no fitted value further is the last
SMALL_TABLE = 2000  # cells: up to here random starts are cheap, and the filter is weak
RANDOM_STARTS = 300  # 99% sure of a clean one, with 14 coefficients and a quarter outliers
CONCENTRATION_STEPS = 3


class Start(NamedTuple):
    coef: Floats  # (p,), in the sample's basis
    central: Mask  # the sample's rows that have no leverage
    nearest: Mask  # those of them that the fit rests on
    leeway: float  # residuals up to this are noise, whatever the fence finds


def trimmed_shares(epsilon: float) -> tuple[float, ...]:
    """As many as it takes to cover `epsilon`, so a larger one tries all that a smaller one does.

    >>> trimmed_shares(0.1), trimmed_shares(0.25)
    ((0.25,), (0.25, 0.33))
    """
    return TRIMS[: 1 + sum(trim < epsilon + TRIM_MARGIN for trim in TRIMS)]


def _outlyingness(cells: Floats, kept: Mask) -> Floats:
    """Each row's largest robust distance along the directions that `kept` makes suspect."""
    centred = cells - cells[kept].mean(axis=0)
    inner = centred[kept]
    white = centred @ whitener(inner.T @ inner / len(inner))
    if not white.size:
        return np.zeros(len(cells))
    inner = white[kept].astype(np.float32)
    suspects = np.hstack([lopsided(inner), heavy_tailed(inner)])
    views = np.vstack([(white @ suspects).T, white[:, -1], np.linalg.norm(white, axis=1)])
    centre, deviation = core(views[:, kept])
    distance: Floats = np.abs(views - centre[:, None]) / np.maximum(deviation, EXACT)[:, None]
    return np.asarray(distance.max(axis=0))


def _central_rows(sample: Sample, trim: float) -> Mask:
    """The rows without leverage. The others are only set aside: the fence may take them back."""
    size = np.abs(sample.cells)
    junk = ((size != 0) & (size != 1))[:, sample.flag].any(axis=1)
    reach = np.where(junk, np.inf, size.max(axis=1))
    kept = reach <= max(FAR_CELL, float(quantile(reach)))
    # A flag's ones are a far group by any measure, and the only rows that tell its coefficient.
    cells, least = sample.cells[:, ~sample.discrete], (1 - trim) * kept.sum()
    for _ in range(FILTER_ROUNDS):
        count = kept.sum()
        if not cells.size or count < FILTER_ROWS_PER_COLUMN * cells.shape[1] or count <= least:
            break
        distance = _outlyingness(cells, kept)
        kept &= distance <= max(FAR_PROJECTION, float(quantile(distance[kept], least / count)))
        if kept.sum() >= (1 - FEW) * count:
            break
    return kept


def _huber(x: Floats, y: Floats) -> Floats:
    """Close to least absolute deviations. It is convex, so every group of rows finds its level."""
    coef = np.zeros(x.shape[1])
    for _ in range(HUBER_STEPS):
        residual = y - x @ coef
        corner = max(float(quantile(np.abs(residual))), EXACT)
        root = np.sqrt(corner / np.maximum(np.abs(residual), corner))
        step = least_squares(x * root[:, None], residual * root)
        coef += step
        if np.abs(x @ step).max() < SETTLED * corner:
            break
    return coef


def _random_starts(x: Floats, y: Floats) -> Floats:
    """Exact fits to random sets of as few rows as determine one."""
    order = np.random.default_rng(0).random((RANDOM_STARTS, len(x))).argsort()
    return least_squares(x[order[:, : x.shape[1]]], y[order[:, : x.shape[1]]])


def _least_trimmed_squares(x: Floats, y: Floats, coefs: Floats, size: int) -> tuple[Floats, Mask]:
    """Refit each start to its `size` nearest rows a few times; the best, and those rows."""
    for _ in range(CONCENTRATION_STEPS):
        residuals = y - coefs @ x.T
        nearest = np.argpartition(np.abs(residuals), size - 1)[:, :size]
        coefs = coefs + least_squares(x[nearest], np.take_along_axis(residuals, nearest, axis=1))
    best = np.square(np.take_along_axis(y - coefs @ x.T, nearest, axis=1)).sum(axis=1).argmin()
    return coefs[best], np.isin(np.arange(len(x)), nearest[best])


def _leeway(y: Floats, residual: Floats, nearest: Mask, epsilon: float) -> float:
    """A flat line fits a response that is mostly one value, but the rest are no outliers."""
    explained = np.ptp(y[nearest]) > 0 and np.abs(residual[nearest]).max() <= EXACT
    return FAR_RESPONSE if epsilon < np.mean(y != quantile(y)) < 0.5 and not explained else 0.0


def warm_start(sample: Sample, trim: float, epsilon: float) -> Start:
    """Least trimmed squares on the rows that have no leverage."""
    unknowns = sample.x.shape[1]
    central = _central_rows(sample, trim)
    if central.sum() <= 2 * unknowns:
        central[:] = True
    x, y = sample.x[central], sample.y[central]
    starts = _huber(x, y)[None]
    if x.size <= SMALL_TABLE:
        starts = np.vstack([starts, _random_starts(x, y)])
    size = max(len(x) - int(trim * len(x)), (len(x) + unknowns + 2) // 2)
    coef, nearest = _least_trimmed_squares(x, y, starts, size)
    return Start(coef, central, nearest, _leeway(y, y - x @ coef, nearest, epsilon))
