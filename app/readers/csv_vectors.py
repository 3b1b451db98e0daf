"""A CSV column that holds a whole row in each cell, as pandas saves embeddings."""

import io
import itertools
import re
from collections.abc import Iterable, Iterator

import numpy as np

from app.readers.batch import Batch, Wanted
from app.readers.cells import VECTOR, is_missing, is_vector, number
from app.readers.choice import Choice
from app.readers.csv_layout import Layout
from app.readers.csv_lines import wrong_length
from app.readers.csv_records import Record, is_remark, records
from app.readers.errors import ReadError, shown
from app.readers.groups import Groups

BATCH_CELLS = 2**16
NUMPY_SCALAR = re.compile(r"np\.\w+\(|\)")  # NumPy 2 prints a list's items as np.float32(0.5)


def batches(
    blocks: Iterable[bytes], layout: Layout, choice: Choice, wanted: Wanted
) -> Iterator[Batch]:
    place = choice.places[0]
    first = next(row for row in layout.body if any(map(is_vector, row.cells[place : place + 1])))
    width = len(_vector(first, place))
    wanted.check_dim(width)
    found = _records(blocks, layout)
    while part := list(itertools.islice(found, max(1, BATCH_CELLS // width))):
        rows = np.full((len(part), width), np.nan)
        for row, record in zip(rows, part, strict=True):
            if is_missing(record.cells[place]):
                continue
            if len(values := _vector(record, place)) != width:
                raise ReadError(
                    f"line {record.line} has a list of {len(values)} values, but line {first.line} "
                    f"has {width}; to use other columns, {wanted.how_to_pick}"
                )
            row[:] = values
        lines, at = np.array([record.line for record in part]), choice.group
        groups = None if at is None else Groups.of([record.cells[at] for record in part])
        yield Batch(rows, None, choice.left_out, lines=lines, groups=groups)


def _records(blocks: Iterable[bytes], layout: Layout) -> Iterator[Record]:
    lines = (line for block in blocks for line in io.StringIO(block.decode()))
    for record in records(lines, layout.delimiter, layout.start):
        if len(record.cells) == layout.width:
            yield record
        elif not is_remark(record.cells):
            raise wrong_length(record, layout.width)


def _vector(record: Record, place: int) -> list[float]:
    cell = record.cells[place]
    if not (match := VECTOR.fullmatch(cell)):
        raise ReadError(f"line {record.line} has {shown(cell)} where the others have a list")
    inside = NUMPY_SCALAR.sub("", match[1]) if ")" in match[1] else match[1]
    items = inside.split(",") if "," in inside else inside.split()
    try:
        return list(map(float, items))
    except ValueError:
        return [_item(item.strip(), record.line) for item in items]


def _item(item: str, line: int) -> float:
    if "..." in item:
        raise ReadError(
            f"line {line}: the list was cut short with '...' when it was saved; "
            "save it as a Python list, or as Parquet"
        )
    if (value := number(item)) is None:
        raise ReadError(f"line {line}: the list holds {shown(item)}, which is not a number")
    return value
