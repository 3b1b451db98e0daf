"""How a stream's time is cut into periods."""

import re
from typing import NamedTuple

from app.streams.errors import InvalidError

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
DURATION = "^([1-9][0-9]{0,8})([smhd])$"
USUALLY_KEPT = 168  # a week of hours
MOST_KEPT = 10_000  # over a year of hours; a window over all of them reads each from disk


def seconds(duration: str, setting: str) -> int:
    """The length of a duration; InvalidError names the `setting` that it was given for.

    >>> seconds("90m", "last")
    5400
    """
    if not (found := re.fullmatch(DURATION, duration)):
        raise InvalidError(
            f"{setting} must be a whole number of s, m, h or d, such as 15m or 24h, from 1s up"
        )
    return int(found[1]) * UNITS[found[2]]


class Schedule(NamedTuple):
    period: str  # as the user wrote it
    kept: int

    @property
    def seconds(self) -> int:
        return seconds(self.period, "period")

    def start_of(self, time: float) -> int:
        """Periods are counted from the Unix epoch, so hours and days are those of UTC."""
        return int(time - time % self.seconds)
