"""The reader for each format."""

import io
from collections.abc import Callable, Iterator

from app.readers import csv_table, json_document, ndjson, npy, npz
from app.readers.batch import Batch, Wanted

GZIP = b"\x1f\x8b"
Reader = Callable[[io.BufferedReader, Wanted], Iterator[Batch]]


def reader(name: str) -> Reader:
    """`name` is one of `app.options.FORMATS`."""
    if name in ("arrow", "parquet"):
        from app.readers import arrow  # slow to load, and may not be installed

        return arrow.read if name == "arrow" else arrow.read_parquet
    readers: dict[str, Reader] = {
        "csv": csv_table.read,
        "json": json_document.read,
        "ndjson": ndjson.read,
        "npy": npy.read,
        "npz": npz.read,
    }
    return readers[name]
