"""Who may ask: the Host and Origin checks, and the bearer token."""

import hmac
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Scope

from app.settings import Settings, is_loopback

# These hold no user data, and a browser must load them before it can ask for the token.
OPEN_PATHS = frozenset({"/", "/healthz", "/docs", "/openapi.json", "/favicon.ico"})
OPEN_FOLDERS = ("/static/", "/docs/")


def _hostname(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _check_site(headers: Headers, allowed: frozenset[str]) -> None:
    """Keep out web pages, which can reach loopback through their visitor's browser."""
    host, origin = headers.get("host", ""), headers.get("origin")
    if not (is_loopback(name := _hostname(f"//{host}")) or name in allowed):
        raise HTTPException(403, "foreign Host header; see STEADYMEAN_ALLOWED_HOSTS")
    if origin not in (None, f"http://{host}") and _hostname(origin or "") not in allowed:
        raise HTTPException(403, "foreign Origin header; see STEADYMEAN_ALLOWED_HOSTS")


def _check_token(headers: Headers, token: str) -> None:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(
        given.strip().encode(), token.encode()
    ):
        raise HTTPException(
            401,
            "the token is missing or wrong; send the header 'Authorization: Bearer TOKEN'",
            {"WWW-Authenticate": "Bearer"},
        )


def check_access(scope: Scope, settings: Settings) -> None:
    headers = Headers(scope=scope)
    if is_loopback(settings.host):
        _check_site(headers, settings.allowed_hosts)
    if scope["path"] in OPEN_PATHS or scope["path"].startswith(OPEN_FOLDERS):
        return
    if settings.token is not None:
        _check_token(headers, settings.token.get_secret_value())
    elif not is_loopback(scope["server"][0]):  # bound by another launcher than `steadymean serve`
        raise HTTPException(403, "this is not a loopback address, so set STEADYMEAN_TOKEN")
