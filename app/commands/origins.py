"""Where the rows that an estimator counted stand in their files."""

from collections import Counter
from collections.abc import Iterable
from typing import IO

import numpy as np

from app.commands.grouping import Group, Part
from app.readers.batch import Batch
from streaming_core.intake.missing import blank_rows

# A run of rows on consecutive lines. Its key holds the group's number above the first row's.
RUN = np.dtype([("key", "i8"), ("line", "i8"), ("length", "i4"), ("source", "i4")])
ROW_BITS = 48
BYTES_AT_ONCE = 2**16 * RUN.itemsize


class Origins:
    """Gaps and interleaved groups can make a run of every row, so the runs go to `log`, a file."""

    def __init__(self, log: IO[bytes]) -> None:
        self._log = log
        self._sources: dict[tuple[str, str], int] = {}
        self._groups: dict[Group, int] = {}
        self._counts = Counter[Group]()

    def add(self, file: str, batch: Batch, parts: dict[Group, Part]) -> None:
        source = self._sources.setdefault((file, batch.unit), len(self._sources))
        numbers, counted = batch.numbers, ~blank_rows(batch.rows)
        for group, part in parts.items():
            lines = numbers[part][counted[part]]
            starts = np.flatnonzero(np.diff(lines, prepend=-1) != 1)
            runs = np.empty(len(starts), RUN)
            runs["key"] = self._key(group, self._counts[group]) + starts
            runs["line"], runs["source"] = lines[starts], source
            runs["length"] = np.diff(starts, append=len(lines))
            self._log.write(runs.tobytes())
            self._counts[group] += len(lines)

    def find(self, rows: Iterable[tuple[Group, int]]) -> dict[tuple[Group, int], str]:
        """Words for each group's row, such as "line 7" or, among files, "line 7 of a.csv"."""
        asked = {self._key(*row): row for row in rows}
        keys, sources, found = np.array(sorted(asked), np.int64), list(self._sources), {}
        self._log.seek(0)
        while len(runs := np.frombuffer(self._log.read(BYTES_AT_ONCE), RUN)):
            low, high = keys.searchsorted([runs["key"], runs["key"] + runs["length"]])
            for at in np.flatnonzero(low < high):
                first, line, _, source = runs[at].tolist()
                file, unit = sources[source]
                among = f" of {file}" if len(sources) > 1 else ""
                for key in keys[low[at] : high[at]].tolist():
                    found[asked[key]] = f"{unit} {line + key - first}{among}"
        return found

    def _key(self, group: Group, row: int) -> int:
        return (self._groups.setdefault(group, len(self._groups)) << ROW_BITS) + row
