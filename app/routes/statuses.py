"""Which status each error gets, the short JSON that it becomes, and how OpenAPI lists it."""

import json
from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from app import readers, schemas
from app.errors import log
from app.openapi import as_json
from app.streams import errors

LONGEST_DETAIL = 600  # characters: room for any cause, but not for an echo of the request
RETRY_SOON, RETRY_LATER = {"Retry-After": "1"}, {"Retry-After": "5"}

STATUSES: dict[type, tuple[int, dict[str, str]]] = {
    errors.UnknownError: (404, {}),
    errors.ConflictError: (409, {}),
    readers.TooLarge: (413, {}),
    readers.UnsupportedFormat: (415, {}),
    readers.ReadError: (422, {}),
    errors.InvalidError: (422, {}),
    errors.DamagedError: (503, {}),
    errors.BusyError: (503, RETRY_SOON),
    errors.StorageError: (503, RETRY_LATER),
    errors.DiskFullError: (507, RETRY_LATER),
}

MEANINGS = {
    400: "The body is not valid gzip.",
    401: "The token is missing or wrong.",
    403: "The Host or Origin header is foreign.",
    404: "There is no such stream.",
    408: "The body came too slowly.",
    409: "The request conflicts with the stream, an earlier key or the limit on streams.",
    413: "The body, or what it unpacks to, is past a limit.",
    415: "The Content-Type or Content-Encoding is not accepted.",
    422: "The body, the name or a parameter is not valid, or a parameter is unknown.",
    503: "The server is busy (see Retry-After), storage failed, or the stream is damaged.",
    507: "The disk is full. Nothing was changed.",
}
ANY_REQUEST = (401, 403, 503)
ANY_STREAM = (*ANY_REQUEST, 404, 422)
ANY_WINDOW = (*ANY_STREAM, 409)
ANY_BODY = (*ANY_STREAM, 400, 408, 409, 413, 415)
ANY_WRITE = (*ANY_BODY, 507)


def replies(
    content: dict[str, Any], refusals: tuple[int, ...], statuses: tuple[int, ...] = (200,)
) -> dict[int | str, dict[str, Any]]:
    error = as_json(schemas.Error)
    return {
        **{status: {"content": content} for status in statuses},
        **{status: {"description": MEANINGS[status], "content": error} for status in refusals},
    }


def error_reply(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    if len(detail) > LONGEST_DETAIL:
        detail = detail[:LONGEST_DETAIL] + "..."
    return Response(json.dumps({"detail": detail}), status, headers, "application/json")


async def _on_error(request: Request, error: Exception) -> Response:
    if isinstance(error, errors.DamagedError):
        log.error("stream %r cannot be read", request.path_params["name"])
    status, headers = next(STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES)
    return error_reply(status, str(error), headers)


async def _on_refusal(request: Request, error: HTTPException) -> Response:
    if error.status_code == 404 and "route" not in request.scope:
        return error_reply(404, "no such path (/docs lists them), or a / in the stream's name")
    return error_reply(error.status_code, error.detail, error.headers)


async def _on_bad_parameter(_: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    return error_reply(422, f"{first['loc'][-1]}: {first['msg']}")


HANDLERS: dict[Any, Any] = {
    **dict.fromkeys(STATUSES, _on_error),
    HTTPException: _on_refusal,
    RequestValidationError: _on_bad_parameter,
}
