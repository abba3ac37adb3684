"""Synthetic data and reference implementations for the scorecard tests."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from rulegen import ScorecardClassifier
from rulegen.methods.scorecard import method


def capture_rounding_arguments(X, y, **settings):
    """Fit a scorecard, and return its config, data and card before coefficients are rounded."""
    calls = []

    def record_arguments(config, data, card, **_):
        calls.append((config, data, card))
        return card

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(method, "round_to_integer_points", record_arguments)
        ScorecardClassifier(penalty=1, max_points=5, max_length=1, **settings).fit(X, y)
    return calls[0]


def compute_rule_matrix(data, rules):
    return np.column_stack([data.literals.dense(rule).all(axis=1) for rule in rules]) * 1.0


def compute_log_loss(scores, labels, weights=1):
    return (weights * (np.logaddexp(0, scores) - labels * scores)).sum()


def fit_reference_model(X, labels, weights=None):
    """Return scikit-learn's intercept and coefficients at a ridge of 1, and their objective."""
    fit = LogisticRegression(solver="newton-cholesky", tol=1e-8).fit(X, labels, weights)
    loss_value = compute_log_loss(
        fit.decision_function(X), labels, 1 if weights is None else weights
    )
    return np.append(fit.intercept_, fit.coef_), loss_value + (fit.coef_**2).sum() / 2


def make_correlated_data(seed, class_count=2):
    """Generate correlated columns, on which rounding errors accumulate."""
    rng = np.random.default_rng(seed)
    X = (rng.random((1500, 1)) < 0.5) ^ (rng.random((1500, 10)) < 0.2)
    scores = (X - 0.5) @ rng.uniform(-1, 1, (10, class_count))
    return X * 1, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
