"""`steadymean send`."""

import hashlib
import secrets
import signal
import zlib
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from urllib.parse import quote

import httpx

from app.commands.client import StreamClient, connect
from app.commands.grouping import Group, Grouping
from app.commands.inputs import Inputs, wanted_by
from app.commands.output import print_facts
from app.commands.upload import NAMING, Upload
from app.readers.errors import shown

STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
LONGEST_SUFFIX = 64  # characters: half of what the service allows a name by default
DIGEST_CHARACTERS = 32


def run(arguments: Namespace) -> None:
    if not arguments.stream:
        raise ValueError("--stream needs a name")
    resumed = arguments.resume
    if resumed is not None and resumed != _sealed(resumed.rpartition("-")[0], arguments):
        raise ValueError(
            f"--resume {shown(resumed)} is not the ID of a run to {shown(arguments.stream)} with "
            "these groups; copy the one that the stopped run printed. Nothing was sent"
        )
    inputs = Inputs(arguments, arguments.files)
    with connect(arguments.url) as http, _stops_as_interrupts():
        job = _Run(arguments, http)
        try:
            job.send(inputs)
        except (ValueError, OSError, KeyboardInterrupt) as error:
            if not any(upload.unsure or upload.batches for upload in job.uploads.values()):
                raise
            raise ValueError(
                f"{str(error) or 'interrupted'}. The service has confirmed {job.accepted:,} "
                f"rows; to send the rest, repeat the command with --resume {job.id}"
            ) from error
    totals = [("stream", f"{name} now has {up.count:,} rows") for name, up in job.uploads.items()]
    print_facts([("sent", f"{job.accepted:,} rows"), *inputs.notes(), *totals])


def stream_name(stream: str, group: Group) -> str:
    """A valid name that no other group has. Escapes are as in a URL, with : for %.

    >>> [stream_name("fleet", group) for group in (None, "web-1", "Zürich 2", "")]
    ['fleet', 'fleet.web-1', 'fleet.Z:C3:BCrich:202', 'fleet.::blank']
    """
    if group is None:
        return stream
    suffix = quote(group, safe="").replace("~", "%7E").replace("%", ":") or "::blank"
    if len(suffix) > LONGEST_SUFFIX:
        digest = hashlib.sha256(group.encode()).hexdigest()[:DIGEST_CHARACTERS]
        suffix = f"{suffix[: LONGEST_SUFFIX - DIGEST_CHARACTERS - 2]}::{digest}"
    return f"{stream}.{suffix}"


class _Run:
    """The uploads of one run, by their streams' names."""

    def __init__(self, arguments: Namespace, http: httpx.Client) -> None:
        self._arguments, self._http = arguments, http
        self.uploads: dict[str, Upload] = {}
        if arguments.group_by is None:
            only = self._upload(arguments.stream)
            self._wanted = wanted_by(arguments, only.columns, only.dim)
            # An .npy batch has no names to give to a stream that was made with settings alone.
            naming = only.exists and not only.columns
        else:  # any group's stream may turn out to be such a one
            self._wanted, naming = wanted_by(arguments), True
        self.id = arguments.resume or _sealed(NAMING * naming + secrets.token_hex(8), arguments)

    @property
    def accepted(self) -> int:
        return sum(upload.accepted for upload in self.uploads.values())

    def send(self, inputs: Inputs) -> None:
        grouping = Grouping()
        for batch in inputs.batches(self._wanted):
            for group, part in grouping.parts(batch).items():
                name = stream_name(self._arguments.stream, group)
                try:
                    self._upload(name).send(batch.rows[part], batch.columns, self.id)
                except ValueError as error:
                    raise ValueError(f"stream {name}: {error}") from error

    def _upload(self, name: str) -> Upload:
        if name not in self.uploads:
            self.uploads[name] = Upload(StreamClient(self._http, name), self._arguments.missing)
        return self.uploads[name]


@contextmanager
def _stops_as_interrupts() -> Iterator[None]:
    """So that a run which is told to stop says how to resume. Under nohup it goes on."""
    with ExitStack() as stack:
        for stop in STOPS:
            if signal.getsignal(stop) == signal.SIG_DFL:
                signal.signal(stop, signal.default_int_handler)
                stack.callback(signal.signal, stop, signal.SIG_DFL)
        yield


def _sealed(token: str, arguments: Namespace) -> str:
    """A run's ID. It ends in a checksum, as a mistyped one would send every row again."""
    sealed = " ".join(filter(None, [token, arguments.stream, arguments.group_by]))
    return f"{token}-{zlib.crc32(sealed.encode(errors='replace')):08x}"
