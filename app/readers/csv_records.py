"""CSV lines as rows of text cells."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from app.readers.cells import is_missing, is_value, is_vector
from app.readers.choice import Kind
from app.readers.errors import ReadError

REMARKS = ("#", "```")
# Between spaces, a quote that its line does not close is a word, as in files of word vectors.
SPACED_FIELD = re.compile(r'"((?:[^"\\]|\\.|"")*+)"(?![^ ])|([^ ]++)')


class Record(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]


def records(lines: Iterable[str], delimiter: str, first_line: int = 1) -> Iterator[Record]:
    """Rows that are not empty. ReadError names the line where quotes go wrong."""
    if delimiter == " ":
        yield from _spaced_records(lines, first_line)
        return
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            if any(cell.strip().strip(",;") for cell in cells):
                yield Record(line, cells)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise ReadError(
            f"line {line} is not valid CSV: a stray quote or an overlong field ({error})"
        ) from None


def _spaced_records(lines: Iterable[str], first_line: int) -> Iterator[Record]:
    for number, line in enumerate(lines, first_line):
        if not (line := line.rstrip("\n")).strip():
            continue
        if '"' in line:
            found = SPACED_FIELD.findall(line)
            yield Record(number, [bare or quoted.replace('""', '"') for quoted, bare in found])
        else:
            yield Record(number, list(filter(None, line.split(" "))))


def is_remark(cells: Sequence[str]) -> bool:
    """A comment or a code fence; but not a spreadsheet's #N/A."""
    return cells[0].startswith(REMARKS) and not is_missing(cells[0])


def kind_of(cells: Sequence[str]) -> Kind:
    """What most cells hold. Numbers win a tie, so that one stray word drops no column."""
    numbers = words = 0
    for cell in cells:
        if is_value(cell):
            numbers += 1
        elif not is_missing(cell):
            words += 1
        if 2 * max(numbers, words) > len(cells):
            break
    if words > numbers or not numbers:
        return Kind.TEXT if words else Kind.BLANK
    return Kind.LIST if is_vector(next(filter(is_value, cells))) else Kind.NUMBER


def kinds_of(rows: Sequence[Record], width: int) -> list[Kind]:
    columns = itertools.zip_longest(*(row.cells for row in rows), fillvalue="")
    kinds = [kind_of(column) for column in itertools.islice(columns, width)]
    return kinds + [Kind.BLANK] * (width - len(kinds))
