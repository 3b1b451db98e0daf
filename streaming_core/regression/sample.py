"""A few thousand rows that determine every coefficient. All iteration happens on these."""

from typing import NamedTuple

import numpy as np

from streaming_core.arrays import Floats, Integers, Mask
from streaming_core.regression.design import Design, random_rows
from streaming_core.regression.table import Table, naming

SAMPLE_ROWS = 2000  # with the next, keeps a sample's fit within 0.2 noise deviations
SAMPLE_ROWS_PER_COLUMN = 25
RARE_ROWS = 40  # of a rare group: enough for its inliers to be the majority
COLLINEAR = 1e-13  # an eigenvalue of the columns' correlations that rounding can explain
ROUNDING = 1e-10  # a part in a dependence that is none, though small units would magnify it
INVOLVED = 1e-3  # a column's part in a dependence, next to the largest, that gets it named


class Sample(NamedTuple):
    x: Floats  # (m, p): the design's rows times `basis`
    y: Floats  # (m,)
    cells: Floats  # (m, d)
    discrete: Mask  # (d,)
    flag: Mask  # (d,)
    basis: Floats  # (p, p): makes the columns about orthonormal


class DependenceError(ValueError):
    """Some columns are constant or collinear."""

    null: Floats  # (d, k): the combinations of them that are constant, in each column's `unit`
    unit: Floats  # (d,)


def _refusal(null: Floats, design: Design) -> DependenceError:
    error = DependenceError(_dependence(null, design.table))
    slopes = np.linalg.qr(null[: design.table.x.shape[1]])[0]
    error.null = np.where(np.abs(slopes) > ROUNDING, slopes, 0)
    error.unit = design.unit[:-1]
    return error


def _dependence(null: Floats, table: Table) -> str:
    part = np.linalg.norm(null, axis=1)
    involved = np.flatnonzero(part[: table.x.shape[1]] > INVOLVED * part.max())
    names = naming(table.names, involved)
    if len(involved) <= null.shape[1]:
        return f"column {names} is constant; leave it out"
    return f"columns {names} are collinear; leave out {null.shape[1]} of them"


def _axes(x: Floats) -> tuple[Floats, Floats]:
    """Combinations of the columns: orthonormal ones, and those that vanish."""
    # Shortening rows keeps their rank, and stops a far outlier from faking a dependence.
    x = x / np.sqrt(np.maximum(np.einsum("ij,ij->i", x, x) / x.shape[1], 1))[:, None]
    gram = x.T @ x
    length = np.sqrt(np.diag(gram))
    length[length == 0] = 1
    values, vectors = np.linalg.eigh(gram / np.outer(length, length))
    vectors, null = vectors / length[:, None], values <= COLLINEAR * values[-1]
    return vectors[:, ~null] / np.sqrt(values[~null]), vectors[:, null]


def _with_rare_groups(design: Design, which: Integers) -> Integers:
    """Add rows that differ in a column which the sample shows as nearly constant."""
    x, picks = design.table.x, [which]

    def unusual(cells: Floats, index: int) -> Mask:
        usual = design.median[index]
        found: Mask = np.abs(cells - usual) == 1 if design.flag[index] else cells != usual
        return found

    for index in np.flatnonzero(design.discrete[:-1]).tolist():
        if unusual(x[which, index], index).sum() < RARE_ROWS:
            group = np.flatnonzero(unusual(x[:, index], index))
            picks.append(group[random_rows(len(group), RARE_ROWS)])
    return np.unique(np.concatenate(picks))


def draw_sample(design: Design) -> Sample:
    """ValueError names collinear columns."""
    count, dim = design.table.x.shape
    which = random_rows(count, SAMPLE_ROWS + SAMPLE_ROWS_PER_COLUMN * dim)
    which, rank = _with_rare_groups(design, which), -1
    while True:
        x, y = design.rows(which)
        basis, null = _axes(x)
        if not null.size:
            cells = design.cells(which)
            return Sample(x @ basis, y, cells, design.discrete[:-1], design.flag[:-1], basis)
        if basis.shape[1] <= rank:
            raise _refusal(null, design)
        # The dependence may hold in the sample alone, so add the rows that are farthest from it.
        breach = np.concatenate([np.abs(x @ null).sum(axis=1) for x, _ in design.blocks()])
        which = np.union1d(which, np.argsort(breach)[-RARE_ROWS * null.shape[1] :])
        rank = basis.shape[1]
