"""One CSV line as a row of numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from app.readers.batch import Unreadable, Wanted
from app.readers.cells import decimal_marks, is_missing, is_number, number
from app.readers.choice import Kind
from app.readers.csv_layout import Layout
from app.readers.csv_records import Record, is_remark, kind_of
from app.readers.csv_strays import Strays
from app.readers.errors import ReadError, shown


@dataclass
class Faults:
    """What was wrong with the lines of one block."""

    strays: list[int] = field(default_factory=list)  # lines whose numbers must not count
    unreadable: Unreadable | None = None


@dataclass(frozen=True)
class Parser:
    layout: Layout
    places: Sequence[int]
    spare: Sequence[int]  # fields at the end that were taken for no columns, and must stay blank
    decimal: str | None  # None if the first rows do not show it: a point, but 1,234 is refused
    wanted: Wanted
    group: int | None = None  # the place of the column that rows are grouped by

    def label(self, record: Record) -> str:
        """The record's cell in that column."""
        known = self.group is not None and self.group < len(record.cells)
        return record.cells[self.group or 0] if known else ""

    @cached_property
    def names(self) -> list[str]:
        return list(self.layout.names or ())

    @cached_property
    def strays(self) -> Strays:
        return Strays(self.layout, self.places)

    @cached_property
    def numeric_name(self) -> tuple[int, float] | None:
        """A used column and its name, if that is a number in a header that also has a word."""
        if all(map(is_number, self.names)):
            return None
        values = enumerate(number(self.names[place]) for place in self.places)
        return next(((at, value) for at, value in values if value is not None), None)

    @property
    def trusts_points(self) -> bool:
        """Whether 1.234 is surely a fraction, as Python and Polars take it to be."""
        return self.decimal == "point" if self.decimal else self.layout.delimiter != ";"

    @cached_property
    def _by_folded(self) -> dict[str, str]:
        return {name.casefold(): name for name in self.names}

    def as_names(self, cells: list[str]) -> list[str]:
        """Each cell as the header spells it: an exact match first, else in any letter case."""
        exact = set(self.names)
        stripped = map(str.strip, cells)
        return [c if c in exact else self._by_folded.get(c.casefold(), c) for c in stripped]

    def could_be_header(self, cells: list[str]) -> bool:
        used = {cells[at] for at in self.places if at < len(cells)}
        return sum(kind_of([cell]) is Kind.TEXT for cell in used) == len(self.places)

    def is_note(self, cells: list[str]) -> bool:
        return len(cells) == 1 < self.layout.width and not is_number(cells[0])

    def row(self, record: Record, faults: Faults, notes_allowed: bool = True) -> list[float] | None:
        """A record's numbers, or None for a comment."""
        cells, width = record.cells, self.layout.width
        if len(cells) != width or width == 1:
            if is_remark(cells):
                return None
            if notes_allowed and self.is_note(cells):
                return [math.nan] * len(self.places)
            if len(cells) <= max(self.places) or any(map(str.strip, cells[width:])):
                raise wrong_length(record, width)
        self._check_spare(record)
        if self.numeric_name and list(map(str.strip, cells)) == self.names:
            return [math.nan] * len(self.places)
        values = self._numbers(record)
        if math.isnan(sum(values)):
            self._look_into_gaps(record, values, faults)
        return values

    def _numbers(self, record: Record) -> list[float]:
        used = [record.cells[place] for place in self.places]
        if self.trusts_points or not any("." in cell for cell in used):
            try:
                return list(map(float, used))
            except ValueError:
                pass
        self._check_repeated_header(record)
        return [self._cell(cell, record.line) for cell in used]

    def _look_into_gaps(self, record: Record, values: list[float], faults: Faults) -> None:
        gaps = [at for at, value in zip(self.places, values, strict=True) if math.isnan(value)]
        if len(gaps) in (0, len(values)):
            return
        if self.strays.include(record.cells):
            faults.strays.append(record.line)
        elif words := [at for at in gaps if not is_missing(record.cells[at])]:
            column = shown(self.names[words[0]]) if self.names else words[0] + 1
            first = f"line {record.line}, column {column}: {shown(record.cells[words[0]])}"
            faults.unreadable = Unreadable(len(words), first).after(faults.unreadable)

    def _cell(self, cell: str, line: int) -> float:
        decimal = self.decimal or "point"
        if (value := number(cell, decimal)) is not None:
            if not self.decimal:
                self._check_mark(cell, line)
            return value
        if ("," in cell or "." in cell) and is_number(cell):
            other = "comma" if decimal == "point" else "point"
            raise ReadError(
                f"line {line}: {shown(cell)} has a decimal {other}, but the table is read with a "
                f"decimal {decimal}; correct it, or {self.wanted.option('decimal', other)}"
            )
        return math.nan

    def _check_mark(self, cell: str, line: int) -> None:
        marked = "," in cell or ("." in cell and not self.trusts_points)
        if marked and is_number(cell) and len(decimal_marks(cell)) > 1:
            raise ReadError(
                f"line {line}: the mark in {shown(cell)} may be for decimals or for thousands; "
                f"{self.wanted.option('decimal', 'point')}, or comma"
            )

    def _check_spare(self, record: Record) -> None:
        for place in self.spare:
            if place < len(record.cells) and is_number(record.cells[place]):
                raise ReadError(
                    f"line {record.line} has a number in column {place + 1}, which is blank in "
                    f"the first rows and has no name; add a header, or {self.wanted.how_to_pick}"
                )

    def _check_repeated_header(self, record: Record) -> None:
        """Tables that were joined end to end must agree on their columns, and on the order."""
        if self.names[1:] and not is_number(record.cells[self.places[0]]):
            names, cells = self.names, self.as_names(record.cells)
            if cells != names and set(cells) == set(names):
                raise ReadError(f"line {record.line} repeats the header in another order")
            same = [names[at] == cells[at] for at in self.places]
            if any(same) and not all(same) and self.could_be_header(cells):
                raise second_table(record)


def wrong_length(record: Record, width: int) -> ReadError:
    return ReadError(
        f"line {record.line} has {len(record.cells)} fields, but the table has {width}"
    )


def second_table(header: Record) -> ReadError:
    return ReadError(
        f"line {header.line} starts a second table with other columns; save each on its own"
    )
