"""Text for the terminal."""

import math
import sys
from collections.abc import Sequence
from typing import Any, TextIO

FORMULA_STARTS = ("=", "+", "-", "@")


def printable(text: str) -> str:
    """`text` with control characters escaped, so that a name cannot drive the terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def csv_text(text: str) -> str:
    """A CSV field that a spreadsheet shows as text, and never runs as a formula."""
    guard = "'" if text.lstrip().startswith(FORMULA_STARTS) else ""
    return '"' + guard + printable(text).replace('"', '""') + '"'


def figure(value: float, digits: int) -> str:
    return "-" if math.isnan(value) else f"{value:.{digits}g}"


def print_facts(facts: Sequence[tuple[str, str]], file: TextIO | None = None) -> None:
    width = max((len(label) for label, _ in facts), default=0)
    for label, text in facts:
        print(f"{label:<{width}}  {printable(text)}", file=file)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """A column of names, then columns of figures."""
    rows = [[printable(cell) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *figures in rows:
        print("  ".join([name.ljust(first), *map(str.rjust, figures, widths)]).rstrip())


def print_json(result: Any, notes: Sequence[tuple[str, str]]) -> None:
    """JSON alone on standard output; what it has no field for goes to standard error."""
    import msgspec  # here, as --help has no use for it

    encoded = msgspec.json.encode(result, enc_hook=lambda numpy_value: numpy_value.tolist())
    sys.stdout.flush()
    sys.stdout.buffer.write(encoded + b"\n")
    print_facts(notes, sys.stderr)
