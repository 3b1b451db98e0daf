"""A fit with constant or collinear columns: of the equal ones, that with the shortest slopes."""

from dataclasses import replace

import numpy as np
from scipy.linalg import qr

from streaming_core.arrays import Floats
from streaming_core.regression.fit import RegressionFit, robust_regression
from streaming_core.regression.sample import DependenceError


def shortest_fit(x: Floats, y: Floats, epsilon: float, fit_intercept: bool) -> RegressionFit:
    """As least squares has it: a constant column gets slope 0, and twins share theirs.

    `x` has no missing value.
    """
    try:
        return robust_regression(x, y, epsilon, fit_intercept)
    except DependenceError as error:
        null, unit = error.null, error.unit
    needed = np.sort(qr(null.T, mode="r", pivoting=True)[1][null.shape[1] :])
    coef = np.zeros(x.shape[1])
    if not len(needed):  # a level is all there is to fit
        fit = robust_regression(np.ones(len(y)), y, epsilon, fit_intercept=False)
        return replace(fit, coef=coef, intercept=float(fit.coef[0]) if fit_intercept else 0.0)
    fit = shortest_fit(x[:, needed], y, epsilon, fit_intercept)
    coef[needed], free = fit.coef, null / unit[:, None]
    excess = free @ np.linalg.lstsq(free, coef)[0]  # adds the same to every row's prediction
    level = float(np.median(x @ excess)) if fit_intercept else 0.0
    return replace(fit, coef=coef - excess, intercept=fit.intercept + level)
