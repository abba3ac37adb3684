from itertools import combinations

import numpy as np
import pytest

from rulegen import backend
from rulegen.plugin import Limits, LiteralMatrix, SearchProblem


@pytest.mark.parametrize("literal_cost", [0.0, 6.0])
@pytest.mark.parametrize("seed", range(6))
def test_bitset_equals_brute_force_on_sparse_and_dense_layers(seed, literal_cost):
    """Enough words for uniform runs, several chunks and lists of nonzero words."""
    rng, row_count = np.random.default_rng(seed), 6_001
    truth = rng.random((row_count, 10)) < rng.choice([0.004, 0.05, 0.5], 10)
    truth[100:300] = rng.random((200, 10)) < 0.6
    weights = np.where(np.arange(row_count) < 4_000, 1.0, 0.25)
    weights[100:300] = -rng.choice([0.5, 2.0, *rng.random(20)], 200)
    literals = LiteralMatrix.from_dense(truth)
    problem = SearchProblem(literals, weights, np.arange(10), 3, literal_cost=literal_cost)
    optimum = min(
        literal_cost * length + weights @ truth[:, rule].all(axis=1)
        for length in (1, 2, 3)
        for rule in combinations(range(10), length)
    )
    result = backend("pricer", "bitset").search(problem, Limits())
    assert problem.values(result.conjunctions)[0] == pytest.approx(optimum)
    assert result.bound == pytest.approx(optimum)
