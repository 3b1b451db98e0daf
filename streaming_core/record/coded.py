"""How often each error code was met. It is one exact value, so that is enough to put it back."""

from dataclasses import dataclass

import numpy as np

from streaming_core.arrays import Floats
from streaming_core.numerics.codes import united
from streaming_core.record.ledger import Ledger


@dataclass(frozen=True, eq=False)
class Coded:
    """Cells that the scan left out of the ledger. Each array is (c, d)."""

    values: Floats  # NaN for none
    weights: Floats
    first: Floats  # row numbers; infinite for none
    last: Floats

    def entries(self) -> Ledger:
        """The cells, as ledger entries that hold no rows."""
        count, cells = len(self.values), self.weights
        means, spans = np.where(cells > 0, self.values, np.nan), np.zeros((count, 2), np.int64)
        return Ledger(np.zeros(count), means, 0 * cells, cells, np.zeros(count, bool), spans)

    def __add__(self, other: "Coded") -> "Coded":
        """Codes of `other` for which a column has no room left are forgotten."""
        if not len(other.values):
            return self
        values = united(self.values, other.values)
        weights, first, last = np.zeros(values.shape), np.full(values.shape, np.inf), 0 * values
        for part in self, other:
            for layer in range(len(part.values)):
                same = (values == part.values[layer]) & (part.weights[layer] > 0)
                weights += same * part.weights[layer]
                first = np.where(same, np.minimum(first, part.first[layer]), first)
                last = np.where(same, np.maximum(last, part.last[layer]), last)
        return Coded(values, weights, first, np.nan_to_num(last))


def none_coded(dim: int) -> Coded:
    return Coded(*np.empty((4, 0, dim)))
