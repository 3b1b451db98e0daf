import io
import re

import numpy as np
import pytest

from app import sentences
from app.commands import origins
from app.commands.grouping import Grouping
from app.readers.batch import Batch
from app.readers.groups import Groups
from streaming_core.results import Finding, Sign


def lines_of(rows):
    return [",".join(map(str, row)) for row in rows.round(3).tolist()]


def test_findings_name_the_files_own_lines(run):
    lines = lines_of(np.random.default_rng(0).normal(1000, 5, (1000, 2)))
    lines[300:350] = ["1000,-999"] * 50
    lines[10:10] = ["", "# note", "-1,-1", "n/a,"]
    files = {"1.csv": "\n".join(["Title", "", "T,P\x1b", *lines]), "2.csv": "T,P\x1b\n1000,-999\n"}
    out = run("estimate", "1.csv", "--missing=-1", files=files).out
    assert "- P\\x1b is -999 in 5.0% of rows, from line 308 to line 357; left out." in out
    assert "--missing=-999" in out
    assert "from line 2 of 2.csv " in run("estimate", "2.csv", "1.csv", "--missing=-1").out


@pytest.mark.parametrize(("count", "mean"), [(50, 2.5), (200, 0), (330, 0)])
def test_following_the_advice_changes_the_outcome(run, count, mean):
    rng = np.random.default_rng(0)
    rows = rng.normal(0, 1, (1000, 2))
    rows[rng.permutation(1000)[:count], 0] += 50
    out = run("estimate", "t.csv", files={"t.csv": "\n".join(["a,b", *lines_of(rows)])}).out
    assert float(out.split()[7]) != pytest.approx(mean, abs=0.2)
    again = run("estimate", "t.csv", re.search(r"--epsilon=[\d.]+\d", out)[0]).out
    assert float(again.split()[7]) == pytest.approx(mean, abs=0.2)


def test_every_counted_row_is_traced_to_its_line(monkeypatch):
    monkeypatch.setattr(origins, "BYTES_AT_ONCE", 3 * origins.RUN.itemsize)
    rng, log, expected = np.random.default_rng(0), origins.Origins(io.BytesIO()), {}
    for file in ("a", "a", "b"):
        rows, lines = rng.choice([1, 1, np.nan], (50, 1)), rng.choice([1, 1, 3], 50).cumsum()
        cells = rng.choice(["x", "x", "y"], 50).tolist()
        batch = Batch(rows, lines=lines, groups=Groups.of(cells))
        log.add(file, batch, Grouping().parts(batch))
        for at in np.flatnonzero(rows == 1):
            row = sum(group == cells[at] for group, _ in expected)
            expected[cells[at], row] = f"line {lines[at]} of {file}"
    assert log.find(expected) == expected


def test_lines_with_no_gap_take_no_room():
    batch = Batch(np.ones((1000, 1)))
    origins.Origins(log := io.BytesIO()).add("a", batch, {None: slice(None)})
    assert log.tell() == origins.RUN.itemsize


def signs(count, value, spread, usual):
    return tuple(Sign(at, None, value, spread, usual) for at in range(count))


@pytest.mark.parametrize(
    ("finding", "told"),
    [
        (
            Finding("code", 0.01, signs(5, 4294967295.0, 0, 1), 251, 0, 9, True, 1),
            "column 1, column 2, column 3 and 253 more columns are 4294967295 in up to 1.0% of "
            "rows each, from row 0 on; left out",
        ),
        (
            Finding("rows", 0.08, signs(5, 0.5, 0.1, 0.02), 300, 3, 9, False, 1),
            "8.0% of rows stand apart in 305 columns, most of all where column 1 is about 0.5 "
            "(usually 0.02), from row 3 to row 9; left out",
        ),
        (
            Finding("rows", 0.08, signs(4, 3.0, 900.0, 1.0), 0, 3, 9, True, 1),
            "8.0% of rows are scattered in 4 columns, most of all where column 1 varies by 900 "
            "(usually near 1), from row 3 on; left out",
        ),
        (
            Finding("rows", 1e-6, signs(1, 1_000_000.75, 0, 1_000_000.5), 0, 3, 3, False, 1),
            "column 1 is 1000000.75 (usually 1000000.5) in under 0.1% of rows, at row 3; left out",
        ),
        (
            Finding("mode", 0.3, signs(1, 65535.0, 1.0, 0.0), 0, 3, 9, True, 1),
            "column 1 is about 65535 (usually 0) in 30.0% of rows, from row 3 on; counted in, as "
            "too many to be outliers",
        ),
    ],
)
def test_sentences(finding, told):
    assert sentences.sentence(finding, "row {}".format) == told


def test_no_epsilon_is_offered_for_a_lone_spike():
    spike = Finding("rows", 1 / 30, signs(1, 900.0, 0, 3), 0, 11, 11, False, 1)
    assert sentences.advice(spike, "{}={}".format) is None
