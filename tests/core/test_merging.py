import numpy as np
import pytest
from sklearn.datasets import load_digits

from streaming_core import StreamingMean
from streaming_core.numerics.location import minimax_bias
from tests.core.streams import SCALES, attacked, fed, fields, run_of


def merged(rows, shards, order="chain", **settings):
    parts = [fed(part, seed=at, **settings) for at, part in enumerate(np.array_split(rows, shards))]
    while len(parts) > 1:
        first = parts.pop(0)
        first.merge(parts.pop(0))
        parts.insert(0 if order == "chain" else len(parts), first)
    return parts[0]


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(("shards", "order"), [(8, "chain"), (8, "tree"), (64, "tree")])
def test_shards_do_as_well_as_one_stream(scale, shards, order):
    case = attacked(64_000, 100, distance=8, clusters=4, hidden=True)
    stream = merged(case.rows, shards, order, scale=scale)
    assert case.error(stream.estimate().mean) < 1.25 * case.noise
    assert stream.count == len(case.rows)
    assert stream.weights(case.rows[case.bad]).mean() < 0.05


@pytest.mark.parametrize("scale", SCALES)
def test_overlapping_outliers_stay_near_the_limit(scale):
    case = attacked(100_000, distance=2.5)
    mean = merged(case.rows, 8, scale=scale).estimate().mean
    assert case.error(mean) < 1.5 * minimax_bias(0.1) < case.error(case.rows.mean(axis=0))


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("start", [0, 1])
def test_a_shard_of_outliers_is_outvoted_and_the_stream_runs_on(scale, start):
    case = attacked(100_000, bad=np.append(run_of(80_000, start, 1 / 8), np.zeros(20_000, bool)))
    stream = merged(case.rows[:80_000], 8, scale=scale)
    stream.update(case.rows[80_000:])
    assert case.error(stream.estimate().mean) < 1.15 * case.noise
    assert stream.estimate().outlier_fraction == pytest.approx(0.1, abs=0.005)


def test_shards_sorted_by_class_keep_their_plain_mean():
    digits = load_digits()
    rows = np.repeat(digits.data[np.argsort(digits.target)], 25, axis=0)
    assert np.linalg.norm(merged(rows, 8).estimate().mean - rows.mean(axis=0)) < 0.5


@pytest.mark.parametrize("count", [100, 20_000])
def test_columns_are_matched_by_name(count):
    rows, names = attacked(2 * count, 3).rows, ["a", "b", "c"]
    straight, crossed = (fed(rows[:count], columns=names) for _ in range(2))
    straight.merge(fed(rows[count:], columns=names))
    crossed.merge(fed(rows[count:, ::-1], columns=names[::-1]))
    assert crossed.estimate().mean == pytest.approx(straight.estimate().mean, abs=0.01)
    assert crossed.columns == tuple(names)


def test_an_empty_stream_adds_nothing():
    full, empty = fed(attacked().rows), StreamingMean()
    expected = fields(full.estimate())
    full.merge(StreamingMean())
    empty.merge(full)
    assert fields(full.estimate()) == fields(empty.estimate()) == expected


@pytest.mark.parametrize(
    ("dim", "settings", "cause"),
    [
        (3, {}, r"dimension differs \(2 and 3"),
        (2, {"epsilon": 0.2}, "epsilon differs"),
        (2, {"scale": 1}, "scale differs"),
        (2, {"half_life": 10}, "half_life differs"),
        (2, {"columns": ["a", "b"]}, "names for its columns"),
    ],
)
def test_a_mismatch_is_refused_by_name_and_changes_nothing(dim, settings, cause):
    stream = fed(np.ones((5, 2)))
    before = stream.to_bytes()
    with pytest.raises(ValueError, match=cause):
        stream.merge(fed(np.ones((5, dim)), **settings))
    assert stream.to_bytes() == before
