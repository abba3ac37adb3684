"""Select a subset of the patterns."""

from collections.abc import Sequence

import numpy as np

from rulegen.common.bitsets import Bits, Flags, Floats, Indices
from rulegen.methods.lad.patterns import Coverage
from rulegen.pricing.matrix import weigh

_FRACTION_TOLERANCE, _INFORMATION_TOLERANCE = 1e-12, 1e-9  # so that exact ties survive rounding


def filter_informative(
    information: Sequence[Floats], covers: Sequence[Bits], weights: Floats, max_uncovered: float
) -> list[Flags]:
    """Return each class's mask of the patterns that pass the rising threshold of section 2.6.

    Each class in turn raises its threshold to the mean information of its patterns, unless that
    uncovers more than the fraction `max_uncovered` of the rows.
    """

    def compute_coverage(masks: list[Flags]) -> float:
        selected = np.concatenate([bits[mask] for bits, mask in zip(covers, masks, strict=True)])
        return float(weigh(np.bitwise_or.reduce(selected, keepdims=True), weights)[0])

    masks = [values > 0 for values in information]
    min_coverage = compute_coverage(masks) - (max_uncovered + _FRACTION_TOLERANCE) * weights.sum()
    queue = [class_index for class_index, mask in enumerate(masks) if mask.any()]
    while queue:
        index, candidate = queue.pop(0), list(masks)
        threshold = information[index][masks[index]].mean()
        candidate[index] = information[index] >= threshold - _INFORMATION_TOLERANCE
        is_smaller = candidate[index].sum() < masks[index].sum()
        if is_smaller and compute_coverage(candidate) >= min_coverage:
            masks = candidate
            queue.append(index)
    return masks


def select_greedily(covers: Bits, coverage: Coverage, max_patterns: int) -> Indices:
    """Select `max_patterns` patterns by greedy weighted coverage. Updates `coverage` in place."""
    selected: list[int] = []
    bounds = weigh(covers, coverage.weights)
    while len(selected) < max_patterns:
        # Gains only decrease, so a stale value is a bound and few need recomputing.
        best = int(bounds.argmin())
        value = weigh(covers[best : best + 1], coverage.weights)[0]
        if value <= bounds[best]:
            selected.append(best)
            coverage.add_cover(covers[best])
            value = np.inf
        bounds[best] = value
    return np.sort(selected)
