"""Each part of Algorithm 6, on a stream that needs it."""

import numpy as np
import pytest

from streaming_core.numerics.location import minimax_bias
from tests.core.streams import SCALES, attacked, fed, run_of


@pytest.mark.parametrize("scale", SCALES)
def test_clean_rows_give_their_plain_mean_and_no_filter(scale):
    case = attacked(bad=0)
    stream = fed(case.rows, scale=scale)
    estimate = stream.estimate()
    assert np.abs(estimate.mean - case.rows.mean(axis=0, dtype=float)).max() < 1e-3
    assert estimate.outlier_fraction < 1e-3
    assert (estimate.status, stream.describe().filters) == ("ok", ())


@pytest.mark.parametrize("scale", SCALES)
def test_the_gate_stops_garbage(scale):
    case, rng = attacked(distance=0), np.random.default_rng(1)
    case.rows[case.bad] *= 10 ** rng.uniform(2, 30, (case.bad.sum(), 1))
    stream = fed(case.rows, scale=scale)
    assert case.error(stream.estimate().mean) < 1.02 * case.noise
    assert stream.estimate().outlier_fraction == pytest.approx(case.bad.mean(), abs=1e-3)
    stored = stream.weight_function()
    assert (
        np.linalg.norm((case.rows[case.bad] - stored.centre) / stored.unit, axis=1) ** 2
        > stored.gate[1]
    ).all()


@pytest.mark.parametrize("scale", SCALES)
def test_case_1_filters_many_directions_at_once(scale):
    case = attacked(40_000, 200, distance=13, clusters=20, hidden=True)
    stream = fed(case.rows, scale=scale)
    assert case.error(stream.estimate().mean) < 1.1 * case.noise
    directions = [found.directions for found in stream.describe().filters]
    assert stream.weights(case.rows[case.bad]).mean() < 0.02
    assert sum(directions) == pytest.approx(20, abs=5)  # a cluster may have two, or share one
    assert max(directions) > 1


@pytest.mark.parametrize("scale", SCALES)
def test_many_clusters_of_a_few_rows_are_found_in_a_short_stream(scale):
    cases = [attacked(3125, 256, 15, clusters=64, hidden=True, seed=seed) for seed in range(4)]
    found = [fed(case.rows, scale=scale).estimate().outlier_fraction for case in cases]
    assert np.mean(found) > 0.8 * np.mean([case.bad for case in cases])


def test_case_2_sets_a_direction_aside_for_stage_2():
    case = attacked(100_000, distance=2, hidden=True)
    stream = fed(case.rows, scale=1)
    assert stream.describe().filters == ()
    assert stream.describe().set_aside >= 1
    assert case.error(case.rows.mean(axis=0)) > 0.19
    assert case.error(stream.estimate().mean) < minimax_bias(0.1)


@pytest.mark.parametrize("scale", SCALES)
def test_weights_are_the_papers_formula_on_the_stored_matrices(scale):
    case = attacked(30_000, 100, distance=9, clusters=6, hidden=True)
    stream = fed(case.rows, scale=scale)
    stored, rows = stream.weight_function(), np.vstack([case.rows[:300], 3 * case.rows[:5]])

    def weight(x, power=1e9):
        y = (x - stored.centre) / stored.unit
        w = float(stored.gate[0] <= y @ y <= stored.gate[1])
        for matrix in stored.matrices:
            g = np.sum((matrix @ y) ** 2)
            tau = g if g > stored.threshold else 0.0
            r = np.sum(matrix**2) * stored.gate[1]  # no row inside the gate has a larger tau
            w *= max(1 - tau / r, 0) ** power
        return w

    assert stream.weights(rows) == pytest.approx([weight(x) for x in rows])
    weights = stream.weights(case.rows)
    assert weights[case.bad].mean() < 0.01
    assert weights[~case.bad].mean() > 0.99


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("count", [30, 300, 3000])
def test_short_streams_are_robust(scale, count):
    case = attacked(count, distance=40)
    assert case.error(fed(case.rows, scale=scale).estimate().mean) < 1.1 * case.noise


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("seed", range(3))
def test_wide_rows_with_few_outliers_in_each_block(scale, seed):
    case = attacked(5000, 4096, distance=40, clusters=4, seed=seed, hidden=True)
    estimate = fed(case.rows, scale=scale).estimate()
    assert case.error(estimate.mean) < 1.1 * case.noise
    assert estimate.status == "warming_up"


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("start", [0, 0.5, 1])
@pytest.mark.parametrize("share", [0.1, 0.25])
def test_a_burst_is_outvoted_wherever_it_comes(scale, start, share):
    case = attacked(60_000, bad=run_of(60_000, start, share))
    stream = fed(case.rows, scale=scale, epsilon=share)
    # With the scale learned, the part of a block that a burst ends in may stay.
    assert case.error(stream.estimate().mean) < (1.3 if scale else 1.6) * case.noise
    assert stream.weights(case.rows[case.bad]).mean() < 0.01
    assert stream.weights(case.rows[~case.bad]).mean() > 0.99


@pytest.mark.parametrize(("scale", "most"), [(1, 1.15), (None, 1.5)])
@pytest.mark.parametrize("seed", range(2))
def test_many_short_bursts_do_not_pull_the_mean(scale, most, seed):
    case = attacked(100_000, 256, distance=4, bad=np.arange(100_000) % 5000 > 4500, seed=seed)
    assert case.error(fed(case.rows, scale=scale).estimate().mean) < most * case.noise


@pytest.mark.parametrize("seed", range(3))
def test_a_large_group_within_epsilon_is_not_taken_for_a_mode(seed):
    case = attacked(bad=0.32, distance=8, seed=seed)
    assert case.error(fed(case.rows, epsilon=0.32).estimate().mean) < 1.3 * case.noise


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("distance", [0, 1, 1.5, 2.5, 4, 30])
def test_the_bound_holds_and_is_not_idle(scale, distance):
    case = attacked(distance=distance)
    estimate = fed(case.rows, scale=scale).estimate()
    limit = np.hypot(case.noise, minimax_bias(0.1))
    assert case.error(estimate.mean) < estimate.error_bound < (3 if scale else 6) * limit


def test_a_scale_for_each_column():
    case, scale = attacked(distance=6), np.geomspace(1e-6, 1e6, 32)
    estimate = fed(case.rows * scale, scale=scale).estimate()
    assert case.error(estimate.mean / scale) < 1.1 * case.noise
    assert estimate.status == "ok"
