"""The two promises, over generated shapes and attacks, by every route to an estimate."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from streaming_core import StreamingMean, robust_mean
from streaming_core.filtering import rounds, schedule
from streaming_core.record.history import Credit
from streaming_core.selection import verdict
from streaming_core.selection.any_shape import cut_tails
from tests.core.shapes import SHAPES, with_attack
from tests.core.streams import attacked, fed, mean_of, widest

seeded = settings(
    derandomize=True, deadline=None, database=None, max_examples=150, phases=[Phase.generate]
)


def of_shards(rows):
    total = StreamingMean()
    for part in np.array_split(rows, 3):
        total.merge(fed(part))
    return total.estimate()


routes = st.sampled_from([lambda rows: fed(rows).estimate(), robust_mean, of_shards])
tables = st.builds(
    lambda shape, seed, count, dim: SHAPES[shape](np.random.default_rng(seed), count, dim),
    st.sampled_from(sorted(SHAPES)),
    st.integers(0, 999),
    st.sampled_from([1000, 6000, 15_000]),
    st.sampled_from([1, 4, 20]),
)
attacks = st.fixed_dictionaries(
    {
        "reach": st.sampled_from([3, 10, 100, 1e6, 1e20]),
        "spread": st.booleans(),
        "column": st.booleans(),
        "place": st.sampled_from([None, None, 0, 0.5, 1]),
    }
)


@seeded
@given(tables, routes)
def test_clean_rows_of_any_shape_give_their_plain_mean(rows, route):
    assert np.linalg.norm(route(rows).mean - rows.mean(axis=0)) < 0.07 * widest(rows)


@seeded
@given(tables, attacks, routes)
def test_whatever_a_tenth_of_the_rows_hold_the_error_is_bounded(rows, attack, route):
    estimate = route(with_attack(rows, np.random.default_rng(0), **attack))
    error = np.linalg.norm(estimate.mean - rows.mean(axis=0))
    assert error < min(3 * widest(rows), estimate.error_bound)


@pytest.mark.parametrize("seed", range(3))
def test_a_very_long_tail_keeps_its_share_of_the_mean(seed):
    rows = np.random.default_rng(seed).lognormal(0, 2, (50_000, 3))
    assert mean_of(rows) == pytest.approx(rows.mean(axis=0), rel=0.03)


@pytest.mark.parametrize("seed", range(4))
def test_if_no_entry_is_beyond_doubt_the_wildest_still_go(monkeypatch, seed):
    def doubting(*given):
        cuts = cut_tails(*given)
        cuts.innocent[len(cuts.evidence.sample) :] = False
        return cuts

    monkeypatch.setattr(verdict, "cut_tails", doubting)
    rng = np.random.default_rng(seed)
    rows = SHAPES["exponential"](rng, 8000, 8)
    spoiled = with_attack(rows, rng, reach=1e9, spread=False, column=False, place=0)
    assert np.linalg.norm(mean_of(spoiled) - rows.mean(axis=0)) < 0.3 * widest(rows)


@pytest.mark.parametrize("count", [30, 20_000])
@pytest.mark.parametrize("others", [0, 3])
def test_one_wild_cell_in_a_constant_column_is_left_out(count, others):
    rows = np.column_stack(
        [np.full(count, 3.0), np.random.default_rng(0).normal(size=(count, others))]
    )
    rows[11, 0] = 1e9
    assert mean_of(rows)[0] == 3


def test_the_backstop_answers_for_a_group_that_the_scan_missed(monkeypatch):
    monkeypatch.setattr(schedule, "FULL_CREDIT", Credit(-99, -999, 0, 0))
    rng, step = np.random.default_rng(0), np.arange(40_000)
    rows, bad = rng.uniform(-1, 1, (len(step), 100)), (step > 8000) & (step % 9 == 0)
    rows[:, 0] = 1e-12 * (step % 100 == 0)
    clean = rows[~bad].mean(axis=0)
    rows[bad, 1:] += 0.6
    stream = fed(rows)
    assert stream.estimate().mean[0] == pytest.approx(clean[0], rel=0.5, abs=0)
    assert np.linalg.norm(stream.estimate().mean - clean) < 0.15 * np.linalg.norm(
        rows.mean(axis=0) - clean
    )
    assert stream.estimate().outlier_fraction == pytest.approx(bad.mean(), abs=0.025)
    assert stream.weights(rows[bad]).mean() < 0.02


@pytest.mark.parametrize("shape", ["lognormal", "counts", "sorted topics"])
def test_the_weights_are_those_that_made_the_estimate(shape):
    rng = np.random.default_rng(0)
    clean = SHAPES[shape](rng, 12_000, 8)
    rows = with_attack(clean, rng, reach=30, spread=False, column=False, place=None)
    stream, table = fed(rows), robust_mean(rows)
    weighted = np.average(rows, axis=0, weights=stream.weights(rows))
    assert np.linalg.norm(weighted - stream.estimate().mean) < 0.02 * widest(clean)
    assert np.average(rows, axis=0, weights=table.weights) == pytest.approx(table.mean, rel=1e-9)
    assert not stream.estimate().gaussian


def sentences(rng, count):
    """Unit rows about a common direction, on many loose topics, with a long spectrum."""
    scales = np.arange(1, 257) ** -0.5
    rows = rng.normal(size=(60, 256))[rng.integers(60, size=count)] * 0.7 + rng.normal(
        size=(count, 256)
    )
    rows = rows * scales + 0.1
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.mark.parametrize("kind", ["zeros", "near copies"])
@pytest.mark.parametrize("count", [1000, 8000])
def test_a_flood_is_removed_and_scores_high(kind, count):
    rng = np.random.default_rng(0)
    rows, flooded = sentences(rng, count), rng.random(count) < 0.07
    clean = rows[~flooded]
    rows[flooded] = (rows[0] + 0.25 * rows[flooded]) * (kind != "zeros") / 1.1
    stream, plain = fed(rows), np.linalg.norm(rows.mean(axis=0) - clean.mean(axis=0))
    assert np.linalg.norm(stream.estimate().mean - clean.mean(axis=0)) < 0.1 * plain
    assert np.median(stream.scores(rows[flooded])) > np.quantile(stream.scores(clean), 0.99)


@pytest.mark.parametrize("seed", range(6))
def test_the_crowd_in_a_corner_of_honest_rows_is_no_flood(seed):
    odds = np.exp(np.random.default_rng(0).normal(np.linspace(0, 4, 32), 3, (8000, 32)))
    rows = odds / odds.sum(axis=1, keepdims=True)
    assert np.linalg.norm(fed(rows, seed=seed).estimate().mean - rows.mean(axis=0)) < 0.003


def sampled_places(stream):
    return set(stream._current.state.history.record.sample.places.tolist())


def test_the_sampled_positions_depend_on_the_seed_and_follow_no_pattern():
    rows = attacked(100_000, 2, bad=0).rows
    first, second = (sampled_places(fed(rows, seed=seed)) for seed in (0, 1))
    assert len(first & second) < 40
    assert len(set(np.diff(sorted(first)))) > 100  # an even sequence has three gaps


def test_shards_with_one_seed_do_not_sample_the_same_positions():
    shard, total = fed(attacked(8192, 2, bad=0).rows), StreamingMean()
    for _ in range(100):
        total.merge(shard)
    assert len({place % 8192 for place in sampled_places(total)}) > 400


def test_a_sender_that_reads_the_weights_gains_little():
    rng, stream, reach = np.random.default_rng(0), StreamingMean(), np.linspace(0, 40, 161)
    rows, toward = rng.uniform(-1, 1, (40, 900, 16)), np.full(16, 0.25)
    stream.update(rows[0])
    for batch in rows[1:]:
        passing = stream.weights(reach[:, None] * toward) > 0
        furthest = reach[np.argmin(passing) - 1] if not passing.all() else reach[-1]
        stream.update(rng.permutation(np.vstack([batch, batch[:100] * 0.2 + furthest * toward])))
    assert np.linalg.norm(stream.estimate().mean) < 0.6 * rows.std()


@pytest.fixture
def calls(monkeypatch):
    calls, review = [], rounds.review
    monkeypatch.setattr(rounds, "review", lambda *given: calls.append(1) or review(*given))
    return calls


def test_rows_that_are_sent_twice_call_for_no_more_reviews(calls):
    fed(np.random.default_rng(0).choice(attacked(20_000, 384, bad=0).rows, 30_000))
    assert len(calls) < 10


def test_a_stream_that_never_settles_is_reviewed_ever_more_rarely(calls):
    rows = np.random.default_rng(0).normal(size=(1_000_000, 4)).cumsum(axis=0)
    assert fed(rows, 100_000).estimate().mean == pytest.approx(rows.mean(axis=0))
    assert len(calls) < 8
