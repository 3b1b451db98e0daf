"""The strategy in Flower's own loop, with nodes that answer in this process."""

import numpy as np
import pytest

pytest.importorskip("flwr")

from flwr.app import Array, ArrayRecord, Error, Message, MetricRecord, RecordDict
from flwr.supercore.task_identity import TaskIdentity

from streaming_core.flower import SteadyMean

NODES = [2**64 - 1 - node for node in range(10)]
BAD = NODES[0]
METRICS = {"num-examples": 10, "loss": 0.5}


class LocalGrid:
    def __init__(self, answer):
        self.answer = answer

    def get_node_ids(self):
        return NODES

    def send_and_receive(self, messages, timeout):
        ordered = sorted(messages, key=lambda message: -message.metadata.dst_node_id)
        return [Message(self.answer(message), reply_to=message) for message in ordered]


@pytest.fixture(autouse=True)
def server_identity(monkeypatch):
    for name in "_run_id", "_node_id", "_task_id":
        monkeypatch.setattr(TaskIdentity, name, 1)


def content(model, metrics=METRICS):
    arrays = {name: a if isinstance(a, Array) else Array(a) for name, a in model.items()}
    return RecordDict({"arrays": ArrayRecord(arrays), "metrics": MetricRecord(metrics)})


def step(node):
    return np.random.default_rng(node).normal(1, 0.1, (20, 10)).astype(np.float32)


def run(spoil, spoiled=(BAD,)):
    def answer(message):
        node, start = message.metadata.dst_node_id, message.content["arrays"]
        model = {
            "w": np.asfortranarray(start["w"].numpy() + step(node)),
            "steps": np.array(start["steps"].numpy() + 1),
        }
        return (spoil if node in spoiled else content)(model)

    strategy = SteadyMean(epsilon=0.1)
    start = content({"w": np.full((20, 10), 100, np.float32), "steps": np.array(0)})["arrays"]
    return strategy, strategy.start(LocalGrid(answer), start, num_rounds=2)


def assert_trained_by(result, nodes):
    weights, steps = result.arrays.to_numpy_ndarrays()
    assert (weights.dtype, steps.dtype, steps) == (np.float32, np.int64, 2)
    expected = 100 + 2 * np.mean([step(node) for node in nodes], axis=0)
    np.testing.assert_allclose(weights, expected, atol=1e-4)
    assert result.train_metrics_clientapp[2]["loss"] == pytest.approx(0.5)
    assert result.evaluate_metrics_clientapp[2]["loss"] == pytest.approx(0.5)


def raw(data):
    return Array("float32", (20, 10), "numpy.ndarray", data)


BAD_MODELS = {
    "poisoned": lambda m: content(m | {"w": m["w"] - 2}),
    "nan": lambda m: content(m | {"w": m["w"] * np.nan}),
    "shape": lambda m: content(m | {"w": m["w"].T}),
    "names": lambda m: content({"v": m["w"]}),
    "not an array": lambda m: content(m | {"w": raw(b"junk")}),
    "cut short": lambda m: content(m | {"w": raw(Array(m["w"]).data[:-8])}),
    "broken header": lambda m: content(m | {"w": raw(Array(m["w"]).data.replace(b"}", b"(", 1))}),
    "empty": lambda m: RecordDict(),
}
ODD_REPLIES = {
    "none": content,
    "layers reversed": lambda m: content(dict(reversed(m.items()))),
    "many examples": lambda m: content(m, METRICS | {"num-examples": 10**12}),
    "negative examples": lambda m: content(m, METRICS | {"num-examples": -90}),
    "no examples": lambda m: content(m, {"loss": 0.5}),
    "list for number": lambda m: content(m, METRICS | {"loss": [1.0, 2.0]}),
}


@pytest.mark.parametrize("spoil", BAD_MODELS.values(), ids=BAD_MODELS)
def test_a_node_with_a_bad_model_is_left_out_and_reported(spoil):
    strategy, result = run(spoil)
    assert_trained_by(result, NODES[1:])
    assert strategy.weights[2] == {node: float(node != BAD) for node in NODES}
    assert result.train_metrics_clientapp[2]["discounted-nodes"] == [BAD]


@pytest.mark.parametrize("spoil", ODD_REPLIES.values(), ids=ODD_REPLIES)
def test_sound_models_count_equally_whatever_else_their_replies_say(spoil):
    _, result = run(spoil)
    assert_trained_by(result, NODES)
    assert result.train_metrics_clientapp[2]["discounted-nodes"] == []


def test_a_node_that_fails_is_passed_over():
    assert_trained_by(run(lambda model: Error(1, "out of memory"))[1], NODES[1:])


def test_the_global_model_sets_the_shapes_even_against_a_majority():
    assert_trained_by(run(BAD_MODELS["shape"], NODES[:6])[1], NODES[6:])


@pytest.mark.parametrize("spoil", [BAD_MODELS["nan"], BAD_MODELS["empty"], lambda m: Error(1)])
def test_a_round_with_no_usable_reply_leaves_the_model_alone(spoil):
    assert not run(spoil, NODES)[1].arrays


def test_a_bad_epsilon_is_refused_at_once():
    with pytest.raises(ValueError, match="epsilon"):
        SteadyMean(epsilon=2)
