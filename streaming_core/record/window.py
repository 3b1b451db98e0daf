"""The newest projections of the bulk on the probe, which are stage 2's stored sample."""

from dataclasses import dataclass

import numpy as np

from streaming_core.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class Window:
    projections: Floats  # (w, k) float32, each less the mean of its own round's
    owners: Integers  # (w,) int16: ledger entries

    def joined(self, later: "Window", most: int) -> "Window":
        start = max(len(self.owners) + len(later.owners) - most, 0)
        skipped = max(start - len(self.owners), 0)
        return Window(
            np.concatenate([self.projections[start:], later.projections[skipped:]]),
            np.concatenate([self.owners[start:], later.owners[skipped:]]),
        )

    def rehomed(self, home: Integers) -> "Window":
        return Window(self.projections, home.astype(np.int16)[self.owners])

    def turned(self, old: Floats, new: Floats) -> "Window":
        """Projections on the basis `old`, as near as a rotation brings them to the basis `new`."""
        left, _, right = np.linalg.svd(old @ new.T)
        return Window(self.projections @ (left @ right), self.owners)


def empty_window(width: int) -> Window:
    return Window(np.empty((0, width), np.float32), np.empty(0, np.int16))
