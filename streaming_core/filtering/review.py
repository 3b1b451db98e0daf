"""Fitting the model to a stretch of raw rows: the warm start, and each later search."""

from dataclasses import replace

import numpy as np

from streaming_core.arrays import Floats, Integers, Mask
from streaming_core.filtering.copies import find_copies, repeats, within_ball
from streaming_core.filtering.filters import WAY, Clusters, consolidate, cut_half_way, no_clusters
from streaming_core.filtering.model import Model
from streaming_core.filtering.probe import Probe
from streaming_core.filtering.scales import (
    TOLERANCE,
    Gate,
    bell_shaped,
    contradicted,
    few_factors,
    gaussian_gate,
    given_units,
    usual_square,
)
from streaming_core.filtering.scan import BANDS, FIRST_CLUSTER, assign
from streaming_core.filtering.search import find_groups
from streaming_core.numerics.codes import blanked, find_codes, united
from streaming_core.numerics.compiling import frozen
from streaming_core.numerics.covariance import Covariance, deflated, factors, identity, principal
from streaming_core.numerics.location import quantile
from streaming_core.numerics.tail import MOST_OUTLIERS, budget_for
from streaming_core.numerics.units import (
    Units,
    enough_rows,
    farthest,
    learn_units,
    medians,
    sorted_columns,
    thinned,
)
from streaming_core.record.plan import Plan
from streaming_core.settings import Settings

PROBE_WIDTH = 8
PROBE_STEPS = 8  # of power iteration from a random start
SEEDS = 32  # rows that a search starts from, until it has found something
MOST_SEEDS, MOST_SEARCHES = 512, 8
FEW_CLUSTERS = 4  # real rows have tails everywhere, and each cluster slows the scan
LOOSE_GATE = 2.0  # times the length at which the core ends
PROJECTIONS = 2**13  # that a search looks at
ASTRAY = 0.25  # of the way to a cut: outliers cannot draw the median so far
COPY_ROWS = 512  # enough to show a flood
EARLIER = 0.5  # sampled rows for each row of the stretch
ALIKE = 100.0  # times a stretch's own spread: sampled rows within this may join it


def review(
    old: Model | None,
    rows: Floats,
    sampled: Floats,
    settings: Settings,
    plan: Plan,
    rng: np.random.Generator,
) -> Model:
    """Fit a model to `rows`, keeping the clusters that `old` knew. O(m d) for m rows.

    They are joined by fewer `sampled` rows from earlier, so that neither a short burst nor an
    ordinary drift makes the model forget the stream. Yet they stay the majority, so a bad start
    cannot lock sound rows out.
    """
    dim, earlier = rows.shape[1], min(len(sampled), int(EARLIER * min(len(rows), plan.searched)))
    codes, clusters = (old.codes, old.clusters) if old else (np.empty((0, dim)), no_clusters(dim))
    rows = thinned(rows, max(plan.searched * 5 // 4 - earlier, 2 * earlier), rng)
    fresh, rows = len(rows), np.vstack([rows, sampled[:earlier]]) if earlier else rows
    columns = sorted_columns(some := thinned(rows, enough_rows(dim), rng))
    if len(codes := united(codes, find_codes(columns))):
        rows, columns = blanked(rows, codes), sorted_columns(some := blanked(some, codes))
    budget = budget_for(settings.epsilon, len(some))
    if earlier and not (alike := _alike(rows, fresh, medians(columns), budget)).all():
        columns = sorted_columns(some := thinned(rows := rows[alike], enough_rows(dim), rng))
    if settings.scale is None:
        units = learn_units(some, columns, budget)
    else:
        units = given_units(medians(columns), settings.scale)
    del columns
    known = assign(frozen(rows), old.filters) >= FIRST_CLUSTER if old else np.zeros(len(rows), bool)
    known &= known.mean() < MOST_OUTLIERS
    stretch, model = _Stretch(rows, fresh, units, known, clusters, plan, rng), None
    if settings.scale is not None:
        model = _under_given_scale(stretch, codes, old.probe if old else None)
        if model is None:
            units = learn_units(some, sorted_columns(some), budget)
            stretch = _Stretch(rows, fresh, units, known, clusters, plan, rng)
    return _steadied(model or _under_learned_scale(stretch, codes, budget), old, sampled)


def _alike(rows: Floats, fresh: int, origin: Floats, budget: float) -> Mask:
    """The first `fresh` rows, and those of the others that are not vastly further out."""
    sizes = farthest(rows, origin)
    near: Mask = sizes <= ALIKE * quantile(sizes[:fresh], 1 - budget)
    near[:fresh] = True
    return near


def with_clusters_in(model: Model, projections: Floats, rng: np.random.Generator) -> Model:
    """Search the newest projections on the probe: they cover many rows, so rarer clusters show.

    A centre found here lies within the probe's span. The rows that it catches supply the rest.
    """
    along = projections[-PROJECTIONS:]
    if not model.probe or not model.probe.set_aside.any() or len(along) < PROJECTIONS // 8:
        return model
    axes, seeds = np.eye(along.shape[1], dtype=np.float32), np.argsort(-np.vecdot(along, along))
    if not (groups := find_groups(along, axes, seeds[:SEEDS], True, len(along) // 3)):
        return model
    members = np.array(groups)
    sizes = members.sum(axis=1, dtype=float)
    centres = model.units.rows(members @ along / sizes[:, None] @ model.probe.basis)
    found = cut_half_way(centres, np.ones(len(groups)), sizes / len(along))
    return replace(model, clusters=model.clusters + found)


def _steadied(model: Model, old: Model | None, sampled: Floats) -> Model:
    """The model, as far as the stream before the stretch allows.

    If the stretch is a near burst, a cut toward the stream's majority would go through its middle,
    and neither half would look sound. The old origin stays if the new one differs by noise alone.
    """
    if len(sampled) and model.near.any():
        along = model.filters.directions @ model.units.points(sampled[: 4 * SEEDS]).T
        model = replace(model, clusters=model.clusters[~model.near | (quantile(along) < ASTRAY)])
    if old is None or old.origin_rows < model.origin_rows:
        return model
    apart = model.covariance.power(model.units.points(old.units.origin[None]), -0.5)
    if np.vdot(apart, apart) * model.origin_rows > 2 * apart.size:
        return model
    units = replace(model.units, origin=old.units.origin)
    return replace(model, units=units, origin_rows=old.origin_rows)


class _Stretch:
    """The rows under review as points, while clusters are taken out of their bulk."""

    def __init__(
        self,
        rows: Floats,
        fresh: int,
        units: Units,
        known: Mask,
        clusters: Clusters,
        plan: Plan,
        rng: np.random.Generator,
    ) -> None:
        self.rows, self.units, self.clusters, self.plan, self.rng = rows, units, clusters, plan, rng
        self.points, self.bulk, self.fresh = units.points(rows), ~known, fresh
        self.squares = np.vecdot(self.points, self.points)

    def within(self, square: float) -> Mask:
        """The bulk's points up to a squared length; failing those, the shortest."""
        inside: Mask = self.bulk & (self.squares <= square)
        return inside if inside.any() else self.squares == self.squares.min()

    def take_out(
        self, groups: list[Mask], ways: Floats, among: Integers, copies: bool = False
    ) -> None:
        members = np.zeros((len(groups), len(self.rows)), np.float32)
        members[:, among] = groups
        sizes = members.sum(axis=1, dtype=float)
        centres = self.units.rows(members @ self.points / sizes[:, None])
        found = Clusters(centres, ways, sizes, sizes / len(self.rows), np.full(len(ways), copies))
        arriving = np.flatnonzero(members[:, : self.fresh].any(axis=1))  # the others are over
        self.clusters += found[arriving]
        self.bulk = self.bulk & ~members.any(axis=0)

    def take_copies(self, reach: float, tried: int, most: float) -> None:
        which = np.flatnonzero(self.within(reach))
        for centre, radius in find_copies(self.points[self.rng.permutation(which)[:tried]], most):
            members = within_ball(self.points, centre, radius)[which]
            distance = np.linalg.norm(centre - self.points[which].mean(axis=0))
            if members.any() and radius < distance:
                self.take_out([members], np.array([1 - radius / distance]), which, copies=True)

    def search(
        self, gate: float, reach: float, covariance: Covariance, axes: Floats, times: int
    ) -> None:
        """Search up to the squared length `reach`, about the mean of the points within `gate`."""
        seeds, distinct = SEEDS + 16 * len(self.clusters) * (times > 1), ~repeats(self.squares)
        for _ in range(times):
            which = np.flatnonzero(self.within(reach) & distinct)
            room = int(len(which) - (1 - MOST_OUTLIERS) * distinct.sum())
            if room < 2 or len(self.clusters) > 2 * self.plan.clusters:
                break
            usual, white = self.within(gate).astype(np.float32), self.points[which]
            white -= usual @ self.points / usual.sum()
            for part in np.array_split(white, 8) if len(covariance.basis) else ():
                part[:] = covariance.power(part, -0.5)
            starts = self.rng.permutation(len(which))[: min(seeds, MOST_SEEDS)]
            groups = find_groups(white, axes, starts, not len(covariance.basis), room)
            del white
            if not groups:
                break
            self.take_out(groups, np.full(len(groups), WAY), which)
            seeds += 16 * len(groups)

    def settled(self, centre: Floats, covariance: Covariance, most: int) -> tuple[Units, Clusters]:
        units = self.units.moved(centre)
        return units, consolidate(self.clusters, units, covariance, most)


def _under_given_scale(stretch: _Stretch, codes: Floats, probe: Probe | None) -> Model | None:
    """None if the rows contradict the scale."""
    (count, dim), rng = stretch.rows.shape, stretch.rng
    # The rows that made the median lie nearer to it than the others, so this gate is loose.
    usual = float(quantile(stretch.squares))
    low, high = gaussian_gate(usual, dim, count)
    present, loose = np.isfinite(stretch.rows).mean(axis=1), max(high, 1.2 * usual)
    stretch.bulk &= stretch.squares >= low * present / 2
    if probe:
        axes = probe.basis[probe.set_aside]
    else:
        axes = factors(stretch.points[stretch.within(loose)], rng, PROBE_WIDTH, PROBE_STEPS).basis
    stretch.search(loose, loose, identity(dim), axes, MOST_SEARCHES)
    points = stretch.points[bulk := stretch.within(loose)]
    points -= (centre := points.mean(axis=0))
    if probe is None:
        fitted = principal(points, PROBE_WIDTH, PROBE_STEPS, rng)
        probe = Probe(deflated(fitted, len(points)), float(len(points)))
    present = present[bulk]
    if contradicted(points, present, probe.basis[0]):
        return None
    units, clusters = stretch.settled(centre, identity(dim), stretch.plan.clusters)
    gate = gaussian_gate(usual_square(points, present), dim, len(points))
    return Model(
        units, float(len(points)), codes, gate, identity(dim), clusters, probe, gaussian=True
    )


def _under_learned_scale(stretch: _Stretch, codes: Floats, budget: float) -> Model:
    rng, known = stretch.rng, len(stretch.clusters)
    enough = enough_rows(stretch.rows.shape[1])
    edge = max(float(quantile(stretch.squares, 1 - budget)), 1)
    gate = LOOSE_GATE**2 * edge
    reach = gate * 4 ** (BANDS - 1)
    # Long outliers can hide a bell, and so can the want of its own tails.
    for usual in (gate, TOLERANCE * edge):
        some = stretch.points[thinned(np.flatnonzero(stretch.within(usual)), enough, rng)]
        if gaussian := bell_shaped(some) and few_factors(factors(some, rng)):
            break

    def fitted(square: float) -> Covariance:
        which = np.flatnonzero(stretch.within(square))
        if gaussian:
            return factors(stretch.points[which], rng, steps=PROBE_STEPS)
        return factors(stretch.points[thinned(which, enough, rng)], rng)

    del some
    covariance = fitted(usual := usual if gaussian else gate)
    if not gaussian:
        stretch.take_copies(reach, min(enough, COPY_ROWS), 2 * budget)
    stretch.search(usual, reach, covariance, covariance.basis, MOST_SEARCHES if gaussian else 1)
    if len(stretch.clusters) > known:  # whitening by rows that hold a cluster would hide it
        covariance = fitted(usual)
    points = stretch.points[stretch.within(gate)]
    most = stretch.plan.clusters if gaussian else FEW_CLUSTERS
    units, clusters = stretch.settled(points.mean(axis=0), covariance, most)
    return Model(
        units, float(len(points)), codes, Gate(0.0, gate), covariance, clusters, None, gaussian
    )
