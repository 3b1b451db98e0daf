"""Algorithm 5: the robust mean of rows that are all in memory."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streaming_core.assessment import assess, empty_estimate
from streaming_core.history import begin, close
from streaming_core.intake.rows import as_rows, complete
from streaming_core.kernels import computing
from streaming_core.results import Estimate
from streaming_core.review import review
from streaming_core.rounds import take
from streaming_core.settings import check_settings
from streaming_core.state import FLAGS_KEPT, new_state

PASSES = 2  # the first learns; the second splits every row by all that was learned
WARM_START_CELLS = 2**22
SAMPLE_CELLS = 2**20
WARM_START_ROWS = 2**13
WINDOW_ROWS = 2**15


@computing
def robust_mean(rows: Any, epsilon: float = 0.1, scale: ArrayLike | None = None) -> Estimate:
    """The robust mean of (n, d) rows, in O(n d) time. The settings are `StreamingMean`'s.

    It is the stream's scan, filter and stage 2, with a warm start on rows from all over the data
    and repeated passes in place of fresh rows.

    >>> rows = np.random.default_rng(0).normal(3, 1, (2000, 4))
    >>> rows[:200] = 1000
    >>> robust_mean(rows).mean.round(1)
    array([3., 3., 3., 3.])
    """
    settings = check_settings(epsilon, scale, None, 0)
    state = new_state(settings, None)
    matrix, columns = as_rows(rows, None, state.dim)
    whole = complete(matrix)
    state = replace(state, columns=columns, count=int(whole.sum()), skipped=int((~whole).sum()))
    if not state.count:
        return empty_estimate(state)
    matrix = np.ascontiguousarray(matrix[whole] if state.skipped else matrix)
    state = replace(state, dim=matrix.shape[1], flags=(~whole[-FLAGS_KEPT:]).tobytes())
    count, dim = matrix.shape
    seen_whole = count <= max(state.plan.searched, min(WARM_START_CELLS // dim, WINDOW_ROWS))
    searched = count if seen_whole else min(WARM_START_CELLS // dim, WARM_START_ROWS)
    sample = count if seen_whole else min(SAMPLE_CELLS // dim, 2048)
    plan = replace(
        state.plan,
        sample=max(state.plan.sample, sample),
        window=max(state.plan.window, WINDOW_ROWS),
    )
    wide = replace(plan, searched=max(plan.searched, searched))
    model = review(None, matrix, settings.scale, wide, np.random.default_rng(0))
    blocks = np.array_split(matrix, 1 if seen_whole else -(-len(matrix) // plan.block))
    for _ in range(1 if seen_whole else PASSES):
        history = begin(replace(model, curiosity=0))
        for block in blocks:
            history = take(history, block, settings, plan, fresh=not seen_whole)
        history = close(history, settings, plan)
        model = history.model
    if not seen_whole:  # the probe has met these rows before, so its noise is that of d directions
        evidence = min(model.probe.evidence, len(matrix) * plan.probe / plan.dim)
        history = replace(
            history, model=replace(model, probe=replace(model.probe, evidence=evidence))
        )
    return assess(replace(state, last=matrix[-plan.recent :], history=history)).estimate
