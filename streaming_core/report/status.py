"""What is worth an alert: the newest rows, judged by the stream's own usual variation."""

import numpy as np

from streaming_core.arrays import Floats, Integers, Mask
from streaming_core.filtering import scan
from streaming_core.numerics.codes import blanked
from streaming_core.numerics.compiling import frozen
from streaming_core.numerics.covariance import unit_rows, widest
from streaming_core.numerics.location import quantile
from streaming_core.numerics.tail import MOST_OUTLIERS, budget_for
from streaming_core.numerics.units import learn_units, sorted_columns
from streaming_core.record.state import State, pending_rows
from streaming_core.results import Status
from streaming_core.selection.verdict import Outcome, Verdict

WARM = (100, 2)  # rows, and rows for each dimension, before subtle outliers can show
SHIFT_ROWS = (8, 100)  # the fewest and the most of the newest rows that can show a shift
MOST = 0.65  # share of the recent rows that must lie beyond...
USUAL = 0.955  # ...this share of the stream's
AIMED = 1.5  # times that distance, along a direction that the recent rows chose
SILENCE = 100  # readings that a column must have missed, at its own rate, to be dead
MODE_GAP = 2.5  # ratio of distances across the empty stretch before a mode
MODE_DISTANCE = 8.0  # in the other rows' widest deviations


def status(state: State, outcome: Outcome, shifted: bool, crowded: bool, dead: bool) -> Status:
    """`crowded`: a mode stands far apart, or the newest rows hold too many outliers."""
    rows, dim = outcome.counted.weight + outcome.dropped.weight, len(outcome.mean)
    if dead or 2 * state.flags.count(1) > len(state.flags):
        return "skipping"
    if shifted:
        return "shifted"
    if crowded or outcome.outlying + coded_share(outcome) > budget_for(
        state.settings.epsilon, rows
    ):
        return "overrun"
    if state.settings.scale is not None and not outcome.given:
        return "scale_mismatch"
    return "warming_up" if rows < max(WARM[0], WARM[1] * dim) else "ok"


def coded_share(outcome: Outcome) -> float:
    """The share of the rows that have a code, in the column that has most."""
    cells = outcome.coded.weights.sum(axis=0).max()
    return float(cells / (outcome.counted.weight + outcome.dropped.weight))


def outlier_share(verdict: Verdict, rows: Floats) -> float:
    kept = scan.assign(frozen(rows), verdict.filters) == scan.BULK
    coded = np.isfinite(rows[kept]) & np.isnan(blanked(rows[kept], verdict.filters.codes))
    return float((np.count_nonzero(~kept) + coded.sum(axis=0).max()) / len(rows))


def has_shifted(verdict: Verdict, recent: Floats) -> bool:
    """Whether most of the newest rows lie further out than nearly all of the stream's."""
    evidence, recent = verdict.evidence, recent[-SHIFT_ROWS[1] :]
    if len(recent) < SHIFT_ROWS[0]:
        return False
    centre = evidence.units.points(verdict.outcome.mean[None])
    points, usual = evidence.units.points(recent) - centre, evidence.rows[verdict.inliers] - centre
    lengths = np.vecdot(usual, usual)
    longest = max(float(quantile(lengths, USUAL)) * (1 + 10 / len(usual)), 1)
    if quantile(np.vecdot(points, points), 1 - MOST) > longest:
        return True
    # In many dimensions a shift hardly shows in a length. Half of the rows aim, and half test.
    toward = unit_rows(quantile(points[::2].T.copy())[None])[0]
    furthest = max(AIMED * float(quantile(usual @ toward, USUAL)), 1)
    return bool(quantile(points[1::2] @ toward, 1 - MOST) > furthest)


def far_mode(verdict: Verdict, rng: np.random.Generator) -> Mask | None:
    """The sampled rows of a group that is counted in for its size, but stands far apart."""
    evidence, which = verdict.evidence, np.flatnonzero(verdict.inliers)
    points = evidence.rows[which] * evidence.units.to_common
    points -= quantile(points[:64].T.copy())
    along = points @ widest(points, rng).basis[0]
    least, most = int(evidence.budget * len(which) / 2) + 1, int(MOST_OUTLIERS * len(which))
    for distances in np.abs(along - quantile(along)), np.sqrt(np.vecdot(points, points)):
        far, step = -np.sort(-distances), len(which) // 100 + 1
        gaps = far[least - 1 : most] / (far[least - 1 + step :][: max(most - least + 1, 0)] + 1e-20)
        if not gaps.max(initial=0) >= MODE_GAP:
            continue
        members = distances >= far[least - 1 + gaps.argmax()] / MODE_GAP**0.5
        if distances[members].min() < quantile(distances[members]) / MODE_GAP:  # a tail, no mode
            continue
        rest = evidence.sample.rows[which[~members]]
        units = learn_units(rest, sorted_columns(rest[:256]), evidence.budget)
        spread = max(widest(units.points(rest) * units.to_common, rng).variance[0] ** 0.5, 1)
        theirs = units.points(evidence.sample.rows[which[members]]) * units.to_common
        if quantile(np.sqrt(np.vecdot(theirs, theirs))) > MODE_DISTANCE * spread:
            return np.isin(np.arange(len(verdict.inliers)), which[members])
    return None


def dead_columns(state: State) -> Integers:
    """The columns that had readings, and have now missed many at their own usual rate."""
    if state.silent is None or state.history is None or state.silent.max() < SILENCE:
        return np.empty(0, np.intp)
    ledger, done = state.history.record.ledger, state.history.round
    rows = ledger.weight + len(pending := pending_rows(state))
    readings = ledger.cells.sum(axis=0) + np.isfinite(pending).sum(axis=0)
    for scalars, vectors in zip(*done.sums[:2], strict=True) if done else ():
        readings += scalars[scan.WHOLE] + vectors[scan.PRESENT] if scalars[scan.WEIGHT] else 0
        rows += scalars[scan.WEIGHT]
    # The weight that the rows from before each silence have left.
    ageing = state.settings.rate
    before = rows * 0.5 ** (state.silent * ageing) if ageing else rows - state.silent
    rate = np.minimum(readings / np.maximum(before, 1e-40), 1)
    return np.flatnonzero(state.silent * rate >= SILENCE)
