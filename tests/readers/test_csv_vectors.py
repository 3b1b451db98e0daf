"""Embeddings as text: a list in one cell, or a word and its numbers."""

import numpy as np
import pandas as pd
import pytest

from tests.readers.reading import NAN, assert_rows, load, post, refusal

CSV = "text/csv"
ROWS = np.arange(-60, 60).reshape(3, 40) / 8
CELLS = {
    "list": lambda row: row.tolist(),
    "array": lambda row: row,  # printed on several lines, with no commas
    "list of NumPy's floats": lambda row: list(np.float32(row)),
    "a batch of one": lambda row: [row.tolist()],
    "repr": lambda row: repr(np.float32(row)),
    "tensor": lambda row: f"tensor({row.tolist()}, device='cuda:0')",
    "PostgreSQL": lambda row: "{" + ",".join(map(str, row)) + "}",
}


@pytest.mark.parametrize("cell", CELLS.values(), ids=CELLS)
@pytest.mark.parametrize(
    "options",
    [{}, {"index": False}, {"sep": "\t"}, {"sep": ";"}, {"header": False}],
    ids=["plain", "no index", "tabs", "semicolons", "no header"],
)
def test_a_list_in_a_cell_is_the_row(cell, options):
    frame = pd.DataFrame({"text": "a, b", "embedding": list(map(cell, ROWS))})
    assert_rows(post(frame.to_csv(**options), CSV), ROWS)
    options = options | {"sep": ","}
    assert_rows(post(frame[["embedding"]].to_csv(**options), CSV), ROWS)


def test_gaps_and_other_columns(tmp_path):
    text = 'id,v\n1,"[1, 2]"\n2,\n3,"[None, nan]"\n4,"[3, null]"\n'
    assert_rows(batch := post(text, CSV), [[1, 2], [NAN, NAN], [NAN, NAN], [3, NAN]])
    assert (batch.left_out, batch.first_skipped) == (("id",), "line 3")
    picked = load(tmp_path / "t.csv", text, columns=("id",), picked=True)
    assert_rows(picked, [[1], [2], [3], [4]], ("id",))


def test_a_place_or_a_list_of_words_is_text():
    assert_rows(post('at,tags,a\n"(1.5, 2.5)","[x, y]",7\n', CSV), [[7]], ("a",))


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("[1, 2, 3]", "line 4 has a list of 3 values, but line 2 has 2"),
        ("[1 2 ... 8 9]", "line 4: the list was cut short"),
        ("array([1, 2, ..., 9], shape=(1536,))", "line 4: the list was cut short"),
        ("[1, x]", "line 4: the list holds 'x'"),
        ("[1, 2", "line 4 has '[1, 2' where the others have a list"),
    ],
)
def test_faults_are_named(cell, cause):
    assert cause in refusal(f'id,v\n1,"[1, 2]"\n2,"[3, 4]"\n3,"{cell}"\n', CSV)


@pytest.mark.parametrize("repeats", [1, 400], ids=["cell by cell", "by Polars"])
@pytest.mark.parametrize("counted", [False, True])
@pytest.mark.parametrize("marks", [['"', '"a', '""', '"'], [",", "1,000", "#", "a;b"]], ids=str)
def test_every_word_keeps_its_vector(marks, counted, repeats):
    words = ["the", *marks, "of", "to", "in", "NA", "1999"] * repeats
    rows = np.random.default_rng(0).normal(size=(len(words), 5)).round(5)
    lines = [" ".join([word, *map(str, row)]) for word, row in zip(words, rows, strict=True)]
    text = f"{len(words)} 5\n" + " \n".join([*lines, ""]) if counted else "\n".join(lines)
    assert_rows(post(text, CSV), rows)
