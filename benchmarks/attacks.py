"""Attacks on any clean table, each with a reach in the table's own deviations."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from streaming_core.arrays import Floats


@dataclass(frozen=True)
class Target:
    rows: Floats
    mean: Floats
    widest: Floats  # the top principal direction, toward its longer tail
    deviation: float  # along that direction: the unit of every reach and error

    @classmethod
    def of(cls, rows: Floats) -> Self:
        mean, widest = rows.mean(axis=0), np.linalg.eigh(np.cov(rows.T))[1][:, -1]
        along = (rows - mean) @ widest
        return cls(rows, mean, np.sign(np.mean(along**3)) * widest, float(along.std()))

    def error(self, mean: Floats) -> float:
        return float(np.linalg.norm(mean - self.mean) / self.deviation)

    def attacked(self, share: float, reach: float) -> Iterator[Floats]:
        """The rows in their order, with a `share` of outliers added: four ways in three aims."""
        rng, (length, dim) = np.random.default_rng(0), self.rows.shape
        count = int(length * share / (1 - share))
        narrowest_column = np.eye(dim)[self.rows.std(axis=0).argmin()]
        for aim in (self.widest, rng.standard_normal(dim), narrowest_column):
            move = reach * self.deviation * aim / np.linalg.norm(aim)
            copies, places = rng.choice(self.rows, count), rng.integers(length, size=count)
            yield np.insert(self.rows, places, copies + move, axis=0)
            yield np.insert(self.rows, places, copies + rng.random((count, 1)) * move, axis=0)
            yield np.insert(self.rows, places, self.mean + move, axis=0)
            yield np.concatenate([copies + move, self.rows])
