"""What bounded memory means. Each check records its figures, then asserts."""

import numpy as np

from tests.memory.gauge import MIB, budget

PEAK_BUDGETS = 3
FILLING = MIB  # the projections kept for stage 2 take this long to reach their cap
RESIDENT_SLACK = 8 * MIB  # the allocator's swing; the rows of a stream here take over 60 MiB
NBYTES_SHARE, NBYTES_SLACK = 0.03, 2**18  # the trace's own lists and NumPy's caches are traced too


def check_budget(trace, record, case):
    held, peak, most = max(trace.held), max(trace.peak), budget(trace.dim)
    record(
        case, f"held {held / MIB:.1f} of {most / MIB:.1f} MiB, peak {peak / most:.2f} x that budget"
    )
    assert held <= most, "holds more than its budget"
    assert peak <= PEAK_BUDGETS * most, "peaks above three budgets"


def check_nbytes(trace, record, case):
    gaps = np.abs(np.subtract(trace.nbytes, trace.held))
    record(f"{case}, nbytes", f"at most {gaps.max() / 2**10:,.0f} KiB from what is traced")
    allowed = NBYTES_SHARE * np.array(trace.held) + NBYTES_SLACK
    assert (gaps <= allowed).all(), "nbytes disagrees with what is traced"


def _growth(trace, sizes, record, case):
    """The most in the stream's first hundredth, in its first tenth, and in all of it."""
    ends = [trace.count[-1] // part for part in (100, 10, 1)]
    most = [max(np.compress(np.less_equal(trace.count, end), sizes)) for end in ends]
    figures = ", ".join(f"{size / MIB:.2f}" for size in most)
    record(f"{case}, {ends[0]:,} rows, x 10, x 100", f"{figures} MiB")
    return most


def check_traced_flat(trace, record, case):
    early, _, ever = _growth(trace, trace.held, record, f"{case}: traced")
    assert ever <= early + FILLING, "traced memory grows with the stream"


def check_resident_flat(trace, record, case):
    early, _, ever = _growth(trace, trace.resident, record, f"{case}: resident")
    assert ever <= early + RESIDENT_SLACK, "resident memory grows with the stream"
