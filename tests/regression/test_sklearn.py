import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import check_estimator

from streaming_core import robust_regression
from streaming_core.sklearn import RobustRegressor
from tests.regression.tables import attacked


def test_it_follows_the_estimator_conventions():
    check_estimator(RobustRegressor(), on_skip=None)


def test_it_predicts_with_the_robust_fit():
    x, y, _ = attacked(500, 3, 8, 8, share=0.3)
    fit = robust_regression(x, y, 0.3, fit_intercept=False)
    model = RobustRegressor(0.3, fit_intercept=False).fit(x, y)
    assert_allclose(model.predict(x), x @ fit.coef)
    assert (model.noise_scale_, model.outlier_fraction_) == (fit.noise_scale, fit.outlier_fraction)


X, Y, _ = attacked(300, 2, 0, 50)
DEPENDENT = {
    "polynomial": PolynomialFeatures().fit_transform(X),
    "a flag that is never set": np.column_stack([X, np.zeros(300)]),
    "twins": np.column_stack([X, 3 * X[:, 0] + 5, X[:, 1]]),
    "every level of a group": np.column_stack([X, np.eye(3)[np.arange(300) % 3]]),
    "a small unit beside twins": np.column_stack([X * [1e-4, 1], X[:, 1], np.full(300, 7)]),
    "constants alone": np.full((300, 2), 3.0),
}


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("x", DEPENDENT.values(), ids=DEPENDENT)
def test_dependent_columns_get_what_least_squares_gives_on_the_inliers(x, fit_intercept):
    model = RobustRegressor(fit_intercept=fit_intercept).fit(x, Y)
    plain = LinearRegression(fit_intercept=fit_intercept).fit(x[30:], Y[30:])
    assert_allclose([*model.coef_, model.intercept_], [*plain.coef_, plain.intercept_], 1e-6, 1e-6)


def test_rounding_in_a_dependence_does_not_reach_a_column_in_tiny_units():
    x = np.column_stack([X * [1e-20, 1], 3 * X[:, 1]])
    assert_allclose(RobustRegressor().fit(x, Y).predict(x), RobustRegressor().fit(X, Y).predict(X))


def test_the_core_does_not_import_scikit_learn():
    code = "import sys, streaming_core; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
