"""The record of how an estimate developed."""

import time
from contextlib import closing

import numpy as np

from app import history
from app.streams.store import HISTORY_POINTS, Entry, Moment, Store

POINTS = "/v1/streams/s/points"


def await_point(store, count):
    """Watches the disk, since a request for the history adds the present state to it."""
    deadline = time.monotonic() + 30
    while [moment.total for moment in store.history(store.entry("s"))][-1:] != [count]:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_history_is_kept_unwatched_and_across_restarts(start, monkeypatch):
    monkeypatch.setattr(history, "INTERVAL", 1000)
    start().post(POINTS, json=[[1, 2]])  # this server stops before it records a point
    monkeypatch.setattr(history, "INTERVAL", 0.01)
    monkeypatch.setattr(history, "REST", 0)
    client = start()
    await_point(client.service.store, 1)
    client.post(POINTS, json=[[1, 2]] * 2)
    await_point(client.service.store, 3)
    client = start()
    client.post(POINTS, json=[[1, 2]] * 4)
    points = client.get("/v1/streams/s/history").json()["points"]
    assert [point["count"] for point in points] == [1, 3, 7]
    assert points[0]["time"] < points[1]["time"] < points[2]["time"] <= time.time()


def test_thinning_keeps_the_whole_life_evenly(tmp_path):
    with closing(Store(tmp_path, keys_kept=1)) as store:
        store._rows("PRAGMA synchronous = OFF")
        entry = store.create(Entry(None, "s", 1, 0, 0, 0.0, 0.0), b"", None)
        for second in range(1, 1501):
            store.add_moment(entry, Moment(second, second, None, 0.0))
        times = [moment.time for moment in store.history(entry)]
    assert (len(times), times[0], times[-1]) == (HISTORY_POINTS, 1, 1500)
    assert np.diff(times).max() < 2 * 1500 / HISTORY_POINTS
