"""Joining the states of two streams."""

from dataclasses import replace
from typing import Any

import numpy as np

from streaming_core.filtering import consolidate
from streaming_core.history import History, within_caps
from streaming_core.intake.names import positions
from streaming_core.model import carry_over
from streaming_core.plan import Plan
from streaming_core.probe import combine
from streaming_core.sample import joined
from streaming_core.settings import Settings
from streaming_core.state import FLAGS_KEPT, State, feed, flushed, recent_rows
from streaming_core.subspace import Window


def _check(mine: State, theirs: State) -> None:
    for name in ("epsilon", "half_life"):
        ours, other = getattr(mine.settings, name), getattr(theirs.settings, name)
        if ours != other:
            raise ValueError(f"cannot merge: {name} differs ({ours} and {other})")
    if mine.columns is not None and theirs.columns is not None:
        try:
            positions(theirs.columns, mine.columns)
        except ValueError as error:
            raise ValueError(f"cannot merge: the columns differ: {error}") from error
    elif mine.columns != theirs.columns and (theirs if mine.columns else mine).count:
        raise ValueError("cannot merge: only one of the streams has names for its columns")
    if mine.dim and theirs.dim and mine.dim != theirs.dim:
        raise ValueError(
            f"cannot merge: the dimension differs ({mine.dim} and {theirs.dim} columns)"
        )


def _same_scale(first: Settings, second: Settings) -> bool:
    if first.scale is None or second.scale is None:
        return first.scale is second.scale
    return bool((first.scale == second.scale).all())


def merged(mine: State, theirs: State) -> State:
    """A state for the rows of both, with the seed and column order of `mine`."""
    _check(mine, theirs)
    if mine.columns and theirs.columns and mine.columns != theirs.columns:
        theirs = reordered(theirs, positions(theirs.columns, mine.columns))
    if not _same_scale(mine.settings, theirs.settings):
        raise ValueError("cannot merge: scale differs")
    shared = {"settings": mine.settings, "columns": mine.columns or theirs.columns}
    whole, part = (theirs, mine) if _unscanned(mine) and not _unscanned(theirs) else (mine, theirs)
    whole = replace(whole, dim=mine.dim or theirs.dim, **shared)  # type: ignore[arg-type]
    if _unscanned(part):  # nothing is lost by taking its rows as they are
        for rows in part.pending:
            whole = feed(whole, rows)
    else:
        history = _joined(flushed(whole), flushed(part), mine.settings, whole.plan)
        half = np.concatenate([recent_rows(whole), recent_rows(part)])
        last = half[len(half) - min(len(half), whole.plan.recent) * 2 :][::2].copy()
        whole = replace(whole, count=history.rows, pending=(), last=last, history=history)
    flags = mine.flags[-FLAGS_KEPT // 2 :] + theirs.flags[-FLAGS_KEPT // 2 :]
    return replace(whole, skipped=mine.skipped + theirs.skipped, flags=flags)


def _unscanned(state: State) -> bool:
    """Whether all its rows are still raw, and could be fed to another without ageing it."""
    return state.history is None and (state.settings.half_life is None or not state.count)


def _joined(first: History, second: History, settings: Settings, plan: Plan) -> History:
    """Both streams are taken to have ended at the same moment. The heavier lends its frame."""
    if second.ledger.weight > first.ledger.weight:
        first, second = second, first
    ledger, rows, shift = first.ledger + second.ledger, first.rows + second.rows, len(first.ledger)
    share = second.ledger.weight / ledger.weight
    model, window = first.model, first.window
    probe, clusters = carry_over(second.model, model.frame)
    if probe is not None:
        clusters = consolidate(model.clusters + clusters, model.spread, plan.clusters)
        clusters = replace(clusters, shares=np.minimum(clusters.shares / 2, 1))
        model = replace(model, probe=combine(model.probe, probe, share), clusters=clusters)
        theirs = second.window.rehomed(shift + np.arange(len(second.ledger)))
        theirs = theirs.turned(probe.basis, model.probe.basis)
        ours = window.turned(first.model.probe.basis, model.probe.basis)
        window = Window(theirs.pieces + ours.pieces, theirs.rows + ours.rows).trimmed(plan.window)
    samples = [
        replace(
            part.sample, keys=part.sample.keys - (rows - part.rows) * settings.rate, owners=owners
        )
        for part, owners in ((first, first.sample.owners), (second, second.sample.owners + shift))
    ]
    history = replace(
        first,
        rows=rows,
        rounds=first.rounds + second.rounds,
        ledger=ledger,
        sample=joined(samples, plan.sample),
        window=window,
        model=model,
    )
    return within_caps(history, plan)


def reordered(state: State, order: list[int]) -> State:
    """The same stream with its columns in another order."""
    settings = state.settings
    if settings.scale is not None and settings.scale.ndim:
        settings = replace(settings, scale=settings.scale[order])
    if _unscanned(state):
        pending = tuple(rows.take(order, axis=1) for rows in state.pending)
        return replace(state, settings=settings, pending=pending)

    def across(part: Any, *names: str) -> Any:
        return replace(part, **{name: getattr(part, name).take(order, axis=-1) for name in names})

    old = flushed(state)
    model = replace(
        old.model,
        frame=across(old.model.frame, "origin", "unit", "sparse"),
        probe=across(old.model.probe, "basis"),
        clusters=across(old.model.clusters, "offsets"),
    )
    history = replace(
        old, ledger=across(old.ledger, "means"), sample=across(old.sample, "rows"), model=model
    )
    last = recent_rows(state).take(order, axis=1)
    return replace(state, settings=settings, pending=(), last=last, history=history)
