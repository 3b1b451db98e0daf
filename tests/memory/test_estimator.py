"""The estimator's memory against stream length, dimension, merges and a restless attacker."""

from functools import partial

import numpy as np
import pytest

from streaming_core import StreamingMean
from tests.memory.checks import check_budget, check_nbytes, check_resident_flat, check_traced_flat
from tests.memory.gauge import OUTLIERS, Attack, Trace, traced, traced_apart, tracing

SCALES = {"given": 1.0, "learned": None}


@pytest.fixture(params=SCALES)
def mode(request):
    return request.param


@pytest.fixture
def make(mode):
    return partial(StreamingMean, scale=SCALES[mode])


def test_memory_is_flat_as_the_stream_grows_a_hundredfold(make, mode, record_property):
    trace = traced_apart(make, Attack(1_200_000, 16, np.float32, distance=8), reads=5)
    check_traced_flat(trace, record_property, f"scale {mode}")
    check_resident_flat(trace, record_property, f"scale {mode}")
    check_budget(trace, record_property, f"scale {mode}: d = 16, float32")


@pytest.mark.parametrize(
    ("dim", "rows"), [(2, 60_000), (100, 30_000), (1000, 4000), (10_000, 800), (100_000, 400)]
)
def test_memory_is_linear_in_the_dimension(make, mode, dim, rows, record_property):
    trace, stream = traced(make, Attack(rows, dim))
    check_budget(trace, record_property, f"scale {mode}: d = {dim:,}, float64")
    check_nbytes(trace, record_property, f"scale {mode}: d = {dim:,}")
    assert stream.describe().rounds > 1, "the stream ended while its rows were still held raw"


def test_one_huge_batch_needs_no_more_memory(make, mode, record_property):
    rows = np.random.default_rng(0).standard_normal((50_000, 64), np.float32)
    with tracing():
        stream, trace = make(), Trace(64)
        trace.measure(stream, stream.update, rows.copy)
    check_budget(trace, record_property, f"scale {mode}: one batch of 50,000 x 64")


@pytest.mark.parametrize(("dim", "rows"), [(64, 9000), (2000, 700)])
def test_merges_stay_within_the_budget(make, mode, dim, rows, record_property):
    def shard(seed):
        other, attack = make(seed=seed), Attack(rows, dim, seed=seed)
        for start in attack.starts:
            other.update(attack.batch(start))
        return other

    others = 4 * [shard(seed).to_bytes() for seed in range(3)]
    with tracing():
        stream, trace = make(), Trace(dim)
        for other in others:
            trace.measure(stream, stream.merge, partial(StreamingMean.from_bytes, other))
        trace.feed(stream, Attack(rows, dim, seed=3))
    check_budget(trace, record_property, f"scale {mode}: d = {dim:,}, {len(others)} merges")
    check_nbytes(trace, record_property, f"scale {mode}: d = {dim:,}, {len(others)} merges")
    assert stream.count == (len(others) + 1) * rows


def test_an_attack_that_keeps_turning_is_resisted_in_bounded_memory(make, mode, record_property):
    """More directions than there is room for filters, or than there are columns."""
    attack = Attack(100_000, 64, distance=12, turns=100, clusters=1)
    trace, stream = traced(make, attack, reads=3)
    check_budget(trace, record_property, f"scale {mode}: attack from {attack.turns} directions")
    error = np.linalg.norm(stream.estimate().mean)
    noise = np.sqrt(attack.dim / (attack.rows * (1 - OUTLIERS)))
    plain = np.linalg.norm(sum(attack.batch(at).sum(axis=0) for at in attack.starts)) / attack.rows
    record_property(
        f"scale {mode}: error under that attack",
        f"{error / noise:.2f} x sampling noise; plain mean {plain / noise:.1f} x",
    )
    # With the scale learned, such rows pass for a long tail on all sides.
    assert error < 1.5 * noise < plain / 2 if mode == "given" else error < 0.15
