import gzip
import json
import tracemalloc

import numpy as np
import pytest

from app.readers import ReadError, csv_table, json_document, ndjson, npy
from app.readers.batch import Wanted
from app.readers.files import read_files
from tests.readers.reading import assert_rows, load
from tests.readers.test_npy import saved

WRITERS = {
    "csv": lambda rows: "".join(",".join(map(str, row)) + "\n" for row in rows).encode(),
    "json": lambda rows: json.dumps(rows).encode(),
    "wrapped": lambda rows: json.dumps({"points": rows}, indent=1).encode(),
    "ndjson": lambda rows: "\n".join(map(json.dumps, rows)).encode(),
    "npy": saved,
}


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("form", WRITERS)
def test_the_content_tells_the_format(form, zipped, tmp_path):
    data = WRITERS[form](rows := [[1.5, 2], [3, 4]])
    for name in ("data", "DATA.JSON", "data.jsonl") if "json" in form else ("data",):
        assert_rows(load(tmp_path / name, gzip.compress(data) if zipped else data), rows)


@pytest.mark.parametrize("form", WRITERS)
def test_memory_does_not_grow_with_the_file(form, tmp_path, monkeypatch):
    for module in (csv_table, json_document, ndjson):
        monkeypatch.setattr(module, "BLOCK_CHARACTERS", 2**14)
    monkeypatch.setattr(csv_table, "CHARACTERS_A_COLUMN", 1)
    monkeypatch.setattr(npy, "BLOCK_BYTES", 2**14)
    peaks = []
    for count in (4000, 40_000):
        (path := tmp_path / "data").write_bytes(WRITERS[form]([[1 / 3, 2 / 3]] * count))
        tracemalloc.start()
        assert sum(len(batch.rows) for _, batch in read_files([str(path)], Wanted())) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 200_000


def test_a_row_a_line_may_start_with_a_missing_value(tmp_path):
    assert_rows(load(tmp_path / "data", "[null,2,3]\n[4,5,6]\n"), [[np.nan, 2, 3], [4, 5, 6]])


def test_several_files_need_a_row_among_them(tmp_path):
    (empty := tmp_path / "empty").write_text("")
    (full := tmp_path / "full").write_text("1,2\n")
    assert [name for name, _ in read_files([str(full), str(empty)], Wanted())] == [str(full)]
    with pytest.raises(ReadError, match="no rows of data in any file"):
        list(read_files([str(empty)] * 2, Wanted()))


def test_later_files_are_matched_to_the_first(tmp_path):
    texts = {"1.csv": "a,b\n1,100\n", "2.jsonl": '{"b":100,"a":1}', "3.csv": "a,c\n1,2\n"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    batches = read_files([str(tmp_path / name) for name in texts], Wanted())
    np.testing.assert_array_equal([next(batches)[1].rows for _ in range(2)], [[[1, 100]]] * 2)
    with pytest.raises(ReadError, match=r"3\.csv: missing column 'b'; unknown column 'c'"):
        next(batches)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "no rows of data"),
        ("\N{NO-BREAK SPACE}\n", "no rows of data"),
        (b"a,b\n", "no rows of data"),
        (b"PK\3\4rest", "Excel workbook"),
        (gzip.compress(b"1,2\n" * 99, mtime=0)[:-9], "gzip data is damaged or cut off"),
    ],
)
def test_faults_are_named(data, cause, tmp_path):
    with pytest.raises(ReadError, match=cause):
        load(tmp_path / "data", data)
