"""HTTP only: each module turns requests into calls on `app.service`, and results into replies."""

from typing import Any

from fastapi import Request, Response

from app.schemas import encoded
from app.service import Service


def service_of(request: Request) -> Service:
    """A plain call, since FastAPI's dependency injection costs a tenth of a small request."""
    service: Service = request.app.state.service
    return service


def json_reply(content: Any, status: int = 200) -> Response:
    return Response(encoded(content), status, media_type="application/json")
