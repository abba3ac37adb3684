"""Coordinate descent on the penalised softmax loss, against SciPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from scipy.optimize import minimize
from scipy.special import logsumexp

from rulegen.formulations.logistic.softmax import SignedRule, SoftmaxFit
from rulegen.plugin import Limits, LiteralMatrix
from tests.support.strategies import random_generators


@settings(max_examples=25)
@given(random_generators)
def test_weights_minimise_the_penalised_loss(rng):
    y_encoded, weights = np.append([0, 1, 2], rng.integers(0, 3, 57)), rng.uniform(0.5, 2, 60)
    covers, targets, signs = (
        rng.random((6, 60)) < 0.4,
        rng.integers(0, 4, 6),
        rng.choice([-1.0, 1], 6),
    )
    votes = np.vstack([np.eye(3), [1, 0, 1]])[targets] * signs[:, None]

    def compute_objective(x):
        scores = (covers.T * x[:6]) @ votes + x[6:]
        losses = logsumexp(scores, axis=1) - scores[np.arange(60), y_encoded]
        return weights @ losses + 0.3 * x[:6].sum() + 0.05 * x[:6] @ x[:6]

    fit = SoftmaxFit(y_encoded, weights, [[0, 2]])
    entries = [SignedRule(targets[rule], signs[rule], (rule,)) for rule in range(6)]
    fit.add_rules(LiteralMatrix.from_dense(covers.T), entries, rng.random(6))
    fit.optimize_weights(0.1, Limits(), lasso=0.3, tolerance=1e-9)
    min_objective = minimize(
        compute_objective, np.zeros(9), bounds=[(0, None)] * 6 + [(None, None)] * 3
    ).fun
    assert compute_objective(np.append(fit.terms.weights, fit.intercepts)) == pytest.approx(
        min_objective, abs=1e-3
    )
