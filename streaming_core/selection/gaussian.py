"""The tighter tests for rows that fit the paper's model: Gaussian, with a simple covariance.

What the filters cut off is dropped, and the rounds must agree to within sampling noise.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from streaming_core.arrays import Floats, Mask
from streaming_core.filtering import scales
from streaming_core.filtering.filters import NEAREST, SAME_WAY
from streaming_core.numerics.covariance import Covariance, factors, identity, unit_rows, widest
from streaming_core.numerics.location import quantile
from streaming_core.selection.evidence import Evidence

DISAGREEMENT = 1e-5  # chance that a sound round is outvoted
FEWEST_TO_CLEAR = 32  # rows, or d / 2: a smaller side group could agree whatever it held
STEADY = 0.5  # deviations: how far rounds may stray and still pass for one learned Gaussian
EXCESS = 0.4  # variance that a near group must add, to be more than a learned Gaussian's misfit
FAR = 5.5  # deviations past which any group is
SKEWED = 0.4  # along a direction of more skew than this, a tail is the data's own


class Fit(NamedTuple):
    kept: Mask  # (e,)
    apart: Mask  # (e,): dropped for being outliers, not for sharing a round with some
    covariance: Covariance
    gate: scales.Gate


def hold_to_model(
    evidence: Evidence, kept: Mask, innocent: Mask, given: bool, rng: np.random.Generator
) -> Fit | None:
    """The entries to keep if the inliers are Gaussian; None if they are plainly not.

    `kept` entries and `innocent` sampled rows are those that the tail rule left.
    """
    ledger, owners, dim = evidence.ledger, evidence.owners, evidence.points.shape[1]
    weights = ledger.weights
    large = (weights >= max(FEWEST_TO_CLEAR, dim / 2)) | (weights > ledger.weight / 20)
    eligible = kept & (ledger.bulk | large)
    if given:
        eligible &= (
            evidence.widths <= scales.TOLERANCE * scales.gaussian_gate(dim, dim, np.inf).high
        )
        eligible = _agreeing(evidence.entries, weights, eligible, chdtri(dim, DISAGREEMENT), 0)
    usual = innocent & (eligible & (given | ledger.bulk))[owners]
    if not usual.any():
        return None
    points = evidence.rows[usual] - evidence.entries[owners[usual]]  # free of bursts and drift
    present = np.isfinite(evidence.sample.rows[usual]).mean(axis=1)
    if given:
        covariance, axis = identity(dim), widest(points, rng).basis[0]
        if scales.contradicted(points, present, axis) or weights @ eligible <= ledger.weight / 2:
            return None
    elif not scales.bell_shaped(points):
        return None
    else:
        covariance = factors(points, rng)
        if not scales.few_factors(points, covariance):
            return None
    white = covariance.power(evidence.entries, -0.5)
    if not given:
        noise = scales.TOLERANCE * chdtri(dim, DISAGREEMENT)
        eligible = _agreeing(white, weights, eligible, noise, STEADY)
    white -= (weights * eligible).astype(np.float32) @ white / np.float32(weights @ eligible)
    squares = np.maximum(np.vecdot(white, white) - dim / weights, 0)
    apart = kept & ~eligible & ((squares > NEAREST**2) | ~(ledger.bulk | large))
    if not given:
        shares, toward = weights / ledger.weight, unit_rows(white)
        together = (toward @ toward.T > SAME_WAY) @ (shares * apart)
        apart &= (together * squares > EXCESS) | (squares > FAR**2)
        along = covariance.power(toward[apart], -0.5) @ points.T
        skew = np.mean(along**3, axis=1) / np.mean(along**2, axis=1) ** 1.5
        # Drift, a large mode and a skewed factor are the data's own.
        if (
            shares @ (kept & ~eligible & ~apart & ledger.bulk) > evidence.budget
            or shares @ (apart * np.where(ledger.bulk, 0.5, 1)) > evidence.budget
            or (together[apart] > evidence.budget).any()
            or shares[apart] @ (skew - SKEWED - 2 * np.sqrt(6 / len(points))) > 0
        ):
            return None
        eligible = kept & ~apart
    usual_square = float(quantile(np.vecdot(points, points) / np.maximum(present, 1 / dim)))
    gate = scales.gaussian_gate(usual_square, dim, len(points))
    return Fit(eligible, apart | ~kept, covariance, gate)


def _agreeing(white: Floats, weights: Floats, kept: Mask, noise: float, leeway: float) -> Mask:
    """Peel off the furthest entry until the rest agree.

    One of weight w may lie as far from their mean as `noise` / w and `leeway` explain.
    """
    gram, kept = white.astype(np.float64) @ white.T.astype(np.float64), kept.copy()
    while kept.sum() > 1:
        shares = weights * kept / (weights @ kept)
        toward = gram @ shares
        apart = gram.diagonal() - 2 * toward + shares @ toward
        failing = kept & (apart > noise * (1 - shares) / weights + leeway**2 + 1e-6)
        if not failing.any():
            break
        kept[np.where(failing, apart, -np.inf).argmax()] = False
    return kept
