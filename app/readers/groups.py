"""The values of the column that rows are grouped by. They are text, whatever they look like."""

import json
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from streaming_core.arrays import Integers


@dataclass(frozen=True, eq=False)
class Groups:
    """Row i belongs to `values[codes[i]]`."""

    values: list[str]
    codes: Integers

    @classmethod
    def of(cls, cells: Sequence[str]) -> Self:
        """Values that differ only in their spaces or their Unicode form are one."""
        numbers: dict[str, int] = {}
        code = {c: numbers.setdefault(_tidy(c), len(numbers)) for c in dict.fromkeys(cells)}
        return cls(list(numbers), np.fromiter(map(code.__getitem__, cells), np.int64, len(cells)))

    def first(self, count: int) -> "Groups":
        return Groups(self.values, self.codes[:count])


def _tidy(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).split())


def label(value: Any) -> str:
    """A typed value as a CSV file would spell it, so that formats agree on their groups.

    >>> [label(value) for value in ("a", 7, 7.0, 0.5, True, None, float("nan"))]
    ['a', '7', '7', '0.5', 'true', '', '']
    """
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value).encode(errors="backslashreplace").decode()
