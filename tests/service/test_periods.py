"""Streams that are kept by period, under a clock that the tests set."""

import sqlite3
from contextlib import closing
from unittest import mock

import numpy as np
import pytest

from app.routes import periods as route
from app.streams.database import DATABASE
from app.streams.errors import DamagedError
from app.streams.estimators import REMEMBERED
from streaming_core import StreamingMean
from tests.live import npy
from tests.service.data import poisoned

PATH, HOUR = "/v1/streams/s", 3600
MIDNIGHT = 1_767_225_600  # 2026-01-01T00:00:00Z


class Hourly:
    """A server with one hourly stream. `hour` is its clock, and all times count from MIDNIGHT."""

    def __init__(self, start, kept=4, **settings):
        self.hour, self._start = 0.5, start
        self.restart()
        body = {"period": "1h", "periods_kept": kept, **settings}
        self.client.put(PATH, json=body).raise_for_status()

    def restart(self, **settings):
        self.client = self._start(clock=lambda: MIDNIGHT + self.hour * HOUR, **settings)

    def post(self, rows, at=None, key=None):
        """`rows` may be a number of rows."""
        rows = np.ones((rows, 2)) if isinstance(rows, int) else rows
        time = {} if at is None else {"time": MIDNIGHT + at * HOUR}
        return self.client.post(f"{PATH}/points", params=time, **npy(rows, key))

    def get(self, view="estimate", **query):
        return self.client.get(f"{PATH}/{view}", params=query).json()

    def last(self, span):
        found = self.get(last=span)
        return found["count"], (found["start"] - MIDNIGHT) / HOUR, (found["end"] - MIDNIGHT) / HOUR

    def counts(self, **query):
        listed = self.get("periods", **query)["periods"]
        assert all(period["end"] - period["start"] == HOUR for period in listed)
        return {(period["start"] - MIDNIGHT) // HOUR: period["count"] for period in listed}


def test_windows_and_periods_have_their_own_robust_means(start):
    hourly = Hourly(start, columns=["a", "b"])
    for hour in range(3):
        hourly.hour = hour + 0.5
        for half in np.split(poisoned(4000, 2, hour) + hour / 2, 2):
            hourly.post(half)
    listed = hourly.get("periods")
    assert listed["columns"] == ["a", "b"]
    assert [p["mean"][0] for p in listed["periods"]] == pytest.approx([0, 0.5, 1], abs=0.1)
    assert hourly.get(last="30m")["mean"] == pytest.approx([1, 1], abs=0.1)
    assert hourly.get(last="1h")["mean"] == pytest.approx([0.75, 0.75], abs=0.1)
    assert hourly.get()["mean"] == pytest.approx([0.5, 0.5], abs=0.1)
    assert [hourly.last(span) for span in ("30m", "31m", "1d")] == [
        (4000, 2, 3),
        (8000, 1, 3),
        (12_000, -22, 3),
    ]
    answers = [hourly.get(), hourly.get(last="1h"), listed]
    hourly.restart()
    assert [hourly.get(), hourly.get(last="1h"), hourly.get("periods")] == answers
    assert StreamingMean.from_bytes(hourly.client.get(f"{PATH}/snapshot").content).count == 12_000


def test_any_order_of_times_clocks_and_restarts_matches_a_tally(start):
    hourly, rng, tally = Hourly(start), np.random.default_rng(0), {}
    for step in range(32):
        if step % 16 == 8:
            hourly.restart(memory_budget=1 if step < 16 else "1GB")
        hourly.hour += rng.choice([0, 0, 1, 9, -3])
        at = None if rng.random() < 0.6 else hourly.hour - rng.integers(6)
        hour, rows = int((hourly.hour if at is None else at) // 1), int(rng.integers(1, 9))
        tally[hour] = tally.get(hour, 0) + rows
        assert hourly.post(rows, at).json()["count"] == sum(tally.values())
        hourly.client.put("/v1/streams/other")  # under the small budget, it displaces the stream
        kept = dict(sorted(tally.items())[-4:])
        assert hourly.counts() == kept
        assert hourly.last("2h")[0] == sum(n for h, n in kept.items() if h + 1 > hourly.hour - 2)
        assert hourly.get()["count"] == sum(tally.values())
    assert len(hourly.client.service.store._rows("SELECT start FROM periods")) <= 4


def test_an_idle_gap_drops_nothing_and_leaves_the_window_empty(start):
    hourly = Hourly(start, kept=2)
    assert (hourly.counts(), hourly.last("1h")) == ({}, (0, -1, 1))
    hourly.post(3)
    hourly.hour = 100.5
    assert hourly.post(0).status_code == 200  # and makes no period
    assert (hourly.counts(), hourly.last("1h")) == ({0: 3}, (0, 99, 101))
    assert hourly.get(last="1h")["status"] == "empty"


def test_a_window_claims_no_time_that_was_dropped_and_hides_none_ahead_of_the_clock(start):
    hourly = Hourly(start, kept=2)
    for hourly.hour in (0.5, 1.5, 2.5):
        hourly.post(1)
    assert hourly.last("9h") == (2, 1, 3)
    hourly.hour = 1.5
    hourly.post(5)
    assert (hourly.counts(), hourly.last("1m")) == ({1: 6, 2: 1}, (7, 1, 3))


def test_a_retry_counts_once_in_its_first_period(start):
    hourly = Hourly(start)
    first, late = hourly.post(2, key="a").json(), hourly.post(3, at=-1, key="b").json()
    hourly.hour += 1
    hourly.restart()
    assert hourly.post(2, key="a").json() == first
    assert hourly.post(3, at=-1, key="b").json() == late
    assert hourly.post(3, at=-2, key="b").status_code == 409
    assert hourly.counts() == {-1: 3, 0: 2}


def test_a_write_that_fails_closes_no_period(start):
    hourly = Hourly(start, kept=1)
    hourly.post(2)
    hourly.hour += 1
    assert hourly.post(np.ones((2, 3))).status_code == 422
    named = hourly.client.post(f"{PATH}/points", json=[{"a": 1, "b": 2}])
    assert "no column names" in named.json()["detail"]
    wide = StreamingMean()
    wide.update([[1, 2, 3]])
    assert hourly.client.post(f"{PATH}/merge", content=wide.to_bytes()).status_code == 409
    hourly.client.service.store._rows(
        "CREATE TEMP TRIGGER fail BEFORE INSERT ON schedules BEGIN SELECT raise(ABORT, 'no'); END"
    )
    assert hourly.post(5).status_code == 503
    assert hourly.counts() == {0: 2}
    hourly.restart()
    assert (hourly.counts(), hourly.get()["count"]) == ({0: 2}, 2)


def test_a_merged_snapshot_lands_in_a_period(start):
    hourly, shard = Hourly(start), StreamingMean(columns=["b", "a"])
    shard.update([[2, 1]] * 3)
    hourly.client.post(f"{PATH}/points", json=[{"a": 1, "b": 2}])
    hourly.client.post(f"{PATH}/merge?time={MIDNIGHT - 1}", content=shard.to_bytes())
    assert hourly.counts() == {-1: 3, 0: 1}
    assert hourly.get(last="2h")["mean"] == pytest.approx([1, 2])


def test_times_are_unix_seconds_or_iso_with_a_zone(start):
    hourly = Hourly(start)

    def post(time):
        return hourly.client.post(f"{PATH}/points?time={time}", json=[[1]])

    zoned = ["2025-12-31T23:00:00Z", "2026-01-01T01:30:00+02:00", "2026-01-01 01:30%2B02:00"]
    for time in [MIDNIGHT - 0.5, *zoned]:
        post(time).raise_for_status()
    for time in [
        "",
        "soon",
        "nan",
        "inf",
        -1,
        MIDNIGHT * 1000,
        MIDNIGHT + HOUR,
        "2025-12-31T23:00",
    ]:
        assert post(time).json()["detail"].startswith("time must")
    assert hourly.counts() == {-1: 4}
    for span in ("", "24", "0h", "-1h", "1.5h", "9" * 5000 + "s"):
        assert hourly.get(last=span)["detail"].startswith("last must")


def test_time_is_refused_on_a_stream_without_a_period(client, stream):
    assert "`period`" in client.post(f"{stream}/points?time=0", json=[[1]]).json()["detail"]
    assert client.put(stream).status_code == 201
    for view in ("estimate?last=1h", "metrics?last=1h", "periods"):
        assert client.get(f"{stream}/{view}").status_code == 409


def test_the_same_schedule_again_succeeds(client, stream):
    settings = client.put(stream, json={"period": "1h"}).json()["settings"]
    assert (settings["period"], settings["periods_kept"]) == ("1h", 168)
    client.post(f"{stream}/points", json=[[1]])
    assert client.put(stream, json=settings | {"period": "60m", "seed": 0}).status_code == 200
    for other in ({"period": "2h"}, {"period": "1h", "periods_kept": 9}, {}):
        assert "period" in client.put(stream, json=other).json()["detail"]


def test_pages_are_bounded_and_list_every_period_once(start, monkeypatch):
    hourly = Hourly(start)
    for hour in (-3, -2, -1, 0):
        hourly.post(1, at=hour)
    assert list(hourly.counts(limit=1)) == [-3]
    assert list(hourly.counts(last="1h")) == [-1, 0]
    monkeypatch.setattr(route, "MOST_MEANS", 5)
    following = hourly.get("periods")["next"]
    assert list(hourly.counts()) + list(hourly.counts(after=following)) == [-3, -2, -1, 0]
    assert hourly.get("periods", after=following)["next"] is None


def test_a_batch_is_scanned_once_and_a_window_is_merged_once(start, monkeypatch):
    monkeypatch.setattr("app.history.INTERVAL", 1000)
    hourly = Hourly(start)
    for hour in (-3, -2, -1, 0):
        hourly.post(2, at=hour)
    hourly.last("9h")

    def calls(action):
        spies = {
            name: mock.create_autospec(real := getattr(StreamingMean, name), side_effect=real)
            for name in ("update", "merge")
        }
        with mock.patch.multiple(StreamingMean, **spies):
            action()
        return spies["update"].call_count, spies["merge"].call_count

    assert calls(lambda: hourly.last("9h")) == (0, 0)
    assert calls(lambda: hourly.post(2)) == (1, 0)
    assert calls(lambda: hourly.last("9h")) == (0, 1)


def test_remembered_windows_are_bounded_and_charged_to_the_budget(start):
    hourly = Hourly(start, kept=9)
    for hour in range(-8, 1):
        hourly.post(poisoned(4, 500), at=hour)
    loaded = hourly.client.service.streams.loaded
    before = loaded.nbytes
    for hours in range(1, 9):
        hourly.last(f"{hours}h")
    assert len(loaded.get("s").merges._held) == REMEMBERED
    assert loaded.nbytes > 2 * before


def test_a_window_knows_the_periods_before_it_and_each_has_its_own_seed(start):
    hourly = Hourly(start)
    for hour in (-5, -2, -1, 0):
        hourly.post(1 - hour, at=hour)
    streams = hourly.client.service.streams
    window = streams.window(streams.get("s"), HOUR)
    assert (window.estimator.count, window.before.estimator.count) == (3, 9)
    assert (window.before.start, window.before.end) == (MIDNIGHT - 5 * HOUR, MIDNIGHT - HOUR)
    whole = streams.window(streams.get("s"), 9 * HOUR)
    assert whole.before.estimator.count == 0
    assert len({whole.period(at).settings.seed for at in whole.starts}) == 4


def test_a_read_that_a_write_overtakes_counts_no_row_twice(start):
    hourly = Hourly(start)
    for rows, hour in [(1, -1), (2, 0), (4, -1)]:
        hourly.post(rows, at=hour)
    streams = hourly.client.service.streams
    stale = streams.get("s")
    hourly.post(8)
    with pytest.raises(DamagedError):
        _ = streams.window(stale, HOUR).estimator
    found, get = iter([stale]), streams.loaded.get
    with mock.patch.object(streams.loaded, "get", lambda name: next(found, None) or get(name)):
        assert hourly.last("1h")[0] == 15


def test_a_damaged_period_spoils_only_its_windows_and_goes_with_the_stream(start, tmp_path):
    hourly = Hourly(start)
    for hour in (-2, -1, 0):
        hourly.post(1, at=hour)
    with closing(sqlite3.connect(tmp_path / DATABASE)) as db:
        with db:
            db.execute("UPDATE periods SET data = x'00' WHERE start < ?", [MIDNIGHT - HOUR])
        assert "damaged" in hourly.get(last="2h")["detail"]
        assert (hourly.last("1h")[0], hourly.post(1).json()["count"]) == (2, 4)
        statements = []
        hourly.client.service.store._db.set_trace_callback(statements.append)
        hourly.client.delete(PATH)
        assert statements.count("COMMIT") >= 3  # other streams get the store between its periods
        assert not db.execute("SELECT 1 FROM periods UNION SELECT 1 FROM schedules").fetchall()
