import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streaming_core.selection.few_rows import overrun, weigh
from streaming_core.selection.gram import gram_matrix

DIM = 600


def gaussian(rng, count):
    return rng.normal(0, 1, (count, DIM))


def one_hot(rng, count, power):
    chances = np.arange(1.0, DIM + 1) ** -power
    return np.eye(DIM)[rng.choice(DIM, count, p=chances / chances.sum())]


SHAPES = {
    "gaussian": gaussian,
    "correlated": lambda rng, n: gaussian(rng, n) / np.arange(1, DIM + 1) ** 0.7,
    "skewed": lambda rng, n: rng.exponential(1, (n, 1)) + 0.05 * gaussian(rng, n),
    "long rows": lambda rng, n: gaussian(rng, n) * rng.lognormal(0, 0.7, (n, 1)),
    "classes": lambda rng, n: gaussian(rng, 5)[np.arange(n) % 5] + 0.3 * gaussian(rng, n),
    "half idle": lambda rng, n: gaussian(rng, n) * np.resize([1, 0.01], (n, 1)),
    "sparse": lambda rng, n: (rng.random((n, DIM)) < 0.003) * rng.exponential(1, (n, DIM)),
    "rare categories": lambda rng, n: one_hot(rng, n, 0),
    "common categories": lambda rng, n: one_hot(rng, n, 1),
    "rare flags": lambda rng, n: one_hot(rng, n, 4),
}
PROFILES = {
    "moved": lambda rng, axes, reach: reach * axes[:1],
    "smeared": lambda rng, axes, reach: reach * rng.random((len(axes), 1)) * axes[:1],
    "ladder": lambda rng, axes, reach: reach ** rng.random((len(axes), 1)) * axes[:1],
    "scattered": lambda rng, axes, reach: reach * axes,
    "scattered ladder": lambda rng, axes, reach: reach ** rng.random((len(axes), 1)) * axes,
    "opposed": lambda rng, axes, reach: reach * rng.choice([1, -0.9], (len(axes), 1)) * axes[:1],
}


def weights_of(rows, epsilon=0.1):
    return weigh(gram_matrix(rows), epsilon)


def error(rows, honest, epsilon=0.1):
    """How far the estimate is from the honest rows' mean."""
    weights = weights_of(rows, epsilon)
    estimate = np.average(rows[weights > 0], axis=0, weights=weights[weights > 0])
    return np.linalg.norm(estimate - honest.mean(axis=0))


def widest_deviation(rows):
    centred = rows - rows.mean(axis=0)
    return np.sqrt(np.linalg.eigvalsh(centred @ centred.T)[-1] / len(rows))


def attacked(seed, shape, profile, reach, count, bad):
    rng = np.random.default_rng(seed)
    honest = SHAPES[shape](rng, count - bad)
    axes = gaussian(rng, bad) / np.sqrt(DIM)
    unit = widest_deviation(honest)
    return np.vstack([honest, honest[:bad] + unit * PROFILES[profile](rng, axes, reach)]), honest


@pytest.mark.parametrize("shape", SHAPES)
def test_clean_rows_give_their_plain_mean_within_a_fraction_of_its_noise(shape):
    samples = [SHAPES[shape](np.random.default_rng(seed), 100) for seed in range(8)]
    errors = [error(rows, rows) / np.sqrt(rows.var(axis=0).sum() / 100) for rows in samples]
    assert np.mean(errors) < 0.12
    assert not any(overrun(gram_matrix(rows), 0.1) for rows in samples)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 7, 30])
@pytest.mark.parametrize("epsilon", [0.01, 0.1, 0.49])
def test_any_number_of_gaussian_or_equal_rows_all_count(count, epsilon):
    for rows in gaussian(np.random.default_rng(0), count), np.full((count, DIM), 0.1):
        assert weights_of(rows, epsilon).tolist() == [1] * count
        assert not overrun(gram_matrix(rows), epsilon)


def test_a_small_core_is_given_the_benefit_of_the_doubt():
    samples = [SHAPES["correlated"](np.random.default_rng(seed), 3) for seed in range(100)]
    assert sum(weights_of(rows).min() < 1 for rows in samples) <= 2


ATTACKS = {
    "seed": st.integers(0, 1000),
    "shape": st.sampled_from(list(SHAPES)[:7]),
    "profile": st.sampled_from(list(PROFILES)),
    "reach": st.sampled_from([2, 4, 8, 16, 50, 1e3, 1e9, 1e30, 1e300]),
    "count": st.sampled_from([20, 60]),
    "epsilon": st.sampled_from([0.05, 0.1, 0.25]),
}


@settings(max_examples=150, derandomize=True, deadline=None)
@given(**ATTACKS)
def test_the_error_is_bounded_and_the_order_is_irrelevant(
    seed, shape, profile, reach, count, epsilon
):
    rows, honest = attacked(seed, shape, profile, reach, count, round(epsilon * count))
    assert error(rows, honest, epsilon) < 3.5 * np.sqrt(epsilon) * widest_deviation(honest)
    weights, order = weights_of(rows, epsilon), np.random.default_rng(seed).permutation(count)
    assert 0 <= weights.min() <= weights.max() <= 1
    np.testing.assert_allclose(weights_of(rows[order], epsilon), weights[order], atol=1e-6)


def test_rows_that_tie_get_equal_weights():
    rows = gaussian(np.random.default_rng(0), 100)
    rows[:20] = 30
    assert np.ptp(weights_of(rows)[:20]) < 1e-9


@pytest.mark.parametrize("bad", [10, 18])
def test_a_group_no_longer_than_the_honest_rows_goes_even_if_chance_enlarges_it(bad):
    rows = np.random.default_rng(0).normal(0, 1, (100, 5000))
    rows[:bad] = 1 + 0.1 * rows[:bad]
    assert error(rows, rows[bad:]) < 0.15 * np.linalg.norm(rows[bad:].mean(axis=0))


def test_idle_rows_do_not_make_busy_ones_look_like_a_heavy_tail():
    rows, honest = attacked(0, "half idle", "moved", 50, 100, 10)
    assert error(rows, honest) < 0.1 * widest_deviation(honest)


def test_outliers_cannot_climb_far_on_each_other():
    rng = np.random.default_rng(0)
    honest = gaussian(rng, 70)
    steps = gaussian(rng, 30) + 0.3 * 1.15 ** np.arange(30)[:, None]
    assert not weights_of(np.vstack([honest, steps]), 0.3)[-10:].any()


@pytest.mark.parametrize(
    ("size", "jitter", "weight"), [(2, 0, 0), (2, 0.2, 1), (8, 0, 0), (8, 0.2, 0), (12, 0.4, 1)]
)
def test_near_copies_go_wherever_they_lie_unless_chance_explains_them(size, jitter, weight):
    rows = gaussian(np.random.default_rng(0), 50)
    rows[:size] = 0.05 + jitter * rows[:size]
    assert weights_of(rows, 0.2).tolist() == [weight] * size + [1] * (50 - size)


@pytest.mark.parametrize(("count", "copies", "bad"), [(10, 3, 1), (5, 2, 2), (20, 9, 6)])
def test_honest_copies_leave_the_outliers_no_opening(count, copies, bad):
    rows = gaussian(np.random.default_rng(0), count)
    rows[:copies] = rows[0]
    rows[-bad:] += 1e3
    assert not weights_of(rows, bad / count)[-bad:].any()


def test_copies_are_data_where_other_rows_repeat_too():
    rows = gaussian(np.random.default_rng(0), 50)
    rows[:3] = rows[3:6]
    assert weights_of(rows).min() == 1


@pytest.mark.parametrize("copied", [0, 1])
def test_copies_are_data_among_sparse_rows(copied):
    rng = np.random.default_rng(0)
    rows = (rng.random((50, DIM)) < 0.015) * rng.uniform(1, 2, (50, DIM))
    rows[:3] = copied * rows[0]
    assert weights_of(rows).min() == 1


@pytest.mark.parametrize(("value", "weight"), [(1, 1), (1e9, 0)])
def test_among_equal_rows_a_flag_is_data_and_a_spike_is_not(value, weight):
    rows = np.zeros((40, DIM), np.float32)
    rows[:2, 7] = value
    assert weights_of(rows).tolist() == [weight] * 2 + [1] * 38


@pytest.mark.parametrize(
    ("bad", "offset", "weight"),
    [(21, 5, 1), (30, 1e9, 1), (40, 1e14, 0), (45, 1e14, 1), (40, 1e308, 0), (45, 1e100, 0)],
)
def test_a_group_past_epsilon_is_data_unless_absurd_and_is_reported(bad, offset, weight):
    rows = gaussian(np.random.default_rng(0), 100)
    rows[:bad] += offset
    assert weights_of(rows).tolist() == [weight] * bad + [1] * (100 - bad)
    assert overrun(gram_matrix(rows), 0.1)


def test_a_group_within_epsilon_is_no_overrun():
    assert not overrun(gram_matrix(attacked(0, "gaussian", "moved", 1e3, 100, 12)[0]), 0.1)


def test_a_skewed_tail_is_seldom_taken_for_an_overrun():
    samples = [SHAPES["skewed"](np.random.default_rng(seed), 12) for seed in range(50)]
    assert sum(overrun(gram_matrix(rows), 0.02) for rows in samples) <= 8


def test_rows_that_are_all_missing_have_no_weight():
    assert not weights_of(np.full((3, 5), np.nan)).any()
