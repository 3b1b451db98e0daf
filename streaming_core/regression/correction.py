"""Undo the pull of outliers that lie too near the fit for the fence to catch."""

import numpy as np

from streaming_core.arrays import Floats, Mask
from streaming_core.numerics.location import core
from streaming_core.regression.directions import heavy_tailed, lopsided, unit_columns, whitener
from streaming_core.regression.linear import EXACT, Fit, invertible
from streaming_core.regression.noise import SURPRISE, gaussians
from streaming_core.regression.sample import Sample
from streaming_core.regression.slices import SLICES, glance, missing_slope, slice_by

FEWEST_ROWS = 300  # with fewer, sampling error hides all that the slices could find
CHOICE = 0.5  # standard errors, times sqrt(d), that choosing a direction from the data adds
PARALLEL = 0.9  # cosine past which a second direction would find nothing new
MISFIT = 0.1  # the share of residuals that a Gaussian may leave unexplained beyond epsilon


def _free_whitener(covariance: Floats, discrete: Mask) -> Floats:
    """Whitens what the discrete columns leave unexplained of the others.

    Along a flag the ones would pass for outliers, and the zeros cannot tell its coefficient.
    """
    flags, others = np.flatnonzero(discrete), np.flatnonzero(~discrete)
    free = np.eye(len(covariance))[:, others]
    free[flags] = -np.linalg.lstsq(covariance[flags][:, flags], covariance[flags][:, others])[0]
    return free @ whitener(free.T @ covariance @ free)


def _uneven(white: Floats, residual: Floats) -> Floats:
    """The direction in which the slices' plain means differ most, if by more than chance."""
    slicing = slice_by(residual)
    sums = (slicing.labels == np.arange(SLICES)[:, None]).astype(white.dtype) @ white
    _, sizes, axes = np.linalg.svd(sums / np.sqrt(1 + slicing.counts[:, None]), full_matrices=False)
    beyond_chance = sizes[0] > np.sqrt(SLICES) + np.sqrt(white.shape[1])
    found: Floats = axes[: int(beyond_chance)].T
    return found


def _suspects(white: Floats, residual: Floats) -> Floats:
    """Directions for one group of outliers, for any that tilt the slices, and for mirrored ones."""
    joint = np.column_stack([white, (residual / residual.std()).astype(white.dtype)])
    found = [lopsided(joint)[:-1], _uneven(white, residual), heavy_tailed(glance(joint))[:-1, -1:]]
    directions = unit_columns(np.hstack(found))
    repeated = np.triu(np.abs(directions.T @ directions) > PARALLEL, k=1).any(axis=0)
    return directions[:, ~repeated]


def corrected(x: Floats, y: Floats, sample: Sample, fit: Fit, epsilon: float) -> Fit:
    """`fit` itself, unless slices of the rows `x` and `y` from inside the fence show its error."""
    if len(y) < FEWEST_ROWS or fit.scale <= EXACT or sample.discrete.all():
        return fit
    gram, mean = x.T @ x, np.ones(len(y)) @ x / len(y)
    whitening = _free_whitener(gram / len(y) - np.outer(mean, mean), sample.discrete)
    before = residual = y - x @ fit.coef
    if not whitening.size or residual.std() <= EXACT:
        return fit
    # Single precision is enough to find directions; each is then measured in double.
    white = x.astype(np.float32) @ whitening.astype(np.float32)
    white -= (mean @ whitening).astype(np.float32)
    suspects = (whitening @ _suspects(white, residual)).T
    chance = (SURPRISE + CHOICE * white.shape[1] ** 0.5) / len(y) ** 0.5
    for values in suspects @ x.T - (suspects @ mean)[:, None]:
        bar = chance if residual is before else 2 * chance  # a correction leaves its own error
        if missing := missing_slope(values, residual, epsilon, bar):
            residual = residual - missing * values
    if residual is before:
        return fit
    unit = max(float(core(residual).deviation), EXACT)
    noise = max(gaussians(residual / unit, epsilon), key=lambda found: found.mass)
    if noise.mass < 1 - epsilon - MISFIT:
        return fit
    change = before - residual + unit * noise.centre
    basis = sample.basis
    move = basis @ np.linalg.solve(invertible(basis.T @ gram @ basis), change @ x @ basis)
    return Fit(fit.coef + move, unit * noise.deviation, fit.kept)
