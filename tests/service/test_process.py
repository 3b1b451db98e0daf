"""The server as a process: starting, stopping, crashing."""

import itertools
import os
import socket
import sqlite3
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import numpy as np
import psutil
import pytest

from app.server import serve
from app.settings import Settings
from app.streams.database import DATABASE
from streaming_core import StreamingMean
from tests.live import LiveServer, npy
from tests.service.data import mean_of, poisoned

KILLS = int(os.environ.get("KILLS", 5))  # each costs a start; ask for hundreds before a release
POINTS = "/v1/streams/s/points"


def write_until(done, answered, server, name, sizes):
    """Post batches, retrying each until it is answered. Returns an estimator fed the same."""
    twin = StreamingMean()
    with server.connect() as client:
        for step, size in enumerate(itertools.cycle(sizes)):
            rows = poisoned(size, 24, step).astype([np.float32, np.float64][step % 3 == 0])
            twin.update(rows)
            reply = None
            while reply is None:
                try:
                    reply = client.post(f"/v1/streams/{name}/points", **npy(rows, step))
                except httpx.TransportError:
                    if done.is_set() and server.process.poll() is not None:
                        raise
                    time.sleep(0.03)
            assert reply.json() == {"accepted": size, "skipped": 0, "count": twin.count}
            answered.set()
            if done.is_set():
                break
    return twin


def test_kills_at_random_moments_lose_nothing_and_count_nothing_twice(tmp_path):
    sizes = {"small": [1, 7, 40], "large": [3, 6000, 500]}
    done, answered = threading.Event(), {name: threading.Event() for name in sizes}
    with LiveServer(tmp_path) as server, ThreadPoolExecutor() as pool:
        for name in sizes:
            server.client.put(f"/v1/streams/{name}", json={"seed": 0}).raise_for_status()
        writers = {
            name: pool.submit(write_until, done, answered[name], server, name, sizes[name])
            for name in sizes
        }
        try:
            for pause in np.random.default_rng(0).uniform(0, 0.1, KILLS):
                for name, writer in writers.items():  # so that every kill falls amid writes
                    answered[name].clear()
                    assert answered[name].wait(30), writer.exception(0)
                time.sleep(pause)
                server.kill()
                server.start()
        finally:
            done.set()
        for name, writer in writers.items():
            twin = writer.result()
            found = server.client.get(f"/v1/streams/{name}/estimate").json()
            assert (found["count"], found["mean"]) == (twin.count, mean_of(twin))


def test_sigterm_finishes_the_request_in_flight_and_the_log_holds_no_secret(tmp_path):
    def body():
        yield b"[[987654.5],"
        server.client.get("/healthz?token=open-sesame")
        server.process.terminate()
        time.sleep(0.4)
        yield b"[987654.5]]"

    with LiveServer(tmp_path, token="open-sesame") as server:
        server.client.post(POINTS, json=[["987654.5 open-sesame"]])
        server.client.get("/v1/streams", headers={"Authorization": "Bearer open-sesame?"})
        reply = server.client.post(
            POINTS, content=body(), headers={"Content-Type": "application/json"}
        )
        assert reply.json()["count"] == 2
        assert server.process.wait(30) == 0
        assert "987654" not in server.log
        assert "sesame" not in server.log
    assert sorted(path.name for path in tmp_path.iterdir()) == ["lock", DATABASE]


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size")
def test_writes_resume_once_the_disk_has_room_and_a_live_backup_is_whole(tmp_path, start):
    with LiveServer(tmp_path / "live") as server:
        client, process = server.client, psutil.Process(server.process.pid)
        roomy = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (2**21, roomy[1]))
        replies = [client.post(POINTS, **npy(poisoned(100, 24), step)) for step in range(40)]
        assert {reply.status_code for reply in replies} == {200, 507}
        taken = 100 * sum(reply.is_success for reply in replies)
        assert client.get("/v1/streams/s/estimate").json()["count"] == taken
        process.rlimit(psutil.RLIMIT_FSIZE, roomy)
        for step in range(40):
            client.post(POINTS, **npy(poisoned(100, 24), step)).raise_for_status()
        in_memory = client.get("/v1/streams/s/estimate").json()
        with closing(sqlite3.connect(server.data_dir / DATABASE)) as db:
            db.execute("VACUUM INTO ?", [str(tmp_path / DATABASE)])
        with pytest.raises(SystemExit, match="another steadymean process is using"):
            serve(port=0, data_dir=server.data_dir)
    restored = start()
    assert restored.get("/v1/streams/s/estimate").json() == in_memory
    assert in_memory["count"] == 4000
    assert restored.service.store._rows("PRAGMA journal_mode") == [("wal",)]
    assert restored.service.store._rows("PRAGMA synchronous") == [(2,)]  # FULL


@pytest.mark.parametrize(
    ("variable", "value", "reason"),
    [
        ("STEADYMEAN_HOST", "192.0.2.1", "not a loopback address, so set STEADYMEAN_TOKEN"),
        ("STEADYMEAN_MAX_BODY", "lots", "STEADYMEAN_MAX_BODY: "),
        (
            "STEADYMEAN_TOKEN",
            "s\N{LATIN SMALL LETTER E WITH ACUTE}same",
            "must be printable ASCII$",
        ),
        ("WEB_CONCURRENCY", "2", "one worker"),
    ],
)
def test_a_refusal_to_start_says_why_in_a_line(tmp_path, monkeypatch, variable, value, reason):
    monkeypatch.delenv("STEADYMEAN_TOKEN", raising=False)
    monkeypatch.setenv(variable, value)
    with pytest.raises(SystemExit, match=reason) as refusal:
        serve(port=0, data_dir=tmp_path)
    assert "\n" not in str(refusal.value)


def test_the_port_that_kubernetes_sets_for_a_services_clients_is_ignored(monkeypatch):
    monkeypatch.setenv("STEADYMEAN_PORT", "tcp://192.0.2.1:80")
    assert Settings().port == 8000


def test_a_taken_port_or_an_unusable_folder_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SystemExit, match="in use"):
        serve(port=taken.getsockname()[1], data_dir=tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(SystemExit, match="cannot use the data folder"):
        serve(port=0, data_dir=tmp_path / "file")
