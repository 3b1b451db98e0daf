import csv
import io
import json
import os
import sys

import numpy as np
import pytest

from streaming_core import StreamingMean


def table_of(result):
    return list(csv.reader(io.StringIO(result.out)))


def test_each_line_gets_the_librarys_weight_and_score(run):
    rows = np.random.default_rng(0).normal(0, 1, (500, 3))
    rows[::25] += 40
    lines = [",".join(map(str, row)) for row in rows.tolist()]
    files = {"t.csv": "\n".join(["a,b,c", "", *lines, "-200,,"])}
    header, *rated, last = table_of(run("score", "t.csv", "--missing=-200", files=files))
    assert (header, last) == (["line", "weight", "score"], ["503", "0", ""])
    numbers, weights, scores = np.array(rated, float).T
    assert numbers[weights == 0].tolist() == list(range(3, 503, 25))
    (stream := StreamingMean()).update(rows)
    assert scores == pytest.approx(stream.scores(rows), rel=1e-3)


def test_several_files_are_named_as_text_and_a_pipe_is_one(run, monkeypatch):
    reading, writing = os.pipe()
    os.write(writing, json.dumps([{"a": 2}]).encode())
    os.close(writing)
    with os.fdopen(reading) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        result = run("score", "=1,2.csv", "-", files={"=1,2.csv": "a\n1\n3\n"})
    assert [(row[0], row[3]) for row in table_of(result)] == [
        ("line", "file"),
        ("2", "'=1,2.csv"),
        ("3", "'=1,2.csv"),
        ("1", "standard input"),
    ]


@pytest.mark.parametrize("second", ["a\n1,2\n", "b\n1\n"])
def test_a_fault_prints_no_part_of_the_table(run, second):
    result = run("score", "1.csv", "2.csv", files={"1.csv": "a\n1\n", "2.csv": second})
    assert "2.csv" in result.error
    assert not result.out
