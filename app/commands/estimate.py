"""`steadymean estimate`."""

import math
from argparse import Namespace

from threadpoolctl import threadpool_limits

from app.commands.inputs import Inputs, picked_columns
from app.commands.output import print_facts, print_json, print_table
from app.readers.batch import Wanted
from streaming_core import Estimate, StreamingMean
from streaming_core.results import Status

COLUMNS_SHOWN = 100  # a table's worth; an embedding is better had as JSON
FIRST_COLUMNS = 10
STATUS_MEANS: dict[Status, str] = {
    "skipping": "most of the last rows were skipped",
    "shifted": "most of the last rows sit away from the mean",
    "overrun": "there are clearly more outliers than --epsilon allows for",
    "scale_mismatch": "the data contradicts --scale, so its own spread was used",
    "warming_up": "too few rows to see subtle outliers",
}


def run(arguments: Namespace) -> None:
    with threadpool_limits(1):  # BLAS threads would spin on the cores that reading needs
        _run(arguments)


def _run(arguments: Namespace) -> None:
    stream = StreamingMean(arguments.epsilon, arguments.scale)
    inputs, columns = Inputs(arguments), picked_columns(arguments)
    for batch in inputs.batches(Wanted(columns, picked=bool(columns))):
        if stream.dim not in (None, batch.rows.shape[1]):
            raise ValueError(f"--scale has {stream.dim} numbers for {batch.rows.shape[1]} columns")
        stream.update(batch.rows, None if stream.columns else batch.columns)
        if stream.skipped:
            inputs.find_skipped(batch)
    estimate = stream.estimate()
    notes = inputs.notes(estimate.skipped)
    if arguments.json:
        from app import schemas  # loads FastAPI

        print_json(bytes(schemas.estimate_reply(estimate).body), notes)
    elif estimate.mean is None or not estimate.count:
        raise ValueError("; ".join(["no row has a value", *map(": ".join, notes)]))
    else:
        _print_mean(estimate.mean.tolist(), estimate.columns)
        print_facts(_facts(estimate, notes))


def _print_mean(mean: list[float], columns: tuple[str, ...] | None) -> None:
    shown = mean if len(mean) <= COLUMNS_SHOWN else mean[:FIRST_COLUMNS]
    rows = [[columns[at] if columns else str(at + 1), _figure(x)] for at, x in enumerate(shown)]
    print_table([["column", "mean"], *rows])
    if len(shown) < len(mean):
        print(f"and {len(mean) - len(shown):,} more columns; --json gives them all")
    print()


def _figure(mean: float) -> str:
    return "no readings" if math.isnan(mean) else f"{mean:.8g}"


def _facts(estimate: Estimate, notes: list[tuple[str, str]]) -> list[tuple[str, str]]:
    bound, meaning = estimate.error_bound, STATUS_MEANS.get(estimate.status)
    return [
        ("rows", f"{estimate.count:,}"),
        *notes,
        ("outliers", f"{estimate.outlier_fraction:.1%} of rows discounted"),
        ("error bound", "too few rows for one" if bound is None else f"{bound:.3g} (95%)"),
        ("status", f"{estimate.status}: {meaning}" if meaning else estimate.status),
    ]
