"""A stream column by column, and the cells that hold no reading."""

import csv
import io
import subprocess
import sys

import numpy as np
import pytest

from tests.live import npy
from tests.service.data import poisoned


def columns(client, stream, **query):
    return client.get(f"{stream}/columns", params=query).raise_for_status().json()


def test_each_column_is_told_from_its_own_readings(client, stream):
    rows = np.random.default_rng(0).normal([10, 20, 30, 0], [1, 2, 3, 1], (2000, 4))
    rows[::4, 0], rows[::20, 1], rows[:, 3] = np.nan, -999, np.nan
    assert client.post(f"{stream}/points", **npy(rows)).json()["accepted"] == 2000
    holes, coded, whole, blank = columns(client, stream)["columns"]
    for found, share in ((holes, 0.25), (coded, 0.05), (whole, 0)):
        cells = rows[:, found["index"]]
        sound = cells[cells > -999]
        expected = {
            "mean": sound.mean(),
            "plain_mean": np.nanmean(cells),
            "gap": (np.nanmean(cells) - sound.mean()) / sound.std(),
            "spread": sound.std(),
            "standard_error": sound.std(ddof=1) / len(sound) ** 0.5,
            "count": len(sound),
            "missing": share,
        }
        assert {name: found[name] for name in expected} == pytest.approx(expected, 0.01, 0.002)
    assert (blank["mean"], blank["standard_error"], blank["missing"]) == (None, None, 1)
    assert client.get(f"{stream}/estimate").json()["mean"][3] is None
    assert columns(client, stream, sort="mean")["columns"][-1] == blank
    assert columns(client, stream, sort="-mean")["columns"][-1] == blank
    assert columns(client, stream, sort="-gap")["columns"][0] == coded
    assert columns(client, stream, search="column 3")["columns"] == [whole]


def test_columns_are_searched_sorted_and_paged(client, stream):
    def names(**query):
        page = columns(client, stream, **query)
        return [column["name"] for column in page["columns"]], page["next"], page["total"]

    client.put(stream, json={"columns": ["Rx.b", "rx.A", "cpu", "tx.c"]})
    assert names() == ([], None, 0)
    client.post(f"{stream}/points", json=[[3, 4, 1, 2]])
    assert names(limit=3) == (["Rx.b", "rx.A", "cpu"], 3, 4)
    assert names(offset=3) == (["tx.c"], None, 4)
    assert names(sort="name") == (["cpu", "rx.A", "Rx.b", "tx.c"], None, 4)
    assert names(search="X.", sort="-mean", limit=2) == (["rx.A", "Rx.b"], 2, 3)
    assert names(search="%") == ([], None, 0)
    assert client.get(f"{stream}/columns?sort=size").status_code == 422


def test_the_download_has_every_column_and_names_stay_text(client, stream):
    hostile = ["=1+1", "+1", "-1", "@a", "\t=1", " =1"]
    plain = ['a,"b"\nc', "a;=1", *(f"c{index}" for index in range(150))]
    client.put(stream, json={"columns": hostile + plain}).raise_for_status()
    client.post(f"{stream}/points", json=[[-1.5] * 157 + [None]])
    text = client.get(f"{stream}/columns?format=csv").text
    table = list(csv.DictReader(io.StringIO(text)))
    assert [row["name"] for row in table] == [f"'{name}" for name in hostile] + plain
    assert (table[0]["mean"], table[-1]["mean"]) == ("-1.5", "")
    assert '"a;=1"' in text


def test_declared_values_are_no_readings_in_any_period_or_after_a_restart(start):
    client, path, settings = start(), "/v1/streams/s", {"missing": [9999, -200], "period": "1h"}
    assert client.put(path, json=settings).json()["settings"]["missing"] == [-200, 9999]
    assert client.put(path, json=settings).status_code == 200
    assert "another missing" in client.put(path, json={"period": "1h"}).json()["detail"]
    client.post(f"{path}/points?time=0", json=[[1, -200]])
    reply = client.post(f"{path}/points", json=[[3, 9999], [-200, -200], [-200, 8]]).json()
    assert reply == {"accepted": 2, "skipped": 1, "count": 3, "first_skipped": "row 2"}
    client = start()
    assert client.get(f"{path}/estimate").json()["mean"] == [2, 8]
    assert [column["mean"] for column in columns(client, path, last="1h")["columns"]] == [3, 8]
    page = client.get(f"{path}/periods?column=1").json()
    assert [period["mean"] for period in page["periods"]] == [[None], [8]]
    assert client.get(f"{path}/periods?column=2").status_code == 422


@pytest.mark.parametrize("settings", [{}, {"period": "1h"}])
def test_a_dead_column_is_named_until_it_is_read_again(client, stream, settings):
    client.put(stream, json={"columns": ["flow", "heat"], "missing": [-200], **settings})
    rows = poisoned(1000, 2)
    client.post(f"{stream}/points", params={"time": 0} if settings else {}, **npy(rows))
    written = client.post(f"{stream}/points", **npy(rows[:300] * [1, 0] - [0, 200])).json()
    estimate = client.get(f"{stream}/estimate").json()
    assert written["dead_columns"] == estimate["dead_columns"] == ["heat"]
    assert estimate["status"] == "skipping"
    assert [column["dead"] for column in columns(client, stream)["columns"]] == [False, True]
    assert "dead_columns" not in client.post(f"{stream}/points", **npy(rows[:1])).json()


def test_text_among_numbers_is_reported_and_its_row_kept(client, stream):
    body, kind = "a,b\n1,2\n3,ERR\n5,6\n", {"Content-Type": "text/csv"}
    for route in ("points", "points", "scores"):  # the second is answered from its receipt
        reply = client.post(
            f"{stream}/{route}", content=body, headers=kind | {"Idempotency-Key": "k"}
        )
        assert reply.json()["unreadable"] == {"count": 1, "first": "line 3, column 'b': 'ERR'"}
    assert client.get(f"{stream}/estimate").json()["mean"] == [3, 4]


def test_the_command_can_print_replies_without_loading_the_web_framework():
    script = "import sys, app.schemas; assert not {'fastapi', 'starlette'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
