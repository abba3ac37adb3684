import numpy as np
from hypothesis import given

from rulegen.methods.lad.aggregation import remove_implied_literals, tighten_pattern
from rulegen.methods.lad.patterns import AnchoredPattern
from rulegen.methods.lad.sample import Sample
from rulegen.pricing.matrix import LiteralMatrix
from tests.support.strategies import random_generators

THRESHOLD_COUNT, COLUMN_COUNT, ROW_COUNT, POSITIVE_COUNT = 12, 3, 70, 5


@given(random_generators)
def test_tightening_gives_the_smallest_cover_that_keeps_the_rows_of_the_class(rng):
    X = rng.integers(0, THRESHOLD_COUNT, (ROW_COUNT, COLUMN_COUNT))
    truth = (X[:, :, None] <= np.arange(THRESHOLD_COUNT)).reshape(ROW_COUNT, -1)
    literal_columns = np.arange(COLUMN_COUNT).repeat(THRESHOLD_COUNT)
    y_encoded = (np.arange(ROW_COUNT) >= POSITIVE_COUNT).astype(np.int64)
    sample = Sample(LiteralMatrix.from_dense(truth), y_encoded, np.ones(ROW_COUNT), 2)
    thresholds = rng.integers(X[0], THRESHOLD_COUNT)
    pattern = tuple((THRESHOLD_COUNT * np.arange(COLUMN_COUNT) + thresholds).tolist())
    anchored = AnchoredPattern(pattern, np.flatnonzero(truth[0]))

    actual = tighten_pattern(sample, 0, anchored, literal_columns)

    covered_positives = X[(thresholds >= X).all(axis=1) & (y_encoded == 0)]
    expected_cover = (covered_positives.max(axis=0) >= X).all(axis=1)
    assert np.array_equal(truth[:, actual].all(axis=1), expected_cover)


def test_only_a_literal_on_the_same_column_implies_another():
    bitsets = [[1, 1, 1, 0], [1, 1, 0, 0], [1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 1, 0]]
    literals = LiteralMatrix.from_dense(np.transpose(bitsets))
    literal_columns = np.array([0, 0, 0, 0, 1])
    assert remove_implied_literals(literals, literal_columns, (0, 1, 2, 3, 4)) == (1, 3, 4)
