"""Fitting the model to a stretch of raw rows: the warm start, and each later search."""

from dataclasses import replace

import numpy as np

from streaming_core.arrays import Floats, Integers, Mask
from streaming_core.filtering.filters import Clusters, consolidate, no_clusters
from streaming_core.filtering.model import Model
from streaming_core.filtering.probe import Probe
from streaming_core.filtering.scales import (
    WIDEST,
    Gate,
    bell_shaped,
    contradicted,
    few_factors,
    gaussian_gate,
    given_units,
)
from streaming_core.filtering.scan import BANDS, FIRST_CLUSTER, assign
from streaming_core.filtering.search import WAY, find_copies, find_groups
from streaming_core.numerics.codes import Ranges, blanked, united
from streaming_core.numerics.compiling import frozen
from streaming_core.numerics.covariance import Covariance, deflated, factors, identity, principal
from streaming_core.numerics.location import quantile
from streaming_core.numerics.tail import MOST_OUTLIERS, budget_for
from streaming_core.numerics.units import (
    Units,
    enough_rows,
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
FEW_CLUSTERS = 8  # real rows have tails everywhere, and each cluster slows the scan
LOOSE_GATE = 2.0  # times the length at which the core ends
ALIKE = 100.0  # times a stretch's own spread: sampled rows within this help to set its units


def review(
    old: Model | None,
    rows: Floats,
    sampled: Floats,
    settings: Settings,
    plan: Plan,
    rng: np.random.Generator,
) -> Model:
    """Fit a model to `rows`, keeping the clusters that `old` knew. O(m d) for m rows.

    The origin is theirs, so a bad start cannot lock sound rows out. Rows `sampled` from earlier
    widen the units, so that an ordinary drift calls for no new review.
    """
    rows, dim = thinned(rows, plan.searched, rng), rows.shape[1]
    codes, clusters = (old.codes, old.clusters) if old else (np.empty((0, dim)), no_clusters(dim))
    some, half = thinned(rows, enough_rows(dim), rng), enough_rows(dim) // 2
    pool = np.vstack([thinned(some, half, rng), sampled[:half]]) if len(sampled) else some
    columns = sorted_columns(pool)
    if len(codes := united(codes, Ranges(columns).codes())):
        rows, some, pool = (blanked(part, codes) for part in (rows, some, pool))
        columns = sorted_columns(pool)
    origin = medians(sorted_columns(some[:: -(-len(some) // 64)]) if len(sampled) else columns)
    known = assign(frozen(rows), old.filters) >= FIRST_CLUSTER if old else np.zeros(len(rows), bool)
    known &= known.mean() < MOST_OUTLIERS
    if settings.scale is not None:
        stretch = _Stretch(rows, given_units(origin, settings.scale), known, clusters, plan, rng)
        if model := _under_given_scale(stretch, codes, old.probe if old else None):
            return model
    budget = budget_for(settings.epsilon, len(pool))
    if len(sampled):
        sizes = np.fmax.reduce(np.abs(pool - origin), axis=1, initial=0)
        alike = sizes <= ALIKE * quantile(sizes[: min(half, len(some))], 1 - budget)
        if not alike.all():
            columns = sorted_columns(pool := pool[alike])
    units = learn_units(pool, columns, budget)
    units = replace(units, origin=np.where(np.isnan(some).all(axis=0), units.origin, origin))
    stretch = _Stretch(rows, units, known, clusters, plan, rng)
    return _under_learned_scale(stretch, codes, units.points(pool), budget)


class _Stretch:
    """The rows under review as points, while clusters are taken out of their bulk."""

    def __init__(
        self,
        rows: Floats,
        units: Units,
        known: Mask,
        clusters: Clusters,
        plan: Plan,
        rng: np.random.Generator,
    ) -> None:
        self.rows, self.units, self.clusters, self.plan, self.rng = rows, units, clusters, plan, rng
        self.points, self.bulk = units.points(rows), ~known
        self.squares = np.vecdot(self.points, self.points)

    def within(self, square: float) -> Mask:
        """The bulk's points up to a squared length; failing those, the shortest."""
        inside: Mask = self.bulk & (self.squares <= square)
        return inside if inside.any() else self.squares == self.squares.min()

    def take_out(self, groups: list[Mask], ways: Floats, among: Integers, rows: float) -> None:
        members = np.zeros((len(groups), len(self.rows)), np.float32)
        members[:, among] = groups
        sizes = members.sum(axis=1, dtype=float)
        centres = self.units.rows(members @ self.points / sizes[:, None])
        self.clusters += Clusters(centres, ways, sizes, sizes / rows)
        self.bulk = self.bulk & ~members.any(axis=0)

    def search(
        self, gate: float, reach: float, covariance: Covariance, axes: Floats, times: int
    ) -> None:
        """Search up to the squared length `reach`, about the mean of the points within `gate`."""
        widest = np.inf if len(covariance.basis) else WIDEST
        seeds = SEEDS + 4 * len(self.clusters) * (times > 1)
        for _ in range(times):
            which = np.flatnonzero(self.within(reach))
            room = int(len(which) - (1 - MOST_OUTLIERS) * len(self.rows))
            if room < 2 or len(self.clusters) > 2 * self.plan.clusters:
                break
            usual, white = self.within(gate).astype(np.float32), self.points[which]
            white -= usual @ self.points / usual.sum()
            starts = self.rng.permutation(len(which))[: min(seeds, MOST_SEEDS)]
            if not (
                groups := find_groups(covariance.power(white, -0.5), axes, starts, widest, room)
            ):
                break
            members, ways = zip(*groups, strict=True)
            self.take_out(list(members), np.array(ways), which, len(self.rows))
            seeds += 16 * len(groups)

    def settled(self, centre: Floats, covariance: Covariance, most: int) -> tuple[Units, Clusters]:
        units = self.units.moved(centre)
        return units, consolidate(self.clusters, units, covariance, most)


def _under_given_scale(stretch: _Stretch, codes: Floats, probe: Probe | None) -> Model | None:
    """None if the rows contradict the scale."""
    (count, dim), rng = stretch.rows.shape, stretch.rng
    # The rows that made the median lie nearer to it than the others, so this gate is loose.
    usual = float(quantile(stretch.squares))
    loose = max(gaussian_gate(usual, dim, count).high, 1.2 * usual)
    first = (
        probe.covariance
        if probe
        else factors(stretch.points[stretch.within(loose)], rng, PROBE_WIDTH)
    )
    stretch.search(loose, loose, identity(dim), first.basis, MOST_SEARCHES)
    points = stretch.points[bulk := stretch.within(loose)]
    points -= (centre := points.mean(axis=0))
    if probe is None:
        fitted = principal(points, PROBE_WIDTH, PROBE_STEPS, rng)
        probe = Probe(deflated(fitted, len(points)), float(len(points)))
    present = np.isfinite(stretch.rows).mean(axis=1)[bulk]
    if contradicted(points, present, probe.basis[0]):
        return None
    usual = float(quantile(np.vecdot(points, points) / np.maximum(present, 1 / dim)))
    units, clusters = stretch.settled(centre, identity(dim), stretch.plan.clusters)
    gate = gaussian_gate(usual, dim, len(points))
    return Model(units, codes, gate, identity(dim), clusters, probe, gaussian=True)


def _under_learned_scale(stretch: _Stretch, codes: Floats, pool: Floats, budget: float) -> Model:
    rng, known = stretch.rng, len(stretch.clusters)
    edges = (quantile(some, 1 - budget) for some in (stretch.squares, np.vecdot(pool, pool)))
    gate = float(LOOSE_GATE**2 * max(*edges, 1))
    points, reach = stretch.points[stretch.within(gate)], gate * 4 ** (BANDS - 1)
    gaussian = bell_shaped(points[: len(pool)])
    if not gaussian:
        some = rng.permutation(np.flatnonzero(stretch.within(reach)))[: len(pool)]
        if groups := find_copies(stretch.points[some], 2 * budget):
            stretch.take_out(groups, np.full(len(groups), WAY[1]), some, len(some) / 4)
    covariance = factors(points, rng)
    axes = covariance.basis[:PROBE_WIDTH]
    stretch.search(gate, reach, covariance, axes, MOST_SEARCHES if gaussian else 1)
    points = stretch.points[stretch.within(gate)]
    points -= (centre := points.mean(axis=0))
    if len(stretch.clusters) > known:  # whitening by rows that hold a cluster would hide it
        covariance = factors(points, rng)
    gaussian = gaussian and few_factors(points, covariance)
    most = stretch.plan.clusters if gaussian else FEW_CLUSTERS
    units, clusters = stretch.settled(centre, covariance, most)
    return Model(units, codes, Gate(0.0, gate), covariance, clusters, None, gaussian)
