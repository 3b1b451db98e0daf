"""Databases that earlier releases wrote."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from app.errors import StartupError
from app.streams import database
from app.streams.database import DATABASE
from app.streams.store import Store
from streaming_core import StreamingMean

FIXTURES = Path(__file__).parents[1] / "fixtures"


def thaw(stem, folder):
    """Put a frozen database in the folder, and return what it must be found to hold."""
    (folder / DATABASE).write_bytes(gzip.decompress((FIXTURES / f"{stem}.sqlite3.gz").read_bytes()))
    return json.loads((FIXTURES / f"{stem}.json").read_text())


def assert_holds(client, streams):
    for name, expected in streams.items():
        found = client.get(f"/v1/streams/{name}/estimate").json()
        assert (found["count"], found["skipped"]) == (expected["count"], expected["skipped"])
        assert found["mean"] == pytest.approx(expected["mean"], abs=0.05)


def test_a_version_1_database_opens(start, tmp_path):
    frozen, client = thaw("database-v1", tmp_path), start()
    for name, expected in frozen["streams"].items():
        path, settings = f"/v1/streams/{name}", expected["described"].pop("settings")
        assert client.put(path, json=settings).status_code == 200
        snapshot = StreamingMean.from_bytes(client.get(f"{path}/snapshot").content)
        assert snapshot.settings.seed == settings.pop("seed")
        described = client.get(path).json()
        assert described.items() >= expected["described"].items()
        assert described["settings"].items() >= settings.items()
        # Loosely: later versions may estimate better, but not from other rows.
        mean = client.get(f"{path}/estimate").json()["mean"]
        assert mean == pytest.approx(expected["mean"], abs=0.05)
        assert client.get(f"{path}/history").json()["points"][:-1] == expected["history"]
    retry = frozen["retry"]
    assert client.post(**retry["request"]).json() == retry["reply"]


def test_a_version_2_database_opens_with_its_periods(start, tmp_path):
    frozen, client, path = thaw("database-v2", tmp_path), start(), "/v1/streams/hourly"
    assert client.put(path, json=frozen["settings"]).status_code == 200
    assert_holds(client, frozen["streams"])
    periods = client.get(f"{path}/periods").json()["periods"]
    for found, expected in zip(periods, frozen["periods"], strict=True):
        assert all(found[field] == expected[field] for field in ("start", "count", "skipped"))
        assert found["mean"] == pytest.approx(expected["mean"], abs=0.05)
    client.post(f"{path}/points", json=[[1, -200, 3]]).raise_for_status()
    assert client.get(f"{path}/estimate?last=1h").json()["mean"] == [1, None, 3]


def test_logged_blank_cells_replay_to_the_counts_that_were_acknowledged(start, tmp_path):
    streams, client = thaw("database-v1-blanks", tmp_path), start()
    assert_holds(client, streams)
    for name in streams:
        client.post(f"/v1/streams/{name}/points", json=[[0, None, 0], [0, 0, 0]])
        streams[name] = client.get(f"/v1/streams/{name}/estimate").json()
    assert_holds(start(), streams)


def test_only_version_1_batches_have_their_rows_blanked_whole(tmp_path):
    thaw("database-v1-blanks", tmp_path)
    with closing(Store(tmp_path, keys_kept=1)) as store:
        entry = store.entry("named")
        store.change(entry, np.array([[1, np.nan, 3]]), None)
        *old, new = store.contents(entry)[1]
    assert set(np.isfinite(np.concatenate(old)).sum(axis=1)) == {0, 3}
    assert np.isfinite(new).sum() == 2


def test_a_damaged_stream_does_not_stop_the_upgrade(start, tmp_path):
    streams = thaw("database-v1-blanks", tmp_path)
    with closing(sqlite3.connect(tmp_path / DATABASE)) as db, db:
        db.execute("UPDATE batches SET data = 'junk' WHERE stream = 1")
    client = start()
    assert "damaged" in client.get("/v1/streams/named").json()["detail"]
    del streams["named"]
    assert_holds(client, streams)


def test_an_upgrade_that_fails_midway_changes_nothing(start, tmp_path, monkeypatch):
    def dump():
        with closing(sqlite3.connect(tmp_path / DATABASE)) as db:
            return [*db.iterdump(), *db.execute("PRAGMA user_version")]

    streams, before = thaw("database-v1-blanks", tmp_path), dump()
    with monkeypatch.context() as patch:
        patch.setattr(database, "STEPS", (*database.STEPS, "SELECT * FROM nowhere;"))
        with pytest.raises(StartupError, match="nowhere"):
            Store(tmp_path, keys_kept=1)
    assert dump() == before
    assert_holds(start(), streams)
