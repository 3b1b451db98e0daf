"""Runs blocking work off the event loop, with one writer at a time for each stream."""

import asyncio
import os
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

from app.errors import log
from app.metrics import Metrics
from app.settings import Settings
from app.streams.errors import BusyError, DamagedError, DiskFullError, StorageError
from app.streams.live import Sources, Streams
from app.streams.store import Store
from app.streams.stream import Stream

T = TypeVar("T")

# Two, so that one slow stream blocks no other; past eight, threads only queue for the GIL.
THREADS = min(max(os.cpu_count() or 2, 2), 8)


def _storage_error(error: sqlite3.DatabaseError) -> StorageError:
    log.error("storage failed: %s", error)
    if getattr(error, "sqlite_errorname", "") in ("SQLITE_FULL", "SQLITE_IOERR_WRITE"):
        return DiskFullError(
            f"the disk is full or cannot be written ({error}); nothing was changed"
        )
    return StorageError(f"storage failed ({error})")


class _Workers:
    """Threads for reads or for writes. Heavy work has its own, so light work never waits for it."""

    def __init__(self, kind: str, most: int) -> None:
        self._kind, self._most, self._in_flight = kind, most, 0
        self._light = ThreadPoolExecutor(THREADS, f"light {kind}")
        self._heavy = ThreadPoolExecutor(THREADS, f"heavy {kind}")

    def close(self) -> None:
        self._light.shutdown()
        self._heavy.shutdown()

    @contextmanager
    def place(self) -> Iterator[None]:
        if self._in_flight >= self._most:
            raise BusyError(
                f"{self._most:,} {self._kind} are in flight (STEADYMEAN_MAX_IN_FLIGHT); try again"
            )
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1

    async def do(self, work: Callable[[], T], heavy: bool = False) -> T:
        pool = self._heavy if heavy else self._light
        try:
            return await asyncio.get_running_loop().run_in_executor(pool, work)
        except sqlite3.DatabaseError as error:
            raise _storage_error(error) from error


class Service:
    """What the routes share."""

    def __init__(self, settings: Settings, sources: Sources) -> None:
        self.settings = settings
        self.store = Store(settings.data_dir, settings.keys_kept)
        self.streams = Streams(self.store, settings, sources)
        self.metrics = Metrics(self.store, self.streams)
        # Streams whose history lacks their latest write, the longest waiting first.
        self.changed = dict.fromkeys(self.store.ahead_of_history())
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        # Apart, so that a flood of one kind cannot shut out the other.
        self._writers = _Workers("writes", settings.max_in_flight)
        self._readers = _Workers("reads", settings.max_in_flight)

    def close(self) -> None:
        self._writers.close()
        self._readers.close()
        self.store.close()

    async def run(self, work: Callable[[], T]) -> T:
        """Do work that changes no stream."""
        with self._readers.place():
            return await self._readers.do(work)

    async def read(self, name: str, view: Callable[[Stream], T], heavy: bool = False) -> T:
        """Look at a stream as its last finished write left it."""
        look = partial(self.streams.look, view=view)
        with self._readers.place():
            if (stream := self.streams.loaded.get(name)) is not None:
                with suppress(DamagedError):  # a write may have changed its periods on disk since
                    return await self._readers.do(partial(look, stream), heavy)
            async with self._turn(name):  # or a slow load could overwrite a newer state
                return await self._readers.do(lambda: look(self.streams.get(name)), heavy)

    async def write(self, name: str, change: Callable[[], T], heavy: bool = False) -> T:
        with self._writers.place():
            async with self._turn(name):
                result = await self._writers.do(change, heavy)
        self.changed[name] = None
        return result

    async def delete(self, name: str) -> None:
        await self.write(name, partial(self.streams.delete, name), heavy=True)
        del self.changed[name]

    def _turn(self, name: str) -> asyncio.Lock:
        return self._turns.setdefault(name, asyncio.Lock())
