import threading
import time
from contextlib import ExitStack, contextmanager
from unittest import mock

import pytest

from tests.live import connect, environment


@contextmanager
def serving(data_dir, clock=time.time, seed=lambda: 0, **settings):
    """A client of a server in a thread of this process, which starts far sooner than a process.

    The server's own objects are at `client.service`. New streams get the library's default seed.
    """
    from app.server import listen, make_server
    from app.settings import Settings
    from app.streams.live import Sources

    with mock.patch.dict("os.environ", environment(), clear=True):
        server = make_server(Settings(data_dir=data_dir, **settings), Sources(clock, seed))
    with listen("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            with connect(url, settings.get("token")) as client:
                client.service = server.config.app.app.state.service
                client.get("/healthz").raise_for_status()
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="session")
def client(tmp_path_factory):
    """One server with default settings, shared: use it with the `stream` fixture."""
    with serving(tmp_path_factory.mktemp("data")) as shared:
        yield shared


@pytest.fixture
def stream(client):
    """The path of a stream that does not exist yet on the shared server."""
    yield "/v1/streams/s"
    for found in client.get("/v1/streams?limit=1000").json()["streams"]:
        client.delete(f"/v1/streams/{found['name']}")


@pytest.fixture
def start(tmp_path):
    """`start(**settings)` gives a client of a server on `tmp_path`; calling it again restarts."""
    with ExitStack() as running:

        def restart(**settings):
            running.close()
            return running.enter_context(serving(tmp_path, **settings))

        restart.stop = running.close
        yield restart
