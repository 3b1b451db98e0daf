"""Every way of cutting rows up gives their robust mean. These run on the calling thread."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from streaming_core.distributed import robust_mean

CLEAN = np.random.default_rng(0).normal([1, 2, 3], 1, (3000, 3))
ROWS = np.vstack([np.full((200, 3), -999.0), CLEAN])
FRAME = pd.DataFrame(ROWS, columns=["cpu", "mem", "disk"])


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def assert_clean_mean(estimate, count=3200):
    assert estimate.count == count
    np.testing.assert_allclose(estimate.mean, CLEAN.mean(axis=0), atol=0.02)


@pytest.mark.parametrize("scale", [None, 1, [1, 1, 1]])
@pytest.mark.parametrize(
    "chunks",
    [(-1, -1), (200, 3), (1000, 1), ((0, 200, 0, 0, 1, 2999, 0), (2, 0, 1))],
    ids=["one", "first all outliers", "by column too", "some empty"],
)
def test_arrays(chunks, scale):
    assert_clean_mean(robust_mean(da.from_array(ROWS, chunks), scale=scale))


def test_chunks_of_unknown_size():
    padded = da.from_array(np.pad(ROWS, (0, 900))[:, :5], (400, 2))
    rows = padded[padded[:, 0] != 0][:, padded[0] != 0]
    assert np.isnan(rows.shape).all()
    assert_clean_mean(robust_mean(rows))


def test_a_frame_keeps_its_names_past_empty_partitions():
    frame = dd.from_pandas(FRAME, npartitions=32)
    estimate = robust_mean(frame[frame.cpu > -999])
    assert_clean_mean(estimate, count=3000)
    assert estimate.columns == ("cpu", "mem", "disk")


def test_a_csv_file_with_blanks(tmp_path):
    frame = FRAME.copy()
    frame.loc[::320, "mem"] = None
    frame.assign(host="a").to_csv(tmp_path / "rows.csv", index=False)
    estimate = robust_mean(dd.read_csv(tmp_path / "rows.csv", blocksize=30_000)[list(FRAME)])
    assert_clean_mean(estimate, count=3200)
    assert estimate.skipped == 0


def test_no_rows():
    estimate = robust_mean(da.empty((0, 3)))
    assert (estimate.mean, estimate.count, estimate.status) == (None, 0, "empty")


def test_each_partition_is_read_once():
    reads = Counter()

    def load(start):
        reads[start] += 1
        return FRAME[start : start + 400]

    starts = range(0, len(FRAME), 400)
    assert_clean_mean(robust_mean(dd.from_map(load, starts, meta=FRAME[:0])))
    assert reads == dict.fromkeys(starts, 1)


@pytest.mark.parametrize(
    ("data", "settings", "kind", "cause"),
    [
        (ROWS, {}, TypeError, "not ndarray; streaming_core.robust_mean"),
        (da.ones(5), {}, ValueError, r"shape \(n, d\)"),
        (da.ones((5, 2)), {"epsilon": 0.5}, ValueError, "epsilon"),
        (da.ones((5, 2)), {"scale": [1, 1, 1]}, ValueError, "2 columns"),
        (dd.from_pandas(FRAME.assign(host="a"), 2), {}, ValueError, "host"),
    ],
)
def test_bad_input_is_refused_by_name(data, settings, kind, cause):
    with pytest.raises(kind, match=cause):
        robust_mean(data, **settings)


def test_dask_is_optional():
    code = (
        "import sys, streaming_core; assert 'dask' not in sys.modules; "
        "sys.modules['dask'] = None; import streaming_core.distributed"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.stderr.endswith("the extra `dask`: pip install 'dask[complete]'\n")


def test_the_examples_on_the_scaling_page_print_what_they_say(capsys):
    page = (Path(__file__).parents[2] / "docs/scaling.md").read_text()
    code = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    exec(code, {})
    said = re.findall(r"print\(.*\)  # (.*)", code)
    assert said
    assert capsys.readouterr().out.splitlines() == said
