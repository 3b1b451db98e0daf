"""The log, and the error that stops a start."""

import logging
import traceback

log = logging.getLogger("steadymean")


class StartupError(Exception):
    """Why the service will not start, in one line."""


def log_fault(error: Exception) -> None:
    """Log where an unforeseen error arose, but not its message, which may quote users' rows."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("unexpected %s\n%s", type(error).__name__, frames)
