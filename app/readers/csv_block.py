"""A block of CSV lines as numbers: by Polars where that is safe, else cell by cell."""

import io
import itertools
from array import array
from typing import NamedTuple

import numpy as np

from app.readers.csv_lines import Faults, Parser, second_table
from app.readers.csv_records import records
from app.readers.groups import Groups
from streaming_core.arrays import Floats, Integers

# Below these, loading Polars and setting up its columns costs more than it saves.
POLARS_BYTES = 2**17
POLARS_LINES = 50
MAX_NOTES = 20  # lines of prose in a block, such as a source; more mean that it is no table


class Parsed(NamedTuple):
    data: bytes
    rows: Floats
    lines: Integers  # of each row
    faults: Faults
    groups: Groups | None


def parse(parser: Parser, data: bytes, first_line: int, height: int) -> Parsed:
    """The rows in `height` lines."""
    faults, found = Faults(), None
    large = len(data) >= POLARS_BYTES and height >= POLARS_LINES
    if large and len(data) >= height * parser.layout.width:  # Polars would pad empty lines out
        from app.readers import csv_polars

        found = csv_polars.read(parser, data, height)
    if found:
        rows, lines, labels = _rechecked(parser, *found, data, first_line, faults)
    else:
        rows, lines, labels = _cell_by_cell(parser, data.decode(), first_line, faults)
    if len(rows) < height and len(parser.places) > 1:
        _check_one_table(parser, rows, lines, data, first_line)
    return Parsed(data, rows, lines, faults, None if parser.group is None else Groups.of(labels))


def _cell_by_cell(
    parser: Parser, block: str, first_line: int, faults: Faults
) -> tuple[Floats, Integers, list[str]]:
    values, lines, labels, notes = array("d"), array("q"), [], 0
    for record in records(io.StringIO(block), parser.layout.delimiter, first_line):
        notes += parser.is_note(record.cells)
        if (row := parser.row(record, faults, notes <= MAX_NOTES)) is not None:
            values.fromlist(row)
            lines.append(record.line)
            labels.append(parser.label(record))
    return np.array(values).reshape(len(lines), len(parser.places)), np.array(lines), labels


def _rechecked(
    parser: Parser,
    rows: Floats,
    doubted: Integers,
    labels: list[str],
    data: bytes,
    first_line: int,
    faults: Faults,
) -> tuple[Floats, Integers, list[str]]:
    lines = np.arange(first_line, first_line + len(rows))
    if not len(doubted):
        return rows, lines, labels
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    starts = np.concatenate([[0], ends[:-1] + 1])
    keep = np.ones(len(rows), bool)
    keep[doubted] = False
    doubted = doubted[ends[doubted] > starts[doubted]]  # an empty line needs no look
    for index in map(int, doubted):
        line = data[starts[index] : ends[index]].decode()
        for record in records([line], parser.layout.delimiter, first_line + index):
            if (row := parser.row(record, faults)) is not None:
                rows[index], keep[index] = row, True
                if labels:
                    labels[index] = parser.label(record)
    if keep.all():
        return rows, lines, labels
    return rows[keep], lines[keep], list(itertools.compress(labels, keep))


def _check_one_table(
    parser: Parser, rows: Floats, lines: Integers, data: bytes, first_line: int
) -> None:
    """An empty line, then other names, then numbers again: that is a second table."""
    filled = np.flatnonzero(~np.isnan(rows).all(axis=1))
    apart, lines = np.diff(filled), lines[filled]
    breaks = np.flatnonzero((apart > 1) & (np.diff(lines) > apart))
    text = data.split(b"\n") if len(breaks) else []
    for above, below in zip(lines[breaks], lines[breaks + 1], strict=True):
        between = map(bytes.decode, text[above - first_line : below - first_line])
        nearby = records(between, parser.layout.delimiter, above)
        headers = [record for record in nearby if parser.could_be_header(record.cells)]
        if headers and parser.names not in [parser.as_names(found.cells) for found in headers]:
            raise second_table(headers[0])
