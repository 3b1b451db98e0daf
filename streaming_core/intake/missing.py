"""Cells that hold no reading."""

import numpy as np

from streaming_core.arrays import Floats, Mask


def without_marks(rows: Floats, marks: tuple[float, ...]) -> Floats:
    """The rows with NaN for each value that means no reading, as float64 or float32 holds it."""
    if not marks:
        return rows
    marked = np.zeros(rows.shape, bool)
    for mark in {*marks, *np.array(marks).astype(np.float32).tolist()}:
        marked |= rows == np.float64(mark)
    return np.where(marked, np.nan, rows)


def blank_rows(rows: Floats) -> Mask:
    """Which rows have no value at all."""
    blank: Mask = ~np.isfinite(rows[:, 0])
    if blank.any():
        blank[blank] = ~np.isfinite(rows[blank]).any(axis=1)
    return blank


def with_readings(rows: Floats, marks: tuple[float, ...]) -> tuple[Floats, Mask]:
    """The rows that have a value, with NaN for each mark, and which rows were left out."""
    blank = blank_rows(rows := without_marks(rows, marks))
    return np.ascontiguousarray(rows[~blank] if blank.any() else rows), blank
