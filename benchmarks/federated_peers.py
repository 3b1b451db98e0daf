"""Published aggregators, each a function of a round's (n, d) updates and the count of attackers."""

from collections.abc import Callable

import numpy as np

from streaming_core import robust_average
from streaming_core.arrays import Floats

Aggregator = Callable[[Floats, int], Floats]


def _distances(rows: Floats) -> Floats:
    gram = rows @ rows.T
    return gram.diagonal() + gram.diagonal()[:, None] - 2 * gram


def plain_mean(rows: Floats, hostile: int) -> Floats:
    return rows.mean(axis=0)


def steady_mean(rows: Floats, hostile: int) -> Floats:
    return robust_average(rows, hostile / len(rows)).average


def caf(rows: Floats, hostile: int) -> Floats:
    """Allouah, Guerraoui and Stephan (2025), with exact eigenvectors."""
    gram = (rows @ rows.T).astype(float)
    weights, best, least = np.ones(len(rows)), None, np.inf
    while weights.sum() > len(rows) - 2 * hostile:
        shares = weights / weights.sum()
        along_mean = gram @ shares
        centred = gram - along_mean - along_mean[:, None] + along_mean @ shares
        roots = np.sqrt(shares)
        values, vectors = np.linalg.eigh(centred * roots * roots[:, None])
        if values[-1] < least:
            best, least = shares, values[-1]
        scores = (centred @ (roots * vectors[:, -1])) ** 2 * (weights > 0)
        weights = weights * (1 - scores / scores.max())
    return best.astype(rows.dtype) @ rows


def multi_krum(rows: Floats, hostile: int) -> Floats:
    """Blanchard, El Mhamdi, Guerraoui and Stainer (2017)."""
    scores = np.sort(_distances(rows), axis=1)[:, : len(rows) - hostile - 1].sum(axis=1)
    return rows[np.argsort(scores)[: len(rows) - hostile]].mean(axis=0)


def mixing_then_trimming(rows: Floats, hostile: int) -> Floats:
    """Nearest-neighbour mixing (Allouah and others, 2023), then each column's trimmed mean."""
    kept = len(rows) - hostile
    near = _distances(rows).argsort(axis=1).argsort(axis=1) < kept
    mixed = rows.T @ near.T.astype(rows.dtype) / kept
    return np.sort(mixed, axis=1)[:, hostile:kept].mean(axis=1)


class CenteredClipping:
    """Karimireddy, He and Jaggi (2021): three steps from the last round's result.

    The radius is the median distance from that result, so that it needs no tuning.
    """

    def __init__(self) -> None:
        self.centre: Floats | float = 0.0

    def __call__(self, rows: Floats, hostile: int) -> Floats:
        radius = np.median(np.linalg.norm(rows - self.centre, axis=1))
        for _ in range(3):
            offsets = rows - self.centre
            shares = radius / np.maximum(np.linalg.norm(offsets, axis=1), radius)
            self.centre = self.centre + shares @ offsets / len(rows)
        return self.centre


def aggregators() -> dict[str, Aggregator]:
    """A fresh one of each, since centered clipping remembers."""
    return {
        "plain mean": plain_mean,
        "steadymean": steady_mean,
        "CAF": caf,
        "Multi-Krum": multi_krum,
        "centered clipping": CenteredClipping(),
        "mixing, trimmed mean": mixing_then_trimming,
    }
