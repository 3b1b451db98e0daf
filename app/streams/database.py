"""The SQLite file: claiming its folder, its tables, and bringing an older one up to date."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from app.errors import StartupError

DATABASE = "streams.sqlite3"
LOCK_PATIENCE = 5000  # milliseconds: a backup tool may hold a lock for a moment

# These take effect only in a new file. Larger pages slow small commits, smaller ones large commits.
LAYOUT = "PRAGMA page_size = 32768; PRAGMA auto_vacuum = INCREMENTAL;"

CONNECTION = """
PRAGMA journal_mode = WAL;         -- at every start, since a restored backup may lack it
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;             -- on macOS a plain fsync stops at the drive's cache
PRAGMA secure_delete = ON;         -- free pages would otherwise keep deleted rows
PRAGMA cache_size = -8192;         -- KiB: a usual snapshot is replaced without spilling
PRAGMA wal_autocheckpoint = 512;   -- pages: 16 MiB
PRAGMA journal_size_limit = 33554432;
"""

# Each step makes the next version, and a new file takes them all. None reads a stream's rows, so
# an upgrade is quick and a damaged stream cannot stop it.
STEPS = (
    """
    CREATE TABLE streams (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, dimension INTEGER,
        count INTEGER NOT NULL, skipped INTEGER NOT NULL, created REAL NOT NULL,
        updated REAL NOT NULL
    );
    CREATE TABLE snapshots (stream INTEGER PRIMARY KEY, checksum BLOB NOT NULL, data BLOB NOT NULL);
    CREATE TABLE batches (
        id INTEGER PRIMARY KEY, stream INTEGER NOT NULL, dtype TEXT NOT NULL,
        checksum BLOB NOT NULL, data BLOB NOT NULL
    );
    CREATE INDEX batches_by_stream ON batches (stream);
    CREATE TABLE receipts (
        stream INTEGER, turn INTEGER, key BLOB NOT NULL, request BLOB NOT NULL, reply BLOB NOT NULL,
        PRIMARY KEY (stream, turn), UNIQUE (stream, key)
    ) WITHOUT ROWID;
    CREATE TABLE history (
        stream INTEGER, time REAL, count INTEGER NOT NULL, error_bound REAL,
        outlier_fraction REAL NOT NULL, PRIMARY KEY (stream, time)
    ) WITHOUT ROWID;
    """,
    """
    ALTER TABLE batches ADD COLUMN version INTEGER DEFAULT 1;
    CREATE TABLE schedules (
        stream INTEGER PRIMARY KEY, period TEXT NOT NULL, kept INTEGER NOT NULL, open INTEGER,
        checksum BLOB NOT NULL, data BLOB NOT NULL
    );
    CREATE TABLE periods (
        stream INTEGER NOT NULL, start INTEGER NOT NULL, checksum BLOB NOT NULL, data BLOB NOT NULL,
        UNIQUE (stream, start)
    );
    """,
)
VERSION = len(STEPS)


def is_corruption(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_CORRUPT")


def _claim(folder: Path) -> sqlite3.Connection:
    """Hold the folder until this process ends. The database itself stays open to backup tools."""
    lock = sqlite3.connect(folder / "lock", timeout=0, check_same_thread=False)
    try:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE;")
    except sqlite3.OperationalError as error:
        lock.close()
        if error.sqlite_errorname != "SQLITE_BUSY":
            raise
        raise StartupError(
            f"another steadymean process is using {folder}; run one worker for each data folder"
        ) from error
    return lock


def _prepare(db: sqlite3.Connection, folder: Path) -> None:
    db.execute(f"PRAGMA busy_timeout = {LOCK_PATIENCE}")
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > VERSION:
        raise StartupError(f"{folder} was written by a newer steadymean; upgrade to open it")
    db.executescript(CONNECTION if version else LAYOUT + CONNECTION)
    if steps := "".join(STEPS[version:]):
        db.executescript(f"BEGIN; {steps} PRAGMA user_version = {VERSION}; COMMIT;")


@contextmanager
def opened(folder: Path) -> Iterator[sqlite3.Connection]:
    """The folder's database, at the present version, for this process alone to write."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(_claim(folder)):
        # Made here because SQLite would let everyone read it. Only when new: closing any handle
        # on a file drops the process's locks on it.
        with suppress(FileExistsError):
            (folder / DATABASE).touch(mode=0o600, exist_ok=False)
        # A cached statement would keep its copy of the last snapshot bound to it.
        db = sqlite3.connect(folder / DATABASE, check_same_thread=False, cached_statements=0)
        with closing(db):
            _prepare(db, folder)
            yield db


def compact(db: sqlite3.Connection) -> None:
    """Give free pages back, and empty the write-ahead log unless a backup is reading it."""
    try:
        db.executescript(
            "PRAGMA incremental_vacuum; PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE);"
        )
    finally:
        db.execute(f"PRAGMA busy_timeout = {LOCK_PATIENCE}")
