"""Bounds the connections: how many are open, and how long one may keep the server waiting.

uvicorn times neither a request's headers nor a reply that is not read, and an ASGI app sees
neither. So each connection is wrapped here, through asyncio's protocol interface alone.
"""

import asyncio
from collections import OrderedDict
from typing import Any, cast

from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from app.settings import Settings


class Connections:
    """Give uvicorn this object as its app, and `protocol()` as its `http`."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app = app
        self.settings = settings
        # By the client's address and the server's; the one that has been quiet longest is first.
        self.open: OrderedDict[tuple[Any, Any], _Connection] = OrderedDict()

    def protocol(self) -> type[asyncio.Protocol]:
        return type("Connection", (_Connection,), {"connections": self})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (connection := self.open.get((scope.get("client"), scope.get("server")))) is None:
            return await self.app(scope, receive, send)
        connection.count_requests(+1)
        try:
            return await self.app(scope, receive, send)
        finally:
            connection.count_requests(-1)


class _Connection(asyncio.Protocol):
    """Its timer runs while no request is in progress, and while the client is not reading."""

    connections: Connections

    def __init__(self, **for_uvicorn: Any) -> None:
        # Not httptools, which gathers headers without end and drops the body of any request that
        # offers an upgrade, as Java's HttpClient and `curl --http2` do.
        self._http: asyncio.Protocol = H11Protocol(**for_uvicorn)
        self._requests, self._unread = 0, False
        self._timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        ends = (transport.get_extra_info(end) for end in ("peername", "sockname"))
        client, server = (tuple(address or ())[:2] for address in ends)
        self._ends, others = (client, server), self.connections.open
        self._http.connection_made(transport)
        if len(others) >= self.connections.settings.max_connections:
            others.popitem(last=False)[1]._transport.abort()
        others[self._ends] = self
        self._reset_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._is_open():
            del self.connections.open[self._ends]
        self._reset_timer()
        self._http.connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._is_open():
            self.connections.open.move_to_end(self._ends)
        self._http.data_received(data)

    def eof_received(self) -> bool | None:
        return self._http.eof_received()

    def pause_writing(self) -> None:
        self._unread = True
        self._reset_timer()
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._unread = False
        self._reset_timer()
        self._http.resume_writing()

    def count_requests(self, change: int) -> None:
        self._requests += change
        self._reset_timer()

    def _is_open(self) -> bool:
        return self.connections.open.get(self._ends) is self

    def _reset_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer = None
        if self._is_open():
            self.connections.open.move_to_end(self._ends)
            if self._unread or not self._requests:
                # Closing would wait for the client to read what is left.
                self._timer = asyncio.get_running_loop().call_later(
                    self.connections.settings.client_timeout, self._transport.abort
                )
