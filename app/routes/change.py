"""Comparing a stream with its own past, or with another stream."""

from typing import Annotated, NamedTuple

from fastapi import APIRouter, Query, Request, Response
from starlette.exceptions import HTTPException

from app import openapi, schemas
from app.routes import json_reply, statuses
from app.routes.queries import Last, StrictRoute, read_window, times_of
from app.streams.errors import ConflictError, refusing
from app.streams.stream import Stream
from app.streams.windows import Window
from streaming_core import StreamingMean, compare

router = APIRouter(prefix="/v1/streams/{name}", tags=["estimates"], route_class=StrictRoute)


class _Rows(NamedTuple):
    estimator: StreamingMean
    side: schemas.Side


def _rows(stream: Stream, window: Window | None, when: str = "in that time") -> _Rows:
    estimator, name = (window or stream).estimator, stream.entry.name
    if not estimator.count:
        raise ConflictError(f"stream {name!r} has no rows {when if window else 'yet'} to compare")
    return _Rows(estimator, schemas.Side(name, estimator.count, **times_of(window)))


@router.get(
    "/change", responses=statuses.replies(openapi.as_json(schemas.Change), statuses.ANY_WINDOW)
)
async def get_change(
    name: str,
    request: Request,
    last: Last = None,
    against: Annotated[str | None, Query(description="The stream to take as `before`")] = None,
) -> Response:
    """How far the robust mean moved, whether chance explains it, and which columns moved."""
    if last is None and against is None:
        raise HTTPException(422, "say what to compare with: last=1h, against=NAME or both")
    other = None if against is None else await read_window(request, against, last, _rows)

    def view(stream: Stream, window: Window | None) -> Response:
        after = _rows(stream, window)
        before = other or _rows(stream, window and window.before, "kept from before that time")
        with refusing(ConflictError):
            moved = compare(before.estimator, after.estimator)
        return json_reply(schemas.Change(**vars(moved), before=before.side, after=after.side))

    return await read_window(request, name, last, view, heavy=True)
