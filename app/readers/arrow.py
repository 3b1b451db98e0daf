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
from app.readers.choice import Choice, Kind, choose_named
from app.readers.errors import ReadError, TooLarge, UnsupportedFormat, shown
from app.readers.groups import Groups, label
from app.readers.spool import seekable
from streaming_core.arrays import Floats
from streaming_core.intake.frames import index_columns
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
LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
PERIOD = b"pandas.period"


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
        step = max(1, BLOCK_CELLS * group.num_rows // cells) if cells else BLOCK_CELLS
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
    if (first := next(tables, None)) is None:
        return
    choice = _choose(first, wanted)
    start = 1
    for table in itertools.chain([first], tables):
        columns = [_stored(table.column(place)) for place in choice.places]
        if choice.vector:
            wanted = replace(wanted, dim=_vector_length(columns[0], start, wanted))
        width = (wanted.dim or 1) if choice.vector else len(columns)
        wanted.check_cells((start - 1 + len(table)) * width)
        step = max(1, BLOCK_CELLS // width)
        for offset in range(0, len(table), step):
            parts = [column.slice(offset, step) for column in columns]
            rows = _vectors(parts[0], width) if choice.vector else _side_by_side(parts)
            groups = _groups(table.slice(offset, step), choice.group)
            yield Batch(rows, choice.columns, choice.left_out, start + offset, groups=groups)
        start += len(table)


def _groups(table: Any, place: int | None) -> Groups | None:
    return None if place is None else Groups.of(list(map(label, table.column(place).to_pylist())))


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
    if isinstance(type_, pa.DictionaryType | pa.RunEndEncodedType):
        return _is_numeric(type_.value_type)
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal)
    return any(test(type_) for test in tests)


def _kind(type_: Any) -> Kind:
    if isinstance(type_, pa.BaseExtensionType):  # a tensor is a list, but a period is no number
        return Kind.LIST if _kind(type_.storage_type) is Kind.LIST else Kind.TEXT
    if isinstance(type_, LISTS):
        return Kind.LIST if _is_numeric(type_.value_type) else Kind.TEXT
    return Kind.NUMBER if _is_numeric(type_) or pa.types.is_null(type_) else Kind.TEXT


def _kind_of(field: Any, column: Any, index: list[str]) -> Kind:
    kind = _kind(field.type)
    if kind is not Kind.NUMBER:
        return kind
    # pyarrow shows an extension type that it has not been taught as the numbers that store it.
    if field.name in index or (field.metadata or {}).get(b"ARROW:extension:name") == PERIOD:
        return Kind.LABEL
    blank = np.isnan(_floats(column[:BLOCK_CELLS])).all()
    return Kind.BLANK if blank else kind


def _stored(column: Any) -> Any:
    return column.storage if isinstance(column, pa.ExtensionArray) else column


def _choose(first: Any, wanted: Wanted) -> Choice:
    schema, index = first.schema, index_columns(first.schema)
    kinds = [_kind_of(*pair, index) for pair in zip(schema, first.columns, strict=True)]
    choice = choose_named(schema.names, kinds, wanted)
    for field in (schema.field(place) for place in choice.places):
        if _kind(field.type) is Kind.TEXT:
            raise ReadError(f"column {shown(field.name)} does not hold numbers")
    return choice


def _floats(column: Any) -> Floats:
    if pa.types.is_run_end_encoded(column.type):
        column = pc.run_end_decode(column)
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
