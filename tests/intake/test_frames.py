import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from streaming_core.intake.rows import as_rows

FRAMES = {
    "pandas": pd.DataFrame,
    "nullable pandas": lambda cells: pd.DataFrame(cells).convert_dtypes(),
    "Arrow-backed pandas": lambda cells: pa.table(cells).to_pandas(types_mapper=pd.ArrowDtype),
    "Dask": lambda cells: dd.from_pandas(pd.DataFrame(cells)),
    "Polars": pl.DataFrame,
    "lazy Polars": pl.LazyFrame,
    "Arrow table": pa.table,
    "Arrow batch": pa.record_batch,
}
each_frame = pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)


@each_frame
def test_columns_go_by_name(frame):
    data = frame({"b": [1, None], "on": [True, False], "a": [0.5, 2]})
    assert as_rows(data)[1] == ("b", "on", "a")
    assert_array_equal(as_rows(data, ("a", "b", "on"))[0], [[0.5, 1, 1], [2, np.nan, 0]])


@each_frame
def test_text_is_refused_by_name(frame):
    with pytest.raises(ValueError, match="column 't' does not hold real numbers"):
        as_rows(frame({"a": [1, 2], "t": ["1", "2"]}))


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.Table.from_pandas])
@pytest.mark.parametrize("others", [{}, {"b": [1, 2, 3]}])
def test_a_missing_category_is_missing(convert, others):
    data = convert(pd.DataFrame({"a": pd.Categorical([10, None, 30]), **others}))
    assert_array_equal(as_rows(data)[0][:, 0], [10, np.nan, 30])


def test_an_index_that_arrow_keeps_is_no_column():
    table = pa.Table.from_pandas(pd.DataFrame({"user": [70, 30], "a": [1, 2]}).set_index("user"))
    rows, names = as_rows(table)
    assert (rows.tolist(), names) == ([[1], [2]], ("a",))


@pytest.mark.parametrize(
    "data", [pd.DataFrame([[1, 2]], columns=["a", "a"]), pa.table([[1], [2]], names=["a", "a"])]
)
def test_a_repeated_name_is_refused(data):
    with pytest.raises(ValueError, match="repeated column 'a'"):
        as_rows(data)


def test_importing_the_core_loads_no_library_of_frames_or_tensors():
    code = "import sys, streaming_core; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"narwhals", "pandas", "polars", "pyarrow", "torch"} & set(loaded)
