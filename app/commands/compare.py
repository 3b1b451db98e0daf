"""`steadymean compare`."""

from argparse import Namespace
from typing import TYPE_CHECKING

import numpy as np

import streaming_core
from app.commands.fitting import Fitting
from app.commands.inputs import Inputs, wanted_by
from app.commands.output import figure, print_facts, print_json
from app.commands.summary import column_name, print_columns, shown_of
from app.readers.batch import Wanted
from app.readers.files import STANDARD_INPUT
from streaming_core.results import Comparison, Estimate

if TYPE_CHECKING:
    from streaming_core import StreamingMean

UNLIKELY = 0.01  # a p-value below this is called more than chance
SMALLEST_P = 1e-9  # further out, the tail's shape is not known well enough for a figure


def run(arguments: Namespace) -> None:
    if arguments.before == arguments.after == STANDARD_INPUT:
        raise ValueError("standard input can be only one of BEFORE and AFTER")
    inputs = Inputs(arguments, [arguments.before]), Inputs(arguments, [arguments.after])
    before = _fitted(inputs[0], wanted_by(arguments))
    after = _fitted(inputs[1], wanted_by(arguments, before.columns, before.dim))
    moved, estimates = streaming_core.compare(before, after), (before.estimate(), after.estimate())
    notes = [
        (f"{side}, {label}", text)
        for side, read in zip(("before", "after"), inputs, strict=True)
        for label, text in read.notes()
    ]
    if arguments.json:
        means = {"before": estimates[0].mean, "after": estimates[1].mean}
        print_json(vars(moved) | means, notes)
        return
    _print_shifts(moved, *estimates)
    print_facts([*_facts(moved, *estimates), *notes])


def _fitted(inputs: Inputs, wanted: Wanted) -> "StreamingMean":
    fitting = Fitting(inputs.arguments)
    for batch in inputs.batches(wanted):
        fitting.update(batch)
    fitting.check_has_rows(inputs)
    return fitting.streams[None]


def _print_shifts(moved: Comparison, before: Estimate, after: Estimate) -> None:
    assert before.mean is not None
    assert after.mean is not None
    order = np.argsort(-np.abs(moved.shifts), kind="stable")
    rows = [
        [
            column_name(moved.columns, at),
            figure(before.mean[at], 8),
            figure(after.mean[at], 8),
            figure(moved.shifts[at], 3),
        ]
        for at in order[: shown_of(len(order))].tolist()
    ]
    print_columns(["column", "before", "after", "shift in spreads"], rows, len(order))


def _facts(moved: Comparison, before: Estimate, after: Estimate) -> list[tuple[str, str]]:
    p_value = f"under {SMALLEST_P:g}" if moved.p_value < SMALLEST_P else f"{moved.p_value:.2g}"
    verdict = "more than chance explains" if moved.p_value < UNLIKELY else "chance may explain it"
    shares = before.outlier_fraction, after.outlier_fraction
    return [
        ("distance", f"{moved.distance:.4g}"),
        ("p-value", f"{p_value}: {verdict}, if the rows are independent"),
        ("rows", f"{before.count:,} before, {after.count:,} after"),
        ("outliers", "{:.1%} before, {:.1%} after".format(*shares)),
        ("status", f"{before.status} before, {after.status} after"),
    ]
