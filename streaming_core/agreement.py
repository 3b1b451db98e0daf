"""Whether ledger entries of Gaussian rows agree to within sampling noise.

A round with a few outliers left in it is tainted: plainly off, yet worth its inliers. If it holds
the edge of a burst, the bursts show the direction, and it can be left out along that one alone.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from streaming_core.arrays import Floats, Integers, Mask
from streaming_core.filtering import NEAREST
from streaming_core.ledger import Ledger, shares_of
from streaming_core.numerics.location import weighted_quantile

DISAGREEMENT = 1e-5  # chance that a sound round is outvoted
TAINTED = 1.0  # deviations: an entry within this is mostly inliers
PULLED = 2.5  # standard errors along the bursts' direction, past which an entry is tainted
FARTHEST = 8.0  # deviations: further outliers are no likelier to be left in a round
UNSEEN = 0.03  # deviations of taint that may leave no trace in the sample
CLEAR = 4.0  # the bursts' squared pull over its sampling noise, for it to give a direction


class Agreement(NamedTuple):
    core: Mask  # (e,): the entries that agree as they are
    kept: Mask  # (e,): those, and the tainted ones that are worth keeping
    sound: Mask  # (e,): kept, and not tainted by a burst
    move: Floats | None = None  # (e,): the combination of entries that undoes that taint


def unanimous(kept: Mask) -> Agreement:
    return Agreement(kept, kept, kept)


def agree(
    gram: Floats,
    dim: int,
    ledger: Ledger,
    eligible: Mask,
    slack: float,
    residuals: Callable[[Floats, Mask], Floats],
) -> Agreement:
    """From the Gram matrix of the whitened entries. `slack` multiplies their expected noise.

    `residuals` projects the sampled rows of some entries, each less its entry, on a direction.
    """
    weights = ledger.weights
    kept, near = _peeled(gram, dim, weights, eligible, slack)
    bursts = ledger.bulk & ~kept
    bursts[near] = False
    if (direction := _toward(bursts, gram, dim * slack, weights, kept)) is not None:
        along, wider = gram @ direction, kept.copy()
        wider[near] = True
        across = gram - np.outer(along, along)
        wider = _readmitted(across, dim, weights, *_peeled(across, dim, weights, wider, slack))
        sound = _untainted(along, weights / slack, wider)
        step = along @ (shares_of(weights, sound) - shares_of(weights, wider))
        # Drift sets rounds apart too, but only outliers leave a tail within them.
        rows = residuals(direction, wider)
        if abs(step) < UNSEEN + 2 * rows[rows > PULLED].sum() / max(len(rows), 1):
            return Agreement(kept, wider, sound, step * direction)
    wider = _readmitted(gram, dim, weights, kept, near)
    return Agreement(kept, wider, wider)


def _peeled(
    gram: Floats, dim: int, weights: Floats, eligible: Mask, slack: float
) -> tuple[Mask, Integers]:
    """Peel off the furthest entry until the rest agree. Also lists the tainted, nearest first."""
    kept, limit, near = eligible.copy(), slack * chdtri(dim, DISAGREEMENT), []
    while kept.sum() > 1:
        shares = shares_of(weights, kept)
        toward = gram @ shares
        apart = gram.diagonal() - 2 * toward + shares @ toward
        failing = kept & (apart * weights > limit * (1 - shares) + 1e-3)
        if not failing.any():
            break
        furthest = np.where(failing, apart, -np.inf).argmax()
        kept[furthest] = False
        if apart[furthest] < TAINTED**2 + dim / weights[furthest]:
            near.append(furthest)
    return kept, np.array(near[::-1], np.intp)


def _toward(bursts: Mask, gram: Floats, noise: float, weights: Floats, kept: Mask) -> Floats | None:
    """The unit vector of the bursts' pull, as a combination of entries; None if it is unclear."""
    if not (bursts.any() and kept.any()):
        return None
    offsets = np.eye(len(kept))[bursts] - shares_of(weights, kept)
    squares = np.vecdot(offsets @ gram, offsets)
    pulls = weights[bursts] * (squares > NEAREST**2) / np.sqrt(np.maximum(squares, FARTHEST**2))
    pull: Floats = pulls @ offsets
    square = float(pull @ gram @ pull)
    chance = CLEAR * noise * pulls @ (pulls / weights[bursts])
    return pull / square**0.5 if square > chance else None


def _untainted(places: Floats, weights: Floats, kept: Mask) -> Mask:
    """The kept entries that agree on a place. Taint only raises one, so the high ones go first."""
    while True:
        errors = (places - weighted_quantile(places, weights * kept, 0.5)) * np.sqrt(weights)
        if not (kept & (errors > PULLED)).any():
            return kept & (errors > -2 * PULLED)
        kept = kept & (errors <= PULLED)


def _readmitted(gram: Floats, dim: int, weights: Floats, kept: Mask, nearest: Integers) -> Mask:
    """`kept`, with as many of the `nearest` entries as give the least expected error."""
    rows, kept = weights[kept].sum(), kept.copy()
    added = np.tri(len(nearest) + 1, len(nearest), -1) @ np.diag(weights)[nearest]
    total = rows + added.sum(axis=1)
    moves = (added + weights * kept) / total[:, None] - shares_of(weights, kept)
    # A move's square is its bias plus the variance that it saves, so that is taken off twice.
    error = np.vecdot(moves @ gram, moves) - 2 * dim * (1 / rows - 1 / total)
    kept[nearest[: error.argmin()]] = True
    return kept
