"""A CSV column that holds a whole row in each cell, as pandas saves embeddings."""

import io
import math
import re
from array import array
from collections.abc import Iterable, Iterator

import numpy as np

from app.readers.batch import Batch, Wanted
from app.readers.cells import VECTOR, is_missing, is_vector, number
from app.readers.choice import Choice
from app.readers.csv_layout import Layout
from app.readers.csv_lines import wrong_length
from app.readers.csv_records import Record, is_remark, records
from app.readers.errors import ReadError, shown
from app.readers.text import count

NUMPY_SCALAR = re.compile(r"np\.\w+\(|\)")  # NumPy 2 prints a list's items as np.float32(0.5)


def batches(
    blocks: Iterable[bytes], layout: Layout, choice: Choice, wanted: Wanted
) -> Iterator[Batch]:
    place, line = choice.places[0], layout.start
    first = next(row for row in layout.body if any(map(is_vector, row.cells[place : place + 1])))
    width = len(_vector(first, place))
    wanted.check_dim(width)
    for block in blocks:
        values, lines = array("d"), array("q")
        for record in records(io.StringIO(block.decode()), layout.delimiter, line):
            if len(record.cells) != layout.width:
                if is_remark(record.cells):
                    continue
                raise wrong_length(record, layout.width)
            row = [math.nan] * width if is_missing(record.cells[place]) else _vector(record, place)
            if len(row) != width:
                raise ReadError(
                    f"line {record.line} has a list of {len(row)} values, but line {first.line} "
                    f"has {width}; to use other columns, {wanted.how_to_pick}"
                )
            values.fromlist(row)
            lines.append(record.line)
            wanted.check_cells(len(values))
        line += count("\n", block)
        rows = np.array(values).reshape(len(lines), width)
        yield Batch(rows, None, choice.left_out, lines=np.array(lines))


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
