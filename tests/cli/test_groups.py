import json

import numpy as np
import pytest

from app.commands import fitting, grouping

FLEET = "host,load\nweb,1\ndb\x1b,10\nweb,3\nhost,load\n,7\ndb\x1b,30\n"


def test_each_group_has_its_own_estimate(run):
    result = run("estimate", "t.csv", "--group-by", "Host", "--json", files={"t.csv": FLEET})
    found = json.loads(result.out)["groups"]
    assert {name: found[name]["mean"] for name in found} == {"web": [2], "db\x1b": [20], "": [7]}
    assert "1 with no usable value; the first is in t.csv, line 5" in result.notes
    lines = run("estimate", "t.csv", "--group-by", "host").out.splitlines()
    headings = [line for line in lines if line.startswith("host")]
    assert headings == ["host = web", "host = db\\x1b", "host = (blank)"]


def test_a_row_is_judged_within_its_group(run):
    values = np.random.default_rng(0).normal([0, 100], 1, (300, 2))
    values[200, 1] = 0
    files = {"t.csv": "host,load\n" + "".join(f"a,{a}\nb,{b}\n" for a, b in values)}
    assert "at line 403; left out" in run("estimate", "t.csv", "--group-by=host", files=files).out
    scored = run("score", "t.csv", "--group-by", "host").out.splitlines()[1:]
    assert [line.split(",")[0] for line in scored if line.split(",")[1] == "0"] == ["403"]


@pytest.mark.parametrize(
    ("module", "limit", "cause"),
    [
        (grouping, "MOST_GROUPS", "more than the limit of 2 values"),
        (grouping, "LONGEST_VALUE", "'web' of --group-by is over 2 characters"),
        (fitting, "MOST_BYTES", "use fewer --columns"),
    ],
)
def test_limits(run, monkeypatch, module, limit, cause):
    monkeypatch.setattr(module, limit, 2)
    result = run("estimate", "t.csv", "--group-by", "host", files={"t.csv": FLEET})
    assert cause in result.error
    assert not result.out


def test_values_that_look_alike_are_one_group(run):
    table = "site,a\nZ\u00fc 1,1\nZu\u0308\u00a01,3\n Z\u00fc  1 ,5\n"
    out = run("estimate", "t.csv", "--group-by", "site", "--json", files={"t.csv": table}).out
    assert json.loads(out)["groups"]["Z\u00fc 1"]["mean"] == [3]


def test_values_with_lost_letters_are_not_taken_for_one(run, tmp_path):
    (tmp_path / "t.csv").write_bytes("site,a\nMünster,1\nMänster,3\n".encode("cp1252"))
    assert "save the file as UTF-8" in run("estimate", "t.csv", "--group-by", "site").error
