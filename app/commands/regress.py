"""`steadymean regress`."""

from argparse import Namespace

import msgspec
import numpy as np

from app.commands.inputs import Inputs, picked_columns
from app.commands.output import print_facts, print_json, print_table
from app.readers.batch import Batch, Wanted, joined
from app.readers.errors import shown
from streaming_core import robust_regression
from streaming_core.arrays import Floats
from streaming_core.intake.names import listed


def run(arguments: Namespace) -> None:
    inputs, target = Inputs(arguments), arguments.target.strip()
    picked = picked_columns(arguments)
    columns = picked and (*(name for name in picked if name != target), target)
    table = joined(list(inputs.batches(Wanted(columns, picked=bool(columns)))))
    inputs.find_skipped(table)
    places = table.places or range(table.rows.shape[1])
    names = list(table.columns or (str(place + 1) for place in places))
    place = _place_of(target, names, table)
    target = names.pop(place)
    if not names:
        raise ValueError(f"there is no numeric column to predict {shown(target)} from")
    x, y = np.delete(table.rows, place, axis=1), table.rows[:, place]
    fit = robust_regression(x, y, arguments.epsilon, columns=names)
    coef, intercept = _least_squares(x, y)
    notes = inputs.notes(fit.skipped)
    if arguments.json:
        plain = {"coef": coef.tolist(), "intercept": intercept}
        result = {"target": target, **vars(fit), "least_squares": plain}
        print_json(msgspec.json.encode(result, enc_hook=lambda value: value.tolist()), notes)
        return
    terms = [("(intercept)", fit.intercept, intercept), *zip(names, fit.coef, coef, strict=True)]
    rows = [[name, f"{robust:.6g}", f"{plain:.6g}"] for name, robust, plain in terms]
    print_table([["term", "robust", "least squares"], *rows])
    print()
    print_facts(
        [
            ("target", target),
            ("rows", f"{fit.count:,}"),
            *notes,
            ("outliers", f"{fit.outlier_fraction:.1%} of rows left out as far from the fit"),
            ("noise", f"{fit.noise_scale:.4g} (standard deviation)"),
        ]
    )


def _place_of(target: str, names: list[str], table: Batch) -> int:
    if target in names:
        return names.index(target)
    if (folded := [name.casefold() for name in names]).count(target.casefold()) == 1:
        return folded.index(target.casefold())
    if target in table.left_out:
        raise ValueError(f"column {shown(target)} does not hold numbers")
    raise ValueError(f"missing column {shown(target)}; the numeric ones are {listed(names)}")


def _least_squares(x: Floats, y: Floats) -> tuple[Floats, float]:
    """On the complete rows, centred and scaled so that units cost no precision."""
    table = np.column_stack([x, y]).astype(np.float64, copy=False)
    table = table[np.isfinite(table).all(axis=1)]
    size = np.abs(table).max(axis=0).clip(np.finfo(np.float64).tiny)
    table /= size
    centre = table.mean(axis=0)
    table -= centre
    spread = np.abs(table[:, :-1]).max(axis=0).clip(np.finfo(np.float64).tiny)
    slopes = np.linalg.lstsq(table[:, :-1] / spread, table[:, -1])[0] / spread
    with np.errstate(over="ignore"):
        return slopes * size[-1] / size[:-1], float((centre[-1] - centre[:-1] @ slopes) * size[-1])
