"""Bytes as text, a block of whole lines at a time."""

import io
import json
from typing import TextIO

import numpy as np

from app.readers.batch import Wanted
from app.readers.errors import TooLarge

CHARACTERS_A_VALUE = 32  # a float64 written in full, with its separator and some indentation
SPARE_CHARACTERS = 2**20  # for a row's text fields
MAX_ROW_CHARACTERS = 2**26
PIECE = 2**16  # characters: work on so few stays in the cache, and needs no fresh pages of memory


def as_text(source: io.BufferedReader) -> TextIO:
    """Unicode with any line ends. A stray byte can spoil a name or a word, but makes no number."""
    return io.TextIOWrapper(source, json.detect_encoding(source.peek(4)[:4]), errors="replace")


def longest_row(wanted: Wanted) -> int:
    return min(wanted.max_dim * CHARACTERS_A_VALUE + SPARE_CHARACTERS, MAX_ROW_CHARACTERS)


def check_row_length(length: int, wanted: Wanted) -> None:
    if length > longest_row(wanted):
        raise TooLarge(f"a row is longer than the limit of {longest_row(wanted)} characters")


def read_line(text: TextIO, wanted: Wanted) -> str:
    line = text.readline(longest_row(wanted) + 1)
    check_row_length(len(line), wanted)
    return line


def count(character: str, block: bytes) -> int:
    """Several times faster than `bytes.count`."""
    codes = np.frombuffer(block, np.uint8)
    pieces = (codes[start : start + PIECE] for start in range(0, len(codes), PIECE))
    return sum(int(np.count_nonzero(piece == ord(character))) for piece in pieces)
