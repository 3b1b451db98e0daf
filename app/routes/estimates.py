"""Reading a stream: its estimate, material for charts, and its history."""

import io
import re
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from starlette.exceptions import HTTPException

from app import openapi, schemas
from app.columns import Table
from app.history import present
from app.routes import json_reply, service_of, statuses
from app.routes.queries import Last, StrictRoute, read_window, times_of
from app.streams.stream import Stream
from app.streams.windows import Window
from streaming_core.results import Estimate

router = APIRouter(prefix="/v1/streams/{name}", tags=["estimates"], route_class=StrictRoute)


def _prefers_npy(accept: str) -> bool:
    """Whether the Accept header names .npy, and ranks it no lower than JSON."""
    ranks = {}
    for item in accept.lower().split(","):
        quality = re.search(r";\s*q=(\d\.?\d*)", item)
        ranks[item.partition(";")[0].strip()] = float(quality[1]) if quality else 1
    json = next(
        (ranks[kind] for kind in (openapi.JSON, "application/*", "*/*") if kind in ranks), 0
    )
    return 0 < ranks.get(openapi.NPY, 0) >= json


def _as_npy(estimate: Estimate) -> Response:
    if estimate.mean is None:
        raise HTTPException(409, "there are no rows yet, and so no mean")
    np.save(file := io.BytesIO(), estimate.mean)
    headers = {"Content-Disposition": 'attachment; filename="mean.npy"'}
    return Response(file.getvalue(), headers=headers, media_type=openapi.NPY)


@router.get(
    "/estimate",
    responses=statuses.replies(
        openapi.as_json(schemas.Estimate) | {openapi.NPY: openapi.BINARY},
        statuses.ANY_WINDOW,
    ),
)
async def get_estimate(name: str, request: Request, last: Last = None) -> Response:
    """The robust mean of every row acknowledged so far. As .npy, the mean alone."""
    binary = _prefers_npy(",".join(request.headers.getlist("accept")))

    def view(stream: Stream, window: Window | None) -> Response:
        if window is None:
            stream.polling.note()
        estimate = (window or stream).estimator.estimate()
        if binary:
            return _as_npy(estimate)
        return json_reply(schemas.estimate_of(estimate, **times_of(window)))

    reply = await read_window(request, name, last, view)
    reply.headers["Vary"] = "Accept"
    return reply


def _differences(table: Table, limit: int) -> list[schemas.Difference]:
    return [
        schemas.Difference(row.index, row.name, row.mean, row.plain_mean, row.spread, row.gap)
        for row in table.rows(table.order("-gap")[:limit])
    ]


@router.get(
    "/insight", responses=statuses.replies(openapi.as_json(schemas.Insight), statuses.ANY_STREAM)
)
async def get_insight(
    name: str,
    request: Request,
    limit: Annotated[int, Query(ge=0, le=1000, description="How many columns to compare")] = 20,
) -> Response:
    """The columns where the plain mean strays most, and a scatter of sampled rows."""

    def view(stream: Stream) -> Response:
        estimate, insight = stream.estimator.estimate(), stream.estimator.insight()
        return json_reply(
            schemas.Insight(
                status=estimate.status,
                dimension=stream.entry.dimension,
                count=estimate.count,
                skipped=estimate.skipped,
                outlier_fraction=estimate.outlier_fraction,
                recent_outlier_fraction=estimate.recent_outlier_fraction,
                error_bound=estimate.error_bound,
                dead_columns=schemas.labels(estimate.columns, estimate.dead_columns),
                updated=stream.entry.updated,
                differences=_differences(Table(stream.estimator), limit),
                points=insight.points.tolist(),
                weights=insight.weights.tolist(),
            )
        )

    return await service_of(request).read(name, view)


@router.get(
    "/history", responses=statuses.replies(openapi.as_json(schemas.History), statuses.ANY_STREAM)
)
async def get_history(name: str, request: Request) -> Response:
    """The count, error bound and outlier share over the stream's whole life."""
    service = service_of(request)

    def view(stream: Stream) -> Response:
        past = [m for m in service.store.history(stream.entry) if m.time < stream.entry.updated]
        moments = [*past, present(stream)] if stream.entry.total else []
        return json_reply(schemas.History([schemas.HistoryPoint(*m) for m in moments]))

    return await service.read(name, view)
