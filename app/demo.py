"""`steadymean demo`: a throwaway service, a stream under attack, and three rival estimates."""

import io
import math
import queue
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import httpx
import numpy as np

from app.errors import StartupError
from app.openapi import NPY
from app.server import listen, make_server
from app.settings import Settings
from app.warmup import warm_up
from streaming_core.arrays import Floats

STREAM = "/v1/streams/demo"
COLUMNS = 256  # the median's error grows with the root of this
TICK = 1.0  # seconds between batches
BATCH_ROWS = 2000
CLEAN_BATCHES = 3
FORGED_SHARE = 0.1  # the default epsilon: the stream needs no tuning
FORGERS = 2
PUSH = 1.5  # deviations a column, once in common and once in a direction of each forger's own

REACH, BINS = 16.0, 2048  # histograms well past every median, in bins of 1/64 of a deviation
LINE = "{:>9}  {:>7}  {:>10}  {:>17}  {:>10}  {:>10}"
HEADER = LINE.format(
    "rows", "forged", "plain mean", "coordinate median", "steadymean", "discounted"
)
LINES_A_PAGE = 20  # then the address and the header are repeated, before they scroll away
PATIENCE = 60  # seconds for a reply, on a busy machine
STOPS = [stop for stop in signal.Signals if stop.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class Source:
    """Gaussian rows about `truth`, some of which can be swapped for a forger's."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self.truth = self._random.uniform(-5, 5, COLUMNS)
        shared = self._random.normal(size=COLUMNS)
        self._pushes = PUSH * (shared + self._random.normal(size=(FORGERS, COLUMNS)))
        self.forged = 0

    def batch(self, attacked: bool) -> Floats:
        rows = self._random.normal(self.truth, size=(BATCH_ROWS, COLUMNS))
        if attacked:
            forged = round(FORGED_SHARE * BATCH_ROWS)
            chosen = self._random.choice(BATCH_ROWS, forged, replace=False)
            rows[chosen] += self._random.choice(self._pushes, forged)
            self.forged += forged
        return rows.astype(np.float32)


class Rivals:
    """The plain mean and the coordinate median of all rows, from a sum and a histogram a column."""

    def __init__(self) -> None:
        self.rows = 0
        self._sum = np.zeros(COLUMNS)
        self._counts = np.zeros((COLUMNS, BINS), np.int64)

    def update(self, rows: Floats) -> None:
        self.rows += len(rows)
        self._sum += rows.sum(axis=0, dtype=np.float64)
        bins = np.clip((rows + REACH) * (BINS / (2 * REACH)), 0, BINS - 1).astype(np.intp)
        np.add.at(self._counts, (np.arange(COLUMNS), bins), 1)

    def mean(self) -> Floats:
        return self._sum / self.rows

    def median(self) -> Floats:
        upper_edges = np.linspace(-REACH, REACH, BINS + 1)[1:]
        below = self._counts.cumsum(axis=1)
        return np.array([np.interp(self.rows / 2, column, upper_edges) for column in below])


@contextmanager
def _stop_requests() -> Iterator[queue.SimpleQueue[int]]:
    """Queue the signals that ask for a stop, so that none can cut the clean-up short."""
    requests: queue.SimpleQueue[int] = queue.SimpleQueue()
    before = {stop: signal.signal(stop, lambda number, _: requests.put(number)) for stop in STOPS}
    try:
        yield requests
    finally:
        for stop, handler in before.items():
            signal.signal(stop, handler)


def _ticks(seconds: float, stops: queue.SimpleQueue[int]) -> Iterator[int]:
    """0, 1, 2, ... a TICK apart, until the time is up or a stop is asked for."""
    end = time.monotonic() + seconds
    for tick in count():
        due = min(time.monotonic() + TICK, end)
        yield tick
        with suppress(queue.Empty):
            stops.get(timeout=max(due - time.monotonic(), 0))
            return
        if due == end or time.monotonic() >= end:
            return


@contextmanager
def _temporary_service(port: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="steadymean-demo-") as folder:
        # Unlike Settings(), this reads no STEADYMEAN_* variable.
        settings = Settings.model_construct(data_dir=Path(folder))
        with listen(settings.host, port) as listener:
            server = make_server(settings)
            thread = threading.Thread(target=server.run, args=[[listener]])
            thread.start()
            try:
                yield f"http://{settings.host}:{listener.getsockname()[1]}"
            finally:
                server.should_exit = True
                thread.join()


def _advance(http: httpx.Client, source: Source, rivals: Rivals, attacked: bool) -> str:
    """Send one batch, and return its line of the table."""
    rows = source.batch(attacked)
    rivals.update(rows)
    np.save(body := io.BytesIO(), rows)
    sent = http.post(f"{STREAM}/points", content=body.getvalue(), headers={"Content-Type": NPY})
    sent.raise_for_status()
    estimate = http.get(f"{STREAM}/estimate").raise_for_status().json()
    means = rivals.mean(), rivals.median(), estimate["mean"]
    return LINE.format(
        f"{rivals.rows:,}",
        f"{source.forged / rivals.rows:.1%}",
        *(f"{math.dist(mean, source.truth):.3f}" for mean in means),
        f"{estimate['outlier_fraction']:.1%}",
    )


def _perform(http: httpx.Client, ticks: Iterator[int]) -> None:
    names = [f"sensor_{column:03}" for column in range(COLUMNS)]
    http.put(STREAM, json={"columns": names}).raise_for_status()
    source, rivals = Source(seed=0), Rivals()
    print(f"Streaming rows of {COLUMNS} numbers, each with deviation 1, to a temporary service.")
    print("The table shows how far each estimate is from the true mean.")
    for tick in ticks:
        if tick % LINES_A_PAGE == 0:
            print(f"\nDashboard: {http.base_url.join('/')}  (Ctrl-C stops)\n\n{HEADER}")
        if tick == CLEAN_BATCHES:
            attack = f" the attack begins: {FORGED_SHARE:.0%} of new rows are forged "
            print(attack.center(len(HEADER), "-"))
        print(_advance(http, source, rivals, attacked=tick >= CLEAN_BATCHES), flush=True)


def run(port: int | None, seconds: float | None) -> None:
    """With no port, take a free one. With no seconds, run until a signal asks for a stop."""
    if port is not None and not 0 <= port <= 65535:
        raise ValueError("--port must be from 0 to 65535")
    if seconds is not None and not seconds > 0:
        raise ValueError("--seconds must be more than 0")
    warm_up()
    try:
        with (
            _stop_requests() as stops,
            _temporary_service(port or 0) as url,
            httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False) as http,
        ):
            _perform(http, _ticks(seconds or math.inf, stops))
    except (StartupError, httpx.HTTPError) as error:
        raise OSError(f"the demo cannot go on: {error}") from error
    print("\nStopped. The temporary storage is removed.")
