"""Algorithm 3: the matrices U_t that cut clusters off, and the weight function that they make.

The paper multiplies a weight by (1 - tau(x) / r)^l, where tau(x) = |U_t (x - mu_t)|^2 past a
threshold and 0 below it. This is its limit for large l: 1 up to the threshold and 0 past it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from streaming_core.arrays import Floats, Integers, Mask
from streaming_core.numerics.covariance import Covariance, unit_rows
from streaming_core.numerics.location import TRIM
from streaming_core.numerics.units import Units

THRESHOLD = 1.0  # on |U_t y|^2; each row of U_t is scaled to suit it
THRESHOLD_OVER_TRACE = 16.0  # the paper's 100: directions share a U_t up to this ratio
WAY = 0.5  # of the way to a cluster: where it is cut off, unless it is copies
NEAREST = 2.5  # deviations; a nearer cluster cannot be cut off, and is left to stage 2
IDLE = 1e-6  # share of recent rows below which a cluster is forgotten
SAME_WAY = 0.7  # cosine


class Filters(NamedTuple):
    """Every U_t side by side, and a gate on length, in the form that the compiled pass takes."""

    origin: Floats  # (d,): the paper's mu_t
    per_unit: Floats  # (d,)
    codes: Floats  # (c, d): values that stand for no reading
    low: float  # the gate, on squared lengths
    high: float
    directions: Floats  # (f, d) float32: the rows of the U_t
    owners: Integers  # (f,): which U_t each is a row of, in rising order
    reaches: Floats  # (f,): the squared length past which a row is not in that row's cluster
    bends: Floats  # (f,): this times |y|^2 comes off a projection, which makes its cut a ball


def weight_function(
    units: Units, codes: Floats, gate: tuple[float, float], directions: Floats, owners: Integers
) -> Filters:
    """Filters that only weigh rows, and need not keep clusters pure."""
    reaches, bends = np.full(len(owners), np.inf), np.zeros(len(owners))
    low, high = map(float, gate)
    return Filters(
        units.origin, units.per_unit, codes, low, high, directions, owners, reaches, bends
    )


@dataclass(frozen=True, eq=False)
class Clusters:
    """Groups of rows that stand apart from the bulk."""

    centres: Floats  # (f, d), in the rows' own units
    ways: Floats  # (f,): how far along the way to its centre each is cut off
    rows: Floats  # (f,): how many rows each centre was averaged from
    shares: Floats  # (f,): of recent rows
    copies: Mask  # (f,): a crowd among other rows, which only a ball about it can part from them

    def __len__(self) -> int:
        return len(self.ways)

    def __getitem__(self, which: Integers | Mask) -> "Clusters":
        return Clusters(*(part[which] for part in vars(self).values()))

    def __add__(self, other: "Clusters") -> "Clusters":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Clusters(*(np.concatenate(pair) for pair in pairs))


def cut_half_way(centres: Floats, rows: Floats, shares: Floats) -> Clusters:
    """Clusters that are not copies."""
    return Clusters(centres, np.full(len(rows), WAY), rows, shares, np.zeros(len(rows), bool))


def no_clusters(dim: int) -> Clusters:
    return cut_half_way(np.empty((0, dim)), np.empty(0), np.empty(0))


def consolidate(clusters: Clusters, units: Units, covariance: Covariance, most: int) -> Clusters:
    """Join clusters that lie together, and keep the `most` that pull hardest, furthest first."""
    if not len(clusters):
        return clusters
    offsets = units.points(clusters.centres)
    white = covariance.power(offsets, -0.5)
    distances = np.sqrt(np.vecdot(white, white))
    order = np.lexsort([-clusters.shares * distances**2, ~clusters.copies])
    order = order[((distances >= NEAREST) | clusters.copies)[order] & (clusters.shares[order] > 0)]
    if not len(order):
        return clusters[order]
    clusters, toward, distances = clusters[order], unit_rows(white[order]), distances[order]
    ratio = (distances[:, None] + 1e-9) / (distances + 1e-9)
    alike = (toward @ toward.T > SAME_WAY) & (np.maximum(ratio, ratio.T) < 2)
    leaders = (
        alike & (clusters.copies[:, None] == clusters.copies) | np.eye(len(order), dtype=bool)
    ).argmax(axis=1)
    chosen = np.unique(leaders)[:most]
    members = leaders == chosen[np.argsort(-distances[chosen], kind="stable"), None]
    parts = members * clusters.rows / (members @ clusters.rows)[:, None]
    return Clusters(
        units.rows(parts.astype(np.float32) @ offsets[order]),
        parts @ clusters.ways,
        members @ clusters.rows,
        np.minimum(members @ clusters.shares, 1),
        members @ clusters.copies,
    )


def cutting(
    clusters: Clusters, units: Units, covariance: Covariance, noisy: bool, given: bool
) -> Floats:
    """For each cluster, the direction that best parts it from the bulk, scaled to its cut.

    If its rows are as `noisy` as the inliers, part of its distance is the noise of their mean.
    With the scale `given`, cuts leave more of the middle whole, for stage 2.
    """
    offsets = units.points(clusters.centres)
    across = covariance.power(offsets, -1)
    distances = np.sqrt(np.maximum(np.vecdot(across, offsets), 1e-12))
    real = np.maximum(1 - noisy * offsets.shape[1] / clusters.rows / distances**2, 0.5)
    cuts = np.maximum(clusters.ways * real * distances, TRIM if given else NEAREST)
    directions: Floats = (across / (distances * cuts)[:, None]).astype(np.float32)
    return directions


def busy(clusters: Clusters, directions: Floats, covariance: Covariance) -> Mask:
    """Which clusters hold clearly more rows than their cuts would take from a Gaussian."""
    tails = ndtr(-(np.vecdot(covariance.power(directions, 1), directions) ** -0.5))
    more: Mask = clusters.shares > np.maximum(2 * tails * ~clusters.copies, IDLE)
    return more


def shared_out(variances: Floats) -> Integers:
    """Which U_t each direction goes into, given the inliers' variance along it.

    An inlier's |U_t y|^2 averages the sum of these, so a U_t takes directions until that nears
    the threshold. A near cluster fills one alone.

    >>> shared_out(np.array([0.001, 0.002, 0.05, 0.1, 0.1]))
    array([0, 0, 0, 1, 2])
    """
    owners, count, room = np.zeros(len(variances), np.intp), 0, -1.0
    for index, variance in enumerate(variances.tolist()):
        if variance > room:
            count, room = count + 1, THRESHOLD / THRESHOLD_OVER_TRACE
        owners[index], room = count - 1, room - variance
    return owners
