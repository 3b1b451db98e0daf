"""`steadymean estimate` on large files of real rows, against the script that one would write."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import best_times, figure, print_table
from benchmarks.tables import real_tables
from streaming_core.arrays import Floats

COMMAND = (sys.executable, "-m", "app")
# A process inherits the peak memory of the one that starts it, so a small one does the starting.
PEAK = (
    "import resource, subprocess, sys; "
    "subprocess.run(sys.argv[1:], check=True, capture_output=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
PEAK_UNIT = 1 if sys.platform == "darwin" else 1024
SCRIPTS = {
    ".csv": "import pandas, sys; print(pandas.read_csv(sys.argv[1]).mean(numeric_only=True))",
    ".jsonl": "import pandas, sys; print(pandas.read_json(sys.argv[1], lines=True).mean())",
    ".parquet": "import pandas, sys; print(pandas.read_parquet(sys.argv[1]).mean())",
    ".npy": "import numpy, sys; print(numpy.load(sys.argv[1]).mean(axis=0, dtype=float))",
}
BY_HOST = "import pandas, sys; print(pandas.read_csv(sys.argv[1]).groupby('host').mean())"
SHORT, LONG, WIDE, GROUPS = 500_000, 5_000_000, 100_000, 100
run = partial(subprocess.run, check=True, capture_output=True)


def compare(case: str, path: Path, *options: str, script: str | None = None) -> list[str]:
    """From the start of Python to its exit."""
    ours, theirs = best_times(
        partial(run, [*COMMAND, "estimate", path, *options]),
        partial(run, [sys.executable, "-c", script or SCRIPTS[path.suffix], path]),
        turns=2,
    )
    size = figure(path.stat().st_size / 1e6)
    return [case, size, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}x"]


def narrow_files(folder: Path, table: Floats) -> Iterator[list[str]]:
    rng, csv, dim = np.random.default_rng(0), folder / "rows.csv", table.shape[1]
    frame = pl.DataFrame(rng.choice(table, LONG))
    for count in SHORT, LONG:
        frame.head(count).write_csv(csv)
        yield compare(f"CSV, {count:,} x {dim}", csv)
    hosts = pl.Series("host", [f"web-{at}" for at in range(GROUPS)])
    frame.with_columns(hosts.gather(np.arange(LONG) % GROUPS)).write_csv(csv)
    yield compare(f"the same in {GROUPS} groups", csv, "--group-by=host", script=BY_HOST)
    frame.head(SHORT).write_ndjson(lines := folder / "rows.jsonl")
    yield compare(f"NDJSON, {SHORT:,} x {dim}", lines)


def wide_files(folder: Path, table: Floats) -> Iterator[list[str]]:
    rng, table, dim = np.random.default_rng(0), table.astype(np.float32), table.shape[1]
    frame = pl.DataFrame(rng.choice(table, WIDE))
    frame.write_csv(csv := folder / "rows.csv")
    yield compare(f"CSV, {WIDE:,} x {dim}", csv)
    frame.write_parquet(parquet := folder / "rows.parquet")
    yield compare(f"Parquet, {WIDE:,} x {dim}", parquet)
    np.save(array := folder / "rows.npy", rows := rng.choice(table, 2**30 // table[0].nbytes))
    yield compare(f".npy, {len(rows):,} x {dim}", array)


def main() -> None:
    tables = real_tables()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lines = [
            *narrow_files(folder, tables["RAND health"]),
            *wide_files(folder, tables["photo patches"]),
        ]
        peak = run([sys.executable, "-c", PEAK, *COMMAND, "estimate", folder / "rows.npy"]).stdout
    print_table(["file", "MB", "steadymean, s", "script, s", "ratio"], lines)
    print(f"\n`--help` took {best_times(partial(run, [*COMMAND, '--help']))[0]:.2f} s.", end=" ")
    print(f"`estimate` on the .npy peaked at {int(peak) * PEAK_UNIT / 1e6:.0f} MB resident.")


if __name__ == "__main__":
    main()
