"""What was left out, and whether the mean has moved."""

import numpy as np
import pytest

from streaming_core import StreamingMean, compare
from tests.core.streams import attacked, fed

NAMES = ["flow", "pressure", "heat", "noise"]


def sensors(count, seed=0):
    return np.random.default_rng(seed).gamma(9, [1, 10, 0.1, 3], (count, 4))


@pytest.mark.parametrize("count", [2000, 30_000])
def test_each_fault_is_found_with_its_columns_and_rows(count):
    rows = sensors(count)
    rows[20::20, 1] = -999
    rows[count // 2 : count // 2 + count // 50, 2] += 15
    stream = fed(rows, columns=NAMES)
    code, burst = stream.findings()
    assert (code.kind, code.share, code.arriving) == ("code", pytest.approx(0.05, abs=0.002), True)
    assert [(sign.name, sign.value) for sign in code.columns] == [("pressure", -999)]
    assert (code.first_row, code.last_row) == (20, count - 20)
    assert code.shift == pytest.approx(0.05 * (999 + 90), rel=0.05)
    assert (burst.kind, burst.share, burst.arriving) == (
        "rows",
        pytest.approx(0.02, abs=5e-4),
        False,
    )
    assert (burst.first_row, burst.last_row) == pytest.approx(
        (count // 2, count * 0.52), abs=count / 100
    )
    (sign,) = burst.columns
    assert (sign.name, sign.value, sign.usual) == (
        "heat",
        pytest.approx(15.9, abs=0.2),
        pytest.approx(0.9, abs=0.05),
    )


def test_clean_rows_have_no_findings():
    assert StreamingMean().findings() == fed(sensors(30_000)).findings() == []


@pytest.mark.parametrize(("count", "dim"), [(4000, 256), (1000, 17), (20_000, 32)])
@pytest.mark.parametrize("scale", [1, None])
def test_what_the_search_finds_by_luck_is_no_finding(count, dim, scale):
    for seed in range(3):
        assert (
            fed(attacked(count, dim, bad=0, seed=seed).rows, scale=scale)
            .estimate()
            .outlier_fraction
            < 3e-4
        )


def test_separate_groups_are_told_apart():
    found = fed(attacked(30_000, 64, distance=20, clusters=3).rows).findings()
    assert [finding.share for finding in found[:3]] == pytest.approx([1 / 30] * 3, abs=0.004)


def test_chance_explains_a_twentieth_of_comparisons_of_one_source():
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(3, 30))

    def stream():
        return fed(rng.exponential(size=(400, 3)) @ mixing + rng.normal(0, 0.3, (400, 30)))

    assert 1 <= sum(compare(stream(), stream()).p_value < 0.05 for _ in range(100)) <= 12


def test_a_move_is_placed_and_outliers_are_none():
    before, moved, poisoned = fed(sensors(8000), columns=NAMES), sensors(8000, 1), sensors(8000, 2)
    moved[:, 2] += 0.06
    poisoned[::15] += 500
    change = compare(before, fed(moved[:, ::-1], columns=NAMES[::-1]))
    assert change.p_value < 1e-6
    assert change.shifts == pytest.approx([0, 0, 0.2, 0], abs=0.05)
    assert change.columns == tuple(NAMES)
    assert compare(before, fed(poisoned, columns=NAMES)).p_value > 0.05


def test_streams_that_cannot_be_compared():
    with pytest.raises(ValueError, match="no rows yet"):
        compare(fed(sensors(5)), StreamingMean())
    with pytest.raises(ValueError, match="4 and 2 columns"):
        compare(fed(sensors(5)), fed(sensors(5)[:, :2]))


@pytest.mark.parametrize(
    ("before", "after"),
    [([7], [9]), ([7, 8], [9, 10]), ([0] * 4900 + [1] * 100, [0] * 30)],
    ids=["one row", "two rows", "no flag yet"],
)
def test_a_short_side_gives_no_certainty(before, after):
    assert compare(fed(np.c_[before]), fed(np.c_[after])).p_value > 0.05


def test_a_group_that_stopped_long_ago_is_not_arriving_under_a_half_life():
    rows = np.random.default_rng(0).normal(20, 2, (20_000, 3))
    rows[10_000:] += 100
    assert not fed(rows, half_life=1000).findings()[0].arriving


def test_a_far_group_is_told_without_the_inliers_that_were_cut_off_its_way():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(60_000, 8))
    rows[rng.random(len(rows)) < 0.05] += 20
    assert fed(rows).findings()[0].columns[0].spread == pytest.approx(1, abs=0.1)
