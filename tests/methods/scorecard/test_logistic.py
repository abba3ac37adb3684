"""Newton's method, against scikit-learn and SciPy."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit

from rulegen.formulations.logistic import newton
from rulegen.plugin import LiteralMatrix
from tests.methods.scorecard.helpers import (
    compute_log_loss,
    fit_reference_model,
    make_correlated_data,
)


@pytest.mark.parametrize("start", [0.0, 8.0])  # from a distant start, full steps overshoot
def test_newton_agrees_with_scikit_learn(start):
    X, y = make_correlated_data(0)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    row_cells, design = np.zeros(len(y), np.int64), np.ones((1, 1))
    for cover in LiteralMatrix.from_dense(X).bits:
        row_cells, design = newton.split_cells(row_cells, design, cover)
    assert np.array_equal(design[row_cells, 1:], X)
    assert len(design) == len(np.unique(X, axis=0))
    class_weight_sums = newton.sum_class_weights(row_cells, y, weights, len(design))
    actual = newton.fit_coefficients(design, class_weight_sums, 1.0, np.full(11, start), 11)
    expected, min_objective = fit_reference_model(X, y, weights)
    assert actual == pytest.approx(expected, abs=0.01)
    assert newton.compute_objective(design, class_weight_sums, 1.0, actual) == pytest.approx(
        min_objective, abs=0.01
    )

    probabilities, rows = expit(design @ actual)[row_cells], design[row_cells]
    hessian = rows.T * (weights * probabilities * (1 - probabilities)) @ rows + np.diag(
        [0] + [1] * 10
    )
    assert newton.compute_derivatives(design, class_weight_sums, 1.0, actual)[1] == pytest.approx(
        hessian
    )

    intercept, *fixed = newton.fit_coefficients(design, class_weight_sums, 1.0, np.full(11, 0.3), 1)
    best = minimize_scalar(lambda value: compute_log_loss(value + 0.3 * X.sum(axis=1), y, weights))
    assert (intercept, fixed) == (pytest.approx(best.x, abs=0.01), [0.3] * 10)
