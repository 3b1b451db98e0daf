"""What callers pass, turned into a matrix of floats."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streaming_core.arrays import Floats, Mask
from streaming_core.intake.names import distinct, listed, positions

Names = tuple[str, ...] | None


def as_floats(values: Any) -> Floats:
    """float32 where that holds the values exactly, else float64. A missing value becomes NaN."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, as_floats(values.data))
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError("rows must all have the same length") from error
    if array.dtype == object and not any(isinstance(cell, str | bytes) for cell in array.flat):
        try:
            return array.astype(np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"rows must hold real numbers: {error}") from error
    if array.dtype.kind not in "biuf":
        found = "text" if array.dtype.kind in "OSUT" else array.dtype
        raise ValueError(f"rows must hold real numbers, not {found}")
    narrow = np.can_cast(array.dtype, np.float32)
    with np.errstate(over="ignore"):  # a long double past float64 counts as infinite
        return array.astype(np.float32 if narrow else np.float64, copy=False)


def _frame_values(frame: Any) -> Floats:
    """The numbers in a pandas or polars frame; ValueError names columns that hold others."""
    if (whole := np.asarray(frame)).dtype.kind in "biuf" and hasattr(frame, "isna"):
        return as_floats(whole)
    columns, refused = [], []
    for name in frame.columns:
        column = frame[name]
        values = column.to_numpy()
        if values.dtype == object and hasattr(column, "isna"):  # pandas.NA has no float value
            values = np.where(column.isna(), np.nan, values)
        try:
            columns.append(as_floats(values))
        except ValueError:
            refused.append(str(name))
    if refused:
        raise ValueError(f"column {listed(refused)} does not hold real numbers")
    return np.column_stack(columns) if columns else np.empty((0, 0))


def complete(rows: Floats) -> Mask:
    """Which rows have no missing value."""
    if math.isfinite(np.vdot(rows, rows)):  # one fast pass that nearly always settles it
        return np.ones(len(rows), bool)
    return np.asarray(np.isfinite(rows).all(axis=1))


def check_names(names: Sequence[str]) -> tuple[str, ...]:
    if isinstance(names, str) or not len(names) or not all(isinstance(n, str) for n in names):
        raise ValueError("columns must be a list of at least one name")
    return distinct([str(name) for name in names])


def as_rows(
    data: Any, columns: Names = None, dim: int | None = None, given: Sequence[str] | None = None
) -> tuple[Floats, Names]:
    """`data` as an (n, d) float matrix, and the column names that apply to it.

    Named columns (a frame's, or `given`) are put in the order of `columns`, or supply the names
    if there are none yet.
    """
    if hasattr(data, "columns") and hasattr(data, "to_numpy"):
        if list(data.columns) != list(range(len(data.columns))):  # pandas' default is no names
            given = distinct([str(name) for name in data.columns])
        rows = _frame_values(data)
    else:
        rows = as_floats(data)
    if given is not None and given != columns and rows.ndim == 2:
        given = check_names(given)
        if len(given) != rows.shape[1]:
            raise ValueError(f"rows have {rows.shape[1]} columns, but {len(given)} names")
        if columns not in (None, given):
            rows = rows.take(positions(given, columns or ()), axis=1)
        columns = columns or given
    if rows.shape in ((0,), (0, 0)):
        return np.empty((0, dim or 0)), columns or None
    if rows.ndim != 2:
        raise ValueError(
            f"rows must have shape (n, d), not {rows.shape}; one row is [[1, 2]], "
            "one column is [[1], [2]]"
        )
    if rows.shape[1] == 0:
        raise ValueError("rows must have at least one column")
    if dim is not None and rows.shape[1] != dim:
        raise ValueError(f"rows have {rows.shape[1]} columns, but the stream has {dim}")
    return rows, columns
