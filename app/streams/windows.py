"""A stretch of a stream's time, as the merge of the kept periods in it."""

from dataclasses import dataclass, replace
from typing import Self

from app.streams.errors import ConflictError
from app.streams.estimators import merged, successor
from app.streams.periods import Periods
from app.streams.store import Store
from app.streams.stream import Stream
from streaming_core import StreamingMean


def periods_of(stream: Stream) -> Periods:
    if stream.periods is None:
        raise ConflictError(
            f"stream {stream.entry.name!r} has no period; make a stream with the `period` setting"
        )
    return stream.periods


@dataclass(frozen=True)
class Window:
    """The periods from `start` up to `end`, in Unix seconds. Nothing is read until it is needed."""

    stream: Stream
    store: Store
    start: int
    end: int

    @classmethod
    def last(cls, stream: Stream, store: Store, seconds: float, now: float) -> Self:
        """The periods that cover so many seconds, and any that are ahead of the clock."""
        schedule, starts = periods_of(stream).schedule, periods_of(stream).starts
        complete_from = starts[0] if len(starts) == schedule.kept else 0
        start = max(schedule.start_of(max(now - seconds, 0)), complete_from)
        newest = max([schedule.start_of(now), *starts[-1:]])
        return cls(stream, store, start, newest + schedule.seconds)

    @property
    def before(self) -> Self:
        """The kept periods that came earlier."""
        return replace(self, start=min([self.start, *self._periods.starts[:1]]), end=self.start)

    @property
    def starts(self) -> list[int]:
        return [start for start in self._periods.starts if self.start <= start < self.end]

    @property
    def estimator(self) -> StreamingMean:
        """Remembered until the next write, after which only the open period is merged again."""
        starts, periods, current = self.starts, self._periods, self.stream.current
        stored = tuple(start for start in starts if start in periods.stored)
        parts = [periods.merges.get(stored, lambda: map(self._read, stored))] if stored else []
        if periods.open in starts:
            parts.append(current)
        return self.stream.merges.get(tuple(starts), lambda: parts or [successor(current)])

    def period(self, start: int) -> StreamingMean:
        """One of `starts`. It is not remembered, so that listing them all displaces nothing."""
        stored = [self._read(start)] if start in self._periods.stored else []
        return merged(stored + [self.stream.current] * (start == self._periods.open))

    @property
    def _periods(self) -> Periods:
        return periods_of(self.stream)

    def _read(self, start: int) -> StreamingMean:
        return self._periods.read(self.store, self.stream.entry, start)
