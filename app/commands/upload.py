"""One run's rows for one stream of a service, each counted once however often it is sent."""

import csv
import io
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from app.commands.client import RefusedError, StreamClient
from streaming_core.arrays import Floats
from streaming_core.intake.names import positions
from streaming_core.intake.rows import Names

BATCH_BYTES = 2**22
NAMING = "n"  # starts the ID of a run whose first batch carries names, so --resume repeats that
EXACT_CSV = "text/csv; header=present; decimal=point; delimiter=comma"


class Upload:
    """Each batch has the run's ID and its own number as its Idempotency-Key."""

    def __init__(self, client: StreamClient, missing: Sequence[float]) -> None:
        self.client, self.missing = client, missing
        self.batches = self.accepted = self.count = 0
        self.unsure = False  # a batch went out and was neither confirmed nor refused
        self.exists, self.columns, self.dim = self._look_up()

    def _look_up(self) -> tuple[bool, Names, int | None]:
        try:
            found = self.client.request("GET")
        except RefusedError as error:
            if error.status != 404:
                raise
            return False, None, None
        return True, tuple(found["settings"]["columns"] or ()) or None, found["dimension"]

    def _create(self, columns: Names) -> None:
        marks = {"missing": self.missing} if self.missing else {}
        try:
            self.client.request("PUT", json={"columns": columns, **marks})
        except RefusedError as error:
            if error.status != 409:  # another sender was first, with settings of its own
                raise
        self.exists, self.columns, self.dim = self._look_up()

    def send(self, rows: Floats, columns: Names, run: str) -> None:
        if not self.exists:
            self._create(columns)
        if columns and self.columns and columns != self.columns:
            rows = rows[:, positions(columns, self.columns)]
        for part in _parts(rows):
            naming = run.startswith(NAMING) and not self.batches
            self._post(*_encoded(part, (self.columns or columns) if naming else None), run)

    def _post(self, content: bytes, content_type: str, run: str) -> None:
        headers = {"Content-Type": content_type, "Idempotency-Key": f"{run}-{self.batches}"}
        self.unsure = True
        try:
            reply: dict[str, Any] = self.client.request(
                "POST", "/points", content=content, headers=headers
            )
        except RefusedError as error:
            self.unsure = error.status >= 500
            raise
        self.batches, self.count, self.unsure = self.batches + 1, reply["count"], False
        self.accepted += reply["accepted"]


def _parts(rows: Floats) -> Iterator[Floats]:
    step = max(1, BATCH_BYTES // rows[0].nbytes)
    return (rows[start : start + step] for start in range(0, len(rows), step))


def _encoded(rows: Floats, columns: Names) -> tuple[bytes, str]:
    if columns:
        csv.writer(text := io.StringIO()).writerows([columns, *rows.tolist()])
        return text.getvalue().encode(), EXACT_CSV
    np.save(file := io.BytesIO(), rows)
    return file.getvalue(), "application/x-npy"
