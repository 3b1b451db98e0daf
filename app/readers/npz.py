"""NumPy's .npz archive, if one of its arrays is a table."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from app.readers import npy
from app.readers.batch import Batch, Wanted
from app.readers.errors import ReadError, UnsupportedFormat
from app.readers.spool import seekable
from streaming_core.intake.names import listed


def read(source: io.BufferedReader, wanted: Wanted) -> Iterator[Batch]:
    try:
        with seekable(source) as file, zipfile.ZipFile(file) as archive:
            table = _the_table(archive)
            others = tuple(_array(name) for name in archive.namelist() if name != table)
            member: Any = archive.open(table)
            with io.BufferedReader(member) as array:
                for batch in npy.read(array, wanted):
                    yield replace(batch, left_out=others)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ReadError(
            "this is a zip archive, .npz file or Excel workbook that is damaged, cut off or locked"
        ) from error


def _array(member: str) -> str:
    return member.removesuffix(".npy")


def _the_table(archive: zipfile.ZipFile) -> str:
    arrays = [name for name in archive.namelist() if name.endswith(".npy")]
    if not arrays:
        raise UnsupportedFormat(
            "this is a zip archive or an Excel workbook; unpack it, or save it as CSV or .npy"
        )
    tables = [name for name in arrays if _is_table(archive, name)] if arrays[1:] else arrays
    if len(tables) != 1:
        raise ReadError(
            f"the .npz file must hold one numeric array of shape (n, d), but it has {len(tables)} "
            f"among {listed(list(map(_array, arrays)))}; save the table on its own"
        )
    return tables[0]


def _is_table(archive: zipfile.ZipFile, name: str) -> bool:
    with archive.open(name) as member:
        try:
            npy.read_header(member)
        except ReadError:
            return False
    return True
