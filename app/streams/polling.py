"""Knowing when a stream's estimate is about to be asked for."""

import math
import time

WINDOW = 0.25  # seconds: a slower poller would miss most of the estimates prepared for it


class Polling:
    """A stream is being polled while the last two requests for its estimate came close together."""

    def __init__(self) -> None:
        self._previous = self._last = -math.inf

    def note(self) -> None:
        self._previous, self._last = self._last, time.monotonic()

    def is_active(self) -> bool:
        return time.monotonic() - self._last < WINDOW and self._last - self._previous < WINDOW
