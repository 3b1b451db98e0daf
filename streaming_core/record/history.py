"""All that is kept of the rows scanned so far, and how a round joins it."""

from dataclasses import dataclass, replace

import numpy as np

from streaming_core.arrays import Floats
from streaming_core.filtering import scan
from streaming_core.filtering.model import Model, advance, recentred
from streaming_core.filtering.probe import Moments
from streaming_core.numerics.tail import MOST_OUTLIERS
from streaming_core.numerics.units import FLOAT64, finite, learn_units, sorted_columns
from streaming_core.record.coded import Coded, none_coded
from streaming_core.record.ledger import LEAST_WEIGHT, Ledger, empty_ledger, homes
from streaming_core.record.plan import Plan
from streaming_core.record.sample import Sample, empty_sample, joined
from streaming_core.record.window import Window
from streaming_core.settings import Settings

POOLED = 0.7  # of its cap: what a full ledger is cut to
POOLING_ROWS = 33  # enough for the rough units that pooling needs


@dataclass(frozen=True, eq=False)
class Record:
    """The users' data: what the closed rounds held."""

    rows: int
    rounds: int
    ledger: Ledger
    coded: Coded
    sample: Sample

    @property
    def cutoff(self) -> float:
        """Every row with a key up to this is in the sample."""
        return float(self.sample.keys[-1]) if len(self.sample) < self.rows else np.inf


@dataclass(frozen=True, eq=False)
class Round:
    """The open round."""

    rows: int
    sums: scan.Sums
    picks: tuple[Sample, ...] = ()  # their owners are the scan's groups
    moments: Moments | None = None
    projections: tuple[Floats, ...] = ()


@dataclass(frozen=True)
class Credit:
    """What the rows have earned: searching can never cost much more than the scan."""

    reviews: float
    jumps: float
    due: int  # the row count at which the next review is called for
    last: int  # and that of the last one


@dataclass(frozen=True, eq=False)
class History:
    record: Record
    model: Model | None  # None until the first review
    window: Window
    round: Round | None
    level: Floats | None  # of the blocks since the last jump
    credit: Credit
    holding: int  # how many rows to hold for a review; 0 if none is wanted

    @property
    def rows(self) -> int:
        return self.record.rows + (self.round.rows if self.round else 0)


def empty_record(dim: int) -> Record:
    return Record(0, 0, empty_ledger(dim), none_coded(dim), empty_sample(dim))


def new_sums(groups: int, codes: Floats, level: Floats | None) -> scan.Sums:
    layers, dim = codes.shape
    coded = np.zeros((layers, 3, dim))
    coded[:, 1] = np.inf
    level = np.zeros(4 + dim) if level is None else level.copy()
    return scan.Sums(np.zeros((groups, 5)), np.empty((groups, 4, dim)), coded, level)


def copied(sums: scan.Sums) -> scan.Sums:
    """The scan adds in place, but a state never changes."""
    vectors = np.empty_like(sums.vectors)
    for group in np.flatnonzero(sums.scalars[:, scan.WEIGHT]).tolist():
        vectors[group] = sums.vectors[group]
    return scan.Sums(sums.scalars.copy(), vectors, sums.coded.copy(), sums.level.copy())


def entries_of(sums: scan.Sums, ageing: float) -> Ledger:
    """An entry for each group that holds a row."""
    used = np.flatnonzero(sums.scalars[:, scan.WEIGHT])
    scalars, vectors = sums.scalars[used], sums.vectors[used]
    weights, whole, gains = (scalars[:, [at]] for at in (scan.WEIGHT, scan.WHOLE, scan.GAIN))
    present = whole if (whole == weights).all() else whole + vectors[:, scan.PRESENT]
    # Only rows that differ by more than a float can hold overflow, and they are garbage together.
    steps = np.fmin(vectors[:, scan.TOTAL] / present, FLOAT64.max)
    variances = np.maximum(vectors[:, scan.SQUARES] / present - steps**2, 0)
    means = finite((vectors[:, scan.ANCHOR] + steps) / gains)
    spreads = np.fmin(np.sqrt(variances) / gains, FLOAT64.max)
    if present is not whole:
        means[present == 0], spreads[present == 0] = np.nan, 0
    spans = scalars[:, [scan.FIRST, scan.LAST]].astype(np.int64)
    return Ledger(weights[:, 0], means, spreads, present, used == scan.BULK, spans).aged(ageing)


def entered(record: Record, done: Round, codes: Floats, settings: Settings, plan: Plan) -> Record:
    decay, weights = settings.decay(done.rows), done.sums.scalars[:, scan.WEIGHT]
    entries = entries_of(done.sums, ageing := settings.decay(done.rows - 1))
    home = len(record.ledger) + np.cumsum(weights > 0) - 1  # each group's ledger entry
    picks = [replace(some, owners=home[some.owners]) for some in done.picks]
    counts, first, last = done.sums.coded.transpose(1, 0, 2)
    return Record(
        record.rows + done.rows,
        record.rounds + 1,
        record.ledger.aged(decay) + entries,
        replace(record.coded, weights=record.coded.weights * decay)
        + Coded(codes, counts * ageing, first, last),
        joined([record.sample, *picks], plan.sample) if picks else record.sample,
    )


def close(history: History, settings: Settings, plan: Plan) -> History:
    """Enter the open round in the record, and learn from it for the next."""
    done, old = history.round, history.model
    if done is None or old is None:
        return history
    record = entered(history.record, done, old.codes, settings, plan)
    weights = done.sums.scalars[:, scan.WEIGHT]
    home = len(history.record.ledger) + np.cumsum(weights > 0) - 1
    weights = weights * settings.decay(done.rows - 1)
    caught = np.maximum(weights[scan.FIRST_CLUSTER :], LEAST_WEIGHT)
    means = record.ledger.means[home[scan.FIRST_CLUSTER :]]
    model = advance(old, caught, means, float(weights.sum()), done.moments, plan.clusters)
    level = done.sums.level.copy()
    if weights[scan.BULK]:
        bulk = record.ledger[home[:1]].points(old.units)[0]
        model = recentred(model, bulk, float(weights[scan.BULK]))
        level[4:] -= level[scan.KEPT] * old.units.points(model.units.origin[None])[0]
    window = history.window
    if old.probe and model.probe and done.moments:
        along = np.concatenate(done.projections)
        owners = np.full(len(along), home[scan.BULK], np.int16)
        window = window.joined(Window(along - along.mean(axis=0), owners), plan.window)
        window = window.turned(old.probe.basis, model.probe.basis)
    history = replace(history, record=record, model=model, window=window, round=None, level=level)
    return within_caps(history, plan)


def within_caps(history: History, plan: Plan) -> History:
    """The history, with its ledger pooled if it is past its cap."""
    record = history.record
    if len(record.ledger) <= plan.ledger:
        return history
    rows = record.sample.rows[:POOLING_ROWS]
    units = learn_units(rows, sorted_columns(rows), MOST_OUTLIERS)
    clusters = len(history.model.clusters) if history.model else 0
    size = clusters + int(POOLED * (plan.ledger - clusters))
    home = homes(record.ledger, units, size)
    sample = replace(record.sample, owners=home[record.sample.owners])
    record = replace(record, ledger=record.ledger.pooled(home), sample=sample)
    return replace(history, record=record, window=history.window.rehomed(home))
