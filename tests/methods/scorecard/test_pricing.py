"""Batch pricing of single literals, against NumPy."""

import numpy as np
import pytest

from rulegen import backend
from rulegen.formulations.logistic.kernels import SoftmaxState
from rulegen.methods.scorecard.kernels import compute_derivatives
from rulegen.plugin import BatchProblem, Limits, LiteralMatrix


@pytest.mark.parametrize("allows_negative", [False, True])
@pytest.mark.parametrize("max_results", [4, 60])
def test_scan_ranking_matches_dense_computation(allows_negative, max_results):
    rng = np.random.default_rng(0)
    words, y_encoded = rng.random((300, 40)) < 0.2, rng.integers(0, 3, 300)
    truth = np.hstack([words, rng.random((300, 1)) < np.linspace(0.1, 0.9, 9)])
    # No residual is small enough to be sampled.
    exp_logits, weights = rng.uniform(1, 2, (3, 300)).astype(np.float32), rng.uniform(0.5, 2, 300)
    targets, totals = [[0], [1], [2], [0, 2]], exp_logits.sum(axis=0, dtype=float)
    state = SoftmaxState(
        exp_logits, totals, weights, np.array([0, 1, 2, 3, 5]), np.concatenate(targets)
    )
    gradients, hessians, norms = compute_derivatives(state, y_encoded, np.arange(4))
    matrix = LiteralMatrix.from_dense(truth)
    problem = BatchProblem(
        matrix, gradients, hessians, 0.2 * norms, 1.0, allows_negative, max_results
    )
    results = backend("pricer", "scan").search_batch(problem, Limits())
    for target, pairs, noise in zip(targets, results, norms, strict=True):
        probabilities = exp_logits[target].sum(axis=0) / totals
        residuals = probabilities - np.isin(y_encoded, target)
        assert noise == pytest.approx(np.sqrt(weights @ residuals**2))
        literal_gradients, curvatures = (
            weights * residuals @ truth,
            weights * probabilities * (1 - probabilities) @ truth,
        )
        excess = (
            (np.abs(literal_gradients) if allows_negative else -literal_gradients) - 0.2 * noise
        ).clip(min=0)
        gains = excess**2 / (curvatures + 1 + excess)
        expected = np.argsort(-gains)[: min(max_results, np.count_nonzero(gains))]
        assert len(expected)
        assert pairs == list(zip(expected, -np.sign(literal_gradients[expected]), strict=True))
