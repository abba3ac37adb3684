"""Discretize an ordered column. Cut i separates the distinct values i and i + 1."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from rulegen.binarization import kernels
from rulegen.common.bitsets import Floats, Indices

Strategy = Literal["auto", "significant", "entropy", "quantiles", "midpoints", "zones"]
STRATEGIES = get_args(Strategy)
_SIGNIFICANT_GAIN = 7.0  # nats; on noise, the best cut exceeds this in about 1 range of 200


@dataclass(frozen=True, eq=False)
class Target:
    """Each row's class index and weight. Without labels, all rows have class 0.

    `duplication_factor` is the ratio of the row count to the effective sample size.
    """

    y_encoded: Indices
    weights: Floats
    class_count: int
    duplication_factor: float = 1.0


def _argsort_values(values: Floats) -> Indices:
    """Return the indices that sort `values`, with NaN last."""
    is_zero = values == 0
    if 2 * np.count_nonzero(is_zero) <= len(values):
        return values.argsort()
    # Quicksort is slow on ties, so only the nonzero values are sorted.
    nonzero_rows = np.flatnonzero(~is_zero)
    order = nonzero_rows[values[nonzero_rows].argsort()]
    negative_count = np.count_nonzero(values < 0)
    return np.concatenate([order[:negative_count], np.flatnonzero(is_zero), order[negative_count:]])


def choose_cuts(
    values: Floats, target: Target, strategy: Strategy, max_cuts: int
) -> tuple[Floats, Indices]:
    """Return the distinct non-NaN `values`, and the cuts of `strategy` in ascending order."""
    order = _argsort_values(values)[: len(values) - np.count_nonzero(np.isnan(values))]
    ordered = values[order]
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1])[: len(order)])
    distinct, edges = ordered[starts], np.append(starts, len(order))
    all_cuts = np.arange(len(distinct) - 1)
    if strategy == "midpoints" or len(distinct) < 2:
        return distinct, all_cuts
    y_encoded, weights = target.y_encoded[order], target.weights[order]
    if strategy == "zones" and target.class_count > 1:
        # With two classes, the zones of one are those of the other.
        classes = range(target.class_count if target.class_count > 2 else 1)
        totals = np.add.reduceat(weights, starts)
        class_weights = (
            np.add.reduceat(weights * (y_encoded == class_index), starts) for class_index in classes
        )
        zones = [
            kernels.merge_zones(in_class, (totals - in_class).clip(min=0), max_cuts)
            for in_class in class_weights
        ]
        return distinct, np.unique(np.concatenate(zones))
    if len(all_cuts) <= max_cuts:
        return distinct, all_cuts
    if strategy in ("entropy", "significant") and target.class_count > 1:
        min_gain = 0.0
        if strategy == "significant":
            # Twice a gain is chi-squared, with a degree of freedom for each class but one.
            row_weight = target.duplication_factor * weights @ weights / weights.sum()
            degrees_of_freedom = target.class_count - 1
            min_gain = row_weight * (
                _SIGNIFICANT_GAIN * degrees_of_freedom**0.5 + (degrees_of_freedom - 1) / 2
            )
        cuts = kernels.split_by_entropy(
            edges, y_encoded, weights, target.class_count, max_cuts, min_gain
        )
        return distinct, np.sort(cuts)
    cumulative_weights = np.add.reduceat(weights, starts).cumsum()
    quantiles = cumulative_weights[-1] * np.arange(1, max_cuts + 1) / (max_cuts + 1)
    return distinct, np.unique(
        cumulative_weights.searchsorted(quantiles * (1 - 1e-12)).clip(max=all_cuts[-1])
    )
