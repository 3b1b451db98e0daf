"""From a state to everything that can be read from it: the mean, its bound, and the status."""

from dataclasses import dataclass

import numpy as np

from streaming_core.arrays import Floats
from streaming_core.filtering import whiten
from streaming_core.frame import Frame
from streaming_core.history import History
from streaming_core.ledger import average, finite
from streaming_core.numerics.location import core, minimax_bias, quantile
from streaming_core.probe import orthonormal
from streaming_core.results import Description, Estimate, FilterSummary, Insight, Status
from streaming_core.scoring import Scorer, make_scorer
from streaming_core.state import State, flushed, recent_rows
from streaming_core.subspace import locate, locate_unscaled
from streaming_core.trial import APART, MARGIN, TAIL_END, most_outliers
from streaming_core.verdict import Verdict, judge
from streaming_core.weights import THRESHOLD

FEWEST_FOR_BOUND = 20  # rows
FEWEST_FOR_STAGE_2 = 50  # rows
DRIFT = 0.3  # deviations between a round and the whole stream
WARM = (100, 2)  # rows, and rows for each dimension, before subtle outliers can show
SHIFT = 2.0  # of the recent rows' own deviations
FEWEST_TO_SHIFT = 8  # rows
CONFIDENCE = float(np.sqrt(2 * np.log(20)))  # deviations that a Gaussian's length passes 1 in 20
MOST_POINTS = 400


@dataclass(frozen=True, eq=False)
class Assessment:
    estimate: Estimate
    description: Description
    insight: Insight
    scorer: Scorer


def empty_estimate(state: State) -> Estimate:
    return Estimate(None, 0, state.skipped, 0.0, None, "empty", state.columns)


def assess(state: State) -> Assessment:
    """Assess a state that holds a row. O((s + e) e d) for s sampled rows and e ledger entries."""
    history = flushed(state)
    verdict = judge(history, state.settings)
    ledger, epsilon = history.ledger, state.settings.epsilon
    mean = verdict.mean
    if verdict.strict and history.model.frame.given == verdict.evidence.frame.given:
        mean = finite(mean + _second_stage(history, verdict, mean, epsilon))
    scorer = make_scorer(verdict, history.model, mean, state.plan)
    deviations = _deviations(history, verdict, scorer.frame)
    estimate = Estimate(
        mean,
        state.count,
        state.skipped,
        float(ledger.weights[~verdict.kept].sum() / ledger.weights.sum()),
        _bound(verdict, deviations, epsilon),
        _status(state, verdict, scorer),
        state.columns,
    )
    spread = finite(deviations * scorer.frame.unit)
    insight = Insight(
        average(ledger.weights, ledger.means), spread, *_scatter(history, verdict, scorer)
    )
    return Assessment(estimate, _describe(history, scorer), insight, scorer)


def _second_stage(history: History, verdict: Verdict, mean: Floats, epsilon: float) -> Floats:
    """How far Algorithm 4 moves the mean within the set-aside subspace."""
    model, ledger, sample = history.model, history.ledger, history.sample
    aside = model.set_aside
    if not aside.any():
        return np.zeros_like(mean)
    basis, sound = model.probe.basis[aside], verdict.sound & ledger.bulk
    centre = basis @ model.frame.bounded(mean[None])[0]
    entries = model.frame.bounded(ledger.means) @ basis.T - centre
    parts = [model.frame.bounded(sample.rows[sound[sample.owners]]) @ basis.T - centre]
    # In a stream that drifts, the newest rows do not stand for all of them.
    apart = np.square(entries) @ (1 / model.probe.variance[aside])
    sound = verdict.finding.kept & ledger.bulk & (verdict.sound | ~verdict.kept)
    sound &= apart < DRIFT**2 + 3 * len(basis) / ledger.weights
    for owner in sorted({piece.owner for piece in history.window.pieces if sound[piece.owner]}):
        mine = np.vstack([p.projections for p in history.window.pieces if p.owner == owner])[
            :, aside
        ]
        parts.append(mine - mine.mean(axis=0) + entries[owner])
    points = np.clip(np.vstack(parts), -TAIL_END, TAIL_END)
    left = max(epsilon - 0.8 * verdict.outlying, 0)  # filters take a few inliers too
    if len(points) < FEWEST_FOR_STAGE_2:
        return np.zeros_like(mean)
    if model.frame.given:
        shift = locate(points, left)
    else:
        shift = locate_unscaled(points, left, MARGIN * epsilon)
    move: Floats = model.frame.unit * (shift @ basis)
    return move


def _deviations(history: History, verdict: Verdict, frame: Frame) -> Floats:
    """The inliers' deviation in each column, in the frame's units."""
    if frame.given:
        return np.ones(len(frame.unit))
    points = frame.bounded(history.sample.rows[verdict.inliers])
    deviations: Floats = np.sqrt(
        np.einsum("ij,ij->j", points, points) / len(points), dtype=np.float64
    )
    return deviations


def _bound(verdict: Verdict, deviations: Floats, epsilon: float) -> float | None:
    """Sampling noise, plus the bias that outliers which pass every test can cause."""
    frame, probe = verdict.evidence.frame, verdict.probe
    rows = float(verdict.evidence.ledger.weights[verdict.kept].sum())
    if rows < FEWEST_FOR_BOUND:
        return None
    largest = float(frame.unit.max())
    unit = frame.unit / largest
    total, widest = float(np.linalg.norm(deviations * unit)), 1.0
    if not frame.given:
        factors = np.sqrt(np.maximum(probe.variance - probe.rest, 0))[:, None] * probe.basis * unit
        shared = np.linalg.eigvalsh(factors @ factors.T)[-1]
        alone = max(
            probe.rest * (unit * (deviations > 0)).max() ** 2, (deviations * unit).max() ** 2
        )
        widest = min(float(np.sqrt(alone + shared)), total)
        total *= 1 + 2 / np.sqrt(verdict.inliers.sum())
    bias = APART * epsilon / (1 - epsilon)
    if verdict.strict:
        # Lemma 2.4, with the excess variance that this many rows cannot tell from noise.
        unseen = np.sqrt(epsilon * 2 * np.sqrt(len(unit) / rows))
        bias = float(np.hypot((1.5 if frame.given else 2.0) * minimax_bias(epsilon), unseen))
    bound = largest * ((total + CONFIDENCE * widest) / rows**0.5 + bias * widest)
    return min(float(bound), float(np.finfo(np.float64).max))


def _status(state: State, verdict: Verdict, scorer: Scorer) -> Status:
    frame = scorer.frame
    rows, epsilon = verdict.evidence.ledger.weight, state.settings.epsilon
    if 2 * state.flags.count(1) > len(state.flags):
        return "skipping"
    if _shifted(whiten(frame.judged(recent_rows(state)), scorer.spread)):
        return "shifted"
    if verdict.outlying > most_outliers(epsilon, rows):
        return "overrun"
    if state.settings.scale is not None and not frame.given:
        return "scale_mismatch"
    return "warming_up" if rows < max(WARM[0], WARM[1] * len(frame.unit)) else "ok"


def _shifted(points: Floats) -> bool:
    """Whether most points lie to one side of the origin: half find the side, half test it."""
    if len(points) < FEWEST_TO_SHIFT:
        return False
    toward = quantile(points[::2].T.copy())
    along = points[1::2] @ toward / (np.linalg.norm(toward) + 1e-20)
    # A mean, since the median of skewed rows or of flags is always to one side of the origin.
    middle, deviation = core(along)
    near = along[np.abs(along - middle) <= APART * max(float(deviation), 1)]
    return bool(near.mean() > SHIFT * (1 + 20 / len(points)) * max(float(near.std()), 0.25))


def _describe(history: History, scorer: Scorer) -> Description:
    filters = tuple(
        FilterSummary(int(mine.sum()), THRESHOLD, float(mine @ scorer.clusters.shares))
        for mine in scorer.filters.owner
    )
    return Description(history.rounds, filters, int(history.model.set_aside.sum()))


def _scatter(history: History, verdict: Verdict, scorer: Scorer) -> tuple[Floats, Floats]:
    """Sampled rows along the busiest filters' directions, or else the widest ones."""
    rows = history.sample.rows[np.argsort(history.sample.keys)[:MOST_POINTS]]
    directions = np.vstack([scorer.filters.directions[:2], verdict.probe.basis[:2]])[:2]
    along = np.zeros((2, len(rows)))
    along[: len(directions)] = orthonormal(directions) @ scorer.frame.judged(rows).T
    deviation = np.maximum(core(along).deviation, 0.1)
    return (along / deviation[:, None]).T, scorer.weights(rows)
