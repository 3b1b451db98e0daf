import csv
import io
import tracemalloc
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.readers import ReadError, csv_block, csv_table
from tests.readers.reading import NAN, QUICK, assert_rows, load, post, refusal

CSV = "text/csv"
CLEAN = "site,a,b\nBern,1.5,1200\nOslo,-2.25,30\n"
ROWS = [[1.5, 1200], [-2.25, 30]]
SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.replace("Bern", "Zürich").encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": "site;a;b\nBern;1,5;1.200\nOslo;-2,25;30\n",
    "quoted decimal commas": 'site,a,b\nBern,"1,5",1200\nOslo,"-2,25",30\n',
    "thousands": 'site,a,b\nBern,1.5,"1,200"\nOslo,(2.25),30\n',
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Report, 2024\n\n" + CLEAN,
    "padded title": "Report,,\nRows,2,\n,,\n" + CLEAN,
    "title in brackets": "[2024 report]\n" + CLEAN,
    "numbered title": "(1) Loads\n" + CLEAN,
    "comments": "# by hand\n" + CLEAN + "# end\n",
    "code fence": "```csv\n" + CLEAN + "```\n",
    "group names": ",load,\n" + CLEAN,
    "units": CLEAN.replace("b\n", "b\n,m,kg\n"),
    "no units": CLEAN.replace("b\n", "b\n,-,-\n"),
    "empty rows": "\n" + CLEAN.replace("\nO", "\n\n  \n,,\nO") + ",,\n\n",
    "separator at each end": CLEAN.replace("\n", ",\n"),
    "separator after data only": CLEAN.replace("0\n", "0,\n"),
    "totals": CLEAN + "Total,-0.75,1230\n",
    "line break in a field": CLEAN.replace("Bern", '"Be\n1,2,3"'),
    "inch mark": CLEAN.replace("Bern", '5" pipe'),
    "pandas index": ",a,b\n0,1.5,1200\n1,-2.25,30\n",
    "index saved twice": ",Unnamed: 0,a,b\n0,0,1.5,1200\n1,1,-2.25,30\n",
    "savetxt header": "# a,b\n1.5,1200\n-2.25,30\n",
    "serial dates": "date,a,b\n45306.5,1.5,1200\n45307,-2.25,30\n",
    "R's write.table": '"a" "b"\n"New York" 1.5 1200\n"7" -2.25 30\n',
    "R's, with commas": '"a","b"\n"4",1.5,1200\n"9",-2.25,30\n',
    "R's, with no quotes": "a\tb\n1\t1.5\t1200\n2\t-2.25\t30\n",
    "empty unnamed columns": "a;;b;;,,\n1,5;;1200;;\n-2,25;;30;;\n;;;;,,\n",
    "the same, saved by pandas": "a,b,Unnamed: 2\n1.5,1200,\n-2.25,30,\n",
    "Unix times": "timestamp,a,b\n1700000000,1.5,1200\n1700000060,-2.25,30\n",
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_tables_as_people_save_them(text, tmp_path):
    assert_rows(post(text, CSV), ROWS, ("a", "b"))
    assert_rows(post(text, CSV, ("b", "a")), np.flip(ROWS, 1), ("b", "a"))
    assert_rows(load(tmp_path / "t.csv", text), ROWS, ("a", "b"))


@pytest.mark.parametrize(
    ("text", "rows", "columns"),
    [
        ("1,2\n3,4\n", [[1, 2], [3, 4]], None),
        ("5 10:30\n7 11:45\n", [[5], [7]], None),
        (",a\n0,1.5\n1,2.5\n", [[1.5], [2.5]], ("a",)),
        ("1,2,3", [[1, 2, 3]], None),
        ("(1.5),2,3", [[-1.5, 2, 3]], None),
        ("(1,234,567)\t2.5\n1\t2\n", [[-1234567, 2.5], [1, 2]], None),
        ("1,5;2,5\n3,5;4,5\n", [[1.5, 2.5], [3.5, 4.5]], None),
        ("1e+00 2e+00\n3e+00 4e+00\n", [[1, 2], [3, 4]], None),
        ("x,1,2\ny,3,4\n", [[1, 2], [3, 4]], None),
        ("x,1,\ny,3,4\nz,5,6\n", [[1, NAN], [3, 4], [5, 6]], None),
        ("NA,NA\n3,4\n", [[NAN, NAN], [3, 4]], None),
        ("Title\n\n1,2\n3,4\n", [[1, 2], [3, 4]], None),
        ("0,1\n1.5,2.5\n", [[1.5, 2.5]], None),
        (",0,1\n0,5,6\n1,7,8\n", [[5, 6], [7, 8]], None),
        ("1\n2\noops\n4\n", [[1], [2], [NAN], [4]], None),
        ("load\n1\n2\n", [[1], [2]], ("load",)),
        ("time,a\n12.5,1\n13,2\n", [[12.5, 1], [13, 2]], ("time", "a")),
        ("land,2019,2020\nx,1.5,2\ny,3,4\n", [[1.5, 2], [3, 4]], ("2019", "2020")),
        ("2019,2020\n1,2\n3,4\n", [[1, 2], [3, 4]], ("2019", "2020")),
        ("a,b\n1,oops\n3,4\n", [[1, NAN], [3, 4]], ("a", "b")),
        ("a,b\n1,2\n3,oops\n", [[1, 2], [3, NAN]], ("a", "b")),
        ("a,b\n1,2\nSource: us\n", [[1, 2], [NAN, NAN]], ("a", "b")),
        ("k,a\nx,1\ny,2\ntotal,7\n", [[1], [2], [7]], ("a",)),
    ],
)
def test_headers_and_stray_words(text, rows, columns):
    assert_rows(post(text, CSV), rows, columns)


@pytest.mark.parametrize(
    ("text", "cause", "option", "rows"),
    [
        ("a;b\n1.234;2\n", "line 2: the mark in '1.234'", "decimal=comma", [[1234, 2]]),
        ('a,b\n"1,234",2\n', "decimal=point", "decimal=point", [[1234, 2]]),
        ("0,1\n2,3\n", "header=present", "header=absent", [[0, 1], [2, 3]]),
        ("1,oops,3\n4,5,6\n", "line 1 may be", "header=absent", [[1, NAN, 3], [4, 5, 6]]),
        ("k,400,410,420\nx,.5,.6,.7\n", "line 1 may be", "header=present", [[0.5, 0.6, 0.7]]),
        ("load\n1,5\n2,5\n", "delimiter=", "delimiter=semicolon", [[1.5], [2.5]]),
    ],
)
def test_a_doubt_is_named_and_its_option_settles_it(text, cause, option, rows):
    assert cause in refusal(text, CSV)
    np.testing.assert_array_equal(post(text, f"{CSV}; {option}").rows, rows)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n3\n5,6\n", "line 3 has 1 fields, but the table has 2"),
        ("a,b\n1,2\n3,4,5\n", "line 3 has 3 fields"),
        ("1,2\n3,4,5\n6,7,8\n", "line 1 has 2 fields"),
        ("a,b\n1,2,3\n4,5,6\n", "line 1 has 2 fields, but the rows below have 3"),
        ("a,b,c\n1,2\n4,5\n", "line 1 has 3 fields, but the rows below have 2"),
        ("[[1,2,3],[4,5,6]]", "not CSV: it starts with '[[1,2,3],[4,5,6]]'; send JSON as"),
        ('{"points": [[1, 2, 3]]}', "not CSV"),
        ("[\n [1, 2, 3],\n [4, 5, 6]\n]", "not CSV"),
        ("```json\n[null,2,3]\n[4,5,6]\n```", "not CSV"),
        ("(1.5, 2, 3)\n(4, 5, 6)\n", "not CSV"),
        ("1," * 5000, "more columns than the limit of 1000"),
        ('a,b\n1,2\n"3,4\n', "line 3 is not valid CSV"),
        ("a,a\n1,2\n", "repeated column 'a'"),
        ("a,b\nx,y\n", "no column holds numbers"),
        ("a;b\n1.5;2.5\n3,5;4.5\n", "line 3: '3,5' has a decimal comma"),
        ("a,b\n1,2\n3,4\nb,a\n5,6\n", "line 4 repeats the header in another order"),
        ("a,b\n1,2\n3,4\nB,A\n5,6\n", "line 4 repeats the header in another order"),
        ("t,T\n1,2\n3,4\nT,t\n5,6\n", "line 4 repeats the header in another order"),
        ("t,T\n1,2\n3,4\nt,x\n5,6\n", "line 4 starts a second table"),
        ("a,b\n1,2\n3,4\na,c\n5,6\n", "line 4 starts a second table"),
        ("a,b\n1,2\n3,4\n\nx,y\n5,6\n", "line 5 starts a second table"),
        ("a,b\n1,2\n3,4\n,\nCosts\nx,y\n\n5,6\n", "line 6 starts a second table"),
        ("a,b\n" + "1,2\n" * 40_000 + "\nx,y\n5,6\n", "line 40003 starts a second table"),
        ("Rows,2\n\na,b\n1,2\n3,4\n", "line 1 may be"),
        ("1,\n" * 300 + "1,2\n", "line 301 has a number in column 2"),
        ("+1 1:0.5 3:2\n-1 2:1\n-1\n", "this is libsvm"),
        ("3 qid:1 1:1 2:0.5 # a\n2 qid:1 1:0 2:1e-3 # b\n", "this is libsvm"),
        ("ts,a\n1700000000,\n", "to use dates, an index or a column that starts blank"),
        (b"\x93NUMPY\x01\x00v\x00{\x00\x00", "binary"),
    ],
)
def test_faults_are_named(text, cause):
    assert cause in refusal(text, CSV)


@pytest.mark.parametrize("between", ["\nA,B\n", "\na,b\ns,kg\n", "\nerr,err\n", "off,line\n"])
def test_words_that_start_no_other_table_are_skipped(between):
    rows = post(f"a,b\n1,2\n3,4\n{between}5,6\n7,8\n\nSource,survey\n", CSV).rows
    np.testing.assert_array_equal(rows[~np.isnan(rows[:, 0])], [[1, 2], [3, 4], [5, 6], [7, 8]])


@pytest.mark.parametrize("height", [300, 40_000], ids=["cell by cell", "by Polars"])
@pytest.mark.parametrize(
    ("delimiter", "cell", "as_point", "as_comma"),
    [("\t", "1,125", 1125, 1.125), (";", "1.125", 1.125, 1125), (",", '"1,125"', 1125, 1.125)],
)
def test_a_doubtful_mark_far_down_is_not_guessed(height, delimiter, cell, as_point, as_comma):
    top = f"a{delimiter}b\n" + f"1{delimiter}2\n" * height
    text = top + f"{cell}{delimiter}2\n"
    assert f"line {height + 2}: the mark in" in refusal(text, CSV)
    assert post(text, f"{CSV}; decimal=point").rows[-1, 0] == as_point
    assert post(text, f"{CSV}; decimal=comma").rows[-1, 0] == as_comma
    assert post(top + f"1.5{delimiter}2\n", CSV).rows[-1, 0] == 1.5
    assert post(text.replace("2\n", "2.5\n"), CSV).rows[-1, 0] == as_point


def test_a_doubtful_mark_in_a_column_left_out_is_no_fault(tmp_path):
    batch = load(tmp_path / "t.csv", "a;b\n1.234;2\n", columns=("b",), picked=True)
    assert_rows(batch, [[2]], ("b",))


def test_an_overlong_field_far_down_is_named_by_its_line():
    text = "a,b\n" + "1,2\n" * 300 + "3," + "x" * 200_000
    assert "line 302 is not valid CSV" in refusal(text, CSV)


def test_names_are_matched_to_the_stream():
    assert_rows(post("B ,t,gap,A\n1,x,,2\n", CSV, ("a", "b")), [[2, 1]], ("a", "b"))
    assert_rows(post("a,b\n1,oops\n", CSV, ("a", "b")), [[1, NAN]], ("a", "b"))
    assert_rows(post("a,b\n,oops\n", CSV, ("a", "b")), [[NAN, NAN]], ("a", "b"))
    assert_rows(post("1,\n", CSV, ("a", "b")), [[1, NAN]], ("a", "b"))
    assert_rows(post("20,10\n1,2\n", CSV, ("10", "20")), [[2, 1]], ("10", "20"))
    assert refusal("a,c\n1,2\n", CSV, ("a", "b")) == "missing column 'b'; unknown column 'c'"
    assert "3 columns, but the stream has 2" in refusal("1,2,3\n", CSV, dim=2)


def test_picked_columns(tmp_path):
    path = tmp_path / "t.csv"
    assert_rows(load(path, CLEAN, columns=("B",), picked=True), [[1200], [30]], ("B",))
    assert_rows(load(path, "1,2,3\n4,5,6\n", columns=("3", "1"), picked=True), [[3, 1], [6, 4]])
    with pytest.raises(ReadError, match="'site' does not hold numbers"):
        load(path, CLEAN, columns=("site",), picked=True)


@pytest.mark.parametrize("filler", ["\n", "x\n", "1\n"])
def test_short_lines_under_a_wide_header_cost_little(filler):
    row = ",".join(["5" * 9] * 1000) + "\n"
    tracemalloc.start()
    try:
        outcome = len(post(row * 20 + filler * 50_000, CSV).rows)
    except ReadError as error:
        outcome = str(error)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert outcome == 20 if filler == "\n" else "has 1 fields" in outcome
    assert peak < 20e6


WORDS = st.sampled_from(["x", "a,b;c", 'say "hi"', "two\nlines", "é"])
FINITE = st.floats(allow_nan=False, allow_infinity=False)


@QUICK
@given(
    st.lists(st.tuples(WORDS, FINITE, FINITE | st.none()), max_size=20),
    st.sampled_from([",.", ";.", ";,", "\t.", "\t,"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_the_csv_module_writes_reads_back(rows, marks, quoting):
    rows = [("x", 0.5, 0.25), *rows]
    writer = csv.writer(text := io.StringIO(), delimiter=marks[0], quoting=quoting)
    writer.writerow(["note", "a", "b"])
    for word, *values in rows:
        writer.writerow(
            [word, *("" if v is None else repr(v).replace(".", marks[1]) for v in values)]
        )
    assert_rows(post(text.getvalue(), CSV), [row[1:] for row in rows], ("a", "b"))


CELLS = st.sampled_from(
    [
        *("1", "-2.5", "3,5", "1.234", "1e3", "+.5", " 7", "8 ", "(9)", "0x10", "1e", "inf", "nan"),
        *(
            "",
            "NA",
            "oops",
            "Total",
            "max",
            "#x",
            '"4"',
            '""',
            '"a;b"',
            '"a\nb"',
            '5"',
            '"6"x',
            '"1,5"',
        ),
    ]
)
LINES = st.lists(st.lists(CELLS, min_size=3, max_size=3) | st.lists(CELLS, max_size=4), max_size=4)


def outcome_of(text, content_type):
    try:
        batch = post(text, content_type)
    except ReadError as error:
        return str(error)
    return np.nan_to_num(batch.rows, nan=-99).tolist(), batch.lines.tolist(), batch.unreadable


@pytest.mark.parametrize("option", ["", "decimal=point", "decimal=comma"])
@pytest.mark.parametrize("top", ["a;t;b\n" + "1;x;2\n" * 9, "a;b;t\n" + "1;2;x\n" * 9])
@QUICK
@given(lines=LINES)
def test_polars_and_the_plain_parser_agree(lines, top, option):
    text, kind = top + "".join(";".join(line) + "\n" for line in lines), f"{CSV}; {option}"
    plain = outcome_of(text, kind)
    with mock.patch.multiple(csv_block, POLARS_BYTES=0, POLARS_LINES=0):
        assert outcome_of(text, kind) == plain


def test_rows_and_lines_carry_across_blocks(monkeypatch):
    rows = np.random.default_rng(0).normal(size=(12_000, 2))
    lines = [
        f'"site\n{at}",{a},{b}' if at < 500 else f"x,{a},{b}" for at, (a, b) in enumerate(rows)
    ]
    lines[11_000], rows[11_000] = "x,1,oops", (1, NAN)
    for size in (1000, 2**17):
        monkeypatch.setattr(csv_table, "BLOCK_CHARACTERS", size)
        monkeypatch.setattr(csv_table, "CHARACTERS_A_COLUMN", 1)
        batch = post("t,a,b\n" + "\n".join(lines), CSV)
        assert_rows(batch, rows, ("a", "b"))
        assert batch.unreadable.first == "line 11502, column 'b': 'oops'"
