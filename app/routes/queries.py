"""Query parameters: refusing those that a route does not take, and those about time."""

import inspect
import re
from collections.abc import Callable, Coroutine
from datetime import datetime
from typing import Annotated, Any, TypeVar

from fastapi import Query, Request, Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from app.readers.errors import shown
from app.routes import service_of
from app.streams.schedule import seconds
from app.streams.stream import Stream
from app.streams.windows import Window

T = TypeVar("T")

Last = Annotated[
    str | None,
    Query(description="Only the periods that cover this much time up to now, such as `24h`"),
]
Time = Annotated[
    str | None,
    Query(description="When the rows arose: Unix seconds, or as in `2026-01-31T09:00:00Z`"),
]


class StrictRoute(APIRoute):
    """A parameter that is ignored would answer another question than the one asked."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        arguments = inspect.signature(self.endpoint).parameters
        taken = [name for name in arguments if name not in ("name", "request")]

        async def checked(request: Request) -> Response:
            for name in request.query_params:
                if name not in taken:
                    known = ", ".join(taken) or "none"
                    detail = f"unknown query parameter {shown(name)}; this request takes {known}"
                    raise HTTPException(422, detail)
                if len(request.query_params.getlist(name)) > 1:
                    raise HTTPException(422, f"the query parameter {name} is given more than once")
            return await handle(request)

        return checked


def unix_time(text: str | None) -> float | None:
    """A time without a zone is refused, since a guess could be wrong by hours."""
    if text is None:
        return None
    try:
        return float(text)
    except ValueError:
        pass
    try:
        # An unescaped + in a query arrives as a space.
        moment = datetime.fromisoformat(re.sub(r"(:[\d.]+) (?=\d)", r"\1+", text))
        if moment.tzinfo is not None:
            return moment.timestamp()
    except ValueError:
        pass
    raise HTTPException(
        422, "time must be Unix seconds, or a date and time with a zone, as in 2026-01-31T09:00:00Z"
    )


async def read_window(
    request: Request,
    name: str,
    last: str | None,
    view: Callable[[Stream, Window | None], T],
    heavy: bool = False,
) -> T:
    """Look at a stream, and at the window that `?last=` asks for if it is given."""
    service = service_of(request)
    if last is None:
        return await service.read(name, lambda stream: view(stream, None), heavy)
    span = seconds(last, "last")
    return await service.read(
        name, lambda stream: view(stream, service.streams.window(stream, span)), heavy=True
    )


def times_of(window: Window | None) -> dict[str, int]:
    """The `start` and `end` of a reply, if it is about a window."""
    return {} if window is None else {"start": window.start, "end": window.end}
