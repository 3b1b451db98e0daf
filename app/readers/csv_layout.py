"""How a CSV table is laid out, worked out from its first lines."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from app.options import DELIMITERS
from app.readers.batch import Wanted
from app.readers.cells import decimal_marks, is_number, is_value, is_vector
from app.readers.choice import Kind, tidy
from app.readers.csv_header import (
    TOP_ROWS,
    counts_from_zero,
    find_header,
    is_units,
    names_wanted,
    without_titles,
)
from app.readers.csv_records import Record, is_remark, kinds_of, records
from app.readers.errors import ReadError

DELIMITER_CELLS = 50  # from each end of a line, to judge a delimiter by
EXCEL_HINT = re.compile(r"sep=(.)\n")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    width: int
    names: list[str] | None  # None if there is no header, or it only counts 0, 1, 2
    indexed: bool  # the first column is the unnamed index that pandas and R write
    body: list[Record]  # the sampled rows of data
    start: int  # the line that the data starts on


def find_layout(lines: list[str], wanted: Wanted) -> Layout:
    """`lines` are the table's first, and hold some text."""
    delimiter = _find_delimiter(lines, wanted)
    wanted.check_width(max(line.count(delimiter) for line in lines) // 2)
    rows = list(records(lines, delimiter))
    width = _usual_width(rows)
    wanted.check_width(width)
    rows = [row for row in rows if len(row.cells) == width > 1 or not is_remark(row.cells)]
    rows = rows[bool(EXCEL_HINT.fullmatch(lines[0]) or _is_count_line(lines[0], width)) :]
    if _lacks_row_labels(rows, lines, delimiter, width) and wanted.header != "absent":
        rows[0].cells.insert(0, "")
    table = [row for row in rows if len(row.cells) == width]
    kinds = kinds_of(table[len(table) // 2 :], width)
    numeric = [place for place, kind in enumerate(kinds) if kind in (Kind.NUMBER, Kind.LIST)]
    header = None if wanted.header == "absent" else find_header(rows, width, numeric, wanted)
    if header is None:
        body = without_titles(rows, width, wanted)
        return Layout(delimiter, width, None, False, body, body[0].line if body else len(lines) + 1)
    below = [row for row in rows if row.line > header.line]
    if below and width > 1 and is_units(below[0].cells, numeric):
        below = below[1:]
    names = [tidy(name) for name in header.cells[:width]] + [""] * (width - len(header.cells))
    names[0] = names[0].removeprefix("# ")  # as numpy.savetxt writes a header
    indexed = width > 1 and not names[0]
    start = below[0].line if below else len(lines) + 1
    counting = counts_from_zero(names[indexed:]) and not names_wanted(header, wanted)
    return Layout(delimiter, width, None if counting else names, indexed, below, start)


def _is_count_line(line: str, width: int) -> bool:
    """word2vec's first line gives the number of words, and of the values after each."""
    return width > 2 and bool(re.fullmatch(rf"\d+ {width - 1}\s*", line))


def _lacks_row_labels(rows: list[Record], lines: list[str], delimiter: str, width: int) -> bool:
    """Whether the first row is R's header, which has no field for the labels of the rows."""
    body = [row for row in rows[1:] if len(row.cells) == width]
    if not body or len(rows[0].cells) != width - 1 or body[0].line != rows[0].line + 1:
        return False
    if any(map(is_number, rows[0].cells)) or not any(map(is_number, body[0].cells[1:])):
        return False
    if all(lines[row.line - 1].startswith('"') for row in (rows[0], *body)):
        return len({row.cells[0] for row in body}) == len(body)
    # Between commas, bare labels could be the whole parts of numbers such as 1,5.
    return delimiter != "," and all(row.cells[0] == str(at) for at, row in enumerate(body, 1))


def find_decimal(layout: Layout, wanted: Wanted) -> str | None:
    """The decimal mark that most telling cells use; None if no cell tells."""
    if wanted.decimal:
        return wanted.decimal
    marked = [cell for row in layout.body for cell in row.cells if "," in cell or "." in cell]
    if layout.delimiter != ";" and not any(is_number(cell) for cell in marked if "," in cell):
        return "point" if any(map(is_number, marked)) else None
    votes = Counter(map(decimal_marks, filter(is_number, marked)))
    points, commas = votes["point",], votes["comma",]
    return "comma" if commas > points else "point" if points else None


def _find_delimiter(lines: list[str], wanted: Wanted) -> str:
    if wanted.delimiter:
        return DELIMITERS[wanted.delimiter]
    if (hint := EXCEL_HINT.fullmatch(lines[0])) and hint[1] in DELIMITERS.values():
        return hint[1]
    lines = lines[: 2 * TOP_ROWS]
    present = [mark for mark in "\t;|," if any(mark in line for line in lines)]
    if listing := next((mark for mark in [*present, ","] if _keeps_lists(lines, mark)), None):
        return listing
    merits = {mark: _merit(lines, mark, wanted) for mark in present}
    filled = [line.strip() for line in lines if line.strip()]
    if most := max((rows for rows, _ in merits.values()), default=0):
        # Among words and their vectors, a few words such as 1,000 hold another separator.
        best = max(present, key=merits.__getitem__)
        spaced = 2 * most < len(filled) and _is_spaced(filled)
        return " " if spaced and _merit(lines, " ", wanted)[0] >= len(filled) - 1 else best
    if not any(mark in filled[-1] for mark in present) and _is_spaced(filled):
        return " "
    return max(present, key=filled[-1].count, default=",")


def _keeps_lists(lines: list[str], delimiter: str) -> bool:
    """Whether the delimiter leaves lists of numbers whole, where another would cut them up."""
    listing = any("[" in line or "{" in line for line in lines)
    rows = _cut(lines, delimiter) if listing else []
    return 2 * sum(any(map(is_vector, row.cells)) for row in rows) >= len(rows) > 0


def _cut(lines: Iterable[str], delimiter: str) -> list[Record]:
    rows: list[Record] = []
    with suppress(ReadError):  # the rows before it still count, and it is reported later
        rows.extend(records(lines, delimiter))
    return rows


def _merit(lines: list[str], delimiter: str, wanted: Wanted) -> tuple[int, int]:
    """How many rows the delimiter cuts alike, and how much of them it turns into numbers."""
    most = 2 * wanted.max_dim + TOP_ROWS
    rows = _cut((line for line in lines if line.count(delimiter) <= most), delimiter)
    width = _usual_width(rows)
    alike = [row.cells for row in rows if len(row.cells) == width > 1]
    ends = (cells[:DELIMITER_CELLS] + cells[DELIMITER_CELLS:][-DELIMITER_CELLS:] for cells in alike)
    digits = sum(len(cell) for cells in ends for cell in cells if is_value(cell))
    return (len(alike) if digits else 0), digits


def _is_spaced(lines: list[str]) -> bool:
    """Whether spaces separate numbers, as numpy.savetxt has it, and are not inside one."""
    last = lines[-1].split(maxsplit=DELIMITER_CELLS)
    return len(last) > 1 and any(map(is_number, last))


def _usual_width(rows: Sequence[Record]) -> int:
    """The commonest length of the rows that hold a number, as titles and headers seldom do."""
    every = Counter(len(row.cells) for row in rows)
    numeric = Counter(len(row.cells) for row in rows if any(map(is_value, row.cells)))
    return max(every, key=lambda width: (numeric[width], every[width], width), default=1)
