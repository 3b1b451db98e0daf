"""The model that is frozen for a round, and how a closed round improves it.

It follows the stream's local majority, and only splits rows into groups.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from streaming_core.arrays import Floats, Mask
from streaming_core.filtering import probe as probing
from streaming_core.filtering.filters import (
    Clusters,
    Filters,
    busy,
    consolidate,
    cutting,
    shared_out,
)
from streaming_core.filtering.probe import Moments, Probe
from streaming_core.filtering.scales import TOLERANCE, Gate
from streaming_core.filtering.scan import Watch
from streaming_core.numerics.covariance import Covariance
from streaming_core.numerics.location import TRIM
from streaming_core.numerics.units import Units

JUMP = 12.0  # a block of sound Gaussian rows jumps with a chance under exp(-JUMP)
SHARE_ROWS = 4000  # a share rests on at least this many, or a short round would end a rare cluster
MISSED = 8.0  # a cluster of fewer rows was luck, if it should have caught this many and got none
KEPT = 0.8  # of the rows behind a centre, at each round


@dataclass(frozen=True, eq=False)
class Model:
    units: Units  # its origin is the paper's mu_t
    origin_rows: float  # how many rows that was averaged from
    codes: Floats  # (c, d)
    gate: Gate
    covariance: Covariance  # of the inliers
    clusters: Clusters
    probe: Probe | None  # only while the given scale holds
    gaussian: bool

    @cached_property
    def filters(self) -> Filters:
        units, offsets = self.units, self.units.points(self.clusters.centres)
        directions = cutting(self.clusters, units, self.covariance, self.gaussian, bool(self.probe))
        variances = np.vecdot(self.covariance.power(directions, 1), directions)
        lengths, balls = (
            np.sqrt(np.vecdot(offsets, offsets), dtype=np.float64),
            self.clusters.copies,
        )
        # |y - c| < r just where (2 c'y - |y|^2) / (|c|^2 - r^2) passes 1.
        bends = balls / np.maximum(lengths**2 * (1 - (1 - self.clusters.ways) ** 2), 1e-6)
        directions[balls] = 2 * offsets[balls] * bends[balls, None]
        return Filters(
            units.origin,
            units.per_unit,
            self.codes,
            *self.gate,
            directions,
            shared_out(np.where(balls | (not self.gaussian), np.inf, variances)),
            (lengths + self.gate.high**0.5) ** 2,
            bends,
        )

    @cached_property
    def near(self) -> Mask:
        """The clusters whose cuts leave some of their rows behind."""
        white = self.covariance.power(self.units.points(self.clusters.centres), -0.5)
        near: Mask = np.vecdot(white, white) < (2 * TRIM) ** 2
        return near & ~self.clusters.copies

    @cached_property
    def watch(self) -> Watch:
        """Laurent and Massart's bound on a chi-square."""
        basis, variance, rest = vars(self.covariance).values()
        dim = basis.shape[1]
        limit = (dim + 2 * (JUMP * dim) ** 0.5 + 2 * JUMP) * rest
        return Watch(basis, rest / variance - 1, limit * (1.0 if self.probe else TOLERANCE))


def recentred(model: Model, bulk: Floats, rows: float) -> Model:
    """With its origin moved toward the mean point of a round's bulk.

    In high dimension the noise in an origin would soon be taken for a cluster.
    """
    total = model.origin_rows + rows
    return replace(
        model, units=model.units.moved(rows / total * bulk), origin_rows=max(KEPT * total, 1)
    )


def advance(
    model: Model, caught: Floats, means: Floats, rows: float, moments: Moments | None, most: int
) -> Model:
    """After a round of `rows`: move each cluster toward the `means` of the rows that it `caught`.

    One that catches no more than a Gaussian's own tail is let go. The probe takes one step.
    """
    old, probe = model.clusters, model.probe
    if len(old):
        offsets, directions = model.units.points(old.centres), model.filters.directions
        part = (caught / (caught + old.rows * KEPT)).astype(np.float32)[:, None]
        offsets += part * (model.units.points(means) - offsets)
        shares = (old.shares * (memory := max(rows, SHARE_ROWS)) + caught) / (memory + rows)
        counted = np.maximum(old.rows * KEPT + caught, 1)
        new = replace(old, centres=model.units.rows(offsets), rows=counted, shares=shares)
        new = new[
            busy(new, directions, model.covariance)
            & ((caught >= 1) | (old.shares * rows < MISSED) | (old.rows > MISSED))
        ]
        model = replace(model, clusters=consolidate(new, model.units, model.covariance, most))
    if probe and moments:
        near = model.units.points(model.clusters.centres[model.near])
        memory = max(min(rows / 2, moments.rows), probe.evidence / 3)
        model = replace(model, probe=probing.hinted(probing.step(probe, moments, memory), near))
    return model
