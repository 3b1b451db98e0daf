"""One stream's estimate as Prometheus metrics."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from app import openapi
from app.routes import statuses
from app.routes.queries import Last, StrictRoute, read_window
from app.streams.store import Entry
from app.streams.stream import Stream
from app.streams.windows import Window
from streaming_core.results import Estimate, Status

router = APIRouter(prefix="/v1/streams/{name}", tags=["estimates"], route_class=StrictRoute)


@dataclass
class _Gauges(Collector):
    """A number that is not known has no sample, so that a chart shows a gap."""

    entry: Entry
    estimate: Estimate

    def collect(self) -> Iterator[GaugeMetricFamily]:
        estimate, stream = self.estimate, self.entry.name
        means = [] if estimate.mean is None else estimate.mean.tolist()
        family = self._family("mean", "The robust mean of a column.", "column")
        for index, mean in enumerate(means):
            if not math.isnan(mean):
                column = estimate.columns[index] if estimate.columns else str(index)
                family.add_metric([stream, column], mean)
        yield family
        family = self._family("status", "1 for the present status, 0 for the others.", "status")
        for status in get_args(Status):
            family.add_metric([stream, status], status == estimate.status)
        yield family
        for name, meaning, value in (
            (
                "outlier_fraction",
                "The share of rows that was discounted.",
                estimate.outlier_fraction,
            ),
            (
                "recent_outlier_fraction",
                "The same share, of the newest rows.",
                estimate.recent_outlier_fraction,
            ),
            ("dead_columns", "Columns whose readings have stopped.", len(estimate.dead_columns)),
            ("error_bound", "The 95% radius around the mean.", estimate.error_bound),
            ("rows", "Rows taken in.", estimate.count),
            ("rows_skipped", "Rows left out.", estimate.skipped),
            ("updated_seconds", "Unix time of the last write.", self.entry.updated),
        ):
            family = self._family(name, meaning)
            if value is not None:
                family.add_metric([stream], value)
            yield family

    @staticmethod
    def _family(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(f"steadymean_stream_{name}", meaning, labels=["stream", *labels])


@router.get(
    "/metrics", responses=statuses.replies({"text/plain": openapi.TEXT}, statuses.ANY_WINDOW)
)
async def stream_metrics(name: str, request: Request, last: Last = None) -> Response:
    """The stream's means, outlier share and status, in Prometheus's text format."""

    def view(stream: Stream, window: Window | None) -> Response:
        gauges = _Gauges(stream.entry, (window or stream).estimator.estimate())
        return Response(generate_latest(gauges), media_type=CONTENT_TYPE_LATEST)

    return await read_window(request, name, last, view)
