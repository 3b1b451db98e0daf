"""Comparing a stream with its past, and with another."""

import numpy as np
import pytest

from tests.live import npy
from tests.service.data import poisoned


def test_recent_periods_are_compared_with_those_before_and_outliers_move_nothing(client, stream):
    client.put(stream, json={"period": "1h"})
    client.post(f"{stream}/points", **npy(poisoned(2000, 3) + np.array([0, 0.5, 0])))
    assert "from before" in client.get(f"{stream}/change?last=1h").json()["detail"]
    client.post(f"{stream}/points?time=0", **npy(poisoned(20_000, 3, seed=1)[::20]))
    moved = client.get(f"{stream}/change?last=1h").json()
    assert moved["p_value"] < 0.001
    assert moved["shifts"] == pytest.approx([0, 0.5, 0], abs=0.2)
    before, after = moved["before"], moved["after"]
    assert (before["count"], after["count"]) == (1000, 2000)
    assert (before["start"], before["end"]) == (0, after["start"])


def test_another_stream_is_matched_by_column_name_and_by_time(client, stream):
    for name, columns, offset in (("s", "ab", [0, 5]), ("t", "ba", [5, 0])):
        path = f"/v1/streams/{name}"
        client.put(path, json={"columns": list(columns), "period": "1h"})
        client.post(f"{path}/points", **npy(poisoned(1000, 2, seed=ord(name)) + offset))
    client.post("/v1/streams/t/points?time=0", **npy(poisoned(1000, 2) + np.array([5, 1])))
    recent = client.get(f"{stream}/change?against=t&last=1h").json()
    assert recent["p_value"] > 0.01
    assert (recent["before"]["stream"], recent["before"]["count"]) == ("t", 1000)
    whole = client.get(f"{stream}/change?against=t").json()
    assert whole["distance"] == pytest.approx(0.5, abs=0.15)
    assert dict(zip(whole["columns"], whole["shifts"], strict=True))["a"] < -0.3


@pytest.mark.parametrize(
    ("query", "status", "cause"),
    [
        ("", 422, "against=NAME"),
        ("last=1h", 409, "no period"),
        ("against=absent", 404, "'absent'"),
        ("against=empty", 409, "'empty' has no rows"),
        ("against=wide", 409, "3 and 2 columns"),
    ],
)
def test_what_cannot_be_compared_is_named(client, stream, query, status, cause):
    client.post(f"{stream}/points", json=[[1, 2]])
    client.post("/v1/streams/wide/points", json=[[1, 2, 3]])
    client.put("/v1/streams/empty")
    reply = client.get(f"{stream}/change?{query}")
    assert reply.status_code == status
    assert cause in reply.json()["detail"]
