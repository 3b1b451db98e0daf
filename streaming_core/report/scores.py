"""Weights and scores for any row, from the verdict's stored U_t."""

from dataclasses import dataclass, replace

import numpy as np

from streaming_core.arrays import Floats
from streaming_core.filtering.filters import THRESHOLD, Filters
from streaming_core.filtering.scan import BULK, assign
from streaming_core.intake.missing import blank_rows
from streaming_core.numerics.codes import blanked, coded_rows
from streaming_core.numerics.compiling import frozen
from streaming_core.numerics.covariance import Covariance
from streaming_core.numerics.location import quantile
from streaming_core.numerics.units import SATURATED, Units
from streaming_core.results import WeightFunction
from streaming_core.selection.verdict import Verdict

NEIGHBOURS = 64  # sampled inliers that a row is compared with
RANK = 1 / 8  # a group smaller than this share of the rows does not make its own members usual


def weights(filters: Filters, rows: Floats) -> Floats:
    """The paper's w(x). A row with no value, or with an error code, gets 0."""
    kept = (assign(frozen(rows), filters) == BULK) & ~blank_rows(rows)
    return np.asarray(kept & ~coded_rows(rows, filters.codes), np.float64)


def written_out(filters: Filters) -> WeightFunction:
    matrices = tuple(filters.directions[filters.owners == t] for t in np.unique(filters.owners))
    unit, gate = 1 / filters.per_unit, (filters.low, filters.high)
    cap, codes = np.full(len(unit), SATURATED), filters.codes.copy()
    return WeightFunction(filters.origin.copy(), unit, cap, gate, matrices, THRESHOLD, codes)


@dataclass(frozen=True, eq=False)
class Scorer:
    """Distances from the inliers. Near neighbours need no model of their shape."""

    filters: Filters
    units: Units
    covariance: Covariance
    neighbours: Floats  # (m, d), whitened; the centre alone if the inliers are Gaussian
    usual: float = 1.0  # the inliers' own median distance

    def distances(self, points: Floats) -> Floats:
        white = self.covariance.power(points, -0.5)
        apart = np.vecdot(self.neighbours, self.neighbours) - 2 * (white @ self.neighbours.T)
        apart.partition(rank := int(RANK * len(self.neighbours)))
        distances: Floats = np.sqrt(np.maximum(apart[:, rank] + np.vecdot(white, white), 0))
        return distances / self.usual

    def scores(self, rows: Floats) -> Floats:
        """A row's distance over an inlier's own, and one more for having no weight."""
        distances = self.distances(self.units.points(blanked(rows, self.filters.codes)))
        return np.where(blank_rows(rows), np.nan, distances + 1 - weights(self.filters, rows))


def make_scorer(verdict: Verdict, most: int) -> Scorer:
    inliers, covariance = verdict.evidence.rows[verdict.inliers], verdict.covariance
    some = (
        inliers.mean(axis=0)[None] if verdict.outcome.gaussian else inliers[: min(NEIGHBOURS, most)]
    )
    scorer = Scorer(
        verdict.filters, verdict.evidence.units, covariance, covariance.power(some, -0.5)
    )
    return replace(
        scorer, usual=max(float(quantile(scorer.distances(inliers[-2 * NEIGHBOURS :]))), 0.1)
    )
