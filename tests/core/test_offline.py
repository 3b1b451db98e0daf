import numpy as np
import pandas as pd
import pytest

from streaming_core import robust_mean
from streaming_core.numerics.location import minimax_bias
from tests.core.streams import SCALES, attacked, fed, mean_of, run_of


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("count", [2000, 40_000])
@pytest.mark.parametrize("burst", [False, True])
def test_hidden_clusters_are_removed(scale, count, burst):
    bad = run_of(count, 0.5, 0.1) if burst else 0.1
    case = attacked(count, 100, distance=8, clusters=4, bad=bad, hidden=True)
    estimate = robust_mean(case.rows, scale=scale)
    assert case.error(estimate.mean) < 1.1 * case.noise
    assert estimate.outlier_fraction == pytest.approx(case.bad.mean(), abs=0.015)


def test_overlapping_outliers_are_left_to_stage_2():
    case = attacked(100_000, distance=2, hidden=True)
    assert case.error(robust_mean(case.rows, scale=1).mean) < minimax_bias(0.1)


def test_it_beats_the_stream_on_short_wide_data():
    case = attacked(3000, 2000, distance=25, clusters=30, hidden=True)
    offline, streamed = robust_mean(case.rows, scale=1).mean, mean_of(case.rows, scale=1)
    assert case.error(offline) < min(1.05 * case.noise, case.error(streamed))


def test_frames_and_missing_values():
    estimate = robust_mean(pd.DataFrame({"a": [1, 2, None, 3], "b": [4, 5, None, 6]}))
    assert (estimate.columns, estimate.count, estimate.skipped) == (("a", "b"), 3, 1)
    assert estimate.mean == pytest.approx([2, 5])
    assert robust_mean(np.empty((0, 3))).status == "empty"


def test_one_round_of_wide_rows_does_not_depend_on_their_order():
    case = attacked(40, 5000, distance=200, bad=np.arange(40) < 4)
    order = np.random.default_rng(0).permutation(40)
    straight, shuffled = robust_mean(case.rows), robust_mean(case.rows[order], seed=9)
    assert (straight.weights == ~case.bad).all()
    assert (shuffled.weights == straight.weights[order]).all()
    assert shuffled.mean == pytest.approx(straight.mean, abs=1e-12)
    assert straight.status == "ok"
    stream = fed(case.rows, batch=7)
    assert stream.estimate().mean == pytest.approx(straight.mean, abs=1e-12)
    assert (stream.weights(case.rows) == straight.weights).all()
    assert stream.findings()[0].share == pytest.approx(0.1)
    assert robust_mean(attacked(40, 5000, 2000, bad=np.arange(40) < 16).rows).status == "overrun"
