"""The caller's x and y, checked and without their incomplete rows."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from streaming_core.arrays import Floats
from streaming_core.intake.names import distinct, listed
from streaming_core.intake.rows import Names, as_floats, as_rows


class Table(NamedTuple):
    x: Floats  # (n, d), all finite
    y: Floats  # (n,)
    names: Names
    skipped: int


def naming(names: Names, indices: Iterable[int]) -> str:
    """Columns for a message, by name or else by position."""
    return listed([names[index] if names else f"x[:, {index}]" for index in indices])


def _two_dimensional(data: Any) -> Any:
    """A series or a flat list is one column."""
    if hasattr(data, "to_frame"):
        return data.to_frame()
    if hasattr(data, "columns"):
        return data
    values = as_floats(data)
    return values[:, None] if values.ndim == 1 else values


def _response(y: Any) -> Floats:
    try:
        values = as_rows(_two_dimensional(y), dim=1)[0]
    except ValueError as error:
        raise ValueError("y must hold one real number for each row") from error
    return values[:, 0]


def read_table(x: Any, y: Any, columns: Sequence[str] | None, fit_intercept: bool) -> Table:
    """ValueError if the shapes disagree or too few complete rows remain."""
    names = None if columns is None else distinct([str(name) for name in columns])
    rows, names = as_rows(_two_dimensional(x), names)
    response, dim = _response(y), rows.shape[1]
    if len(response) != len(rows):
        raise ValueError(f"x has {len(rows)} rows, but y has {len(response)}")
    if not len(rows):
        raise ValueError("there are no rows to fit")
    if names is not None and len(names) != dim:
        raise ValueError(f"x has {dim} columns, but {len(names)} names are given")
    present, complete = np.isfinite(rows), np.isfinite(response)
    if not present.all():
        complete &= present.all(axis=1)
    count, unknowns = int(complete.sum()), dim + bool(fit_intercept)
    skipped = len(rows) - count
    if count <= unknowns:
        fault = f"too few rows: the fit needs at least {unknowns + 1}, and has {count}"
        if skipped:
            fault += f" after skipping {skipped} with a missing value"
        if len(empty := np.flatnonzero(~present.any(axis=0))):
            fault += f"; column {naming(names, empty)} has no values"
        raise ValueError(fault)
    if skipped:
        rows, response = rows[complete], response[complete]
    return Table(rows, response, names, skipped)
