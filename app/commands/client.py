"""Requests to one stream of a running service, retried while that may help."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import sleep
from typing import Any
from urllib.parse import quote

import httpx

from app.settings import is_loopback

PAUSES = (0.2, 0.5, 1, 2, 4, 8, 16)  # seconds before each retry: enough to sit out a restart
FIRST_CONTACT_PAUSES = 2  # a service that never answered is more likely not running
LONGEST_PAUSE = 60
TIMEOUT = httpx.Timeout(120, connect=10)
RETRIED = (408, 429, 502, 503, 504)
DETAIL_CHARACTERS = 500


class RefusedError(ValueError):
    def __init__(self, reply: httpx.Response) -> None:
        self.status = reply.status_code
        try:
            detail = str(reply.json()["detail"])[:DETAIL_CHARACTERS]
        except (ValueError, KeyError, TypeError):
            detail = "is this the address of a steadymean service?"
        hint = "; set STEADYMEAN_TOKEN to the service's token" if self.status == 401 else ""
        super().__init__(f"the service answered {self.status}: {detail}{hint}")


class StreamClient:
    def __init__(self, http: httpx.Client, name: str) -> None:
        self._http = http
        self._path = "/v1/streams/" + quote(name, safe="").replace(".", "%2E")
        self._reached = False

    def request(self, method: str, suffix: str = "", **options: Any) -> dict[str, Any]:
        """The reply's JSON. Only for requests that are safe to repeat."""
        pauses = list(PAUSES if self._reached else PAUSES[:FIRST_CONTACT_PAUSES])
        while True:
            asked = 0
            try:
                reply = self._http.request(method, self._path + suffix, **options)
            except httpx.RequestError as error:
                url = self._http.base_url.copy_with(userinfo=b"")
                fault: Exception = OSError(f"cannot reach {url}: {error or 'no answer in time'}")
            else:
                self._reached = True
                if reply.is_success and "json" in reply.headers.get("content-type", ""):
                    return dict(reply.json())
                fault = RefusedError(reply)
                if reply.status_code not in RETRIED:
                    raise fault
                if (after := reply.headers.get("retry-after", "")).isdecimal():
                    asked = min(int(after), LONGEST_PAUSE)
            if not pauses:
                raise fault
            pause = max(pauses.pop(0), asked)
            if pause >= 1:
                print(f"retrying in {pause} s", file=sys.stderr)
            sleep(pause)


@contextmanager
def connect(url: str) -> Iterator[httpx.Client]:
    try:
        address = httpx.URL(url if "://" in url else f"http://{url}")
    except httpx.InvalidURL as error:
        raise ValueError(f"--url is not valid: {error}") from error
    token = os.environ.get("STEADYMEAN_TOKEN", "").strip()
    if not (token.isascii() and token.isprintable()):
        raise ValueError("STEADYMEAN_TOKEN must be printable ASCII")
    with httpx.Client(
        base_url=address,
        headers={"Authorization": f"Bearer {token}"} if token else None,
        timeout=TIMEOUT,
        trust_env=not is_loopback(address.host),  # a proxy has no business with local rows
    ) as http:
        yield http
