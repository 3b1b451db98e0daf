"""Stage 2 (Algorithm 4): the mean within the set-aside subspace V, from stored projections."""

import numpy as np

from streaming_core.arrays import Floats, Mask
from streaming_core.filtering.probe import Probe
from streaming_core.filtering.search import STEPS
from streaming_core.numerics.covariance import unit_rows
from streaming_core.numerics.location import fit_gaussian
from streaming_core.record.window import Window
from streaming_core.selection.evidence import Evidence

FEWEST_ROWS = 50
SIGNIFICANT = 2.0  # standard errors that a correction must reach
PLAIN = 3.0  # the same for excess variance, and for a correction where there is none
NET_ROWS = 4096  # enough to aim the net
FARTHEST = 300.0  # deviations; a filter would have cut a row off long before


def correction(
    evidence: Evidence, kept: Mask, mean: Floats, probe: Probe, window: Window, epsilon: float
) -> Floats:
    """How far to move `mean`, a point, if `epsilon` of the `kept` entries' rows are outliers."""
    aside = probe.set_aside
    basis, sound = probe.basis[aside], kept & evidence.ledger.bulk
    stored = sound[window.owners]
    along = (evidence.entries @ basis.T)[window.owners[stored]] + window.projections[stored][
        :, aside
    ]
    along = np.vstack([evidence.rows[sound[evidence.owners]] @ basis.T, along]) - basis @ mean
    if not aside.any() or len(along) < FEWEST_ROWS:
        return np.zeros(len(mean))
    move: Floats = locate(np.clip(along, -FARTHEST, FARTHEST, dtype=np.float32), epsilon) @ basis
    return move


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
        net = np.vstack([net, _tail_directions(points[-min(NET_ROWS, count // 2) :], net)])
    centres, widths, masses = np.array([fit_gaussian(row, epsilon) for row in net @ points.T]).T
    trust = 1 / (widths + noise)
    centres[masses < min(0.75, 1 - 1.25 * epsilon)] = 0  # too wide to be the model: no evidence
    mean = np.linalg.lstsq(net * trust[:, None], centres * trust)[0]
    return _if_significant(mean, SIGNIFICANT, noise)


def _if_significant(mean: Floats, errors: float, noise: float) -> Floats:
    chance = (errors + np.sqrt(len(mean)) - 1) * noise
    shift: Floats = mean * max(0, 1 - (chance / (np.linalg.norm(mean) + 1e-30)) ** 4)
    return shift


def _tail_directions(points: Floats, axes: Floats) -> Floats:
    points, directions = points - points.mean(axis=0), np.vstack([axes, -axes])
    for _ in range(STEPS):
        directions = unit_rows(np.maximum(directions @ points.T - 0.5, 0) ** 3 @ points)
    return directions
