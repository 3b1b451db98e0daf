"""Hosts, origins, the token, and what the logs and metrics show."""

import pytest
from prometheus_client.parser import text_string_to_metric_families
from starlette.exceptions import HTTPException

from app.routes.access import check_access
from app.settings import Settings
from streaming_core import StreamingMean

TOKEN = "open-sesame"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Host": "[broken"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:8000", "Origin": "http://localhost:3000"}, 403),
    ],
)
def test_loopback_refuses_foreign_sites(client, headers, status):
    assert client.get("/v1/streams", headers=headers).status_code == status


def test_a_proxys_name_can_be_allowed(start):
    client = start(allowed_hosts="Means.example, b.example")
    site = {"Host": "means.example", "Origin": "https://means.example"}
    assert client.get("/v1/streams", headers=site).status_code == 200
    assert client.get("/v1/streams", headers={"Host": "c.example"}).status_code == 403


def test_the_token_guards_every_route_that_holds_data(start):
    client = start(token=TOKEN, host="192.0.2.1")  # only the policy: the socket is on loopback
    assert client.get("/v1/streams", headers={"Host": "means.example"}).status_code == 200
    del client.headers["Authorization"]
    assert client.get("/healthz").json() == {"status": "ok"}
    for path in ("/docs", "/docs/assets/swagger-ui.css"):
        assert client.get(path).status_code == 200
    assert "https://" not in client.get("/docs").text
    assert client.get("/static/%2e%2e/v1/streams").status_code == 404
    paths = client.get("/openapi.json").json()["paths"]
    del paths["/healthz"]
    for given in (b"Bearer", b"Bearer open", b"Basic " + TOKEN.encode(), b"Bearer \xff", None):
        headers = {"Authorization": given} if given else {}
        for path, methods in paths.items():
            for method in methods:
                reply = client.request(method, path.format(name="s"), headers=headers)
                assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_another_launcher_cannot_expose_a_server_without_a_token():
    scope = {"path": "/v1/streams", "headers": [(b"host", b"localhost")]}
    with pytest.raises(HTTPException, match="STEADYMEAN_TOKEN"):
        check_access(scope | {"server": ("192.0.2.1", 80)}, Settings(host="localhost", token=None))


def test_a_fault_changes_nothing_and_logs_no_rows(client, stream, monkeypatch, caplog):
    def fail(self, rows, columns=None):
        raise RuntimeError(rows)

    client.post(f"{stream}/points", json=[[1]])
    monkeypatch.setattr(StreamingMean, "update", fail)
    reply = client.post(f"{stream}/points", json=[[987654]])
    assert reply.status_code == 500
    assert "RuntimeError" in caplog.text
    assert "987654" not in caplog.text + reply.json()["detail"]
    assert client.get(stream).json()["count"] == 1


def test_metrics_count_rows_and_requests(start):
    client = start()
    for _ in range(2):
        client.post(
            "/v1/streams/s/points", json=[[1], [2], [None]], headers={"Idempotency-Key": "k"}
        )
    client.get("/v1/streams/private/estimate")
    text = client.get("/metrics").text
    found = {
        (sample.name.removeprefix("steadymean_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert (found["rows_accepted_total",], found["rows_skipped_total",]) == (2, 1)
    assert found["streams",] == found["streams_loaded",] == 1
    assert found["request_seconds_count", "add_points", "200"] == 2
    assert found["request_seconds_count", "get_estimate", "404"] == 1
    assert min(found["memory_bytes",], found["disk_bytes",]) > 0
    assert "private" not in text
