"""The JSON that the API takes and gives."""

from typing import Annotated, Any, Literal

import msgspec
from fastapi import Response
from msgspec import UNSET, Meta, Struct, UnsetType

from app.readers import Batch
from app.streams.schedule import DURATION, MOST_KEPT, USUALLY_KEPT
from streaming_core import results
from streaming_core.results import FilterSummary, Status

NAMES_SHOWN, CHARACTERS_SHOWN = 20, 60  # keep a reply short, whatever the header holds

Positive = Annotated[float, Meta(gt=0)]
Seconds = Annotated[float, Meta(description="Unix time, in seconds")]

_ENCODER = msgspec.json.Encoder(enc_hook=lambda numpy_value: numpy_value.tolist())


def json_reply(content: Any, status: int = 200) -> Response:
    """NumPy arrays become lists, and numbers that are not finite become null."""
    return Response(_ENCODER.encode(content), status, media_type="application/json")


def notes(batch: Batch, skipping: bool) -> dict[str, Any]:
    """The `left_out` and `first_skipped` of a reply; finding the second takes a scan."""
    left_out = [name[:CHARACTERS_SHOWN] for name in batch.left_out[:NAMES_SHOWN]]
    return {
        "left_out": left_out or None,
        "first_skipped": batch.first_skipped if skipping else None,
    }


class Error(Struct):
    detail: str


class Health(Struct):
    status: Literal["ok"]


class StreamSettings(Struct, forbid_unknown_fields=True):
    """How a stream estimates. Every field may be left out."""

    epsilon: Annotated[
        float, Meta(gt=0, lt=0.5, description="The largest share of outliers to guard against")
    ] = 0.1
    scale: Annotated[
        Positive | Annotated[list[Positive], Meta(min_length=1)] | None,
        Meta(description="The inliers' deviation, one number or one a column; null learns it"),
    ] = None
    half_life: Annotated[
        Annotated[float, Meta(ge=1, le=2**53)] | None,
        Meta(description="Rows after which a row counts half; null never forgets"),
    ] = None
    seed: Annotated[
        Annotated[int, Meta(ge=0, le=2**63 - 1)] | UnsetType | None,
        Meta(description="Secret and random unless it is given. Replies leave it out"),
    ] = UNSET
    columns: Annotated[
        Annotated[list[str], Meta(min_length=1)] | None,
        Meta(description="The columns to use; null lets the first batch fix them"),
    ] = None
    period: Annotated[
        Annotated[str, Meta(extra_json_schema={"pattern": DURATION}, examples=["1h"])] | None,
        Meta(description="Keeps the stream by periods of this length as well"),
    ] = None
    periods_kept: Annotated[
        Annotated[int, Meta(ge=1, le=MOST_KEPT)] | None,
        Meta(description=f"How many periods to keep, the newest; null keeps {USUALLY_KEPT}"),
    ] = None


class Summary(Struct):
    name: str
    dimension: int | None
    count: int
    skipped: int
    created: Seconds
    updated: Seconds


class Page(Struct):
    """Streams in order of name. While `next` is not null, pass it as `after` for more."""

    streams: list[Summary]
    next: str | None
    total: int


class Description(Summary):
    settings: StreamSettings
    memory_bytes: int
    rounds: int
    filters: tuple[FilterSummary, ...]
    set_aside: Annotated[int, Meta(description="How many directions are set aside")]


class Written(Struct, omit_defaults=True):
    """The rows that a write added and skipped, and the stream's count after it."""

    accepted: int
    skipped: int
    count: int
    left_out: list[str] | None = None
    first_skipped: str | None = None


class Estimate(Struct, omit_defaults=True):
    """The robust mean, and how far to trust it."""

    mean: list[float] | None
    count: int
    skipped: int
    outlier_fraction: float
    error_bound: float | None
    status: Status
    columns: tuple[str, ...] | None = None
    start: Annotated[int | None, Meta(description="Unix time at which its periods begin")] = None
    end: Annotated[int | None, Meta(description="Unix time at which its periods end")] = None


def estimate_of(estimate: results.Estimate, **replaced: Any) -> Estimate:
    fields = {name: getattr(estimate, name, None) for name in Estimate.__struct_fields__}
    return Estimate(**fields | replaced)  # type: ignore[arg-type]


def estimate_reply(estimate: results.Estimate, **times: int) -> Response:
    """Both the service's reply and what `steadymean estimate --json` prints."""
    return json_reply(estimate_of(estimate, **times))


class Periods(Struct):
    """Periods in order of time. While `next` is not null, pass it as `after` for more."""

    periods: list[Estimate]
    next: int | None
    columns: tuple[str, ...] | None


class Scores(Struct, omit_defaults=True):
    """One of each for every row. A row with a missing value has score null and weight 0."""

    scores: list[float | None]
    weights: list[float]
    left_out: list[str] | None = None
    first_skipped: str | None = None


class Difference(Struct):
    """One column's plain and robust means; `gap` is plain less robust, over `spread`."""

    index: int
    name: str | None
    robust: float
    plain: float | None
    spread: float | None
    gap: float | None


class Insight(Struct):
    """What a dashboard needs, in a size that does not depend on the dimension."""

    status: Status
    dimension: int | None
    count: int
    skipped: int
    outlier_fraction: float
    error_bound: float | None
    updated: Seconds
    differences: Annotated[list[Difference], Meta(description="The largest gap first")]
    points: Annotated[
        list[tuple[float | None, float | None]],
        Meta(description="Sampled rows along the two most suspect directions, in deviations"),
    ]
    weights: Annotated[list[float], Meta(description="The weight of each point")]


class HistoryPoint(Struct):
    time: Seconds
    count: int
    error_bound: float | None
    outlier_fraction: float


class History(Struct):
    """The stream's whole life, thinned. The last point is its present state."""

    points: list[HistoryPoint]
