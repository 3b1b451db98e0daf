"""Contaminated rows whose inliers are known, and ways to feed them."""

from typing import NamedTuple

import numpy as np

from streaming_core import StreamingMean

SCALES = [1.0, None]


class Case(NamedTuple):
    rows: np.ndarray
    bad: np.ndarray
    truth: np.ndarray

    @property
    def noise(self):
        """The error of the inliers' own mean."""
        return self.error(self.rows[~self.bad].mean(axis=0, dtype=float))

    def error(self, mean):
        return np.linalg.norm(mean - self.truth)


def attacked(count=20_000, dim=32, distance=10, clusters=1, bad=0.1, seed=0, hidden=False):
    """N(truth, I) with clusters of outliers. `bad` is their share, or marks their positions.

    `hidden` outliers lie exactly `distance` along their direction and are as long as inliers.
    """
    rng = np.random.default_rng(seed)
    truth, rows = rng.normal(0, 3, dim), rng.standard_normal((count, dim))
    bad = rng.random(count) < bad if np.isscalar(bad) else bad
    axes = np.linalg.qr(rng.standard_normal((dim, clusters)))[0].T
    toward = axes[rng.integers(clusters, size=bad.sum())]
    if hidden:
        rows[bad] -= np.vecdot(rows[bad], toward)[:, None] * toward
        rows[bad] *= np.sqrt(1 - distance**2 / dim)
    rows[bad] += distance * toward
    return Case((rows + truth).astype(np.float32), bad, truth)


def run_of(count, start, share):
    """Marks one run of positions; `start` goes from 0 (it comes first) to 1 (last)."""
    first = round(start * (1 - share) * count)
    return (np.arange(count) >= first) & (np.arange(count) < first + share * count)


def fed(rows, batch=1000, **settings):
    stream = StreamingMean(**settings)
    for start in range(0, len(rows), batch):
        stream.update(rows[start : start + batch])
    return stream


def mean_of(rows, **settings):
    return fed(rows, **settings).estimate().mean


def fields(estimate):
    """An estimate in a form that `==` compares to the last digit, NaN included."""
    return {
        name: [x if x == x else None for x in value.tolist()]
        if hasattr(value, "ndim") and value.ndim
        else value
        for name, value in vars(estimate).items()
    }


def widest(rows):
    """The deviation along the widest direction: the unit of errors on rows of any shape."""
    return np.sqrt(np.linalg.eigvalsh(np.atleast_2d(np.cov(rows.T)))[-1])
