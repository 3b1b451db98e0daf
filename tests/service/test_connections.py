"""Clients that are slow, that stall, or that speak HTTP in their own way."""

import json
import socket
import time
import urllib.error
import urllib.request
from contextlib import ExitStack, suppress

import pytest

from app.routes.transfers import STEP
from app.server import LONGEST_HEAD

POINTS = "/v1/streams/s/points"
JSON = {"Content-Type": "application/json"}
H2C = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}
TIMEOUT = 0.3


def dial(client, sent=b""):
    connection = socket.socket()
    connection.settimeout(30)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, STEP)
    connection.connect((client.base_url.host, client.base_url.port))
    connection.sendall(sent)
    return connection


def announce_post(client, length):
    """A connection whose next reply is a refusal, or 100 once the server awaits the body."""
    head = f"POST {POINTS} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n"
    more = "Content-Type: application/json\r\nExpect: 100-continue\r\n\r\n"
    return dial(client, (head + more).encode())


def begin_post(client, length):
    connection = announce_post(client, length)
    assert connection.recv(100).startswith(b"HTTP/1.1 100")
    return connection


def until(status, ask):
    deadline = time.monotonic() + 30
    while (reply := ask()).status_code != status:
        assert time.monotonic() < deadline
    return reply


def trickle(connection):
    """Send a byte now and then until the server answers or hangs up; return its first bytes."""
    connection.settimeout(TIMEOUT / 10)
    for _ in range(1000):
        try:
            connection.sendall(b" ")
            return connection.recv(100)
        except ConnectionError:
            return b""
        except TimeoutError:
            pass
    raise AssertionError("the server is still waiting")


def test_an_offer_of_http_2_is_declined_and_the_body_is_kept(client, stream, caplog):
    made = client.put(stream, json={"epsilon": 0.2}, headers=H2C)
    assert made.json()["settings"]["epsilon"] == 0.2
    for content in (b"1,2\n3,4\n", iter([b"1,2\n", b"3,4\n"])):
        reply = client.post(POINTS, content=content, headers=H2C | {"Content-Type": "text/csv"})
        assert (reply.http_version, reply.json()["accepted"]) == ("HTTP/1.1", 2)
    assert not caplog.text


@pytest.mark.parametrize(
    ("headers", "status"), [({}, 413), ({"Origin": "null"}, 403), ({"Content-Encoding": "br"}, 415)]
)
def test_a_client_that_reads_only_after_sending_gets_its_refusal(client, headers, status):
    body = bytes(client.service.settings.max_body + 1)
    request = urllib.request.Request(f"{client.base_url}{POINTS}", body, JSON | headers)
    with pytest.raises(urllib.error.HTTPError) as refusal:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30)
    with refusal.value as reply:
        assert (reply.status, list(json.load(reply))) == (status, ["detail"])


def test_a_body_announced_as_too_large_is_refused_before_it_is_sent(client):
    with announce_post(client, 10**12) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_endless_headers_are_cut_off(client):
    head = b"GET /healthz HTTP/1.1\r\nCookie: ".ljust(LONGEST_HEAD + 1, b"a")
    with dial(client, head) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


def test_trickled_headers_and_bodies_are_given_up(start):
    client = start(client_timeout=TIMEOUT)
    with dial(client, b"GET /healthz HTTP/1.1\r\nCookie: ") as connection:
        assert trickle(connection) == b""
    with begin_post(client, 10_000) as connection:
        assert trickle(connection).startswith(b"HTTP/1.1 408")


def test_a_steady_body_may_take_longer_than_the_timeout(start):
    def body():
        yield b"[[1]]"
        for _ in range(14):
            time.sleep(0.05)
            yield b" " * STEP

    assert start(client_timeout=0.6).post(POINTS, content=body(), headers=JSON).status_code == 200


def test_stalled_uploads_hold_up_only_large_ones(start):
    client, large = start(max_in_flight=2, max_body=2 * STEP), b"[[1]]".ljust(2 * STEP)
    with ExitStack() as stalled:
        for _ in range(4):
            stalled.enter_context(begin_post(client, len(large))).sendall(large[:-1])
        for _ in range(3):
            client.get("/healthz")  # by these replies, the server has read those bytes
        refused = until(503, lambda: client.post(POINTS, content=large, headers=JSON))
        assert refused.headers["Retry-After"] == "1"
        assert client.post(POINTS, json=[[1]]).status_code == 200
    until(200, lambda: client.post(POINTS, content=large, headers=JSON))


def test_unread_replies_are_bounded_in_bytes_and_in_time(start):
    names = [f"{index:0250}" for index in range(40_000)]  # more than the kernel will buffer
    start().put("/v1/streams/s", json={"columns": names}).raise_for_status()
    client = start(max_body="12MB", client_timeout=1)
    with dial(client, b"GET /v1/streams/s HTTP/1.1\r\nHost: localhost\r\n\r\n") as unread:
        assert unread.recv(12) == b"HTTP/1.1 200"
        assert "bytes are in flight" in client.get("/v1/streams/s").json()["detail"]
        assert client.get("/v1/streams").status_code == 200
        whole = until(200, lambda: client.get("/v1/streams/s"))
        with suppress(ConnectionError), unread.makefile("rb") as rest:
            assert len(rest.read()) < len(whole.content)


def test_past_the_limit_the_quietest_connection_makes_room(start):
    client = start(max_connections=3, client_timeout=1000)
    with begin_post(client, 9) as active, begin_post(client, 9) as quiet:
        active.sendall(b"[[1]]")
        client.get("/healthz")
        with begin_post(client, 9):
            assert trickle(quiet) == b""
            assert trickle(active).startswith(b"HTTP/1.1 200")
