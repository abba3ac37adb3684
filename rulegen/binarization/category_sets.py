"""Group categories that have similar class distributions."""

from collections.abc import Iterator, Sequence

import numpy as np

from rulegen.binarization.cuts import Target, choose_cuts
from rulegen.common.bitsets import Floats, Indices
from rulegen.data.column import Categories

MIN_CATEGORIES_FOR_SETS = 12  # with fewer, single-category conditions suffice
_SIGNIFICANCE_THRESHOLD = 4.0  # standard deviations of the chi-squared statistic
_MAX_SPLITS = 3
_PRIOR_ROWS = 2.0  # pseudo-count that shrinks a small category's rate towards the overall rate

CategorySet = tuple[str, ...]


def iter_ranges(order: Sequence[str]) -> Iterator[CategorySet]:
    """Yield both sides of every cut through the categories in `order`."""
    for cut in range(1, len(order)):
        yield tuple(order[:cut])
        yield tuple(order[cut:])


def get_ranking_classes(target: Target) -> range:
    """Return the class indices to rank categories by. Of two classes, one is sufficient."""
    return range(target.class_count if target.class_count > 2 else 1)


def sum_category_weights(
    categories: Categories, target: Target, class_index: int
) -> tuple[Floats, Floats]:
    """Return each category's weight in the class `class_index`, and its total weight."""
    size = len(categories.names) + 1
    in_class = np.bincount(
        categories.codes + 1, target.weights * (target.y_encoded == class_index), size
    )
    total = np.bincount(categories.codes + 1, target.weights, size)
    return in_class[1:].astype(np.float64), total[1:].astype(np.float64)


def find_dependent_classes(categories: Categories, target: Target) -> list[int]:
    """Return the classes whose rate differs significantly between `categories` (chi-squared)."""
    unweighted = Target(target.y_encoded, np.ones(len(target.y_encoded)), target.class_count)
    class_indices = []
    for class_index in get_ranking_classes(target):
        in_class, total = sum_category_weights(categories, unweighted, class_index)
        in_class, total = in_class[total > 0], total[total > 0]
        rate = in_class.sum() / total.sum()
        if not 0 < rate < 1:
            continue
        variance = total * rate * (1 - rate)
        chi_squared = ((in_class - total * rate) ** 2 / variance).sum() / target.duplication_factor
        # The statistic's variance is 2 per category only if the expected counts are large.
        standard_deviation = np.sqrt((2 + (1 / variance - 6 / total).clip(min=0)).sum())
        if chi_squared - len(total) > _SIGNIFICANCE_THRESHOLD * standard_deviation:
            class_indices.append(class_index)
    return class_indices


def learn_category_sets(
    categories: Categories, target: Target, classes: Sequence[int]
) -> list[CategorySet]:
    """Return both sides of the best cuts through the categories, ranked by each of `classes`."""
    sets: list[CategorySet] = []
    for class_index in classes:
        in_class, total = sum_category_weights(categories, target, class_index)
        prior = _PRIOR_ROWS * target.weights[target.weights > 0].mean()
        rates = (in_class + prior * in_class.sum() / total.sum()) / (total + prior)
        rates = np.where(total > 0, rates.round(12), np.nan)
        one_vs_rest = Target((target.y_encoded == class_index).astype(np.int64), target.weights, 2)
        row_rates = np.append(rates, np.nan)[categories.codes]
        max_splits = _MAX_SPLITS if len(classes) == 1 else 1
        distinct, cuts = choose_cuts(row_rates, one_vs_rest, "entropy", max_splits)
        for cut in distinct[cuts].tolist():
            sets += [
                _get_category_names(categories, np.flatnonzero(side))
                for side in (rates <= cut, rates > cut)
            ]
    return sets


def _get_category_names(categories: Categories, category_indices: Indices) -> CategorySet:
    return tuple(categories.names[index] for index in category_indices.tolist())
