"""A first batch of garbage, long enough to be the first block's majority."""

import numpy as np
import pytest

from tests.core.streams import SCALES, fed

FILL = 9.97e36  # netCDF's
GARBAGE = {
    "a fill value": lambda rows: np.full_like(rows, FILL),
    "the largest floats": lambda rows: np.full_like(rows, 1e308),
    "a fill value in one column": lambda rows: np.where(np.arange(rows.shape[1]), rows, FILL),
    "a fill value in most rows": lambda rows: np.where(
        np.arange(len(rows))[:, None] % 3, FILL, rows
    ),
    "the widest noise": lambda rows: 1e30 * (rows - 100),
    "growing": lambda rows: (rows - 100) * np.geomspace(1e15, 1e30, len(rows))[:, None],
}


@pytest.mark.parametrize("kind", GARBAGE)
@pytest.mark.parametrize(("count", "dim"), [(15_000, 1), (15_000, 8), (3500, 256)])
@pytest.mark.parametrize("scale", SCALES)
def test_the_sound_rows_that_follow_are_neither_lost_nor_rounded(kind, count, dim, scale):
    rows, bad = np.random.default_rng(0).normal(100, 1, (count, dim)), round(0.36 * count)
    rows[:bad] = GARBAGE[kind](rows[:bad])
    estimate = fed(rows, scale=scale).estimate()
    assert np.linalg.norm(estimate.mean - 100) < 1.5 * np.sqrt((dim + 4) / (count - bad))
    assert estimate.status == "overrun"


@pytest.mark.parametrize(("count", "dim"), [(300, 5), (30_000, 16)])
@pytest.mark.parametrize("last", [False, True])
def test_far_rows_on_all_sides_are_dropped(count, dim, last):
    rng = np.random.default_rng(0)
    rows, bad = rng.normal(size=(count, dim)), rng.random(count) < 0.09
    bad = np.sort(bad) if last else bad
    rows[bad] *= 100 / np.linalg.norm(rows[bad], axis=1, keepdims=True)
    estimate = fed(rows).estimate()
    assert estimate.mean == pytest.approx(rows[~bad].mean(axis=0), abs=0.01)
    assert estimate.outlier_fraction == pytest.approx(bad.mean(), abs=0.01)
