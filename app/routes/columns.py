"""Reading a stream column by column."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from app import openapi, schemas
from app.columns import Sort, Table, as_csv
from app.routes import json_reply, statuses
from app.routes.queries import Last, StrictRoute, read_window, times_of
from app.streams.stream import Stream
from app.streams.windows import Window

PAGE = 100
DOWNLOAD = {"Content-Disposition": 'attachment; filename="columns.csv"'}

router = APIRouter(prefix="/v1/streams/{name}", tags=["estimates"], route_class=StrictRoute)


@router.get(
    "/columns",
    responses=statuses.replies(
        openapi.as_json(schemas.Columns) | {"text/csv": openapi.TEXT}, statuses.ANY_WINDOW
    ),
)
async def list_columns(
    name: str,
    request: Request,
    last: Last = None,
    search: Annotated[str, Query(description="Any part of the name, in any case")] = "",
    sort: Annotated[Sort, Query(description="A field; with `-`, the largest first")] = "index",
    offset: Annotated[int, Query(ge=0, le=2**53, description="The last page's `next`")] = 0,
    limit: Annotated[
        int | None, Query(ge=1, le=1000, description=f"By default {PAGE}, or all as CSV")
    ] = None,
    format: Literal["json", "csv"] = "json",
) -> Response:
    """Each column's mean, plain mean, spread, standard error and missing share."""

    def view(stream: Stream, window: Window | None) -> Response:
        table = Table((window or stream).estimator)
        found = table.order(sort, search)
        if format == "csv":
            text = as_csv(table.rows(found[offset:][:limit]))
            return Response(text, headers=DOWNLOAD, media_type="text/csv")
        end = offset + (limit or PAGE)
        rows, following = table.rows(found[offset:end]), end if end < len(found) else None
        return json_reply(schemas.Columns(rows, following, len(found), **times_of(window)))

    return await read_window(request, name, last, view, heavy=format == "csv")
