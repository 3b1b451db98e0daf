"""The lenient trial of ledger entries, which assumes nothing of the data's shape.

An entry is compared with the sampled rows along the line from the centre to it. Skew, long tails
and many modes are all ordinary; only a group that stands well apart from all of them is dropped.
"""

import math
from dataclasses import dataclass

import numpy as np

from streaming_core.arrays import Floats, Integers, Mask
from streaming_core.filtering import SAME_CLUSTER
from streaming_core.frame import Frame
from streaming_core.ledger import Ledger, shares_of
from streaming_core.numerics.location import TRIM, core, gap, quantile, weighted_quantile
from streaming_core.probe import LEAST_VARIANCE, measure

APART = 6.0  # deviations along the entry's own direction
FAR = 12.0  # deviations: this far, and long, it is dropped even where epsilon is spent
TAIL_END = 300.0  # deviations: no tail of honest rows is followed further
NOT_TINY = 0.75  # of a typical row's length; a nearer entry may be a topic that few rows share
TIGHT = 0.2  # of that length
LONG = 2.1  # of a typical row's length
ODD = 2.5  # of a typical row's length once whitened: off the data's own subspace
SHORTEST = 3.0  # units; more than a few flags in sparse columns add up to
FEWEST_SOUND = 0.58  # share of the rows, with 40% outliers and some luck
MARGIN = 1.5  # on epsilon: an entry outranked by this much weight must be honest
DISTINCT = 2.0  # times the distance of such an entry
FEWEST_PAST_GAP = 10  # sampled rows, and their least number for each one in the gap
ABSURD = (4.0, 50.0)  # a row's length: in typical lengths, and in widths of their upper spread


@dataclass(frozen=True, eq=False)
class Evidence:
    """The ledger and the sample in one frame."""

    frame: Frame
    ledger: Ledger
    entries: Floats  # (e, d)
    rows: Floats  # (s, d)
    owners: Integers  # (s,)


@dataclass(frozen=True, eq=False)
class Finding:
    kept: Mask  # (e,)
    distances: Floats  # (e,), in deviations
    reach: float  # the length, from the centre, past which a row is absurd


def _tightest_half(entries: Floats, weights: Floats) -> Mask:
    wide = entries.astype(np.float64)
    gram = wide @ wide.T
    apart = gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
    reach = weighted_quantile(apart, weights, 0.5)
    half: Mask = apart[reach.argmin()] <= reach.min()
    return half


def try_entries(evidence: Evidence, basis: Floats, epsilon: float) -> Finding:
    """Judge from the tightest half of the weight, then again from all that this acquitted."""
    weights = evidence.ledger.weights
    # An entry is plausible unless it is far outside most rows. The origin is their median.
    most = ABSURD[0] * float(quantile(np.linalg.norm(evidence.rows, axis=1), FEWEST_SOUND))
    lengths = np.linalg.norm(evidence.entries, axis=1)
    plausible = lengths <= max(most, SHORTEST, lengths.min())
    kept = _tightest_half(evidence.entries, weights) & plausible
    kept = kept if kept.any() else plausible
    for _ in range(2):
        finding = _try_from(kept, evidence, basis, epsilon)
        if weights[finding.kept].sum() <= weights.sum() / 2:  # outliers are never the majority
            return Finding(finding.kept | plausible, finding.distances, max(most, finding.reach))
        if (finding.kept == kept).all():
            break
        kept = finding.kept
    return finding


def _try_from(kept: Mask, evidence: Evidence, basis: Floats, epsilon: float) -> Finding:
    weights = evidence.ledger.weights
    centre = shares_of(weights, kept).astype(np.float32) @ evidence.entries
    offsets, rows = evidence.entries - centre, evidence.rows - centre
    lengths = np.sqrt(np.vecdot(rows, rows))
    radius = float(quantile(lengths))
    usual = (kept & evidence.ledger.bulk)[evidence.owners]
    usual = usual if usual.any() else lengths <= radius
    caution = 1 + 10 / len(rows)  # a MAD of few rows can be far too small
    # In high dimension the mean of a few honest rows is far off too; that part is no evidence.
    squares = np.vecdot(offsets, offsets)
    real = np.maximum(1 - radius**2 / np.maximum(weights, 1) / (squares + 1e-20), 0)
    size = np.sqrt(squares * real)
    signal = offsets * real.astype(np.float32)[:, None]

    def beyond_honest(values: Floats, times: float) -> Mask:
        honest = weighted_quantile(values, weights, max(1 - MARGIN * epsilon, 0.55))
        return values > times * honest

    distances, apart = size.copy(), np.zeros(len(size), bool)
    tried = size > 0.75 * SHORTEST  # the others cannot be found guilty
    shares = weights[tried] / weights.sum()
    given = evidence.frame.given
    distances[tried], apart[tried] = _stand(offsets[tried], signal[tried], shares, rows, given)
    aloof = apart & (distances > APART * caution)
    guilty = aloof & beyond_honest(distances, DISTINCT) & (size > NOT_TINY * radius)
    aloof[aloof] = _repeated(offsets[aloof], rows, weights[aloof] / weights.sum(), radius)
    if weights[aloof].sum() <= most_outliers(epsilon, weights.sum()) * weights.sum():
        guilty |= aloof
    if not given and tried.any():
        spread = measure(basis, rows[usual])
        odd = spread.lengths(offsets) * np.sqrt(real) / (quantile(spread.lengths(rows)) + 1e-20)
        tried &= (odd > ODD) & beyond_honest(odd, ODD) & (distances > TRIM)
        directions, shares = spread.power(offsets[tried], -1), weights[tried] / weights.sum()
        across, parted = _stand(directions, signal[tried], shares, rows, given)
        guilty[tried] |= (across > FAR * caution) & parted
    guilty[guilty] = ~_too_many(offsets[guilty], weights[guilty], weights.sum(), epsilon)
    guilty |= apart & (distances > FAR * caution) & (size > LONG * radius)
    guilty &= size > SHORTEST
    # Wild rows on all sides have a mean that looks sound; the sample shows what they are.
    reach = caution * _longest(lengths, lengths[usual], evidence.frame.has_sparse)
    guilty |= np.bincount(evidence.owners, np.where(lengths > reach, 1, -1), len(weights)) > 0
    return Finding(~guilty, distances, reach)


def _longest(lengths: Floats, usual: Floats, flags: bool) -> float:
    """The length past which a row is absurd: beyond any tail of the `usual` ones, or a gap."""
    radius, upper = float(quantile(lengths)), float(quantile(usual, 0.85) - quantile(usual))
    least = max(ABSURD[0] * radius, 2 * SHORTEST * flags)
    reach = max(least, radius + ABSURD[1] * upper)
    if len(beyond := lengths[lengths > least]) >= FEWEST_PAST_GAP:
        edge = float(quantile(beyond, 0.1)) / 1.5
        if FEWEST_PAST_GAP * np.count_nonzero((lengths > edge / 2) & (lengths <= edge)) < len(
            beyond
        ):
            return min(reach, edge)
    return reach


def _repeated(offsets: Floats, rows: Floats, shares: Floats, radius: float) -> Mask:
    """Entries that are one row over and over, as a blank or stuck one is, and no topic's."""
    apart = np.vecdot(offsets, offsets)[:, None] - 2 * offsets @ rows.T + np.vecdot(rows, rows)
    repeats = np.count_nonzero(apart < (TIGHT * radius) ** 2, axis=1)
    repeated: Mask = repeats >= np.maximum(shares * len(rows) / 2, 2)
    return repeated


def most_outliers(epsilon: float, rows: float) -> float:
    """The share that is clearly more than `epsilon`, though filters take a few inliers too."""
    return epsilon + 0.02 + 2 * math.sqrt(epsilon * (1 - epsilon) / rows)


def _too_many(offsets: Floats, weights: Floats, total: float, epsilon: float) -> Mask:
    """Entries that, with those which point the same way, are a mode: too heavy to be outliers."""
    unit = offsets / np.linalg.norm(offsets, axis=1, keepdims=True)
    mode: Mask = (unit @ unit.T > SAME_CLUSTER) @ weights > total * most_outliers(epsilon, total)
    return mode


def _stand(
    directions: Floats, offsets: Floats, shares: Floats, rows: Floats, given: bool
) -> tuple[Floats, Mask]:
    """Each entry's distance along its direction, and whether a gap parts it from the rows."""
    directions = directions / (np.linalg.norm(directions, axis=1, keepdims=True) + 1e-20)
    along = directions @ rows.T
    middle, deviation = core(along)
    deviation = np.maximum(deviation, 1.0 if given else LEAST_VARIANCE**0.5)
    reach = np.vecdot(directions, offsets) - middle
    valley, peak = gap(along - middle[:, None], reach)
    # An entry spread over a wide range has few of its rows near its mean; credit it with some.
    apart = valley <= np.maximum(peak, 0.3 * shares * len(rows))
    return reach / deviation, apart | (reach > TAIL_END * deviation)
