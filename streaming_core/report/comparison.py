"""Whether the robust mean has moved between two streams."""

import numpy as np
from scipy.special import chdtrc, ndtri, stdtr

from streaming_core.arrays import Floats
from streaming_core.intake.rows import Names
from streaming_core.results import Comparison
from streaming_core.selection.verdict import Verdict

ROWS_USED = 256  # of each sample: enough to measure how the columns move together


def compared(before: Verdict, after: Verdict, order: list[int], names: Names) -> Comparison:
    """`order` puts the columns of `after` in the order of `before`.

    The statistic is the sum of the columns' squared moves, each in its standard error and turned
    from a t into a normal score. It needs no inverse covariance, so it works with more columns than
    rows (Srivastava and Du, 2008). Its distribution is taken to be the chi-square with the same
    mean and variance.
    """
    sides = (before, slice(None)), (after, order)
    moves = after.outcome.mean[order] - before.outcome.mean
    spreads = [verdict.outcome.counted.spreads[0][at] for verdict, at in sides]
    counts = np.array([verdict.outcome.counted.cells[0][at] for verdict, at in sides])
    freedom = counts.sum(axis=0) - 2
    # A short side may show no spread by luck, so both are given at least that of the two together.
    pooled = np.hypot(*(spreads * np.sqrt(counts / freedom))) * np.sqrt((1 / counts).sum(axis=0))
    errors = np.fmax(np.hypot(*(_errors(verdict)[at] for verdict, at in sides)), pooled)
    shifts = np.where(moves == 0, 0, moves / (np.hypot(*spreads) / np.sqrt(2)))
    varied = (errors > 0) & (freedom > 0) & ~np.isnan(moves)
    # A constant that changed is as sure as the toss of a coin for each further row of a side.
    changed = ~varied & (np.nan_to_num(moves) != 0)
    p_value = float(0.5 ** (counts.min(axis=0)[changed].max(initial=1) - 1))
    if varied.any():
        normal = ndtri(stdtr(freedom[varied], -np.abs(moves / errors)[varied]))
        points = np.vstack([_standardised(verdict)[:, at][:, varied] for verdict, at in sides])
        products, count, dim = np.square(points @ points.T), len(points), varied.sum()
        together = (products.sum() - products.trace()) / max(count * (count - 1), 1)
        scale = float(np.clip(together / dim, 1, dim))
        p_value = min(p_value, float(chdtrc(dim / scale, np.square(normal).sum() / scale)))
    distance = float(np.hypot.reduce(np.nan_to_num(moves), initial=0))
    return Comparison(distance, p_value, shifts, names)


def _errors(verdict: Verdict) -> Floats:
    counted = verdict.outcome.counted
    added = np.linalg.norm(verdict.noise, axis=0) * verdict.evidence.units.unit
    errors: Floats = np.hypot(
        counted.spreads[0] / np.sqrt(np.maximum(counted.cells[0] - 1, 1)), added
    )
    return errors


def _standardised(verdict: Verdict) -> Floats:
    points = verdict.evidence.rows[verdict.inliers][:ROWS_USED].astype(np.float64)
    points -= points.mean(axis=0)
    scaled: Floats = points / (points.std(axis=0) + 1e-30)
    return scaled
