"""`steadymean regress`."""

from argparse import Namespace
from dataclasses import replace

import numpy as np

from app.commands.inputs import Inputs, picked_columns
from app.commands.output import print_facts, print_json, print_table
from app.readers.batch import Batch, Wanted, joined
from app.readers.errors import shown
from streaming_core import robust_regression
from streaming_core.arrays import Floats
from streaming_core.intake.names import listed

ASK_FOR_IT = ", as text, dates and indexes are; if it holds numbers, name it in --columns"


def run(arguments: Namespace) -> None:
    inputs, target = Inputs(arguments, arguments.files), arguments.target.strip()
    picked = picked_columns(arguments)
    columns = picked and (*(name for name in picked if name != target), target)
    table = joined(list(inputs.batches(Wanted(columns, picked=bool(columns)))))
    if not picked:
        table = _without_blank_columns(table, target)
        inputs.left_out.update(dict.fromkeys(table.left_out))
    if where := table.first_missing:
        inputs.first_skipped = f"{inputs.file}, {where}"
    names = _names(table)
    place = _place_of(target, names, table)
    target = names.pop(place)
    if not names:
        hint = f"; {listed(table.left_out)} was left out{ASK_FOR_IT}" if table.left_out else ""
        raise ValueError(f"there is no numeric column to predict {shown(target)} from{hint}")
    x, y = np.delete(table.rows, place, axis=1), table.rows[:, place]
    fit = robust_regression(x, y, arguments.epsilon, columns=names)
    coef, intercept = _least_squares(x, y)
    inputs.skipped = fit.skipped
    notes = inputs.notes("a missing value")
    if arguments.json:
        plain = {"coef": coef.tolist(), "intercept": intercept}
        result = {"target": target, **vars(fit), "least_squares": plain}
        print_json(result, notes)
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


def _names(table: Batch) -> list[str]:
    places = table.places or range(table.rows.shape[1])
    return list(table.columns or (str(place + 1) for place in places))


def _without_blank_columns(table: Batch, target: str) -> Batch:
    """A fit needs whole rows, and a column with no reading would leave it none."""
    names, filled = _names(table), np.isfinite(table.rows).sum(axis=0)
    kept = [at for at, name in enumerate(names) if filled[at] or name == target]
    if len(kept) in (0, len(names)):
        return table
    columns = tuple(names[at] for at in kept)
    left_out = (*table.left_out, *(name for name in names if name not in columns))
    return replace(table, rows=table.rows[:, kept], columns=columns, left_out=left_out)


def _place_of(target: str, names: list[str], table: Batch) -> int:
    if target in names:
        return names.index(target)
    if (folded := [name.casefold() for name in names]).count(target.casefold()) == 1:
        return folded.index(target.casefold())
    if target in table.left_out:
        raise ValueError(f"column {shown(target)} was left out{ASK_FOR_IT}")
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
