"""How this package's numerical code is run."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numba
import numpy as np

from streaming_core.arrays import Floats

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F, fastmath: frozenset[str] = frozenset({"contract"})) -> F:
    """Compile on first use, to code that releases the GIL and is cached on disk if it can be."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": set(fastmath)}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # numba found no folder that it may write to
        return cast(F, numba.njit(**options)(function))


def reordering(function: F) -> F:
    """`compiled`, and free to add in any order, which a sum needs to use vector instructions."""
    return compiled(function, frozenset({"contract", "reassoc", "nsz"}))


def frozen(rows: Floats) -> Floats:
    """A contiguous, read-only view: numba compiles a function anew for each kind of array."""
    view = np.ascontiguousarray(rows).view()
    view.flags.writeable = False
    return view


def computing(function: Callable[P, T]) -> Callable[P, T]:
    """Run `function` without NumPy's warnings, since hostile rows overflow by design."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)

    return wrapper
