import json

import numpy as np
import pytest


@pytest.fixture
def table(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 2)) * [1, 1000]
    y = 5 + x @ [2, -0.003] + rng.normal(0, 0.01, 300)
    y[:20] += 100
    lines = [f"s,{a},{target},{b}" for (a, b), target in zip(x, y, strict=True)]
    (tmp_path / "t.csv").write_text("\n".join(["site,a,y,b", *lines, "s,1,,2"]))
    return x, y


def test_json_has_both_fits(run, table):
    found = json.loads(run("regress", "t.csv", "--target", "y", "--json").out)
    assert (found["columns"], found["count"], found["skipped"]) == (["a", "b"], 300, 1)
    np.testing.assert_allclose([found["intercept"], *found["coef"]], [5, 2, -0.003], rtol=0.01)
    plain = np.linalg.lstsq(np.column_stack([table[0], np.ones(300)]), table[1])[0]
    fitted = found["least_squares"]
    np.testing.assert_allclose([*fitted["coef"], fitted["intercept"]], plain)


def test_the_table_names_the_picked_terms(run, table):
    lines = run("regress", "t.csv", "--target", "y", "--columns", "b").out.splitlines()
    assert [line.split()[0] for line in lines[:3]] == ["term", "(intercept)", "b"]
    assert lines[3] == ""


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--target", "z"], "missing column 'z'; the numeric ones are 'a', 'y', 'b'"),
        (["--target", "site"], "'site' was left out, as text"),
        (["--target", "y", "--columns", "y"], "no numeric column to predict 'y' from"),
        (["--target", "y", "--epsilon", "1"], "epsilon must be"),
    ],
)
def test_faults_are_named(run, table, options, cause):
    assert cause in run("regress", "t.csv", *options).error


def test_dates_that_were_left_out_are_named_with_the_way_to_use_them(run):
    lines = [f"{1_700_000_000 + 10 * at},{5 * at}\n" for at in range(6)]
    command = ("regress", "t.csv", "--target", "level")
    error = run(*command, files={"t.csv": "timestamp,level\n" + "".join(lines)}).error
    assert "'timestamp' was left out" in error
    assert "--columns" in error
    found = json.loads(run(*command, "--columns", "timestamp", "--json").out)
    assert found["coef"] == pytest.approx([0.5])


def test_rows_must_be_whole_but_a_blank_column_is_left_out(run):
    table = "x,gap,y\n1,,2\n2,,4\n,,5\n3,,6\n4,,8\n"
    result = run("regress", "t.csv", "--target", "y", "--json", files={"t.csv": table})
    assert json.loads(result.out)["coef"] == pytest.approx([2])
    assert "1 with a missing value; the first is in t.csv, line 4, column 'x'" in result.notes
    assert "left out  gap" in result.notes
