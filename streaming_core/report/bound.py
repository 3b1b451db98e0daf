"""The error bound: sampling noise, plus what outliers that pass every test could still do."""

import numpy as np

from streaming_core.arrays import Floats
from streaming_core.numerics.covariance import widest
from streaming_core.numerics.location import minimax_bias
from streaming_core.numerics.units import FLOAT64
from streaming_core.selection.verdict import Outcome, Verdict

FEWEST_ROWS = 20
CONFIDENCE = float(np.sqrt(2 * np.log(20)))  # deviations that a Gaussian's length passes 1 in 20
GAUSSIAN_BIAS = (1.5, 2.2)  # times the limit for any estimator: with the scale given, and learned
HONEST = 0.5  # of the dropped rows, which may have been the inliers' own furthest
LEFT = 1 / 3  # of epsilon: the least that is taken to be unseen, since some dropped rows are honest


def _length(vector: Floats) -> float:
    """Whose square might overflow."""
    return float(np.hypot.reduce(np.nan_to_num(vector), initial=0))


def bound(outcome: Outcome, widest_share: float, bias: float) -> float | None:
    """From the widest direction's share of the variance, and the `bias` in its deviations."""
    counted = outcome.counted
    if counted.weight < FEWEST_ROWS:
        return None
    # Outliers are a larger share of a column in which few rows have a value.
    thin = np.sqrt(counted.weight / np.maximum(counted.cells[0], 1))
    total = _length(counted.spreads[0] * thin)
    top = total * widest_share**0.5
    radius = (total + CONFIDENCE * top) / counted.weight**0.5 + bias * top
    return min(radius, float(FLOAT64.max))


def chebyshev(epsilon: float) -> float:
    """The most deviations by which a share `epsilon` of any rows can move their mean."""
    return float(np.sqrt(epsilon / (1 - epsilon)))


def bound_of(verdict: Verdict, epsilon: float, rng: np.random.Generator) -> float | None:
    outcome, units = verdict.outcome, verdict.evidence.units
    common = (units.unit / units.unit.max()).astype(np.float32)
    rows = verdict.evidence.rows[verdict.inliers] * common
    total = _length(outcome.counted.spreads[0] / units.unit.max()) + 1e-30
    if outcome.gaussian:
        basis, variance, rest = vars(verdict.covariance).values()
        factors = np.sqrt(np.maximum(variance - rest, 0))[:, None] * basis * common
        top = np.sqrt(np.linalg.eigvalsh(factors @ factors.T).max(initial=0) + rest)
        top = (
            top
            if len(basis) < len(common)
            else np.linalg.norm(np.sqrt(variance)[:, None] * basis * common, 2)
        )
        # Lemma 2.4, with the excess variance that this many rows cannot tell from noise.
        unseen = np.sqrt(epsilon * 2 * np.sqrt(len(common) / outcome.counted.weight))
        bias = np.hypot(GAUSSIAN_BIAS[not outcome.given] * minimax_bias(epsilon), unseen)
    else:
        found = widest(rows, rng)
        top = max(found.variance[0] ** 0.5, outcome.counted.spreads[0].max() / units.unit.max())
        left = max(epsilon - outcome.discounted, LEFT * epsilon)
        along = np.sort(found.basis @ (rows - rows.mean(axis=0)).T)
        ends = int(left * len(rows) + CONFIDENCE * (left * len(rows)) ** 0.5) + 1
        pull = max(along[:, -ends:].sum(axis=1).max(), -along[:, :ends].sum(axis=1).min())
        pull += HONEST * outcome.discounted * len(rows) * np.abs(along).max()
        sampled = found.variance[0] ** 0.5
        # What the sample does not show of the exact spread may all be the outliers'.
        bias = (
            pull / max(len(rows) - ends, 1) + chebyshev(left) * np.sqrt(top**2 - sampled**2)
        ) / top
    bias += CONFIDENCE * _length((verdict.noise * common).ravel()) / top
    return bound(outcome, min((top / total) ** 2, 1.0), float(bias))
