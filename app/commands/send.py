"""`steadymean send`."""

import csv
import io
import secrets
import signal
import zlib
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from app.commands.client import RefusedError, StreamClient, connect
from app.commands.inputs import Inputs, picked_columns
from app.commands.output import print_facts
from app.readers.batch import Batch, Wanted
from app.readers.errors import shown
from streaming_core.arrays import Floats
from streaming_core.intake.names import positions
from streaming_core.intake.rows import Names

BATCH_BYTES = 2**22
NAMING = "n"  # starts the ID of a run whose first batch carries names, so --resume repeats that
STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
EXACT_CSV = "text/csv; header=present; decimal=point; delimiter=comma"


def run(arguments: Namespace) -> None:
    inputs = Inputs(arguments)
    resumed = arguments.resume
    if resumed is not None and resumed != _sealed(resumed.rpartition("-")[0], arguments.stream):
        raise ValueError(
            f"--resume {shown(resumed)} is not the ID of a run to {shown(arguments.stream)}; "
            "copy the one that the stopped run printed. Nothing was sent"
        )
    with connect(arguments.url, arguments.stream) as client, _stops_as_interrupts():
        upload = _Upload(client, arguments.stream, resumed)
        picked = picked_columns(arguments)
        wanted = Wanted(picked or upload.columns, upload.dim, picked=bool(picked))
        try:
            for batch in inputs.batches(wanted):
                upload.send(batch)
                if upload.skipped:
                    inputs.find_skipped(batch)
        except (ValueError, OSError, KeyboardInterrupt) as error:
            if not upload.unsure and not upload.batches:
                raise
            raise ValueError(
                f"{str(error) or 'interrupted'}. The service has confirmed {upload.accepted:,} "
                f"rows; to send the rest, repeat the command with --resume {upload.id}"
            ) from error
    total = f"{arguments.stream} now has {upload.count:,} rows"
    sent = ("sent", f"{upload.accepted:,} rows")
    print_facts([sent, *inputs.notes(upload.skipped), ("stream", total)])


@contextmanager
def _stops_as_interrupts() -> Iterator[None]:
    """So that a run which is told to stop says how to resume. Under nohup it goes on."""
    with ExitStack() as stack:
        for stop in STOPS:
            if signal.getsignal(stop) == signal.SIG_DFL:
                signal.signal(stop, signal.default_int_handler)
                stack.callback(signal.signal, stop, signal.SIG_DFL)
        yield


def _sealed(token: str, stream: str) -> str:
    """A run's ID. It ends in a checksum, as a mistyped one would send every row again."""
    return f"{token}-{zlib.crc32(f'{token} {stream}'.encode(errors='replace')):08x}"


class _Upload:
    """One run's batches. Each has the run's ID and its own number as its Idempotency-Key."""

    def __init__(self, client: StreamClient, stream: str, resumed: str | None) -> None:
        self.client = client
        self.batches = self.accepted = self.skipped = self.count = 0
        self.unsure = False  # a batch went out and was neither confirmed nor refused
        self.exists, self.columns, self.dim = self._look_up()
        # An .npy batch has no names to give to a stream that was made with settings alone.
        naming = self.exists and not self.columns
        self.id = resumed or _sealed(NAMING * naming + secrets.token_hex(8), stream)

    def _look_up(self) -> tuple[bool, Names, int | None]:
        try:
            found = self.client.request("GET")
        except RefusedError as error:
            if error.status != 404:
                raise
            return False, None, None
        return True, tuple(found["settings"]["columns"] or ()) or None, found["dimension"]

    def _create(self, columns: Names) -> None:
        try:
            self.client.request("PUT", json={"columns": columns})
        except RefusedError as error:
            if error.status != 409:  # another sender was first, with settings of its own
                raise
        self.exists, self.columns, self.dim = self._look_up()

    def send(self, batch: Batch) -> None:
        if not self.exists:
            self._create(batch.columns)
        rows = batch.rows
        if batch.columns and self.columns and batch.columns != self.columns:
            rows = rows[:, positions(batch.columns, self.columns)]
        for part in _parts(rows):
            naming = self.id.startswith(NAMING) and not self.batches
            self._post(*_encoded(part, (self.columns or batch.columns) if naming else None))

    def _post(self, content: bytes, content_type: str) -> None:
        headers = {"Content-Type": content_type, "Idempotency-Key": f"{self.id}-{self.batches}"}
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
        self.skipped += reply["skipped"]


def _parts(rows: Floats) -> Iterator[Floats]:
    step = max(1, BATCH_BYTES // rows[0].nbytes)
    return (rows[start : start + step] for start in range(0, len(rows), step))


def _encoded(rows: Floats, columns: Names) -> tuple[bytes, str]:
    if columns:
        csv.writer(text := io.StringIO()).writerows([columns, *rows.tolist()])
        return text.getvalue().encode(), EXACT_CSV
    np.save(file := io.BytesIO(), rows)
    return file.getvalue(), "application/x-npy"
