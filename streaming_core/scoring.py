"""Weights and scores for any row, from what the verdict upheld."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from streaming_core import weights as weighting
from streaming_core.arrays import Floats
from streaming_core.block import Block
from streaming_core.filtering import Clusters, consolidate, make_filters, shrunk
from streaming_core.frame import Frame
from streaming_core.intake.rows import complete
from streaming_core.model import Model, carry_over
from streaming_core.neighbours import Neighbours, make_neighbours
from streaming_core.numerics.location import TRIM, quantile
from streaming_core.plan import Plan
from streaming_core.probe import Probe, measure
from streaming_core.results import WeightFunction
from streaming_core.verdict import Verdict
from streaming_core.weights import Filters, Gate, make_gate

CELLS_AT_ONCE = 2**18  # keeps the working copy of the rows in cache
ROWS_AT_ONCE = 2**12
HARMLESS = 0.02  # share of the kept rows that a filter may cut, besides outliers that slipped by


@dataclass(frozen=True, eq=False)
class Scorer:
    frame: Frame  # its origin is the estimate
    gate: Gate
    clusters: Clusters
    filters: Filters
    spread: Probe | None  # the inliers' covariance; None is the identity
    neighbours: Neighbours | None  # if the inliers are not Gaussian

    def weights(self, rows: Floats) -> Floats:
        return self._each(rows, self._weights, missing=0.0)

    def scores(self, rows: Floats) -> Floats:
        return self._each(rows, self._scores, missing=np.nan)

    def written_out(self) -> WeightFunction:
        frame, gate = self.frame, (self.gate.low, self.gate.high)
        matrices = tuple(self.filters.directions[mine > 0] for mine in self.filters.owner)
        origin, unit, cap = frame.origin.copy(), frame.unit.copy(), frame.cap.copy()
        return WeightFunction(origin, unit, cap, gate, matrices, weighting.THRESHOLD)

    def _weights(self, exact: Floats) -> Floats:
        return weighting.evaluate(Block(self.frame.capped(exact)), self.gate, self.filters)

    def _scores(self, exact: Floats) -> Floats:
        """Distance from the inliers, over an inlier's own; and one more for having no weight."""
        points = self.frame.capped(exact)
        if self.neighbours:
            scores = self.neighbours.distances(points)
        elif self.spread:
            scores = self.spread.lengths(points) / np.sqrt(points.shape[1])
        else:
            scores = np.sqrt(np.vecdot(points, points) / points.shape[1])
        return scores + 1 - weighting.evaluate(Block(points), self.gate, self.filters)

    def _each(self, rows: Floats, rate: Callable[[Floats], Floats], missing: float) -> Floats:
        found, step = (
            np.empty(len(rows)),
            min(max(CELLS_AT_ONCE // rows.shape[1], 16), ROWS_AT_ONCE),
        )
        for start in range(0, len(rows), step):
            piece, out = rows[start : start + step], found[start : start + step]
            out[:] = np.where(complete(piece), rate(self.frame.bounded(piece)), missing)
        return found


def make_scorer(verdict: Verdict, model: Model, mean: Floats, plan: Plan) -> Scorer:
    """The stored filters that the verdict upholds, about the estimate.

    A filter whose rows were readmitted is retired. An outvoted entry that no filter covers, such
    as a burst that filled its own rounds, gets one.
    """
    evidence, ledger = verdict.evidence, verdict.evidence.ledger
    centre = evidence.frame.bounded(mean[None])[0]
    entries, inliers = evidence.entries - centre, evidence.rows[verdict.inliers] - centre
    spread = None if evidence.frame.given else measure(verdict.probe.basis, inliers)
    gate = Gate(0.0, verdict.finding.reach**2)
    if verdict.strict:
        usual = float(quantile(np.vecdot(inliers, inliers)))
        gate = make_gate(usual, evidence.frame, ledger.weight)
    stored = carry_over(model, evidence.frame)[1]
    nearest = (np.vecdot(entries, entries) - 2 * stored.offsets @ entries.T).argmin(axis=1)
    clusters = stored[~verdict.kept[nearest]]
    offsets = shrunk(entries, verdict.probe.trace / np.maximum(ledger.weights, 1))
    covering = Gate(0.0, (gate.high**0.5 + TRIM) ** 2), make_filters(clusters.offsets, spread)
    uncovered = ~verdict.kept & (weighting.evaluate(Block(offsets), *covering) > 0)
    clusters += Clusters(offsets, ledger.weights / ledger.weights.sum())[uncovered]
    clusters = consolidate(clusters, spread, plan.clusters)
    cut = make_filters(clusters.offsets, spread).assign(Block(inliers))
    harm = np.bincount(cut, minlength=1 + len(clusters.shares))[1:] / len(inliers)
    clusters = clusters[harm <= HARMLESS + clusters.shares]
    filters = make_filters(clusters.offsets, spread)
    neighbours = None if verdict.strict else make_neighbours(inliers, plan.neighbours)
    return Scorer(evidence.frame.moved(centre), gate, clusters, filters, spread, neighbours)
