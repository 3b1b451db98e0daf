"""What an estimator has learned, in forms that can be shown."""

import numpy as np

from streaming_core.filtering.filters import THRESHOLD
from streaming_core.filtering.scan import FIRST_CLUSTER, assign
from streaming_core.numerics.compiling import frozen
from streaming_core.numerics.covariance import orthonormal, widest
from streaming_core.report.scores import weights
from streaming_core.results import Description, FilterSummary, Insight
from streaming_core.selection.verdict import Verdict

MOST_POINTS = 400


def description(verdict: Verdict, rounds: int) -> Description:
    owners, rows = verdict.filters.owners, verdict.evidence.sample.rows
    caught = np.bincount(
        assign(frozen(rows), verdict.filters), minlength=FIRST_CLUSTER + len(owners)
    )
    shares = np.bincount(owners, caught[FIRST_CLUSTER:]) / len(rows)
    pairs = zip(np.bincount(owners).tolist(), shares.tolist(), strict=True)
    filters = tuple(FilterSummary(size, THRESHOLD, share) for size, share in pairs)
    return Description(rounds, filters, len(verdict.set_aside))


def insight(verdict: Verdict, rng: np.random.Generator) -> Insight:
    """The scatter is along the filters' directions, or else the widest ones."""
    outcome, evidence = verdict.outcome, verdict.evidence
    inliers = evidence.rows[verdict.inliers]
    directions = np.vstack([verdict.filters.directions[:2], widest(inliers, rng).basis])
    directions = orthonormal(directions[: min(2, inliers.shape[1])])
    along, usual = evidence.rows[:MOST_POINTS] @ directions.T, inliers @ directions.T
    points = np.zeros((len(along), 2))
    points[:, : len(directions)] = (along - usual.mean(axis=0)) / np.maximum(usual.std(axis=0), 0.1)
    kept = weights(verdict.filters, evidence.sample.rows[:MOST_POINTS])
    readings = (outcome.counted + outcome.dropped).total()
    plain = (readings + outcome.coded.entries()).total()
    missing = np.clip(1 - readings.cells[0] / readings.weight, 0, 1)
    return Insight(plain.means[0], outcome.spread, points, kept, missing)
