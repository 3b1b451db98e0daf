"""NumPy's .npy format."""

import functools
import io
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from app.readers.batch import Batch, Wanted
from app.readers.choice import choose_all, matrix_batch
from app.readers.errors import ReadError
from app.readers.spool import seekable
from streaming_core.intake.rows import as_floats

MAGIC = b"\x93NUMPY"
MAX_HEADER_BYTES = 10_000  # NumPy's own limit
BLOCK_BYTES = 2**22
COLUMN_MAJOR_BLOCK_BYTES = 2**25  # larger, since each block costs a seek for every column
CUT_OFF = "the .npy data is cut off: it is shorter than its header says"
RUNS_ON = "the .npy data is longer than its header says; it must hold one array"


@dataclass(frozen=True)
class Header:
    count: int
    width: int
    dtype: np.dtype[Any]
    column_major: bool

    @property
    def row_bytes(self) -> int:
        return self.width * self.dtype.itemsize


def read_body(body: bytes, wanted: Wanted) -> Batch:
    """The whole array; with no copy if it is native float32 or float64."""
    source = io.BytesIO(body)
    header = read_header(source)
    choose_all(header.width, wanted)
    spare = len(body) - source.tell() - header.count * header.row_bytes
    if spare:
        raise ReadError(RUNS_ON if spare > 0 else CUT_OFF)
    if not header.count:
        return Batch(np.empty((0, wanted.dim or 0)), wanted.columns)
    wanted.check_cells(header.count * header.width)
    values = np.frombuffer(body, header.dtype, offset=source.tell())
    rows = values.reshape(header.count, header.width, order="F" if header.column_major else "C")
    return matrix_batch(as_floats(rows), wanted)


def read(source: io.BufferedReader, wanted: Wanted) -> Iterator[Batch]:
    header = read_header(source)
    choose_all(header.width, wanted)
    start = 1
    for rows in (_column_major if header.column_major else _row_major)(source, header):
        yield matrix_batch(as_floats(rows), wanted, start)
        start += len(rows)


def read_header(source: IO[bytes]) -> Header:
    magic = source.read(len(MAGIC) + 2)
    if not magic.startswith(MAGIC):
        raise ReadError("the data is not in .npy format, which numpy.save writes")
    size = source.read(2 if magic.endswith(b"\1\0") else 4)
    length = min(int.from_bytes(size, "little"), MAX_HEADER_BYTES)
    return _parse_header(size + source.read(length), len(size))


@functools.lru_cache(maxsize=64)  # a sender repeats its header, and parsing outweighs a small batch
def _parse_header(raw: bytes, size_bytes: int) -> Header:
    parse = (
        npy_format.read_array_header_1_0 if size_bytes == 2 else npy_format.read_array_header_2_0
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            shape, column_major, dtype = parse(io.BytesIO(raw))
    except Exception as error:  # NumPy passes on whatever Python's own parser raises
        raise ReadError("the .npy header is damaged or cut off") from error
    if not all(type(length) is int and 0 <= length < 2**63 for length in shape):
        raise ReadError("the .npy header is damaged: its shape is impossible")
    if dtype.kind not in "biuf":
        raise ReadError(f"the .npy array must hold real numbers, not {dtype.name}")
    if len(shape) != 2:
        raise ReadError(
            f"the .npy array must have shape (n, d), but it is {len(shape)}-dimensional; "
            "save one row with shape (1, d), or one column with shape (n, 1)"
        )
    return Header(shape[0], shape[1], dtype, column_major)


def _fill(source: io.BufferedIOBase, values: NDArray[Any]) -> None:
    if source.readinto(values.view(np.uint8).data) < values.nbytes:
        raise ReadError(CUT_OFF)


def _blocks(header: Header, block_bytes: int) -> Iterator[tuple[int, int]]:
    """The first row and the length of each block."""
    step = max(1, block_bytes // header.row_bytes)
    return ((start, min(step, header.count - start)) for start in range(0, header.count, step))


def _row_major(source: io.BufferedReader, header: Header) -> Iterator[NDArray[Any]]:
    for _, count in _blocks(header, BLOCK_BYTES):
        rows = np.empty((count, header.width), header.dtype)
        _fill(source, rows)
        yield rows
    if source.read(1):
        raise ReadError(RUNS_ON)


def _column_major(source: io.BufferedReader, header: Header) -> Iterator[NDArray[Any]]:
    with seekable(source) as file:
        origin = file.tell()
        spare = file.seek(0, io.SEEK_END) - origin - header.count * header.row_bytes
        if spare:
            raise ReadError(RUNS_ON if spare > 0 else CUT_OFF)
        for start, count in _blocks(header, COLUMN_MAJOR_BLOCK_BYTES):
            columns = np.empty((header.width, count), header.dtype)
            for place, column in enumerate(columns):
                file.seek(origin + (place * header.count + start) * header.dtype.itemsize)
                _fill(file, column)
            yield columns.T
