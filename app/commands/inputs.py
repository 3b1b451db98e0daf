"""The files named on the command line, read under a progress bar."""

import csv
from argparse import Namespace
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from app.options import CSV_OPTIONS
from app.readers.batch import Batch, Unreadable, Wanted
from app.readers.choice import tidy
from app.readers.files import STANDARD_INPUT, read_files
from streaming_core.intake.missing import blank_rows, without_marks
from streaming_core.intake.names import distinct
from streaming_core.intake.rows import Names

PROGRESS_DELAY = 0.5  # seconds; a quick run shows no bar
NAMES_SHOWN = 20
AHEAD_BYTES = 2**27  # of rows: reading goes on while the estimator loads its compiled code
USUAL_BATCH_BYTES = 2**22  # a small batch may be followed by such ones


def picked_columns(arguments: Namespace) -> Names:
    """--columns is one CSV row, so a name with a comma in it can be put in double quotes."""
    if arguments.columns is None:
        return None
    cells = next(csv.reader([arguments.columns.replace("\n", " ")], skipinitialspace=True), [])
    if not (names := [name.strip() for name in cells if name.strip()]):
        raise ValueError("--columns names no column")
    return distinct(names)


def wanted_by(arguments: Namespace, columns: Names = None, dim: int | None = None) -> Wanted:
    """What the options ask of rows that must fit `columns` and `dim`, if those are known."""
    picked, group_by = picked_columns(arguments), vars(arguments).get("group_by")
    group_by = None if group_by is None else tidy(group_by)
    if group_by is not None and group_by.casefold() in map(str.casefold, picked or ()):
        raise ValueError("the column of --group-by cannot be one of --columns as well")
    return Wanted(picked or columns, dim, picked=bool(picked), group_by=group_by)


@dataclass
class Inputs:
    """Batches from the files, with --missing values blanked, and notes on what was not used."""

    arguments: Namespace
    paths: Sequence[str]
    skipped: int = 0  # rows with no value at all
    left_out: dict[str, None] = field(default_factory=dict)  # a set that keeps its order
    first_skipped: str | None = None
    unreadable: Unreadable | None = None
    file: str = ""  # that the latest batch is from

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        paths = self.paths
        wanted = replace(wanted, **{name: vars(self.arguments)[name] for name in CSV_OPTIONS})
        sizes = [_size(path) for path in paths]
        total = None if None in sizes else sum(filter(None, sizes))
        with tqdm(
            total=total, unit="B", unit_scale=True, delay=PROGRESS_DELAY, leave=False, disable=None
        ) as bar:
            read = read_files(paths, wanted, self.arguments.format, bar.update)
            found = ((file, self._unmarked(batch)) for file, batch in read)
            # A thread that waits on a pipe would keep Ctrl-C from ending the program.
            for file, batch in found if total is None else _read_ahead(found):
                self.file = file
                self.left_out.update(dict.fromkeys(batch.left_out))
                if words := batch.unreadable:
                    here = replace(words, first=f"{file}, {words.first}")
                    self.unreadable = here.after(self.unreadable)
                self.skipped += int(np.count_nonzero(blank_rows(batch.rows)))
                if self.skipped and self.first_skipped is None:
                    self.first_skipped = f"{file}, {batch.first_skipped}"
                yield batch

    def _unmarked(self, batch: Batch) -> Batch:
        with np.errstate(over="ignore"):  # a mark may be too large for float32
            return replace(batch, rows=without_marks(batch.rows, tuple(self.arguments.missing)))

    def notes(self, why: str = "no usable value") -> list[tuple[str, str]]:
        found = []
        if self.skipped:
            first = f"; the first is in {self.first_skipped}" if self.first_skipped else ""
            found.append(("skipped", f"{self.skipped:,} with {why}{first}"))
        if words := self.unreadable:
            text = f"{words.count:,} taken as missing; the first is in {words.first}"
            found.append(("text cells", text))
        if names := list(self.left_out):
            more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
            found.append(("left out", ", ".join(names[:NAMES_SHOWN]) + more))
        return found


def _read_ahead(found: Iterator[tuple[str, Batch]]) -> Iterator[tuple[str, Batch]]:
    """Read the next batches on another core while this one is used."""
    reader = ThreadPoolExecutor(1)
    try:
        coming = deque([reader.submit(next, found, None)])
        while ready := coming.popleft().result():
            room = max(1, AHEAD_BYTES // max(ready[1].rows.nbytes, USUAL_BATCH_BYTES))
            coming.extend(reader.submit(next, found, None) for _ in range(room - len(coming)))
            yield ready
    finally:
        reader.shutdown(cancel_futures=True)


def _size(path: str) -> int | None:
    """None for a pipe. A wrong name is caught here, before any file is read or sent."""
    if path == STANDARD_INPUT:
        return None
    if not (file := Path(path)).exists():
        raise ValueError(f"{path}: no such file")
    if file.is_dir():
        raise ValueError(f"{path} is a folder; name the files in it")
    return file.stat().st_size if file.is_file() else None
