"""A batch's rows, shared out among the groups of --group-by."""

import numpy as np

from app.readers.batch import Batch
from app.readers.errors import shown
from streaming_core.arrays import Integers
from streaming_core.intake.missing import blank_rows

MOST_GROUPS = 1000  # a column with more values is more likely an ID or a time
LONGEST_VALUE = 256  # characters

Group = str | None  # None stands for all rows, when they are not grouped
Part = Integers | slice


class Grouping:
    """Splits a run's batches, and holds the run to the limits."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def parts(self, batch: Batch) -> dict[Group, Part]:
        """Which rows each group has. One with no value is in none: it may be a line of prose."""
        if batch.groups is None:
            return {None: slice(None)}
        filled = np.flatnonzero(~blank_rows(batch.rows))
        order = filled[np.argsort(batch.groups.codes[filled], kind="stable")]
        codes, starts = np.unique(batch.groups.codes[order], return_index=True)
        values = [batch.groups.values[code] for code in codes]
        self._admit(values)
        return dict(zip(values, np.split(order, starts)[1:], strict=True))

    def _admit(self, values: list[str]) -> None:
        self._seen.update(values)
        if len(self._seen) > MOST_GROUPS:
            raise ValueError(
                f"the column of --group-by has more than the limit of {MOST_GROUPS:,} values, "
                f"such as {shown(values[-1])}; group by another column, or split the file"
            )
        if spoilt := [value for value in values if "\N{REPLACEMENT CHARACTER}" in value]:
            raise ValueError(
                f"the value {shown(spoilt[0])} of --group-by has lost letters, so groups could be "
                "mixed up; save the file as UTF-8"
            )
        if len(longest := max(values, key=len, default="")) > LONGEST_VALUE:
            raise ValueError(
                f"the value {shown(longest)} of --group-by is over {LONGEST_VALUE} characters"
            )
