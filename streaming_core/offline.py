"""The robust mean of rows that are all in memory."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streaming_core.intake.missing import with_readings
from streaming_core.intake.rows import as_rows
from streaming_core.numerics.compiling import computing
from streaming_core.record.plan import table_plan
from streaming_core.record.state import new_state
from streaming_core.report.assessment import assess_table, empty_estimate
from streaming_core.results import TableEstimate
from streaming_core.settings import check_settings


@computing
def robust_mean(
    rows: Any,
    epsilon: float = 0.1,
    scale: ArrayLike | None = None,
    seed: int = 0,
    missing: ArrayLike = (),
) -> TableEstimate:
    """The robust mean of (n, d) rows, in O(n d) time. The settings are `StreamingMean`'s.

    This is the paper's Algorithm 5. A few wide rows are judged on their Gram matrix, exactly and
    whatever their order.

    >>> rows = np.random.default_rng(0).normal(3, 1, (2000, 4))
    >>> rows[:200] += 100
    >>> estimate = robust_mean(rows)
    >>> estimate.mean.round(1), estimate.weights[198:202]
    (array([3., 3., 3., 3.]), array([0., 0., 1., 1.]))
    """
    state = new_state(check_settings(epsilon, scale, None, seed, missing), None)
    matrix, columns = as_rows(rows, None, state.dim)
    weights, state = np.zeros(len(matrix)), replace(state, columns=columns)
    if len(matrix):
        matrix, blank = with_readings(matrix, state.settings.missing)
        state = replace(state, dim=matrix.shape[1], count=len(matrix), skipped=int(blank.sum()))
    if not len(matrix):
        return TableEstimate(**vars(empty_estimate(state)), weights=weights)
    state = replace(state, last=matrix[-state.plan.recent :], flags=blank.tobytes())
    estimate, weights[~blank] = assess_table(state, matrix, table_plan(state.plan, *matrix.shape))
    return TableEstimate(**vars(estimate), weights=weights)
