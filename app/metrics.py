"""The server's Prometheus metrics. No label holds a stream's name, so their number is bounded."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from app.schemas import Written
from app.streams.live import Streams
from app.streams.store import Store

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


class Metrics:
    def __init__(self, store: Store, streams: Streams) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Histogram(
            "steadymean_request_seconds",
            "Time to answer a request.",
            ["operation", "status"],
            buckets=SECONDS,
            registry=registry,
        )
        self._accepted = Counter("steadymean_rows_accepted", "Rows taken in.", registry=registry)
        self._skipped = Counter("steadymean_rows_skipped", "Rows left out.", registry=registry)
        for name, meaning, measure in (
            ("streams", "Streams stored.", lambda: store.stream_count),
            ("streams_loaded", "Streams in memory.", lambda: len(streams.loaded)),
            ("memory_bytes", "Memory held by loaded streams.", lambda: streams.loaded.nbytes),
            ("disk_bytes", "Size of the database and its log.", store.disk_bytes),
        ):
            Gauge(f"steadymean_{name}", meaning, registry=registry).set_function(measure)

    def count_rows(self, written: Written) -> None:
        self._accepted.inc(written.accepted)
        self._skipped.inc(written.skipped)
