"""The body of an HTTP request as one batch."""

import io
from typing import Any

import numpy as np

from app.options import CSV_OPTIONS
from app.readers import npy
from app.readers.batch import Batch, Wanted, joined
from app.readers.errors import ReadError, UnsupportedFormat, shown
from app.readers.formats import GZIP, reader
from streaming_core.intake.rows import Names

FORMAT_OF = {
    "application/json": "json",
    "application/x-npy": "npy",
    "application/x-ndjson": "ndjson",
    "text/csv": "csv",
    "text/tab-separated-values": "csv",
    "application/vnd.apache.arrow.stream": "arrow",
}
MEDIA_TYPES = tuple(FORMAT_OF)


def read_body(
    body: bytes, content_type: str, columns: Names, dim: int | None, *, max_dim: int, max_cells: int
) -> Batch:
    """All of the body's rows, fitted to a stream's `columns` and `dim`, or a `ReadError`."""
    media_type, *parameters = (part.strip() for part in content_type.lower().split(";"))
    if not (name := FORMAT_OF.get(media_type)):
        found = f"is {shown(media_type)}" if media_type else "is missing"
        raise UnsupportedFormat(f"Content-Type {found}; use one of {', '.join(MEDIA_TYPES)}")
    if body.startswith(GZIP):
        raise ReadError("the body is gzipped; send the header 'Content-Encoding: gzip' with it")
    dim = len(columns) if columns else dim
    wanted = Wanted(
        columns, dim, max_dim=max_dim, max_cells=max_cells, over_http=True, **_options(parameters)
    )
    if name == "npy":
        return npy.read_body(body, wanted)
    batches, cells = [], 0
    for batch in reader(name)(io.BufferedReader(io.BytesIO(body)), wanted):
        cells += batch.rows.size
        wanted.check_cells(cells)
        batches.append(batch)
    return joined(batches) if cells else Batch(np.empty((0, dim or 0)), columns)


def _options(parameters: list[str]) -> dict[str, Any]:
    """The CSV options among a Content-Type's parameters, as in `text/csv; header=absent`."""
    pairs = (parameter.partition("=") for parameter in parameters)
    options = {name: value.strip('"') for name, _, value in pairs if name in CSV_OPTIONS}
    for name, value in options.items():
        if value not in (choices := CSV_OPTIONS[name][0]):
            raise UnsupportedFormat(f"in Content-Type, {name} must be one of {', '.join(choices)}")
    return options
