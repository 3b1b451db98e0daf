"""Listing a stream's periods."""

import math
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.exceptions import HTTPException

from app import openapi, schemas
from app.routes import json_reply, service_of, statuses
from app.routes.queries import Last, StrictRoute
from app.streams.schedule import seconds
from app.streams.stream import Stream
from app.streams.windows import periods_of

MOST_MEANS = 100_000  # columns times periods in a page: it bounds both the reply and the work

router = APIRouter(prefix="/v1/streams/{name}", tags=["estimates"], route_class=StrictRoute)


@router.get(
    "/periods", responses=statuses.replies(openapi.as_json(schemas.Periods), statuses.ANY_WINDOW)
)
async def list_periods(
    name: str,
    request: Request,
    last: Last = None,
    after: Annotated[int, Query(description="The last page's `next`")] = -1,
    limit: Annotated[int, Query(ge=1, le=1000)] = 200,
    column: Annotated[int | None, Query(ge=0, description="Only this column's mean")] = None,
) -> Response:
    """A page of the kept periods, the oldest first, each with its times and its estimate."""
    service = service_of(request)
    span = math.inf if last is None else seconds(last, "last")
    wanted = slice(None) if column is None else slice(column, column + 1)

    def page(stream: Stream) -> Response:
        window, length = service.streams.window(stream, span), periods_of(stream).schedule.seconds
        starts = [start for start in window.starts if start > after]
        size = max(1, min(limit, MOST_MEANS // (stream.entry.dimension or 1)))
        if column is not None and column >= (dim := stream.entry.dimension or 0):
            raise HTTPException(422, f"column counts from 0, and the stream has {dim}")
        periods = []
        for start in starts[:size]:
            estimate = window.period(start).estimate()
            mean = None if estimate.mean is None else estimate.mean[wanted]
            periods.append(
                schemas.estimate_of(
                    estimate, mean=mean, start=start, end=start + length, columns=None
                )
            )
        following = starts[size - 1] if len(starts) > size else None
        names = stream.current.columns
        return json_reply(schemas.Periods(periods, following, names and names[wanted]))

    return await service.read(name, page, heavy=True)
