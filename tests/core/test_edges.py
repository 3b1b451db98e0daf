"""Awkward input. Warnings are errors here, as in every test."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from streaming_core import StreamingMean
from tests.core.streams import SCALES, attacked, fed, fields, mean_of

both_scales = pytest.mark.parametrize("scale", SCALES)
short_and_long = pytest.mark.parametrize("count", [50, 20_000])


def normal(count, dim):
    return np.random.default_rng(0).normal(size=(count, dim))


def test_no_rows():
    stream = StreamingMean()
    stream.update([])
    stream.update(np.empty((0, 3)))
    estimate = stream.estimate()
    assert (estimate.mean, estimate.count, estimate.status) == (None, 0, "empty")
    with pytest.raises(ValueError, match="no rows yet"):
        stream.scores([[1.0]])


@both_scales
def test_one_row(scale):
    estimate = fed([[0.1, -2e30, 3]], scale=scale).estimate()
    assert estimate.mean.tolist() == [0.1, -2e30, 3]
    assert (estimate.error_bound, estimate.status) == (None, "warming_up")


@both_scales
@pytest.mark.parametrize("count", [2, 3, 4, 5, 8, 13, 40])
@pytest.mark.parametrize("dim", [1, 2, 10, 500])
def test_a_few_clean_rows_give_their_plain_mean(scale, count, dim):
    tables = np.random.default_rng(count).normal(size=(20, count, dim))
    exact = [
        np.allclose(mean_of(rows, scale=scale), rows.mean(axis=0), atol=1e-5) for rows in tables
    ]
    assert sum(exact) >= (19 if count > 5 else 16)  # a majority can nearly agree by chance


@both_scales
@pytest.mark.parametrize("count", [5, 10, 30])
@pytest.mark.parametrize("dim", [1, 3, 500])
def test_one_wild_row_among_a_few(scale, count, dim):
    rows = normal(count, dim)
    rows[1] = 1e6
    assert mean_of(rows, scale=scale) == pytest.approx(np.delete(rows, 1, 0).mean(axis=0), abs=1e-5)


@both_scales
def test_one_column(scale):
    case = attacked(dim=1)
    assert case.error(mean_of(case.rows, scale=scale)) < case.noise + 0.005


@both_scales
@short_and_long
def test_constant_and_almost_always_zero_columns(scale, count):
    rows = np.column_stack([normal(count, 3), np.full(count, 0.1), np.arange(count) % 997 == 7])
    mean = mean_of(rows, scale=scale)
    assert mean[:3] == pytest.approx(rows[:, :3].mean(axis=0), abs=1e-3)
    assert mean[4] == pytest.approx(rows[:, 4].mean(), rel=1e-3)
    assert mean[3] == pytest.approx(0.1, abs=1e-12 if scale else 0)


@both_scales
@short_and_long
@pytest.mark.parametrize("value", [0.0, 0.1, -1e308, 5e-324])
def test_all_rows_equal(scale, count, value):
    estimate = fed(np.full((count, 3), value), scale=scale).estimate()
    assert estimate.mean.tolist() == [value] * 3
    assert estimate.outlier_fraction == 0


@short_and_long
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int16, np.int64, np.float16, ">f4", object])
def test_any_real_dtype(count, dtype):
    rows = np.random.default_rng(0).integers(0, 2 if dtype is bool else 100, (count, 4))
    assert fields(fed(rows.astype(dtype)).estimate()) == fields(fed(rows.astype(float)).estimate())
    assert mean_of(rows.astype(dtype)) == pytest.approx(rows.mean(axis=0), rel=1e-5)


@both_scales
@pytest.mark.parametrize("count", [200, 20_000])
@pytest.mark.parametrize(
    ("shift", "unit"), [(1e9, 1), (-7, 1), (0, -1), (0, 1e-300), (0, 1e-25), (0, 1e25), (0, 1e300)]
)
def test_shifting_and_scaling_the_data_does_the_same_to_the_estimate(scale, count, shift, unit):
    rows = attacked(count, 8, distance=20).rows.astype(float)
    moved = fed((rows + shift) * unit, scale=scale and abs(unit)).estimate()
    plain = fed(rows, scale=scale).estimate()
    assert moved.mean / unit - shift == pytest.approx(plain.mean, abs=1e-4)
    assert moved.error_bound / abs(unit) == pytest.approx(plain.error_bound, rel=0.05)
    assert moved.outlier_fraction > 0.05


@both_scales
@short_and_long
@pytest.mark.parametrize("place", [0, -1])
@pytest.mark.parametrize("row", [[1e308] * 4, [1.7e308, -1.7e308, 0, 0], [0, 0, 0, 1e308]])
def test_a_row_at_the_end_of_float64(scale, count, place, row):
    rows = normal(count, 4)
    rows[place] = row
    stream = fed(rows, scale=scale)
    assert stream.estimate().mean == pytest.approx(np.delete(rows, place, 0).mean(axis=0), abs=1e-4)
    assert stream.weights([row, [0, 0, 0, 0]]).tolist() == [0, 1]
    assert np.isfinite(stream.scores([row])).all()


@both_scales
def test_the_largest_float32_rows_are_outliers_and_not_missing(scale):
    rows = normal(20_000, 4).astype(np.float32)
    rows[::50] = np.finfo(np.float32).max
    estimate = fed(rows, scale=scale).estimate()
    assert (estimate.skipped, estimate.outlier_fraction) == (0, pytest.approx(0.02, abs=1e-3))
    assert np.abs(estimate.mean).max() < 0.03


def test_rows_with_no_value_are_skipped_and_counted():
    rows = normal(20_000, 3)
    holed = np.insert(rows, [0, 5, 9000, 20_000], np.nan, axis=0)
    holed[0], holed[6] = [np.nan, np.inf, np.nan], -np.inf
    stream = fed(holed)
    stream.update([[None, None, None]])
    assert fields(stream.estimate()) == fields(fed(rows).estimate()) | {"skipped": 5}
    assert stream.weights(holed[:2]).tolist() == [0, 1]
    assert np.isnan(stream.scores(holed[:2])).tolist() == [True, False]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([1.0, 2.0, 3.0], r"shape \(n, d\)"),
        (np.zeros((2, 3, 1)), r"shape \(n, d\)"),
        ([[1, 2]], "2 columns, but the stream has 3"),
        ([[1, 2, 3], [1]], "same length"),
        ([["1", "2", "3"]], "not text"),
        ([[1j, 2, 3]], "not complex"),
        ([[{}, 2, 3]], "real numbers"),
        ([[10**400, 2, 3]], "real numbers"),
    ],
)
def test_bad_rows_name_the_cause_and_change_nothing(rows, cause):
    stream = fed(normal(100, 3))
    before = stream.to_bytes()
    with pytest.raises(ValueError, match=cause):
        stream.update(rows)
    assert stream.to_bytes() == before


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("epsilon", value) for value in (0, 0.5, np.nan, "0.1")],
        *[("scale", value) for value in (0, -1, np.inf, [], [[1]], "1")],
        *[("half_life", value) for value in (0, np.inf, np.nan)],
        *[("seed", value) for value in (-1, 0.5)],
        *[("columns", value) for value in ([], "ab", [1])],
    ],
)
def test_bad_settings_are_refused_by_name(name, value):
    with pytest.raises(ValueError, match=name):
        StreamingMean(**{name: value})


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_are_matched_by_name(frame):
    stream = StreamingMean()
    stream.update(frame({"a": [1], "b": [100.0]}))
    stream.update(frame({"b": [100, None], "a": [1, None]}))
    estimate = stream.estimate()
    assert (estimate.columns, estimate.mean.tolist(), estimate.skipped) == (("a", "b"), [1, 100], 1)
    with pytest.raises(ValueError, match="missing column 'b'; unknown column 'c'"):
        stream.update(frame({"a": [1], "c": [2]}))
    with pytest.raises(ValueError, match="column 'b' does not hold real numbers"):
        stream.update(frame({"a": [1], "b": ["x"]}))


@both_scales
def test_the_callers_arrays_are_neither_changed_nor_kept(scale):
    rows = attacked(distance=1e4).rows
    original, stream = rows.copy(), fed(rows, batch=len(rows), scale=scale)
    saved = stream.to_bytes()
    assert (rows == original).all()
    rows[:] = 0
    stream.estimate().mean[:] = 0
    assert stream.to_bytes() == saved
    assert fields(stream.estimate()) == fields(fed(original, scale=scale).estimate())


def test_a_short_table_keeps_the_digits_of_float64():
    rows = np.array([[2340.1, 1e-3], [2340.8, 7e5], [17.3, 0.25]])
    assert mean_of(rows[:2]) == pytest.approx(rows[:2].mean(axis=0), rel=1e-14)
    rows = normal(500, 5)
    assert mean_of(rows) == pytest.approx(rows.mean(axis=0), abs=1e-14)


@pytest.mark.parametrize("count", [5, 6, 9])
def test_one_wild_cell_in_a_tiny_table(count):
    tables = np.random.default_rng(0).normal(20, 2, (20, count, 3))
    tables[:, -1, 0] = -999
    for rows in tables:
        assert mean_of(rows)[0] == pytest.approx(rows[:-1, 0].mean(), abs=2)


def test_the_longest_half_life():
    assert mean_of([[1], [3]], half_life=1e308) == pytest.approx([2])
