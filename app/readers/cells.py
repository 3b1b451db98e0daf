"""Numbers as people and spreadsheets write them."""

import math
import re
import unicodedata

MISSING = frozenset(
    (
        *("", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "?", "\\n"),
        *("na", "n/a", "<na>", "nan", "-nan", "null", "none", "nil"),
        *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
    )
)
MAX_NUMBER_CHARACTERS = 400  # the largest float64 has 309 digits
UNITS = " $€£¥₹%"
PLAIN = re.compile(
    r"[+-]?+(?:(?:\d++\.?+\d*+|\.\d++)(?:e[+-]?+\d++)?+|inf(?:inity)?+)", re.I | re.A
)
# A list as JSON, Python, NumPy, PyTorch or PostgreSQL prints it. A tuple is more often a place.
VECTOR = re.compile(
    r"\s*+(?:array\(|tensor\()?[\[{]++([^\[\]{}]*+)[\]}]++(?:\)|,\s++\w++=[^\[\]]*\))?\s*+"
)
TWO_ITEMS = re.compile(
    r"\s*+(?:(?:np\.\w++\()?+(?:[-+]?\.?\d[-+.\de]*+|nan|null|none)\)?+(?:[,\s]++|$)){2}", re.I
)


def _grouped(mark: str, other: str) -> re.Pattern[str]:
    thousands = rf"[1-9]\d{{0,2}}([{other} '\u2019])(?:\d{{2,3}}\1)*\d{{3}}"
    return re.compile(rf"(?:{thousands}|\d*)(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?")


SPELLINGS = {"point": _grouped(".", ","), "comma": _grouped(",", ".")}


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def number(cell: str, decimal: str = "point") -> float | None:
    """The cell's value; NaN if it is marked as missing, and None if it is a word.

    >>> number("(1,234.5)"), number("1.234,5 €", "comma"), number("n/a"), number("1,5")
    (-1234.5, 1234.5, nan, None)
    """
    if PLAIN.fullmatch(cell) and (decimal == "point" or "." not in cell):
        return float(cell)
    if is_missing(cell):
        return math.nan
    cell = cell.strip()
    if len(cell) > MAX_NUMBER_CHARACTERS or (cell[0].isalpha() and not PLAIN.fullmatch(cell)):
        return None
    sign, digits = _signed(unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-"))
    if digits.lower() in ("inf", "infinity"):
        return sign * math.inf
    if not (match := SPELLINGS[decimal].fullmatch(digits)):
        return None
    try:
        return sign * float(digits.replace(match[1] or " ", "").replace(",", "."))
    except ValueError:  # a mark or an exponent with no digits
        return None


def is_number(cell: str) -> bool:
    """Whether the cell is a number, with either decimal mark."""
    if PLAIN.fullmatch(cell):
        return True
    if is_missing(cell):
        return False
    # Points alone, as in 192.168.100.200, are no sign of a decimal comma.
    return number(cell) is not None or ("," in cell and number(cell, "comma") is not None)


def is_vector(cell: str) -> bool:
    """Whether the cell is a list of numbers.

    >>> is_vector("[0.5, -1]"), is_vector("[0.5 -1. ]"), is_vector("[3]"), is_vector("[a, b]")
    (True, True, False, False)
    """
    return bool((match := VECTOR.fullmatch(cell)) and TWO_ITEMS.match(match[1]))


def is_value(cell: str) -> bool:
    """Whether the cell is data, as no title or name is."""
    return is_number(cell) or is_vector(cell)


def decimal_marks(cell: str) -> tuple[str, ...]:
    """The decimal marks with which the cell is a number.

    >>> decimal_marks("1,5"), decimal_marks("1,234")
    (('comma',), ('point', 'comma'))
    """
    return tuple(mark for mark in SPELLINGS if number(cell, mark) is not None)


def _signed(cell: str) -> tuple[int, str]:
    """The sign, which accountants write as (5) or 5-, and the rest without its unit."""
    cell = cell.strip(UNITS)
    if cell.startswith("(") and cell.endswith(")"):
        return -1, cell[1:-1].strip(UNITS)
    if cell.endswith("-"):
        return -1, cell[:-1].strip(UNITS)
    if cell.startswith(("-", "+")):
        return (-1 if cell[0] == "-" else 1), cell[1:].strip(UNITS)
    return 1, cell
