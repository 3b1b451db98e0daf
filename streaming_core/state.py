"""An estimator's whole state, and the pure function that feeds it rows.

Rows are scanned in blocks whose edges depend only on how many rows came before. That is why the
way they were cut into batches leaves no trace.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streaming_core.arrays import Floats
from streaming_core.history import History, entered
from streaming_core.intake.rows import Names, check_names, complete
from streaming_core.plan import Plan, make_plan
from streaming_core.rounds import take
from streaming_core.settings import Settings

FLAGS_KEPT = 200  # rows: how far back "most recent rows are being skipped" looks


@dataclass(frozen=True, eq=False)
class State:
    settings: Settings
    columns: Names
    dim: int | None
    count: int = 0
    skipped: int = 0
    flags: bytes = b""  # 1 for each of the latest rows that was skipped
    pending: tuple[Floats, ...] = ()  # raw rows that do not fill a block yet
    last: Floats | None = None  # the end of the last full block
    history: History | None = None

    @property
    def plan(self) -> Plan:
        assert self.dim is not None
        given = self.settings
        return make_plan(self.dim, given.epsilon, given.scale is not None, given.half_life)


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
    """The state after (n, d) rows. Needs memory for one block, however many rows there are."""
    plan, history, pending, flags = state.plan, state.history, state.pending, state.flags
    start, skipped, block = 0, 0, None
    held = state.count - (history.rows if history else 0)
    while start < len(rows):
        size = plan.block if history else plan.first_block
        piece = np.ascontiguousarray(rows[start : start + size - held])
        start += (taken := len(piece))
        whole = complete(piece)
        piece = piece if whole.all() else piece[whole]
        flags = (flags + (~whole[-FLAGS_KEPT:]).tobytes())[-FLAGS_KEPT:]
        skipped, held = skipped + taken - len(piece), held + len(piece)
        if held == size:
            block = np.concatenate([*pending, piece]) if pending else piece
            history, pending, held = take(history, block, state.settings, plan), (), 0
        elif len(piece):
            pending = _with_piece(pending, piece)
    last = state.last if block is None else block[-plan.recent :].copy()
    count, skipped = state.count + len(rows) - skipped, state.skipped + skipped
    return State(
        state.settings, state.columns, state.dim, count, skipped, flags, pending, last, history
    )


def _with_piece(pending: tuple[Floats, ...], piece: Floats) -> tuple[Floats, ...]:
    """Join pieces of like size, as a binary counter carries: few pieces, few copies of a row."""
    keep, rows = len(pending), len(piece)
    while keep and len(pending[keep - 1]) <= rows:
        keep -= 1
        rows += len(pending[keep])
    return (*pending[:keep], np.concatenate([*pending[keep:], piece]))


def recent_rows(state: State) -> Floats:
    pieces = state.pending if state.last is None else (state.last, *state.pending)
    most = state.plan.recent
    return np.concatenate([piece[-most:] for piece in pieces])[-most:]


def flushed(state: State) -> History:
    """The history as if the stream ended now. The state must hold a row."""
    history = state.history
    if state.pending:
        rows = np.concatenate(state.pending)
        history = take(history, rows, state.settings, state.plan, last=True)
    assert history is not None
    return entered(history, state.settings, state.plan)
