"""Fitting the model to one block of rows: the warm start, and later the search for new clusters."""

from dataclasses import replace

import numpy as np

from streaming_core import probe as probing
from streaming_core.arrays import Floats, Mask
from streaming_core.block import Block
from streaming_core.filtering import Clusters, consolidate, make_filters, no_clusters, shrunk
from streaming_core.frame import Frame, given_frame, learned_frame, thinned
from streaming_core.model import Model, carry_over
from streaming_core.numerics.location import quantile
from streaming_core.plan import Plan
from streaming_core.probe import Probe
from streaming_core.scan import BAND_RATIO
from streaming_core.search import find_groups, find_long_groups
from streaming_core.shape import contradicted
from streaming_core.weights import Gate, make_gate

MOST_SPLIT_OFF = 0.48  # of a block: the bulk stays its majority
MOST_SEARCHES = 12
SEEDS = 32  # rows that a search starts from, when nothing suggests many small clusters
MOST_SEEDS = 512
MOST_CURIOSITY = 5
FEWEST_LONG = 0.005  # share of rows past the gate that is worth a search of its own
FEWEST_BESIDE_LONG = 512  # rows of the bulk to compare them with
LONGEST = BAND_RATIO**2  # gates: few honest rows are longer, so length alone sorts these
WARM_STEPS = 8  # of power iteration from a random start; a quarter of that once rows have gone


def review(
    old: Model | None, rows: Floats, scale: Floats | None, plan: Plan, rng: np.random.Generator
) -> Model:
    """Fit a model to a block, keeping what `old` had learned. With no `old`: the warm start."""
    if scale is not None:
        model, bulk = _review_in(given_frame(rows, scale), old, rows, plan, rng)
        if not contradicted(bulk, model.probe):
            return model
        del model, bulk
    return _review_in(learned_frame(rows), old, rows, plan, rng)[0]


def _review_in(
    frame: Frame, old: Model | None, rows: Floats, plan: Plan, rng: np.random.Generator
) -> tuple[Model, Floats]:
    """The model, and the block's bulk in its frame."""
    carried, clusters = carry_over(old, frame) if old else (None, no_clusters(plan.dim))
    known, count = len(clusters.shares), min(len(rows), plan.searched)
    least = (1 - MOST_SPLIT_OFF) * count
    points, long = _by_length(frame.judged(thinned(rows, count)), frame)
    points, centre = _centred(points, np.zeros(plan.dim))
    if carried and known:
        free = (
            make_filters(clusters.offsets, None if frame.given else carried).assign(Block(points))
            == 0
        )
        if free.sum() > least:
            points, centre = _centred(points[free], centre)
    if carried is None:
        start = probing.orthonormal(rng.standard_normal((plan.probe, plan.dim), dtype=np.float32))
        probe = probing.fit(start, points, WARM_STEPS)
    else:
        probe = carried if frame.given else _rescaled(carried, points)
    seeds = min(max(SEEDS * known // 4, SEEDS), MOST_SEEDS)
    for _ in range(MOST_SEARCHES):
        room = int(len(points) - least)
        # Rows look wide along directions that were fitted to them.
        inflated = 1.0 if carried else 1 + (plan.dim / len(points)) ** 0.5
        widest = inflated if frame.given else None
        groups = find_groups(points, probe, widest, seeds, room, plan.mode, rng)
        if not groups or len(clusters.shares) - known >= plan.clusters:
            break
        rest = ~np.any(groups, axis=0)
        clusters += _described(points, groups[: plan.clusters], rest, probe.basis, count)
        points, centre = _centred(points[rest], centre)
        seeds = min(4 * seeds, MOST_SEEDS)
        if carried is None:
            probe = probing.fit(probe.basis, points, WARM_STEPS // 4)
        elif not frame.given:
            probe = _rescaled(probe, points)
    gate = make_gate(float(quantile(np.vecdot(points, points))), frame, len(points))
    long -= centre
    long = _unclaimed(long, clusters, probe, gate)
    if not frame.given and len(long) > max(FEWEST_LONG * count, 1):
        clusters += _long_clusters(long, points, probe, count, plan.mode)
        long = _unclaimed(long, clusters, probe, gate)
    curiosity = max(old.curiosity - 1, 0) if old else 0
    if len(clusters.shares) > known:  # the more there are, the easier it is to miss one
        curiosity = min(1 + len(clusters.shares) // 20, MOST_CURIOSITY)
    clusters = consolidate(clusters, None if frame.given else probe, plan.clusters)
    frame, tail = frame.moved(centre), len(long) / count
    return Model(frame, gate, probe, clusters, float(len(points)), tail, curiosity), points


def with_clusters_in(
    model: Model, projections: Floats, plan: Plan, rng: np.random.Generator
) -> Model:
    """Search centred projections on the probe: they cover many blocks, so rarer clusters show.

    An offset found here lies within the probe's span. The rows that it catches supply the rest.
    """
    axes = replace(model.probe, basis=np.eye(plan.probe, dtype=np.float32))
    room = len(projections) // 3
    if not (groups := find_groups(projections, axes, 1.0, 0, room, plan.mode, rng)):
        return model
    offsets = np.array([projections[group].mean(axis=0) for group in groups]) @ model.probe.basis
    clusters = model.clusters + Clusters(offsets, np.mean(groups, axis=1))
    clusters = consolidate(clusters, None, plan.clusters)
    new = len(clusters.shares) > len(model.clusters.shares)
    return replace(model, clusters=clusters, curiosity=max(model.curiosity, 2 * new))


def _by_length(points: Floats, frame: Frame) -> tuple[Floats, Floats]:
    """The points of ordinary length, and those that are longer but no plain garbage."""
    squares = np.vecdot(points, points)
    usual = float(quantile(squares))
    # The rows that made the median lie nearer to it than the others, so this gate is loose.
    most = max(make_gate(usual, frame).high, 1.2 * usual)
    return points[squares <= most], points[(squares > most) & (squares <= most * LONGEST**2)]


def _unclaimed(long: Floats, clusters: Clusters, probe: Probe, gate: Gate) -> Floats:
    """The long rows that belong to none of the clusters."""
    filters = make_filters(clusters.offsets, probe)
    return long[~filters.within_reach(filters.assign(Block(long)), np.vecdot(long, long), gate)]


def _long_clusters(long: Floats, points: Floats, probe: Probe, rows: int, mode: float) -> Clusters:
    """Clusters among the `long` rows, which the search of the bulk's `points` left out."""
    both = np.vstack([long, thinned(points, max(8 * len(long), FEWEST_BESIDE_LONG))])
    if not (groups := find_long_groups(both, probe, len(long), mode)):
        return no_clusters(points.shape[1])
    rest = (np.arange(len(both)) >= len(long)) & ~np.any(groups, axis=0)
    return _described(both, groups, rest, probe.basis, rows)


def _centred(points: Floats, centre: Floats) -> tuple[Floats, Floats]:
    """The points less their mean, in place, and `centre` moved by as much."""
    mean = np.ones(len(points), np.float32) @ points / len(points)
    points -= mean
    return points, centre + mean


def _rescaled(probe: Probe, points: Floats) -> Probe:
    """The probe, with the variances that these rows plainly contradict replaced by theirs."""
    variance = np.maximum(np.square(points @ probe.basis.T).mean(axis=0), probing.LEAST_VARIANCE)
    wrong = np.abs(np.log(variance / probe.variance)) > 5 / np.sqrt(len(points))
    return replace(probe, variance=np.where(wrong, variance, probe.variance))


def _described(
    points: Floats, groups: list[Mask], rest: Mask, basis: Floats, rows: int
) -> Clusters:
    """Each group's offset from the rest. Outside the probe's span it is shrunk by its noise."""
    members = np.array([*groups, rest], dtype=np.float32)
    sizes = members.sum(axis=1)
    members /= sizes[:, None]
    means = members @ points
    noise = (members @ np.vecdot(points, points) - np.vecdot(means, means))[:-1] / (sizes[:-1] - 1)
    offsets = means[:-1] - means[-1]
    inside = offsets @ basis.T @ basis
    offsets = inside + shrunk(offsets - inside, np.maximum(noise, 0))
    return Clusters(offsets, sizes[:-1].astype(np.float64) / rows)
