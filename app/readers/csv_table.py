"""CSV and its kin, as people save them."""

import io
import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TextIO

import numpy as np

from app.readers import csv_vectors
from app.readers.batch import Batch, Wanted
from app.readers.cells import is_number, number
from app.readers.choice import Choice, Kind, choose_named, choose_unnamed, holds_dates
from app.readers.csv_block import Parsed, parse
from app.readers.csv_layout import Layout, find_decimal, find_layout
from app.readers.csv_lines import Parser
from app.readers.csv_records import is_remark, kinds_of
from app.readers.csv_strays import TOTAL
from app.readers.errors import ReadError, shown
from app.readers.text import PIECE, as_text, count, read_line
from streaming_core.arrays import Floats

SAMPLE_LINES = 200  # enough to tell what each column holds
SAMPLE_CHARACTERS = 2**17  # where lines are long, fewer must do
FEWEST_SAMPLE_LINES = 8
MAX_EMPTY_LINES = 10_000  # among the first
BLOCK_CHARACTERS = 2**22
CHARACTERS_A_COLUMN = 2**14  # wide tables get longer blocks, as each column has a set-up cost
MAX_BLOCK_CHARACTERS = 2**24
PARSERS = 2  # threads: one block's set-up and copying then overlap another's parsing
MAX_QUOTED_LINES = 1000  # a quote that stays open for longer is a stray one
VALUE = r"([-+.\de]++|null|nan)"
# JSON or a printed list: cut at its commas, it would lose the numbers next to its brackets.
BRACKETED = re.compile(
    rf"""\{{ \s*+ ("|$)
    | \[ \s*+ ([\[{{(] | $ | {VALUE} [,\s]++ {VALUE} [,\s\]])
    | \( ({VALUE} , \s++){{2}}  # a tuple, but not an accountant's (1,234)
    """,
    re.IGNORECASE | re.VERBOSE,
)
TOTALS = re.compile(rf"\b({TOTAL})\b".encode(), re.IGNORECASE)
LIBSVM = re.compile(r"[-+.,\de]++([ \t]++(qid|\d++):[-+.\de]++)++\s*+(#.*+)?", re.IGNORECASE)
CLOCK_TIMES = re.compile(r"\S++(\s++[012]?\d:[0-5]\d)++")
UNNAMED = re.compile(r"[\s,;]*+|Unnamed: \d++")  # the second is pandas' name for such a column


def read(source: io.BufferedReader, wanted: Wanted) -> Iterator[Batch]:
    with as_text(source) as text:
        if not (lines := _sample(text, wanted)):
            return
        layout = find_layout(lines, wanted)
        if not layout.body:
            return
        decimal = find_decimal(layout, wanted)
        kinds = _kinds(layout, decimal or "point", wanted)
        choice = _choose(layout, kinds, wanted)
        blocks = _blocks(lines[layout.start - 1 :], text, layout.width, wanted)
        if choice.vector:
            yield from csv_vectors.batches(blocks, layout, choice, wanted)
            return
        spare = () if layout.names else range(len(kinds), layout.width)
        parser = Parser(layout, choice.places, spare, decimal, wanted, choice.group)
        yield from _batches(blocks, parser, choice)


def _batches(blocks: Iterator[bytes], parser: Parser, choice: Choice) -> Iterator[Batch]:
    sums, height = np.zeros(len(choice.places)), 0
    for block, rows, lines, faults, groups in _parsed(parser, blocks):
        with np.errstate(all="ignore"):
            sums += _sums(rows)
            height += len(rows)
            if height > 2 and len(rows) and _ends_in_totals(block, rows[-1], sums):
                rows, lines = rows[:-1], lines[:-1]
        if faults.strays:
            rows[np.isin(lines, faults.strays)] = np.nan
        yield Batch(
            rows,
            choice.columns,
            choice.left_out,
            lines=lines,
            places=choice.places,
            unreadable=faults.unreadable,
            groups=groups and groups.first(len(rows)),
        )


def _sample(text: TextIO, wanted: Wanted) -> list[str]:
    """The first lines, or none if they are all empty."""
    lines: list[str] = []
    size = filled = 0
    while filled < (SAMPLE_LINES if size < SAMPLE_CHARACTERS else FEWEST_SAMPLE_LINES):
        if not (line := read_line(text, wanted)):
            break
        lines.append(line)
        size, filled = size + len(line), filled + bool(line.strip(" \t\n,;").strip())
        if len(lines) - filled > MAX_EMPTY_LINES:
            break
    if not filled and text.read(1):
        raise ReadError(f"the first {MAX_EMPTY_LINES} lines are empty")
    _check_is_table(lines, wanted)
    return lines + _rest_of_field("".join(lines).encode(), text, wanted) if filled else []


def _check_is_table(lines: list[str], wanted: Wanted) -> None:
    if lines and lines[0].count("\0") > 1:
        raise ReadError("this is binary data, not CSV text; from a spreadsheet, save it as CSV")
    filled = [line.strip() for line in lines if line.strip() and not is_remark([line])]
    if 2 * sum(map(_is_libsvm, filled)) > len(filled):
        raise ReadError(
            "this is libsvm (svmlight) text, which is not read; load it with scikit-learn's "
            "load_svmlight_file, and save the dense table as .npy"
        )
    if BRACKETED.match(first := filled[0] if filled else ""):
        fix = "send JSON as application/json" if wanted.over_http else "give JSON --format json"
        raise ReadError(
            f"this is JSON or a list in brackets, not CSV: it starts with {shown(first)}; "
            f"{fix}, or remove the brackets"
        )


def _is_libsvm(line: str) -> bool:
    return bool(LIBSVM.fullmatch(line)) and not CLOCK_TIMES.fullmatch(line)


def _rest_of_field(read_so_far: bytes, text: TextIO, wanted: Wanted) -> list[str]:
    """The lines that it takes to close a quoted field with a line break in it."""
    lines: list[str] = []
    is_open = b'"' in read_so_far and count('"', read_so_far) % 2
    while is_open and len(lines) < MAX_QUOTED_LINES and (line := read_line(text, wanted)):
        lines.append(line)
        is_open ^= line.count('"') % 2
    return lines


def _kinds(layout: Layout, decimal: str, wanted: Wanted) -> list[Kind]:
    """Of each column. A separator at the end of each line makes no column."""
    kinds = kinds_of(layout.body, layout.width)
    unnamed = [bool(UNNAMED.fullmatch(name)) for name in layout.names or [""] * layout.width]
    least = layout.width if wanted.picked else 1 if layout.names else wanted.dim or 1
    while len(kinds) > least and kinds[-1] is Kind.BLANK and unnamed[len(kinds) - 1]:
        kinds.pop()
    for place, name in enumerate((layout.names or ())[: len(kinds)]):
        cells = (row.cells[place] for row in layout.body if len(row.cells) == layout.width)
        values = (number(cell, decimal) or 0 for cell in cells if is_number(cell))
        # With no name and few numbers, it is a spacer or a margin, or catches shifted lines.
        margin = unnamed[place] and 2 * sum(1 for _ in values) < len(layout.body)
        dates = not unnamed[place] and kinds[place] is Kind.NUMBER and holds_dates(name, values)
        if dates or (margin and kinds[place] is not Kind.LIST):
            kinds[place] = Kind.LABEL
    return [Kind.TEXT] * layout.indexed + kinds[layout.indexed :]


def _choose(layout: Layout, kinds: list[Kind], wanted: Wanted) -> Choice:
    if layout.names is None:
        return choose_unnamed(kinds, wanted)
    names = [name or f"column {at}" for at, name in enumerate(layout.names[: len(kinds)], 1)]
    return choose_named(names, kinds, wanted)


def _blocks(held: list[str], text: TextIO, width: int, wanted: Wanted) -> Iterator[bytes]:
    """Whole rows, each with its line end."""
    size = min(max(BLOCK_CHARACTERS, width * CHARACTERS_A_COLUMN), MAX_BLOCK_CHARACTERS)
    while block := b"".join(map(str.encode, _pieces(held, text, size, wanted))):
        held.clear()
        block += "".join(_rest_of_field(block, text, wanted)).encode()
        yield block if block.endswith(b"\n") else block + b"\n"


def _pieces(held: list[str], text: TextIO, size: int, wanted: Wanted) -> Iterator[str]:
    yield from held
    for start in range(0, size, PIECE):
        yield text.read(min(PIECE, size - start))
    yield read_line(text, wanted)


def _parsed(parser: Parser, blocks: Iterator[bytes]) -> Iterator[Parsed]:
    """Each block's rows, in order. Full blocks are parsed side by side."""
    line, waiting = parser.layout.start, deque[Callable[[], Parsed]]()
    with ThreadPoolExecutor(PARSERS) as pool:
        for block in blocks:
            job = partial(parse, parser, block, line, height := count("\n", block))
            waiting.append(pool.submit(job).result if len(block) >= BLOCK_CHARACTERS else job)
            line += height
            if len(waiting) > PARSERS:
                yield waiting.popleft()()
        yield from (result() for result in waiting)


def _sums(rows: Floats) -> Floats:
    sums: Floats = np.ones(len(rows)) @ rows
    return sums if np.isfinite(sums).all() else np.nansum(rows, axis=0)


def _ends_in_totals(block: bytes, last: Floats, sums: Floats) -> bool:
    """Whether the last row is called a total and, in some column, is the sum of all above it."""
    if not np.any((last != 0) & np.isclose(2 * last, sums, rtol=1e-3, atol=0)):
        return False
    return bool(TOTALS.search(block.rstrip(b' \t\n,;|"').rpartition(b"\n")[2]))
