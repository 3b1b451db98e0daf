"""Missing cells, declared marks and error codes."""

import numpy as np
import pytest

from streaming_core import StreamingMean, robust_mean
from streaming_core.filtering import schedule
from streaming_core.record.history import Credit
from tests.core.streams import SCALES, attacked, fed, fields

lengths = pytest.mark.parametrize("count", [300, 20_000])


def readings(count, dim=6):
    return np.random.default_rng(0).gamma(4, np.arange(1, dim + 1), (count, dim))


def estimates(rows, **settings):
    merged = fed(rows[: len(rows) // 2], **settings)
    merged.merge(fed(rows[len(rows) // 2 :], **settings))
    return fed(rows, **settings).estimate(), robust_mean(rows, **settings), merged.estimate()


def assert_like_numpy(estimate, rows):
    assert estimate.mean == pytest.approx(np.nanmean(rows, axis=0), rel=1e-9)
    assert estimate.spread == pytest.approx(np.nanstd(rows, axis=0), rel=1e-9)
    assert estimate.counts.tolist() == np.isfinite(rows).sum(axis=0).tolist()


@lengths
def test_each_column_is_the_mean_of_its_own_readings(count):
    rows = readings(count)
    rows[np.random.default_rng(1).random(rows.shape) < 0.1] = np.nan
    rows[: count * 3 // 4, 1] = np.nan
    for estimate in estimates(rows):
        assert_like_numpy(estimate, rows)
        assert (estimate.count, estimate.status) == (count, "ok")


def test_a_column_with_no_reading_has_no_mean_until_it_starts():
    stream = fed([[1, np.nan], [3, np.inf]])
    assert fields(stream.estimate())["mean"] == [2, None]
    assert fields(stream.estimate())["spread"] == [1, None]
    stream.update([[np.nan, 5]])
    assert stream.estimate().mean.tolist() == [2, 5]


@lengths
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_declared_marks_mean_no_reading(count, dtype):
    rows = readings(count).astype(dtype)
    rows[::2, 0], rows[::3, 1], rows[7] = 0, -99.9, 0
    blanked = np.where((rows == 0) | (rows == dtype(-99.9)), np.nan, rows).astype(float)
    for estimate in estimates(rows, missing=[0, -99.9]):
        assert_like_numpy(estimate, blanked)
        assert estimate.skipped == 1
    stream = fed(rows, missing=[0, -99.9])
    assert stream.weights(rows[6:8]).tolist() == [1, 0]
    assert np.isnan(stream.scores(rows[6:8])).tolist() == [False, True]


@pytest.mark.parametrize("missing", [["NA"], [[1]], range(17)])
def test_bad_marks_are_refused(missing):
    with pytest.raises(ValueError, match="missing must be"):
        StreamingMean(missing=missing)


@lengths
@pytest.mark.parametrize("code", [-999, 65535, 4294967295])
@pytest.mark.parametrize(("column", "share"), [(0, 0.05), (0, 0.38), (5, 0.05)])
def test_an_undeclared_code_is_left_out_cell_by_cell(count, code, column, share):
    rows = readings(count)
    rows[:, 5] = np.arange(count) % 7 == 0
    coded = (np.random.default_rng(1).random((count, 1)) < share) & (np.arange(6) == column)
    for estimate in estimates(np.where(coded, code, rows)):
        assert_like_numpy(estimate, np.where(coded, np.nan, rows))
        assert estimate.outlier_fraction == pytest.approx(coded.sum() / count)


@pytest.mark.parametrize(("count", "dim"), [(8000, 256), (60, 2000)])
def test_codes_in_most_rows(count, dim):
    rng = np.random.default_rng(0)
    rows, coded = rng.normal(size=(count, dim)), rng.random((count, dim)) < 0.005
    for estimate in estimates(np.where(coded, 1e4, rows)):
        assert_like_numpy(estimate, np.where(coded, np.nan, rows))


@pytest.mark.parametrize("start", [0, 12_000])
def test_a_sensor_that_sends_only_its_code_for_a_while(start):
    rows = readings(30_000)
    spoiled = rows.copy()
    spoiled[start : start + 9000, 0], rows[start : start + 9000, 0] = -999, np.nan
    assert fed(spoiled).estimate().mean == pytest.approx(np.nanmean(rows, axis=0), rel=0.003)


def test_a_value_that_looked_like_a_code_is_put_back():
    rng = np.random.default_rng(0)
    rows = rng.uniform(0, 100, (40_000, 3))
    rows[:5000, 0] = np.where(rng.random(5000) < 0.05, 100, rng.random(5000))
    estimate = fed(rows).estimate()
    assert_like_numpy(estimate, rows)
    assert estimate.outlier_fraction == 0


@pytest.mark.parametrize("run", [slice(-1500, None), slice(3500), slice(500)], ids=str)
def test_a_code_that_comes_in_one_run(run):
    rows = np.random.default_rng(0).normal(20, 2, (10_000, 3))
    rows[run, 0] = -999
    merged = fed(rows[:8500])
    merged.merge(fed(rows[8500:]))
    for stream in fed(rows), merged:
        assert stream.estimate().mean[0] == pytest.approx(rows[rows[:, 0] > 0, 0].mean(), abs=0.02)


def test_codes_that_were_summed_together_before_they_were_known(monkeypatch):
    monkeypatch.setattr(schedule, "FULL_CREDIT", Credit(-99, -999, 0, 0))
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.exponential(0.3, (20_000, 6)), np.zeros(20_000)])
    rows[-2000:, 6] = rng.choice([-40.5, 40.5, 40.5], 2000)
    assert fed(rows).estimate().mean[6] == 0


def test_a_cut_through_the_inliers_is_not_held_against_them():
    rows = np.random.default_rng(0).normal(20, 2, (100_000, 3))
    rows[:5000, 0] = -999
    assert fed(rows).estimate().mean[0] == pytest.approx(rows[5000:, 0].mean(), abs=0.01)


def test_a_common_code_among_small_counts():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(20, 2, 5000), rng.poisson(0.5, 5000)])
    rows[::5, 1] = 65535
    assert fed(rows).estimate().mean[1] == pytest.approx(0.5, abs=0.03)


def test_the_code_of_several_columns_is_known_where_it_is_near_or_most_cells():
    rng = np.random.default_rng(0)
    rows = rng.uniform(0, [10, 10, 10, 1000, 1000], (9000, 5))
    coded = rng.random(rows.shape) < [0.05, 0.05, 0.05, 0.2, 0.9]
    for estimate in estimates(np.where(coded, -200, rows)):
        assert_like_numpy(estimate, np.where(coded, np.nan, rows))


@pytest.mark.parametrize("which", [slice(-20, None), slice(-400, None), slice(0, None, 2000)])
def test_a_column_that_the_sample_misses_has_its_mean(which):
    rng, rows = np.random.default_rng(0), np.full((100_000, 3), np.nan)
    rows[:, :2] = rng.normal(20, 2, (len(rows), 2))
    rows[which, 2] = rng.normal(1e6, 10, len(rows))[which]
    for estimate in estimates(rows):
        assert_like_numpy(estimate, rows)


def test_a_burst_cannot_turn_the_usual_values_into_codes():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.integers(1, 5, 7000), rng.normal(0, 5, (7000, 8))])
    rows[6300:, 0] += 100
    assert fed(rows).estimate().mean[0] == pytest.approx(rows[:6300, 0].mean(), abs=0.02)


@lengths
def test_a_common_state_is_no_code(count):
    rows = np.where(np.arange(count)[:, None] % 3, 2.0, 900.0)
    assert fed(rows).estimate().mean == pytest.approx(rows.mean())


@pytest.mark.parametrize("scale", SCALES)
def test_blanks_do_not_hide_an_outlier(scale):
    case = attacked(distance=60)
    case.rows[case.bad, 4:] = np.nan
    assert case.error(fed(case.rows, scale=scale).estimate().mean) < 1.1 * case.noise


def test_a_minority_that_owns_a_column_shows_in_its_count():
    rows = readings(20_000)
    rows[np.arange(len(rows)) % 50 > 0, 0] = np.nan
    sparse, whole = fed(rows).estimate(), fed(readings(20_000)).estimate()
    assert sparse.counts[0] == 400
    assert sparse.standard_errors[0] > 6 * whole.standard_errors[0]


@pytest.mark.parametrize("half_life", [None, 5000])
def test_a_dead_column_is_named_but_a_slow_one_is_not(half_life):
    rows = readings(20_000)
    rows[np.arange(len(rows)) % 500 > 0, 0] = rows[-300:, 2] = np.nan
    stream = fed(rows, half_life=half_life)
    assert stream.dead_columns == stream.estimate().dead_columns == (2,)
    assert stream.estimate().status == "skipping"
    stream.update(readings(1))
    assert (stream.dead_columns, stream.estimate().status) == ((), "ok")
