"""Why something was not done. Messages are meant for users."""

from collections.abc import Iterator
from contextlib import contextmanager


class StreamError(Exception):
    """Nothing was changed."""


class UnknownError(StreamError):
    """No stream has that name."""


class InvalidError(StreamError):
    """The name, the settings or the rows cannot be used."""


class ConflictError(StreamError):
    """The request is sound, but does not fit what is stored."""


class DamagedError(StreamError):
    """One stream cannot be read back."""


class BusyError(StreamError):
    """Too much is in progress."""


class StorageError(StreamError):
    """The database failed."""


class DiskFullError(StorageError):
    """The database cannot grow."""


@contextmanager
def refusing(kind: type[StreamError]) -> Iterator[None]:
    """Pass on the library's ValueError, whose message is meant for users too."""
    try:
        yield
    except ValueError as error:
        raise kind(str(error)) from error
