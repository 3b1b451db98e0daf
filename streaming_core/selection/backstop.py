"""Holding the ledger's mean to the sample, where the two were judged differently.

The scan may miss a group, but a uniform sample holds its share of it.
"""

from typing import NamedTuple

import numpy as np

from streaming_core.arrays import Floats, Mask
from streaming_core.selection.any_shape import Cuts

SIGNIFICANT = 2.0  # standard errors that a correction must reach


class Correction(NamedTuple):
    move: Floats  # (d,), in the evidence's units
    noise: Floats  # (k, d): its covariance is the sum of these rows' outer products
    share: float  # of the stream: outliers that the ledger had kept, less inliers that it had not


def correction(cuts: Cuts, kept: Mask, wanted: Mask) -> Correction:
    """From the mean of the `kept` entries to that of all rows like the `wanted` sampled ones.

    Taking off the sampled rows that were judged differently is unbiased, but as noisy as they are
    far. The wanted rows' own mean has only the inliers' noise. This is the least-squares blend.
    """
    evidence, count = cuts.evidence, len(cuts.evidence.sample)
    weights = evidence.ledger.weights / evidence.ledger.weight
    shares = (weights / np.maximum(np.bincount(evidence.owners, minlength=len(weights)), 1))[
        evidence.owners
    ]
    signs = (kept[evidence.owners].astype(float) - wanted) * shares
    dim = evidence.points.shape[1]
    if not signs.any() or not wanted.any():
        return Correction(np.zeros(dim), np.zeros((0, dim)), 0.0)
    mean = (weights * kept) @ evidence.entries / np.maximum(weights @ kept, 1e-30)
    target = (shares * wanted) @ evidence.rows / (shares @ wanted) - mean
    total = float(np.maximum(weights @ kept - signs.sum(), shares @ wanted))
    odd = (evidence.rows[signs != 0] - mean) * (signs[signs != 0] / total)[:, None]
    both = np.array([target, -odd.sum(axis=0), np.zeros(dim)])
    odd, target = (cuts.covariance.power(part, -0.5) for part in (odd, target[None]))
    _, sizes, axes = np.linalg.svd(odd, full_matrices=False)
    along = cuts.covariance.power(axes, -0.5).astype(np.float32) @ evidence.rows[wanted].T
    sampling = np.maximum(along.var(axis=1), 1e-12) / count
    trust = sizes**2 / (sizes**2 + sampling)
    move = axes @ target[0] * trust - axes @ odd.sum(axis=0) * (1 - trust)
    real = move**2 > SIGNIFICANT**2 * trust * sampling
    if not real.any():
        return Correction(np.zeros(dim), np.zeros((0, dim)), 0.0)
    move, noise = move[real] @ axes[real], np.sqrt(trust * sampling)[real, None] * axes[real]
    move, noise = (cuts.covariance.power(x, 0.5) for x in (move[None], noise))
    # Blending mixes the columns, and one may be far narrower than the unit that it was lent.
    move = np.clip(move[0], both.min(axis=0), both.max(axis=0))
    return Correction(move, noise, float(signs.sum()))
