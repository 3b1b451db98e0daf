"""The model that is frozen for a round, and how a closed round improves it.

It follows the stream's local majority, and only splits rows into groups.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from streaming_core.arrays import Floats
from streaming_core.filtering import probe as probing
from streaming_core.filtering.filters import Clusters, Filters, consolidate, cutting, shared_out
from streaming_core.filtering.probe import Moments, Probe
from streaming_core.filtering.scales import TOLERANCE, Gate
from streaming_core.filtering.scan import Watch
from streaming_core.numerics.covariance import Covariance
from streaming_core.numerics.location import TRIM
from streaming_core.numerics.units import Units

JUMP = 12.0  # a block of sound Gaussian rows jumps with a chance under exp(-JUMP)
IDLE = 1e-6  # share of recent rows below which a cluster is forgotten


@dataclass(frozen=True, eq=False)
class Model:
    units: Units  # its origin is the paper's mu_t
    codes: Floats  # (c, d)
    gate: Gate
    covariance: Covariance  # of the inliers
    clusters: Clusters
    probe: Probe | None  # only while the given scale holds
    gaussian: bool

    @cached_property
    def filters(self) -> Filters:
        units, offsets = self.units, self.units.points(self.clusters.centres)
        directions = cutting(offsets, self.clusters.ways, self.covariance)
        variances = np.vecdot(self.covariance.power(directions, 1), directions)
        lengths = np.sqrt(np.vecdot(offsets, offsets), dtype=np.float64)
        return Filters(
            units.origin,
            units.per_unit,
            self.codes,
            *self.gate,
            directions,
            shared_out(variances if self.gaussian else variances + np.inf),
            (lengths + self.gate.high**0.5) ** 2,
        )

    @cached_property
    def watch(self) -> Watch:
        """Laurent and Massart's bound on a chi-square."""
        basis, variance, rest = vars(self.covariance).values()
        dim = basis.shape[1]
        limit = (dim + 2 * (JUMP * dim) ** 0.5 + 2 * JUMP) * rest
        return Watch(basis, rest / variance - 1, limit * (1.0 if self.probe else TOLERANCE))


def advance(
    model: Model, caught: Floats, means: Floats, rows: float, moments: Moments | None, most: int
) -> Model:
    """After a round of `rows`: move each cluster toward the `means` of the rows that it `caught`.

    One that catches no more than a Gaussian's own tail is let go. The probe takes one step.
    """
    old, probe = model.clusters, model.probe
    if len(old):
        offsets, directions = model.units.points(old.centres), model.filters.directions
        part = (caught / (caught + old.rows / 2)).astype(np.float32)[:, None]
        offsets += part * (model.units.points(means) - offsets)
        tails = ndtr(-(np.vecdot(model.covariance.power(directions, 1), directions) ** -0.5))
        shares = (old.shares + caught / rows) / 2
        new = Clusters(model.units.rows(offsets), old.ways, old.rows / 2 + caught + 1, shares)
        busy = new[shares > np.maximum(2 * tails, IDLE)]
        model = replace(model, clusters=consolidate(busy, model.units, model.covariance, most))
    if probe and moments:
        offsets = model.units.points(model.clusters.centres)
        near = offsets[np.vecdot(offsets, offsets) < (2 * TRIM) ** 2]  # a cut leaves some behind
        memory = max(min(rows / 2, moments.rows), probe.evidence / 3)
        model = replace(model, probe=probing.hinted(probing.step(probe, moments, memory), near))
    return model
