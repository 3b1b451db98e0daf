"""Data frames and Arrow tables as a matrix and its columns' names."""

from typing import Any

import numpy as np

from streaming_core.arrays import Floats
from streaming_core.intake.floats import as_floats
from streaming_core.intake.names import distinct, listed


def is_frame(data: Any) -> bool:
    return hasattr(type(data), "columns")


def index_columns(schema: Any) -> list[str]:
    """The columns of an Arrow schema in which pandas or Dask saved a frame's index."""
    try:
        saved = schema.pandas_metadata["index_columns"]
        return [name for name in saved if isinstance(name, str)]  # a range has no column
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
        return []


def read_frame(data: Any) -> tuple[Floats, tuple[str, ...] | None]:
    """ValueError names the columns that are repeated, or hold anything but numbers."""
    import narwhals.stable.v2 as nw  # only those who pass frames wait for it

    if hasattr(type(data), "compute"):  # Dask's
        data = data.compute()
    if nw.dependencies.is_pandas_like_dataframe(data):
        names = _names(list(data.columns))
        if all(isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in set(data.dtypes)):
            return as_floats(data.to_numpy()), names
        return _side_by_side({name: _from_pandas(cells) for name, cells in data.items()}), names
    if hasattr(data, "column_names") and hasattr(data, "schema"):  # a record batch is no frame yet
        distinct(data.column_names)
        frame = nw.from_arrow(data, backend="pyarrow").drop(
            index_columns(data.schema), strict=False
        )
    else:
        frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        return read_frame(frame.collect().to_native())
    if not isinstance(frame, nw.DataFrame):
        return as_floats(data), _names(list(data.columns))
    columns = {column.name: _from_series(column) for column in frame.iter_columns()}
    return _side_by_side(columns), _names(frame.columns)


def _names(labels: list[Any]) -> tuple[str, ...] | None:
    unnamed = labels == list(range(len(labels)))  # pandas' default
    return None if unnamed else distinct([str(label) for label in labels])


def _from_pandas(column: Any) -> Any:
    values = np.asarray(column)
    return np.where(column.isna(), np.nan, values) if values.dtype == object else values


def _from_series(column: Any) -> Any:
    native = column.to_native()
    if hasattr(getattr(native, "type", None), "index_type"):  # NumPy loses a dictionary's nulls
        return native.cast(native.type.value_type).to_numpy()
    return column.to_numpy()


def _side_by_side(columns: dict[Any, Any]) -> Floats:
    numeric, refused = [], []
    for name, values in columns.items():
        try:
            numeric.append(as_floats(values))
        except ValueError:
            refused.append(str(name))
    if refused:
        raise ValueError(f"column {listed(refused)} does not hold real numbers")
    return np.column_stack(numeric) if numeric else np.empty((0, 0))
