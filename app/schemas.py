"""The JSON that the API takes and gives. The command prints it too, so this loads no FastAPI."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from app.readers.batch import Batch, Unreadable
from app.streams.schedule import DURATION, MOST_KEPT, USUALLY_KEPT
from streaming_core import results
from streaming_core.intake.missing import without_marks
from streaming_core.intake.rows import Names
from streaming_core.results import FilterSummary, Status
from streaming_core.settings import MOST_MISSING

NAMES_SHOWN, CHARACTERS_SHOWN = 20, 60  # keep a reply short, whatever the header holds

Positive = Annotated[float, Meta(gt=0)]
Seconds = Annotated[float, Meta(description="Unix time, in seconds")]
Start = Annotated[int | None, Meta(description="Unix time at which its periods begin")]
End = Annotated[int | None, Meta(description="Unix time at which its periods end")]
Dead = Annotated[
    list[str] | None, Meta(description=f"The first {NAMES_SHOWN} whose readings have stopped")
]

_ENCODER = msgspec.json.Encoder(enc_hook=lambda numpy_value: numpy_value.tolist())


def encoded(content: Any) -> bytes:
    """As JSON: NumPy arrays become lists, and numbers that are not finite become null."""
    return _ENCODER.encode(content)


def label(names: Names, index: int) -> str:
    """A column as a person would call it."""
    return names[index] if names else f"column {index + 1}"


def labels(names: Names, places: tuple[int, ...]) -> list[str] | None:
    return [label(names, index) for index in places[:NAMES_SHOWN]] or None


def notes(batch: Batch, missing: tuple[float, ...], skipping: bool) -> dict[str, Any]:
    """What a reply says of the parts of a batch that were not used. `skipping` costs a scan."""
    if skipping:
        batch = replace(batch, rows=without_marks(batch.rows, missing))
    return {
        "left_out": [name[:CHARACTERS_SHOWN] for name in batch.left_out[:NAMES_SHOWN]] or None,
        "first_skipped": batch.first_skipped if skipping else None,
        "unreadable": batch.unreadable,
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
    missing: Annotated[
        list[float], Meta(max_length=MOST_MISSING, description="Values that mean no reading")
    ] = []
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
    unreadable: Unreadable | None = None
    dead_columns: Dead = None


class Estimate(Struct, omit_defaults=True):
    """The robust mean, and how far to trust it."""

    mean: list[float | None] | None
    count: int
    skipped: int
    outlier_fraction: float
    error_bound: float | None
    status: Status
    recent_outlier_fraction: float
    gaussian: bool
    dead_columns: Dead = None
    columns: tuple[str, ...] | None = None
    start: Start = None
    end: End = None


def estimate_of(estimate: results.Estimate, **replaced: Any) -> Estimate:
    """Both the service's reply and what `steadymean estimate --json` prints."""
    fields = {name: getattr(estimate, name, None) for name in Estimate.__struct_fields__}
    fields["dead_columns"] = labels(estimate.columns, estimate.dead_columns)
    return Estimate(**fields | replaced)  # type: ignore[arg-type]


class Periods(Struct):
    """Periods in order of time. While `next` is not null, pass it as `after` for more."""

    periods: list[Estimate]
    next: int | None
    columns: tuple[str, ...] | None


class Scores(Struct, omit_defaults=True):
    """One of each for every row. A row with no value has score null and weight 0."""

    scores: list[float | None]
    weights: list[float]
    left_out: list[str] | None = None
    first_skipped: str | None = None
    unreadable: Unreadable | None = None


class Column(Struct):
    """A number that is not known, or not finite, is null."""

    index: int
    name: str | None
    mean: float | None
    plain_mean: Annotated[float | None, Meta(description="Of all readings, outliers included")]
    gap: Annotated[float | None, Meta(description="`plain_mean` less `mean`, over `spread`")]
    spread: Annotated[float | None, Meta(description="The kept cells' deviation")]
    standard_error: float | None
    count: Annotated[int, Meta(description="The kept cells' number")]
    missing: Annotated[float | None, Meta(description="The share of rows with no reading")]
    dead: bool


class Columns(Struct, omit_defaults=True):
    """While `next` is not null, pass it as `offset` for more. `total` counts those that match."""

    columns: list[Column]
    next: int | None
    total: int
    start: Start = None
    end: End = None


class Sign(Struct):
    """A column that sets a group apart: the group's mean and deviation, and the others' mean."""

    index: int
    name: str | None
    value: float | None
    spread: float | None
    usual: float | None


class Finding(Struct):
    """A group that was left out, or for the kind `mode`, that stands apart but was counted in."""

    text: str
    advice: Annotated[str | None, Meta(description="The setting that would change the outcome")]
    kind: Literal["rows", "code", "mode"]
    share: float
    columns: list[Sign]
    more_columns: int
    first_row: Annotated[int, Meta(description="From 0, among the rows that were not skipped")]
    last_row: int
    arriving: bool
    shift: Annotated[float | None, Meta(description="How far it would move the mean, or does")]


class Findings(Struct, omit_defaults=True):
    """The weightiest first, among `count` rows."""

    findings: list[Finding]
    count: int
    start: Start = None
    end: End = None


class Side(Struct, omit_defaults=True):
    """The rows on one side of a comparison."""

    stream: str
    count: int
    start: Start = None
    end: End = None


class Change(Struct):
    """How the robust mean moved from `before` to `after`."""

    distance: Annotated[float | None, Meta(description="Euclidean, in the data's own units")]
    p_value: Annotated[float | None, Meta(description="The chance of so large a move")]
    shifts: Annotated[list[float | None], Meta(description="Each column's, in its deviations")]
    columns: tuple[str, ...] | None
    before: Side
    after: Side


class Difference(Struct):
    """One column's plain and robust means; `gap` is plain less robust, over `spread`."""

    index: int
    name: str | None
    robust: float | None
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
    recent_outlier_fraction: float
    error_bound: float | None
    dead_columns: Dead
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
