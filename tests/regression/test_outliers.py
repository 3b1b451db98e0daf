import numpy as np
import pytest
from numpy.testing import assert_allclose

from streaming_core import robust_regression
from tests.regression.tables import attacked, coefficients, gaussian, least_squares


def error(x, y, truth, **settings):
    return np.linalg.norm(robust_regression(x, y, **settings).coef - truth)


@pytest.mark.parametrize("dim", [1, 12])
@pytest.mark.parametrize(
    "attack", [(1.5, 1.5), (2, 2), (1, 3), (3, 3), (6, 1.5), (0, 0, 2), (0, 0, 5)], ids=str
)
def test_slices_undo_outliers_that_overlap_the_inliers(attack, dim):
    x, y, truth = attacked(30_000, dim, *attack)
    assert np.linalg.norm(least_squares(x, y)[:-1] - truth) > 0.15
    assert error(x, y, truth) < 0.12


@pytest.mark.parametrize("attack", [(0, 10), (7, 7), (30, 10), (1000, 1000)], ids=str)
@pytest.mark.parametrize(("share", "epsilon"), [(0.1, 0.1), (0.2, 0.1), (0.25, 0.25)])
def test_far_outliers_are_left_out(attack, share, epsilon):
    x, y, _ = attacked(10_000, 8, *attack, share=share)
    fit, bad = robust_regression(x, y, epsilon), int(share * len(y))
    assert_allclose(coefficients(fit), least_squares(x[bad:], y[bad:]), atol=0.03)
    assert fit.outlier_fraction == pytest.approx(share, abs=0.01)
    assert fit.noise_scale == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("attack", [(2, 2), (3, 3), (4, 4)], ids=str)
def test_a_quarter_of_overlapping_outliers(attack):
    assert error(*attacked(30_000, 4, *attack, share=0.25), epsilon=0.25) < 0.25


@pytest.mark.parametrize("place", [2, 3, 20])
def test_one_row_repeated(place):
    x, noise, truth = gaussian(20_000, 4)
    x[:2000], noise[:2000] = place / 2, place
    assert error(x, x @ truth + noise, truth) < 0.12


def test_mirrored_groups():
    x, noise, truth = gaussian(20_000, 4)
    side = np.resize([-5.0, 5.0], 2000)
    x[:2000, 0] += side
    noise[:2000] += side
    assert error(x, x @ truth + noise, truth) < 0.08


def test_correlated_shifted_and_unevenly_scaled_covariates():
    x, y, truth = attacked(30_000, 6, 3, 3)
    mixing = (np.eye(6) + 3) * np.logspace(-6, 6, 6)
    fit = robust_regression((x + 50) @ mixing, y + 7)
    assert np.linalg.norm(mixing @ fit.coef - truth) < 0.08
    assert fit.intercept + np.full(6, 50) @ mixing @ fit.coef == pytest.approx(7, abs=0.15)


def test_attack_without_an_intercept():
    assert error(*attacked(30_000, 6, 3, 3), fit_intercept=False) < 0.08


def test_two_hundred_columns():
    x, y, _ = attacked(4000, 200, 8, 8)
    assert error(x, y, least_squares(x[400:], y[400:])[:-1]) < 0.06


def test_a_long_tail_is_no_cover_for_rows_with_leverage():
    x, _, truth = gaussian(20_000, 8)
    y = x @ truth + np.random.default_rng(1).exponential(size=len(x))
    x[:2000] *= 10
    assert error(x, y, truth) < 0.15


def test_groups_down_to_the_rarest_keep_their_levels():
    rng = np.random.default_rng(0)
    group = rng.choice(5, 60_000, p=[0.0004, 0.0004, 0.02, 0.3792, 0.6])
    x = np.column_stack([np.eye(5)[group][:, 1:], rng.standard_normal(len(group))])
    y = x @ [10, 20, 30, 40, 1] + rng.standard_normal(len(x))
    y[:6000] = 1e4
    expected = least_squares(x[6000:], y[6000:])
    assert_allclose(coefficients(robust_regression(x, y)), expected, atol=0.05)


@pytest.mark.parametrize("junk", [-999, 1e308, np.linspace(-2, 2, 500)], ids=["code", "max", "any"])
def test_junk_in_a_rare_flag(junk):
    x, noise, _ = gaussian(10_000, 2)
    x[:, 1] = np.arange(len(x)) % 100 == 0
    y = x @ [1, 20] + noise
    x[:500, 1] = junk
    assert error(x, y, [1, 20]) < 0.5


@pytest.mark.parametrize("rows", [30, 3000])
@pytest.mark.parametrize("value", [1e308, -1e308, -999])
@pytest.mark.parametrize("cells", [[0], [0, 1, 2], [3], [0, 1, 2, 3]], ids=str)
def test_absurd_cells(rows, value, cells):
    x, noise, _ = gaussian(rows, 3)
    table, bad = np.column_stack([x, x @ [1, 2, 3] + 0.1 * noise]), rows // 10
    expected = least_squares(table[bad:, :3], table[bad:, 3])
    table[:bad, cells] = value
    fit = robust_regression(table[:, :3], table[:, 3])
    assert_allclose(coefficients(fit), expected, atol=0.02)


@pytest.mark.parametrize("rows", [12, 21, 60])
def test_small_tables(rows):
    x, y, _ = attacked(rows, 2, 8, 25, share=0.25)
    expected = least_squares(x[rows // 4 :], y[rows // 4 :])
    assert_allclose(coefficients(robust_regression(x, y, 0.25)), expected)


@pytest.mark.parametrize("rows", [20, 5000])
def test_an_exact_fit_stays_exact(rows):
    x, _, truth = gaussian(rows, 3)
    y = x @ truth + 5
    y[: rows // 10] += 1e-3
    fit = robust_regression(x, y)
    assert_allclose(coefficients(fit), [*truth, 5], atol=1e-12)
    assert fit.noise_scale < 1e-12
    assert fit.outlier_fraction == 0.1


@pytest.mark.parametrize("seed", [2, 9])
@pytest.mark.parametrize("epsilon", [0.1, 0.25, 0.45])
def test_a_larger_epsilon_loses_no_group_with_leverage(seed, epsilon):
    x, noise, truth = gaussian(20, 5, seed)
    x[:4], noise[:4] = 2 + 0.3 * x[:4], noise[:4] + 20
    y = x @ truth + noise
    assert_allclose(coefficients(robust_regression(x, y, epsilon)), least_squares(x[4:], y[4:]))


def test_far_rows_that_hit_the_fit_expose_a_farther_one_that_misses():
    x = np.array([*np.linspace(0, 1, 14), 4, 5, 6, 20])
    y = 2 * x + np.resize([0.3, -0.3, -0.3, 0.3], 18)
    y[-1] -= 8
    assert_allclose(coefficients(robust_regression(x, y)), least_squares(x[:-1], y[:-1]))
