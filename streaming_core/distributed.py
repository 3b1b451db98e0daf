"""The robust mean of a Dask array or frame. Needs the extra `dask`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

try:
    import dask.array as da
    import dask.dataframe as dd
    from dask.delayed import delayed
except ImportError as error:
    raise ImportError("this needs the extra `dask`: pip install 'dask[complete]'") from error

from streaming_core.estimator import StreamingMean
from streaming_core.results import Estimate

FAN_IN = 4  # snapshots that one merging task holds at once
SHARED = "epsilon", "scale", "seed", "missing"
ROOM_BYTES = 2**24
PIECE_BYTES = 2**16  # small enough that glibc takes it from the heap


def robust_mean(
    array_or_dataframe: da.Array | dd.DataFrame,
    epsilon: float = 0.1,
    scale: ArrayLike | None = None,
    seed: int = 0,
    missing: ArrayLike = (),
) -> Estimate:
    """The robust mean of (n, d) rows, computed now on Dask's current scheduler.

    Each partition is read once, by an estimator of its own. Their snapshots meet in a fixed tree
    of merges, so the result does not depend on which worker did what, or did it again. The
    settings are `StreamingMean`'s; `epsilon` is a share of all rows, not of each partition.

    >>> rows = np.random.default_rng(0).normal(3, 1, (8000, 4))
    >>> rows[:500] = 1000
    >>> robust_mean(da.from_array(rows, chunks=(1000, 4))).mean.round(1)
    array([3., 3., 3., 3.])
    """
    settings = StreamingMean(epsilon, scale, None, seed, None, missing).settings  # refuses bad ones
    level = _snapshots(array_or_dataframe, **{name: getattr(settings, name) for name in SHARED})
    while len(level) > FAN_IN:
        level = [delayed(_merge)(*level[at : at + FAN_IN]) for at in range(0, len(level), FAN_IN)]
    estimate: Estimate = delayed(_estimate)(*level).compute()
    return estimate


def _snapshots(data: Any, **settings: Any) -> list[Any]:
    """A lazy snapshot for each partition.

    Mapped, not `delayed`: Dask then fuses the scan with the task that loads the partition, and
    the rows stay on their worker.
    """
    if isinstance(data, dd.DataFrame):
        mapped = data.map_partitions(  # type: ignore[no-untyped-call]
            _scan_frame, meta=(None, object), enforce_metadata=False, **settings
        )
    elif not isinstance(data, da.Array):
        raise TypeError(
            f"expected a Dask array or DataFrame, not {type(data).__name__}; "
            "streaming_core.robust_mean takes rows that are in memory"
        )
    elif data.ndim != 2:
        raise ValueError(f"rows must have shape (n, d), not {data.shape}")
    else:  # dropping an axis joins the chunks along it, even those of unknown size
        meta = np.empty(0, object)
        mapped = data.map_blocks(_scan_block, drop_axis=1, meta=meta, **settings)
    return list(mapped.to_delayed())


def _scan_frame(rows: Any, partition_info: Any = None, **settings: Any) -> bytes:
    return _scan_block(rows, (partition_info["number"],), **settings)


def _scan_block(rows: Any, block_id: Any = None, seed: int = 0, **settings: Any) -> bytes:
    stream = StreamingMean(seed=seed ^ block_id[0], **settings)
    with _room_in_the_heap():
        stream.update(rows)
        return stream.to_bytes()


@contextmanager
def _room_in_the_heap() -> Iterator[None]:
    """Leave a free stretch below a live allocation, for the scan's temporary arrays to reuse.

    Dask's workers have glibc give freed memory straight back to the system. Each block's arrays
    would then be paged in anew, which takes as long as the scan itself.
    """
    pieces = [np.empty(PIECE_BYTES, np.uint8) for _ in range(ROOM_BYTES // PIECE_BYTES)]
    del pieces[:-1]
    yield


def _joined(first: bytes, *others: bytes) -> StreamingMean:
    stream = StreamingMean.from_bytes(first)
    for other in others:
        stream.merge(StreamingMean.from_bytes(other))
    return stream


def _merge(*snapshots: bytes) -> bytes:
    return _joined(*snapshots).to_bytes()


def _estimate(*snapshots: bytes) -> Estimate:
    return _joined(*snapshots).estimate()
