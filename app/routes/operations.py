"""Health and metrics."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from app import openapi, schemas
from app.routes import json_reply, service_of, statuses

router = APIRouter(tags=["operations"])


@router.get(
    "/healthz",
    openapi_extra={"security": [{}]},
    responses=statuses.replies(openapi.as_json(schemas.Health), (403,)),
)
async def health() -> Response:
    """Answers while the server does. It needs no token."""
    return json_reply(schemas.Health("ok"))


@router.get(
    "/metrics",
    responses=statuses.replies({"text/plain": openapi.TEXT}, statuses.ANY_REQUEST),
)
async def metrics(request: Request) -> Response:
    """Metrics in Prometheus's text format."""
    text = generate_latest(service_of(request).metrics.registry)
    return Response(text, media_type=CONTENT_TYPE_LATEST)
