"""The compiled code is ready before the first request."""

import subprocess
import sys
from unittest import mock

import pytest

from app import server

# In a process of its own, since any other test here would have loaded the code already.
SCRIPT = """
import gc, itertools
import numpy as np
from numba.core.dispatcher import Dispatcher
from app.warmup import warm_up
from streaming_core import StreamingMean, compare

def ready():
    found = [item for item in gc.get_objects() if type(item) in kinds]
    return {(item.__name__, str(types)) for item in found for types in item.signatures}

warm_up()
kinds = Dispatcher.__subclasses__()
before, rng = ready(), np.random.default_rng(1)
assert before
shapes = (1, 1), (50, 3), (9000, 1), (5000, 40), (12, 3000)
for shape, settings in itertools.product(shapes, ({}, {"scale": 1, "half_life": 900})):
    streams = [StreamingMean(**settings, missing=[7], seed=seed) for seed in range(2)]
    for stream, dtype in zip(streams, "fd"):
        rows = rng.normal(size=shape).astype(dtype)
        rows[5::15] += 9
        rows[3::20, 0], rows[4::30, -1] = -999, 7
        stream.update(np.asfortranarray(rows))
        stream.update(np.frombuffer(rows.tobytes(), dtype).reshape(shape))
        stream.scores(rows), stream.weights(rows)
    compare(*streams)
    streams[0].merge(StreamingMean.from_bytes(streams[1].to_bytes()))
    streams[0].findings()
assert ready() == before, ready() - before
"""


def test_no_kind_of_batch_needs_more_compiled_code():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_the_port_opens_only_after_the_warm_up(tmp_path):
    with (
        mock.patch.object(server, "warm_up", side_effect=KeyboardInterrupt),
        mock.patch.object(server, "listen", side_effect=AssertionError),
        mock.patch.object(server, "logging"),
        mock.patch.object(server, "log"),
        pytest.raises(KeyboardInterrupt),
    ):
        server.serve(data_dir=tmp_path)
