"""Arrow streams and files, and Parquet. Needs the extra `arrow`."""

import io
import itertools
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from app.readers.arrow_size import unpacked_size
from app.readers.batch import Batch, Wanted
from app.readers.choice import BLANK_ROWS, LOOK_AHEAD_BYTES, Choice, Kind, choose_named
from app.readers.errors import ReadError, TooLarge, UnsupportedFormat, shown
from app.readers.spool import seekable
from streaming_core.arrays import Floats
from streaming_core.intake.rows import as_floats

try:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq
except ImportError:
    raise UnsupportedFormat(
        "Arrow and Parquet need the extra `arrow`: pip install pyarrow"
    ) from None

FILE_MAGIC = b"ARROW1"
BLOCK_CELLS = 2**20
PARQUET_BUFFER_BYTES = 2**16  # for each column; with none, a whole row group is read at once
UNPACKED_BYTES_A_CELL = 16  # a float64, and as much again for text columns
CAUSE_CHARACTERS = 120


def read(source: io.BufferedReader, wanted: Wanted) -> Iterator[Batch]:
    with _explained("Arrow"):
        if wanted.over_http:
            body = pa.py_buffer(source.read())
            _check_unpacked_size(body, wanted)
            yield from _batches(pa.ipc.open_stream(body), wanted)
        elif source.peek(len(FILE_MAGIC)).startswith(FILE_MAGIC):
            with seekable(source) as file:
                reader = pa.ipc.open_file(file)
                yield from _batches(map(reader.get_batch, range(reader.num_record_batches)), wanted)
        else:
            yield from _batches(pa.ipc.open_stream(source), wanted)


def read_parquet(source: io.BufferedReader, wanted: Wanted) -> Iterator[Batch]:
    with _explained("Parquet"), seekable(source) as file:
        parquet = pq.ParquetFile(file, buffer_size=PARQUET_BUFFER_BYTES, pre_buffer=False)
        if not parquet.metadata.num_rows:
            return
        group = parquet.metadata.row_group(0)
        cells = sum(group.column(place).num_values for place in range(group.num_columns))
        step = max(1, BLOCK_CELLS * group.num_rows // cells) if cells else BLANK_ROWS
        yield from _batches(parquet.iter_batches(step), wanted)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except ReadError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError, struct.error) as error:
        cause = str(error)[:CAUSE_CHARACTERS]
        raise ReadError(f"the {name} data is damaged or cut off: {cause!r}") from error


def _check_unpacked_size(body: Any, wanted: Wanted) -> None:
    size, source = 0, pa.BufferReader(body)
    for message in pa.ipc.MessageReader.open_stream(source):
        content = memoryview(message.body or b"")
        size += unpacked_size(message.type, message.metadata.to_pybytes(), content)
        if size > (limit := wanted.max_cells * UNPACKED_BYTES_A_CELL):
            raise TooLarge(f"the Arrow stream unpacks to over {limit} bytes; send smaller batches")
    if source.tell() < body.size:
        raise ReadError("more data follows the end of the Arrow stream")


def _batches(tables: Iterable[Any], wanted: Wanted) -> Iterator[Batch]:
    tables = _counted(tables, wanted)
    if not (ahead := list(itertools.islice(tables, 1))):
        return
    choice = _choose(ahead, tables, wanted)
    start = 1
    for table in itertools.chain(ahead, tables):
        columns = [table.column(place) for place in choice.places]
        if choice.vector:
            wanted = replace(wanted, dim=_vector_length(columns[0], start, wanted))
        width = (wanted.dim or 1) if choice.vector else len(columns)
        wanted.check_cells((start - 1 + len(table)) * width)
        step = max(1, BLOCK_CELLS // width)
        for offset in range(0, len(table), step):
            parts = [column.slice(offset, step) for column in columns]
            rows = _vectors(parts[0], width) if choice.vector else _side_by_side(parts)
            yield Batch(rows, choice.columns, choice.left_out, start + offset)
        start += len(table)


def _counted(tables: Iterable[Any], wanted: Wanted) -> Iterator[Any]:
    """The record batches that have rows, checked before any of their buffers is trusted."""
    count = 0
    for table in tables:
        count += table.num_rows
        wanted.check_cells(count)
        wanted.check_width(table.num_columns)
        for column in table.columns if wanted.over_http else ():
            if _kind(column.type) is not Kind.TEXT:
                column.validate(full=True)
        if table.num_rows:
            yield table


def _is_numeric(type_: Any) -> bool:
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal)
    return any(test(type_) for test in tests)


def _kind(type_: Any) -> Kind:
    if isinstance(type_, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return Kind.LIST if _is_numeric(type_.value_type) else Kind.TEXT
    return Kind.NUMBER if _is_numeric(type_) or pa.types.is_null(type_) else Kind.TEXT


def _choose(ahead: list[Any], rest: Iterator[Any], wanted: Wanted) -> Choice:
    """Record batches that it takes from `rest`, to see past blanks, are added to `ahead`."""
    schema = ahead[0].schema
    kinds = [_kind(type_) for type_ in schema.types]
    blank = [place for place, kind in enumerate(kinds) if kind is Kind.NUMBER]
    seen = size = 0
    for table in ahead:
        top = table if wanted.over_http else table.slice(0, BLANK_ROWS - seen)
        blank = [at for at in blank if pc.all(top.column(at).is_null(nan_is_null=True)).as_py()]
        seen, size = seen + len(table), size + table.get_total_buffer_size()
        if blank and (wanted.over_http or seen < BLANK_ROWS) and size < LOOK_AHEAD_BYTES:
            ahead.extend(itertools.islice(rest, 1))
    for place in blank:
        kinds[place] = Kind.BLANK
    choice = choose_named(schema.names, kinds, wanted)
    for field in (schema.field(place) for place in choice.places):
        if _kind(field.type) is Kind.TEXT:
            raise ReadError(f"column {shown(field.name)} does not hold numbers")
    return choice


def _floats(column: Any) -> Floats:
    if not pa.types.is_float32(column.type):
        column = column.cast(pa.float64(), safe=False)
    return as_floats(column.to_numpy(zero_copy_only=False))


def _side_by_side(columns: list[Any]) -> Floats:
    return np.stack([_floats(column) for column in columns]).T


def _vector_length(column: Any, start: int, wanted: Wanted) -> int:
    lengths = pc.list_value_length(column).fill_null(-1).to_numpy()
    if not len(present := np.flatnonzero(lengths >= 0)):
        if wanted.dim is None:
            raise ReadError(f"the list column is blank in its first {len(column)} rows")
        return wanted.dim
    length = int(lengths[present[0]])
    if len(odd := present[lengths[present] != length]):
        raise ReadError(
            f"row {start + odd[0]} has {lengths[odd[0]]} values, "
            f"but row {start + present[0]} has {length}"
        )
    wanted.check_dim(length)
    return length


def _vectors(column: Any, width: int) -> Floats:
    present = _floats(column.flatten()).reshape(-1, width)
    if not column.null_count:
        return present
    rows = np.full((len(column), width), np.nan, present.dtype)
    rows[column.is_valid().to_numpy(zero_copy_only=False)] = present
    return rows
