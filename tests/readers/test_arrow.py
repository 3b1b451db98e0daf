import datetime
import decimal
import gzip
import io
import struct
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import app.readers.arrow
from app.readers import ReadError, TooLarge, UnsupportedFormat
from app.readers.batch import Wanted
from tests.readers.reading import NAN, assert_rows, load, post, refusal

ARROW = "application/vnd.apache.arrow.stream"


def streamed(columns, compression=None):
    table, options = pa.table(columns), pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_stream(file := io.BytesIO(), table.schema, options=options) as writer:
        writer.write_table(table)
    return file.getvalue()


@pytest.mark.parametrize("compression", [None, "lz4", "zstd"])
def test_numeric_columns(compression):
    columns = {
        "a": [1, None],
        "day": [datetime.date(2024, 1, 1)] * 2,
        "site": pa.array(["x", "y"]).dictionary_encode(),
        "b": [decimal.Decimal("0.5"), decimal.Decimal(2)],
    }
    batch = post(streamed(columns, compression), ARROW, ("b", "a"))
    assert_rows(batch, [[0.5, 1], [2, NAN]], ("b", "a"))
    assert (batch.left_out, batch.first_missing) == (("day", "site"), "row 2, column 'a'")


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float32()), pa.large_list(pa.float32()), pa.list_(pa.float32(), 2)]
)
def test_embeddings_in_a_list_column(kind, tmp_path):
    table = pa.table({"id": [1, 2, 3], "v": pa.array([[1, 2], None, [3, None]], kind)})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=1)
    pa.feather.write_feather(table, tmp_path / "a.feather")
    for batch in (
        post(streamed(table), ARROW),
        load(tmp_path / "a.parquet"),
        load(tmp_path / "a.gz", gzip.compress((tmp_path / "a.parquet").read_bytes())),
        load(tmp_path / "a.feather"),
        load(tmp_path / "unnamed", streamed(table)),
    ):
        assert_rows(batch, [[1, 2], [NAN, NAN], [3, NAN]])
        assert (batch.rows.dtype, batch.left_out) == (np.float32, ("id",))


@pytest.mark.parametrize("index", [None, "user_id", "__null_dask_index__"])
def test_a_frames_index_is_left_out_and_its_blank_column_kept(index, tmp_path):
    frame = pd.DataFrame({"a": [1.0, 2, 3], "gap": NAN}, index=pd.Index([7, 3, 4], name=index))
    frame.assign(month=pd.Period("2024-01")).to_parquet(path := tmp_path / "a")
    assert_rows(load(path), [[1, NAN], [2, NAN], [3, NAN]], ("a", "gap"))
    assert_rows(post(streamed(frame), ARROW, ("a",)), [[1], [2], [3]], ("a",))
    if index:
        assert_rows(load(path, columns=(index,), picked=True), [[7], [3], [4]], (index,))
    with pytest.raises(ReadError, match="Parquet data is damaged"):
        load(path, path.read_bytes()[:-9])


@pytest.mark.parametrize(
    "vectors",
    [
        pa.FixedShapeTensorArray.from_numpy_ndarray(np.float32([[1, 2], [3, 4]])),
        pa.FixedShapeTensorArray.from_numpy_ndarray(np.float32([[[1], [2]], [[3], [4]]])),
        pa.ListViewArray.from_arrays([2, 0], [2, 2], [3.0, 4, 1, 2]),
        pa.array([[1, 2], [3, 4]], pa.large_list_view(pa.int8())),
    ],
    ids=["tensor", "matrices", "list view", "large list view"],
)
def test_other_layouts_of_a_list_column(vectors):
    assert_rows(post(streamed({"id": [7, 8], "v": vectors}), ARROW), [[1, 2], [3, 4]])


@pytest.mark.parametrize("encode", [pc.dictionary_encode, pc.run_end_encode])
def test_encoded_numbers_are_numbers(encode):
    batch = post(streamed({"id": [7, 8, 9], "a": encode(pa.array([50, None, 50]))}), ARROW)
    assert_rows(batch, [[7, 50], [8, NAN], [9, 50]], ("id", "a"))


def test_a_period_is_no_number_where_pandas_is_not_loaded():
    month = pa.field("month", pa.int64(), metadata={"ARROW:extension:name": "pandas.period"})
    first = pa.record_batch([[648], [1.5]], pa.schema([month, ("a", pa.float64())]))
    assert app.readers.arrow._choose(first, Wanted()).columns == ("a",)


def test_a_first_batch_may_have_a_blank_column():
    assert_rows(post(streamed({"a": [1], "b": [None]}), ARROW), [[1, NAN]], ("a", "b"))


def test_faults_are_named():
    assert "row 2 has 1 values" in refusal(streamed({"v": [[1, 2], [3]]}), ARROW)
    assert "'a' does not hold numbers" in refusal(streamed({"a": ["x"]}), ARROW, ("a",))
    assert "damaged or cut off" in refusal(streamed({"a": [1, 2]})[:-12], ARROW)
    assert "more data follows" in refusal(streamed({"a": [1]}) * 2, ARROW)


@pytest.mark.parametrize(
    "body",
    [
        streamed({"a": np.zeros(10**5)}, "zstd"),
        streamed({"a": [1], "t": pa.array(["x" * 10**6]).dictionary_encode()}, "lz4"),
        streamed({"a": np.zeros(77)}, "zstd").replace(
            struct.pack("<q", 616), struct.pack("<q", 2**50)
        ),
        streamed({"a": pa.nulls(10**6)}),
        streamed({"v": pa.array([[1.0] * 100] + [None] * 900)}),
    ],
    ids=["compressed", "dictionary", "lying length", "nulls", "null lists"],
)
def test_a_small_body_cannot_claim_a_huge_batch(body):
    with pytest.raises(TooLarge):
        post(body, ARROW, max_cells=1000)


def test_without_pyarrow_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.delitem(sys.modules, "app.readers.arrow", raising=False)
    monkeypatch.delattr(app.readers, "arrow", raising=False)
    with pytest.raises(UnsupportedFormat, match="the extra `arrow`"):
        post(b"", ARROW)
