"""Request bodies: received within a limit, unpacked, and known again by their Idempotency-Key."""

import gzip
import io
import zlib
from typing import NamedTuple

from fastapi import Request
from starlette.exceptions import HTTPException
from xxhash import xxh3_128, xxh3_128_digest

from app.openapi import LONGEST_KEY
from app.streams.store import Fingerprint

HEAVY = 256 * 1024  # bytes: a smaller body is read within milliseconds, in any format
GZIP_RATIO = 1032  # the most that a byte can unpack to
UNPACK_STEP = 2**20


def _too_large(limit: int) -> HTTPException:
    return HTTPException(
        413, f"the body is past the limit of {limit:,} bytes (STEADYMEAN_MAX_BODY)"
    )


class Body(NamedTuple):
    sent: bytes
    zipped: bool
    limit: int

    @property
    def heavy(self) -> bool:
        return len(self.sent) * (GZIP_RATIO if self.zipped else 1) > HEAVY

    def unpack(self) -> bytes:
        """Blocks, so call it off the event loop."""
        if not self.zipped:
            return self.sent
        unpacked = io.BytesIO()
        try:
            with gzip.open(io.BytesIO(self.sent)) as file:
                while unpacked.write(file.read(UNPACK_STEP)):
                    if unpacked.tell() > self.limit:
                        raise _too_large(self.limit)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise HTTPException(400, "the body is not valid gzip, or is cut off") from error
        return unpacked.getvalue()


async def receive(request: Request, limit: int, gzip_limit: int | None = None) -> Body:
    encoding = request.headers.get("content-encoding", "").lower()
    if encoding not in ("", "identity", "gzip", "x-gzip"):
        raise HTTPException(415, "the only Content-Encoding accepted is gzip")
    if int(request.headers.get("content-length", 0)) > limit:
        raise _too_large(limit)
    chunks, size = [], 0
    async for chunk in request.stream():
        chunks.append(chunk)
        if (size := size + len(chunk)) > limit:
            raise _too_large(limit)
    return Body(b"".join(chunks), encoding.endswith("gzip"), gzip_limit or limit)


def fingerprint(
    request: Request, action: str, time: float | None, data: bytes
) -> Fingerprint | None:
    if (key := request.headers.get("idempotency-key")) is None:
        return None
    if not 1 <= len(key) <= LONGEST_KEY:
        raise HTTPException(422, f"an Idempotency-Key has from 1 to {LONGEST_KEY} characters")
    content = xxh3_128((action if time is None else f"{action} at {time!r}:").encode())
    content.update(data)
    return Fingerprint(xxh3_128_digest(key.encode()), content.digest())
