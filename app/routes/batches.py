"""Taking in a batch of rows, and scoring one."""

from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException

from app import openapi, readers, schemas
from app.routes import json_reply, service_of, statuses
from app.routes.bodies import fingerprint, receive
from app.routes.queries import StrictRoute, Time, unix_time
from app.settings import Settings
from app.streams.errors import ConflictError, InvalidError, refusing
from app.streams.stream import Stream

MOST_SCORED = 1_000_000  # rows: their reply is some 40 MB

router = APIRouter(prefix="/v1/streams/{name}", tags=["rows"], route_class=StrictRoute)


def _read(data: bytes, request: Request, stream: Stream, settings: Settings) -> readers.Batch:
    return readers.read_body(
        data,
        request.headers.get("content-type", ""),
        stream.current.columns,
        stream.entry.dimension,
        max_dim=settings.max_dim,
        max_cells=settings.max_cells,
    )


@router.post(
    "/points",
    openapi_extra=openapi.BATCH_BODY | openapi.KEYED,
    responses=statuses.replies(openapi.as_json(schemas.Written), statuses.ANY_WRITE),
)
async def add_points(name: str, request: Request, time: Time = None) -> Response:
    """Take in a batch, making the stream if it is new. The reply comes once it is on disk."""
    service, when = service_of(request), unix_time(time)
    streams, body = service.streams, await receive(request, service.settings.max_body)

    def add() -> Response:
        stream = streams.find(name) or streams.draft(name, streams.new_estimator())
        data = body.unpack()
        mark = fingerprint(request, "points", when, data)
        if (written := streams.earlier_reply(stream, mark)) is None:
            batch = _read(data, request, stream, service.settings)
            written = streams.add(stream, batch, when, mark)
            service.metrics.count_rows(written)
        return json_reply(written)

    return await service.write(name, add, body.heavy)


@router.post(
    "/scores",
    openapi_extra=openapi.BATCH_BODY,
    responses=statuses.replies(openapi.as_json(schemas.Scores), statuses.ANY_BODY),
)
async def score_points(name: str, request: Request) -> Response:
    """How unusual each row is (higher is worse) and its weight, without taking it in."""
    service = service_of(request)
    body = await receive(request, service.settings.max_body)

    def score(stream: Stream) -> Response:
        batch = _read(body.unpack(), request, stream, service.settings)
        if len(batch.rows) > MOST_SCORED:
            raise HTTPException(413, f"at most {MOST_SCORED:,} rows are scored in one request")
        with refusing(InvalidError if stream.entry.total else ConflictError):
            scores = stream.estimator.scores(batch.rows).tolist()
            weights = stream.estimator.weights(batch.rows).tolist()
        notes = schemas.notes(batch, stream.current.settings.missing, skipping=True)
        return json_reply(schemas.Scores(scores, weights, **notes))

    return await service.read(name, score, body.heavy)
