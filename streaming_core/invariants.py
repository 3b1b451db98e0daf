"""What every state satisfies: shapes, caps and ranges. A loaded snapshot is held to it."""

from typing import Any

import numpy as np

from streaming_core.frame import SATURATED
from streaming_core.history import MOST_ALARMS, History, Round
from streaming_core.intake.names import distinct
from streaming_core.model import Model
from streaming_core.plan import Plan
from streaming_core.review import MOST_CURIOSITY
from streaming_core.sample import Sample
from streaming_core.scan import FAR_GROUPS
from streaming_core.settings import check_settings
from streaming_core.state import FLAGS_KEPT, State
from streaming_core.subspace import OPEN

MOST_ROWS = 2**62
MOST_COLUMNS = 2**31
_FINITE = (float(np.finfo(np.float64).min), float(np.finfo(np.float64).max))
_POSITIVE = (float(np.finfo(np.float64).tiny), _FINITE[1])
_UNITS = (-1e4 * SATURATED, 1e4 * SATURATED)  # anything in a frame's units
_SQUARES = (0.0, _UNITS[1] ** 2)


def _require(holds: object, name: str) -> None:
    if not holds:
        raise ValueError(f"{name} is not valid")


def _array(
    name: str, values: Any, shape: tuple[int, ...], bounds: tuple[float, float], kind: str = "f"
) -> None:
    """An array or a number of this shape and kind, within bounds (so never NaN)."""
    array = np.asarray(values)
    _require(array.shape == shape and array.dtype.kind == kind, name)
    _require(
        not array.size or bounds[0] <= array.min().item() <= array.max().item() <= bounds[1], name
    )


def _length(name: str, values: Any, least: int, most: int) -> int:
    _require(np.ndim(values) and least <= len(values) <= most, name)
    return len(values)


def check_state(state: State) -> None:
    """ValueError names the first part that no stream of rows could have produced."""
    given = state.settings
    check_settings(given.epsilon, given.scale, given.half_life, given.seed)
    _require(0 <= state.skipped <= MOST_ROWS and len(state.flags) <= FLAGS_KEPT, "skipped")
    _require(0 <= state.count <= MOST_ROWS, "count")
    _require(state.columns is None or len(distinct(state.columns)) == state.dim, "columns")
    _require(given.scale is None or given.scale.shape in ((), (state.dim,)), "scale")
    if state.dim is None:
        _require(not (state.count or state.pending or state.history) and state.last is None, "dim")
        return
    _require(0 < state.dim <= MOST_COLUMNS, "dim")
    plan, history = state.plan, state.history
    room = (plan.block if history else plan.first_block) - 1
    for rows in state.pending:
        _array("pending", rows, (_length("pending", rows, 1, room), plan.dim), _FINITE)
    held = sum(map(len, state.pending))
    _require(held <= room and held + (history.rows if history else 0) == state.count, "count")
    if history is None:
        _require(state.last is None, "last")
    else:
        _array("last", state.last, (_length("last", state.last, 1, plan.recent), plan.dim), _FINITE)
        _check_history(history, plan)


def _check_history(history: History, plan: Plan) -> None:
    ledger = history.ledger
    entries = _length("ledger", ledger.weights, 1, plan.ledger)
    _array("ledger", ledger.weights, (entries,), (1e-40, 1.001 * history.rows))
    _array("ledger", ledger.means, (entries, plan.dim), _FINITE)
    _array("ledger", ledger.bulk, (entries,), (0, 1), "b")
    _check_sample(history.sample, 0, entries, plan)
    _check_model(history.model, plan)
    for piece in history.window.pieces:
        rows = _length("window", piece.projections, 1, plan.window)
        _array("window", piece.projections, (rows, plan.probe), _UNITS)
        _require((OPEN if history.round else 0) <= piece.owner < entries, "window")
    _require(
        sum(p.cost for p in history.window.pieces) == history.window.rows <= plan.window, "window"
    )
    _require(0 <= history.alarms <= MOST_ALARMS, "alarms")
    _require(min(history.rounds, history.reviewed_at) >= 0, "rounds")
    _require(max(history.rounds, history.reviewed_at) <= history.rows, "rounds")
    if history.round is not None:
        _require(0 < history.round.rows <= history.rows, "round")
        _check_round(history.round, 1 + len(history.model.clusters.shares) + FAR_GROUPS, plan)


def _check_sample(sample: Sample, first_owner: int, owners: int, plan: Plan) -> None:
    rows = _length("sample", sample.keys, 1, plan.sample)
    _array("sample", sample.keys, (rows,), _FINITE)
    _array("sample", sample.rows, (rows, plan.dim), _FINITE)
    _array("sample", sample.owners, (rows,), (first_owner, owners - 1), "i")


def _check_model(model: Model, plan: Plan) -> None:
    frame, probe, clusters = model.frame, model.probe, model.clusters
    _array("frame", frame.origin, (plan.dim,), _FINITE)
    _array("frame", frame.unit, (plan.dim,), _POSITIVE)
    _array("frame", frame.sparse, (plan.dim,), (0, 1), "b")
    _array("gate", [model.gate.low, model.gate.high], (2,), _SQUARES)
    _require(model.gate.high > model.gate.low, "gate")
    _array("probe", probe.basis, (plan.probe, plan.dim), (-1.001, 1.001))
    _require(np.allclose(probe.basis @ probe.basis.T, np.eye(plan.probe), atol=0.01), "probe")
    _array("probe", probe.variance, (plan.probe,), (1e-3, _SQUARES[1]))
    _array("probe", [probe.rest, probe.evidence, model.origin_rows], (3,), (1e-3, _SQUARES[1]))
    count = _length("clusters", clusters.shares, 0, plan.clusters)
    _array("clusters", clusters.shares, (count,), (0, MOST_ROWS))
    _array("clusters", clusters.offsets, (count, plan.dim), _UNITS)
    _require(0 <= model.curiosity <= MOST_CURIOSITY and 0 <= model.tail <= 1, "model")


def _check_round(done: Round, groups: int, plan: Plan) -> None:
    sums, totals = done.sums, (_UNITS[0] * done.rows, _UNITS[1] * done.rows)
    _array("round", sums.weights, (groups,), (0, 1.001 * done.rows))
    _array("round", sums.totals, (groups, plan.dim), _FINITE)
    _require(sums.weights.sum() >= 0.5, "round")
    if (moments := sums.moments) is not None:
        _array("round", moments.rows, (), (0, done.rows))
        _array("round", moments.total, (plan.dim,), totals)
        _array("round", moments.squares, (), (0, _SQUARES[1] * done.rows))
        _array("round", moments.product, (plan.probe, plan.dim), (-1e36, 1e36))
    for picks in done.picks:
        _check_sample(picks, -FAR_GROUPS, groups - FAR_GROUPS, plan)
        _require(sums.weights[picks.owners].all(), "round")
    _require(sum(len(picks.keys) for picks in done.picks) <= 4 * plan.sample, "round")
