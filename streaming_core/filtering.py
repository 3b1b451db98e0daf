"""Algorithm 3: from clusters of suspect rows to the matrices U_t that cut them off."""

from dataclasses import dataclass

import numpy as np

from streaming_core.arrays import Floats, Integers, Mask
from streaming_core.numerics.location import TRIM
from streaming_core.probe import Probe
from streaming_core.weights import THRESHOLD, Filters

NEAREST = 2.5  # deviations; a nearer cluster cannot be cut off, and is left to stage 2
THRESHOLD_OVER_TRACE = 12.0  # the paper's 100: directions share a U_t up to this ratio
IDLE = 1e-6  # share of recent rows below which a cluster is forgotten
SAME_CLUSTER = 0.7  # cosine


@dataclass(frozen=True, eq=False)
class Clusters:
    """Groups of rows that stand apart from the bulk."""

    offsets: Floats  # (f, d) float32: each one's mean less the bulk's, in the frame's units
    shares: Floats  # (f,): its share of recent rows

    def __getitem__(self, which: Integers | Mask) -> "Clusters":
        return Clusters(self.offsets[which], self.shares[which])

    def __add__(self, other: "Clusters") -> "Clusters":
        offsets = np.vstack([self.offsets, other.offsets])
        return Clusters(offsets, np.concatenate([self.shares, other.shares]))


def no_clusters(dim: int) -> Clusters:
    return Clusters(np.empty((0, dim), np.float32), np.empty(0))


def whiten(points: Floats, spread: Probe | None) -> Floats:
    """Points in deviations. `spread` is the inliers' covariance; None is the identity."""
    return points if spread is None else spread.power(points, -0.5)


def shrunk(change: Floats, noise: Floats) -> Floats:
    """James-Stein: each row of `change`, less the part that a squared length `noise` explains."""
    kept = np.maximum(1 - noise / np.maximum(np.vecdot(change, change), 1e-30), 0)
    real: Floats = change * kept.astype(np.float32)[:, None]
    return real


def consolidate(clusters: Clusters, spread: Probe | None, most: int) -> Clusters:
    """Join clusters that point the same way, and keep the `most` busiest that can be cut off."""
    white = whiten(clusters.offsets, spread)
    distance = np.linalg.norm(white, axis=1)
    order = np.argsort(-clusters.shares, kind="stable")
    order = order[(distance[order] >= NEAREST) & (clusters.shares[order] >= IDLE)]
    if not len(order):
        return clusters[order]
    clusters, unit = clusters[order], white[order] / distance[order, None]
    ratio = distance[order, None] / distance[order]
    alike = np.maximum(ratio, ratio.T) < (np.inf if spread is None else 1.5)
    leader = ((unit @ unit.T > SAME_CLUSTER) & alike).argmax(axis=1)
    members = (leader == np.unique(leader)[:most, None]) * (clusters.shares + 1e-12)
    shares = members.sum(axis=1)
    return Clusters((members / shares[:, None]).astype(np.float32) @ clusters.offsets, shares)


def make_filters(offsets: Floats, spread: Probe | None) -> Filters:
    """A direction for each cluster, cut half-way to it; far clusters share one U_t.

    An inlier's |U_t y|^2 averages tr(U_t' U_t), so a U_t takes directions until its trace nears
    the threshold. A near cluster fills one alone.
    """
    across = offsets if spread is None else spread.power(offsets, -1)
    distance = np.sqrt(np.maximum(np.vecdot(across, offsets), 1e-12))
    cut = np.maximum(distance / 2, TRIM)
    owner, count, room = np.zeros(len(cut), np.intp), 0, 0.0
    for index in np.argsort(-cut, kind="stable"):
        if cut[index] ** -2 > room:
            count, room = count + 1, THRESHOLD / THRESHOLD_OVER_TRACE
        owner[index], room = count - 1, room - cut[index] ** -2
    gain, cost = (distance * cut)[:, None], distance[:, None] ** 2 / 2
    owners = np.eye(count, dtype=np.float32)[:, owner]
    lengths = np.append(0, np.sqrt(np.vecdot(offsets, offsets)))
    return Filters((across / gain).astype(np.float32), owners, gain, cost, lengths)


def near_offsets(clusters: Clusters) -> Floats:
    """The clusters so near that a cut leaves some of their rows behind, busiest first."""
    near: Floats = clusters.offsets[np.linalg.norm(clusters.offsets, axis=1) < 2 * TRIM]
    return near
