"""Each status, and forgetting."""

import numpy as np
import pytest

from tests.core.streams import SCALES, attacked, fed, run_of


@pytest.mark.parametrize("scale", SCALES)
def test_warming_up_then_ok(scale):
    rows = attacked(2000, bad=0).rows
    assert fed(rows[:10], scale=scale).estimate().error_bound is None
    assert fed(rows[:50], scale=scale).estimate().status == "warming_up"
    assert fed(rows, scale=scale).estimate().status == "ok"


def test_skipping_lasts_while_most_recent_rows_are_skipped():
    rows = attacked(2000, bad=0).rows
    stream = fed(rows)
    stream.update(np.full((150, 32), np.nan))
    assert stream.estimate().status == "skipping"
    stream.update(rows)
    assert stream.estimate().status == "ok"


@pytest.mark.parametrize(("scale", "distance"), [(1, 50), (None, 1e14)])
@pytest.mark.parametrize("share", [0.2, 0.38])
@pytest.mark.parametrize("count", [500, 30_000])
@pytest.mark.parametrize("first", [False, True])
def test_overrun_is_still_right_with_a_scale_or_at_an_absurd_distance(
    scale, distance, share, count, first
):
    case = attacked(count, distance=distance, bad=run_of(count, 0, share) if first else share)
    estimate = fed(case.rows, scale=scale).estimate()
    assert case.error(estimate.mean) < 1.1 * case.noise
    assert estimate.status == "overrun"
    assert estimate.outlier_fraction == pytest.approx(case.bad.mean(), abs=0.01)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("distance", [5, 100])
def test_a_stream_that_has_moved_is_shifted(scale, distance):
    case = attacked(30_000, distance=distance, bad=run_of(30_000, 1, 0.05))
    estimate = fed(case.rows, scale=scale).estimate()
    assert estimate.status == "shifted"
    assert case.error(estimate.mean) < 0.3


@pytest.mark.parametrize("scale", [0.01, 0.5, 2, 100])
def test_a_wrong_scale_falls_back_to_the_learned_one(scale):
    case = attacked(distance=12)
    estimate = fed(case.rows, scale=scale).estimate()
    assert estimate.status == "scale_mismatch"
    assert case.error(estimate.mean) < 1.1 * case.noise


def test_correlated_columns_contradict_a_scale():
    rng = np.random.default_rng(0)
    rows = 0.6 * rng.normal(size=(10_000, 1)) + 0.8 * rng.normal(size=(10_000, 32))
    estimate = fed(rows, scale=1).estimate()
    assert estimate.status == "scale_mismatch"
    assert estimate.mean == pytest.approx(rows.mean(axis=0), abs=0.003)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("half_life", [20, 300, 5000])
@pytest.mark.parametrize("step", [1, 50])
def test_half_life_follows_a_step_under_attack(scale, half_life, step):
    case = attacked(40 * half_life, dim=8, distance=30, bad=0.05)
    case.rows[28 * half_life :] += step
    estimate = fed(case.rows, scale=scale, half_life=half_life).estimate()
    noise = np.sqrt(8 / (2.5 * half_life))
    assert case.error(estimate.mean - step) < 2 * noise
    assert case.error(estimate.mean - step) < (estimate.error_bound or np.inf)
    assert estimate.status in ("ok", "warming_up")


@pytest.mark.parametrize("half_life", [1, 50, 2000])
def test_half_life_on_clean_rows_is_the_exponential_average(half_life):
    rows = np.random.default_rng(0).uniform(size=(10_000, 5))
    weights = 0.5 ** (np.arange(len(rows))[::-1] / half_life)
    mean = fed(rows, half_life=half_life).estimate().mean
    assert mean == pytest.approx(np.average(rows, axis=0, weights=weights), abs=1e-5)


@pytest.mark.parametrize("scale", SCALES)
def test_half_life_follows_a_slow_drift(scale):
    case, drift = attacked(50_000, dim=8, distance=30, bad=0.05), np.arange(50_000) / 5000
    mean = fed(case.rows + drift[:, None], scale=scale, half_life=500).estimate().mean
    lag = 500 / np.log(2) / 5000
    assert case.error(mean - drift[-1] + lag) < 0.2


@pytest.mark.parametrize(("dim", "distance"), [(32, 20), (256, 50)])
@pytest.mark.parametrize("share", [0.2, 0.35])
def test_a_far_group_past_epsilon_is_counted_in_and_reported(dim, distance, share):
    case = attacked(10_000, dim, distance, bad=share)
    stream = fed(case.rows)
    assert stream.estimate().mean == pytest.approx(case.rows.mean(axis=0, dtype=float), abs=1e-9)
    assert (stream.estimate().status, stream.estimate().outlier_fraction) == ("overrun", 0)
    (found,) = stream.findings()
    assert (found.kind, found.share) == ("mode", pytest.approx(share, abs=0.03))
    assert case.error(fed(case.rows, epsilon=share).estimate().mean) < 1.25 * case.noise


def test_a_recent_fault_shows_after_many_sound_rows():
    rng = np.random.default_rng(0)
    stream, faulty = fed(rng.normal(20, 1, (500_000, 4)), 50_000), rng.normal(20, 1, (10_000, 4))
    faulty[::3, 1] = -999
    stream.update(faulty)
    estimate = stream.estimate()
    assert (estimate.status, estimate.outlier_fraction) == (
        "overrun",
        pytest.approx(0.0065, abs=1e-3),
    )
    assert estimate.recent_outlier_fraction == pytest.approx(1 / 3, abs=0.02)


def test_a_daily_cycle_is_usual():
    rng, day = np.random.default_rng(0), np.sin(np.arange(14_400) * 2 * np.pi / 1440)
    rows = rng.normal(day[:, None] * [5, 3, 2, 0], 1)
    stream, statuses = fed(rows[:7200]), []
    for batch in np.split(rows[7200:], 30):
        stream.update(batch)
        statuses.append(stream.estimate().status)
    assert set(statuses) == {"ok"}
