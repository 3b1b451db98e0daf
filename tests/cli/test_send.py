import re
import signal
from argparse import Namespace

import httpx
import numpy as np
import pytest

from app.commands import client as requests
from app.commands import grouping, send
from app.commands import upload as uploading
from app.streams.live import NAME_PATTERN

FILES = {"1.csv": "t,a,b\nx,1,100\ny,,\nz,3,100\n", "2.jsonl": '{"b":100,"a":2}'}


@pytest.fixture
def upload(run, client, stream):
    return lambda *arguments, files=FILES: run(
        "send", *arguments, "--stream", "s", "--url", client.base_url, files=files
    )


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(requests, "sleep", taken.append)
    return taken


def assert_holds(client, stream, columns, mean, count):
    found = client.get(f"{stream}/estimate").json()
    assert (found.get("columns"), found["count"]) == (columns, count)
    np.testing.assert_allclose(found["mean"], mean, rtol=1e-6)


def test_a_new_stream_gets_the_names(upload, client, stream):
    result = upload(*FILES)
    assert "1.csv, line 3" in result.out
    assert_holds(client, stream, ["a", "b"], [2, 100], 3)
    upload(*FILES)
    assert_holds(client, stream, ["a", "b"], [2, 100], 6)


def test_a_stream_with_settings_alone_gets_the_names(upload, client, stream):
    client.put(stream, json={"epsilon": 0.2})
    upload(*FILES)
    assert_holds(client, stream, ["a", "b"], [2, 100], 3)


@pytest.mark.parametrize("options", [[], ["--columns", "a,b"]])
def test_names_are_matched_to_an_existing_stream(upload, client, stream, options):
    client.put(stream, json={"columns": ["b", "a"]})
    upload(*FILES, *options)
    assert "missing column 'b'" in upload("3.csv", *options, files={"3.csv": "a,c\n1,2\n"}).error
    assert_holds(client, stream, ["b", "a"], [100, 2], 3)


def test_a_refused_file_makes_no_stream(upload, client, stream):
    assert "line 3" in upload("3.csv", files={"3.csv": "a,b\n1,2\n1,2,3\n"}).error
    assert client.get(stream).status_code == 404


def test_lost_replies_and_a_busy_service_count_each_row_once(
    upload, client, stream, pauses, monkeypatch
):
    deliver, posts = httpx.HTTPTransport.handle_request, []

    def unreliable(transport, request):
        posts.extend([request] * (request.method == "POST"))
        if request.method == "POST" and len(posts) == 1:
            return httpx.Response(503, headers={"Retry-After": "7"})
        reply = deliver(transport, request)
        if request.method == "POST" and len(posts) % 2 == 0:
            reply.close()
            raise httpx.ReadError("lost")
        return reply

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", unreliable)
    monkeypatch.setattr(uploading, "BATCH_BYTES", 16)
    assert upload(*FILES).error is None
    assert (pauses[0], len(posts)) == (7, 9)
    assert_holds(client, stream, ["a", "b"], [2, 100], 3)


@pytest.mark.parametrize("made", [False, True])
def test_a_stopped_run_resumes(upload, client, stream, made):
    if made:
        client.put(stream, json={})
    error = upload(*FILES, files=FILES | {"2.jsonl": '{"b":100,"a":2'}).error
    assert "confirmed 2 rows" in error
    assert upload(*FILES, "--resume", error.split()[-1]).error is None
    assert_holds(client, stream, ["a", "b"], [2, 100], 3)


@pytest.mark.parametrize("stop", send.STOPS)
def test_a_run_that_is_told_to_stop_resumes(upload, client, stream, stop, monkeypatch):
    post = uploading.Upload._post

    def stopped(*arguments):
        post(*arguments)
        assert callable(signal.getsignal(stop))  # or it would end the tests
        signal.raise_signal(stop)

    before = signal.signal(stop, signal.SIG_DFL)
    with monkeypatch.context() as patch:
        patch.setattr(uploading.Upload, "_post", stopped)
        error = upload(*FILES).error
    assert signal.signal(stop, before) == signal.SIG_DFL
    assert upload(*FILES, "--resume", error.split()[-1]).error is None
    assert_holds(client, stream, ["a", "b"], [2, 100], 3)


def test_a_wrong_id_sends_nothing(upload, client, stream):
    right = upload(*FILES, files=FILES | {"2.jsonl": "{"}).error.split()[-1]
    other = send._sealed("0" * 16, Namespace(stream="other", group_by=None))
    assert "is not the ID" in upload(*FILES, "--resume", right, "--group-by", "t").error
    for wrong in ("typo", "", right[:-1], right[1:], other):
        assert "is not the ID of a run to 's'" in upload(*FILES, "--resume", wrong).error
    assert_holds(client, stream, ["a", "b"], [2, 100], 2)


def test_a_service_that_is_down_is_named(upload, pauses, monkeypatch):
    def down(transport, request):
        raise httpx.ConnectError("refused")

    with monkeypatch.context() as patch:
        patch.setattr(httpx.HTTPTransport, "handle_request", down)
        assert "cannot reach http://127.0.0.1" in upload("1.csv").error
    assert len(pauses) == requests.FIRST_CONTACT_PAUSES


def test_the_token_and_the_name(run, start, monkeypatch):
    server = start(token="secret")
    command = ("send", "1.csv", "--url", server.base_url, "--stream")
    assert "set STEADYMEAN_TOKEN" in run(*command, "s", files=FILES).error
    monkeypatch.setenv("STEADYMEAN_TOKEN", "secret")
    assert run(*command, "s.1").error is None
    assert all(run(*command, name).error for name in ("s.1?x", ".", "s.1/merge", ""))
    assert_holds(server, "/v1/streams/s.1", ["a", "b"], [2, 100], 2)


def test_missing_marks_reach_new_and_existing_streams(upload, client, stream):
    files = {"1.csv": "a,b\n1,-200\n3,100\n9999,100\n"}
    upload("1.csv", "--missing=-200,9999", files=files)
    assert client.get(stream).json()["settings"]["missing"] == [-200, 9999]
    upload("1.csv", "--missing=7", files={"1.csv": "a,b\n7,100\n"})
    assert_holds(client, stream, ["a", "b"], [2, 100], 4)


def test_each_group_gets_a_stream_and_a_stopped_run_resumes(upload, client, stream):
    client.put(f"{stream}.x", json={"epsilon": 0.2})
    files = {"1.csv": "t,a\nx,1\ny z,10\nx,3\n", "2.csv": "t,a\ny z,20\n,5\nx,2,2\n"}
    command = (*files, "--group-by", "t")
    error = upload(*command, files=files).error
    assert "confirmed 3 rows" in error
    files["2.csv"] = "t,a\ny z,20\n,5\nx,2\n"
    assert "s.x now has 3 rows" in upload(*command, "--resume", error.split()[-1], files=files).out
    assert_holds(client, f"{stream}.x", ["a"], [2], 3)
    assert_holds(client, f"{stream}.y:20z", ["a"], [15], 2)
    assert_holds(client, f"{stream}.::blank", ["a"], [5], 1)


def test_too_many_groups_make_no_stream(upload, client, monkeypatch):
    monkeypatch.setattr(grouping, "MOST_GROUPS", 1)
    assert "more than the limit of 1 values" in upload("1.csv", "--group-by", "t").error
    assert not client.get("/v1/streams").json()["streams"]


def test_no_two_groups_share_a_stream():
    groups = ["a b", "a_b", "a:20b", "a%20b", "a/b", "A b", "~", "", "::blank", "é" * 99, "é" * 98]
    names = {send.stream_name("s", group) for group in groups}
    assert len(names) == len(groups)
    assert all(re.fullmatch(NAME_PATTERN, name) and len(name) <= 66 for name in names)
