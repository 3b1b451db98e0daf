"""Posting rows, reading the estimate, and scoring."""

import gzip
import io
from unittest import mock

import numpy as np
import pytest

from app import history
from app.readers import MEDIA_TYPES
from app.streams import polling
from streaming_core import StreamingMean
from tests.live import npy
from tests.service.data import poisoned

JSON, NPY = "application/json", "application/x-npy"


def npy_header(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue()


BAD_BODIES = {
    "empty": (JSON, b""),
    "cut off": (JSON, b"[[1, 2], [3"),
    "ragged": (JSON, b"[[1, 2], [3]]"),
    "strings": (JSON, b'[["%s", "b"]]' % (b"a" * 100_000)),
    "booleans": (JSON, b"[[true, false]]"),
    "deep": (JSON, b"[" * 100_000 + b"]" * 100_000),
    "not text": (JSON, b"\xff\xfe\xfd"),
    "truncated npy": (NPY, npy(np.ones((4, 2)))["content"][:-5]),
    "object npy": (NPY, npy(np.array([[1, None]]))["content"]),
    "complex npy": (NPY, npy(np.ones((4, 2), complex))["content"]),
    "3-d npy": (NPY, npy(np.ones((2, 2, 2)))["content"]),
    "boasting npy": (NPY, npy_header((10**12, 2))),
    "wide empty npy": (NPY, npy_header((0, 10**12))),
}


def test_the_estimate_is_the_librarys_and_outliers_have_not_moved_it(client, stream):
    rows, twin = poisoned(6000, 16), StreamingMean()
    twin.update(rows)
    for index, batch in enumerate(np.array_split(rows, 6)):
        body = {"json": {"points": batch.tolist()}} if index % 2 else npy(batch)
        reply = client.post(f"{stream}/points", **body)
        assert reply.json() == {"accepted": 1000, "skipped": 0, "count": 1000 * (index + 1)}
    found, expected = client.get(f"{stream}/estimate").json(), vars(twin.estimate())
    assert found.items() <= (expected | {"mean": expected["mean"].tolist()}).items()
    assert set(expected) - set(found) == {"columns", "dead_columns", "spread", "counts"}
    assert np.linalg.norm(found["mean"]) < 0.2 < 5 < np.linalg.norm(rows.mean(axis=0))
    binary = client.get(f"{stream}/estimate", headers={"Accept": NPY})
    assert np.load(io.BytesIO(binary.content)).tolist() == found["mean"]


@pytest.mark.parametrize(
    ("accept", "kind"),
    [
        (f"{NPY};q=0", JSON),
        (f"{NPY}; Q=0.000, */*", JSON),
        (f"{NPY};q=0.5, {JSON}", JSON),
        (f"{NPY};q=0.5, application/*;q=0.6", JSON),
        (f"{NPY}-other", JSON),
        (f"{NPY};q=0.5, {JSON};q=0.4, */*", NPY),
        (f"{JSON}, {NPY}", NPY),
    ],
)
def test_the_accept_header_is_ranked(client, stream, accept, kind):
    client.post(f"{stream}/points", json=[[1]])
    reply = client.get(f"{stream}/estimate", headers={"Accept": accept})
    assert reply.headers["Content-Type"] == kind


def test_only_large_writes_to_a_polled_stream_prepare_its_estimate(start, monkeypatch):
    monkeypatch.setattr(history, "INTERVAL", 1000)
    monkeypatch.setattr(polling, "WINDOW", 1000)
    client, stream, real = start(), "/v1/streams/s", StreamingMean.estimate

    def prepares(count):
        with mock.patch.object(StreamingMean, "estimate", autospec=True, side_effect=real) as spy:
            client.post(f"{stream}/points", **npy(poisoned(count, 8))).raise_for_status()
        return any(call.args[0].dim == 8 for call in spy.call_args_list)

    assert not prepares(4000)
    client.get(f"{stream}/estimate")
    assert not prepares(4000)
    client.get(f"{stream}/estimate")
    assert not prepares(1)
    assert prepares(20_000)
    assert client.get(f"{stream}/estimate").json()["count"] == 28_001


def test_a_stream_without_rows_has_no_mean(client, stream):
    assert client.post(f"{stream}/points", json=[]).json()["count"] == 0
    found = client.get(f"{stream}/estimate").json()
    assert (found["mean"], found["status"]) == (None, "empty")
    assert client.get(f"{stream}/estimate", headers={"Accept": NPY}).status_code == 409
    assert client.post(f"{stream}/scores", json=[[1]]).status_code == 409
    assert client.get(f"{stream}/insight").json()["differences"] == []
    assert client.get(f"{stream}/history").json() == {"points": []}


@pytest.mark.parametrize("missing", ["null", "NaN", "1e999", "-Infinity"])
def test_a_row_with_no_value_is_skipped_and_named(client, stream, missing):
    body = f"[[1, 2], [null, {missing}]]"
    reply = client.post(f"{stream}/points", content=body, headers={"Content-Type": JSON}).json()
    assert reply == {"accepted": 1, "skipped": 1, "count": 1, "first_skipped": "row 2"}


def test_extreme_numbers_can_be_read_back(client, stream):
    client.post(f"{stream}/points", json=[[1.7e308, -1.7e308], [1, 5e-324], [1.7e308, 0]] * 4)
    views = "estimate", "insight", "history", "snapshot", "findings", "metrics", "change?against=s"
    for view in ("", "/columns?sort=gap&format=csv", *(f"/{view}" for view in views)):
        assert client.get(stream + view).status_code == 200
    assert client.post(f"{stream}/scores", json=[[-1.7e308, 1.7e308]]).json()["scores"][0] > 0


def test_columns_are_matched_by_name(client, stream):
    first = client.post(f"{stream}/points", json=[{"a": 1, "host": "x", "b": 100}])
    assert first.json()["left_out"] == ["host"]
    client.post(f"{stream}/points", json=[{"b": 100, "a": 1}])
    client.post(f"{stream}/points", content="b;a\n100;1\n", headers={"Content-Type": "text/csv"})
    client.post(f"{stream}/points", json=[{"a": 1}])
    refused = client.post(f"{stream}/points", json=[{"a": 1, "b": 2, "c": 3}])
    assert "unknown column 'c'" in refused.json()["detail"]
    found = client.get(f"{stream}/estimate").json()
    assert (found["columns"], found["mean"], found["count"]) == (["a", "b"], [1, 100], 4)


def test_the_columns_setting_passes_over_a_blank_column(client, stream):
    table = {"content": "a,b,c\n1,,3\n1,,3\n", "headers": {"Content-Type": "text/csv"}}
    client.put(stream, json={"columns": ["c", "a"]})
    assert client.post(f"{stream}/points", **table).json()["accepted"] == 2
    assert client.get(f"{stream}/estimate").json()["mean"] == [3, 1]


@pytest.mark.parametrize(("kind", "body"), BAD_BODIES.values(), ids=BAD_BODIES)
def test_a_bad_body_gets_a_short_refusal_and_changes_nothing(client, stream, kind, body):
    client.post(f"{stream}/points", json=[[1, 2]])
    before = client.get("/v1/streams").json()
    for path in (f"{stream}/points", f"{stream}/scores", "/v1/streams/new/points"):
        reply = client.post(path, content=body, headers={"Content-Type": kind})
        assert reply.status_code in (413, 422)
        assert 10 < len(reply.json()["detail"]) < 700
    assert client.get("/v1/streams").json() == before


def test_a_wrong_dimension_is_named(client, stream):
    client.post(f"{stream}/points", json=[[1, 2]])
    reply = client.post(f"{stream}/points", json=[[1, 2, 3]])
    assert reply.status_code == 422
    assert reply.json()["detail"] == "rows have 3 columns, but the stream has 2"


@pytest.mark.parametrize("headers", [{}, {"Content-Type": "application/x-www-form-urlencoded"}])
def test_an_unknown_content_type_is_told_the_accepted_ones(client, stream, headers):
    reply = client.post(f"{stream}/points", content=b"[[1]]", headers=headers)
    assert reply.status_code == 415
    assert all(kind in reply.json()["detail"] for kind in MEDIA_TYPES)


@pytest.mark.parametrize(
    ("encoding", "body", "status"),
    [
        ("GZIP", gzip.compress(b"[[1],") + gzip.compress(b"[2]]"), 200),
        ("gzip", gzip.compress(b"[[1], [2]]")[:-3], 400),
        ("gzip", b"[[1], [2]]", 400),
        ("br", b"[[1], [2]]", 415),
    ],
    ids=["whole", "cut off", "plain", "brotli"],
)
def test_gzip(client, stream, encoding, body, status):
    headers = {"Content-Type": JSON, "Content-Encoding": encoding}
    reply = client.post(f"{stream}/points", content=body, headers=headers)
    assert (reply.status_code, reply.json().get("count")) == (status, 2 if status == 200 else None)


def test_scores_rank_rows_without_taking_them_in(client, stream):
    client.post(f"{stream}/points", **npy(poisoned(6000, 4)))
    rows = [[0] * 4, [100] * 4, [0, 0, None, 0], [None] * 4]
    reply = client.post(f"{stream}/scores", json=rows).json()
    usual, far, holed, blank = reply["scores"]
    assert max(usual, holed) < far
    assert blank is None
    assert reply["weights"] == pytest.approx([1, 0, 1, 0], abs=0.01)
    assert client.get(stream).json()["count"] == 6000


def test_insight_leads_with_the_largest_gap_in_units_of_spread(client, stream):
    rows = np.random.default_rng(0).normal(size=(4000, 50))
    rows[:, 0] *= 1000
    rows[:, 1] = 0.1
    rows[::20, 7] = 500
    client.post(f"{stream}/points", **npy(rows))
    found = client.get(f"{stream}/insight?limit=3").json()
    first, *others = found["differences"]
    assert (first["index"], len(others)) == (7, 2)
    assert first["plain"] == pytest.approx(rows[:, 7].mean(), rel=1e-4)
    assert first["gap"] == pytest.approx(25, rel=0.3)
    assert found["outlier_fraction"] == pytest.approx(0.05, abs=0.01)
    assert len(found["points"]) == len(found["weights"]) > 0


def test_insight_is_small_for_a_wide_stream(client, stream):
    client.post(f"{stream}/points", **npy(poisoned(3, 100_000).astype(np.float32)))
    reply = client.get(f"{stream}/insight")
    assert reply.json()["dimension"] == 100_000
    assert len(reply.content) < 20_000
