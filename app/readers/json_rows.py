"""Decoded JSON rows, lists or objects, as batches."""

import itertools
import json
import math
import operator
import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from app.readers.batch import Batch, Unreadable, Wanted
from app.readers.cells import is_missing, is_number
from app.readers.choice import (
    Kind,
    choose_all,
    choose_named,
    holds_dates,
    matrix_batch,
    tidy,
)
from app.readers.errors import ReadError, shown
from app.readers.groups import Groups, label
from streaming_core.arrays import Floats

Numbers = list[float | None]
Row = Numbers | dict[str, Any]
SAMPLE_VALUES = 100  # enough to tell what a column holds
BATCH_CELLS = 2**20  # objects that lack most keys make far more cells than they have text
KINDS = {float: Kind.NUMBER, int: Kind.NUMBER, list: Kind.LIST}
TYPE_NAMES = {list: "a list", dict: "an object", float: "a number", int: "a number"}


def batches(blocks: Iterable[list[Any]], wanted: Wanted) -> Iterator[Batch]:
    """Blocks of rows that passed as `Row`, or through `check`."""
    blocks = filter(None, blocks)
    if not (first := next(blocks, None)):
        return
    form = type(first[0])
    _check_form(first, form, 1)
    reader = _Objects(first, wanted) if form is dict else _Lists(wanted)
    start = 1
    for rows in itertools.chain([first], blocks):
        _check_form(rows, form, start)
        step = (
            max(1, BATCH_CELLS // len(reader.keys)) if isinstance(reader, _Objects) else len(rows)
        )
        for at in range(0, len(rows), step):
            yield reader.batch(rows[at : at + step], start + at)
        start += len(rows)


def check(rows: list[Any], start: int) -> list[Any]:
    """Hold rows from the lenient decoder to what the strict one would pass."""
    for number, row in enumerate(rows, start):
        if type(row) is list:
            _check_numbers(row, f"row {number}")
        elif type(row) is not dict:
            raise ReadError(
                f"row {number} is {_described(row)}, not a list or an object; "
                "one row is [[1, 2]], one column is [[1], [2]]"
            )
    return rows


def _check_form(rows: list[Any], form: type, start: int) -> None:
    if set(map(type, rows)) != {form}:
        index = next(index for index, row in enumerate(rows) if type(row) is not form)
        found = _described(rows[index])
        raise ReadError(f"row {start + index} is {found}, but row 1 is {TYPE_NAMES[form]}")


def _described(value: Any) -> str:
    if isinstance(value, str):
        return f"the text {shown(value)}"
    return TYPE_NAMES.get(type(value)) or json.dumps(value)


def _check_numbers(row: list[Any], where: str) -> None:
    for place, value in enumerate(row, 1):
        if value is not None and type(value) not in (float, int):
            raise ReadError(f"{where}, column {place} is {_described(value)}, not a number")


def _matrix(rows: Sequence[Sequence[float | None]], width: int) -> Floats:
    try:  # packing is three times as fast as numpy.array
        packed = b"".join(itertools.starmap(struct.Struct(f"{width}d").pack, rows))
    except struct.error:  # a null
        return np.array(rows, np.float64)
    return np.frombuffer(packed).reshape(len(rows), width)


def _cell(value: Any, where: str) -> float:
    if _is_blank(value):
        return math.nan
    if type(value) not in (float, int):
        raise ReadError(f"{where} is {_described(value)}, not a number")
    return float(str(value))  # through text, an integer past float64 is infinite and no error


class _Lists:
    def __init__(self, wanted: Wanted) -> None:
        self.wanted = wanted
        self.width: int | None = None

    def batch(self, rows: list[Numbers], start: int) -> Batch:
        if self.width is None:
            self.width = len(rows[0])
            choose_all(self.width, self.wanted)
        if set(map(len, rows)) != {self.width}:
            index = next(index for index, row in enumerate(rows) if len(row) != self.width)
            raise ReadError(
                f"row {start + index} has {len(rows[index])} values, but row 1 has {self.width}"
            )
        return matrix_batch(_matrix(rows, self.width), self.wanted, start)


class _Objects:
    def __init__(self, first: list[dict[str, Any]], wanted: Wanted) -> None:
        """Chooses the columns by the first block of rows."""
        self.wanted = wanted
        found = _survey(first)
        found |= {name: [] for name in _absent(found, wanted)}
        wanted.check_width(len(found))
        kinds = [_kind(key, values) for key, values in found.items()]
        for key, values in found.items():
            asked = wanted.columns or _folded(key) == _folded(wanted.group_by or "")
            if not asked and values and all(map(_is_quoted_number, values)):
                raise ReadError(
                    f"column {shown(key)} holds numbers in quotes, such as {shown(values[0])}; "
                    f"remove the quotes or, to leave it out, {wanted.how_to_pick}"
                )
        keys = list(found)
        self.choice = choose_named(keys, kinds, wanted)
        self.keys = [keys[place] for place in self.choice.places]
        self.group = None if self.choice.group is None else keys[self.choice.group]
        self.known = set(keys)
        self.unsure = [key for key in self.keys if not found[key]]  # may turn out to hold text
        self.left_out = self.choice.left_out
        self.vectors = _Lists(replace(wanted, columns=None, picked=False, group_by=None))
        self.gap: Numbers = [None] * len(next(filter(_is_vector, found[self.keys[0]]), []))

    def batch(self, rows: list[dict[str, Any]], start: int) -> Batch:
        if set().union(*rows) - self.known:
            self._meet_new_keys(rows, start)
        unreadable = self._blank_out_text(rows, start)
        try:
            cells = list(map(operator.itemgetter(*self.keys), rows))
        except KeyError:  # many writers leave a key out where others write null
            nulls = dict.fromkeys(self.keys)
            cells = list(map(operator.itemgetter(*self.keys), (nulls | row for row in rows)))
        key = self.group
        groups = None if key is None else Groups.of([label(row.get(key)) for row in rows])
        if self.choice.vector:
            self.wanted.check_cells(len(rows) * len(self.gap))
            batch = self.vectors.batch(self._vectors(cells, start), start)
            return replace(batch, left_out=self.left_out, groups=groups)
        numbers = self._numbers(cells if len(self.keys) > 1 else list(zip(cells)), start)
        matrix = _matrix(numbers, len(self.keys))
        return Batch(
            matrix, self.choice.columns, self.left_out, start, unreadable=unreadable, groups=groups
        )

    def _blank_out_text(self, rows: list[dict[str, Any]], start: int) -> Unreadable | None:
        """A column that started blank was only guessed to be numeric, so text is no fault."""
        found = None
        for number, row in enumerate(rows if self.unsure else (), start):
            for key in self.unsure:
                if _is_text(value := row.get(key)):
                    first = f"row {number}, column {shown(key)}: {shown(str(value))}"
                    found, row[key] = Unreadable(1, first).after(found), None
        return found

    def _meet_new_keys(self, rows: list[dict[str, Any]], start: int) -> None:
        """Leave out keys that first come late, unless they hold numbers that would be lost."""
        strict = not (self.wanted.picked or self.choice.vector)
        new: dict[str, None] = {}
        for number, row in enumerate(rows, start):
            for key in sorted(row.keys() - self.known):
                if strict and type(row[key]) in (float, int):
                    raise ReadError(
                        f"row {number}: unknown column {shown(key)}; "
                        "a key that comes this late must be in the first row too, if only as null"
                    )
                new[key] = None
        self.left_out = tuple(dict.fromkeys([*self.left_out, *(tidy(key) for key in new)]))
        self.wanted.check_width(len(self.left_out))

    def _numbers(self, rows: list[Any], start: int) -> Sequence[Sequence[float | None]]:
        if set(map(type, itertools.chain.from_iterable(rows))) <= {float, type(None)}:
            return rows
        try:
            return msgspec.convert(rows, list[Numbers])
        except msgspec.ValidationError:
            names = [shown(key) for key in self.keys]
            return [
                [
                    _cell(value, f"row {number}, column {name}")
                    for value, name in zip(row, names, strict=True)
                ]
                for number, row in enumerate(rows, start)
            ]

    def _vectors(self, cells: list[Any], start: int) -> list[Numbers]:
        rows = [self.gap if cell is None else cell for cell in cells]
        try:
            return msgspec.convert(rows, list[Numbers])
        except msgspec.ValidationError:
            _check_form(rows, list, start)
            return [
                [_cell(value, f"row {number}, column {at}") for at, value in enumerate(row, 1)]
                for number, row in enumerate(rows, start)
            ]


def _survey(rows: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """Each key's first values that are not missing."""
    found: dict[str, list[Any]] = {key: [] for key in itertools.chain.from_iterable(rows)}
    for seen, row in enumerate(rows, 1):
        for key, value in row.items():
            if len(values := found[key]) < SAMPLE_VALUES:
                values.extend(() if _is_blank(value) else [value])
        if seen % SAMPLE_VALUES == 0 and all(found.values()):
            break
    return found


def _absent(keys: Iterable[str], wanted: Wanted) -> list[str]:
    """The stream's columns that no object mentions. If that is all, it is the wrong data."""
    present, columns = set(map(_folded, keys)), () if wanted.picked else wanted.columns or ()
    absent = [name for name in columns if _folded(name) not in present]
    return absent if len(absent) < len(columns) else []


def _folded(name: str) -> str:
    return tidy(name).casefold()


def _is_text(value: Any) -> bool:
    numeric = type(value) in (float, int) or _is_quoted_number(value) or _is_vector(value)
    return not numeric and not _is_blank(value)


def _is_blank(value: Any) -> bool:
    return value is None or (is_missing(value) if isinstance(value, str) else value != value)


def _is_quoted_number(value: Any) -> bool:
    return isinstance(value, str) and is_number(value)


def _kind(key: str, values: list[Any]) -> Kind:
    """What most of the values are. Numbers win a tie, so that one word drops no column."""
    votes = Counter(KINDS.get(type(value), Kind.TEXT) for value in values)
    if set(votes) == {Kind.NUMBER} and holds_dates(key, values):
        return Kind.LABEL
    if votes[Kind.LIST] and not _is_vector(values[0]):
        votes[Kind.TEXT] += votes.pop(Kind.LIST)
    return max((Kind.NUMBER, Kind.LIST, Kind.TEXT), key=votes.__getitem__) if values else Kind.BLANK


def _is_vector(value: Any) -> bool:
    return type(value) is list and any(type(item) in (float, int) for item in value)
