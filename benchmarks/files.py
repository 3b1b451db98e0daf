"""`steadymean estimate` on large files, and each reader against its floor or its best peer."""

import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pydantic
from threadpoolctl import threadpool_limits

from app import cli
from app.readers import read_body
from app.readers.batch import Wanted
from app.readers.files import read_files
from streaming_core import StreamingMean

DIM = 384
GIGABYTE_ROWS = 2**30 // (4 * DIM)
COMMAND = (sys.executable, "-m", "app")
# A process inherits the peak memory of the one that starts it, so a small one does the starting.
PEAK = (
    "import resource, subprocess, sys; "
    "subprocess.run(sys.argv[1:], check=True, capture_output=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
ENVIRONMENT = dict(os.environ)  # before the command, run in this process, adds to it
GROUPS = 100
PANDAS_GROUPS = "import pandas, sys; print(pandas.read_csv(sys.argv[1]).groupby('host').mean())"
PANDAS_SCRIPT = "import pandas, sys; print(pandas.read_csv(sys.argv[1]).mean(numeric_only=True))"
LONGER = 10  # times the rows, for a file on which starting up counts for little
PEAK_UNIT = 1 if sys.platform == "darwin" else 1024

Job = Callable[[], object]


class StockBody(pydantic.BaseModel):
    points: list[list[float]]


def compare(case: str, ours: Job, peer_name: str, peer: Job, turns: int = 2) -> str:
    """The best of a few turns each, taken in alternation."""
    best = [float("inf")] * 2
    for _ in range(turns):
        for index, job in enumerate((ours, peer)):
            started = time.perf_counter()
            job()
            best[index] = min(best[index], 1000 * (time.perf_counter() - started))
    return f"| {case} | {best[0]:,.0f} | {peer_name} | {best[1]:,.0f} | {best[0] / best[1]:.2f} |"


@threadpool_limits.wrap(1)  # the command sets this only where NumPy is not loaded yet
def estimate(path: Path) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        cli.main(["estimate", str(path)])


def read(path: Path) -> None:
    for _ in read_files([str(path)], Wanted()):
        pass


@threadpool_limits.wrap(1)
def in_memory(rows: Any) -> None:
    stream = StreamingMean()
    stream.update(rows)
    stream.estimate()


def pandas_mean(path: Path) -> object:
    return pd.read_csv(path).mean(numeric_only=True)


def whole_commands(case: str, path: Path, *options: str, script: str = PANDAS_SCRIPT) -> str:
    """From the start of Python to its exit."""
    run = partial(subprocess.run, check=True, capture_output=True, env=ENVIRONMENT)
    ours = partial(run, [*COMMAND, "estimate", path, *options])
    peer = partial(run, [sys.executable, "-c", script, path])
    size = f"{path.stat().st_size / 1e6:.0f} MB"
    return compare(f"the whole command, CSV {case}, {size}", ours, "a pandas script", peer)


def large_npy(path: Path, rng: np.random.Generator) -> Iterator[str]:
    rows = rng.random((GIGABYTE_ROWS, DIM), np.float32)
    np.save(path, rows)
    ours, floor = partial(estimate, path), partial(in_memory, rows)
    yield compare("estimate, 1 GB .npy", ours, "the library, rows in memory", floor)


def tables(folder: Path, rng: np.random.Generator) -> Iterator[str]:
    narrow = pl.DataFrame(rng.normal(20, 5, (500_000, 10)).round(5))
    gaps = narrow.select(pl.when(pl.Series(rng.random(len(narrow)) > 0.1)).then("column_3"))
    cases = {
        "500,000 x 10": narrow,
        "the same with text and blanks": narrow.with_columns(gaps, site=pl.lit("Bern, CH")),
        f"12,000 x {DIM}": pl.DataFrame(rng.standard_normal((12_000, DIM), np.float32)),
    }
    for case, frame in cases.items():
        frame.write_csv(path := folder / "table.csv")
        peer = partial(pandas_mean, path)
        yield compare(f"estimate, CSV {case}", partial(estimate, path), "pandas mean", peer)
        yield compare("its reading alone", partial(read, path), "pandas mean", peer, turns=1)
        yield whole_commands(case, path)
        pl.concat([frame] * LONGER).write_csv(path)
        yield whole_commands(f"{LONGER} times as long", path)
    hosts = pl.Series("host", [f"web-{at % GROUPS}" for at in range(len(narrow))])
    pl.concat([narrow.with_columns(hosts)] * LONGER).write_csv(path)
    yield whole_commands(f"in {GROUPS} groups", path, "--group-by=host", script=PANDAS_GROUPS)


def other_formats(folder: Path, rng: np.random.Generator) -> Iterator[str]:
    rows = rng.standard_normal((2000, DIM))
    body = json.dumps({"points": rows.tolist()}).encode()
    yield compare(
        f"JSON body, 2000 x {DIM}",
        partial(read_body, body, "application/json", None, None, max_dim=DIM, max_cells=rows.size),
        "FastAPI's way: json, then pydantic",
        lambda: np.array(StockBody.model_validate(json.loads(body)).points),
    )
    pl.DataFrame(rng.random((100_000, 10))).write_ndjson(lines := folder / "rows.jsonl")
    peers: dict[str, Job] = {
        "pandas": lambda: pd.read_json(lines, lines=True).to_numpy(),
        "Polars": lambda: pl.read_ndjson(lines).to_numpy(),
    }
    for name, peer in peers.items():
        yield compare("NDJSON objects, 100,000 x 10", partial(read, lines), name, peer)
    values = pa.array(rng.random(25_000 * DIM, np.float32))
    table = pa.table({"embedding": pa.FixedSizeListArray.from_arrays(values, DIM)})
    pq.write_table(table, parquet := folder / "rows.parquet", use_dictionary=False)
    case = f"embeddings, 25,000 x {DIM}"
    peer = partial(pq.read_table, parquet)
    yield compare(f"Parquet {case}", partial(read, parquet), "pyarrow's read_table", peer)
    with pa.ipc.new_stream(arrow := folder / "rows.arrows", table.schema) as writer:
        writer.write_table(table, max_chunksize=2000)
    yield compare(f"Arrow {case}", partial(read, arrow), "reading its bytes", arrow.read_bytes)


def main() -> None:
    rng = np.random.default_rng(0)
    print("| case | steadymean, ms | against | its ms | ratio |\n| --- | --: | --- | --: | --: |")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        large = folder / "large.npy"
        for lines in (large_npy(large, rng), tables(folder, rng), other_formats(folder, rng)):
            for line in lines:
                print(line, flush=True)
        peak = subprocess.check_output([sys.executable, "-c", PEAK, *COMMAND, "estimate", large])
    started = time.perf_counter()
    subprocess.run([*COMMAND, "--help"], check=True, capture_output=True)
    print(f"\n`--help` took {time.perf_counter() - started:.2f} s.", end=" ")
    print(f"`estimate` on 1 GB peaked at {int(peak) * PEAK_UNIT / 1e6:.0f} MB resident.")


if __name__ == "__main__":
    main()
