"""Which rows count toward the mean.

Every stream is judged by the tail rule. One that fits the paper's model is then held to it, and
gets stage 2. The backstop answers for outliers that the scan left among inliers.
"""

from dataclasses import dataclass, replace

import numpy as np

from streaming_core.arrays import Floats, Mask
from streaming_core.filtering.filters import (
    Filters,
    busy,
    consolidate,
    cut_half_way,
    cutting,
    shared_out,
    weight_function,
)
from streaming_core.numerics.covariance import Covariance
from streaming_core.numerics.tail import budget_for
from streaming_core.record.coded import Coded
from streaming_core.record.history import History
from streaming_core.record.ledger import Ledger
from streaming_core.record.plan import MOST_CLUSTERS
from streaming_core.selection import backstop, cells, stage_two
from streaming_core.selection.any_shape import Cuts, cut_tails
from streaming_core.selection.evidence import Evidence, gather, measured_columns
from streaming_core.selection.gaussian import Fit, under_given_scale, under_learned_scale
from streaming_core.settings import Settings


@dataclass(frozen=True, eq=False)
class Outcome:
    """The estimate, and what went into it."""

    mean: Floats
    counted: Ledger  # one entry: every cell that counts
    dropped: Ledger
    coded: Coded  # the codes that are left out
    discounted: float  # share of the rows
    outlying: float  # the part of that which is outliers, and not rows that arrived with them
    gaussian: bool
    given: bool  # the user's scale holds

    @property
    def spread(self) -> Floats:
        """The deviation of each column's counted cells; NaN if it has none."""
        return np.where(np.isnan(self.mean), np.nan, self.counted.spreads[0])


@dataclass(frozen=True, eq=False)
class Verdict:
    """An outcome with its grounds. Directions and points are in the evidence's units."""

    outcome: Outcome
    evidence: Evidence
    inliers: Mask  # (s,): sampled rows
    missed: Mask  # (s,): outliers that the backstop answered for
    filters: Filters  # the weight function that this amounts to
    covariance: Covariance  # of the inliers
    set_aside: Floats  # (r, d): a basis of V
    noise: Floats  # (k, d): what the backstop adds to the estimate's


def judge(history: History, settings: Settings) -> Verdict:
    """Judge a history that has no open round: in the given scale, unless the rows contradict it."""
    record, epsilon = history.record, settings.epsilon
    columns, rng = measured_columns(record.sample), np.random.default_rng(settings.seed)
    budget = budget_for(epsilon, record.ledger.weight)
    record, rare, plain = cells.before_judging(record, columns, budget)
    columns = measured_columns(record.sample) if plain.any() else columns
    for scale in [None] if settings.scale is None else [settings.scale, None]:
        cuts = cut_tails(gather(record.ledger, record.sample, columns, epsilon, scale), rng)
        evidence, innocent = cuts.evidence, cuts.innocent[: len(record.sample)]
        votes = np.bincount(evidence.owners, 1 - 2.0 * innocent, len(record.ledger))
        kept = cuts.innocent[len(innocent) :] & (votes <= 0)
        lengths = evidence.lengths[len(innocent) :]
        kept = kept if kept.any() else lengths <= 2 * lengths.min()  # the backstop does the rest
        held_to_model = under_learned_scale if scale is None else under_given_scale
        if fit := held_to_model(evidence, kept, innocent, rng):
            break
    shares = record.ledger.weights / record.ledger.weight
    if fit:  # an independent draw needs no stand-in if its round is dropped
        kept, innocent = fit.kept, innocent & fit.kept[evidence.owners]
    innocent = innocent if innocent.any() else ~innocent
    move, noise, missed = backstop.correction(cuts, kept, innocent)
    outlying = float(shares @ (fit.apart if fit else ~kept)) + missed
    coded, restored = cells.after_judging(
        record.coded, rare, plain, history.record.sample.rows, innocent
    )
    values = coded.values
    counted = record.ledger.total(kept)
    mean = evidence.units.points(counted.means)[0] + move
    filters = (
        _gaussian_filters(cuts, fit, mean, values, bool(missed)) if fit else _filters(cuts, values)
    )
    aside = noise[:0]
    if fit and scale is not None and history.model and (probe := history.model.probe):
        left = max(epsilon - 0.8 * outlying, 0)  # filters take a few inliers too
        step = stage_two.correction(evidence, kept, mean, probe, history.window, left)
        move, aside = move + step, probe.basis[probe.set_aside & step.any()]
    if len(values):
        counted = (counted + restored).total()
    outcome = Outcome(
        replace(evidence.units, origin=counted.means[0]).rows(move),
        counted,
        record.ledger[~kept],
        coded,
        max(float(shares @ ~kept) + missed, 0.0),
        max(outlying, 0.0),
        gaussian=bool(fit),
        given=scale is not None,
    )
    covariance, late = fit.covariance if fit else cuts.covariance, kept[evidence.owners] & ~innocent
    return Verdict(
        outcome, evidence, innocent, late & bool(missed), filters, covariance, aside, noise
    )


def _filters(cuts: Cuts, codes: Floats) -> Filters:
    gate, owners = (0.0, cuts.reach**2), np.arange(len(cuts.directions))
    return weight_function(cuts.evidence.units, codes, gate, cuts.directions, owners)


def _gaussian_filters(cuts: Cuts, fit: Fit, mean: Floats, codes: Floats, missed: bool) -> Filters:
    """A U_t for the entries that were set apart, about the estimate.

    A filter whose rows were readmitted is retired, and a burst that filled its own rounds gets one.
    """
    ledger, units = cuts.evidence.ledger[fit.apart], cuts.evidence.units.moved(mean)
    offsets = ledger.points(units)
    # In high dimension the mean of a few rows is mostly their noise.
    squares = np.vecdot(offsets, offsets)
    real = (squares > 2 * ledger.widths(units) / np.maximum(ledger.weights - 1, 1)) & (
        ledger.weights > 1
    )
    shares = ledger.weights / cuts.evidence.ledger.weight
    clusters = cut_half_way(units.rows(offsets), ledger.weights, shares)
    clusters = consolidate(clusters[real], units, fit.covariance, MOST_CLUSTERS)
    directions = cutting(
        clusters, units, fit.covariance, noisy=True, given=not len(fit.covariance.basis)
    )
    directions = directions[busy(clusters, directions, fit.covariance)]
    directions = np.vstack([directions, cuts.directions]) if missed else directions
    owners = shared_out(np.vecdot(fit.covariance.power(directions, 1), directions))
    return weight_function(units, codes, fit.gate, directions, owners)
