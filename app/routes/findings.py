"""What a stream left out, or counted in though it stands apart."""

from fastapi import APIRouter, Request, Response

from app import openapi, schemas
from app.routes import json_reply, statuses
from app.routes.queries import Last, StrictRoute, read_window, times_of
from app.sentences import advice, sentence
from app.streams.stream import Stream
from app.streams.windows import Window
from streaming_core.results import Finding

router = APIRouter(prefix="/v1/streams/{name}", tags=["estimates"], route_class=StrictRoute)


def _setting(name: str, value: str) -> str:
    return f'"{name}": [{value}]' if name == "missing" else f'"{name}": {value}'


def _told(finding: Finding, scaled: bool) -> schemas.Finding:
    fields = vars(finding).copy()
    fields["columns"] = [schemas.Sign(**vars(sign)) for sign in finding.columns]
    text = sentence(finding, lambda row: f"row {row + 1:,}")
    return schemas.Finding(text, advice(finding, _setting, scaled), **fields)


@router.get(
    "/findings", responses=statuses.replies(openapi.as_json(schemas.Findings), statuses.ANY_WINDOW)
)
async def list_findings(name: str, request: Request, last: Last = None) -> Response:
    """The groups of rows and the error codes that stand out, each with a sentence."""

    def view(stream: Stream, window: Window | None) -> Response:
        estimator = (window or stream).estimator
        scaled = estimator.settings.scale is not None
        found = [_told(finding, scaled) for finding in estimator.findings()]
        return json_reply(schemas.Findings(found, estimator.count, **times_of(window)))

    return await read_window(request, name, last, view)
