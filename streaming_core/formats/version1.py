"""Reading the snapshots of release 0.1.0. This module is frozen, and depends on no tuning.

Their counts, raw rows, sums and sample carry over. The model is learned again. They hold no
spreads and no row numbers, so spreads come from the sample, and each entry spans the whole stream.
"""

from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from streaming_core.arrays import Floats
from streaming_core.formats.schema import Count, Packed, Snapshot, pack, require, unpack
from streaming_core.numerics.compiling import computing

_HEADROOM = 2.0**-50  # the factor on the sums of an open round's groups other than its bulk
_LEAST_WEIGHT, _LARGEST = 1e-30, np.finfo(float).max


class _Settings(Struct):
    epsilon: float
    scale: Packed | None
    half_life: float | None
    seed: int


class _Ledger(Struct):
    weights: Packed
    means: Packed
    bulk: Packed


class _Sample(Struct):
    rows: Packed
    keys: Packed
    owners: Packed


class _Frame(Struct):
    origin: Packed
    unit: Packed


class _Model(Struct):
    frame: _Frame


class _Sums(Struct):
    weights: Packed
    totals: Packed


class _Round(Struct):
    rows: Count
    sums: _Sums
    picks: list[_Sample]  # their owners are groups, and count from the end if negative


class _History(Struct):
    rows: Count
    rounds: Count
    ledger: _Ledger
    sample: _Sample
    model: _Model
    round: _Round | None


class _State(Struct):
    settings: _Settings
    columns: list[str] | None
    dim: Count | None
    count: Count
    skipped: Count
    flags: bytes
    pending: list[Packed]
    last: Packed | None
    history: _History | None


@computing
def upgraded(body: memoryview) -> Snapshot:
    old = msgspec.msgpack.decode(body, type=_State)
    given, history, dim = old.settings, old.history, old.dim or 0
    arrays = {}
    if old.count:
        require(0 < dim <= len(body), "dim")
        none = np.empty((0, dim), "f")
        try:
            arrays = _entries(history, given.half_life, dim) | {
                "pending": np.concatenate([none, *map(unpack, old.pending)]),
                "recent": unpack(old.last) if old.last else none,
                "silent": np.zeros(dim, "i8"),
                "codes": np.empty((4, 0, dim)),
            }
        except (IndexError, TypeError) as error:
            raise ValueError("its parts do not fit together") from error
        require(len(arrays["pending"]) + (history.rows if history else 0) == old.count, "count")
    found = Snapshot(
        given.epsilon,
        None if given.scale is None else unpack(given.scale).tolist(),
        given.half_life,
        given.seed,
        [],
        old.columns,
        old.dim,
        old.count,
        old.skipped,
        old.flags,
        history.rounds if history else 0,
        0,
        {name: pack(array) for name, array in arrays.items()},
    )
    require(old.dim is None or 0 < dim <= 2**31, "dim")
    return found


def _entries(history: _History | None, half_life: float | None, dim: int) -> dict[str, Any]:
    weights, means, bulk = np.empty(0), np.empty((0, dim)), np.empty(0, bool)
    parts = [[np.empty((0, dim), "f"), np.empty(0), np.empty(0, "i8")]]
    if history:
        weights, means, bulk = map(unpack, msgspec.structs.astuple(history.ledger))
        parts.append([*map(unpack, msgspec.structs.astuple(history.sample))])
    if history and (done := history.round):
        more, totals = unpack(done.sums.weights), unpack(done.sums.totals)
        theirs, frame, used = (
            totals / np.maximum(more, _LEAST_WEIGHT)[:, None],
            history.model.frame,
            more > 0,
        )
        theirs[0] = unpack(frame.origin) + unpack(frame.unit) * theirs[0]
        theirs[1:] /= _HEADROOM
        home = len(weights) + np.cumsum(used) - 1
        parts += [[unpack(p.rows), unpack(p.keys), home[unpack(p.owners)]] for p in done.picks]
        decay = 0.5 ** (done.rows / max(half_life, 1)) if half_life else 1.0
        weights = np.maximum(np.append(weights * decay, more[used]), _LEAST_WEIGHT)
        means = np.vstack([means, np.clip(theirs[used], -_LARGEST, _LARGEST)])
        bulk = np.append(bulk, np.flatnonzero(used) == 0)
    rows, keys, owners = (np.concatenate(part) for part in zip(*parts, strict=True))
    order, last = (
        np.argsort(keys)[: len(parts[1][1]) if history else 0],
        history.rows - 1 if history else 0,
    )
    rows, keys, owners = rows[order], keys[order], owners[order]
    return {
        "weights": weights,
        "means": means,
        "spreads": _spreads(rows - means[owners], owners, bulk),
        "present": weights[:, None],
        "bulk": bulk,
        "spans": np.tile([0, last], (len(weights), 1)),
        "sample": rows,
        "keys": keys,
        "owners": owners,
        "places": np.linspace(0, last, len(keys)).astype("i8"),
    }


def _spreads(residuals: Floats, owners: Any, bulk: Any) -> Floats:
    """An entry with too few sampled rows is taken to spread as the bulk typically does."""

    def of(which: Any) -> Floats:
        spread: Floats = np.hypot.reduce(residuals[which] / np.sqrt(max(which.sum(), 1)), initial=0)
        return np.minimum(spread, _LARGEST)

    spreads = np.reshape(
        [of(owners == at) for at in range(len(bulk))], (len(bulk), residuals.shape[1])
    )
    sizes = np.bincount(owners, minlength=len(bulk))
    if (typical := bulk & (sizes > 1)).any():
        spreads[bulk & (sizes < 2)] = np.median(spreads[typical], axis=0)
    return spreads
