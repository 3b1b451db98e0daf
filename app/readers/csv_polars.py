"""A large block of CSV lines by Polars, which leaves the lines it cannot vouch for."""

import contextlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from app.readers.csv_lines import Parser
from app.readers.text import count
from streaming_core.arrays import Floats, Integers, Mask

COMMON_MISSING = ["NA", "N/A", "n/a", "null", "NULL"]
QUOTE = ord('"')


def read(parser: Parser, data: bytes, height: int) -> tuple[Floats, Integers, list[str]] | None:
    """A row for each line, which of them need a closer look, and their cells to group by.

    None if that cannot be.
    """
    delimiter = parser.layout.delimiter
    if b'"' in data and not _is_plainly_quoted(data, delimiter):
        return None
    if delimiter == " ":  # word2vec and fastText end each line with one
        data = data.replace(b" \n", b"\n")
    # Where a point may be for thousands, its cell then gets a closer look.
    block = _Block(parser, data if parser.trusts_points else data.replace(b".", b"?"), height)
    for lenient in (False, True):
        with contextlib.suppress(pl.exceptions.PolarsError):
            frame = block.frame(pl.Float64, lenient)
            if len(frame) != height:  # a quoted line break
                return None
            numbers = frame[:, list(parser.places)]
            rows = numbers.to_numpy(order="c", writable=True)
            doubted = block.doubted(frame, rows)
            if lenient:
                text = block.frame(pl.String, False)[:, list(parser.places)]
                doubted |= (_nulls(numbers) & ~_nulls(text)).any(axis=1)
            return rows, np.flatnonzero(doubted), _labels(parser, data)
    return None


def _labels(parser: Parser, data: bytes) -> list[str]:
    """Read apart from the numbers, among which NA is no word."""
    if parser.group is None:
        return []
    frame = pl.read_csv(
        data,
        has_header=False,
        separator=parser.layout.delimiter,
        schema=dict.fromkeys(map(str, range(parser.layout.width)), pl.String),
        columns=[parser.group],
    )
    return frame.to_series().fill_null("").to_list()


@dataclass(frozen=True)
class _Block:
    parser: Parser
    data: bytes
    height: int

    def frame(self, used_as: Any, lenient: bool) -> pl.DataFrame:
        layout, data = self.parser.layout, self.data
        schema: dict[str, Any] = dict.fromkeys(map(str, range(layout.width)), pl.String)
        schema.update(dict.fromkeys(map(str, self.parser.places), used_as))
        return pl.read_csv(
            data,
            has_header=False,
            separator=layout.delimiter,
            quote_char='"' if b'"' in data else None,
            schema=schema,
            null_values=[word for word in COMMON_MISSING if word[-1].encode() in data],
            decimal_comma=self.parser.decimal == "comma",
            ignore_errors=lenient,
            truncate_ragged_lines=False,
        )

    def doubted(self, frame: pl.DataFrame, rows: Floats) -> Mask:
        """The lines that may be something other than a row whose gaps are blank cells."""
        parser, doubted = self.parser, np.zeros(self.height, bool)
        for place in parser.spare:
            doubted |= frame.to_series(place).is_not_null().to_numpy()
        if parser.numeric_name:
            column, name = parser.numeric_name
            doubted |= rows[:, column] == name
        gaps = np.bincount(np.flatnonzero(np.isnan(rows)) // rows.shape[1], minlength=self.height)
        gapped = gaps > 0
        if parser.layout.delimiter == " ":  # Polars sees a blank cell where spaces only pad
            return doubted | _nulls(frame).any(axis=1) | gapped
        if not gapped.any():
            return doubted
        doubted |= gaps == rows.shape[1]
        ends_blank = frame.to_series(-1).is_null().to_numpy()
        if ends_blank.any() and self._has_short_lines():
            doubted |= gapped & ends_blank
        for place in parser.strays.others:
            cells = frame.to_series(place)
            met = cells.filter(gapped)
            suspects = met.filter(met.str.contains(parser.strays.suspects(place))).unique()
            if foreign := [cell for cell in suspects if parser.strays.is_foreign(place, cell)]:
                doubted |= gapped & cells.is_in(foreign).fill_null(False).to_numpy()
        return doubted

    def _has_short_lines(self) -> bool:
        """Polars pads them with blanks. It refuses long ones, so counting separators tells."""
        layout, codes = self.parser.layout, np.frombuffer(self.data, np.uint8)
        if b'"' in self.data:
            quoted = np.logical_xor.accumulate(codes == QUOTE)
            found = int(np.count_nonzero((codes == ord(layout.delimiter)) & ~quoted))
        else:
            found = count(layout.delimiter, self.data)
        return found != self.height * (layout.width - 1)


def _nulls(frame: pl.DataFrame) -> Mask:
    return frame.select(pl.all().is_null()).to_numpy()


def _is_plainly_quoted(data: bytes, delimiter: str) -> bool:
    """Whether quotes stand only around whole fields, where every parser reads them alike."""
    codes = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(codes == QUOTE)
    if len(quotes) % 2:
        return False
    # A quote at the very start looks back at the block's last byte, which is a line end.
    outside = np.concatenate([codes[quotes[::2] - 1], codes[quotes[1::2] + 1]])
    return bool(np.isin(outside, list(f'{delimiter}\n"'.encode())).all())
