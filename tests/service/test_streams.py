"""Making, listing, describing and deleting streams."""

import pytest

from app.streams.live import Sources
from streaming_core import StreamingMean


def test_a_stream_is_made_with_its_settings(client, stream):
    settings = {"epsilon": 0.2, "scale": [1, 2], "half_life": 500, "seed": 3, "columns": ["a", "b"]}
    made = client.put(stream, json=settings)
    assert made.status_code == 201
    described = client.get(stream).json()
    assert described == made.json()
    assert client.put(stream, json=settings).status_code == 200
    del settings["seed"]
    assert described["settings"] == settings | {"missing": [], "period": None, "periods_kept": None}
    assert client.put(stream, json=described["settings"]).status_code == 200
    assert (described["name"], described["dimension"], described["count"]) == ("s", 2, 0)


def test_each_new_stream_gets_a_secret_seed(start):
    client = start(seed=Sources().seed)
    replies = [
        client.post("/v1/streams/a/points", json=[[1]]),
        client.put("/v1/streams/b"),
        client.put("/v1/streams/c", json={"seed": None, "period": "1h"}),
        client.put("/v1/streams/told", json={"seed": 123456789012}),
    ]
    snapshots = [client.get(f"/v1/streams/{name}/snapshot") for name in ("a", "b", "c", "told")]
    seeds = {StreamingMean.from_bytes(reply.content).settings.seed for reply in snapshots}
    assert len(seeds) == 4
    assert 123456789012 in seeds
    replies += [client.put(f"/v1/streams/{name}") for name in ("a", "b", "told")]
    assert [reply.status_code for reply in replies[-3:]] == [200] * 3
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        if "get" in methods and not path.endswith("/snapshot"):
            replies += [client.get(path.format(name=name)) for name in ("a", "c", "told")]
    replies.append(client.put("/v1/streams/a", json={"seed": 0}))
    assert replies[-1].status_code == 409
    assert not [seed for seed in seeds for reply in replies if str(seed) in reply.text]


def test_the_same_settings_again_succeed_and_keep_the_rows(client, stream):
    client.post(f"{stream}/points", json=[{"a": 1}])
    for body in (b"", b"{}", b'{"epsilon": 0.1, "columns": ["a"]}'):
        again = client.put(stream, content=body)
        assert (again.status_code, again.json()["count"]) == (200, 1)


@pytest.mark.parametrize(
    "other",
    [
        {"epsilon": 0.2},
        {"scale": 1},
        {"half_life": 9},
        {"seed": 1},
        {"columns": ["a"]},
        {"period": "1h"},
    ],
)
def test_other_settings_conflict_by_name(client, stream, other):
    client.put(stream)
    reply = client.put(stream, json=other)
    assert reply.status_code == 409
    assert next(iter(other)) in reply.json()["detail"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"epsilon": 0.5}', "epsilon"),
        (b'{"epsilon": "0.1"}', "epsilon"),
        (b'{"epsilom": 0.1}', "epsilom"),
        (b'{"scale": [1, -1]}', "scale"),
        (b'{"scale": 1e999}', "scale"),
        (b'{"scale": [1], "columns": ["a", "b"]}', "scale"),
        (b'{"half_life": true}', "half_life"),
        (b'{"half_life": 1e308}', "half_life"),
        (b'{"seed": -1}', "seed"),
        (b'{"period": "0h"}', "period must be"),
        (b'{"period": "1 hour"}', "period must be"),
        (b'{"period": "1h", "periods_kept": 10001}', "periods_kept"),
        (b'{"periods_kept": 5}', "needs a period"),
        (b'{"period": "1h", "half_life": 9}', "not both"),
        (b'{"columns": ["a", "a"]}', "repeated"),
        (b'{"columns": []}', "columns"),
        (b'{"columns": ["%s"]}' % (b"a" * 300), "name"),
        (b'{"columns": ["\xff"]}', "not valid"),
        (b'{"%s": 1}' % (b"a" * 100_000), "unknown field"),
        (b"[" * 100_000, "not valid"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_settings_are_refused_by_name(client, stream, body, cause):
    reply = client.put(stream, content=body)
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]
    assert len(reply.content) < 1000
    assert client.get(stream).status_code == 404


@pytest.mark.parametrize("name", ["a%20b", ".hidden", "%3Cb%3E", "a%0A", "a%00", "%FF", "x" * 129])
def test_bad_names_are_refused(client, name):
    assert client.put(f"/v1/streams/{name}").status_code == 422
    assert client.post(f"/v1/streams/{name}/points", json=[[1]]).status_code == 422
    assert client.get(f"/v1/streams/{name}").status_code == 404


def test_unknown_and_repeated_query_parameters_are_refused(client, stream):
    client.post(f"{stream}/points", json=[[1]])
    paths = client.get("/openapi.json").json()["paths"]
    for path in filter(lambda path: path.startswith("/v1"), paths):
        for method in paths[path]:
            reply = client.request(method, path.format(name="s") + "?window=1h", json=[[1]])
            assert reply.status_code == 422
            assert "unknown query parameter 'window'" in reply.json()["detail"]
    assert "takes after, limit" in client.get("/v1/streams?name=s").json()["detail"]
    assert "more than once" in client.get("/v1/streams?limit=1&limit=2").json()["detail"]
    assert client.get(stream).json()["count"] == 1


def test_a_slash_in_a_name_is_explained(client):
    reply = client.post("/v1/streams/a/b/points", json=[[1]])
    assert reply.status_code == 404
    assert "a / in the stream's name" in reply.json()["detail"]


def test_pages_list_every_stream_once(client, stream):
    names = [f"n{index}" for index in range(6)]
    for width, name in reversed(list(enumerate(names, 1))):
        client.post(f"/v1/streams/{name}/points", json=[[0] * width] * 2)
    first = client.get("/v1/streams?limit=3").json()
    second = client.get("/v1/streams", params={"limit": 3, "after": first["next"]}).json()
    listed = [(s["name"], s["dimension"], s["count"]) for s in first["streams"] + second["streams"]]
    assert listed == [(name, width, 2) for width, name in enumerate(names, 1)]
    assert (second["next"], second["total"]) == (None, 6)
    assert "limit" in client.get("/v1/streams?limit=0").json()["detail"]


def test_a_deleted_stream_starts_afresh(client, stream):
    key = {"Idempotency-Key": "k"}
    client.post(f"{stream}/points", json=[[1, 2]], headers=key)
    assert client.delete(stream).status_code == 204
    for view in ("", "/estimate", "/insight", "/history", "/snapshot"):
        assert client.get(stream + view).json() == {"detail": "no stream is named 's'"}
    assert client.delete(stream).status_code == 404
    assert client.post(f"{stream}/points", json=[[5]], headers=key).json()["count"] == 1


def test_the_list_is_searched_by_any_part_of_a_name_in_any_case(client, stream):
    for name in ("eu.Tenant_1", "eu.tenant-2", "us.tenant_3"):
        client.put(f"/v1/streams/{name}")
    first = client.get("/v1/streams?search=TENANT_&limit=1").json()
    rest = client.get(f"/v1/streams?search=TENANT_&after={first['next']}").json()
    found = [entry["name"] for entry in first["streams"] + rest["streams"]]
    assert found == ["eu.Tenant_1", "us.tenant_3"]
