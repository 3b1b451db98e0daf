"""Keeping a stream period by period, while each batch is scanned and stored once.

Writes go to one estimator, whose rows all belong to the open period. When a batch belongs to any
other period, later or earlier, that estimator is merged into its period on disk and into the
stream's earlier rows, and an empty one takes its place. So a late batch, an idle gap and a clock
that steps back are all the same event.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from app.streams.estimators import Merges, merged
from app.streams.schedule import Schedule
from app.streams.store import Entry, Rollover, Store, checksum_of, reading
from streaming_core import StreamingMean


@dataclass(frozen=True, eq=False)
class Periods:
    """What a stream with a period has beside the estimator that takes its writes."""

    schedule: Schedule
    earlier: StreamingMean  # every row but that estimator's, those of dropped periods too
    open: int | None = None  # the start of that estimator's period; None before any row
    stored: Mapping[int, bytes] = field(default_factory=dict)  # the checksum for each start
    merges: Merges = field(default_factory=Merges)  # of stored periods, so they outlast a write

    @classmethod
    def load(cls, store: Store, entry: Entry) -> "Periods | None":
        if (found := store.schedule(entry)) is None:
            return None
        schedule, start, earlier = found
        return cls(schedule, StreamingMean.from_bytes(earlier), start, store.checksums(entry))

    @cached_property
    def starts(self) -> list[int]:
        """Of the periods that are kept, in order: the newest of those that have had rows."""
        written = [] if self.open is None else [*self.stored, self.open]
        return sorted(set(written))[-self.schedule.kept :]

    @cached_property
    def earlier_bytes(self) -> int:
        return self.earlier.nbytes

    def read(self, store: Store, entry: Entry, start: int) -> StreamingMean:
        """A stored period, exactly as this object knows it, or DamagedError."""
        with reading(entry):
            return StreamingMean.from_bytes(store.period(entry, start, self.stored[start]))

    def record(self, closed: Mapping[int, bytes]) -> Rollover:
        oldest = min(self.starts, default=0)
        return Rollover(self.schedule, self.open, self.earlier.to_bytes(), closed, oldest)

    def rolled(
        self, store: Store, entry: Entry, current: StreamingMean, start: int
    ) -> tuple["Periods", Rollover]:
        """With `current` closed and the period at `start` open, and what that changes on disk."""
        kept = sorted({*self.starts, start})[-self.schedule.kept :]
        closed = {}
        if self.open is not None and self.open in kept:
            before = [self.read(store, entry, self.open)] if self.open in self.stored else []
            closed[self.open] = merged([*before, current]).to_bytes()
        stored = {**self.stored, **{at: checksum_of(data) for at, data in closed.items()}}
        after = replace(
            self,
            earlier=merged([self.earlier, current]),
            open=start,
            stored={at: stored[at] for at in kept if at in stored},
            merges=Merges(),
        )
        return after, after.record(closed)
