"""The estimators of one run: one for all rows, or one for each group."""

from argparse import Namespace
from typing import TYPE_CHECKING

import streaming_core
from app.commands.grouping import Group, Grouping, Part
from app.commands.inputs import Inputs
from app.readers.batch import Batch
from streaming_core.settings import check_settings

if TYPE_CHECKING:
    from streaming_core import StreamingMean

MOST_BYTES = 2**31  # that the groups' estimators may hold together


class Fitting:
    """The estimator is loaded at the first batch, so that reading goes on meanwhile."""

    def __init__(self, arguments: Namespace) -> None:
        scale = arguments.scale
        scale = scale[0] if scale and len(scale) == 1 else scale
        self._settings = check_settings(arguments.epsilon, scale, None, 0)
        self._grouping = Grouping()
        self._bytes: dict[Group, int] = {}
        self._held = 0
        self.streams: dict[Group, StreamingMean] = {}

    def update(self, batch: Batch) -> dict[Group, Part]:
        """Take in a batch, and say which of its rows went where."""
        parts = self._grouping.parts(batch)
        for group, part in parts.items():
            if group not in self.streams:
                self.streams[group] = self._new_stream(batch.rows.shape[1])
            stream = self.streams[group]
            stream.update(batch.rows[part], None if stream.columns else batch.columns)
            if group is not None:
                self._charge(group, stream.nbytes)
        return parts

    def check_has_rows(self, inputs: Inputs) -> None:
        if not any(stream.count for stream in self.streams.values()):
            raise ValueError("; ".join(["no row has a value", *map(": ".join, inputs.notes())]))

    def _new_stream(self, dim: int) -> "StreamingMean":
        stream = streaming_core.StreamingMean(self._settings.epsilon, self._settings.scale)
        if stream.dim not in (None, dim):
            raise ValueError(f"--scale has {stream.dim} numbers for {dim} columns")
        return stream

    def _charge(self, group: Group, nbytes: int) -> None:
        self._held += nbytes - self._bytes.get(group, 0)
        self._bytes[group] = nbytes
        if self._held > MOST_BYTES:
            raise ValueError(
                f"{len(self.streams):,} groups need more than the limit of {MOST_BYTES / 2**30:g} "
                "GiB; use fewer --columns, or split the file"
            )
