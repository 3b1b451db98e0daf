"""The tighter tests for rows that fit the paper's model: Gaussian, with a simple covariance.

What the filters cut off is dropped, and the rounds must agree to within sampling noise.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from streaming_core.arrays import Floats, Mask
from streaming_core.filtering import scales
from streaming_core.filtering.filters import NEAREST, SAME_WAY
from streaming_core.numerics.covariance import (
    FACTOR,
    Covariance,
    factors,
    identity,
    unit_rows,
    widest,
)
from streaming_core.record.ledger import LEAST_WEIGHT
from streaming_core.selection.evidence import Evidence

DISAGREEMENT = 1e-5  # chance that a sound round is outvoted
FEWEST_TO_CLEAR = 32  # rows, or d / 2: a smaller side group could agree whatever it held
STEADY = 0.5  # deviations: how far rounds may stray and still pass for one learned Gaussian
AGREED = 0.7  # of the weight within that: it takes this much to outvote the rest
EXCESS = (0.02, 0.3)  # variance that a near group must add: with the scale given, and learned
LEAST_SKEW = 0.25  # half of what a group with that much variance causes
TAIL = 3.8  # deviations within which lies the mean of a tail that was cut off, given many rows
FAR = 5.5  # deviations past which any group is outliers


class Fit(NamedTuple):
    kept: Mask  # (e,)
    apart: Mask  # (e,): dropped for being outliers, not for sharing a round with some
    covariance: Covariance
    gate: scales.Gate


def under_given_scale(
    evidence: Evidence, kept: Mask, innocent: Mask, rng: np.random.Generator
) -> Fit | None:
    """None if the rows contradict the scale. `kept` and `innocent` are what the tail rule left."""
    weights, dim = evidence.ledger.weights, evidence.points.shape[1]
    low, high = scales.gaussian_gate(float(chdtri(dim, 0.5)), dim, np.inf)
    plausible = kept & (evidence.widths <= scales.TOLERANCE * high)
    noise = float(chdtri(dim, DISAGREEMENT))
    loosely = _agreeing(evidence.entries, weights, plausible & _voting(evidence), noise, STEADY)
    agreed = _agreeing(_filled(evidence, loosely), weights, loosely, noise, 0)
    # While filters improve, rounds differ by what each one left in. Stage 2 is for that.
    agreed = agreed if weights @ agreed > AGREED * weights @ loosely else loosely
    points, present = _residuals(evidence, innocent & agreed[evidence.owners])
    if weights @ agreed <= weights.sum() / 2 or not len(points):
        return None
    if scales.contradicted(points, present, widest(points, rng).basis[0]):
        return None
    covariance, bulk = identity(dim), evidence.ledger.bulk
    short = (
        evidence.lengths[len(innocent) :] ** 2
        < low * evidence.ledger.present.mean(axis=1) / weights
    )
    apart = ~agreed & (
        ~plausible | short | _apart(evidence, agreed, points, covariance, EXCESS[0])[0]
    )
    return Fit(agreed | ~(apart | bulk), apart, covariance, _gate(points, present))


def under_learned_scale(
    evidence: Evidence, kept: Mask, innocent: Mask, rng: np.random.Generator
) -> Fit | None:
    """None unless the rows fit a Gaussian with a few factors, but for a budget of outliers."""
    ledger, dim = evidence.ledger, evidence.points.shape[1]
    points, present = _residuals(evidence, innocent & (kept & ledger.bulk)[evidence.owners])
    if not scales.bell_shaped(points) or not scales.few_factors(covariance := factors(points, rng)):
        return None
    white = covariance.power(evidence.entries, -0.5)
    # With its tails cut off, nearly any column would pass. A tail starts near the bulk.
    squares = np.vecdot(white, white) - dim / ledger.weights
    near = squares < (TAIL * (1 + 2 * scales.FEWEST_TO_FIT / len(points))) ** 2
    rows = evidence.rows[innocent & (kept & ~ledger.bulk & near)[evidence.owners]]
    lengths = np.vecdot(covariance.power(rows, -1), rows)
    if not scales.bell_shaped(np.vstack([rows[lengths < dim + 2 * FAR**2], points])):
        return None
    noise = scales.TOLERANCE * float(chdtri(dim, DISAGREEMENT))
    agreed = _agreeing(white, ledger.weights, kept & _voting(evidence), noise, STEADY)
    apart, together = _apart(evidence, agreed, points, covariance, EXCESS[1])
    # A cut through the inliers leaves a group too, but the rows as a whole do not lean its way.
    along = covariance.power(unit_rows(white), -0.5) @ evidence.rows[innocent].T
    along -= along.mean(axis=1, keepdims=True)
    leaning = np.mean(along * along * along, axis=1) > LEAST_SKEW * along.std(axis=1) ** 3
    apart &= kept & (leaning | ledger.bulk | ~near)
    shares = ledger.weights / ledger.weight
    # Drift and a large mode are the data's own. A round that holds part of a burst counts half.
    drifting = shares @ (kept & ledger.bulk & ~agreed & ~apart)
    costs = shares * np.where(ledger.bulk, 0.5, 1)
    # Near cuts that take too much went through inliers, which is no reason to spare far groups.
    far = squares > FAR**2
    apart &= far | (costs @ apart <= evidence.budget or not (apart & far).any())
    if max(drifting, costs @ apart, together[apart].max(initial=0)) > evidence.budget:
        return None
    return Fit(kept & ~apart, apart | ~kept, covariance, _gate(points, present))


def _voting(evidence: Evidence) -> Mask:
    """Bulk entries, and others too large to agree whatever they held."""
    ledger, dim = evidence.ledger, evidence.points.shape[1]
    return ledger.bulk | (ledger.weights >= min(max(FEWEST_TO_CLEAR, dim / 2), ledger.weight / 20))


def _filled(evidence: Evidence, which: Mask) -> Floats:
    """The entries, with missing cells at the exact mean of some of them and not at the origin."""
    ledger, weights = evidence.ledger, evidence.ledger.weights * which
    present = ledger.present / ledger.weights[:, None]
    centre = weights @ evidence.entries / np.maximum(weights @ present, LEAST_WEIGHT)
    filled: Floats = evidence.entries + (1 - present) * centre
    return filled


def _residuals(evidence: Evidence, which: Mask) -> tuple[Floats, Floats]:
    """Sampled rows less their entries, so free of bursts and drift; and their shares of cells."""
    present = np.isfinite(evidence.sample.rows).mean(axis=1)[which]
    return evidence.rows[which] - evidence.entries[evidence.owners[which]], present


def _gate(points: Floats, present: Floats) -> scales.Gate:
    return scales.gaussian_gate(scales.usual_square(points, present), points.shape[1], len(points))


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


def _apart(
    evidence: Evidence, agreed: Mask, points: Floats, covariance: Covariance, excess: float
) -> tuple[Mask, Floats]:
    """Which other entries are outliers, and the share of those that lie the same way as each.

    A cut always catches something. A near group must add more variance than the search could
    have found by luck, and not along a factor, which may be skewed by nature.
    """
    ledger, dim = evidence.ledger, evidence.points.shape[1]
    white, weights = covariance.power(evidence.entries, -0.5), ledger.weights
    white -= (weights * agreed).astype(np.float32) @ white / np.float32(weights @ agreed)
    squares = np.maximum(np.vecdot(white, white) - dim / weights, 0)
    apart, toward = ~agreed & (squares > NEAREST**2), unit_rows(white)
    together = (toward @ toward.T > SAME_WAY) @ (weights * apart) / ledger.weight
    variances = np.square(covariance.power(toward, -0.5) @ points.T).mean(axis=1)
    strong = covariance.basis[covariance.variance > FACTOR * covariance.rest]
    real = together * squares > (excess + np.sqrt(dim / ledger.weight)) * variances
    real &= np.square(toward @ strong.T).sum(axis=1) < 0.5
    return apart & (real | (squares > FAR**2) | ledger.bulk), together
