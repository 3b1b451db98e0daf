"""An estimate column by column: a table to search, sort and save."""

import csv
import io
import math
from typing import Any, Literal

import msgspec
import numpy as np

from app import schemas
from streaming_core import StreamingMean
from streaming_core.arrays import Integers

Sort = Literal[
    "index", "name", "mean", "plain_mean", "gap", "spread", "standard_error", "count", "missing",
    "-index", "-name", "-mean", "-plain_mean", "-gap", "-spread", "-standard_error", "-count",
    "-missing",
]  # fmt: skip
ROUNDING = 1e-13  # a constant column's two means differ by this much, which is no gap
FORMULA_STARTS = ("=", "+", "-", "@")


class Table:
    """A row for each of an estimator's columns, and none before it has rows."""

    def __init__(self, estimator: StreamingMean) -> None:
        insight, estimate = estimator.insight(), estimator.estimate()
        given = estimate.mean, insight.plain_mean, estimate.spread, estimate.counts, insight.missing
        mean, plain, spread, count, missing = (np.empty(0) if v is None else v for v in given)
        with np.errstate(all="ignore"):
            gap = np.where(np.isclose(plain, mean, ROUNDING, 0), 0, (plain - mean) / spread)
        error = np.empty(0) if (errors := estimate.standard_errors) is None else errors
        self._names, index = estimate.columns, np.arange(len(mean))
        self._fields: dict[str, Any] = {
            "index": index,
            "mean": mean,
            "plain_mean": plain,
            "gap": gap,
            "spread": spread,
            "standard_error": error,
            "count": count,
            "missing": missing,
            "dead": np.isin(index, estimate.dead_columns),
        }

    def order(self, sort: Sort, search: str = "") -> Integers:
        """The columns whose name holds `search`. Gaps sort by size, and unknown numbers last."""
        field, found = sort.removeprefix("-"), self._fields["index"]
        if field == "name" and self._names:
            keys = np.argsort(sorted(found.tolist(), key=self._folded))
        else:
            keys = self._fields.get(field, found)
        keys = np.abs(keys) if field == "gap" else keys
        if part := search.casefold():
            found = np.flatnonzero([part in self._folded(index) for index in range(len(found))])
        keys = keys[found] if sort == field else -keys[found]
        ordered: Integers = found[np.argsort(keys, kind="stable")]
        return ordered

    def rows(self, places: Integers) -> list[schemas.Column]:
        values = zip(*(field[places].tolist() for field in self._fields.values()), strict=True)
        return [
            schemas.Column(index, self._names[index] if self._names else None, *rest)
            for index, *rest in values
        ]

    def _folded(self, index: int) -> str:
        return schemas.label(self._names, index).casefold()


def as_csv(rows: list[schemas.Column]) -> str:
    """An unknown number is blank, and a spreadsheet takes no name for a formula."""
    # Quoted, since a spreadsheet may split at a semicolon or a tab, and so start a cell mid-name.
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(schemas.Column.__struct_fields__)
    writer.writerows(map(_cell, msgspec.structs.astuple(row)) for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS):
        return f"'{value}"
    return None if isinstance(value, float) and math.isnan(value) else value
