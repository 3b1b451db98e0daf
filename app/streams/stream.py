"""One stream as a finished write left it. It never changes, so reading it needs no lock."""

from dataclasses import dataclass, field
from functools import cached_property

from app.streams.estimators import Merges
from app.streams.periods import Periods
from app.streams.polling import Polling
from app.streams.store import Entry
from streaming_core import StreamingMean

OVERHEAD = 4096  # bytes charged for a loaded stream's objects, and for replaying one more batch


@dataclass(frozen=True, eq=False)
class Stream:
    entry: Entry
    current: StreamingMean  # takes the writes, and has every row unless there are `periods`
    periods: Periods | None = None
    logged: int = 0  # bytes of batches since the snapshot of `current`
    polling: Polling = field(default_factory=Polling)
    merges: Merges = field(default_factory=Merges)  # those that include `current`

    @property
    def estimator(self) -> StreamingMean:
        """For all the rows that the stream has ever taken in."""
        if (periods := self.periods) is None:
            return self.current
        return self.merges.get("all", lambda: [periods.earlier, self.current])

    @property
    def seed(self) -> int:
        return (self.periods.earlier if self.periods else self.current).settings.seed

    @cached_property
    def current_bytes(self) -> int:
        """When it was written or loaded."""
        return self.current.nbytes

    @property
    def nbytes(self) -> int:
        """As last measured, which a write can afford to ask."""
        held = self.current_bytes + self.merges.nbytes
        if self.periods is not None:
            held += self.periods.earlier_bytes + self.periods.merges.nbytes
        return held

    def measure(self) -> int:
        """The memory held, with all that reads have left in it."""
        self.merges.measure()
        if self.periods is not None:
            self.periods.merges.measure()
        return self.nbytes - self.current_bytes + self.current.nbytes
