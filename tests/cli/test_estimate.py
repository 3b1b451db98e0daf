import gzip
import json
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from streaming_core import StreamingMean

TABLE = "site,a,b\nBern,1,100\nOslo,,\nRome,3,300\n"


def test_the_summary_names_what_was_not_used(run):
    result = run("estimate", "t.csv", files={"t.csv": TABLE})
    lines = [" ".join(line.split()) for line in result.out.splitlines()]
    assert lines[:5] == [
        "column mean spread count std error",
        "a 2 1 2 1",
        "b 200 100 2 100",
        "",
        "rows 2",
    ]
    assert lines[5].endswith("the first is in t.csv, line 3")
    assert lines[6] == "left out site"


def test_text_among_numbers_is_pointed_out(run):
    files = {"1.csv": "a,b\n1,2\n3,ERR\n5,6\n", "2.csv": "a,b\n1,2\noff,4\n"}
    out = run("estimate", *files, files=files).out
    assert "2 taken as missing; the first is in 1.csv, line 3, column 'b': 'ERR'" in out


def test_json_is_what_the_service_returns(run, client, stream):
    client.post(f"{stream}/points", content=TABLE, headers={"Content-Type": "text/csv"})
    result = run("estimate", "t.csv", "--json", files={"t.csv": TABLE})
    assert result.out == client.get(f"{stream}/estimate").text + "\n"
    assert "site" in result.notes


def test_several_files_and_settings_reach_the_estimator(run):
    rows = np.random.default_rng(0).standard_normal((3000, 4), np.float32)
    rows[::10] += 30
    np.save("1.npy", rows[:1000])
    np.save("2.npy", rows[1000:])
    (expected := StreamingMean(0.2, [1, 1, 1, 1])).update(rows)
    result = run("estimate", "1.npy", "2.npy", "--json", "--epsilon", 0.2, "--scale", "1,1,1,1")
    assert json.loads(result.out)["mean"] == expected.estimate().mean.tolist()


def test_reading_options(run):
    options = ["--columns", '"x, y",a', "--decimal", "comma", "--delimiter", "semicolon"]
    result = run("estimate", "t", "--json", *options, files={"t": "a;b;x, y\n1.234;2;3\n"})
    found = json.loads(result.out)
    assert (found["columns"], found["mean"]) == (["x, y", "a"], [3, 1234])


def test_names_cannot_drive_the_terminal(run):
    result = run("estimate", "t.csv", files={"t.csv": "a\x1b[2J,t\x1b[2J\n1,x\n"})
    assert result.out.count("\\x1b[2J") == 2
    assert "\x1b" not in result.out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["t.csv", "absent.csv"], "absent.csv: no such file"),
        (["."], "is a folder"),
        (["t.csv", "--columns", "c"], "missing column 'c'; there are 'site', 'a', 'b'"),
        (["t.csv", "--columns", ","], "names no column"),
        (["t.csv", "--epsilon", "0.7"], "epsilon must be"),
        (["t.csv", "--scale", "1,2,3"], "--scale has 3 numbers for 2 columns"),
        (["t.csv", "--format", "npy"], "not in .npy format"),
        (["t.csv", "--group-by", "c"], "missing column 'c' to group by; there are 'site'"),
        (["t.csv", "--group-by", "a", "--columns", "A,b"], "cannot be one of --columns"),
        (["gaps.json", "--group-by", "3"], "by number, from 1 to 2"),
        (["gaps.json"], "no row has a value"),
        (["doubt.csv"], "pass --header present, or absent"),
    ],
)
def test_faults_are_named(run, arguments, cause):
    files = {"t.csv": TABLE, "gaps.json": "[[null, null]]", "doubt.csv": "0,1\n2,3\n"}
    result = run("estimate", *arguments, files=files)
    assert cause in result.error
    assert not result.out


def test_gzip_on_standard_input():
    command = [sys.executable, "-m", "app", "estimate", "-", "--json"]
    printed = subprocess.check_output(command, input=gzip.compress(b"a,b\n1,2\n"))
    assert json.loads(printed)["mean"] == [1, 2]


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "app", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "estimate" in result.stdout
    assert not {"numpy", "numba", "fastapi", "polars", "httpx"} & set(result.stderr.split())


def test_serve_and_demo_get_their_options(run, monkeypatch):
    calls = []
    monkeypatch.setattr("app.commands.serve.serve", lambda **options: calls.append(options))
    monkeypatch.setitem(sys.modules, "app.demo", SimpleNamespace(run=lambda *a: calls.append(a)))
    run("serve", "--port", 0)
    run("demo", "--seconds", 2)
    assert calls == [{"host": None, "port": 0, "data_dir": None}, (None, 2)]


def test_the_manuals_example(run):
    page = (Path(__file__).parents[2] / "docs" / "cli.md").read_text(encoding="utf-8")
    table, printed = re.search(r"\$ cat load.csv\n(.*?)\$ .*?\n(.*?)```", page, re.DOTALL).groups()
    assert run("estimate", "load.csv", files={"load.csv": table}).out == printed


def test_declared_marks_are_missing_values(run):
    files = {"t.csv": "a,b\n1,-200\n-200,9999\n3,5\n1e300,7\n"}
    out = run("estimate", "t.csv", "--missing=-200,9999", "--missing", "1e300", files=files).out
    assert [line.split()[:2] for line in out.splitlines()[1:3]] == [["a", "2"], ["b", "6"]]
    assert "1 with no usable value; the first is in t.csv, line 3" in out


def test_a_dead_column_is_named(run):
    table = "a,b\n" + "1,2\n" * 200 + "1,\n" * 200
    assert "dead columns  'b'" in run("estimate", "t.csv", files={"t.csv": table}).out


def test_reading_starts_before_the_estimator_loads():
    code = "import sys, app.commands.estimate, app.commands.score, app.commands.compare, "
    code += "app.commands.send; print({'numba', 'scipy', 'fastapi'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
