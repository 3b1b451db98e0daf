"""From a state to everything that can be read from it."""

from dataclasses import dataclass, replace

import numpy as np

from streaming_core.arrays import Floats, Mask
from streaming_core.filtering.filters import Filters
from streaming_core.numerics.tail import budget_for
from streaming_core.record.plan import Plan
from streaming_core.record.state import State, flushed, pending_rows, recent_rows
from streaming_core.report import bound, charts, status
from streaming_core.report.findings import findings
from streaming_core.report.scores import Scorer, make_scorer
from streaming_core.results import Description, Estimate, Finding, Insight
from streaming_core.selection import table
from streaming_core.selection.verdict import Outcome, Verdict, judge


@dataclass(frozen=True, eq=False)
class Details:
    """What is read less often than the estimate."""

    description: Description
    insight: Insight
    findings: tuple[Finding, ...]
    scorer: Scorer


@dataclass(frozen=True, eq=False)
class Assessment:
    """Small enough to be kept beside the state."""

    estimate: Estimate
    filters: Filters | None = None
    details: Details | None = None


def empty_estimate(state: State) -> Estimate:
    return Estimate(None, 0, state.skipped, 0.0, None, "empty", state.columns)


def verdict_on(state: State) -> Verdict:
    """The state must hold a row."""
    if not state.unscanned:
        return judge(flushed(state), state.settings)
    if table.is_wide(rows := pending_rows(state)):
        return table.explain_wide(rows, table.weigh_wide(rows, state.settings), state.settings)
    return table.judge_table(rows, state.settings, state.plan)[0]


def assess(state: State, detailed: bool) -> Assessment:
    """Assess a state that holds a row, in O((s + e) e d) for s sampled rows and e entries."""
    if state.unscanned and table.is_wide(rows := pending_rows(state)):
        weighed = table.weigh_wide(rows, state.settings)
        estimate = _of_wide(state, weighed)
        if not detailed:
            return Assessment(estimate)
        verdict = table.explain_wide(rows, weighed, state.settings)
        mode = status.far_mode(verdict, np.random.default_rng(0)) if weighed.overrun else None
    else:
        estimate, mode = _of_verdict(state, verdict := verdict_on(state))
    if not detailed:
        return Assessment(estimate, verdict.filters)
    details = Details(
        charts.description(verdict, state.history.record.rounds + 1 if state.history else 1),
        charts.insight(verdict, np.random.default_rng(0)),
        tuple(findings(verdict, mode, state.count, state.columns)),
        make_scorer(verdict, state.plan.sample // 2),
    )
    return Assessment(estimate, verdict.filters, details)


def assess_table(state: State, rows: Floats, plan: Plan) -> tuple[Estimate, Floats]:
    """The estimate of rows that `state` counts but does not hold, and their weights.

    A table is not waiting for more rows, and one round of wide rows has no order.
    """
    if not table.is_wide(rows):
        verdict, weights = table.judge_table(rows, state.settings, plan)
        return _of_verdict(state, verdict)[0], weights
    estimate = _of_wide(state, weighed := table.weigh_wide(rows, state.settings))
    if estimate.status == "warming_up" and len(rows) > 2:  # two rows cannot outvote each other
        estimate = replace(estimate, status="ok")
    return estimate, weighed.weights


def _of_wide(state: State, weighed: table.Weighed) -> Estimate:
    outcome, epsilon = weighed.outcome, state.settings.epsilon
    radius = bound.bound(outcome, weighed.widest, bound.chebyshev(epsilon))
    return _estimate(state, outcome, radius, outcome.discounted, False, weighed.overrun)


def _of_verdict(state: State, verdict: Verdict) -> tuple[Estimate, Mask | None]:
    epsilon, recent, rng = state.settings.epsilon, recent_rows(state), np.random.default_rng(0)
    share = status.outlier_share(verdict, recent)
    mode = None if verdict.outcome.gaussian else status.far_mode(verdict, rng)
    crowded = mode is not None or share > budget_for(epsilon, len(recent))
    radius, shifted = bound.bound_of(verdict, epsilon, rng), status.has_shifted(verdict, recent)
    return _estimate(state, verdict.outcome, radius, share, shifted, crowded), mode


def _estimate(
    state: State,
    outcome: Outcome,
    radius: float | None,
    recent: float,
    shifted: bool,
    crowded: bool,
) -> Estimate:
    dead = tuple(status.dead_columns(state).tolist())
    return Estimate(
        outcome.mean,
        state.count,
        state.skipped,
        min(outcome.discounted + status.coded_share(outcome), 1.0),
        radius,
        status.status(state, outcome, shifted, crowded, bool(dead)),
        state.columns,
        outcome.spread,
        np.rint(outcome.counted.cells[0]).astype(np.int64),
        recent,
        outcome.gaussian,
        dead,
    )
