"""Which of a CSV table's first rows is its header, and which are titles or units."""

import itertools
import re
from collections.abc import Sequence

from app.readers.batch import Wanted
from app.readers.cells import is_missing, is_number, is_value, number
from app.readers.choice import tidy
from app.readers.csv_records import Record
from app.readers.errors import ReadError

TOP_ROWS = 40  # titles and the header stand within these
YEAR = re.compile(r"(19|20)\d\d")
YEAR_LIKE = (1000, 3000)  # values that a year above them would not stand out from


def _tally(cells: Sequence[str], numeric: Sequence[int]) -> tuple[int, int]:
    """How many numbers and how many words a row has in the table's numeric columns."""
    found = [cells[place] for place in numeric if place < len(cells)]
    numbers = sum(map(is_value, found))
    return numbers, len(found) - numbers - sum(map(is_missing, found))


def is_units(cells: Sequence[str], numeric: Sequence[int]) -> bool:
    """Whether a row has no numbers, but words where they belong, or a dash for each "no unit"."""
    dashed = bool(numeric) and all(at < len(cells) and cells[at] == "-" for at in numeric)
    return (dashed or _tally(cells, numeric)[1] > 0) and not any(map(is_value, cells))


def _filled(cells: Sequence[str]) -> int:
    """The length of a row without its empty end."""
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip()), 0)


def names_wanted(row: Record, wanted: Wanted) -> int:
    """How many wanted names a row holds. Small numbers may pick columns, or be data."""
    names = {name.casefold() for name in wanted.columns or ()}
    if wanted.picked:
        names = {name for name in names if not name.isdecimal() or YEAR.fullmatch(name)}
    found = names.intersection(tidy(cell).casefold() for cell in row.cells) if names else set()
    return len(found) if found == names or not all(map(is_number, found)) else 0


def find_header(
    rows: list[Record], width: int, numeric: list[int], wanted: Wanted
) -> Record | None:
    top = rows[:TOP_ROWS]
    above = list(itertools.takewhile(lambda row: not _is_data(row, width, numeric), top))
    named = max(top[: len(above) + 1], key=lambda row: names_wanted(row, wanted), default=None)
    least = min(width, max((_filled(row.cells) for row in rows[len(above) :]), default=width))
    if named and names_wanted(named, wanted) and _filled(named.cells) <= width:
        return named
    fitting = [row for row in above if len(row.cells) >= least and _filled(row.cells) <= width]
    if not numeric:
        fitting = [row for row in fitting if not all(map(is_missing, row.cells))]
        return fitting[0] if fitting and not any(map(is_number, fitting[0].cells)) else None
    # The header is the fullest: a title, group names and units all leave gaps or repeat.
    worded = [row for row in fitting if 2 * _tally(row.cells, numeric)[1] > len(numeric)]
    worded = worded or [row for row in fitting if _tally(row.cells, numeric)[1]]
    first = top[len(above)] if len(above) < len(top) else None
    best = max(_last_run(worded), key=lambda row: len(set(row.cells) - {""}), default=None)
    filled = sum(map(bool, best.cells)) if best else 0
    if best and (2 * filled > least or all(best.cells[1:]) or not first):  # an index has no name
        return best
    if first and _numbers_are_names(first, rows[len(above) + 1 :], numeric, wanted):
        return first
    return best if filled > 1 else None


def _last_run(rows: list[Record]) -> list[Record]:
    """The last of the rows that stand on lines next to one another."""
    gaps = [at for at in range(1, len(rows)) if rows[at].line > rows[at - 1].line + 1]
    return rows[max(gaps, default=0) :]


def _is_data(row: Record, width: int, numeric: list[int]) -> bool:
    if len(row.cells) != width:
        return all(map(is_number, row.cells))
    numbers, words = _tally(row.cells, numeric)
    return (
        numbers > 0 and numbers >= words and (2 * (numbers + words) > len(numeric) or _is_bare(row))
    )


def _is_bare(row: Record) -> bool:
    return all(is_value(cell) or is_missing(cell) for cell in row.cells)


def counts_from_zero(cells: Sequence[str]) -> bool:
    return all(cell.strip() == str(place) for place, cell in enumerate(cells))


def _numbers_are_names(
    row: Record, below: list[Record], numeric: list[int], wanted: Wanted
) -> bool:
    """Whether a first row with numbers in it is a header; ReadError if it may be either."""
    if wanted.header == "present":
        return True
    places = [at for at in numeric if at < len(row.cells) and is_number(row.cells[at])]
    numbers = [row.cells[at].strip() for at in places]
    under = [other.cells[at] for other in below for at in places if at < len(other.cells)]
    under = [cell for cell in under if is_number(cell)]
    whole = all(cell.strip().lstrip("-").isdecimal() for cell in under)
    worded = not _is_bare(row)
    if all(map(YEAR.fullmatch, numbers)) and _is_ordered(numbers) and (worded or len(numbers) > 1):
        near = sum(YEAR_LIKE[0] < (number(cell) or 0) < YEAR_LIKE[1] for cell in under)
        if under and (2 * near < len(under) or not whole) and (len(numbers) > 1 or not near):
            return True
    elif row.cells[0] == "" and len(row.cells) > 1 and counts_from_zero(row.cells[1:]):
        return True
    elif len(row.cells) > 1 and counts_from_zero(row.cells) and under:
        if not whole:
            return True
    elif not _tally(row.cells, numeric)[1] and not (worded and _is_scale(numbers) and not whole):
        return False
    raise ReadError(
        f"line {row.line} may be column names or a row of data; "
        f"{wanted.option('header', 'present')}, or absent"
    )


def _is_ordered(numbers: Sequence[str]) -> bool:
    steps = {(int(a) < int(b)) - (int(a) > int(b)) for a, b in itertools.pairwise(numbers)}
    return len(steps) < 2 and 0 not in steps


def _is_scale(numbers: Sequence[str]) -> bool:
    """Whether the numbers look like labels, such as wavelengths: several, whole and in order."""
    labels = all(cell.isascii() and cell.isdecimal() and len(cell) < 10 for cell in numbers)
    return len(numbers) > 2 and labels and _is_ordered(numbers)


def without_titles(rows: list[Record], width: int, wanted: Wanted) -> list[Record]:
    """The data of a table with no header; ReadError if a header may have been missed."""
    titles = list(itertools.takewhile(lambda row: _is_title(row, width), rows))
    body = rows[len(titles) :]
    if wanted.header == "absent" or not body:
        return body
    if titles and (titles[-1].line + 1 == body[0].line or len(titles[-1].cells) > 1):
        raise ReadError(
            f"line {titles[-1].line} has {_filled(titles[-1].cells)} fields, but the rows below "
            f"have {width}; if it is a title, {wanted.option('header', 'absent')}; if it is the "
            f"header, correct it or {wanted.option('delimiter', 'semicolon')} (or tab)"
        )
    for row in body[1:TOP_ROWS] if width > 1 else ():
        if len(row.cells) == width and not any(is_value(c) or is_missing(c) for c in row.cells):
            raise ReadError(
                f"line {row.line} looks like a header, but numbers stand above it; "
                f"remove those lines, or {wanted.option('header', 'absent')}"
            )
    return body


def _is_title(row: Record, width: int) -> bool:
    if len(row.cells) != width:
        return not _is_bare(row)
    return width > 1 and _filled(row.cells) == 1 and not _is_bare(row)
