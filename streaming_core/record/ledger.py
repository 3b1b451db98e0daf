"""The ledger: a weight, a mean and a spread for every group of every closed round.

Nothing is thrown away here. All entries together, with the codes, make the stream's plain mean.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from streaming_core.arrays import Floats, Integers, Mask
from streaming_core.numerics.compiling import compiled, frozen
from streaming_core.numerics.units import FLOAT64, SATURATED, Units

LEAST_WEIGHT = 1e-30  # what is left of an entry after any number of half-lives
_LARGEST = float(FLOAT64.max)


@dataclass(frozen=True, eq=False)
class Ledger:
    weights: Floats  # (e,)
    means: Floats  # (e, d), in the rows' own units; NaN where no row had a value
    spreads: Floats  # (e, d): deviations
    present: Floats  # (e, d): the weight of each column's cells; (e, 1) if none is missing
    bulk: Mask  # (e,): rows that their round's model kept, not ones that it split off
    spans: Integers  # (e, 2): the first row and the last

    @cached_property
    def weight(self) -> float:
        return float(self.weights.sum())

    @property
    def cells(self) -> Floats:
        return np.broadcast_to(self.present, self.means.shape)

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, which: Mask | Integers | slice) -> "Ledger":
        parts = self.weights, self.means, self.spreads, self.present, self.bulk, self.spans
        return Ledger(*(part[which] for part in parts))  # type: ignore[arg-type]

    def __add__(self, other: "Ledger") -> "Ledger":
        alike = self.present.shape[1] == other.present.shape[1]
        return Ledger(
            np.concatenate([self.weights, other.weights]),
            np.concatenate([self.means, other.means]),
            np.concatenate([self.spreads, other.spreads]),
            np.concatenate([self.present, other.present] if alike else [self.cells, other.cells]),
            np.concatenate([self.bulk, other.bulk]),
            np.concatenate([self.spans, other.spans]),
        )

    def aged(self, factor: float) -> "Ledger":
        factors = np.maximum(factor, LEAST_WEIGHT / self.weights)
        return replace(
            self, weights=self.weights * factors, present=self.present * factors[:, None]
        )

    def widths(self, units: Units) -> Floats:
        """The mean squared distance of each entry's rows from its own mean."""
        spreads = np.minimum(self.spreads * units.per_unit, SATURATED)
        widths: Floats = np.vecdot(spreads * (self.present / self.weights[:, None]), spreads)
        return widths

    def points(self, units: Units) -> Floats:
        """Each entry's mean point, with its rows' missing cells at the origin."""
        filled = (self.present / self.weights[:, None]).astype(np.float32)
        return units.points(self.means) * filled

    def pooled(self, home: Integers) -> "Ledger":
        """Entry i of the result is all the entries whose `home` is i; those at -1 are left out."""
        size, taken = int(home.max()) + 1, home >= 0
        members = home == np.arange(size)[:, None]
        order = np.argsort(-self.weights, kind="stable")
        parts = frozen(self.means), frozen(self.spreads), frozen(self.present)
        means, spreads, present = _pooled(*parts, home, order[taken[order]], size)
        first = np.where(members, self.spans[:, 0], self.spans.max()).min(axis=1)
        spans = np.column_stack([first, (members * self.spans[:, 1]).max(axis=1)])
        present = present[:, : self.present.shape[1]].copy()
        return Ledger(members @ self.weights, means, spreads, present, members @ self.bulk, spans)

    def total(self, kept: Mask | None = None) -> "Ledger":
        """The `kept` entries, or all, as one."""
        return self.pooled(
            np.zeros(len(self), np.intp) if kept is None else kept.astype(np.intp) - 1
        )


def empty_ledger(dim: int) -> Ledger:
    vectors, spans = np.empty((0, dim)), np.empty((0, 2), np.int64)
    return Ledger(np.empty(0), vectors, vectors, np.empty((0, 1)), np.empty(0, bool), spans)


@compiled
def _pooled(
    means: Floats, spreads: Floats, present: Floats, home: Integers, order: Integers, size: int
) -> tuple[Floats, Floats, Floats]:
    """Chan's update, in halves and ratios that neither overflow nor underflow."""
    dim = means.shape[1]
    mean, spread, cells = np.zeros((size, dim)), np.zeros((size, dim)), np.zeros((size, dim))
    added = np.empty(dim)
    for entry in order:
        to = home[entry]
        for j in range(dim):
            added[j] = present[entry, min(j, present.shape[1] - 1)]
        for j in range(dim):
            value = means[entry, j] if added[j] > 0 else mean[to, j]
            before = mean[to, j] if cells[to, j] > 0 else value
            cells[to, j] += added[j]
            part, half = added[j] / max(cells[to, j], 1e-300), value / 2 - before / 2
            mean[to, j] = before + part * half + part * half
            scale = max(spread[to, j], spreads[entry, j], abs(half), 1e-300)
            old, new, apart = spread[to, j] / scale, spreads[entry, j] / scale, 2 * (half / scale)
            square = (1 - part) * (old * old + part * apart * apart) + part * new * new
            spread[to, j] = min(scale * np.sqrt(square), _LARGEST)
    for to in range(size):
        for j in range(dim):
            mean[to, j] = mean[to, j] if cells[to, j] > 0 else np.nan
    return mean, spread, cells


def homes(ledger: Ledger, units: Units, size: int) -> Integers:
    """How to pool the ledger into `size` entries: the cheapest ones join a heavier one each.

    The cost is the weight that is displaced, where a move as long as an entry's own distance from
    the centre counts in full. So garbage joins garbage, and never spoils a sound entry.
    """
    widths = np.sqrt(ledger.widths(units))
    points = np.column_stack([ledger.points(units), widths])
    gram, weights = points @ points.T, ledger.weights
    apart = np.maximum(gram.diagonal()[:, None] + gram.diagonal() - 2 * gram, 0)
    share, sizes = weights / (weights[:, None] + weights), 1 + gram.diagonal()
    moved = weights[:, None] * np.minimum(share**2 * apart / sizes[:, None], 1)
    rank = np.argsort(np.argsort(weights, kind="stable"))
    allowed = (rank[:, None] < rank) & (ledger.bulk[:, None] == ledger.bulk)
    costs = np.where(allowed, moved + moved.T, np.inf)
    home, leaving = np.arange(len(ledger)), np.argsort(costs.min(axis=1))[: len(ledger) - size]
    home[leaving] = costs[leaving].argmin(axis=1)
    while (home[home] != home).any():
        home = home[home]
    return np.unique(home, return_inverse=True)[1]
