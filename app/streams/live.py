"""Named estimators, kept the same in memory and on disk.

A write changes a copy of the estimator, commits it, and only then puts the copy in memory. So a
failure leaves no trace, and a loaded stream never changes. The calls here block, and `app.service`
sees to it that those for one stream take turns.
"""

import math
import re
import secrets
import sqlite3
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from app.errors import log
from app.readers import Batch
from app.readers.choice import MAX_NAME_CHARACTERS
from app.schemas import Written, labels, notes
from app.settings import Settings
from app.streams.cache import Cache
from app.streams.errors import ConflictError, InvalidError, UnknownError, refusing
from app.streams.estimators import Merges, merged, rows_seen, successor
from app.streams.periods import Periods
from app.streams.schedule import Schedule
from app.streams.store import Entry, Fingerprint, Receipt, Rollover, Store, reading
from app.streams.stream import OVERHEAD, Stream
from app.streams.windows import Window, periods_of
from streaming_core import StreamingMean
from streaming_core.arrays import Floats
from streaming_core.intake.missing import without_marks

T = TypeVar("T")

NAME_PATTERN = "^[A-Za-z0-9_][A-Za-z0-9_.:-]*$"  # needs no escaping in a URL, log or file name
MOST_ROWS = 2**53  # JSON readers hold no larger count exactly; only a false snapshot claims one
SHORTEST_LOG = 128 * 1024  # bytes: a small stream need not be saved whole at every write
LARGE_BATCH = 0.25  # of the state: a smaller batch costs far less to take in than an estimate does
LAST_ROWS = 32  # of a batch: a column with a reading among them is not dead
CLOCK_SKEW = 300  # seconds that a sender may be ahead; later periods would push out the real ones


class Sources(NamedTuple):
    """All that streams depend on and that cannot be repeated, for tests to replace."""

    clock: Callable[[], float] = time.time
    seed: Callable[[], int] = lambda: secrets.randbits(63)


def _receipt(fingerprint: Fingerprint | None, written: Written) -> Receipt | None:
    return None if fingerprint is None else Receipt(fingerprint, msgspec.json.encode(written))


def _added(before: Stream, after: Stream, **remarks: Any) -> Written:
    old, new = before.entry, after.entry
    return Written(new.total - old.total, new.skipped - old.skipped, new.total, **remarks)


def _dead(stream: Stream, rows: Floats) -> list[str] | None:
    """Only the whole stream knows what a column once held, and with periods that takes a merge."""
    last = without_marks(rows[-LAST_ROWS:], stream.current.settings.missing)
    if np.isfinite(last).any(axis=0).all():
        return None
    places = stream.estimator.dead_columns
    stream.merges.measure()
    return labels(stream.current.columns, places)


class Streams:
    def __init__(self, store: Store, settings: Settings, sources: Sources) -> None:
        self.loaded: Cache[Stream] = Cache(settings.memory_budget)
        self._store = store
        self._settings = settings
        self._sources = sources
        self._creating = threading.Lock()

    def find(self, name: str) -> Stream | None:
        if (stream := self.loaded.get(name)) is not None:
            return stream
        entry = self._store.entry(name)
        return None if entry is None else self._hold(self._load(entry))

    def get(self, name: str) -> Stream:
        if (stream := self.find(name)) is None:
            raise self._unknown(name)
        return stream

    def look(self, stream: Stream, view: Callable[[Stream], T]) -> T:
        """Apply a view, and charge the budget for the results that the stream now keeps."""
        try:
            return view(stream)
        finally:
            self.loaded.resize(stream.entry.name, stream, stream.measure() + OVERHEAD)

    def window(self, stream: Stream, seconds: float) -> Window:
        """The periods that cover the last so many seconds; ConflictError if it keeps none."""
        return Window.last(stream, self._store, seconds, self._sources.clock())

    def new_estimator(self, seed: int | None = None, **settings: Any) -> StreamingMean:
        """Its seed is a secret unless one is given, so that senders cannot aim at its sample."""
        with refusing(InvalidError):
            return StreamingMean(seed=self._sources.seed() if seed is None else seed, **settings)

    def draft(self, name: str, estimator: StreamingMean) -> Stream:
        """A new stream, which exists once it is committed."""
        longest = self._settings.max_name_length
        if len(name) > longest or not re.fullmatch(NAME_PATTERN, name):
            raise InvalidError(
                f"a stream's name has at most {longest} letters, digits and _ . : - "
                "and starts with a letter, a digit or _"
            )
        now = self._sources.clock()
        entry = Entry(None, name, estimator.dim, estimator.count, estimator.skipped, now, now)
        return Stream(entry, estimator)

    def create(
        self, name: str, estimator: StreamingMean, schedule: Schedule | None = None
    ) -> Stream:
        """With a schedule, the estimator must be empty."""
        if self._store.entry(name) is not None:
            raise ConflictError(f"stream {name!r} exists; delete it or pick another name")
        periods = None if schedule is None else Periods(schedule, estimator.copy())
        stream = self._advanced(replace(self.draft(name, estimator), periods=periods), estimator)
        return self._commit(stream, None, None, periods.record({}) if periods else None)

    def earlier_reply(self, stream: Stream, fingerprint: Fingerprint | None) -> Written | None:
        """What this very request was told, if it has been here before."""
        if fingerprint is None:
            return None
        receipt = self._store.receipt(stream.entry, fingerprint.key)
        if receipt is not None and receipt.fingerprint != fingerprint:
            raise ConflictError("this Idempotency-Key was used before with another body or time")
        return None if receipt is None else msgspec.json.decode(receipt.reply, type=Written)

    def add(
        self, stream: Stream, batch: Batch, time: float | None, fingerprint: Fingerprint | None
    ) -> Written:
        stream, rollover = self._opened(stream, time, len(batch.rows))
        before, current = stream.current, stream.current.copy()
        same_shape = before.dim is not None and batch.columns in (None, before.columns)
        with refusing(InvalidError):
            current.update(batch.rows, None if same_shape else batch.columns)
        if stream.periods and stream.periods.earlier.count and current.columns != before.columns:
            raise InvalidError("the stream's earlier periods have no column names; send none")
        after = self._advanced(stream, current)
        remarks = notes(batch, current.settings.missing, current.skipped > before.skipped)
        written = _added(stream, after, dead_columns=_dead(after, batch.rows), **remarks)
        size, state = batch.rows.nbytes, max(stream.current_bytes, SHORTEST_LOG)
        if stream.polling.is_active() and size >= LARGE_BATCH * state:
            after.estimator.estimate()  # kept, so that pollers get it fresh without waiting
            after.merges.measure()
        # Saving the whole once the log outweighs it bounds the store, the replay and the writing.
        # This batch counts double, since logging it means erasing it later too.
        short = stream.logged + 2 * size <= state
        loggable = batch.rows if same_shape and short and rollover is None else None
        self._commit(after, loggable, _receipt(fingerprint, written), rollover)
        return written

    def merge(
        self,
        stream: Stream,
        other: StreamingMean,
        time: float | None,
        fingerprint: Fingerprint | None,
    ) -> Written:
        stream, rollover = self._opened(stream, time, rows_seen(other))
        with refusing(ConflictError):
            after = self._advanced(stream, merged([stream.current, other]))
            _ = after.estimator  # it must fit the earlier periods too
        after.merges.measure()
        written = _added(stream, after)
        self._commit(after, None, _receipt(fingerprint, written), rollover)
        return written

    def delete(self, name: str) -> None:
        if (entry := self._store.entry(name)) is None:
            raise self._unknown(name)
        self._store.delete(entry)
        self.loaded.drop(name)
        try:
            self._store.compact()
        except sqlite3.Error as error:  # the stream is gone, which is what the client must hear
            log.warning("could not compact the store after deleting %r: %s", name, error)

    def _opened(
        self, stream: Stream, time: float | None, rows: int
    ) -> tuple[Stream, Rollover | None]:
        """The stream, ready for rows of that time or of now, and what to commit with them."""
        if time is None and stream.periods is None:
            return stream, None
        periods, now = periods_of(stream), self._sources.clock()
        if time is not None and not 0 <= time <= now + CLOCK_SKEW:
            raise InvalidError(
                f"time must lie between 1970 and {CLOCK_SKEW} seconds past the server's clock, "
                f"which reads {now:.0f}; a number is taken as Unix seconds"
            )
        start = periods.schedule.start_of(now if time is None else time)
        if start == periods.open or not rows:
            return stream, None
        periods, rollover = periods.rolled(self._store, stream.entry, stream.current, start)
        return Stream(
            stream.entry, successor(periods.earlier), periods, 0, stream.polling
        ), rollover

    def _advanced(self, stream: Stream, current: StreamingMean) -> Stream:
        """The stream as it will be once `current` is committed."""
        old, before = stream.entry, stream.current
        entry = old._replace(
            dimension=old.dimension or current.dim,
            total=old.total + current.count - before.count,
            skipped=old.skipped + current.skipped - before.skipped,
            # It must move on even if the clock steps back.
            updated=max(self._sources.clock(), math.nextafter(old.updated, math.inf)),
        )
        if entry.total + entry.skipped > MOST_ROWS:
            raise InvalidError("the stream would count more than 2^53 rows")
        if old.id is None or current.columns is not before.columns:
            if any(len(name) > MAX_NAME_CHARACTERS for name in current.columns or ()):
                raise InvalidError(f"a column's name is over {MAX_NAME_CHARACTERS} characters")
            with refusing(InvalidError):
                msgspec.json.encode(current.columns)  # a snapshot's need not be valid Unicode
        return replace(stream, entry=entry, current=current, merges=Merges())

    def _commit(
        self,
        stream: Stream,
        batch: Floats | None,
        receipt: Receipt | None,
        rollover: Rollover | None,
    ) -> Stream:
        """Store the stream: as the batch that led to it or, given none, as a snapshot."""
        entry, logged = stream.entry, 0
        if entry.id is None:
            entry = self._insert(entry, stream.current.to_bytes(), receipt, rollover)
        elif batch is None:
            self._store.change(entry, stream.current.to_bytes(), receipt, rollover)
        else:
            self._store.change(entry, batch, receipt)
            logged = stream.logged + batch.nbytes + OVERHEAD
        return self._hold(replace(stream, entry=entry, logged=logged))

    def _insert(
        self, entry: Entry, snapshot: bytes, receipt: Receipt | None, rollover: Rollover | None
    ) -> Entry:
        with self._creating:
            if self._store.stream_count >= (most := self._settings.max_streams):
                raise ConflictError(
                    f"the limit of {most:,} streams (STEADYMEAN_MAX_STREAMS) is reached"
                )
            return self._store.create(entry, snapshot, receipt, rollover)

    def _hold(self, stream: Stream) -> Stream:
        self.loaded.put(stream.entry.name, stream, stream.nbytes + OVERHEAD)
        return stream

    def _load(self, entry: Entry) -> Stream:
        with reading(entry):
            snapshot, batches = self._store.contents(entry)
            current, periods = StreamingMean.from_bytes(snapshot), Periods.load(self._store, entry)
            for batch in batches:
                current.update(batch)
            parts = [current, periods.earlier] if periods else [current]
            counts = sum(part.count for part in parts), sum(part.skipped for part in parts)
            if counts != (entry.total, entry.skipped):
                raise ValueError("rows are missing")
        return Stream(entry, current, periods, sum(batch.nbytes + OVERHEAD for batch in batches))

    def _unknown(self, name: str) -> UnknownError:
        return UnknownError(f"no stream is named {name[: self._settings.max_name_length]!r}")
