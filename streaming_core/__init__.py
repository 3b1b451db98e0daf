"""One-pass robust mean estimation in high dimension.

Each name is imported at its first use, since the compiler behind the scan is slow to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streaming_core.averaging import Average, robust_average
    from streaming_core.estimator import StreamingMean, compare
    from streaming_core.offline import robust_mean
    from streaming_core.regression import RegressionFit, robust_regression
    from streaming_core.results import Estimate

__all__ = [
    "Average",
    "Estimate",
    "RegressionFit",
    "StreamingMean",
    "compare",
    "robust_average",
    "robust_mean",
    "robust_regression",
]
_HOMES = {
    "averaging": ("Average", "robust_average"),
    "estimator": ("StreamingMean", "compare"),
    "offline": ("robust_mean",),
    "regression": ("RegressionFit", "robust_regression"),
    "results": ("Estimate",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
