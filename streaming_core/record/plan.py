"""The memory budget, shared out as a cap for each part of the state."""

from dataclasses import dataclass, replace
from functools import lru_cache

FIXED_BYTES = 4 * 2**20
BYTES_PER_DIMENSION = 3 * 2**10
SMALL_CHANGE = 2**18  # bytes for scalars, indexes and Python's objects
LOOSE_VECTORS = 64  # float64 vectors of length d: units, covariances, a cached estimate

BLOCK = (16, 256)  # least and most rows: a block is the finest grain at which a burst is cut out
MOST_CLUSTERS = 80
SPARE_ENTRIES = 32  # ledger entries besides one for each cluster
MOST_SAMPLE = 1024  # rows, as are the next three
MOST_RECENT = 256
MOST_HELD = 4096
HELD = 0.6  # of the budget: joining and reviewing held rows takes three times their room again
WINDOW = (2**14, 2**16)  # least and most; stage 2's noise must stay well under epsilon
FEWEST_SEARCHED = 160  # rows, or so many cells if that is more
SEARCHED_CELLS = 3 * 2**17
TABLE_CELLS = (2**21, 2**19)  # searched and sampled, of rows that are all in memory


@dataclass(frozen=True)
class Plan:
    """Caps, in rows or directions, that follow from the dimension and the settings."""

    vectors: int  # float64 vectors of length d that the ledger, the round and held rows share
    block: int
    held: int  # most rows held raw for a review
    searched: int  # most rows that a review looks at
    sample: int
    recent: int
    clusters: int
    ledger: int
    window: int


@lru_cache(maxsize=64)
def make_plan(dim: int, epsilon: float, given: bool, half_life: float | None) -> Plan:
    """Spend 4 MiB + 3 KiB a dimension."""
    window = int(min(max(WINDOW[0], 25 / max(epsilon, 1e-4) ** 2), WINDOW[1])) if given else 0
    window = min(window, 2**26 // dim)
    spare = FIXED_BYTES - SMALL_CHANGE - 52 * window  # the open round adds half as much again
    vectors = (spare + BYTES_PER_DIMENSION * dim) // (8 * dim) - LOOSE_VECTORS
    clusters = min(MOST_CLUSTERS, (vectors - 200) // 16, 2 * dim + 2)
    sample = min(MOST_SAMPLE, int(0.3 * (vectors - 100)))
    block = min(1 << (vectors // 8).bit_length() - 1, BLOCK[1])
    held = min(MOST_HELD, int(HELD * vectors))
    if half_life is not None:  # older rows would outnumber the ones that still count
        held = min(held, max(block, int(min(half_life, MOST_HELD) / 2)))
        sample = min(sample, max(BLOCK[0], int(min(half_life, MOST_HELD) / 2)))
        window = min(window, int(3 * min(half_life, window)))
    recent = min(MOST_RECENT, vectors // 16, sample)
    return Plan(
        vectors=vectors - sample * 3 // 2 - recent,
        block=block,
        held=held - held % block,
        searched=max(min(held, SEARCHED_CELLS // dim), min(held, FEWEST_SEARCHED)),
        sample=sample,
        recent=recent,
        clusters=clusters,
        ledger=clusters + min(SPARE_ENTRIES, vectors // 20),
        window=window,
    )


def table_plan(plan: Plan, count: int, dim: int) -> Plan:
    """The caps for rows that are all in memory, where only time limits them."""
    searched = max(plan.searched, min(TABLE_CELLS[0] // dim, 2 * MOST_HELD, count))
    sample = max(plan.sample, min(TABLE_CELLS[1] // dim, 2 * MOST_SAMPLE))
    return replace(
        plan,
        searched=searched,
        sample=sample,
        ledger=MOST_CLUSTERS + SPARE_ENTRIES,
        clusters=min(MOST_CLUSTERS, 2 * dim + 2),
    )
