"""Algorithm 6's loop: rows are scanned into rounds, and held for a review when one is called for.

Every decision is taken at the edge of a block, which depends on the row count alone. That is why
the way that rows were cut into batches leaves no trace.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streaming_core.arrays import Floats, Integers
from streaming_core.filtering import schedule
from streaming_core.filtering.model import Model
from streaming_core.filtering.probe import moments_of
from streaming_core.filtering.review import review, with_clusters_in
from streaming_core.filtering.scan import BULK, FIRST_CLUSTER, scan
from streaming_core.numerics.codes import blanked
from streaming_core.numerics.compiling import frozen
from streaming_core.record.history import History, Record, Round, close, copied, new_sums
from streaming_core.record.plan import Plan
from streaming_core.record.sample import pick
from streaming_core.record.window import empty_window
from streaming_core.settings import Settings

FEWEST_TO_REVIEW = 16  # rows


class _Step(NamedTuple):
    history: History
    taken: int  # rows
    jumped: bool


def first(record: Record, plan: Plan) -> History:
    """A history that has yet to learn a model for the rows of `record`."""
    history = History(record, None, empty_window(0), None, None, schedule.FULL_CREDIT, plan.held)
    return schedule.holding(history, plan) if record.rows else history


def take(history: History, rows: Floats, settings: Settings, plan: Plan) -> tuple[History, int]:
    """Take in as many rows as can be dealt with now, and say how many those are."""
    start = 0
    while len(rest := rows[start:]) >= (history.holding or plan.block):
        if taken := history.holding:
            history = reviewed(history, rest[:taken], settings, plan)
        else:
            whole = rest[: len(rest) - len(rest) % plan.block]
            history, taken, jumped = _advanced(history, whole, settings, plan)
            if jumped:
                history = replace(history, credit=replace(history.credit, due=0))
        history = history if history.round else schedule.held_if_due(history, plan)
        start += taken
    return history, start


def ended(history: History, rows: Floats, settings: Settings, plan: Plan, hasty: bool) -> History:
    """The history as if the stream ended with `rows`, which `take` has left over.

    If it is `hasty`, they get a review only if there is no model to scan them by.
    """
    due = history.holding and len(rows) >= FEWEST_TO_REVIEW and not hasty
    if len(rows) and (due or history.model is None):
        return reviewed(history, rows, settings, plan)
    return _scanned(history, rows, settings, plan, probing=True)


def reviewed(history: History, rows: Floats, settings: Settings, plan: Plan) -> History:
    """The history with its model fitted to `rows`, and those taken in by it."""
    old, rng = history.model, np.random.default_rng([settings.seed, history.rows])
    known = old and with_clusters_in(old, history.window.projections, rng)
    model = review(known, rows, history.record.sample.rows, settings, plan, rng)
    wait = schedule.wait(old, model, history.record.ledger.weight + len(rows), settings.epsilon)
    credit = replace(history.credit, due=history.rows + len(rows) + wait, last=history.rows)
    carried = bool(old and old.probe and model.probe)
    window = (
        history.window if carried else empty_window(len(model.probe.basis) if model.probe else 0)
    )
    history = History(history.record, model, window, None, None, credit, 0)
    # A probe that was fitted to these very rows would learn nothing from them.
    return _scanned(history, rows, settings, plan, probing=carried or len(rows) > 2 * plan.searched)


def _scanned(
    history: History, rows: Floats, settings: Settings, plan: Plan, probing: bool
) -> History:
    """Take in all of `rows` with no review, and close their last round."""
    while len(rows):
        least = min(len(rows), plan.held)
        history, taken, _ = _advanced(history, rows, settings, plan, least, probing)
        rows = rows[taken:]
    return close(history, settings, plan)


def _advanced(
    history: History,
    rows: Floats,
    settings: Settings,
    plan: Plan,
    least: int = 0,
    probing: bool = True,
) -> _Step:
    """Scan rows until the round is full or a block jumps, and in either case close the round."""
    model, record, at, rate = history.model, history.record, history.rows, settings.rate
    assert model is not None
    groups = FIRST_CLUSTER + len(model.clusters)
    old = history.round or Round(0, new_sums(groups, model.codes, history.level))
    length, probed = schedule.round_rows(model, record.ledger.weight, settings.epsilon, plan)
    probed, length = (
        least if probed >= length and least > probed else probed,
        max(length, old.rows + max(least, 1)),
    )
    rows, sums = frozen(rows[: length - old.rows]), copied(old.sums) if old.rows else old.sums
    watch = (
        model.watch
        if schedule.may_jump(history.credit, model)
        else model.watch._replace(limit=np.inf)
    )
    owners = scan(rows, plan.block, at, old.rows, rate, model.filters, watch, sums)
    jumped, rows = len(owners) < len(rows), rows[: len(owners)]
    picks = pick(record.cutoff, plan.sample, rows, owners, at, settings.secret, rate)
    current = Round(old.rows + len(rows), sums, old.picks + picks, old.moments, old.projections)
    if probing and probed > old.rows:
        current = _probed(current, model, rows[: probed - old.rows], owners, plan)
    if not jumped and current.rows < length:
        return _Step(replace(history, round=current), len(rows), jumped)
    credit = schedule.after_round(history.credit, current.rows, jumped, plan)
    history = replace(history, round=current if current.rows else None, credit=credit)
    history = close(history, settings, plan)
    return _Step(replace(history, level=None) if jumped else history, len(rows), jumped)


def _probed(current: Round, model: Model, rows: Floats, groups: Integers, plan: Plan) -> Round:
    moments, projections = current.moments, current.projections
    for start in range(0, len(rows) if model.probe else 0, plan.block):
        points = model.units.points(blanked(rows[start : start + plan.block], model.codes))
        if model.probe and len(points := points[groups[start : start + len(points)] == BULK]):
            along = points @ model.probe.basis.T
            if moments is None or moments.rows < plan.window / 2:
                projections += (along,)
            new = moments_of(points, along)
            moments = moments + new if moments else new
    return replace(current, moments=moments, projections=projections)
