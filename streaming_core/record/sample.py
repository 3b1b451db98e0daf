"""A bounded, uniform sample of raw rows, each with the ledger entry that it went into."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streaming_core.arrays import Floats, Integers
from streaming_core.numerics.compiling import compiled


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows with the smallest keys, in rising order. Two samples make one of both streams."""

    rows: Floats  # (s, d)
    keys: Floats  # (s,): log2 of a uniform number over the row's weight
    owners: Integers  # (s,)
    places: Integers  # (s,): row numbers

    def __len__(self) -> int:
        return len(self.keys)


def empty_sample(dim: int) -> Sample:
    return Sample(np.empty((0, dim), "f"), np.empty(0), np.empty(0, np.intp), np.empty(0, np.intp))


def joined(samples: Sequence[Sample], size: int) -> Sample:
    """One sample of at most `size` rows."""
    parts = ([s.rows, s.keys, s.owners, s.places] for s in samples)
    rows, keys, owners, places = (np.concatenate(part) for part in zip(*parts, strict=True))
    kept = np.argsort(keys, kind="stable")[:size]
    return Sample(rows[kept], keys[kept], owners[kept], places[kept])


@compiled
def _lucky(secret: Integers, start: int, count: int, chance: float) -> tuple[Integers, Floats]:
    """The rows, from number `start` on, whose uniform number is under `chance`; and those numbers.

    Each comes from the row's number and the secret, by SplitMix64's mixing.
    """
    which, draws, found = np.empty(count, np.intp), np.empty(count), 0
    limit = np.int64(chance * 2.0**53)
    for i in range(count):
        bits = np.uint64(start + i) * np.uint64(0x9E3779B97F4A7C15) + secret[0]
        bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9) + secret[1]
        bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        draw = np.int64(bits >> np.uint64(11))
        if draw < limit:
            which[found], draws[found] = i, (draw + 0.5) / 2.0**53
            found += 1
    return which[:found], draws[:found]


def pick(
    cutoff: float,
    size: int,
    rows: Floats,
    owners: Integers,
    start: int,
    secret: Integers,
    rate: float,
) -> tuple[Sample, ...]:
    """The rows, numbered from `start`, whose keys are under `cutoff`; `size` at most."""
    chance = 2.0 ** min(cutoff + (start + len(rows)) * rate, 0)
    which, draws = _lucky(secret, start, len(rows), chance)
    if not len(which):
        return ()
    keys = np.log2(draws) - (start + which) * rate
    if len(which) > size:
        which, keys = which[best := np.argsort(keys)[:size]], keys[best]
    return (Sample(rows[which], keys, owners[which], start + which),)
