"""Power iteration on the paper's B_t, which is never formed: one step for each round.

The probe's directions with excess variance span V, the subspace that is set aside for stage 2.
"""

import math
from dataclasses import dataclass

import numpy as np

from streaming_core.arrays import Floats, Mask
from streaming_core.numerics.covariance import Covariance, eigen, modelled, orthonormal

LUCK = 1.5  # standard errors past the largest eigenvalue that noise tends to
DAMPING = 2.0  # times a product's noise: the multiple of the old basis that each step keeps


@dataclass(frozen=True, eq=False)
class Probe:
    covariance: Covariance  # of the bulk, in units of the given scale
    evidence: float  # the number of rows that its variances rest on

    @property
    def basis(self) -> Floats:
        return self.covariance.basis

    @property
    def set_aside(self) -> Mask:
        """The directions whose variance exceeds 1 by more than sampling explains."""
        noise = (2 * math.sqrt(len(self.basis)) + LUCK) / math.sqrt(self.evidence)
        return self.covariance.variance > 1 + noise


@dataclass(frozen=True, eq=False)
class Moments:
    """Sums over points y, for the probe's basis Q."""

    rows: float
    total: Floats  # (d,): of y
    product: Floats  # (k, d): of (Q y) y'

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.rows + other.rows, self.total + other.total, self.product + other.product
        )


def moments_of(points: Floats, along: Floats) -> Moments:
    return Moments(float(len(points)), np.ones(len(points), "f") @ points, along.T @ points)


def step(probe: Probe, moments: Moments, memory: float) -> Probe:
    """One power step on a round's rows, against `memory` rows' worth of the old variances."""
    if moments.rows < 2:
        return probe
    old, mean = probe.covariance, moments.total / moments.rows
    fresh = moments.product / moments.rows - np.outer(old.basis @ mean, mean)
    share = moments.rows / (moments.rows + memory)
    product = share * fresh + ((1 - share) * old.variance).astype("f")[:, None] * old.basis
    variance, turn = eigen(product @ old.basis.T)
    shift = DAMPING * share * (len(mean) / moments.rows) ** 0.5 - 1
    basis = orthonormal(turn @ (product + shift * old.basis))
    evidence = 1 / (share**2 / moments.rows + (1 - share) ** 2 / probe.evidence)
    return Probe(modelled(basis, variance, len(mean)), max(evidence, 1.0))


def hinted(probe: Probe, directions: Floats) -> Probe:
    """The probe with its narrowest directions given up for a few that are known to matter."""
    old = probe.covariance
    width, dim = old.basis.shape
    directions = directions[: width // 4]
    if not len(directions) or width == dim:
        return probe
    basis = orthonormal(np.vstack([old.basis[: -len(directions)], directions]))
    return Probe(Covariance(basis, old.variance, old.rest), probe.evidence)
