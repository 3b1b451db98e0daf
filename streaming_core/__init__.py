"""One-pass robust mean estimation in high dimension."""

from streaming_core.averaging import Average, robust_average
from streaming_core.estimator import StreamingMean
from streaming_core.offline import robust_mean
from streaming_core.regression import RegressionFit, robust_regression
from streaming_core.results import Estimate

__all__ = [
    "Average",
    "Estimate",
    "RegressionFit",
    "StreamingMean",
    "robust_average",
    "robust_mean",
    "robust_regression",
]
