"""Default settings on data that is not N(mu, I)."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.metrics import roc_auc_score

from tests.core.streams import SCALES, attacked, fed, mean_of, widest


def topics(rng):
    """Thirty topics in 100 dimensions, one after another."""
    return np.repeat(rng.normal(0, 0.7, (30, 100)), 400, axis=0) + rng.normal(size=(12_000, 100))


CLEAN = {
    "skewed": lambda rng: rng.lognormal(0, 0.8, (20_000, 12)),
    "long-tailed": lambda rng: rng.standard_t(4, (20_000, 12)),
    "counts": lambda rng: rng.poisson(0.3, (20_000, 30)),
    "one-hot": lambda rng: np.eye(20)[np.minimum(rng.geometric(0.25, 20_000), 20) - 1],
    "correlated": lambda rng: rng.normal(size=(20_000, 3)) @ rng.normal(size=(3, 40)),
    "two modes": lambda rng: rng.normal(size=(20_000, 8)) + 3 * (rng.random((20_000, 1)) < 0.4),
    "daily cycle": lambda rng: rng.normal(np.sin(np.arange(30_000) / 900)[:, None], 1, (30_000, 6)),
    "sorted by topic": topics,
    "digits": lambda rng: load_digits().data[np.argsort(load_digits().target)],
    "wine": lambda rng: load_wine().data,
    "breast cancer": lambda rng: load_breast_cancer().data,
}


@pytest.mark.parametrize("kind", CLEAN)
def test_clean_data_gives_the_plain_mean(kind):
    rows = CLEAN[kind](np.random.default_rng(0))
    assert np.linalg.norm(mean_of(rows) - rows.mean(axis=0)) < 0.05 * widest(rows)


@pytest.mark.parametrize("kind", CLEAN)
@pytest.mark.parametrize("poison", ["wrong unit", "pattern"])
def test_poisoned_data_gives_the_clean_mean(kind, poison):
    rng = np.random.default_rng(0)
    clean = CLEAN[kind](rng).astype(float)
    places = np.sort(rng.integers(len(clean), size=len(clean) // 10))
    bad = rng.permutation(clean)[: len(places)]
    if poison == "wrong unit":
        bad = 1000 * (bad + 1)
    else:
        bad += 15 * widest(clean) * rng.choice([-1, 1], bad.shape[1]) / np.sqrt(bad.shape[1])
    mean = mean_of(np.insert(clean, places, bad, axis=0))
    assert np.linalg.norm(mean - clean.mean(axis=0)) < 0.1 * widest(clean)


@pytest.mark.parametrize("count", [200, 20_000])
def test_a_failing_thermometer_is_caught_beside_byte_counts(count):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(21, 2, count), rng.lognormal(20, 0.5, count)])
    failed = rng.random(count) < 0.05
    clean = rows[~failed]
    rows[failed, 0] = rng.normal(-999, 1, failed.sum())
    assert (np.abs(mean_of(rows) - clean.mean(axis=0)) < 0.03 * clean.std(axis=0)).all()


@pytest.mark.parametrize("share", [0.0005, 0.01, 0.2])
@pytest.mark.parametrize("most", [1, 9])
@pytest.mark.parametrize("others", [1, 1e-3])
def test_a_rare_flag_or_small_count_is_data(share, most, others):
    rng = np.random.default_rng(0)
    rare = (rng.random(30_000) < share) * rng.integers(1, most + 1, 30_000)
    rows = np.column_stack([rng.normal(0, others, (30_000, 5)), rare])
    stream = fed(rows)
    assert stream.estimate().mean[-1] == pytest.approx(rare.mean(), rel=0.01)
    assert stream.weights(rows[rare > 0]).mean() > 0.99


@pytest.mark.parametrize("scale", SCALES)
def test_scores_rank_outliers_first(scale):
    case = attacked(dim=100, distance=8, clusters=3, hidden=True)
    scores = fed(case.rows, scale=scale).scores(case.rows)
    assert roc_auc_score(case.bad, scores) > 0.99
    assert np.median(scores[~case.bad]) == pytest.approx(1, abs=0.1)


def test_scores_see_a_broken_correlation():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(5000, 1)) + rng.normal(0, 0.1, (5000, 4))
    on_the_line, off_it = fed(rows).scores([[2, 2, 2, 2], [1, -1, 1, -1]])
    assert off_it > 3 * on_the_line


@pytest.mark.parametrize("dim", [2, 3, 8])
def test_rows_that_are_wild_in_every_flag_are_not_data(dim):
    rng = np.random.default_rng(0)
    flags, broken = rng.random((10_000, dim)) < 0.2, rng.random((10_000, 1)) < 0.08
    stream = fed(np.where(broken, -999, flags))
    assert stream.estimate().mean == pytest.approx(flags[~broken[:, 0]].mean(axis=0), abs=1e-3)
    assert stream.estimate().status == "ok"
    assert stream.weights([[-999] * dim, [1] + [0] * (dim - 1)]).tolist() == [0, 1]


def embeddings(dim, rng):
    """Unit rows on twelve topics, one after another."""
    centres = rng.normal(size=dim) + rng.normal(0, 0.7, (12, dim))
    rows = centres[np.sort(rng.integers(12, size=20_000))] + rng.normal(size=(20_000, dim))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.mark.parametrize("dim", [128, 384])
def test_earlier_topics_keep_their_weight(dim):
    rows = embeddings(dim, np.random.default_rng(0))
    stream = fed(rows)
    assert stream.estimate().outlier_fraction < 0.01
    assert stream.weights(rows).mean() > 0.98


def test_blank_embeddings_are_dropped():
    rng = np.random.default_rng(0)
    rows, blank = rng.permutation(embeddings(128, rng)), rng.random(20_000) < 0.08
    rows[blank] = 0
    stream = fed(rows)
    assert stream.estimate().mean == pytest.approx(rows[~blank].mean(axis=0), abs=1e-4)
    assert stream.weights(np.zeros((1, 128))) == 0


@pytest.mark.parametrize("seed", range(4))
def test_a_cluster_is_found_among_shared_factors(seed):
    case, rng = (
        attacked(40_000, 200, distance=5, seed=seed, hidden=True),
        np.random.default_rng(seed),
    )
    factors = np.linalg.qr(rng.normal(size=(200, 8)))[0]
    mixing = np.eye(200) + factors * np.linspace(1, 6, 8) @ factors.T
    assert case.error(np.linalg.solve(mixing, mean_of(case.rows @ mixing))) < 0.2


@pytest.mark.parametrize("swing", [0.3, 1])
def test_a_burst_does_not_make_a_drift_along_it_pass_for_outliers(swing):
    rng, place = np.random.default_rng(0), np.linspace(0, 1, 30_000, endpoint=False)
    rows = rng.standard_normal((len(place), 64)) + swing * np.sin(20 * place)[:, None] / 8
    bad = 4 * place % 1 > 0.92
    mean = mean_of(rows + 30 / 8 * bad[:, None])
    assert np.linalg.norm(mean - rows[~bad].mean(axis=0)) < 0.1


@pytest.mark.parametrize(("dim", "clusters", "distance"), [(32, 32, 12), (384, 16, 30)])
@pytest.mark.parametrize("seed", range(2))
def test_many_small_clusters_do_not_pass_for_the_shape_of_the_data(dim, clusters, distance, seed):
    case = attacked(20_000, dim, distance, clusters, seed=seed)
    assert case.error(fed(case.rows).estimate().mean) < 1.4 * case.noise
