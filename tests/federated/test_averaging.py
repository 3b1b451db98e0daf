import tracemalloc
from collections import OrderedDict

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

from streaming_core import robust_average
from streaming_core.selection import gram

SHAPES = {"kernel": (4, 3, 5, 5), "bias": (4,), "gain": (), "unused": (0, 3)}


def models(count=8, dtype=np.float32):
    rng = np.random.default_rng(0)
    return [
        {name: np.array(rng.normal(1, 0.1, shape), dtype) for name, shape in SHAPES.items()}
        | {"steps": np.array(2**60 + 1), "mask": np.array([True, False])}
        for _ in range(count)
    ]


def assert_mean_of(average, clients, tolerance=1e-6):
    assert list(average) == list(clients[0])
    for name, like in clients[0].items():
        assert (average[name].shape, average[name].dtype) == (like.shape, like.dtype)
        if name in SHAPES:
            mean = np.mean([client[name].astype(float) for client in clients], axis=0)
            np.testing.assert_allclose(average[name].astype(float), mean, rtol=tolerance)
        else:
            np.testing.assert_array_equal(average[name], like)


@pytest.mark.parametrize("count", [1, 2, 8])
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_a_clean_round_gives_its_mean_in_its_own_types(count, dtype):
    clients = models(count, dtype)
    result = robust_average(clients)
    assert result.weights.tolist() == [1] * count
    assert_mean_of(result.average, models(count, dtype), 8 * float(ml_dtypes.finfo(dtype).eps))
    np.testing.assert_equal(clients, models(count, dtype))


@pytest.mark.parametrize("form", [list, tuple, dict, OrderedDict])
def test_the_result_has_the_form_of_the_updates(form):
    updates = (form(m if issubclass(form, dict) else m.values()) for m in models())
    assert type(robust_average(updates).average) is form


@settings(max_examples=40, derandomize=True, deadline=None)
@given(array_shapes(min_dims=0, max_dims=4, max_side=5), st.integers(1, 60), st.booleans())
def test_any_shape_and_strides_are_cut_into_slices_and_put_back(shape, cells, transposed):
    rows = np.random.default_rng(0).normal(0, 1, (2, *shape))
    updates = [np.asarray(row).T if transposed else np.asarray(row) for row in rows]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gram, "SLICE_CELLS", cells)
        np.testing.assert_allclose(robust_average(updates).average, np.mean(updates, axis=0))


SPOILERS = {
    "far": lambda m: m | {"kernel": -m["kernel"]},
    "huge": lambda m: m | {"bias": np.full(4, 1e308)},
    "nan": lambda m: m | {"gain": np.float32("nan")},
    "infinite": lambda m: m | {"bias": np.full(4, np.inf, np.float32)},
    "masked": lambda m: m | {"bias": np.ma.array(m["bias"], mask=[1, 0, 0, 0])},
    "shape": lambda m: m | {"bias": m["bias"][None]},
    "extra layer": lambda m: m | {"more": np.ones(1)},
    "lost layer": lambda m: {"bias": m["bias"]},
    "float for integer": lambda m: m | {"steps": np.array(np.nan)},
    "text": lambda m: m | {"bias": np.array(list("abcd"))},
    "objects": lambda m: m | {"bias": [1.0, 1.0, 1.0, "a"]},
    "late object": lambda m: m | {"bias": np.array([1.0, 1.0, 1.0, {}])},
    "complex": lambda m: m | {"bias": m["bias"] + 0j},
    "ragged": lambda m: m | {"bias": [[1], [1, 2]]},
    "list": lambda m: list(m.values()),
    "nothing": lambda m: None,
}


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_a_bad_client_gets_no_weight_and_cannot_stop_the_round(spoil):
    first, *others = models()
    result = robust_average([spoil(first), *others])
    assert result.weights.tolist() == [0] + [1] * 7
    assert_mean_of(result.average, others)


def test_one_client_sets_neither_a_type_nor_an_integer():
    clients = models()
    odd = {"bias": clients[0]["bias"].astype(float), "steps": np.array(-(2**62))}
    result = robust_average([clients[0] | odd, *clients[1:]])
    assert_mean_of(result.average, clients)


def test_layers_are_matched_by_name():
    clients = models()
    result = robust_average([*clients[:-1], dict(reversed(clients[-1].items()))])
    assert_mean_of(result.average, clients)


def test_models_are_judged_as_their_changes_are():
    rng = np.random.default_rng(0)
    changes = rng.normal(0, 1e-3, (20, 500)).astype(np.float32)
    changes[:2] += 5e-3
    start = rng.normal(0, 10, 500).astype(np.float32)
    for rows in changes, start + changes:
        assert robust_average(rows).weights.tolist() == [0] * 2 + [1] * 18


def test_the_round_is_never_stacked(monkeypatch):
    monkeypatch.setattr(gram, "SLICE_CELLS", 2**15)
    rows = np.random.default_rng(0).random((40, 300, 400), np.float32)
    tracemalloc.start()
    try:
        robust_average([[row.T] for row in rows])
        assert tracemalloc.get_traced_memory()[1] < rows.nbytes / 10
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("updates", "epsilon", "fault"),
    [
        ([], 0.1, "not empty"),
        (models(1)[0], 0.1, "an update from each client"),
        ([[], []], 0.1, "no layers"),
        ([["a"], ["b"]], 0.1, "in update 1, .* not text"),
        (np.full((3, 2), np.nan), 0.1, "not finite"),
        (models(), 0.5, "epsilon"),
    ],
)
def test_a_round_with_nothing_to_average_is_refused(updates, epsilon, fault):
    with pytest.raises(ValueError, match=fault):
        robust_average(updates, epsilon)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_state_dicts_come_back_ready_to_load(dtype):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    nets = [
        torch.nn.Sequential(torch.nn.Conv2d(4, 8, 3), torch.nn.BatchNorm2d(8)).to(
            getattr(torch, dtype), memory_format=torch.channels_last
        )
        for _ in range(8)
    ]
    states = [net.state_dict(keep_vars=True) for net in nets]
    states[0]["0.weight"] = 100 * states[0]["0.weight"]
    states[1]["0.bias"] = states[1]["0.bias"].to("meta")
    states[2]["0.bias"] = states[2]["0.bias"].to_sparse()
    result = robust_average(states, 0.25)
    assert result.weights.tolist() == [0, 0] + [1] * 6
    for name, layer in result.average.items():
        mean = torch.stack([net.state_dict()[name].double() for net in nets[2:]]).mean(dim=0)
        torch.testing.assert_close(layer, mean.to(states[3][name].dtype))
        assert not layer.requires_grad
    nets[0].load_state_dict(result.average)
