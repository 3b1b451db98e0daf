"""One request's body and reply on the wire: the time and the memory that a client can tie up."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Message, Receive, Scope, Send

# Bytes that a client must move within its timeout. Each connection may also hold this much
# whatever the others do, so small requests are served while large ones are stalled.
STEP = 64 * 1024


class OverBudgetError(Exception):
    """The gate answers it: a handler cannot replace a reply that is about to begin."""


@dataclass
class Budget:
    """The bytes that all bodies, or all replies, hold together."""

    most: int
    held: int = 0

    def check(self, own: int) -> None:
        """A small transfer always passes, and so does a lone one."""
        if own > STEP and self.held > max(own, self.most):
            raise OverBudgetError("too many bytes are in flight; try again")


class Transfer:
    """Stands in for a request's `receive` and `send`. Afterwards, `close` and `finish` it."""

    def __init__(
        self,
        scope: Scope,
        receive: Receive,
        send: Send,
        budgets: tuple[Budget, Budget],
        timeout: float,
    ) -> None:
        self.status: int | None = None  # once the reply has begun
        self._receive, self._send, self._timeout = receive, send, timeout
        self._bodies, self._replies = budgets
        self._received = self._replied = 0
        self._deadline = asyncio.get_running_loop().time() + timeout
        headers = Headers(scope=scope)
        self._arriving = "transfer-encoding" in headers or headers.get("content-length", "0") != "0"

    def close(self) -> None:
        self._bodies.held -= self._received
        self._replies.held -= self._replied

    async def receive(self) -> Message:
        if not self._arriving:
            return await self._receive()
        try:
            message = await self._next()
        except TimeoutError as error:
            detail = (
                f"less than {STEP // 1024} KiB of the body came in {self._timeout:g} seconds "
                "(STEADYMEAN_CLIENT_TIMEOUT)"
            )
            raise HTTPException(408, detail, {"Connection": "close"}) from error
        size = len(message.get("body", b""))
        if self._received % STEP + size >= STEP:
            self._deadline = asyncio.get_running_loop().time() + self._timeout
        self._received += size
        self._bodies.held += size
        self._bodies.check(self._received)
        return message

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            # Any other reply is short, or reports a change that a refusal would hide.
            if message["status"] == 200:
                self._replied = int(Headers(raw=message["headers"]).get("content-length", 0))
                self._replies.held += self._replied
                self._replies.check(self._replied)
            self.status = message["status"]
            return await self._send(message)
        # In steps, each of which waits for the client. Handed over whole, the reply would sit in
        # the connection's buffer, where nothing counts it.
        body = message.get("body", b"")
        for start in range(0, len(body), STEP):
            await self._send({**message, "body": body[start : start + STEP], "more_body": True})
        return None

    async def finish(self) -> None:
        """End the reply, after discarding what is left of the body, within the timeout.

        Closing amid a body resets the connection, and the client never reads its refusal.
        """
        with suppress(TimeoutError):
            while self._arriving:
                await self._next()
        await self._send({"type": "http.response.body"})

    async def _next(self) -> Message:
        async with asyncio.timeout_at(self._deadline):
            message = await self._receive()
        self._arriving = message.get("more_body", False)
        return message
