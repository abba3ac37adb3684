"""Greedy and exact support sets."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulegen import LADClassifier, backend
from rulegen.methods.lad.sample import Sample
from rulegen.methods.lad.support import SupportProblem
from rulegen.plugin import BackendError, Limits, LiteralMatrix, Solution, Status
from tests.methods.lad.helpers import make_noisy_data
from tests.support.strategies import random_generators


@settings(max_examples=40)
@given(random_generators, st.integers(1, 3))
def test_support_set_matches_brute_force(rng, margin):
    truth, y_encoded = rng.random((12, 7)) < 0.5, np.sort(np.append(rng.integers(0, 3, 10), [0, 1]))
    truth[-1] = truth[0]  # contradictory rows
    pairs = np.array(
        [truth[i] ^ truth[j] for i, j in combinations(range(12), 2) if y_encoded[i] != y_encoded[j]]
    )

    def is_separating(support):
        return (pairs[:, np.array(support)].sum(axis=1) >= pairs.sum(axis=1).clip(max=margin)).all()

    sample = Sample(LiteralMatrix.from_dense(truth), y_encoded, np.ones(12), 3)
    problem = SupportProblem(sample, np.arange(7), margin)
    min_size = min(
        sum(subset) for subset in product([False, True], repeat=7) if is_separating(subset)
    )
    exact, bound = problem.solve_exactly(backend("finalizer", "highs"), Limits())
    greedy = problem.solve_greedily(Limits())
    assert is_separating(exact)
    assert exact.sum() == bound == min_size
    assert is_separating(greedy)
    assert not any(is_separating(greedy & (np.arange(7) != j)) for j in np.flatnonzero(greedy))


def test_support_set_after_a_timeout_has_all_attributes():
    sample = Sample(LiteralMatrix.from_dense(np.eye(4)), np.array([0, 0, 1, 1]), np.ones(4), 2)
    problem = SupportProblem(sample, np.arange(4), margin=1)
    support, bound = problem.solve_exactly(backend("finalizer", "highs"), Limits(deadline=0))
    assert (support.sum(), bound) == (4, 0)


def test_support_set_rejects_an_invalid_bound():
    class InvalidFinalizer:
        def solve(self, program, limits, start=None):
            return Solution(Status.LIMIT, bound=1e6)

    with pytest.raises(BackendError, match="bound"):
        LADClassifier(support="exact", finalizer=InvalidFinalizer()).fit(*make_noisy_data()[:2])
