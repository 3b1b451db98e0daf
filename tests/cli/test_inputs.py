import os
import threading

import numpy as np
import pytest

from app.commands import inputs
from app.readers import Batch


@pytest.mark.parametrize(("batches_that_fit", "ahead"), [(0.5, 1), (4, 4)])
def test_reading_runs_ahead_as_far_as_memory_allows(batches_that_fit, ahead):
    rows = np.broadcast_to(0.0, (int(inputs.AHEAD_BYTES / batches_that_fit) // 8, 1))
    read, reached = [], threading.Event()

    def found():
        for start in range(20):
            read.append(start)
            if start == ahead:
                reached.set()
            yield "file", Batch(rows, start=start)

    batches = inputs._read_ahead(found())
    next(batches)
    assert reached.wait(30)
    batches.close()
    assert len(read) == 1 + ahead
    assert [batch.start for _, batch in inputs._read_ahead(found())] == list(range(20))


def test_blas_is_told_to_leave_the_cores_to_the_reader(run, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "8")
    run("estimate", "absent.csv")
    assert os.environ["OPENBLAS_NUM_THREADS"] == "1"
