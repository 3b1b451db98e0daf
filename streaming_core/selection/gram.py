"""The Gram matrix of a few long rows, about a centre that a minority of them cannot spoil."""

from collections.abc import Callable, Iterable

import numpy as np

from streaming_core.arrays import Floats

Slices = Callable[[], Iterable[Floats]]

SLICE_CELLS = 2**19  # stays in the processor's cache from the subtraction to the product
GUESS_COLUMNS = 1024  # enough to tell a central row from a far one, and quick to sort
OFF_CENTRE = 16.0  # squared spreads; further off, float32 rounding could hide that rows are copies
# Squared spreads at which float32 loses nothing: the cells' squares do not underflow, and a row
# whose length overflows is more than a trillion spreads away.
NARROW_RANGE = (1e-20, 1e13)


def slice_width(count: int) -> int:
    """How many columns of `count` rows to take at a time."""
    return max(SLICE_CELLS // max(count, 1), 1)


def squared_distances(gram: Floats) -> Floats:
    lengths = gram.diagonal()
    return np.asarray(np.maximum(lengths + lengths[:, None] - 2 * gram, 0))


def majority(values: Floats) -> Floats:
    """The least value that more than half of each column does not pass. NaN counts as largest."""
    return np.asarray(np.sort(values, axis=0)[len(values) // 2])


def _about_a_row(slices: Slices, count: int) -> Floats | None:
    """One pass in the rows' own precision; None if the result shows that this was not enough."""
    gram, centre = np.zeros((count, count)), None
    for part in slices():
        if centre is None:
            first = part[:, :GUESS_COLUMNS]
            offsets = np.abs(first - majority(first)).max(axis=1)
            centre = np.argsort(offsets)[0]
        part -= part[centre].copy()
        gram += part @ part.T
    spread = np.fmin.reduce(majority(squared_distances(gram)))
    central = majority(gram.diagonal()) <= OFF_CENTRE * spread
    return gram if central and NARROW_RANGE[0] < spread < NARROW_RANGE[1] else None


def _about_the_median(slices: Slices, count: int) -> Floats:
    """Three passes in float64, about each column's median and in a unit that suits the rows."""
    finite = np.ones(count, bool)
    for part in slices():
        finite &= np.isfinite(part).all(axis=1)
    gram = np.full((count, count), np.nan)
    if not finite.any():
        return gram

    def halved_offsets() -> Iterable[Floats]:  # whole ones could overflow
        for part in slices():
            kept = part[finite]
            yield np.multiply(kept, 0.5, dtype=float) - 0.5 * majority(kept).astype(float)

    sizes = np.zeros(finite.sum())
    for offsets in halved_offsets():
        sizes = np.maximum(sizes, np.abs(offsets).max(axis=1))
    unit = float(majority(sizes)) or 0.5
    total = np.zeros((len(sizes), len(sizes)))
    for offsets in halved_offsets():
        offsets /= unit
        total += offsets @ offsets.T
    gram[np.ix_(finite, finite)] = total
    return gram


def gram_of_slices(slices: Slices, count: int) -> Floats:
    """`gram_matrix` of `count` rows that are never held together.

    Each call of `slices` yields all their columns, in (count, k) arrays that may be overwritten.
    """
    with np.errstate(all="ignore"):  # hostile rows overflow by design
        quick = _about_a_row(slices, count)
        return _about_the_median(slices, count) if quick is None else quick


def gram_matrix(rows: Floats) -> Floats:
    """The (n, n) float64 inner products of (n, d) rows, n >= 1, in O(n^2 d) time.

    The centre lies among the majority of the rows. The unit of length is arbitrary, except that
    it is the data's own when most rows are equal. A row with a cell that is not finite, or so far
    away that its length overflows, has a diagonal entry that is not finite and harms no other row.
    """
    count, dim = rows.shape
    width = slice_width(count)
    return gram_of_slices(
        lambda: (rows[:, start : start + width].copy() for start in range(0, dim, width)), count
    )
