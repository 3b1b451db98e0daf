import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from app.readers import csv_block
from app.readers.batch import Wanted
from app.readers.files import read_files
from tests.readers.reading import as_bytes
from tests.readers.test_npy import saved


def grouped(path, data, group_by):
    """Each row that has a value, after its group."""
    path.write_bytes(as_bytes(data))
    return [
        (batch.groups.values[code], *row)
        for _, batch in read_files([str(path)], Wanted(group_by=group_by))
        for code, row in zip(batch.groups.codes, batch.rows.tolist(), strict=True)
        if not np.isnan(row).all()
    ]


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


FORMS = {
    "csv": ("a,id,b\n1,7,2\n3,8,4\n", "id"),
    "no header": ("1.0,7,2\n3,8,4\n", "2"),
    "vectors": ('id,v\n7,"[1, 2]"\n8,"[3, 4]"\n', "id"),
    "objects": (json.dumps([{"id": 7, "a": 1, "b": 2}, {"id": 8.0, "a": 3, "b": 4}]), "ID"),
    "quoted": (json.dumps([{"id": "7", "v": [1, 2]}, {"id": "8", "v": [3, 4]}]), "id"),
    "lists": ("[[7, 1, 2], [8, 3, 4]]", "1"),
    "npy": (saved([[1.0, 2, 7], [3, 4, 8]]), "3"),
    "parquet": (parquet(a=[1, 3], id=[7, 8], b=[2, 4]), "id"),
    "categories": (parquet(id=pa.array(["7", "8"]).dictionary_encode(), v=[[1, 2], [3, 4]]), "id"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_format_gives_the_same_groups(tmp_path, form):
    assert grouped(tmp_path / "t", *FORMS[form]) == [("7", 1, 2), ("8", 3, 4)]


@pytest.mark.parametrize("least_bytes", [0, 2**30])
@pytest.mark.parametrize("delimiter", ",;\t ")
def test_values_are_kept_as_text_by_both_parsers(tmp_path, monkeypatch, delimiter, least_bytes):
    monkeypatch.setattr(csv_block, "POLARS_BYTES", least_bytes)
    cells = ["NA", "007", "7", "web.1", '"x y"', "null", '" NA"'] * 10
    lines = [f"1{delimiter}{cell}{delimiter}{at}" for at, cell in enumerate(cells)]
    lines[20:20] = ["", "# note"]
    lines[30] = lines[30].replace(delimiter, delimiter + " ")
    text = "\n".join([delimiter.join("agb"), *lines, delimiter.join(["70", "Total", "2415"])])
    expected = [(cell.strip('" '), 1, at) for at, cell in enumerate(cells)]
    assert grouped(tmp_path / "t", text, "g") == expected
