"""Readies the estimator's compiled code, so that no request has to wait for the compiler."""

import threading

import numpy as np

from app.errors import log
from streaming_core import StreamingMean, compare

SLOW = 3.0  # seconds: loading cached code takes less, so the compiler must be at work


def warm_up() -> None:
    """Take both kinds of float through each of the library's calls that the service makes."""
    table = np.random.default_rng(0).normal(size=(6000, 4))
    table[::20] += 30
    table[1::20, 0], table[2::20, 1] = np.nan, -999
    notice = threading.Timer(SLOW, log.warning, ["compiling the estimator; later starts reuse it"])
    notice.start()
    try:
        for dtype in (np.float32, np.float64):
            rows = table.astype(dtype)
            stream, other = StreamingMean(), StreamingMean(seed=1)
            stream.update(rows)
            other.update(rows[:100])
            compare(stream, other)
            stream.merge(other)
            stream.scores(rows[:100])
            stream.weights(rows[:100])
    finally:
        notice.cancel()


if __name__ == "__main__":
    warm_up()
