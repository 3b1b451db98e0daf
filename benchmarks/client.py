"""Timed requests to real servers, and the bodies that they send."""

import http.client
import itertools
import json
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from benchmarks.tables import photo_patches
from streaming_core.arrays import Floats
from tests.live import LiveServer, npy

TURNS = 7  # the targets take turns, so that a busy moment does not fall on one alone
Body = dict[str, Any]


class Client(http.client.HTTPConnection):
    """A bare client: httpx's own time would hide much of the difference between two servers."""

    def __init__(self, server: LiveServer) -> None:
        super().__init__(server.url.removeprefix("http://"))

    def time(self, path: str, body: Body | None = None) -> float:
        """Milliseconds for one POST or, without a body, one GET."""
        started = time.perf_counter()
        if body is None:
            self.request("GET", path)
        else:
            self.request("POST", path, body["content"], body["headers"])
        reply = self.getresponse()
        content = reply.read()
        if reply.status != 200:
            raise RuntimeError(f"{path}: {reply.status} {content!r}")
        return 1000 * (time.perf_counter() - started)


def wide_rows() -> Floats:
    """Enough real rows of 384 columns that a batch seldom repeats one."""
    return photo_patches(steps=(4, 4))


def bodies(table: Floats, rows: int, count: int, kind: str = "npy") -> list[Body]:
    """Batches of float32 rows drawn from the table."""
    batches = np.random.default_rng(rows).choice(table.astype(np.float32), (count, rows))
    if kind == "npy":
        return [npy(batch) for batch in batches]
    texts = [json.dumps({"points": batch.tolist()}).encode() for batch in batches]
    return [{"content": text, "headers": {"Content-Type": "application/json"}} for text in texts]


def write_times(targets: Sequence[tuple[LiveServer, str]], batches: list[Body]) -> Iterator[float]:
    """For each server and path, milliseconds a write: the median turn after one to warm up.

    Within a turn it is the mean, so that the rare slow request that saves a snapshot counts.
    """
    turns: list[list[float]] = [[] for _ in targets]
    for _, (means, (server, path)) in itertools.product(
        range(1 + TURNS), zip(turns, targets, strict=True)
    ):
        with closing(Client(server)) as client:
            means.append(statistics.mean(client.time(path, body) for body in batches))
    return (statistics.median(means[1:]) for means in turns)
