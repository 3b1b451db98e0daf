"""The small pure functions, against plain references."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streaming_core import probe
from streaming_core.agreement import agree
from streaming_core.bursts import cut_at_changes
from streaming_core.kernels import accumulate, project
from streaming_core.ledger import Ledger, average, pool
from streaming_core.numerics.location import fit_gaussian, minimax_bias
from streaming_core.plan import make_plan
from streaming_core.review import review
from tests.core.streams import attacked

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=40)


@seeded
@given(st.sampled_from([0, 1, 7, 96, 4096]), st.sampled_from([1, 33, 400]), st.integers(0, 17))
def test_the_kernels_are_matrix_products(count, dim, width):
    rng = np.random.default_rng(0)
    points, directions = rng.normal(size=(count, dim)), rng.normal(size=(width, dim))
    along = directions @ points.T
    np.testing.assert_allclose(project(directions, points), along, atol=1e-9)
    np.testing.assert_allclose(accumulate(along, points), along @ points, atol=1e-7)


@pytest.mark.parametrize("nearness", [1, 1e-3, 1e-7, 0])
def test_orthonormal_keeps_the_order_even_of_dependent_rows(nearness):
    rows = np.random.default_rng(0).normal(size=(4, 50))
    rows[3] = 1e9 * (rows[0] + nearness * rows[3])
    basis = probe.orthonormal(rows)
    assert basis @ basis.T == pytest.approx(np.eye(4), abs=1e-6)
    assert basis[0] == pytest.approx(rows[0] / np.linalg.norm(rows[0]), abs=1e-6)


def test_power_steps_on_fresh_rows_find_the_widest_direction():
    rng = np.random.default_rng(0)
    found = probe.Probe(probe.orthonormal(rng.normal(size=(8, 200))), np.ones(8), 1.0, 1.0)
    for _ in range(12):
        rows = rng.normal(size=(5000, 200)) * np.append(2**0.5, np.ones(199))
        moments = probe.Moments(5000, rows.sum(0), found.basis @ rows.T @ rows, np.sum(rows**2))
        found = probe.step(found, moments, memory=2000)
    assert abs(found.basis[0, 0]) > 0.95
    assert found.variance[0] == pytest.approx(2, abs=0.15)
    assert found.suspects(1.0).tolist() == [True] + [False] * 7


@pytest.mark.parametrize("distance", [0, 0.5, 1, 2, 3, 10])
def test_the_fitted_centre_is_within_the_minimax_bias(distance):
    values = np.random.default_rng(0).normal(size=100_000)
    values[:10_000] += distance
    allowed = minimax_bias(0.1) + 0.01 if distance < 3 else 0.04
    assert abs(fit_gaussian(values, 0.1).centre) < allowed


@seeded
@given(st.integers(0, 99), st.integers(3, 29))
def test_pooling_keeps_the_plain_mean_and_keeps_garbage_apart(seed, size):
    rng = np.random.default_rng(seed)
    means = rng.normal(0, 0.01, (30, 3))
    means[:5] += 1000
    ledger = Ledger(rng.uniform(1, 100, 30), means, np.arange(30) % 7 < 6)
    pooled, home = pool(ledger, means, size + 1)
    assert len(pooled) == size + 1
    assert average(pooled.weights, pooled.means) == pytest.approx(average(ledger.weights, means))
    assert not set(home[:5]) & set(home[5:])


@pytest.mark.parametrize(("start", "stop"), [(0, 0), (0, 900), (500, 1500), (1700, 2000)])
def test_a_block_is_cut_at_the_edges_of_a_burst(start, stop):
    rows = attacked(2000, distance=6, bad=np.isin(np.arange(2000), np.arange(start, stop))).rows
    model = review(None, rows, None, make_plan(32, 0.1, False, None), np.random.default_rng(0))
    edges = np.cumsum([len(part) for part in cut_at_changes(rows, model)])
    assert edges == pytest.approx(sorted({start, stop, 2000} - {0}), abs=4)


@pytest.mark.parametrize(("excess", "stays"), [(0.7, True), (3, False)])
def test_a_tainted_round_stays_only_if_its_inliers_outweigh_its_bias(excess, stays):
    """Its squared distance from the rest is 1 + `excess` times what sampling explains."""
    dim, weights = 1024, np.array([30_000.0, 10_000.0])
    gram = np.diag([0, (1 + excess) * dim * (1 / weights).sum()])
    ledger = Ledger(weights, np.zeros((2, dim)), both := np.ones(2, bool))
    assert agree(gram, dim, ledger, both, 1.0, residuals=None).kept.tolist() == [True, stays]
