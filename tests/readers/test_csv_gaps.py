"""A row with a gap keeps its other cells, and no other line passes for one."""

import numpy as np
import pytest

from app.readers import csv_block, csv_lines
from app.readers.batch import Unreadable
from tests.readers.reading import NAN, assert_rows, load, post, refusal

CSV = "text/csv"
TOP, BOTTOM = "site,a,b,c,note\n" + "x,1,2,3,ok\n" * 4, "y,4,5,6,\n" * 4


@pytest.fixture(autouse=True, params=["cell by cell", "by Polars"])
def parser(request, monkeypatch):
    if request.param == "by Polars":
        monkeypatch.setattr(csv_block, "POLARS_BYTES", 0)
        monkeypatch.setattr(csv_block, "POLARS_LINES", 0)
    return request.param


def test_only_a_row_with_no_value_is_skipped(tmp_path):
    batch = load(tmp_path / "t.csv", "Title\nday,a,gap,b\nMon,1,,2\n\nTue,3,,\nWed,,,NA\n")
    assert_rows(batch, [[1, NAN, 2], [3, NAN, NAN], [NAN] * 3], ("a", "gap", "b"))
    assert (batch.left_out, batch.first_skipped, batch.unreadable) == (("day",), "line 6", None)


def test_a_column_starts_when_its_readings_do():
    assert_rows(post("a,b\n1,\n", CSV), [[1, NAN]], ("a", "b"))
    assert_rows(
        post("a,b\n" + "1,\n" * 300 + "1,2\n", CSV), [[1, NAN]] * 300 + [[1, 2]], ("a", "b")
    )
    assert_rows(post("1,,3\n", CSV), [[1, NAN, 3]])


def test_an_unnamed_last_column_that_starts_late_can_be_picked(tmp_path):
    batch = load(tmp_path / "t.csv", "1,\n" * 300 + "1,2\n", columns=("1", "2"), picked=True)
    assert_rows(batch, [[1, NAN]] * 300 + [[1, 2]])


def test_text_among_numbers_is_missing_and_pointed_out():
    batch = post(TOP + "x,7,ERR,ERR,\nx,,8,n/a,\nx,off,8,9,\n" + BOTTOM, CSV)
    np.testing.assert_array_equal(batch.rows[4:7], [[7, NAN, NAN], [NAN, 8, NAN], [NAN, 8, 9]])
    assert batch.unreadable == Unreadable(3, "line 6, column 'b': 'ERR'")
    assert batch.first_skipped is None


STRAYS = {
    "repeated header": "site,a,b,c,note",
    "units": ",m,kg,1,",
    "subtotal": "Subtotal,,8,12,",
    "total of a group": "Total Bern,4,,12,",
    "average": " Average ,1,2,,",
    "label among the numbers": ",Sum,8,12,",
    "detail": "Rows exported:,4,,,",
    "short": "1,2,3,ok",
    "short, with a blank": "x,2,3,",
    "long": "x,,1,2,3,",
    "shifted left": "1.5,2,3,,",
    "shifted right": "x,,1,2,3",
}


@pytest.mark.parametrize("line", STRAYS.values(), ids=STRAYS)
def test_a_line_that_is_no_row_gives_no_numbers(line):
    batch = post(f"{TOP}{line}\n{BOTTOM}", CSV)
    assert_rows(batch, [[1, 2, 3]] * 4 + [[NAN] * 3] + [[4, 5, 6]] * 4, ("a", "b", "c"))
    assert (batch.first_skipped, batch.unreadable) == ("line 6", None)


def test_a_line_shifted_into_the_margin_makes_no_column():
    batch = post("a;b;\n1;2;\n;3;4\n5;6;\n", CSV)
    assert_rows(batch, [[1, 2], [NAN, NAN], [5, 6]], ("a", "b"))


def test_a_space_at_the_start_is_no_blank_cell():
    assert "line 5 has 2 fields" in refusal("t a b\n" + "x 1 2\n" * 3 + " 3 4\n", CSV)


def test_a_repeated_header_of_years_gives_no_numbers():
    batch = post("land,2019,2020\nx,1.5,2\ny,3,\nland,2019,2020\nz,5,6\n", CSV)
    assert_rows(batch, [[1.5, 2], [3, NAN], [NAN, NAN], [5, 6]], ("2019", "2020"))


def test_a_last_row_of_some_totals_is_passed_over():
    assert_rows(post("a,b\n1,2\n3,4\nTotal,6\n", CSV), [[1, 2], [3, 4]], ("a", "b"))


def test_numbers_and_labels_are_at_home_where_fuller_rows_have_them():
    batch = post(",sex,a,dead,b\n0,Total,1,,2\n1,F,3,,4\n2,Total,5,,\n", CSV)
    assert_rows(batch, [[1, NAN, 2], [3, NAN, 4], [5, NAN, NAN]], ("a", "dead", "b"))


def test_blank_cells_need_no_second_look(parser, monkeypatch):
    looked, row = [], csv_lines.Parser.row
    monkeypatch.setattr(csv_lines.Parser, "row", lambda *a: looked.append(a[1].line) or row(*a))
    post("t,a,b\n" + '"x, y",1,\n10:00,,2\n' * 5 + "z,1,oops\n", CSV)
    assert looked == ([12] if parser == "by Polars" else list(range(2, 13)))
