"""The model that is frozen for a round, and how a closed round improves it.

The model follows the local majority: it only splits rows into groups. Which groups count is
decided later, over the whole stream.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from streaming_core import probe as probing
from streaming_core.arrays import Floats, Mask
from streaming_core.filtering import Clusters, consolidate, make_filters, near_offsets, shrunk
from streaming_core.frame import SATURATED, Frame
from streaming_core.numerics.location import quantile
from streaming_core.plan import Plan
from streaming_core.probe import Moments, Probe
from streaming_core.weights import Filters, Gate

NEW_REGIME = 2.0  # a typical unit changing by this factor makes the probe worthless


@dataclass(frozen=True, eq=False)
class Model:
    frame: Frame  # its origin is the paper's mu_t
    gate: Gate
    probe: Probe
    clusters: Clusters
    origin_rows: float  # rows that the origin was averaged from
    tail: float  # share of those rows that were too long for the gate, and in no cluster
    curiosity: int  # further reviews to hold at once, since new clusters were found

    @property
    def spread(self) -> Probe | None:
        """The inliers' covariance; None is the identity."""
        return None if self.frame.given else self.probe

    @cached_property
    def set_aside(self) -> Mask:
        """Which of the probe's directions span V: excess variance that no filter has removed."""
        return self.probe.suspects(1.0 if self.frame.given else self.probe.rest)

    @cached_property
    def filters(self) -> Filters:
        return make_filters(self.clusters.offsets, self.spread)


def carry_over(model: Model, frame: Frame) -> tuple[Probe | None, Clusters]:
    """A model's probe and clusters in the units of another frame; no probe if they differ much."""
    ratio = np.clip(model.frame.unit / frame.unit, 1 / SATURATED, SATURATED).astype(np.float32)
    if (ratio == 1).all():
        return model.probe, model.clusters
    offsets = np.clip(model.clusters.offsets * ratio, -SATURATED, SATURATED)
    clusters = Clusters(offsets, model.clusters.shares)
    if quantile(np.abs(np.log(ratio))) > np.log(NEW_REGIME):
        return None, clusters
    return replace(model.probe, basis=probing.orthonormal(model.probe.basis * ratio)), clusters


def advance(
    model: Model,
    weights: Floats,
    means: Floats,
    moments: Moments | None,
    memory: float,
    plan: Plan,
) -> Model:
    """One power step, and each cluster moved toward the rows that its filter caught.

    Row 0 of `weights` and of the raw `means` is the round's bulk, and the others are its clusters.
    """
    if moments is not None:
        model = replace(model, probe=probing.step(model.probe, moments, memory))
    caught, old = weights[1:], model.clusters
    if not len(caught):
        return model
    points = model.frame.bounded(means)
    seen = model.frame.capped(points[1:] - (points[0] if weights[0] else 0))
    seen[caught < 2] = old.offsets[caught < 2]
    offsets = old.offsets + shrunk(seen - old.offsets, model.probe.trace / np.maximum(caught, 1))
    shares = (old.shares + caught / max(weights.sum(), 1)) / 2
    clusters = consolidate(Clusters(offsets, shares), model.spread, plan.clusters)
    probe = (
        probing.hinted(model.probe, near_offsets(clusters)) if model.frame.given else model.probe
    )
    return replace(model, probe=probe, clusters=clusters)
