"""Making, listing, describing and deleting streams."""

from functools import partial
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Request, Response
from starlette.exceptions import HTTPException

from app import openapi, schemas
from app.routes import json_reply, service_of, statuses
from app.routes.bodies import receive
from app.routes.queries import StrictRoute
from app.streams.estimators import settings_of
from app.streams.live import Streams
from app.streams.schedule import USUALLY_KEPT, Schedule, seconds
from app.streams.stream import Stream
from streaming_core import StreamingMean

router = APIRouter(prefix="/v1/streams", tags=["streams"], route_class=StrictRoute)


def _settings_of(stream: Stream) -> dict[str, Any]:
    period, kept = stream.periods.schedule if stream.periods else (None, None)
    return settings_of(stream.current) | {"period": period, "periods_kept": kept}


def describe(stream: Stream, status: int = 200) -> Response:
    learned = stream.estimator.describe()
    description = schemas.Description(
        *stream.entry[1:],
        settings=schemas.StreamSettings(**_settings_of(stream)),
        memory_bytes=stream.measure(),
        **vars(learned),
    )
    return json_reply(description, status)


def create_and_describe(
    streams: Streams, name: str, estimator: StreamingMean, schedule: Schedule | None = None
) -> Response:
    return streams.look(streams.create(name, estimator, schedule), partial(describe, status=201))


def _parse_settings(data: bytes, max_dim: int) -> schemas.StreamSettings:
    try:
        wanted = msgspec.json.decode(data.strip() or b"{}", type=schemas.StreamSettings)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise HTTPException(422, f"the settings are not valid: {error}") from error
    for values in (wanted.columns, wanted.scale):
        if isinstance(values, list) and len(values) > max_dim:
            raise HTTPException(
                413,
                f"{len(values):,} columns are past the limit of {max_dim:,} (STEADYMEAN_MAX_DIM)",
            )
    return wanted


def _schedule(wanted: schemas.StreamSettings) -> Schedule | None:
    if wanted.period is None:
        if wanted.periods_kept is not None:
            raise HTTPException(422, "periods_kept needs a period")
        return None
    if wanted.half_life is not None:  # a merge would not age one period by the rows of the next
        raise HTTPException(
            422, "a stream has a period or a half_life, not both; with a period, ask with ?last="
        )
    seconds(wanted.period, "period")
    return Schedule(wanted.period, wanted.periods_kept or USUALLY_KEPT)


def _comparable(settings: dict[str, Any], schedule: Schedule | None) -> dict[str, Any]:
    length, kept = (schedule.seconds, schedule.kept) if schedule else (None, None)
    return settings | {"period": length, "periods_kept": kept}


def _check_same(settings: dict[str, Any], schedule: Schedule | None, stream: Stream) -> None:
    own = settings_of(stream.current) | {"seed": stream.seed}
    held = _comparable(own, stream.periods.schedule if stream.periods else None)
    wanted = _comparable(settings, schedule)
    for field in ("columns", "seed"):  # left to the first batch, and to chance
        if wanted[field] is None:
            del wanted[field]
    if differing := [field for field, value in wanted.items() if held[field] != value]:
        raise HTTPException(
            409,
            f"stream {stream.entry.name!r} exists with another {' and '.join(differing)} setting",
        )


@router.get(
    "", responses=statuses.replies(openapi.as_json(schemas.Page), (*statuses.ANY_REQUEST, 422))
)
async def list_streams(
    request: Request,
    after: Annotated[str, Query(description="The last page's `next`")] = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    search: Annotated[str, Query(description="Any part of the name, in any case")] = "",
) -> Response:
    """A page of streams, in order of name."""
    service = service_of(request)

    def page() -> Response:
        found = service.store.entries(after, limit + 1, search)
        streams = [schemas.Summary(*entry[1:]) for entry in found[:limit]]
        following = streams[-1].name if len(found) > limit else None
        return json_reply(schemas.Page(streams, following, service.store.stream_count))

    return await service.run(page)


@router.put(
    "/{name}",
    openapi_extra=openapi.takes(openapi.as_json(schemas.StreamSettings), required=False),
    responses=statuses.replies(
        openapi.as_json(schemas.Description), statuses.ANY_WRITE, (200, 201)
    ),
)
async def create_stream(name: str, request: Request) -> Response:
    """Make a stream (201). The same settings again succeed (200); others get 409."""
    service = service_of(request)
    body = await receive(request, service.settings.max_body)

    def create() -> Response:
        wanted = _parse_settings(body.unpack(), service.settings.max_dim)
        settings, schedule = msgspec.structs.asdict(wanted), _schedule(wanted)
        del settings["period"], settings["periods_kept"]
        if wanted.seed is msgspec.UNSET:
            settings["seed"] = None
        estimator = service.streams.new_estimator(**settings)
        if (stream := service.streams.find(name)) is None:
            return create_and_describe(service.streams, name, estimator, schedule)
        _check_same(settings_of(estimator) | {"seed": settings["seed"]}, schedule, stream)
        return service.streams.look(stream, describe)

    return await service.write(name, create, body.heavy)


@router.get(
    "/{name}", responses=statuses.replies(openapi.as_json(schemas.Description), statuses.ANY_STREAM)
)
async def describe_stream(name: str, request: Request) -> Response:
    """A stream's settings, the memory it holds and the filters it has learned."""
    return await service_of(request).read(name, describe)


@router.delete(
    "/{name}", status_code=204, responses=statuses.replies({}, (*statuses.ANY_STREAM, 507), ())
)
async def delete_stream(name: str, request: Request) -> Response:
    """Remove a stream, and erase its rows from the database."""
    await service_of(request).delete(name)
    return Response(status_code=204)
