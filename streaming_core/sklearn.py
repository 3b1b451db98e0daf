"""Robust regression as a scikit-learn estimator. Needs the extra `sklearn`."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "RobustRegressor needs the extra `sklearn`: pip install scikit-learn"
    ) from error

from streaming_core.arrays import Floats
from streaming_core.regression.shortest import shortest_fit


class RobustRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A linear model that a share `epsilon` of arbitrary rows cannot carry off.

    After `fit` it has `coef_`, `intercept_`, `noise_scale_` and `outlier_fraction_`, as
    `robust_regression` reports them. As elsewhere in scikit-learn, a missing value is an error,
    and constant or collinear columns get the shortest of the slopes that fit equally well.

    >>> x = [[0], [1], [2], [3], [4], [5], [6], [7]]
    >>> RobustRegressor(epsilon=0.2).fit(x, [0, 2, 4, 6, 8, 10, 99, 14]).predict([[6]]).round(6)
    array([12.])
    """

    def __init__(self, epsilon: float = 0.1, fit_intercept: bool = True) -> None:
        self.epsilon = epsilon
        self.fit_intercept = fit_intercept

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:  # noqa: N803
        rows, response = validate_data(self, X, y, y_numeric=True, ensure_min_samples=2)
        fit = shortest_fit(rows, response, self.epsilon, self.fit_intercept)
        self.coef_ = fit.coef
        self.intercept_ = fit.intercept
        self.noise_scale_ = fit.noise_scale
        self.outlier_fraction_ = fit.outlier_fraction
        return self

    def predict(self, X: ArrayLike) -> Floats:  # noqa: N803
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, reset=False) @ self.coef_ + self.intercept_)
