"""Records how each stream's estimate develops, whether or not anyone is watching.

An estimate costs far more than taking in a small batch, so writes only mark their stream as
changed, and one background task visits the marked streams within a fixed share of the time.
"""

import asyncio
import time

from app.errors import log_fault
from app.service import Service
from app.streams.errors import StreamError
from app.streams.store import Moment
from app.streams.stream import Stream

INTERVAL = 1.0  # seconds: the least time between two points of one stream
REST = 30  # times the work just done, so that history takes at most 3% of one core


def present(stream: Stream) -> Moment:
    estimate = stream.estimator.estimate()
    return Moment(
        stream.entry.updated, estimate.count, estimate.error_bound, estimate.outlier_fraction
    )


async def _record(service: Service, name: str) -> None:
    def store_moment(stream: Stream) -> None:
        if stream.entry.total:
            service.store.add_moment(stream.entry, present(stream))

    try:
        await service.read(name, store_moment)
    except StreamError:  # deleted, damaged, busy or a full disk: a point can be spared
        pass
    except Exception as error:  # one stream's fault must not end every stream's history
        log_fault(error)


async def keep_history(service: Service) -> None:
    """Runs until cancelled."""
    while True:
        await asyncio.sleep(INTERVAL)
        for name in list(service.changed):
            service.changed.pop(name, None)
            started = time.monotonic()
            await _record(service, name)
            await asyncio.sleep(REST * (time.monotonic() - started))
