"""Least squares on every row whose residual the noise can explain."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from streaming_core.arrays import Floats, Mask
from streaming_core.regression.design import Design
from streaming_core.regression.linear import EXACT, Fit, invertible
from streaming_core.regression.noise import FENCE, limits
from streaming_core.regression.sample import Sample
from streaming_core.regression.start import Start

STEPS = 6  # each admits more rows; two or three usually settle it
SETTLED = 0.002  # of the rows: a step that changes the verdict on no more is the last
MISSES = 0.25  # of the rows with leverage: no noise puts over a ninth past 3 deviations
HARMLESS = 0.01  # of all rows


class Fence(NamedTuple):
    """A fit, and the residuals from it that count as noise."""

    coef: Floats  # (p,)
    scale: float
    low: float
    high: float
    wary: bool  # rows with leverage often miss the fit, so a long tail may be theirs
    error: Floats  # (p, p): |row @ error| is the fit's own error at that row, over the noise's

    def admits(self, x: Floats, residual: Floats) -> Mask:
        excess = np.maximum(residual / self.low, residual / self.high)
        outside = np.flatnonzero(excess > 1)
        error = x[outside] @ self.error
        excess[outside] /= np.sqrt(np.maximum(np.einsum("ij,ij->i", error, error), 1))
        return np.asarray(excess <= 1)


def _trimmed_deviation(share: float) -> float:
    """The deviation of the central `share` of a unit Gaussian."""
    edge = ndtri(0.5 + min(share, 1 - EXACT) / 2)
    return float(np.sqrt(1 - edge * np.exp(-(edge**2) / 2) * np.sqrt(2 / np.pi) / share))


def _caution(freedom: int) -> float:
    """Student's allowance for a deviation that rests on few rows."""
    return float(stdtrit(freedom, ndtr(FENCE)) / FENCE)


def _refitted(rows: Floats, residual: Floats) -> tuple[Floats, Floats]:
    """The move to least squares on these rows, and that fit's `Fence.error`."""
    error = np.linalg.inv(np.linalg.cholesky(invertible(rows.T @ rows))).T
    return error @ (residual @ rows @ error), error


def _grown(x: Floats, y: Floats, start: Start, epsilon: float, doubt: float = 1.0) -> Fence:
    """Refit and admit rows in turn. `doubt` widens the first fence."""
    coef, kept = start.coef, start.nearest
    for step in range(STEPS):
        rows = x[kept]
        move, error = _refitted(rows, y[kept] - rows @ coef)
        coef = coef + move
        residual, freedom = y - x @ coef, max(len(rows) - len(coef), 1)
        scale = float(np.linalg.norm(residual[kept])) / freedom**0.5 * _caution(freedom)
        scale = max(scale * (1 if step else doubt), start.leeway / FENCE, EXACT)
        fence = Fence(coef, scale, *limits(residual, scale, epsilon, len(y)), False, error)
        before, kept = kept, fence.admits(x, residual)
        if step and np.mean(kept != before) <= SETTLED:
            break
    return fence


def settled_fence(sample: Sample, start: Start, epsilon: float) -> Fence:
    """Grow the fit on the central rows, then on the others if most of them agree with it.

    If many do not, those that miss take no part: a few let in would pull the fit to the rest.
    """
    x, y, central, size = sample.x, sample.y, start.central, int(start.nearest.sum())
    # The start chose its rows for their small residuals, and had p coefficients to help it.
    doubt = size / max(size - x.shape[1], 1) / _trimmed_deviation(size / len(start.nearest))
    fence = _grown(x[central], y[central], start, epsilon, doubt)
    residual = y - x @ fence.coef
    kept, missed = fence.admits(x, residual), ~central & (np.abs(residual) > FENCE * fence.scale)
    if missed.sum() < MISSES * (~central).sum():
        fence = _grown(x, y, start._replace(coef=fence.coef, nearest=kept), epsilon)
    else:
        wary = (missed & kept).sum() > max(MISSES * (~central & kept).sum(), HARMLESS * len(y))
        # Those that hit the fit pin it down out there, so its error no longer excuses a miss.
        hits = kept & ~missed
        move, error = _refitted(x[hits], residual[hits])
        fence = fence._replace(coef=fence.coef + move, error=error, wary=bool(wary))
    return fence._replace(coef=sample.basis @ fence.coef, error=sample.basis @ fence.error)


def measured(fence: Fence, residual: Floats, epsilon: float, count: int) -> Fence:
    """With limits from more residuals, which show the tails better."""
    low, high = limits(residual, fence.scale, epsilon, count)
    if fence.wary:
        low, high = -FENCE * fence.scale, FENCE * fence.scale
    return fence._replace(low=low, high=high)


def fit_inside(design: Design, basis: Floats, fence: Fence) -> Fit:
    """The one pass over the whole table."""
    gram, pull, squares, count = np.zeros_like(basis), np.zeros(len(basis)), 0.0, 0
    for x, y in design.blocks():
        residual = y - x @ fence.coef
        outside = np.flatnonzero(~fence.admits(x, residual))
        x[outside], residual[outside] = 0, 0
        gram += x.T @ x
        pull += residual @ x
        squares += float(residual @ residual)
        count += len(y) - len(outside)
    move = basis @ np.linalg.solve(invertible(basis.T @ gram @ basis), pull @ basis)
    scale = np.sqrt(max(squares - float(move @ pull), 0) / max(count - len(basis), 1))
    return Fit(fence.coef + move, float(scale), count)
