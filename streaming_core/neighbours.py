"""How far a row is from the inliers, when no model describes them: by its nearest neighbours."""

from dataclasses import dataclass

import numpy as np

from streaming_core.arrays import Floats
from streaming_core.frame import thinned
from streaming_core.numerics.location import quantile

RANK = 1 / 8  # a group smaller than this share of the rows does not make its own members usual
LEAST_SQUARE = 0.1  # squared units; a constant column must not get an infinite weight


@dataclass(frozen=True, eq=False)
class Neighbours:
    """A few sampled inliers."""

    weight: Floats  # (d,): one over each column's mean square
    weighted: Floats  # (d, m): the rows, times -2 `weight`
    squares: Floats  # (m,)
    usual: float = 1.0  # their own median distance

    def distances(self, points: Floats) -> Floats:
        """From each point to its neighbour of rank `RANK`, over the usual such distance."""
        apart = points @ self.weighted
        apart += self.squares
        apart.partition(rank := int(RANK * len(self.squares)))
        squares = np.maximum(apart[:, rank] + np.square(points) @ self.weight, 0)
        distances: Floats = np.sqrt(squares) / self.usual
        return distances


def make_neighbours(inliers: Floats, most: int) -> Neighbours:
    """From a sample of standardised inliers."""
    weight = 1 / (np.einsum("ij,ij->j", inliers, inliers) / len(inliers) + LEAST_SQUARE)
    some = thinned(inliers, most)
    parts = weight, np.ascontiguousarray((-2 * weight * some).T), np.square(some) @ weight
    usual = float(quantile(Neighbours(*parts).distances(thinned(inliers[::-1], most))))
    return Neighbours(*parts, usual if usual > LEAST_SQUARE else 1.0)
