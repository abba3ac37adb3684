"""Kernels that match rows to an ordered list of rules, and evaluate insertions into it."""

import numpy as np

from rulegen.plugin import Bits, Floats, Indices, kernel, lowest_bit


@kernel
def rematch_rows(
    bits: Bits, literals: Indices, starts: Indices, matches: Indices, first_index: int
) -> None:
    """Move each row whose `matches` is `first_index` to its first rule from that index on.

    Rule r has ``literals[starts[r]:starts[r + 1]]``. A row without a rule gets the rule count.
    """
    rule_count = len(starts) - 1
    for word in range(bits.shape[1]):
        unmatched = np.uint64(0)
        for bit, match in enumerate(matches[64 * word : 64 * word + 64]):
            unmatched |= np.uint64(match == first_index) << np.uint64(bit)
        for index in range(first_index, rule_count + 1):
            if not unmatched:
                break
            captured = unmatched
            for offset in range(starts[index], starts[min(index + 1, rule_count)]):
                captured &= bits[literals[offset], word]
            unmatched &= ~captured
            while captured:
                matches[64 * word + lowest_bit(captured)] = index
                captured &= captured - np.uint64(1)


@kernel
def find_best_indices(
    covers: Bits, costs: Floats, matches: Indices, min_index: int, max_index: int
) -> tuple[Indices, Floats]:
    """Return the best insertion index of each cover, and the total of `costs` that it captures.

    At index p it captures its rows whose `matches` are at least p. The last index wins a tie.
    """
    indices, totals = np.empty(len(covers), np.int64), np.empty(len(covers))
    for candidate in range(len(covers)):
        match_costs = np.zeros(max_index + 1)
        for word in range(covers.shape[1]):
            remaining_bits = covers[candidate, word]
            while remaining_bits:
                row = 64 * word + lowest_bit(remaining_bits)
                match_costs[matches[row]] += costs[row]
                remaining_bits &= remaining_bits - np.uint64(1)
        suffix_sum, totals[candidate] = 0.0, np.inf
        for index in range(max_index, min_index - 1, -1):
            suffix_sum += match_costs[index]
            if suffix_sum < totals[candidate]:
                indices[candidate], totals[candidate] = index, suffix_sum
    return indices, totals
