"""Stage 2 (Algorithm 4): the mean within the set-aside subspace V, from stored projections."""

from dataclasses import dataclass

import numpy as np

from streaming_core.arrays import Floats, Integers
from streaming_core.numerics.location import fit_gaussian
from streaming_core.probe import LEAST_VARIANCE
from streaming_core.search import sharpen

OPEN = -1  # the owner of projections from the open round
SIGNIFICANT = 2.0  # standard errors that a correction must reach
PLAIN = 3.0  # the same for excess variance, and for a correction where there is none
SKEWED = 7.0  # standard errors; the most skewed of 16 Gaussian directions stays below this
NET_ROWS = 4096  # enough to aim the net
_WIDTHS = np.geomspace(0.4, 1, 16).tolist()  # of the inliers, where all rows have width 1


@dataclass(frozen=True, eq=False)
class Piece:
    """The bulk of one block, projected on the probe."""

    projections: Floats  # (m, k) float32
    owner: int  # its ledger entry

    @property
    def cost(self) -> int:
        """In rows; a few rows cost more in Python's objects than in numbers."""
        return max(len(self.projections), 64)


@dataclass(frozen=True, eq=False)
class Window:
    """The newest projections."""

    pieces: tuple[Piece, ...] = ()
    rows: int = 0  # the pieces' total cost

    def extended(self, projections: Floats, most: int) -> "Window":
        """With a piece from the open round added."""
        if not len(projections):
            return self
        piece = Piece(projections, OPEN)
        return Window((*self.pieces, piece), self.rows + piece.cost).trimmed(most)

    def trimmed(self, most: int) -> "Window":
        rows, first = self.rows, 0
        while rows > most:
            rows, first = rows - self.pieces[first].cost, first + 1
        return Window(self.pieces[first:], rows)

    def newest(self, most: int) -> Floats | None:
        """At most this many projections, each piece less its own mean."""
        pieces = [p.projections - p.projections.mean(axis=0) for p in self.trimmed(most).pieces]
        return np.vstack(pieces) if pieces else None

    def rehomed(self, home: Integers) -> "Window":
        """With each owner o replaced by `home[o]`, so `OPEN` by its last."""
        return Window(
            tuple(Piece(p.projections, int(home[p.owner])) for p in self.pieces), self.rows
        )

    def turned(self, old: Floats, new: Floats) -> "Window":
        """Projections on the basis `old`, as near as a rotation brings them to the basis `new`."""
        if not self.pieces or old is new:
            return self
        left, _, right = np.linalg.svd(old @ new.T)
        turn = left @ right
        return Window(tuple(Piece(p.projections @ turn, p.owner) for p in self.pieces), self.rows)


def locate(points: Floats, epsilon: float) -> Floats:
    """The inliers' mean from (m, r) projections of unit variance, or 0 if that fits as well.

    Each direction of a net confines the mean to a slab, and the point that agrees best with all
    of them is taken. The net is the axes and the directions of the tails.
    """
    count, width = points.shape
    noise = 1 / np.sqrt(count)
    # V may have been set aside for rounds that are not among the points. Lemma 2.4 clears these.
    if points.var(axis=0).max() < 1 + PLAIN * np.sqrt(2) * noise:
        return _if_significant(points.mean(axis=0), PLAIN, noise)
    net = np.eye(width, dtype=np.float32)
    if width > 1:
        net = np.vstack([net, _tail_directions(points)])
    centres, widths, masses = np.array([fit_gaussian(row, epsilon) for row in net @ points.T]).T
    trust = 1 / (widths + noise)
    centres[masses < min(0.75, 1 - 1.25 * epsilon)] = 0  # too wide to be the model: no evidence
    mean = np.linalg.lstsq(net * trust[:, None], centres * trust)[0]
    return _if_significant(mean, SIGNIFICANT, noise)


def _if_significant(mean: Floats, errors: float, noise: float) -> Floats:
    chance = (errors + np.sqrt(len(mean)) - 1) * noise
    shift: Floats = mean * max(0, 1 - (chance / (np.linalg.norm(mean) + 1e-30)) ** 4)
    return shift


def locate_unscaled(points: Floats, epsilon: float, most_outliers: float) -> Floats:
    """`locate` for projections whose variances are unknown.

    Excess variance is then no evidence, so only skewed directions are corrected, and only where
    a Gaussian of some width explains all but `most_outliers` of the rows.
    """
    centred = points - points.mean(axis=0)
    variance, axes = np.linalg.eigh(centred.T @ centred / len(points))
    deviation = np.sqrt(np.maximum(variance, LEAST_VARIANCE))
    white, centred = points @ (axes / deviation), centred @ (axes / deviation)
    net = _tail_directions(centred)
    along = net @ centred.T
    skew = np.vecdot(along * along, along) / np.sqrt(6 * len(points))
    shift, used = np.zeros(points.shape[1]), np.zeros(len(net), bool)
    for index in np.argsort(-skew)[: np.count_nonzero(skew > SKEWED)]:
        if (np.abs(net[used] @ net[index]) < 0.3).all():
            used[index], values = True, white @ net[index]
            fits = [(fit_gaussian(values / width, epsilon), width) for width in _WIDTHS]
            fit, width = max(fits, key=lambda pair: pair[0].mass)
            shift += (fit.mass >= 1 - most_outliers) * fit.centre * width * net[index]
    unwhitened: Floats = axes @ (deviation * shift)
    return unwhitened


def _tail_directions(points: Floats) -> Floats:
    axes = np.eye(points.shape[1], dtype=np.float32)
    some = points[-min(NET_ROWS, len(points) // 2) :]
    return sharpen(some - some.mean(axis=0), np.vstack([axes, -axes]))
