"""StreamingMean: one thin, stateful object over the pure functions of this package."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from streaming_core import snapshot
from streaming_core.arrays import Floats
from streaming_core.assessment import Assessment, assess, empty_estimate
from streaming_core.footprint import footprint
from streaming_core.intake.rows import Names, as_rows
from streaming_core.kernels import computing
from streaming_core.merging import merged
from streaming_core.results import Description, Estimate, Insight, WeightFunction
from streaming_core.scoring import Scorer
from streaming_core.settings import Settings, check_settings
from streaming_core.state import State, feed, new_state


@dataclass
class _Current:
    """A state and, once someone has read it, its assessment."""

    state: State
    assessment: Assessment | None = None

    def assessed(self) -> Assessment:
        if not self.state.count:
            raise ValueError("the stream has no rows yet to compare with")
        if self.assessment is None:
            self.assessment = assess(self.state)
        return self.assessment


class StreamingMean:
    """The mean of a stream of vectors, some of which are broken or hostile.

    Algorithm 6 of Diakonikolas, Kane, Pensia and Pittas (NeurIPS 2023): one pass, O(d) time for a
    row, and at most 4 MiB + 3 KiB a dimension held. One thread may write (`update`, `merge`)
    while others read. A call that raises leaves the estimator as it was.

    Args:
        epsilon: The largest share of outliers to guard against.
        scale: The inliers' standard deviation, one number or one a column, if their columns are
            independent. None learns the spread from the data.
        half_life: Rows after which a row counts half. None never forgets.
        seed: For the search directions and the sample.
        columns: Names that a frame's columns are matched to. Else the first frame gives them.

    >>> rows = np.random.default_rng(0).normal(3, 1, (5000, 4))
    >>> rows[::10] = -999
    >>> stream = StreamingMean()
    >>> stream.update(rows)
    >>> estimate = stream.estimate()
    >>> estimate.mean.round(1), round(estimate.outlier_fraction, 2), estimate.status
    (array([3., 3., 3., 3.]), 0.1, 'ok')
    """

    def __init__(
        self,
        epsilon: float = 0.1,
        scale: ArrayLike | None = None,
        half_life: float | None = None,
        seed: int = 0,
        columns: Sequence[str] | None = None,
    ) -> None:
        settings = check_settings(epsilon, scale, half_life, seed)
        self._current = _Current(new_state(settings, columns))

    @property
    def settings(self) -> Settings:
        return self._current.state.settings

    @property
    def columns(self) -> Names:
        return self._current.state.columns

    @property
    def dim(self) -> int | None:
        """The number of columns; None until rows or settings fix it."""
        return self._current.state.dim

    @property
    def count(self) -> int:
        return self._current.state.count

    @property
    def skipped(self) -> int:
        return self._current.state.skipped

    @property
    def nbytes(self) -> int:
        """The memory held."""
        return footprint(self._current)

    @computing
    def update(self, rows: Any, columns: Sequence[str] | None = None) -> None:
        """Take in an (n, d) array-like or frame. A row with a missing value is skipped.

        `columns` names the columns of a plain array, to be matched as a frame's are.
        """
        state = self._current.state
        matrix, names = as_rows(rows, state.columns, state.dim, columns)
        if not len(matrix):
            return
        if state.dim is None or names != state.columns:
            state = replace(state, dim=matrix.shape[1], columns=names)
        self._current = _Current(feed(state, matrix))

    @computing
    def merge(self, other: "StreamingMean") -> None:
        """Take in another estimator's stream. ValueError names a setting or column that differs."""
        if not isinstance(other, StreamingMean):
            raise TypeError(f"can only merge a StreamingMean, not {type(other).__name__}")
        self._current = _Current(merged(self._current.state, other._current.state))

    @computing
    def estimate(self) -> Estimate:
        """The estimate over all rows so far."""
        current = self._current
        if not current.state.count:
            return empty_estimate(current.state)
        estimate = current.assessed().estimate
        return replace(estimate, mean=np.array(estimate.mean))

    def _scored(self, rows: Any) -> tuple[Scorer, Floats]:
        current = self._current
        matrix = as_rows(rows, current.state.columns, current.state.dim)[0]
        return current.assessed().scorer, matrix

    @computing
    def weights(self, rows: Any) -> Floats:
        """The paper's w(x), from the stored U_t. A row with a missing value gets 0."""
        scorer, matrix = self._scored(rows)
        return scorer.weights(matrix)

    @computing
    def scores(self, rows: Any) -> Floats:
        """How unusual each row is: about 1 for an inlier. A row with a missing value gets NaN."""
        scorer, matrix = self._scored(rows)
        return scorer.scores(matrix)

    @computing
    def weight_function(self) -> WeightFunction:
        """The matrices and scalars that `weights` evaluates."""
        return self._current.assessed().scorer.written_out()

    @computing
    def describe(self) -> Description:
        """The filters and set-aside directions learned so far."""
        current = self._current
        return current.assessed().description if current.state.count else Description(0, (), 0)

    @computing
    def insight(self) -> Insight:
        """The plain mean and a scatter of sampled rows, for charts."""
        current = self._current
        if not current.state.count:
            return Insight(None, None, np.empty((0, 2)), np.empty(0))
        return copy.deepcopy(current.assessed().insight)

    def copy(self) -> Self:
        """An independent estimator in the same state, in O(1): states are never changed."""
        return copy.copy(self)

    def to_bytes(self) -> bytes:
        """A snapshot. It holds some raw rows."""
        return snapshot.encode(self._current.state)

    @classmethod
    def from_bytes(cls, data: bytes, max_dim: int | None = None) -> Self:
        """Load a snapshot. ValueError says if it is cut off, damaged, newer or too wide."""
        stream = cls()
        stream._current = _Current(snapshot.decode(data, max_dim))
        return stream

    def __repr__(self) -> str:
        return f"<StreamingMean of {self.count} rows, {self.dim} columns>"
