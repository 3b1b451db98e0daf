"""What holds for any rows at all."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from streaming_core import StreamingMean, compare, robust_mean
from tests.core.streams import SCALES, attacked, fed, fields

seeded = settings(
    derandomize=True, deadline=None, database=None, max_examples=60, phases=[Phase.generate]
)
estimator_settings = st.fixed_dictionaries(
    {
        "scale": st.sampled_from([None, 1.0, 1e-200]),
        "half_life": st.sampled_from([None, None, 3, 700]),
        "epsilon": st.sampled_from([0.1, 1e-9, 0.49]),
    }
)


@st.composite
def wild_streams(draw):
    """Stretches of rows, each with its own length, centres, spread and share of odd cells."""
    dim, rng = draw(st.sampled_from([1, 2, 9, 40])), np.random.default_rng(draw(st.integers(0, 99)))
    sizes = st.sampled_from([0, 1, 1, 1, 10, 1e-40, 1e-320, 1e19, 1e38, 1e160, 1e307])
    parts = []
    for count in draw(st.lists(st.sampled_from([1, 7, 300, 5000, 9000]), min_size=1, max_size=4)):
        rows = draw(sizes) * rng.normal(size=dim) + draw(sizes) * rng.normal(size=(count, dim))
        rows[rng.random(rows.shape) < draw(st.sampled_from([0, 0.01, 0.7]))] = draw(st.floats())
        parts.append(rows)
    return np.vstack(parts)


def check_sound(estimate, rows):
    read = np.isfinite(rows)
    count = read.any(axis=1).sum()
    assert (estimate.count, estimate.skipped) == (count, len(rows) - count)
    if count:
        values, known = np.where(read, rows, np.nan), ~np.isnan(estimate.mean)
        low, high = np.fmin.reduce(values)[known], np.fmax.reduce(values)[known]
        rounding, mean = np.abs(rows[read]).max() * 1e-6, estimate.mean[known]
        with np.errstate(over="ignore"):
            assert ((low - rounding <= mean) & (mean <= high + rounding)).all()
        assert known.any()
        assert (estimate.counts <= read.sum(axis=0)).all()
        assert np.isfinite(estimate.spread[known]).all()
        assert 0 <= estimate.outlier_fraction <= 1
        assert 0 <= (estimate.error_bound or 0) < np.inf


def check_readable(stream, rows):
    check_sound(stream.estimate(), rows)
    if stream.count:
        assert set(stream.weights(rows)) <= {0, 1}
        assert (np.isfinite(stream.scores(rows)) == np.isfinite(rows).any(axis=1)).all()
        assert np.isfinite(stream.insight().points).all()
        assert all(0 <= found.shift < np.inf for found in stream.findings())
        assert 0 <= compare(stream, stream).p_value <= 1


@seeded
@given(arrays(float, st.tuples(st.integers(1, 30), st.integers(1, 4))), estimator_settings)
def test_any_small_table_gets_a_sound_answer(rows, chosen):
    check_readable(fed(rows, **chosen), rows)
    check_sound(robust_mean(rows, chosen["epsilon"], chosen["scale"]), rows)


@seeded
@given(wild_streams(), estimator_settings, st.lists(st.integers(0, 20_000), max_size=4))
def test_cuts_reads_and_snapshots_leave_no_trace(rows, chosen, cuts):
    whole, cut = fed(rows, len(rows), **chosen), StreamingMean(**chosen)
    for batch in np.split(rows, sorted(cuts)):
        cut.update(batch)
        cut.estimate()
        cut = StreamingMean.from_bytes(cut.to_bytes())
    assert fields(cut.estimate()) == fields(whole.estimate())
    check_readable(whole, rows)


@seeded
@given(wild_streams(), estimator_settings, st.integers(0, 15_000))
def test_any_two_parts_merge_into_a_sound_stream(rows, chosen, cut):
    stream = fed(rows[:cut], **chosen)
    stream.merge(fed(rows[cut:], seed=1, **chosen))
    check_readable(StreamingMean.from_bytes(stream.to_bytes()), rows)


@pytest.mark.parametrize("scale", SCALES)
def test_one_row_a_call_and_any_layout_give_the_same_estimate(scale):
    rows = attacked(13_000, 6).rows
    expected = fields(fed(rows, scale=scale).estimate())
    assert fields(fed(rows, batch=1, scale=scale).estimate()) == expected
    assert fields(fed(np.asfortranarray(rows), 9999, scale=scale).estimate()) == expected
    assert fields(fed(rows.astype(float), 777, scale=scale).estimate()) == expected
