"""Making estimators from others, by the library's public calls alone."""

import threading
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from streaming_core import StreamingMean

REMEMBERED = 4  # merges: a dashboard's few windows


def settings_of(estimator: StreamingMean) -> dict[str, Any]:
    """The arguments that make another like it, but for the seed, which no reply may show."""
    given, columns = estimator.settings, estimator.columns
    return {
        "epsilon": given.epsilon,
        "scale": None if given.scale is None else given.scale.tolist(),
        "half_life": given.half_life,
        "columns": None if columns is None else list(columns),
        "missing": list(given.missing),
    }


def rows_seen(estimator: StreamingMean) -> int:
    return estimator.count + estimator.skipped


def successor(estimator: StreamingMean) -> StreamingMean:
    """An empty one to go on from here. With the same seed it would sample the same positions."""
    seed = np.random.default_rng([estimator.settings.seed, rows_seen(estimator)]).integers(2**63)
    return StreamingMean(**settings_of(estimator), seed=int(seed))


def merged(parts: Iterable[StreamingMean]) -> StreamingMean:
    """One for the rows of all, with the first one's seed. The parts are left as they were."""
    rest = iter(parts)
    whole = next(rest).copy()
    for part in rest:
        whole.merge(part)
    return whole


class Merges:
    """The merges that were last asked for. Readers who ask for one together wait for the first."""

    def __init__(self) -> None:
        self.nbytes = 0  # when last measured
        self._held: dict[Hashable, StreamingMean] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, parts: Callable[[], Iterable[StreamingMean]]) -> StreamingMean:
        if (whole := self._held.get(key)) is not None:
            return whole
        with self._lock:
            if key not in self._held:
                self._held[key] = merged(parts())
                if len(self._held) > REMEMBERED:
                    del self._held[next(iter(self._held))]
            return self._held[key]

    def measure(self) -> None:
        self.nbytes = sum(whole.nbytes for whole in self._held.copy().values())
