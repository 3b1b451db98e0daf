"""Joining the states of two streams, as if the second had followed the first."""

import zlib
from dataclasses import replace

import numpy as np

from streaming_core.filtering.rounds import first
from streaming_core.intake.names import positions
from streaming_core.record.coded import Coded
from streaming_core.record.history import History, Record, within_caps
from streaming_core.record.sample import Sample, joined
from streaming_core.record.state import FLAGS_KEPT, State, feed, flushed, newest, recent_rows
from streaming_core.settings import Settings


def _check(mine: State, theirs: State) -> None:
    for name in ("epsilon", "half_life", "missing"):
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
        theirs = _reordered(theirs, positions(theirs.columns, mine.columns))
    if not _same_scale(mine.settings, theirs.settings):
        raise ValueError("cannot merge: scale differs")
    whole = replace(
        mine if mine.count else theirs,
        settings=mine.settings,
        columns=mine.columns or theirs.columns,
        dim=mine.dim or theirs.dim,
    )
    if mine.count and theirs.unscanned and (mine.settings.half_life is None or not theirs.count):
        for rows in theirs.pending:  # nothing is lost by taking these as they are
            whole = feed(whole, rows)
    elif mine.count:
        last = newest([recent_rows(mine), recent_rows(theirs)], whole.plan.recent)
        history = _joined(flushed(mine, hasty=True), flushed(theirs, hasty=True), whole)
        silent = theirs.silent
        if silent is not None and mine.silent is not None:
            silent = silent + (silent == theirs.count) * mine.silent
        whole = replace(
            whole, count=history.rows, silent=silent, pending=(), last=last, history=history
        )
    flags = (mine.flags + theirs.flags)[-FLAGS_KEPT:]
    return replace(whole, skipped=mine.skipped + theirs.skipped, flags=flags)


def _joined(earlier: History, later: History, state: State) -> History:
    """With a half-life, both are taken to have ended at one moment. The heavier lends its model."""
    one, two, rate = earlier.record, later.record, state.settings.rate
    rng = np.random.default_rng(
        [state.settings.seed, one.rows, zlib.crc32(two.ledger.means[0].tobytes())]
    )
    cutoff = min(one.cutoff - two.rows * rate, two.cutoff - one.rows * rate)
    second = replace(
        two.sample, owners=two.sample.owners + len(one.ledger), places=two.sample.places + one.rows
    )
    samples = [
        _redrawn(one.sample, two.rows * rate, cutoff, rng),
        _redrawn(second, one.rows * rate, cutoff, rng),
    ]
    record = Record(
        one.rows + two.rows,
        one.rounds + two.rounds,
        one.ledger + replace(two.ledger, spans=two.ledger.spans + one.rows),
        one.coded
        + replace(two.coded, first=two.coded.first + one.rows, last=two.coded.last + one.rows),
        joined(samples, state.plan.sample),
    )
    if two.ledger.weight > one.ledger.weight:
        window = later.window.rehomed(len(one.ledger) + np.arange(len(two.ledger)))
        earlier = replace(later, window=window)
    if earlier.model is None:
        return within_caps(first(record, state.plan), state.plan)
    return within_caps(replace(earlier, record=record, level=None, holding=0), state.plan)


def _redrawn(sample: Sample, ageing: float, cutoff: float, rng: np.random.Generator) -> Sample:
    """The keys dealt out afresh: shards with one seed would else all give the same positions."""
    keys = sample.keys - ageing
    which = rng.permutation(len(keys))[: np.count_nonzero(keys <= cutoff)]
    return Sample(
        sample.rows[which], keys[: len(which)], sample.owners[which], sample.places[which]
    )


def _reordered(state: State, order: list[int]) -> State:
    """The same stream with its columns in another order. Its model is learned again."""
    settings = state.settings
    if settings.scale is not None and settings.scale.ndim:
        settings = replace(settings, scale=settings.scale[order])
    silent = None if state.silent is None else state.silent[order]
    if state.unscanned:
        pending = tuple(rows.take(order, axis=1) for rows in state.pending)
        return replace(state, settings=settings, silent=silent, pending=pending)
    old = flushed(state).record
    means, spreads, present = (
        part.take(order, axis=1)
        for part in (old.ledger.means, old.ledger.spreads, old.ledger.cells)
    )
    record = replace(
        old,
        ledger=replace(old.ledger, means=means, spreads=spreads, present=present),
        coded=Coded(*(part.take(order, axis=1) for part in vars(old.coded).values())),
        sample=replace(old.sample, rows=old.sample.rows.take(order, axis=1)),
    )
    last, history = recent_rows(state).take(order, axis=1), first(record, state.plan)
    return replace(state, settings=settings, silent=silent, pending=(), last=last, history=history)
