"""Feeds an estimator a stream under attack, and records its memory after every call."""

import gc
import multiprocessing
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import psutil

MIB = 2**20
OUTLIERS = 0.08
BATCH_CELLS = 90_000  # not a power of two, so that batches leave the estimator's buffer part full


def budget(dim):
    """The documented bytes held. Written out here, so that the estimator cannot move it."""
    return 4 * MIB + 3 * 2**10 * dim


@dataclass(frozen=True)
class Attack:
    """N(0, I) rows, some moved `distance` along a direction that is drawn anew `turns` times."""

    rows: int
    dim: int
    dtype: type = np.float64
    distance: float | None = None  # None: as far as an inlier is from the mean
    turns: int = 1
    clusters: int = 4  # directions in use at one time
    seed: int = 0

    @property
    def starts(self):
        size = min(max(BATCH_CELLS // self.dim, 50), self.rows // self.turns)
        return range(0, self.rows, size)

    def batch(self, start):
        """Made from the seed alone: a generator's own arrays would count as the estimator's."""
        turn = np.random.default_rng([self.seed, 0, start * self.turns // self.rows])
        moves = turn.standard_normal((self.clusters, self.dim), np.float32)
        moves *= (self.distance or self.dim**0.5) / np.linalg.norm(moves, axis=1, keepdims=True)
        rng = np.random.default_rng([self.seed, 1, start])
        rows = rng.standard_normal((min(self.starts.step, self.rows - start), self.dim), np.float32)
        bad = rng.random(len(rows)) < OUTLIERS
        rows[bad] += moves[rng.integers(len(moves), size=bad.sum())]
        return rows.astype(self.dtype, copy=False)


@dataclass
class Trace:
    """Bytes after each call. `peak` is the most during the call, its argument aside."""

    dim: int
    count: list = field(default_factory=list)
    held: list = field(default_factory=list)
    peak: list = field(default_factory=list)
    nbytes: list = field(default_factory=list)
    resident: list = field(default_factory=list)

    def feed(self, stream, attack, reads=1):
        """Update with every batch. Estimate at the end and, for more `reads`, ever earlier."""
        read_after = np.geomspace(len(attack.starts), 1, reads).round()
        for number, start in enumerate(attack.starts, 1):
            self.measure(stream, stream.update, partial(attack.batch, start))
            if number in read_after:
                self.measure(stream, stream.estimate)

    def measure(self, stream, call, make_argument=None):
        """Call `call`. What it keeps of its argument counts as held; the rest does not."""
        before = _traced()
        arguments = [] if make_argument is None else [make_argument()]
        given = _traced() - before
        tracemalloc.reset_peak()
        call(*arguments)
        self.peak.append(tracemalloc.get_traced_memory()[1] - given)
        del arguments
        self.held.append(_traced())
        self.count.append(stream.count)
        self.nbytes.append(stream.nbytes)
        self.resident.append(psutil.Process().memory_info().rss)


def _traced():
    return tracemalloc.get_traced_memory()[0]


@contextmanager
def tracing():
    gc.collect()
    tracemalloc.start()
    try:
        yield
    finally:
        tracemalloc.stop()


def traced(make, attack, reads=1):
    """The trace of `make()` over an attack, and the estimator at its end."""
    warm = make()  # the first estimate in a process imports modules and fills caches
    warm.update(Attack(100, 2, attack.dtype).batch(0))
    warm.estimate()
    with tracing():
        stream, trace = make(), Trace(attack.dim)
        trace.feed(stream, attack, reads)
    return trace, stream


def _trace_alone(make, attack, reads):
    return traced(make, attack, reads)[0]


def traced_apart(make, attack, reads):
    """The trace in a new process: memory that earlier tests freed would hide resident growth."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_trace_alone, make, attack, reads).result()
