"""An estimate, as a table and a few facts."""

import math
from collections.abc import Sequence

from app.commands.output import figure, print_table
from streaming_core.intake.names import listed
from streaming_core.intake.rows import Names
from streaming_core.results import Estimate, Status

COLUMNS_SHOWN = 100  # a table's worth; an embedding is better had as JSON
FIRST_COLUMNS = 10
STATUS_MEANS: dict[Status, str] = {
    "skipping": "a column's readings have stopped, or most of the last rows were skipped",
    "shifted": "most of the last rows sit away from the mean",
    "overrun": "more rows stand apart than --epsilon allows for, in all or among the last",
    "scale_mismatch": "the data contradicts --scale, so its own spread was used",
    "warming_up": "too few rows to see subtle outliers",
}


def column_name(columns: Names, place: int) -> str:
    return columns[place] if columns else str(place + 1)


def print_columns(header: Sequence[str], rows: Sequence[Sequence[str]], count: int) -> None:
    """`rows` tell of the first `shown_of(count)` columns."""
    print_table([header, *rows])
    if len(rows) < count:
        print(f"and {count - len(rows):,} more columns; --json gives them all")
    print()


def shown_of(count: int) -> int:
    return count if count <= COLUMNS_SHOWN else FIRST_COLUMNS


def print_means(estimate: Estimate) -> None:
    means, spreads, counts = estimate.mean, estimate.spread, estimate.counts
    assert means is not None
    assert spreads is not None
    assert counts is not None
    errors, rows = estimate.standard_errors, []
    assert errors is not None
    for at in range(shown_of(len(means))):
        count = int(counts[at])
        mean = "no readings" if math.isnan(means[at]) else figure(means[at], 8)
        spread = spreads[at] if count > 1 else math.nan
        name = column_name(estimate.columns, at)
        rows.append([name, mean, figure(spread, 4), f"{count:,}", figure(errors[at], 4)])
    print_columns(["column", "mean", "spread", "count", "std error"], rows, len(means))


def facts(estimate: Estimate, notes: list[tuple[str, str]]) -> list[tuple[str, str]]:
    bound, meaning = estimate.error_bound, STATUS_MEANS.get(estimate.status)
    dead = [column_name(estimate.columns, at) for at in estimate.dead_columns]
    shares = estimate.outlier_fraction, estimate.recent_outlier_fraction
    return [
        ("rows", f"{estimate.count:,}"),
        *notes,
        *([("dead columns", f"{listed(dead)}: no readings in the last rows")] if dead else []),
        ("outliers", "{:.1%} of rows discounted; {:.1%} of the last rows".format(*shares)),
        ("error bound", "too few rows for one" if bound is None else f"{bound:.3g} (95%)"),
        ("status", f"{estimate.status}: {meaning}" if meaning else estimate.status),
    ]
