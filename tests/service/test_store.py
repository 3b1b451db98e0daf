"""What is on disk, and what happens when the disk fails."""

import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from app.errors import StartupError
from app.streams import database
from app.streams.database import DATABASE
from app.streams.store import Store
from streaming_core import StreamingMean
from tests.live import npy
from tests.service.data import mean_of, poisoned

OPERATING = Path(__file__).parents[2] / "docs/operating.md"
POINTS, ESTIMATE = "/v1/streams/s/points", "/v1/streams/s/estimate"


def run_sql(folder, statement):
    with closing(sqlite3.connect(folder / DATABASE)) as db, db:
        return db.execute(statement).fetchall()


def test_a_stream_reloaded_at_every_batch_equals_an_unbroken_run(start):
    client, twin, rng = start(memory_budget=1), StreamingMean(), np.random.default_rng(0)
    client.put("/v1/streams/other")
    for step in range(30):
        rows = poisoned(rng.choice([0, 1, 30, 700, 9000]), 12, step) + 1e3
        rows = rows.astype(rng.choice(["<f4", "<f8", ">f8", "<i4"]), order="CF"[step % 2])
        if rows.dtype.kind == "f":
            rows[::17, 3] = np.nan
        client.post(POINTS, **npy(rows)).raise_for_status()
        twin.update(rows)
        client.get("/v1/streams/other")
    found = start().get(ESTIMATE).json()
    assert (found["mean"], found["skipped"]) == (mean_of(twin), twin.skipped)


def test_the_store_does_not_grow_with_the_stream(start, tmp_path):
    client, batch = start(), npy(poisoned(1000, 16))
    for _ in range(200):
        client.post(POINTS, **batch).raise_for_status()
    state = client.get("/v1/streams/s").json()["memory_bytes"]
    start.stop()
    assert (tmp_path / DATABASE).stat().st_size < 3 * state + 2**20 < 200 * len(batch["content"])


def test_deleting_a_stream_erases_its_rows_from_disk(start, tmp_path):
    client, secret = start(), np.float64(1234.56789)

    def stored():
        # In another process: opening and closing the files here would drop SQLite's locks.
        files = subprocess.run(["cat", *tmp_path.iterdir()], capture_output=True, check=True).stdout
        return secret.tobytes() in files or b"private" in files

    for size in (3, 900, 20_000, 5, 40):
        client.post("/v1/streams/private/points", **npy(np.full((size, 8), secret), size))
        client.post(POINTS, **npy(poisoned(size, 8)))
    assert stored()
    client.delete("/v1/streams/private")
    assert not stored()
    assert start().get(ESTIMATE).json()["count"] == 20_948


def test_only_the_owner_can_read_the_data(tmp_path):
    with closing(Store(tmp_path / "new", keys_kept=1)):
        paths = [tmp_path / "new", *(tmp_path / "new").glob(f"{DATABASE}*")]
        assert [path.stat().st_mode & 0o077 for path in paths] == [0] * 4


def test_a_full_disk_refuses_writes_and_loses_nothing(start):
    client = start()
    client.post(POINTS, **npy(poisoned(10, 64)))
    before, large = client.get(ESTIMATE).json(), npy(poisoned(200, 64), "k")
    client.service.store._rows("PRAGMA max_page_count = 1")  # SQLite keeps it at the present size
    for path, body in [(POINTS, large), ("/v1/streams/new/points", npy(poisoned(2, 20_000)))]:
        reply = client.post(path, **body)
        assert reply.status_code == 507
        assert "disk is full" in reply.json()["detail"]
    assert client.get(ESTIMATE).json() == before
    assert client.get("/v1/streams").json()["total"] == 1
    client = start()
    assert client.get(ESTIMATE).json() == before
    assert client.post(POINTS, **large).json()["count"] == 210


def test_damaged_streams_leave_the_others_alone(start, tmp_path):
    damage = [
        "UPDATE snapshots SET data = substr(data, 1, 100)",
        "DELETE FROM snapshots",
        "UPDATE batches SET data = zeroblob(length(data))",
        "UPDATE batches SET dtype = 'junk'",
        "DELETE FROM batches",
    ]
    paths = [f"/v1/streams/d{index}" for index in range(len(damage))]
    client = start()
    for path in [*paths, "/v1/streams/s"] * 2:
        client.post(f"{path}/points", json=[[1, 2]])
    start.stop()
    for number, statement in enumerate(damage, 1):
        run_sql(tmp_path, f"{statement} WHERE stream = {number}")
    client = start()
    for path in paths:
        for reply in (client.get(f"{path}/estimate"), client.post(f"{path}/points", json=[[1, 2]])):
            assert reply.status_code == 503
            assert "damaged" in reply.json()["detail"]
        assert client.delete(path).status_code == 204
        assert client.post(f"{path}/points", json=[[3]]).json()["count"] == 1
    assert client.post(POINTS, json=[[1, 2]]).json()["count"] == 3


def test_a_stream_with_a_ruined_page_can_still_be_replaced(start, tmp_path):
    client, rows = start(), np.full((1900, 8), 1234.56789)
    for name, batch in [("s", rows[:1] * 0), ("hurt", rows[:1] * 0), ("hurt", rows)]:
        client.post(f"/v1/streams/{name}/points", **npy(batch))
    start.stop()
    [(size,)] = run_sql(tmp_path, "PRAGMA page_size")
    data = bytearray((tmp_path / DATABASE).read_bytes())
    page = data.index(rows.tobytes()[: size - 16]) // size * size
    data[page : page + size] = b"\xff" * size
    (tmp_path / DATABASE).write_bytes(data)
    client = start()
    assert "damaged" in client.get("/v1/streams/hurt").json()["detail"]
    assert client.delete("/v1/streams/hurt").status_code == 204
    assert client.post("/v1/streams/hurt/points", json=[[1]]).json()["count"] == 1
    assert client.post(POINTS, **npy(rows)).json()["count"] == 1901


def test_a_newer_or_foreign_database_is_refused(tmp_path):
    run_sql(tmp_path, "PRAGMA user_version = 99")
    with pytest.raises(StartupError, match="newer steadymean"):
        Store(tmp_path, keys_kept=1)
    (tmp_path / DATABASE).write_bytes(b"not a database" * 100)
    with pytest.raises(StartupError, match="not a database"):
        Store(tmp_path, keys_kept=1)


def test_a_deletion_does_not_wait_for_a_backup(start, tmp_path, monkeypatch):
    # Any wait for the backup would now outlast the client's patience.
    monkeypatch.setattr(database, "LOCK_PATIENCE", 100_000)
    client = start()
    client.post(POINTS, json=[[1]])
    with closing(sqlite3.connect(tmp_path / DATABASE)) as backup:
        backup.executescript("BEGIN; SELECT * FROM streams;")
        assert client.delete("/v1/streams/s").status_code == 204
        assert client.post(POINTS, json=[[1, 2]]).status_code == 200


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="sqlite3 is not installed")
def test_the_documented_backup_is_private_and_can_be_repeated(start, tmp_path, tmp_path_factory):
    client, folder = start(), tmp_path_factory.mktemp("backups")
    [script] = re.findall(r"```sh\n([^`]*VACUUM INTO[^`]*)```", OPERATING.read_text())
    for count in (1, 2):
        client.post(POINTS, json=[[1]])
        command = ["sh", "-ec", script.replace("/var/lib/steadymean", str(tmp_path))]
        subprocess.run(command, cwd=folder, check=True, umask=0o022)
        [copy] = folder.iterdir()
        assert copy.stat().st_mode & 0o077 == 0
        with closing(sqlite3.connect(copy)) as db:
            assert db.execute("SELECT count FROM streams").fetchall() == [(count,)]
