"""Search problems shared by the pricing tests."""

import numpy as np

from rulegen.plugin import LiteralMatrix, SearchProblem

SMALL_PROBLEM = SearchProblem(LiteralMatrix.from_dense([[1, 1, 0], [1, 0, 1]]), [-2, 1], [0, 1], 2)


def make_random_problem(seed):
    rng = np.random.default_rng(seed)
    truth, weights = rng.random((40, 7)) < 0.6, rng.normal(size=40)
    matrix = LiteralMatrix.from_dense(truth)
    return truth, SearchProblem(matrix, weights, np.arange(7), 3, literal_cost=0.1, cutoff=0.5)


def make_threshold_literals(rng, row_count, column_count, level_count):
    """Return integer features and their nested and complementary threshold literals."""
    X = rng.integers(0, level_count, (row_count, column_count))
    below = (X[:, :, None] < np.arange(1, level_count)).reshape(row_count, -1)
    return X, np.stack([below, ~below], axis=2).reshape(row_count, -1)
