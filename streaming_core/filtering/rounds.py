"""Algorithm 6's loop: rows are scanned into rounds, and held for a review when one is called for.

Every decision is taken at the edge of a block, which depends on the row count alone. That is why
the way that rows were cut into batches leaves no trace.
"""

from dataclasses import replace

import numpy as np

from streaming_core.arrays import Floats, Integers
from streaming_core.filtering.probe import moments_of
from streaming_core.filtering.review import review
from streaming_core.filtering.scan import BULK, FIRST_CLUSTER, scan
from streaming_core.numerics.codes import blanked
from streaming_core.numerics.compiling import frozen
from streaming_core.record.history import (
    Credit,
    History,
    Record,
    Round,
    begin,
    close,
    copied,
    new_sums,
)
from streaming_core.record.plan import Plan
from streaming_core.record.sample import pick
from streaming_core.record.window import empty_window
from streaming_core.settings import Settings

GROWTH = 1 / 4  # a round's length over the weight before it
QUIET_GROWTH = 8  # by which the stream must grow between reviews that find nothing
FEWEST_TO_REVIEW = 16  # rows
REVIEW_PRICE, JUMP_PRICE = 96, 12  # in stretches of the length that a review searches
FULL_CREDIT = Credit(reviews=2, jumps=12, due=0)
DEBT = 20  # times the full credit. Sound Gaussian rows never jump, so their alarms are trusted.
PROBED = (0.5, 8.0, 1 / 32)  # see `_probed_rows`


def first(record: Record, plan: Plan) -> History:
    """A history that has yet to learn a model for the rows of `record`."""
    history = begin(record, plan.held, FULL_CREDIT)
    return _holding(history, plan) if record.rows else history


def take(history: History, rows: Floats, settings: Settings, plan: Plan) -> tuple[History, int]:
    """Take in as many rows as can be dealt with now, and say how many those are."""
    start = 0
    while len(rows) - start >= (history.holding or plan.block):
        if held := history.holding:
            history, start = (
                _reviewed(history, rows[start : start + held], settings, plan),
                start + held,
            )
        else:
            whole = rows[start : len(rows) - (len(rows) - start) % plan.block]
            history, count = _advanced(history, whole, settings, plan, 0, probing=True)
            history = history if history.round else _held_if_due(history, plan)
            start += count
    return history, start


def ended(history: History, rows: Floats, settings: Settings, plan: Plan) -> History:
    """The history as if the stream ended with `rows`, which `take` has left over."""
    if len(rows) and (history.model is None or (history.holding and len(rows) >= FEWEST_TO_REVIEW)):
        return _reviewed(history, rows, settings, plan)
    return scanned(history, rows, settings, plan, probing=True)


def scanned(
    history: History, rows: Floats, settings: Settings, plan: Plan, probing: bool
) -> History:
    """Take in all of `rows` with no review, and close their last round."""
    while len(rows):
        history, count = _advanced(
            history, rows, settings, plan, min(len(rows), plan.searched + plan.block), probing
        )
        rows = rows[count:]
    return close(history, settings, plan)


def reviewed(history: History, rows: Floats, settings: Settings, plan: Plan) -> History:
    """The history with its model fitted to `rows`, which are not yet taken in."""
    old, rng = history.model, np.random.default_rng([settings.seed, history.rows])
    model = review(old, rows, history.record.sample.rows, settings, plan, rng)
    # One new cluster suggests another, as does excess variance that none explains.
    found = len(model.clusters) > (len(old.clusters) if old else 0)
    growth = 2 if model.probe and model.probe.set_aside.any() else QUIET_GROWTH
    weight = history.record.ledger.weight + len(rows)
    wait = 0 if found and model.gaussian else int((growth - 1) * weight)
    window = history.window
    if not (old and old.probe and model.probe):
        window = empty_window(len(model.probe.basis) if model.probe else 0)
    credit = replace(history.credit, due=history.rows + len(rows) + wait)
    return replace(history, model=model, window=window, level=None, credit=credit, holding=0)


def _reviewed(history: History, rows: Floats, settings: Settings, plan: Plan) -> History:
    fresh = history.model is not None and history.model.probe is not None
    history = reviewed(history, rows, settings, plan)
    return _held_if_due(scanned(history, rows, settings, plan, probing=fresh), plan)


def _advanced(
    history: History, rows: Floats, settings: Settings, plan: Plan, reviewed: int, probing: bool
) -> tuple[History, int]:
    """Scan rows until the round is full or a block jumps, and then close the round."""
    model, credit, record = history.model, history.credit, history.record
    assert model is not None
    old = history.round or Round(
        0, new_sums(FIRST_CLUSTER + len(model.clusters), model.codes, history.level)
    )
    length = max(int(GROWTH * record.ledger.weight), 1)
    length = max(length + -length % plan.block, reviewed, old.rows + 1)
    rows = frozen(rows[: length - old.rows])
    sums = copied(old.sums) if history.round else old.sums
    watch = model.watch
    if not _affords(credit.jumps, FULL_CREDIT.jumps, model.gaussian):
        watch = watch._replace(limit=np.inf)
    groups = scan(
        rows, plan.block, history.rows, old.rows, settings.rate, model.filters, watch, sums
    )
    taken = rows[: len(groups)]
    picks = pick(
        record.cutoff, plan.sample, taken, groups, history.rows, settings.secret, settings.rate
    )
    current = Round(old.rows + len(taken), sums, old.picks + picks, old.moments, old.projections)
    if model.probe and probing:
        most = max(_probed_rows(history, length, settings, plan) - old.rows, 0)
        current = _probed(current, history, taken[:most], groups, plan)
    jumped = len(taken) < len(rows)
    if not jumped and current.rows < length:
        return replace(history, round=current), len(taken)
    earned = current.rows / plan.searched
    credit = Credit(
        min(credit.reviews + earned / REVIEW_PRICE, FULL_CREDIT.reviews),
        min(credit.jumps + earned / JUMP_PRICE, FULL_CREDIT.jumps) - jumped,
        history.rows if jumped and not reviewed else credit.due,
    )
    history = replace(history, round=current if current.rows else None, credit=credit)
    history = close(history, settings, plan)
    return replace(history, level=None) if jumped else history, len(taken)


def _affords(credit: float, full: float, gaussian: bool) -> bool:
    return credit >= 1 - DEBT * full * gaussian


def _held_if_due(history: History, plan: Plan) -> History:
    credit, gaussian = history.credit, bool(history.model and history.model.gaussian)
    if history.rows < credit.due or not _affords(credit.reviews, FULL_CREDIT.reviews, gaussian):
        return history
    return _holding(replace(history, credit=replace(credit, reviews=credit.reviews - 1)), plan)


def _holding(history: History, plan: Plan) -> History:
    """Hold as many rows as the memory that is free now allows."""
    ledger, clusters = history.record.ledger, len(history.model.clusters) if history.model else 0
    free = plan.vectors - len(ledger) * (2 + (ledger.present.shape[1] > 1)) - 2 * clusters
    held = min(free, plan.held, plan.searched + plan.block)
    return replace(history, holding=max(held - held % plan.block, plan.block))


def _probed_rows(history: History, length: int, settings: Settings, plan: Plan) -> int:
    """How many of a round's first rows feed the probe.

    Outliers that matter raise an eigenvalue by about 2 epsilon, which d / (2 epsilon)^2 rows
    resolve. All rows are probed while the stream is within some multiples of that. Before then
    sampling noise outweighs such outliers; after it, a small share keeps watch.
    """
    assert history.model is not None
    assert history.model.probe is not None
    needed = len(history.model.units.unit) / (2 * max(settings.epsilon, 1e-4)) ** 2
    early, late, watched = PROBED
    rows = watched * length
    if history.model.probe.set_aside.any():
        rows = max(needed, plan.window / 2)
    if early * needed <= history.record.ledger.weight + length <= late * needed:
        rows = length
    return int(rows) + -int(rows) % plan.block


def _probed(current: Round, history: History, rows: Floats, groups: Integers, plan: Plan) -> Round:
    model, moments, projections = history.model, current.moments, current.projections
    assert model is not None
    assert model.probe is not None
    for start in range(0, len(rows), plan.block):
        block = blanked(rows[start : start + plan.block], model.codes)
        points = model.units.points(block[groups[start : start + len(block)] == BULK])
        if len(points):
            along = points @ model.probe.basis.T
            if moments is None or moments.rows < plan.window / 2:
                projections += (along,)
            new = moments_of(points, along)
            moments = moments + new if moments else new
    return replace(current, moments=moments, projections=projections)
