"""All that is kept of the rows scanned so far, and how a round joins it."""

from dataclasses import dataclass, replace

import numpy as np

from streaming_core.arrays import Floats
from streaming_core.frame import learned_frame, thinned
from streaming_core.ledger import LEAST_WEIGHT, Ledger, empty_ledger, pool
from streaming_core.model import Model, advance
from streaming_core.numerics.location import quantile
from streaming_core.plan import Plan
from streaming_core.sample import Sample, empty_sample, joined, pick
from streaming_core.scan import BULK, FAR_GROUPS, Split, Sums
from streaming_core.settings import Settings
from streaming_core.subspace import Window

GROWTH = 1 / 4  # a round's length over the weight before it
MOST_ALARMS = 32.0  # reviews that jumps in the mean may call in quick succession
ALARMS_PER_BLOCK = 1 / 64  # the lasting rate: a review costs about as much as that many blocks
POOLED = 0.75  # of its cap: what a full ledger is cut to
POOLING_ROWS = 33  # enough for the rough units that pooling needs


@dataclass(frozen=True, eq=False)
class Round:
    """The open round."""

    rows: int
    sums: Sums
    picks: tuple[Sample, ...]  # their owners are the scan's groups


@dataclass(frozen=True, eq=False)
class History:
    rows: int
    rounds: int
    ledger: Ledger
    sample: Sample
    window: Window
    model: Model
    round: Round | None
    reviewed_at: int  # rows
    alarms: float  # reviews that jumps may still call


def begin(model: Model) -> History:
    dim = len(model.frame.unit)
    return History(
        0, 0, empty_ledger(dim), empty_sample(dim), Window(), model, None, 0, MOST_ALARMS
    )


def added(history: History, rows: Floats, split: Split, settings: Settings, plan: Plan) -> History:
    """The history with a split block added to its open round."""
    old, window = history.round, history.window
    picks = pick(history.sample, plan.sample, rows, split.groups, history.rows, settings)
    if old is None:
        current = Round(len(rows), split.sums, picks)
    else:
        sums = old.sums.then(split.sums, settings.decay(len(rows)))
        current = Round(old.rows + len(rows), sums, old.picks + picks)
    # A short stream may show its excess variance only at its end, and then needs all of its rows.
    if split.projections is not None and (
        history.rows < plan.window or history.model.set_aside.any()
    ):
        window = window.extended(split.projections.T[split.groups == BULK], plan.window)
    return History(
        history.rows + len(rows),
        history.rounds,
        history.ledger,
        history.sample,
        window,
        history.model,
        current,
        history.reviewed_at,
        min(history.alarms + ALARMS_PER_BLOCK, MOST_ALARMS),
    )


def close(history: History, settings: Settings, plan: Plan) -> History:
    """Enter the open round in the ledger, and learn from it for the next."""
    return within_caps(entered(history, settings, plan), plan)


def entered(history: History, settings: Settings, plan: Plan) -> History:
    """`close`, but the ledger may be left past its cap."""
    if (done := history.round) is None:
        return history
    old, weights = history.model, done.sums.weights
    means, used = done.sums.means(old.frame), weights > 0
    entries = Ledger(
        np.maximum(weights[used], LEAST_WEIGHT), means[used], np.flatnonzero(used) == BULK
    )
    home = len(history.ledger) + np.cumsum(used) - 1  # each group's ledger entry
    picks = [replace(some, owners=home[some.owners]) for some in done.picks]
    memory = min(max(GROWTH * history.ledger.weight / 2, old.probe.evidence / 3), plan.probed_rows)
    model = advance(
        old, weights[:-FAR_GROUPS], means[:-FAR_GROUPS], done.sums.moments, memory, plan
    )
    window = history.window.rehomed(np.arange(len(history.ledger) + 1))
    return replace(
        history,
        rounds=history.rounds + 1,
        ledger=history.ledger.aged(settings.decay(done.rows)) + entries,
        sample=joined([history.sample, *picks], plan.sample),
        window=window.turned(old.probe.basis, model.probe.basis),
        model=model,
        round=None,
    )


def within_caps(history: History, plan: Plan) -> History:
    """The history, with its ledger pooled if it is past its cap."""
    if len(history.ledger) <= plan.ledger:
        return history
    frame = learned_frame(rows := thinned(history.sample.rows, POOLING_ROWS))
    typical = max(float(quantile(np.linalg.norm(frame.judged(rows), axis=1))), 1.0)
    points = frame.judged(history.ledger.means) / typical
    ledger, home = pool(history.ledger, points, int(POOLED * plan.ledger))
    sample = replace(history.sample, owners=home[history.sample.owners])
    return replace(history, ledger=ledger, sample=sample, window=history.window.rehomed(home))
