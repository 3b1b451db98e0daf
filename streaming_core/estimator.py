"""StreamingMean: one thin, stateful object over the pure functions of this package."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from streaming_core.arrays import Floats
from streaming_core.filtering.filters import Filters
from streaming_core.formats import snapshot
from streaming_core.intake.missing import without_marks
from streaming_core.intake.names import positions
from streaming_core.intake.rows import Names, as_rows
from streaming_core.numerics.compiling import computing
from streaming_core.record.footprint import footprint
from streaming_core.record.merging import merged
from streaming_core.record.state import CELLS_AT_ONCE, State, feed, new_state
from streaming_core.report import scores
from streaming_core.report.assessment import Assessment, Details, assess, empty_estimate, verdict_on
from streaming_core.report.comparison import compared
from streaming_core.report.status import dead_columns
from streaming_core.results import (
    Comparison,
    Description,
    Estimate,
    Finding,
    Insight,
    WeightFunction,
)
from streaming_core.settings import Settings, check_settings


@dataclass
class _Current:
    """A state and, once someone has read it, its assessment."""

    state: State
    assessment: Assessment | None = None

    def assessed(self, detailed: bool = False) -> Assessment:
        if not self.state.count:
            raise ValueError("the stream has no rows yet to compare with")
        known = self.assessment
        if known is None or (detailed and known.details is None):
            known = self.assessment = assess(self.state, detailed)
        return known

    def details(self) -> Details:
        details = self.assessed(detailed=True).details
        assert details is not None
        return details

    def filters(self) -> Filters:
        return self.assessed().filters or self.details().scorer.filters

    def rated(self, rows: Any, rate: Callable[[Floats], Floats]) -> Floats:
        """A number for each row, found a piece at a time."""
        state = self.state
        matrix = as_rows(rows, state.columns, state.dim)[0]
        found, step = np.empty(len(matrix)), max(CELLS_AT_ONCE // max(matrix.shape[1], 64), 1)
        for at in range(0, len(matrix), step):
            found[at : at + step] = rate(
                without_marks(matrix[at : at + step], state.settings.missing)
            )
        return found


@cache
def _load_compiled_code(dtype: np.dtype[Any]) -> None:
    """All at once, so that no later call stalls for it, nor seems to hold its memory."""
    rows = np.arange(64, dtype=dtype).reshape(-1, 2) % 7
    assess(feed(replace(new_state(check_settings(0.1, None, None, 0), None), dim=2), rows), False)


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
        missing: Values that mean "no reading", as NaN does.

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
        missing: ArrayLike = (),
    ) -> None:
        settings = check_settings(epsilon, scale, half_life, seed, missing)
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
    def dead_columns(self) -> tuple[int, ...]:
        """The places of the columns whose readings have stopped. This needs no estimate."""
        return tuple(dead_columns(self._current.state).tolist())

    @property
    def nbytes(self) -> int:
        """The memory held."""
        return footprint(self._current)

    @computing
    def update(self, rows: Any, columns: Sequence[str] | None = None) -> None:
        """Take in an (n, d) array-like or frame. A missing cell is left out of its own column.

        `columns` names the columns of a plain array, to be matched as a frame's are.
        """
        state = self._current.state
        matrix, names = as_rows(rows, state.columns, state.dim, columns)
        if not len(matrix):
            return
        _load_compiled_code(matrix.dtype)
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
        return copy.deepcopy(current.assessed().estimate)

    @computing
    def findings(self) -> list[Finding]:
        """What was left out, or stands apart but was counted in; the weightiest first."""
        current = self._current
        return list(current.details().findings) if current.state.count else []

    @computing
    def weights(self, rows: Any) -> Floats:
        """The paper's w(x), from the stored U_t. A row with no value, or with a code, gets 0."""
        current = self._current
        return current.rated(rows, partial(scores.weights, current.filters()))

    @computing
    def scores(self, rows: Any) -> Floats:
        """How unusual each row is: about 1 for an inlier. A row with no value gets NaN."""
        current = self._current
        return current.rated(rows, current.details().scorer.scores)

    @computing
    def weight_function(self) -> WeightFunction:
        """The matrices and scalars that `weights` evaluates."""
        return scores.written_out(self._current.filters())

    @computing
    def describe(self) -> Description:
        """The filters and set-aside directions learned so far."""
        current = self._current
        return current.details().description if current.state.count else Description(0, (), 0)

    @computing
    def insight(self) -> Insight:
        """The plain mean and a scatter of sampled rows, for charts."""
        current = self._current
        if not current.state.count:
            return Insight(None, None, np.empty((0, 2)), np.empty(0))
        return copy.deepcopy(current.details().insight)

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


@computing
def compare(before: StreamingMean, after: StreamingMean) -> Comparison:
    """How far the robust mean moved, whether chance explains it, and which columns moved.

    Named columns are matched by name. The rows of each stream are taken to be independent.

    >>> rows = np.random.default_rng(0).normal(0, 1, (2, 5000, 3))
    >>> before, after = StreamingMean(), StreamingMean()
    >>> before.update(rows[0])
    >>> after.update(rows[1] + [0, 0.5, 0])
    >>> moved = compare(before, after)
    >>> moved.p_value < 0.001, round(moved.distance, 1), int(moved.shifts.argmax())
    (True, 0.5, 1)
    """
    if not isinstance(before, StreamingMean) or not isinstance(after, StreamingMean):
        raise TypeError("compare takes two StreamingMean objects")
    first, second = before._current.state, after._current.state
    if not first.count or not second.count:
        raise ValueError("cannot compare: a stream has no rows yet")
    order = list(range(second.dim or 0))
    if first.columns and second.columns:
        try:
            order = positions(second.columns, first.columns)
        except ValueError as error:
            raise ValueError(f"cannot compare: the columns differ: {error}") from error
    elif first.dim != second.dim:
        raise ValueError(f"cannot compare: the streams have {first.dim} and {second.dim} columns")
    return compared(verdict_on(first), verdict_on(second), order, first.columns or second.columns)
