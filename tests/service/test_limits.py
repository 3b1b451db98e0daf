"""Limits, and many clients at once."""

import gzip
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from app.routes.bodies import HEAVY
from app.service import THREADS
from streaming_core import StreamingMean
from tests.live import npy
from tests.service.data import poisoned

POINTS = "/v1/streams/s/points"
JSON = {"Content-Type": "application/json"}


def test_the_body_limit_holds_however_the_body_comes(start):
    client = start(max_body=1000)
    fits, over = b"[[1]]".ljust(1000), b"[[1]]".ljust(1001)
    zipped = JSON | {"Content-Encoding": "gzip"}
    for body, status in [(fits, 200), (over, 413)]:
        for content, headers in [(body, JSON), (iter([body]), JSON), (gzip.compress(body), zipped)]:
            assert client.post(POINTS, content=content, headers=headers).status_code == status
    assert client.post(POINTS, **npy(np.ones((251, 1), np.int8))).status_code == 413


def test_a_snapshot_larger_than_a_body_can_be_restored(start):
    client = start(max_body=1000)
    client.put("/v1/streams/s", json={"columns": [str(index) for index in range(99)]})
    client.post(POINTS, json=[[1] * 99])
    saved = client.get("/v1/streams/s/snapshot").content
    assert len(saved) > 1000
    assert client.put("/v1/streams/t/snapshot", content=saved).status_code == 201


def test_dimension_streams_and_names(start):
    client, wide = start(max_dim=2, max_streams=2, max_name_length=3), StreamingMean()
    wide.update([[1, 2, 3]])
    assert client.post(POINTS, json=[[1, 2, 3]]).status_code == 413
    assert client.put("/v1/streams/s", json={"scale": [1, 2, 3]}).status_code == 413
    assert client.put("/v1/streams/s", json={"columns": list("abc")}).status_code == 413
    assert "limit" in client.put("/v1/streams/s/snapshot", content=wide.to_bytes()).json()["detail"]
    assert client.put("/v1/streams/four").status_code == 422
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda name: client.put(f"/v1/streams/{name}"), "abcdef"))
    assert sorted(reply.status_code for reply in replies) == [201] * 2 + [409] * 4
    assert "STEADYMEAN_MAX_STREAMS" in client.post(POINTS, json=[[1]]).json()["detail"]
    client.delete(next(reply.url for reply in replies if reply.is_success))
    assert client.post(POINTS, json=[[1, 2]]).status_code == 200


def test_concurrent_writers_give_exact_counts_while_streams_move_to_disk(start):
    client = start(memory_budget=50_000)

    def write(index):
        name = "shared" if index % 2 else f"own{index % 40}"
        count = client.post(f"/v1/streams/{name}/points", **npy(poisoned(5, 8))).json()["count"]
        if index % 5 == 0:
            assert client.get(f"/v1/streams/{name}").json()["count"] >= count
        return count

    with ThreadPoolExecutor(8) as pool:
        counts = list(pool.map(write, range(200)))
    assert sorted(counts[1::2]) == list(range(5, 505, 5))
    assert [s["count"] for s in client.get("/v1/streams").json()["streams"]] == [25] * 20 + [500]
    loaded = client.service.streams.loaded
    assert len(loaded) == 1 or loaded.nbytes <= 50_000
    assert len(loaded) < 21


def test_the_budget_counts_what_a_read_leaves_in_memory(client, stream):
    client.post(POINTS, **npy(poisoned(4, 2000)))
    held = client.get(stream).json()["memory_bytes"]
    assert held <= client.service.streams.loaded.nbytes < 1.1 * held


@pytest.fixture
def slow(monkeypatch):
    """Updates with rows of two columns release `slow.entered`, then wait for `slow.go`."""
    signals = SimpleNamespace(entered=threading.Semaphore(0), go=threading.Event())
    update = StreamingMean.update

    def slow_update(self, rows, columns=None):
        if rows.shape[1] == 2:
            signals.entered.release()
            assert signals.go.wait(30)
        update(self, rows, columns)

    monkeypatch.setattr(StreamingMean, "update", slow_update)
    return signals


def test_a_slow_write_holds_up_no_read_and_no_other_stream(client, stream, slow):
    client.put(stream)
    with ThreadPoolExecutor(12) as pool:
        writes = [pool.submit(client.post, POINTS, json=[[1, 2]]) for _ in range(12)]
        assert slow.entered.acquire(timeout=30)
        assert client.get(f"{stream}/estimate").json()["count"] == 0
        assert client.post("/v1/streams/t/points", json=[[1]]).status_code == 200
        slow.go.set()
    assert max(write.result().json()["count"] for write in writes) == 12


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_heavy_writers_on_every_thread_hold_up_no_small_write(client, stream, slow, encoding):
    body = b"[[1, 2]]".ljust(HEAVY + 1)
    heavy = {
        "content": gzip.compress(body) if encoding == "gzip" else body,
        "headers": JSON | {"Content-Encoding": encoding},
    }
    with ThreadPoolExecutor(THREADS) as pool:
        paths = [f"/v1/streams/heavy{index}/points" for index in range(THREADS)]
        writes = [pool.submit(client.post, path, **heavy) for path in paths]
        assert all(slow.entered.acquire(timeout=30) for _ in writes)
        assert client.post(POINTS, json=[[1], [2]]).status_code == 200
        slow.go.set()
    assert all(write.result().is_success for write in writes)


def test_a_busy_server_asks_writers_to_retry_and_still_reads(start, slow):
    client = start(max_in_flight=1)
    with ThreadPoolExecutor() as pool:
        pool.submit(client.post, "/v1/streams/t/points", json=[[1, 2]])
        assert slow.entered.acquire(timeout=30)
        refused = client.post(POINTS, json=[[1]])
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert client.get("/v1/streams").status_code == 200
        slow.go.set()
    assert client.post(POINTS, json=[[1]]).status_code == 200
