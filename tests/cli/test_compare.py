import json

import numpy as np
import pytest


@pytest.fixture
def files(tmp_path):
    before, same, moved = np.random.default_rng(0).normal(0, [1, 10], (3, 1000, 2))
    same[::20], moved[:, 1] = 500, moved[:, 1] + 5
    moved[::3, 0] = -200
    for name, header, rows in (
        ("before", "a,b", before),
        ("same", "a,b", same),
        ("moved", "B,a", moved[:, ::-1]),
    ):
        np.savetxt(tmp_path / name, rows, delimiter=",", header=header, comments="")


def test_the_column_that_moved_comes_first(run, files):
    command = ("compare", "before", "moved", "--missing=-200")
    out = run(*command).out
    assert out.splitlines()[1].startswith("b ")
    assert "more than chance explains" in out
    found = json.loads(run(*command, "--json").out)
    assert found["columns"] == ["a", "b"]
    assert found["shifts"] == pytest.approx([0, 0.5], abs=0.15)
    assert found["after"] == pytest.approx([0, 5], abs=1)


def test_outliers_are_no_change(run, files):
    assert "chance may explain it" in run("compare", "before", "same").out


@pytest.mark.parametrize(
    ("pair", "cause"),
    [
        (["a.csv", "b.csv"], "b.csv: missing column 'a'; unknown column 'b'"),
        (["a.csv", "a.csv", "--missing=1"], "no row has a value"),
        (["-", "-"], "only one of BEFORE and AFTER"),
    ],
)
def test_faults_are_named(run, pair, cause):
    assert cause in run("compare", *pair, files={"a.csv": "a\n1\n", "b.csv": "b\n1\n"}).error
