"""A Flower strategy that aggregates by `robust_average`. It needs the extra `flower`."""

import io
import logging
import math
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

try:
    from flwr.app import Array, ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
    from flwr.serverapp import Grid
    from flwr.serverapp.strategy import FedAvg
except ModuleNotFoundError as error:
    raise ImportError("streaming_core.flower needs Flower: install the extra `flower`") from error

from streaming_core.averaging import commonest, robust_average
from streaming_core.settings import check_epsilon

logger = logging.getLogger("flwr")  # so that these lines stand in the strategy's own log


def _view(array: Array) -> NDArray[Any]:
    """`array.numpy()` without its copy, and without allocating what a false header claims."""
    stream = io.BytesIO(array.data)
    first = npy.read_magic(stream) == (1, 0)
    header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
    shape, fortran, dtype = header(stream)
    cells = np.frombuffer(array.data, dtype, offset=stream.tell())
    return cells.reshape(shape, order="F" if fortran else "C")


def _layers(reply: Message) -> dict[str, NDArray[Any]]:
    """A reply's model, or no layers if it does not hold exactly one that can be read."""
    try:
        (record,) = reply.content.array_records.values()
        return {name: _view(array) for name, array in record.items()}
    except Exception:  # NumPy's header parser raises errors of many kinds
        return {}


class SteadyMean(FedAvg):
    """Federated averaging in which a share `epsilon` of each round's nodes may be hostile.

    Other keywords are `FedAvg`'s. Nodes count equally in the model, since they could claim any
    number of examples. `weights[round][node]` is each node's weight, and a round's training
    metrics list the nodes with less than 1 under "discounted-nodes".
    """

    def __init__(self, *, epsilon: float = 0.1, **options: Any) -> None:
        super().__init__(**options)
        self.epsilon = check_epsilon(epsilon)
        self.weights: dict[int, dict[int, float]] = {}
        self._shapes: dict[str, tuple[int, ...]] = {}

    def summary(self) -> None:
        logger.info("\t├──> Share of nodes that may be hostile: %g", self.epsilon)
        super().summary()

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        self._shapes = {name: tuple(array.shape) for name, array in arrays.items()}
        return super().configure_train(server_round, arrays, config, grid)

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        """The next global model; None, which keeps the last, if no reply is usable."""
        answers, _ = self._check_and_log_replies(replies, is_train=True, validate=False)
        if not answers:
            return None, None
        try:
            result = robust_average([self._model(reply) for reply in answers], self.epsilon)
        except ValueError as error:
            logger.warning("aggregate_train: no reply holds a finite model to average (%s)", error)
            arrays, weights = None, [0.0] * len(answers)
        else:
            names = self._shapes or result.average  # clients may rely on the layers' order
            arrays = ArrayRecord({name: Array(result.average[name]) for name in names})
            weights = result.weights.tolist()
        nodes = [reply.metadata.src_node_id for reply in answers]
        self.weights[server_round] = dict(zip(nodes, weights, strict=True))
        discounted = sorted(node for node, w in self.weights[server_round].items() if w < 1)
        if discounted:
            logger.info("aggregate_train: discounted nodes %s", discounted)
        kept = [reply for reply, weight in zip(answers, weights, strict=True) if weight]
        metrics = self._metrics(kept, self.train_metrics_aggr_fn) or MetricRecord()
        metrics["discounted-nodes"] = discounted
        return arrays, metrics

    def aggregate_evaluate(
        self, server_round: int, replies: Iterable[Message]
    ) -> MetricRecord | None:
        answers, _ = self._check_and_log_replies(replies, is_train=False, validate=False)
        return self._metrics(answers, self.evaluate_metrics_aggr_fn)

    def _model(self, reply: Message) -> dict[str, NDArray[Any]]:
        """A reply's layers, if they are those of the global model."""
        layers = _layers(reply)
        shapes = {name: layer.shape for name, layer in layers.items()}
        return layers if shapes == self._shapes or not self._shapes else {}

    def _metric_layout(self, content: RecordDict) -> Hashable:
        """The names and shapes of a reply's metrics; None if they cannot be averaged."""
        if len(content.metric_records) != 1:
            return None
        (record,) = content.metric_records.values()
        examples = record.get(self.weighted_by_key)
        if not isinstance(examples, int | float) or not 0 < examples < math.inf:
            return None
        return frozenset((name, np.shape(value)) for name, value in record.items())

    def _metrics(
        self, replies: list[Message], combine: Callable[[list[RecordDict], str], MetricRecord]
    ) -> MetricRecord | None:
        """The metrics that have the commonest layout; `FedAvg` would stop at any other."""
        contents = [reply.content for reply in replies if self._metric_layout(reply.content)]
        if not contents:
            return None
        usual = commonest(map(self._metric_layout, contents))
        alike = [content for content in contents if self._metric_layout(content) == usual]
        return combine(alike, self.weighted_by_key)
