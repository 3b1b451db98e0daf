"""An estimator's whole state, and the pure function that feeds it rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streaming_core.arrays import Floats, Integers, Mask
from streaming_core.filtering.rounds import ended, first, take
from streaming_core.intake.missing import blank_rows, with_readings
from streaming_core.intake.rows import Names, check_names
from streaming_core.record.history import History, empty_record
from streaming_core.record.plan import Plan, make_plan
from streaming_core.settings import Settings

FLAGS_KEPT = 200  # rows: how far back "most recent rows are being skipped" looks
ROWS_AT_ONCE = 2**15
CELLS_AT_ONCE = 2**18  # of a batch that must be copied before it is scanned


@dataclass(frozen=True, eq=False)
class State:
    settings: Settings
    columns: Names
    dim: int | None
    count: int = 0
    skipped: int = 0
    flags: bytes = b""  # 1 for each of the latest rows that was skipped
    silent: Integers | None = None  # (d,): for how many rows each column has had no value
    pending: tuple[Floats, ...] = ()  # raw rows that are not scanned yet
    last: Floats | None = None  # the newest of the scanned rows
    history: History | None = None

    @property
    def plan(self) -> Plan:
        assert self.dim is not None
        given = self.settings
        return make_plan(self.dim, given.epsilon, given.scale is not None, given.half_life)

    @property
    def unscanned(self) -> bool:
        """Whether all rows are still held raw."""
        return self.history is None or not self.history.rows


def new_state(settings: Settings, columns: Sequence[str] | None) -> State:
    """A state with no rows. Column names or a scale for each column fix its dimension."""
    names = None if columns is None else check_names(columns)
    dim = len(names) if names else None
    if settings.scale is not None and settings.scale.ndim:
        if dim not in (None, len(settings.scale)):
            raise ValueError(f"scale has {len(settings.scale)} values, but there are {dim} columns")
        dim = len(settings.scale)
    return State(settings, names, dim)


def feed(state: State, rows: Floats) -> State:
    """The state after (n, d) rows, in memory that does not depend on n."""
    marks, step = state.settings.missing, max(CELLS_AT_ONCE // rows.shape[1], 1)
    if rows.flags.c_contiguous and not marks:  # nothing need be copied, unless a row is blank
        while len(rows) and not (blank := blank_rows(rows[:ROWS_AT_ONCE])).any():
            state, rows = _fed(state, rows[:ROWS_AT_ONCE], blank), rows[ROWS_AT_ONCE:]
    for start in range(0, len(rows), step):
        state = _fed(state, *with_readings(rows[start : start + step], marks))
    return state


def _fed(state: State, rows: Floats, blank: Mask) -> State:
    plan, pending, last = state.plan, state.pending, state.last
    history = state.history or first(empty_record(rows.shape[1]), plan)
    count, silent = state.count + len(rows), _silences(state.silent, rows)
    while count - history.rows >= (wanted := history.holding or plan.block):
        if pending:
            needed = wanted - sum(map(len, pending))
            part, rows = np.concatenate([*pending, rows[: max(needed, 0)]]), rows[max(needed, 0) :]
            history, taken = take(history, part, state.settings, plan)
            pending = (part[taken:],) if taken < len(part) else ()
        else:
            history, taken = take(history, part := rows, state.settings, plan)
            rows = rows[taken:]
        if taken:
            last = newest((part[:taken],) if last is None else (last, part[:taken]), plan.recent)
    return State(
        state.settings,
        state.columns,
        state.dim,
        count,
        state.skipped + int(np.count_nonzero(blank)),
        (state.flags + blank[-FLAGS_KEPT:].tobytes())[-FLAGS_KEPT:],
        silent,
        _with_piece(pending, rows) if len(rows) else pending,
        last,
        history,
    )


def _silences(before: Integers | None, rows: Floats) -> Integers | None:
    """None stands for all zeros."""
    if not len(rows):
        return before
    if not len(quiet := np.flatnonzero(~np.isfinite(rows[-1]))):
        return None
    heard, silent = np.isfinite(rows[::-1, quiet]), np.zeros(rows.shape[1], np.int64)
    throughout = len(rows) + (0 if before is None else before[quiet])
    silent[quiet] = np.where(heard.any(axis=0), heard.argmax(axis=0), throughout)
    return silent


def _with_piece(pending: tuple[Floats, ...], piece: Floats) -> tuple[Floats, ...]:
    """Join pieces of like size, as a binary counter carries: few pieces, few copies of a row."""
    keep, rows = len(pending), len(piece)
    while keep and len(pending[keep - 1]) <= rows:
        keep -= 1
        rows += len(pending[keep])
    return (*pending[:keep], np.concatenate([*pending[keep:], piece]))


def newest(pieces: Sequence[Floats], most: int) -> Floats:
    ends: list[Floats] = []
    for piece in reversed(pieces):
        if most > 0:
            ends, most = [piece[-most:], *ends], most - len(piece)
    return np.concatenate(ends)


def recent_rows(state: State) -> Floats:
    pieces = state.pending if state.last is None else (state.last, *state.pending)
    return newest(pieces, state.plan.recent)


def pending_rows(state: State) -> Floats:
    if len(state.pending) == 1:
        return state.pending[0]
    return np.concatenate(state.pending or [np.empty((0, state.dim or 0))])


def flushed(state: State, hasty: bool = False) -> History:
    """The history as if the stream ended now. The state must hold a row."""
    assert state.history is not None
    return ended(state.history, pending_rows(state), state.settings, state.plan, hasty)
