import subprocess
import sys

import numba
import pytest

from streaming_core.numerics.compiling import compiled

LATE_LOADS = """
import gc, numba, numpy as np
from streaming_core import StreamingMean

def loaded():
    kernels = [x for x in gc.get_objects() if isinstance(x, numba.core.dispatcher.Dispatcher)]
    return sum(len(kernel.signatures) for kernel in kernels)

rows, stream = np.random.default_rng(0).normal(size=(30_000, 3)), StreamingMean()
rows[15_000::9] += 50
stream.update(rows[:1])
before = loaded()
stream.update(rows)
stream.weights(rows), stream.findings()
assert loaded() == before > 0
"""


def test_the_first_batch_loads_all_compiled_code():
    subprocess.run([sys.executable, "-c", LATE_LOADS], check=True)


def test_code_still_runs_where_no_cache_can_be_written(monkeypatch):
    def double(value):
        return 2 * value

    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])
    with pytest.raises(RuntimeError, match="no locator"):
        numba.njit(cache=True)(double)
    assert compiled(double)(4) == 8
