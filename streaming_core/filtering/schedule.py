"""When to close a round, to review and to probe. The rows earn a credit that pays for it.

So no data, honest or hostile, can make the steady cost of a row much more than that of the scan.
What a late review misses, the backstop answers for.
"""

from dataclasses import replace

from streaming_core.filtering.model import Model
from streaming_core.filtering.review import EARLIER
from streaming_core.filtering.scan import KEPT, ROWS
from streaming_core.record.history import Credit, History
from streaming_core.record.plan import Plan

GROWTH = 1 / 2  # a round's length over the weight before it; half of that while the probe is busy
# Of the stream between reviews: if the probe shows excess variance; while a probe would be busy,
# were the scale given; and otherwise.
REVIEW_GROWTH = (1.5, 3, 16)
REVIEW_PRICE, JUMP_PRICE = 192, 12  # in stretches of the length that a review searches
FULL_CREDIT = Credit(reviews=2, jumps=8, due=0, last=0)
NEVER = 2**53  # rows: with the scale given, the probe says when to look again
FAINT = 16  # rows of a cluster
DEBT = 25  # times the full credit. Sound Gaussian rows never jump, so their alarms are trusted.
PROBED = (0.7, 7.0)  # times the rows needed: while the stream is this long, all rows are probed
WATCHED = 1 / 64  # of the rows after that


def _needed(model: Model, epsilon: float) -> float:
    """Outliers that matter raise an eigenvalue by about 2 epsilon; this many rows resolve that.

    In a shorter stream, sampling noise outweighs such outliers.
    """
    return len(model.units.unit) / (2 * max(epsilon, 1e-4)) ** 2


def round_rows(model: Model, weight: float, epsilon: float, plan: Plan) -> tuple[int, int]:
    """How long the round after `weight` is, and how many of its first rows feed the probe."""
    length, probed, needed = GROWTH * weight, 0.0, _needed(model, epsilon)
    if model.probe and weight + length >= PROBED[0] * needed:
        if weight <= PROBED[1] * needed:
            length = probed = length / 2
        elif model.probe.set_aside.any():
            length, probed = length / 2, max(PROBED[1] * needed / 2, plan.window / 2)
        else:
            probed = min(WATCHED * length, plan.window / 2)
    whole, part = (int(rows) + -int(rows) % plan.block for rows in (max(length, 1), probed))
    return whole, part


def may_jump(credit: Credit, model: Model) -> bool:
    return credit.jumps >= 1 - DEBT * FULL_CREDIT.jumps * model.gaussian


def after_round(credit: Credit, rows: int, jumped: bool, plan: Plan) -> Credit:
    earned = rows / plan.searched
    return replace(
        credit,
        reviews=min(credit.reviews + earned / REVIEW_PRICE, FULL_CREDIT.reviews),
        jumps=min(credit.jumps + earned / JUMP_PRICE, FULL_CREDIT.jumps) - jumped,
    )


def wait(old: Model | None, new: Model, weight: float, epsilon: float) -> int:
    """Rows until the next review. A new cluster that the search only just saw suggests others."""
    if (
        new.gaussian
        and len(new.clusters) > (len(old.clusters) if old else 0)
        and new.clusters.rows.min() < FAINT
    ):
        return 0
    subtle = new.gaussian and 1 / 8 <= weight / _needed(new, epsilon) <= PROBED[1]
    return NEVER if new.probe else int((REVIEW_GROWTH[1 if subtle else 2] - 1) * weight)


def held_if_due(history: History, plan: Plan) -> History:
    """The history, holding rows for a review if one is called for and can be paid.

    Besides the plan, excess variance calls for one, and so does a bulk that is no majority.
    """
    credit, model = history.credit, history.model
    assert model is not None
    suspect = model.probe is not None and model.probe.set_aside.any()
    due = history.rows >= credit.due
    due |= bool(suspect and history.rows >= REVIEW_GROWTH[0] * credit.last + plan.held)
    due |= bool(history.level is not None and 2 * history.level[KEPT] < history.level[ROWS])
    if not due or credit.reviews < 1 - DEBT * FULL_CREDIT.reviews * model.gaussian:
        return history
    return holding(replace(history, credit=replace(credit, reviews=credit.reviews - 1)), plan)


def holding(history: History, plan: Plan) -> History:
    """Hold as many rows as the memory that is free now allows, and as a review has room for."""
    ledger, clusters = history.record.ledger, len(history.model.clusters) if history.model else 0
    free = plan.vectors - len(ledger) * (2 + (ledger.present.shape[1] > 1)) - 2 * clusters
    held = min(free, int(plan.searched / (1 + EARLIER)))
    return replace(history, holding=max(held - held % plan.block, plan.block))
