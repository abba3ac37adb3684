"""Kernels over the pool's covers. Each replaces NumPy calls whose overhead exceeds their work."""

import numpy as np

from rulegen.common.bitsets import Bits, Floats, Indices
from rulegen.pricing.jit import kernel, lowest_bit

_ONE = np.uint64(1)


@kernel
def _add_weights(total: float, bits: np.uint64, word: int, weights: Floats) -> float:
    """Return `total` plus the `weights` of the rows in `bits`, which is word `word` of a bitset."""
    while bits:
        total += weights[64 * word + lowest_bit(bits)]
        bits &= bits - _ONE
    return total


@kernel
def split_covers(
    covers: Bits,
    row_costs: Floats,
    negatives: Bits,
    positives: Bits,
    first_positive: int,
    rule_cost: float,
) -> tuple[Bits, Floats]:
    """Return the positives of each of `covers`, numbered from 0, and the cost of its rule."""
    positive_covers = np.empty((len(covers), len(positives)), np.uint64)
    costs, first_word = np.empty(len(covers), np.float64), first_positive >> 6
    shift = np.uint64(first_positive & 63)
    for rule in range(len(covers)):
        cost = 0.0
        for word in range(covers.shape[1]):
            cost = _add_weights(cost, covers[rule, word] & negatives[word], word, row_costs)
        costs[rule] = cost + rule_cost
        for word in range(len(positives)):
            bits = covers[rule, first_word + word] >> shift
            if shift and first_word + word + 1 < covers.shape[1]:
                bits |= covers[rule, first_word + word + 1] << (np.uint64(64) - shift)
            positive_covers[rule, word] = bits & positives[word]
    return positive_covers, costs


@kernel
def find_uncovered(
    covers: Bits, positives: Bits, miss_costs: Floats, rules: Indices
) -> tuple[Bits, float]:
    """Return the `positives` that none of `rules` covers, and the sum of their `miss_costs`."""
    uncovered, miss_cost = np.empty(len(positives), np.uint64), 0.0
    for word in range(len(positives)):
        uncovered[word] = positives[word]
        for rule in rules:
            uncovered[word] &= ~covers[rule, word]
        miss_cost = _add_weights(miss_cost, uncovered[word], word, miss_costs)
    return uncovered, miss_cost


@kernel
def compute_removal_costs(
    covers: Bits, costs: Floats, miss_costs: Floats, rules: Indices
) -> Floats:
    """Return the cost of the positives that only each of `rules` covers, minus its own cost."""
    removal_costs = np.empty(len(rules), np.float64)
    covered_twice = np.empty(covers.shape[1], np.uint64)
    for word in range(covers.shape[1]):
        covered = covered_twice[word] = np.uint64(0)
        for rule in rules:
            covered_twice[word] |= covered & covers[rule, word]
            covered |= covers[rule, word]
    for index in range(len(rules)):
        total = 0.0
        for word in range(covers.shape[1]):
            bits = covers[rules[index], word] & ~covered_twice[word]
            total = _add_weights(total, bits, word, miss_costs)
        removal_costs[index] = total - costs[rules[index]]
    return removal_costs


@kernel
def compute_gains(
    covers: Bits,
    complexities: Indices,
    rule_costs: Floats,
    uncovered: Bits,
    miss_costs: Floats,
    max_complexity: int,
) -> Floats:
    """Return each rule's saving on `uncovered` minus its cost; -inf above `max_complexity`."""
    gains = np.empty(len(covers), np.float64)
    for rule in range(len(covers)):
        saving = -np.inf
        if complexities[rule] <= max_complexity:
            saving = 0.0
            for word in range(len(uncovered)):
                bits = covers[rule, word] & uncovered[word]
                saving = _add_weights(saving, bits, word, miss_costs)
        gains[rule] = saving - rule_costs[rule]
    return gains


@kernel
def spread_duals(part_duals: Floats, part_indices: Indices, miss_costs: Floats) -> Floats:
    """Split each part's dual in proportion to its rows' `miss_costs`, which bound the results."""
    part_costs = np.zeros(len(part_duals), np.float64)
    for row in range(len(part_indices)):
        part_costs[part_indices[row]] += miss_costs[row]
    row_duals = np.zeros(len(part_indices), np.float64)
    for row in range(len(part_indices)):
        dual, part_cost = part_duals[part_indices[row]], part_costs[part_indices[row]]
        if dual > 0:
            row_duals[row] = miss_costs[row] * (dual / part_cost if dual < part_cost else 1.0)
    return row_duals
