"""What callers pass, turned into a matrix of floats."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streaming_core.arrays import Floats
from streaming_core.intake.floats import as_floats as as_floats
from streaming_core.intake.frames import is_frame, read_frame
from streaming_core.intake.names import distinct, positions

Names = tuple[str, ...] | None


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
    rows, names = read_frame(data) if is_frame(data) else (as_floats(data), None)
    given = names or given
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
