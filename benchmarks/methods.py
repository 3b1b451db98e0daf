"""The estimators that are compared. Each maps (rows, epsilon) to a mean."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.linalg

from streaming_core import StreamingMean, robust_mean
from streaming_core.arrays import Floats

BATCH = 2000
Method = Callable[[Floats, float], Floats]


def fed(rows: Floats, batch: int = BATCH, **settings: float | None) -> StreamingMean:
    stream = StreamingMean(**settings)
    for start in range(0, len(rows), batch):
        stream.update(rows[start : start + batch])
    return stream


def streamed(
    rows: Floats, epsilon: float, scale: float | None = None, batch: int = BATCH
) -> Floats:
    return fed(rows, batch, epsilon=epsilon, scale=scale).estimate().mean


def geometric_median(rows: Floats, _: float) -> Floats:
    """Weiszfeld's iteration, until a step is a ten-thousandth of a typical row's distance."""
    centre = rows.mean(axis=0)
    for _step in range(100):
        offsets = rows - centre
        pull = 1 / np.maximum(np.sqrt(np.einsum("ij,ij->i", offsets, offsets)), 1e-12)
        step = pull @ offsets / pull.sum()
        centre += step
        if np.linalg.norm(step) * np.median(pull) < 1e-4:
            break
    return centre


def river_medians(rows: Floats, _: float) -> Floats:
    """One P-square quantile a column."""
    from river.stats import Quantile  # slow to import, and most benchmarks do without

    medians = [Quantile(0.5) for _ in rows.T]
    for start in range(0, len(rows), BATCH):
        for median, column in zip(medians, rows[start : start + BATCH].T, strict=True):
            for value in column.tolist():
                median.update(value)
    return np.array([median.get() for median in medians])


def min_cov_det(rows: Floats, _: float) -> Floats:
    from sklearn.covariance import MinCovDet

    return MinCovDet(random_state=0).fit(rows).location_


def top_by_svd(centred: Floats) -> Floats:
    return scipy.linalg.svd(centred, full_matrices=False, check_finite=False)[2][0]


def top_by_covariance(centred: Floats) -> Floats:
    last = centred.shape[1] - 1
    return scipy.linalg.eigh(centred.T @ centred, subset_by_index=(last, last))[1][:, 0]


def spectral_filter(
    rows: Floats,
    epsilon: float,
    scale: float | None = 1,
    top: Callable[[Floats], Floats] = top_by_covariance,
) -> Floats:
    """Drop the rows farthest along the top principal direction, epsilon / 4 of them at a time.

    It stops once that direction's variance is what N(mu, scale^2 I) explains, or 2 epsilon are
    gone. With no scale to stop at, it drops 1.25 epsilon: a margin, since one far row left in
    would spoil it. Either `top` gives the same direction.
    """
    kept, dropped = rows.astype(float), max(1, round(epsilon * len(rows) / 4))
    explained = (1 + np.sqrt(rows.shape[1] / len(rows))) ** 2 + epsilon / 2
    for _ in range(8 if scale else 5):
        centred = kept - kept.mean(axis=0)
        along = centred @ top(centred)
        if scale and along.var() <= explained * scale**2:
            break
        distance = np.abs(along - np.median(along))
        kept = kept[np.argpartition(distance, -dropped)[:-dropped]]
    return kept.mean(axis=0)


PLAIN, GIVEN, LEARNED = "plain mean", "steadymean, scale given", "steadymean, scale learned"
STREAM, TOLD = "steadymean", "spectral filter, told the scale"
METHODS: dict[str, Method] = {
    PLAIN: lambda rows, _: rows.mean(axis=0, dtype=float),
    "coordinate median": lambda rows, _: np.median(rows, axis=0),
    "geometric median": geometric_median,
    "river quantiles": river_medians,
    "MinCovDet": min_cov_det,
    TOLD: spectral_filter,
    GIVEN: partial(streamed, scale=1),
    LEARNED: streamed,
    "robust_mean": lambda rows, epsilon: robust_mean(rows, epsilon).mean,
}


def without(*names: str) -> dict[str, Method]:
    return {name: method for name, method in METHODS.items() if name not in names}
