"""Downloading, restoring and merging snapshots."""

from fastapi import APIRouter, Request, Response

from app import openapi, schemas
from app.routes import json_reply, service_of, statuses
from app.routes.bodies import Body, fingerprint, receive
from app.routes.queries import StrictRoute, Time, unix_time
from app.routes.streams import create_and_describe
from app.settings import Settings
from app.streams.errors import InvalidError, refusing
from streaming_core import StreamingMean

router = APIRouter(prefix="/v1/streams/{name}", tags=["snapshots"], route_class=StrictRoute)


async def _receive(request: Request, settings: Settings) -> Body:
    """Only bytes that were really sent may pass `max_body`: a small request stays small."""
    return await receive(request, settings.max_snapshot, gzip_limit=settings.max_body)


def _parse(data: bytes, settings: Settings) -> StreamingMean:
    with refusing(InvalidError):
        return StreamingMean.from_bytes(data, max_dim=settings.max_dim)


@router.get(
    "/snapshot", responses=statuses.replies({openapi.SNAPSHOT: openapi.BINARY}, statuses.ANY_STREAM)
)
async def download_snapshot(name: str, request: Request) -> Response:
    """The stream's whole state, which includes some raw rows and its seed, but not its periods."""
    data = await service_of(request).read(name, lambda stream: stream.estimator.to_bytes())
    headers = {"Content-Disposition": f'attachment; filename="{name}.snapshot"'}
    return Response(data, headers=headers, media_type=openapi.SNAPSHOT)


@router.put(
    "/snapshot",
    status_code=201,
    openapi_extra=openapi.SNAPSHOT_BODY,
    responses=statuses.replies(openapi.as_json(schemas.Description), statuses.ANY_WRITE, (201,)),
)
async def restore_snapshot(name: str, request: Request) -> Response:
    """Make a new stream from a snapshot. An existing stream is never overwritten."""
    service = service_of(request)
    body = await _receive(request, service.settings)

    def restore() -> Response:
        estimator = _parse(body.unpack(), service.settings)
        return create_and_describe(service.streams, name, estimator)

    return await service.write(name, restore, body.heavy)


@router.post(
    "/merge",
    openapi_extra=openapi.SNAPSHOT_BODY | openapi.KEYED,
    responses=statuses.replies(openapi.as_json(schemas.Written), statuses.ANY_WRITE),
)
async def merge_snapshot(name: str, request: Request, time: Time = None) -> Response:
    """Add the rows that a snapshot has seen to an existing stream. Its counts are trusted."""
    service, when = service_of(request), unix_time(time)
    streams, body = service.streams, await _receive(request, service.settings)

    def merge() -> Response:
        stream, data = streams.get(name), body.unpack()
        mark = fingerprint(request, "merge", when, data)
        if (written := streams.earlier_reply(stream, mark)) is None:
            written = streams.merge(stream, _parse(data, service.settings), when, mark)
        return json_reply(written)

    return await service.write(name, merge, body.heavy)
