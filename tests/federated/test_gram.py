import numpy as np
import pytest

from streaming_core.selection import gram
from streaming_core.selection.gram import gram_matrix, gram_of_slices, squared_distances

HONEST = slice(3, None)


def rows_of(dtype, scale=1.0, offset=0.0):
    return (offset + scale * np.random.default_rng(0).normal(0, 1, (10, 3000))).astype(dtype)


def assert_honest_distances_survive(rows):
    offsets = rows[HONEST].astype(float) / 2 - rows[-1].astype(float) / 2
    offsets /= np.abs(offsets).max()
    expected = squared_distances(offsets @ offsets.T)
    found = squared_distances(gram_matrix(rows)[HONEST, HONEST])
    np.testing.assert_allclose(found / found.max(), expected / expected.max(), atol=1e-5)


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [
        *[(np.float32, scale, 0) for scale in (1e-36, 1e-22, 1, 1e20, 1e37)],
        *[(np.float64, scale, 0) for scale in (1e-300, 1, 3e307)],
        (np.float32, 1, 1e5),
        (np.float64, 1, 1e13),
    ],
)
def test_distances_are_accurate_at_any_scale_and_offset(dtype, scale, offset, monkeypatch):
    monkeypatch.setattr(gram, "SLICE_CELLS", 7000)
    assert_honest_distances_survive(rows_of(dtype, scale, offset))


@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [3e4, 1e30, -1e308, np.inf, np.nan])
def test_hostile_rows_do_not_round_the_others_away(dtype, size, hidden):
    rows = rows_of(dtype)
    rows[:3] = 0  # the most central of all in the first columns
    with np.errstate(over="ignore"):
        rows[:3, -1 if hidden else 0 :] = size
    before = rows.copy()
    assert_honest_distances_survive(rows)
    np.testing.assert_array_equal(rows, before)


def test_rows_that_are_not_finite_may_be_the_majority():
    rows = rows_of(np.float32)
    rows[:7, 5] = np.nan
    assert np.isfinite(gram_matrix(rows).diagonal()).tolist() == [False] * 7 + [True] * 3


@pytest.mark.parametrize("size", [1, 1e6, 1e30, np.nan])
def test_openly_hostile_rows_cost_no_second_pass(size):
    rows, passes = rows_of(np.float32), []
    rows[:3] *= size
    gram_of_slices(lambda: passes.append(1) or [rows.copy()], len(rows))
    assert len(passes) == 1
