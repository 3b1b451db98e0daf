"""Streams on disk: one SQLite database, in which a change is one synced transaction.

A stream is its last snapshot plus the batches logged since. Updates are deterministic, so
replaying those batches gives back the very estimator that was in memory.
"""

import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_digest

from app.errors import StartupError
from app.streams import database
from app.streams.errors import DamagedError
from app.streams.schedule import Schedule
from streaming_core.arrays import Floats

HISTORY_POINTS = 256  # about one for every few pixels of a chart
YIELD = 0.001  # seconds for a waiting thread to take the lock, which is not handed over in turn
TABLES = ("snapshots", "batches", "receipts", "history", "schedules")  # `compact` does periods

# Removes the point whose neighbours are closest in time, and so never the first or the last.
THIN_HISTORY = f"""
DELETE FROM history WHERE stream = :id AND time = (
    SELECT time FROM (
        SELECT time, lead(time) OVER ordered - lag(time) OVER ordered AS gap, count(*) OVER () AS n
        FROM history WHERE stream = :id WINDOW ordered AS (ORDER BY time)
    ) WHERE gap IS NOT NULL AND n > {HISTORY_POINTS} ORDER BY gap LIMIT 1
)
"""


class Entry(NamedTuple):
    """What is known of a stream without loading it."""

    id: int | None  # None until it is stored
    name: str
    dimension: int | None
    total: int  # the `count` of rows taken in
    skipped: int
    created: float
    updated: float


class Fingerprint(NamedTuple):
    """Hashes of an Idempotency-Key and of the request that carried it."""

    key: bytes
    request: bytes


class Receipt(NamedTuple):
    fingerprint: Fingerprint
    reply: bytes  # JSON


class Moment(NamedTuple):
    """One point of a stream's history."""

    time: float
    total: int
    error_bound: float | None
    outlier_fraction: float


class Rollover(NamedTuple):
    """What changes when a stream opens another period. Periods are known by their starts."""

    schedule: Schedule
    open: int | None
    earlier: bytes  # a snapshot of all rows before this change
    closed: Mapping[int, bytes]  # snapshots of periods, to take the place of those stored
    oldest: int  # periods before this are dropped


def checksum_of(data: bytes) -> bytes:
    return xxh3_64_digest(data)


def _checked(checksum: object, data: object) -> bytes:
    if not isinstance(data, bytes) or checksum_of(data) != checksum:
        raise ValueError("a checksum does not match")
    return data


def _batch(entry: Entry, version: int, dtype: str, checksum: bytes, data: bytes) -> Floats:
    if dtype not in ("<f4", "<f8", ">f4", ">f8"):
        raise ValueError("a batch has an unknown type")
    rows = np.frombuffer(_checked(checksum, data), dtype).reshape(-1, entry.dimension or 0)
    if version == 1:  # it skipped any row with a blank cell, and told the client so
        rows = rows.copy()
        rows[~np.isfinite(rows).all(axis=1)] = np.nan
    return rows


@contextmanager
def reading(entry: Entry) -> Iterator[None]:
    """Raise DamagedError for whatever shows that this one stream is not as it was stored."""
    try:
        yield
    except (ValueError, sqlite3.DatabaseError) as error:
        if isinstance(error, sqlite3.Error) and not database.is_corruption(error):
            raise
        raise DamagedError(
            f"stream {entry.name!r} is damaged on disk, or from a newer release: {error}"
        ) from error


class Store:
    """Any thread may call it; calls take turns on one connection."""

    def __init__(self, folder: Path, keys_kept: int) -> None:
        self._folder = folder
        self._keys_kept = keys_kept
        self._lock = threading.Lock()
        try:
            with ExitStack() as opened:
                self._db = opened.enter_context(database.opened(folder))
                self.stream_count: int = self._rows("SELECT count(*) FROM streams")[0][0]
                self._opened = opened.pop_all()
        except (OSError, sqlite3.Error) as error:
            raise StartupError(f"cannot use the data folder {folder}: {error}") from error

    def close(self) -> None:
        with self._lock:
            self._opened.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._db:
            yield self._db

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            return self._db.execute(query, values).fetchall()

    def disk_bytes(self) -> int:
        return sum(file.stat().st_size for file in self._folder.glob(database.DATABASE + "*"))

    def entry(self, name: str) -> Entry | None:
        found = self._rows("SELECT * FROM streams WHERE name = ?", name)
        return Entry(*found[0]) if found else None

    def entries(self, after: str, limit: int, search: str = "") -> list[Entry]:
        found = self._rows(
            "SELECT * FROM streams WHERE name > ? AND instr(lower(name), ?) ORDER BY name LIMIT ?",
            after,
            search.lower(),
            limit,
        )
        return [Entry(*row) for row in found]

    def contents(self, entry: Entry) -> tuple[bytes, list[Floats]]:
        """The snapshot and the batches since; ValueError if they are damaged."""
        snapshots = self._rows("SELECT checksum, data FROM snapshots WHERE stream = ?", entry.id)
        if not snapshots:
            raise ValueError("its snapshot is missing")
        batches = self._rows(
            "SELECT version, dtype, checksum, data FROM batches WHERE stream = ? ORDER BY id",
            entry.id,
        )
        return _checked(*snapshots[0]), [_batch(entry, *row) for row in batches]

    def schedule(self, entry: Entry) -> tuple[Schedule, int | None, bytes] | None:
        """The last rollover's `schedule`, `open` and `earlier`; None if it keeps no periods."""
        if not (found := self._rows("SELECT * FROM schedules WHERE stream = ?", entry.id)):
            return None
        _, period, kept, start, checksum, data = found[0]
        return Schedule(period, kept), start, _checked(checksum, data)

    def checksums(self, entry: Entry) -> dict[int, bytes]:
        """Of the stored periods, by their starts."""
        return dict(self._rows("SELECT start, checksum FROM periods WHERE stream = ?", entry.id))

    def period(self, entry: Entry, start: int, checksum: bytes) -> bytes:
        """Its snapshot; ValueError if it is damaged, or has been changed or dropped."""
        found = self._rows(
            "SELECT data FROM periods WHERE stream = ? AND start = ?", entry.id, start
        )
        return _checked(checksum, found[0][0] if found else None)

    def create(
        self,
        entry: Entry,
        snapshot: bytes,
        receipt: Receipt | None,
        rollover: Rollover | None = None,
    ) -> Entry:
        with self._transaction() as db:
            made = db.execute("INSERT INTO streams VALUES (?, ?, ?, ?, ?, ?, ?)", entry)
            entry = entry._replace(id=made.lastrowid)
            self._write(entry, snapshot, receipt, rollover)
        with self._lock:
            self.stream_count += 1
        return entry

    def change(
        self,
        entry: Entry,
        record: bytes | Floats,
        receipt: Receipt | None,
        rollover: Rollover | None = None,
    ) -> None:
        """Log a batch, or put a snapshot in place of the last one and its batches."""
        with self._transaction() as db:
            db.execute(
                "UPDATE streams SET dimension = ?, count = ?, skipped = ?, updated = ? "
                "WHERE id = ?",
                (entry.dimension, entry.total, entry.skipped, entry.updated, entry.id),
            )
            self._write(entry, record, receipt, rollover)

    def _write(
        self,
        entry: Entry,
        record: bytes | Floats,
        receipt: Receipt | None,
        rollover: Rollover | None,
    ) -> None:
        if isinstance(record, bytes):
            self._db.execute("DELETE FROM batches WHERE stream = ?", (entry.id,))
            self._db.execute(
                "REPLACE INTO snapshots VALUES (?, ?, ?)",
                (entry.id, checksum_of(record), record),
            )
        elif data := record.tobytes():
            self._db.execute(
                "INSERT INTO batches VALUES (NULL, ?, ?, ?, ?, ?)",
                (entry.id, record.dtype.str, checksum_of(data), data, database.VERSION),
            )
        if receipt is not None:
            self._keep(entry, receipt)
        if rollover is not None:
            self._roll(entry, rollover)

    def _roll(self, entry: Entry, rollover: Rollover) -> None:
        schedule, start, earlier, closed, oldest = rollover
        self._db.execute("DELETE FROM periods WHERE stream = ? AND start < ?", (entry.id, oldest))
        self._db.executemany(
            "REPLACE INTO periods VALUES (?, ?, ?, ?)",
            [(entry.id, at, checksum_of(data), data) for at, data in closed.items()],
        )
        self._db.execute(
            "REPLACE INTO schedules VALUES (?, ?, ?, ?, ?, ?)",
            (entry.id, *schedule, start, checksum_of(earlier), earlier),
        )

    def _keep(self, entry: Entry, receipt: Receipt) -> None:
        (turn,) = self._db.execute(
            "SELECT coalesce(max(turn), 0) + 1 FROM receipts WHERE stream = ?", (entry.id,)
        ).fetchone()
        self._db.execute(
            "INSERT INTO receipts VALUES (?, ?, ?, ?, ?)",
            (entry.id, turn, *receipt.fingerprint, receipt.reply),
        )
        self._db.execute(
            "DELETE FROM receipts WHERE stream = ? AND turn <= ?",
            (entry.id, turn - self._keys_kept),
        )

    def receipt(self, entry: Entry, key: bytes) -> Receipt | None:
        found = self._rows(
            "SELECT request, reply FROM receipts WHERE stream = ? AND key = ?",
            entry.id,
            key,
        )
        return Receipt(Fingerprint(key, found[0][0]), found[0][1]) if found else None

    def delete(self, entry: Entry) -> None:
        try:
            with self._transaction() as db:
                db.execute("DELETE FROM streams WHERE id = ?", (entry.id,))
                for table in TABLES:
                    db.execute(f"DELETE FROM {table} WHERE stream = ?", (entry.id,))
        except sqlite3.DatabaseError as error:
            if not database.is_corruption(error):
                raise
            with self._transaction() as db:  # its pages cannot be walked, but its name can be freed
                db.execute("DELETE FROM streams WHERE id = ?", (entry.id,))
        with self._lock:
            self.stream_count -= 1

    def compact(self) -> None:
        """Erase what is left of deleted streams: their periods, and old copies in the log."""
        left = "SELECT stream, start FROM periods WHERE stream NOT IN (SELECT id FROM streams)"
        try:
            for period in self._rows(left):  # one at a time, since together they may be gigabytes
                with self._transaction() as db:
                    db.execute("DELETE FROM periods WHERE stream = ? AND start = ?", period)
                    db.executescript("PRAGMA incremental_vacuum")
                time.sleep(YIELD)
        finally:
            with self._lock:
                database.compact(self._db)

    def history(self, entry: Entry) -> list[Moment]:
        found = self._rows("SELECT * FROM history WHERE stream = ? ORDER BY time", entry.id)
        return [Moment(*row[1:]) for row in found]

    def add_moment(self, entry: Entry, moment: Moment) -> None:
        """Does nothing if the stream has been deleted meanwhile."""
        with self._transaction() as db:
            db.execute(
                "REPLACE INTO history SELECT id, ?, ?, ?, ? FROM streams WHERE id = ?",
                (*moment, entry.id),
            )
            db.execute(THIN_HISTORY, {"id": entry.id})

    def ahead_of_history(self) -> list[str]:
        """The streams that have changed since their last point."""
        found = self._rows(
            "SELECT name FROM streams WHERE count > 0 AND updated > "
            "(SELECT coalesce(max(time), 0) FROM history WHERE stream = streams.id)"
        )
        return [name for (name,) in found]
