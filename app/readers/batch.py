"""What a reader is asked for, and what it gives back."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from app.readers.errors import ReadError, TooLarge, shown
from app.readers.groups import Groups
from streaming_core.arrays import Floats, Integers
from streaming_core.intake.rows import Names

MAX_FILE_DIM = 10_000_000  # a wider row is a damaged file, and would not fit in memory
SPARE_COLUMNS = 1000  # text columns that a table may have beyond the limit on its dimension


@dataclass(frozen=True)
class Wanted:
    """What the rows must fit, and the user's answers where a table is ambiguous."""

    columns: Names = None
    dim: int | None = None
    picked: bool = False  # `columns` is a choice, so other numeric columns are no fault
    max_dim: int = MAX_FILE_DIM
    max_cells: int = sys.maxsize
    over_http: bool = False
    header: str | None = None  # "present" or "absent"
    decimal: str | None = None  # "point" or "comma"
    delimiter: str | None = None  # "comma", "semicolon", "tab", "pipe" or "space"
    group_by: str | None = None  # the column that says which group each row belongs to

    def option(self, name: str, values: str) -> str:
        """How this user spells the option that settles a doubt."""
        if self.over_http:
            return f"add '; {name}={values}' to the Content-Type"
        return f"pass --{name} {values}"

    @property
    def how_to_pick(self) -> str:
        where = "the stream's `columns` setting" if self.over_http else "--columns"
        return f"name the columns to use with {where}"

    def check_dim(self, dim: int) -> None:
        if dim > self.max_dim:
            raise TooLarge(f"rows have {dim} columns; the limit is {self.max_dim}")
        if dim == 0:
            raise ReadError("rows must have at least one column")
        if self.dim not in (None, dim):
            raise ReadError(f"rows have {dim} columns, but the stream has {self.dim}")

    def check_width(self, width: int) -> None:
        """Bound a table's columns, text ones included, before any work is spent on each."""
        if width > self.max_dim + SPARE_COLUMNS:
            raise TooLarge(f"rows have more columns than the limit of {self.max_dim}")

    def check_cells(self, cells: int) -> None:
        if cells > self.max_cells:
            raise TooLarge(f"the batch has more than {self.max_cells} values; send smaller ones")


@dataclass(frozen=True)
class Unreadable:
    """Cells of text among numbers. They count as missing, and their rows are kept."""

    count: int
    first: str  # such as "line 7, column 'cpu': 'ERR'"

    def after(self, earlier: "Unreadable | None") -> "Unreadable":
        """These and the earlier ones together."""
        return Unreadable(earlier.count + self.count, earlier.first) if earlier else self


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows that are ready for the estimator."""

    rows: Floats  # (n, d), float32 or float64; NaN is a missing value
    columns: Names = None
    left_out: tuple[str, ...] = ()  # columns that were not used
    start: int = 1  # the number of the first row in its source
    lines: Integers | None = None  # for CSV, the line that each row stands on
    places: Sequence[int] | None = None  # where each column stands in its source, from 0
    unreadable: Unreadable | None = None
    groups: Groups | None = None

    @property
    def unit(self) -> str:
        """What `numbers` counts."""
        return "row" if self.lines is None else "line"

    @property
    def numbers(self) -> Integers:
        """Where each row stands in its source, from 1."""
        return np.arange(len(self.rows)) + self.start if self.lines is None else self.lines

    @property
    def first_skipped(self) -> str | None:
        """Where the first row with no value at all is, such as "line 7". Scans the rows."""
        filled = np.isfinite(self.rows).any(axis=1)
        return None if filled.all() else self._where(int(filled.argmin()))

    @property
    def first_missing(self) -> str | None:
        """Where the first missing value is, such as "line 7, column 'cpu'". Scans the rows."""
        finite = np.isfinite(self.rows)
        if finite.all():
            return None
        row, column = divmod(int(finite.argmin()), finite.shape[1])
        if self.columns:
            return f"{self._where(row)}, column {shown(self.columns[column])}"
        return f"{self._where(row)}, column {(self.places[column] if self.places else column) + 1}"

    def _where(self, row: int) -> str:
        return f"{self.unit} {self.numbers[row]}"


def joined(batches: Sequence[Batch]) -> Batch:
    """Consecutive batches of one source, with no groups, as one."""
    if len(batches) == 1:
        return batches[0]
    lines = [batch.lines for batch in batches if batch.lines is not None]
    words = [batch.unreadable for batch in batches if batch.unreadable]
    return replace(
        batches[0],
        rows=np.concatenate([batch.rows for batch in batches]),
        left_out=batches[-1].left_out,
        lines=np.concatenate(lines) if lines else None,
        unreadable=Unreadable(sum(w.count for w in words), words[0].first) if words else None,
    )
