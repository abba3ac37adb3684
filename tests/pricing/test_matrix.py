"""Tests of the packed literal matrix."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulegen.common.bitsets import find_set_bits, pack
from rulegen.plugin import LiteralMatrix
from tests.pricing.problems import make_threshold_literals
from tests.support.strategies import make_random_truth_matrix, random_generators


@given(random_generators, st.sampled_from([1, 63, 64, 65, 200]))
def test_packed_operations_match_dense_ones(rng, row_count):
    truth = make_random_truth_matrix(rng, row_count, 12)
    matrix, rows = LiteralMatrix.from_dense(truth), rng.integers(row_count, size=70)
    assert np.array_equal(matrix.take_rows(rows).bits, pack(truth[rows].T))
    assert np.array_equal(find_set_bits(matrix.bits), np.nonzero(truth.T))


@pytest.mark.parametrize("seed", range(3))
def test_gainful_part_keeps_only_literals_above_min_gain_and_their_bases(seed):
    rng = np.random.default_rng(seed)
    truth = np.hstack([make_threshold_literals(rng, 200, 3, 8)[1], rng.random((200, 20)) < 0.2])
    matrix, rows = LiteralMatrix.from_dense(truth), np.flatnonzero(rng.random(200) < 0.6)
    weights = rng.normal(size=len(rows))
    gains = -weights.clip(max=0) @ truth[rows]
    for min_gain in np.quantile(gains, [0.2, 0.6, 0.95]) + 1e-6:
        submatrix, literals = matrix.gainful_part(rows, weights, min_gain)
        expected = set(np.flatnonzero(gains > min_gain))
        while missing := set(matrix.row_index.base[list(expected)]) - expected - {-1}:
            expected |= missing
        assert literals.tolist() == sorted(expected)
        assert np.array_equal(submatrix.dense(), truth[np.ix_(rows, literals)])


@given(random_generators)
def test_shortened_conjunction_is_minimal_with_same_cover(rng):
    truth = make_random_truth_matrix(rng, 70, 8)
    conjunction = tuple(sorted(rng.choice(8, rng.integers(1, 6), replace=False).tolist()))
    shortened, covered = (
        LiteralMatrix.from_dense(truth).shortened(conjunction),
        truth[:, conjunction].all(axis=1),
    )
    assert np.array_equal(truth[:, shortened].all(axis=1), covered)
    for others in combinations(shortened, len(shortened) - 1) if len(shortened) > 1 else ():
        assert not np.array_equal(truth[:, others].all(axis=1), covered)
