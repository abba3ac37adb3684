"""Test whether the labels depend on the columns at all."""

import math

import numpy as np

from rulegen.common.bitsets import Floats
from rulegen.pricing.matrix import LiteralMatrix
from rulegen.training.dataset import Dataset

# Nested thresholds make the correction for pairs far more conservative than for single literals.
_LITERAL_LEVEL, _PAIR_LEVEL = 0.02, 0.1
SMALL_SAMPLE_ROWS = 100  # so few rows leave cross-validation little power
_MAX_PAIRED_LITERALS = 1_000
_MIN_PROBABILITY = 1e-12  # keeps logarithms finite


def has_label_dependence(data: Dataset) -> bool:
    """Check whether a literal, or in a small sample a pair, is associated with some class.

    This is a likelihood-ratio test on all rows with Bonferroni's correction, so it detects a weak
    signal that few validation rows cannot confirm.
    """
    literals, class_sizes = data.literals, data.labels.sizes
    class_indices = np.argsort(-class_sizes, kind="stable")
    if data.n_classes <= 2:  # the test of one class is also that of the other
        class_indices = class_indices[:1]

    def is_significant(matrix: LiteralMatrix, level: float) -> bool:
        test_count = max(matrix.n_literals, 1) * len(class_indices)
        threshold = math.log(test_count / level) * data.repeats.duplication_factor
        for class_index in class_indices.tolist():
            hits, size = matrix.sizes_within(data.rows_of([class_index])), class_sizes[class_index]
            inside = _compute_log_likelihood(hits, matrix.sizes)
            outside = _compute_log_likelihood(size - hits, data.n_rows - matrix.sizes)
            baseline = _compute_log_likelihood(size, np.array(data.n_rows))
            if (inside + outside - baseline > threshold).any():
                return True
        return False

    if is_significant(literals, _LITERAL_LEVEL):
        return True
    if data.n_rows >= SMALL_SAMPLE_ROWS or literals.n_literals > _MAX_PAIRED_LITERALS:
        return False
    first, second = np.triu_indices(literals.n_literals, 1)
    pairs = LiteralMatrix(literals.bits[first] & literals.bits[second], data.n_rows)
    return is_significant(pairs, _PAIR_LEVEL)


def _compute_log_likelihood(successes: np.ndarray, trials: np.ndarray) -> Floats:
    """Return the binomial log likelihood at its maximum."""
    probability = (successes / np.maximum(trials, 1)).clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    return successes * np.log(probability) + (trials - successes) * np.log1p(-probability)
