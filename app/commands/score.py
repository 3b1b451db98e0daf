"""`steadymean score`."""

import pickle
import sys
from argparse import Namespace
from tempfile import TemporaryFile

import numpy as np

from app.commands.fitting import Fitting
from app.commands.grouping import Group, Part
from app.commands.inputs import Inputs, wanted_by
from app.commands.output import csv_text, print_facts
from streaming_core.arrays import Floats, Integers


def run(arguments: Namespace) -> None:
    """Rows are judged once all are seen. They wait on disk, since a pipe cannot be read twice."""
    inputs, fitting = Inputs(arguments, arguments.files), Fitting(arguments)
    several, batches = len(arguments.files) > 1, 0
    with TemporaryFile() as waiting:
        for batch in inputs.batches(wanted_by(arguments)):
            parts = fitting.update(batch)
            pickle.dump((inputs.file, batch.numbers, batch.rows, parts), waiting, protocol=5)
            batches += 1
        fitting.check_has_rows(inputs)
        waiting.seek(0)
        print("line,weight,score" + ",file" * several)
        for _ in range(batches):
            file, lines, rows, parts = pickle.load(waiting)
            ending = f",{csv_text(file)}\n" if several else "\n"
            sys.stdout.write(_as_csv(lines, *_rated(fitting, rows, parts), ending))
    print_facts(inputs.notes(), sys.stderr)


def _rated(fitting: Fitting, rows: Floats, parts: dict[Group, Part]) -> tuple[Floats, Floats]:
    weights, scores = np.zeros(len(rows)), np.full(len(rows), np.nan)
    for group, part in parts.items():
        stream, own = fitting.streams[group], rows[part]
        scores[part], weights[part] = stream.scores(own), stream.weights(own)
    return weights, scores


def _as_csv(lines: Integers, weights: Floats, scores: Floats, ending: str) -> str:
    rated = zip(lines.tolist(), weights.tolist(), scores.tolist(), strict=True)
    return "".join(
        f"{line},{weight:g},{score:.4g}{ending}" if score == score else f"{line},0,{ending}"
        for line, weight, score in rated
    )
