"""Select the words and categories that are significantly associated with a class."""

import math

import numpy as np
from numpy.typing import NDArray

from rulegen.binarization.cuts import Target
from rulegen.common.bitsets import Flags, Indices

_SIGNIFICANCE_LEVEL = 1e-3  # bounds the false positive rate for each value and class


def select_top_values(
    counts: NDArray[np.number], is_significant: Flags | None, max_count: int
) -> Indices:
    """Return `max_count` indices: significant values first, then by `counts`, then by index."""
    keys = (-counts,) if is_significant is None else (-counts, ~is_significant)
    return np.lexsort(keys)[:max_count]


def deduplicate_pairs(
    values: NDArray[np.integer], rows: NDArray[np.integer], row_count: int
) -> tuple[Indices, Indices]:
    """Return the distinct (value, row) pairs in order. Sorting is much faster than `np.unique`."""
    keys = np.sort(values.astype(np.int64) * row_count + rows)
    return np.divmod(keys[np.diff(keys, prepend=-1) > 0], row_count)


def find_significant_values(
    values: NDArray[np.integer], rows: NDArray[np.integer], value_count: int, target: Target
) -> Flags:
    """Return a mask of the values that are significantly overrepresented in some class.

    Value ``values[n]`` occurs in row ``rows[n]``, perhaps more than once.
    """
    row_count = len(target.y_encoded)
    values, rows = deduplicate_pairs(values, rows, row_count)
    pairs, in_class = np.unique(
        values * target.class_count + target.y_encoded[rows], return_counts=True
    )
    value, class_index = np.divmod(pairs, target.class_count)
    total = np.bincount(values, minlength=value_count)[value]
    observed, expected = in_class / total, (np.bincount(target.y_encoded) / row_count)[class_index]
    # Chernoff's bound on the binomial tail, as a logarithm.
    outside_ratio = (1 - observed).clip(min=1e-12) / (1 - expected).clip(min=1e-12)
    log_likelihood_ratio = in_class * np.log(observed / expected) + (total - in_class) * np.log(
        outside_ratio
    )
    passes_test = (
        (observed > expected)
        & (in_class > 1)
        & (log_likelihood_ratio > math.log(1 / _SIGNIFICANCE_LEVEL))
    )
    is_significant = np.zeros(value_count, np.bool_)
    is_significant[value[passes_test]] = True
    return is_significant
