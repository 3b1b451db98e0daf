"""Error codes: one exact value, not zero, repeated far beyond its column's other values."""

import numpy as np

from streaming_core.arrays import Floats, Mask
from streaming_core.numerics.compiling import compiled
from streaming_core.numerics.units import SMALL_COUNT, medians

LAYERS = 4  # codes that one column can have
GAP = 4.0  # times the reach of the other values
VARIED = 5  # distinct values that give a column a reach of its own
STATES = 2  # distinct values: in a column with no more, another common one is a state, such as "on"
LENT = 100.0  # times its own reach: the most that a column with fewer is lent
SHARED = 3  # columns: a code of so many is looked for in all
OUTSIDE = 1.2  # times the reach of the other values, at which such a code counts as one


@compiled
def _ordinary(columns: Floats, origin: Floats) -> Floats:
    """For each sorted column, the range that is left once the few values past a gap are set aside.

    The rows of the result are its low end, its high end, 1 if those values vary freely, and the
    number of the column's distinct values.
    """
    found, distinct = np.zeros((4, len(columns))), np.empty(columns.shape[1])
    for j in range(len(columns)):
        column, count = columns[j], 0
        for value in column:
            distinct[count] = value
            count += value == value and (count == 0 or value != distinct[count - 1])
        if count == 0:
            continue
        centre = distinct[count // 2] if count > LAYERS + VARIED else origin[j]
        low, high, ends = 0, count - 1, (0, count - 1)
        for _ in range(min(LAYERS, count - 1)):
            below, above = centre - distinct[low], distinct[high] - centre
            low, high = low + (below > above), high - (below <= above)
            reach = max(centre - distinct[low], distinct[high] - centre)
            # A step from the centre to its neighbour is no gap, unless nothing else is there.
            if max(below, above) > GAP * reach and (reach > 0 or ends == (0, count - 1)):
                ends = (low, high)
        least, most = distinct[ends[0]], distinct[ends[1]]
        inside = np.searchsorted(column, most, "right") - np.searchsorted(column, least)
        ties = np.searchsorted(column, origin[j], "right") - np.searchsorted(column, origin[j])
        found[0, j], found[1, j] = least, most
        found[2, j] = ends[1] - ends[0] + 1 >= VARIED and 2 * ties < inside
        found[3, j] = count
    return found


class Ranges:
    """Where each column's ordinary values lie, from (d, m) sorted columns."""

    def __init__(self, columns: Floats) -> None:
        self.columns, origin = columns, medians(columns)
        low, high, varied, kinds = _ordinary(columns, origin)
        self.varied, self.stateless = varied > 0, kinds > STATES
        self.centre, reach = low / 2 + high / 2, high / 2 - low / 2
        # A flag or a setting has no reach to speak of, so the rest of the table lends it one.
        some = slice(None, None, -(-len(columns) // 256))
        distances = np.abs(columns[some, :: -(-columns.shape[1] // 64)] - origin[some, None])
        usual = np.median(distances[distances > 0]) if (distances > 0).any() else 0.0
        lent = max(GAP * usual, np.max(reach[self.varied], initial=0))
        lent = np.maximum(np.minimum(lent, np.where(reach > 0, LENT * reach, lent)), SMALL_COUNT)
        self.reach = np.where(self.varied, reach, np.maximum(reach, lent))

    def beyond(self, values: Floats, gap: float = GAP) -> Mask:
        """Which of (k, d) values would be codes in their columns, if they were repeated."""
        far: Mask = (np.abs(values - self.centre) > gap * self.reach) & (values != 0)
        return far

    def codes(self) -> Floats:
        """(k, d): each column's codes, and NaN for none."""
        columns, dim = self.columns, len(self.columns)
        ends = np.stack([columns[:, 0], np.fmax.reduce(columns, axis=1)])
        which = np.flatnonzero(self.beyond(ends).any(axis=0))
        some = columns[which]
        far = np.abs(some - self.centre[which, None]) > GAP * self.reach[which, None]
        place, at = np.nonzero(far[:, 1:] & (some[:, 1:] == some[:, :-1]) & (some[:, 1:] != 0))
        pairs = np.unique(np.stack([which[place], some[place, at]]), axis=1)
        layer = np.arange(pairs.shape[1]) - np.searchsorted(pairs[0], pairs[0])
        own = np.full((layer.max(initial=-1) + 1, dim), np.nan)
        own[layer, pairs[0].astype(np.intp)] = pairs[1]
        shared = np.repeat(widespread(pairs[1])[:LAYERS, None], dim, axis=1)
        suspect = self.beyond(shared) | (self.stateless & (shared[:, None] == ends).any(axis=1))
        return united(np.where(suspect, shared, np.nan), own)


def widespread(codes: Floats) -> Floats:
    """Those of some columns' codes that several have."""
    values, counts = np.unique(codes, return_counts=True)
    return values[counts >= SHARED]


def find_codes(columns: Floats) -> Floats:
    """(k, d): the codes of sorted columns, and NaN for none."""
    tied = (columns[:, 1:] == columns[:, :-1]).any(axis=1)
    if 2 * tied.sum() < len(tied) and not (tied.any() and len(Ranges(columns[tied]).codes())):
        return np.empty((0, len(columns)))
    return Ranges(columns).codes()


def united(first: Floats, second: Floats) -> Floats:
    """The codes of both, with those of `first` in their places, in at most `LAYERS` layers."""
    codes = np.vstack([first, np.full((LAYERS - len(first), first.shape[1]), np.nan)])
    for layer in second:
        new = ~np.isnan(layer) & ~(codes == layer).any(axis=0) & np.isnan(codes).any(axis=0)
        codes[np.isnan(codes).argmax(axis=0)[new], new] = layer[new]
    return codes[: np.flatnonzero(~np.isnan(codes).all(axis=1)).max(initial=len(first) - 1) + 1]


def blanked(rows: Floats, codes: Floats) -> Floats:
    """The rows with NaN for each code."""
    for layer in codes:
        rows = np.where(rows == layer, np.nan, rows)
    return rows


def coded_rows(rows: Floats, codes: Floats) -> Mask:
    found = np.zeros(len(rows), bool)
    for layer in codes:
        columns = np.flatnonzero(~np.isnan(layer))
        found |= (rows[:, columns] == layer[columns]).any(axis=1)
    return found
