"""Lines with gaps that are no rows of data: totals, units, headers and shifted lines.

A row with a gap keeps its other cells, so a gap alone does not keep such a line out.
"""

import re
from collections.abc import Iterable, Sequence
from statistics import median

from app.readers.cells import is_missing, is_number
from app.readers.csv_layout import Layout

# Polars matches these as well, where a point may have been turned into a question mark.
TOTAL = r"totals?|totaal|totale|sum|summe|gesamt"
SUMMARY = rf"(grand |sub-? ?)?({TOTAL})\b.*|average|avg|mean|median|count|min|max|std|.*:"
NUMBER = r"[+-]?([0-9]*[.,?])?[0-9]+(e[+-]?[0-9]+)?"
_SUMMARY, _NUMBER = re.compile(SUMMARY), re.compile(NUMBER)
LONGEST_SIGN = 100  # characters; a longer cell is prose


class Strays:
    """Tells them by a number or a summary's label in a column where fuller rows have none."""

    def __init__(self, layout: Layout, places: Sequence[int]) -> None:
        self._width, self._places = layout.width, places
        self.others = sorted(set(range(layout.width)) - set(places))
        rows = [row.cells for row in layout.body if self.others and len(row.cells) == layout.width]
        filled = [sum(not is_missing(cells[at]) for at in places) for cells in rows]
        usual = median(filled or [0])
        fuller = (cells for cells, count in zip(rows, filled, strict=True) if count >= usual)
        self._usual = {(at, _sign(cells[at])) for cells in fuller for at in self.others}

    def suspects(self, place: int) -> str:
        """A pattern that all of a column's foreign cells match, and few others."""
        signs = SUMMARY if (place, NUMBER) in self._usual else f"{SUMMARY}|{NUMBER}"
        return rf"(?i)^\s*({signs})\s*$"

    def is_foreign(self, place: int, cell: str) -> bool:
        """Whether the cell has no business in this column, which is one of `others`."""
        sign = _sign(cell)
        return bool(sign) and (place, sign) not in self._usual

    def include(self, cells: Sequence[str]) -> bool:
        """Whether a line that lacks some of its numbers is one of them."""
        if len(cells) != self._width or any(self.is_foreign(at, cells[at]) for at in self.others):
            return True
        return _are_labels(cells[at].strip().lower() for at in self._places)


def _sign(cell: str) -> str:
    if len(cell := cell.strip().lower()) > LONGEST_SIGN:
        return ""
    return NUMBER if _NUMBER.fullmatch(cell) else cell if _SUMMARY.fullmatch(cell) else ""


def _are_labels(cells: Iterable[str]) -> bool:
    """Names and units differ from one another, where failed sensors say the same word."""
    filled = [cell for cell in cells if not is_missing(cell)]
    words = [cell for cell in filled if not is_number(cell)]
    return len(set(words)) > len(filled) - len(words) or any(map(_SUMMARY.fullmatch, words))
