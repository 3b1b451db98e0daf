"""Files and standard input as batches, in one pass and bounded memory."""

import gzip
import io
import re
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from app.readers.batch import Batch, Wanted
from app.readers.errors import ReadError, UnsupportedFormat
from app.readers.formats import GZIP, reader

STANDARD_INPUT = "-"
HEAD_BYTES = 2**16
MAGIC = {
    b"\x93NUMPY": "npy",
    b"PAR1": "parquet",
    b"ARROW1": "arrow",
    b"\xff" * 4: "arrow",
    b"PK\3\4": "npz",
}
FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"BZh91": "bzip2 data",
    b"\xfd7zXZ": "xz data",
    b"\x28\xb5\x2f\xfd": "Zstandard data",
}
SUFFIXES = {
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".arrow", ".arrows", ".feather"), "arrow"),
    ".npy": "npy",
    ".parquet": "parquet",
}
JSON_START = re.compile(rb'\[\s*([\[\]{]|(null|NaN|[-+.\deE]+)\s*[,\]])|\{\s*["}]')
JSON_DOCUMENT = re.compile(rb'\[\s*[\[\]{]|\{\s*"points"\s*:\s*\[\s*[\[\]{]')
JSON_LINES = re.compile(rb"[\]}][ \t]*[\r\n]\s*[\[{]")  # two values with no comma between


def read_files(
    paths: Sequence[str],
    wanted: Wanted,
    format_name: str | None = None,
    advance: Callable[[int], object] = lambda _: None,
) -> Iterator[tuple[str, Batch]]:
    """Each batch with its file's name. The first fixes the columns that later files must have.

    `advance` is told of the bytes read from disk, for a progress bar.
    """
    names, count = ["standard input" if path == STANDARD_INPUT else path for path in paths], 0
    for path, name in zip(paths, names, strict=True):
        try:
            for batch in _read_file(path, wanted, format_name, advance):
                if len(batch.rows):
                    count += len(batch.rows)
                    columns = wanted.columns or batch.columns
                    wanted = replace(wanted, columns=columns, dim=batch.rows.shape[1])
                    yield name, batch
        except ReadError as error:
            raise type(error)(f"{name}: {error}") from error
        except (gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise ReadError(f"{name}: the gzip data is damaged or cut off") from error
        except OSError as error:
            raise ReadError(f"{name}: {error.strerror or error}") from error
    if not count:
        where = names[0] if len(names) == 1 else "any file"
        raise ReadError(f"there are no rows of data in {where}")


def _read_file(
    path: str, wanted: Wanted, format_name: str | None, advance: Callable[[int], object]
) -> Iterator[Batch]:
    with ExitStack() as stack:
        raw = io.FileIO(sys.stdin.fileno(), closefd=False) if path == STANDARD_INPUT else None
        file = stack.enter_context(io.BufferedReader(raw or io.FileIO(path), HEAD_BYTES))
        source: io.BufferedReader[Any] = file
        if file.peek(len(GZIP)).startswith(GZIP):
            unzipped = gzip.GzipFile(fileobj=file)
            source = stack.enter_context(io.BufferedReader(unzipped, HEAD_BYTES))
        done = 0
        for batch in reader(format_name or _format_of(path, source.peek()))(source, wanted):
            with suppress(OSError, ValueError):  # a pipe has no position
                advance(file.tell() - done)
                done = file.tell()
            yield batch


def _format_of(path: str, head: bytes) -> str:
    """By the first bytes, since names are often wrong and standard input has none."""
    for magic, found in (MAGIC | FOREIGN).items():
        if head.startswith(magic):
            if magic in FOREIGN:
                raise UnsupportedFormat(f"this is {found}; unpack it, or save it as CSV or .npy")
            return found
    suffix = Path(path.lower().removesuffix(".gz")).suffix
    text = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    found = SUFFIXES.get(suffix, "json" if JSON_START.match(text) else "csv")
    if found != "json" or JSON_DOCUMENT.match(text):
        return found
    return "ndjson" if suffix != ".json" or JSON_LINES.search(text) else "json"
