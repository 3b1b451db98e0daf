"""Runs the service in this process."""

import ctypes
import logging
import os
import platform
import signal
import socket
import sys
import threading
from pathlib import Path
from typing import Any

import uvicorn
from pydantic import ValidationError

from app.connections import Connections
from app.errors import StartupError, log
from app.main import create_app
from app.settings import MIB, Settings
from app.streams.live import Sources
from app.warmup import warm_up

GRACE = 20  # seconds that requests in flight get to finish after SIGTERM
SWITCH_INTERVAL = 0.001  # seconds: a read waits for the GIL several times, by default 5 ms each
LONGEST_HEAD = 64 * 1024  # bytes of request line and headers: common proxies allow less

# By default glibc hands each batch's buffers back to the kernel, and faulting them in again costs
# a fifth of a large request. One arena keeps what it holds back from multiplying by the threads.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # from malloc.h
ALLOCATOR = {M_TRIM_THRESHOLD: 64 * MIB, M_MMAP_THRESHOLD: 16 * MIB, M_ARENA_MAX: 1}


def _read_settings(**given: Any) -> Settings:
    if (workers := os.environ.get("WEB_CONCURRENCY") or "1") != "1":
        raise StartupError(
            f"WEB_CONCURRENCY is {workers!r}, but streams live in one worker; unset it"
        )
    try:
        return Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        setting = "".join(f"STEADYMEAN_{str(part).upper()}: " for part in first["loc"][:1])
        raise StartupError(setting + first["msg"].removeprefix("Value error, ")) from None


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise StartupError(f"cannot listen on {host} port {port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def make_server(settings: Settings, sources: Sources | None = None) -> uvicorn.Server:
    connections = Connections(create_app(settings, sources), settings)
    config = uvicorn.Config(
        connections,
        lifespan="on",
        http=connections.protocol(),
        h11_max_incomplete_event_size=LONGEST_HEAD,
        ws="none",
        log_config=None,
        log_level="error",  # it warns of every request that offers an upgrade
        access_log=False,  # a URL may hold whatever a client pasted into it
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=GRACE,
    )
    return uvicorn.Server(config)


def _own_the_process() -> None:
    sys.setswitchinterval(SWITCH_INTERVAL)
    if platform.libc_ver()[0] == "glibc":
        for option, value in ALLOCATOR.items():
            ctypes.CDLL(None).mallopt(option, value)
    if threading.current_thread() is threading.main_thread():
        # uvicorn shuts down on these, then raises them again; a requested stop is no failure.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: sys.exit(0))


def serve(host: str | None = None, port: int | None = None, data_dir: Path | None = None) -> None:
    """Serve until SIGINT or SIGTERM. None means the STEADYMEAN_* variable, or its default."""
    try:
        settings = _read_settings(host=host, port=port, data_dir=data_dir)
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        log.setLevel(logging.INFO)
        warm_up()  # before the port opens, so that a server that answers is ready
        with listen(settings.host, settings.port) as listener:
            server = make_server(settings)
            _own_the_process()
            shown = f"[{settings.host}]" if ":" in settings.host else settings.host
            address = f"http://{shown}:{listener.getsockname()[1]}"
            log.info("serving on %s with data in %s", address, settings.data_dir.resolve())
            server.run([listener])
    except StartupError as error:
        raise SystemExit(f"steadymean cannot start: {error}") from None
