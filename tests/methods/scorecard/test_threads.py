"""The threaded softmax fit, against the serial fit and against dense NumPy."""

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from rulegen import ScorecardClassifier
from rulegen.formulations.logistic import descent
from rulegen.formulations.logistic.softmax import SignedRule, SoftmaxFit
from rulegen.plugin import Limits, LiteralMatrix

ROW_COUNT, RULE_COUNT = 12_000, 80
GROUP = [0, 2]
TARGET_CLASSES = np.vstack([np.eye(3), np.isin(range(3), GROUP)])


@pytest.fixture
def worker_blocks(monkeypatch):
    """Record the first block of every worker that a descent creates."""
    blocks, create_worker = [], descent.Worker.__new__

    def record_block(cls, counters, moments, block, *buffers):
        blocks.append(block)
        return create_worker(cls, counters, moments, block, *buffers)

    monkeypatch.setattr(descent.Worker, "__new__", record_block)
    return blocks


def fit_random_rules(thread_count):
    """Return a fit, and the dense covers and class coefficients of the rules that it activated."""
    rng = np.random.default_rng(0)
    covers = rng.random((ROW_COUNT, RULE_COUNT)) < 0.6
    targets, signs = rng.integers(0, 4, RULE_COUNT), rng.choice([-1.0, 1], RULE_COUNT)
    votes = TARGET_CLASSES[targets] * signs[:, None]
    y_encoded = ((covers - 0.6) @ votes / 2 + rng.gumbel(size=(ROW_COUNT, 3))).argmax(axis=1)
    fit = SoftmaxFit(y_encoded, rng.uniform(0.5, 2, ROW_COUNT), [GROUP], None, thread_count)
    rules = [SignedRule(targets[rule], signs[rule], (rule,)) for rule in range(RULE_COUNT)]
    terms, zeros = fit.build_terms(LiteralMatrix.from_dense(covers), rules), np.zeros(RULE_COUNT)
    fit.activate_rules(
        terms, ridge=1.0, lasso=zeros, l0_penalties=zeros, min_gain=0.0, max_rules=60
    )
    fit.optimize_weights(1.0, Limits(), tolerance=1e-10)
    return fit, covers[:, terms.weights > 0], votes[terms.weights > 0]


def test_threaded_fit_equals_serial_fit(worker_blocks):
    serial, *_ = fit_random_rules(1)
    assert set(worker_blocks) == {0}
    threaded, *_ = fit_random_rules(2)
    assert set(worker_blocks) == {0, 1}
    assert np.array_equal(serial.terms.weights, threaded.terms.weights)
    assert np.array_equal(serial.state.exp_scores, threaded.state.exp_scores)
    assert np.array_equal(serial.compute_removal_costs(), threaded.compute_removal_costs())


def test_threaded_fit_matches_dense_probabilities_and_removal_costs():
    fit, covers, votes = fit_random_rules(2)
    weights = fit.terms.weights
    assert len(weights) == 60

    def compute_loss(scores):
        losses = logsumexp(scores, axis=1) - scores[np.arange(ROW_COUNT), fit.y_encoded]
        return fit.state.row_weights @ losses

    scores = (covers * weights) @ votes + fit.intercepts
    probabilities = (fit.state.exp_scores / fit.state.normalizers).T
    np.testing.assert_allclose(probabilities, softmax(scores, axis=1), atol=1e-4)
    expected_costs = [
        compute_loss(scores - weight * np.outer(cover, vote)) - compute_loss(scores)
        for weight, cover, vote in zip(weights, covers.T, votes, strict=True)
    ]
    np.testing.assert_allclose(fit.compute_removal_costs(), expected_costs, atol=0.1)


def test_large_model_is_independent_of_n_jobs(worker_blocks):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROW_COUNT, 12))
    y = (X @ rng.normal(size=(12, 4)) + rng.gumbel(size=(ROW_COUNT, 4))).argmax(axis=1)
    serial, threaded = (
        ScorecardClassifier(max_rules=RULE_COUNT, max_length=2, n_jobs=n_jobs).fit(X, y)
        for n_jobs in (1, 2)
    )
    assert 1 in worker_blocks
    assert serial.rules_ == threaded.rules_
    assert np.array_equal(serial.predict_proba(X), threaded.predict_proba(X))
