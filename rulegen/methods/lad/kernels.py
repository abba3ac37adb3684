"""Kernels for support sets, for row coverage, and for tightening patterns."""

import numpy as np

from rulegen.common.bitsets import Bits, Floats, Indices
from rulegen.pricing.jit import kernel, lowest_bit, popcount


@kernel
def find_violating_pairs(
    rows: Bits, support: Bits, margin: int, order: Indices, starts: Indices, ends: Indices
) -> Indices:
    """Pair each row ``order[i]`` with a violating row in ``order[starts[i]:ends[i]]``, if any.

    A pair is violating if its Hamming distance on the attributes in `support` is below `margin`,
    and it also differs in an attribute outside `support`.
    """
    pairs, pair_count = np.empty((len(order), 2), np.int64), 0
    for index, row in enumerate(order):
        range_size = ends[index] - starts[index]
        for step in range(range_size):
            other_row = order[starts[index] + (index + step) % range_size]
            distance = unselected_distance = 0
            for word in range(len(support)):
                differing = rows[row, word] ^ rows[other_row, word]
                distance += popcount(differing & support[word])
                unselected_distance += popcount(differing & ~support[word])
            if distance < margin and unselected_distance:
                pairs[pair_count, 0], pairs[pair_count, 1] = row, other_row
                pair_count += 1
                break
    return pairs[:pair_count]


@kernel
def discount_covered_rows(
    cover: Bits, initial_weights: Floats, max_covers: int, counts: Indices, weights: Floats
) -> None:
    """Increment `counts` up to `max_covers` on the rows of `cover`, and lower their `weights`."""
    for word, remaining_bits in enumerate(cover):
        while remaining_bits:
            row = 64 * word + lowest_bit(remaining_bits)
            remaining_bits &= remaining_bits - np.uint64(1)
            if counts[row] < max_covers:
                counts[row] += 1
                weights[row] = initial_weights[row] * (1 - counts[row] / max_covers)


@kernel
def _is_subset(subset: Bits, superset: Bits) -> bool:
    word = 0
    while word < len(subset) and not subset[word] & ~superset[word]:
        word += 1
    return word == len(subset)


@kernel
def tighten_literals(
    bits: Bits, literal_columns: Indices, class_bitset: Bits, candidates: Indices, pattern: Indices
) -> None:
    """Replace literals of `pattern`, in place, with tighter `candidates` on the same column.

    Each replacement uncovers at least one row, and none of `class_bitset`.
    """
    cover, class_cover = np.empty_like(class_bitset), np.empty_like(class_bitset)
    for word in range(len(cover)):
        cover[word] = bits[pattern[0], word]
        for literal in pattern:
            cover[word] &= bits[literal, word]
        class_cover[word] = cover[word] & class_bitset[word]
    for candidate in candidates:
        for index in range(len(pattern)):
            if (
                literal_columns[candidate] == literal_columns[pattern[index]]
                and _is_subset(class_cover, bits[candidate])
                and _is_subset(bits[candidate], bits[pattern[index]])
                and not _is_subset(cover, bits[candidate])
            ):
                pattern[index] = candidate
                for word in range(len(cover)):
                    cover[word] &= bits[candidate, word]


@kernel
def select_unimplied_literals(bits: Bits, literal_columns: Indices, pattern: Indices) -> Indices:
    """Return the literals of `pattern` that no other literal on the same column implies.

    Of equivalent literals, the first is returned.
    """
    retained, retained_count = np.empty_like(pattern), 0
    for index, literal in enumerate(pattern):
        for other_index, other in enumerate(pattern):
            if (
                literal_columns[other] == literal_columns[literal]
                and other_index != index
                and _is_subset(bits[other], bits[literal])
                and (other_index < index or not _is_subset(bits[literal], bits[other]))
            ):
                break
        else:
            retained[retained_count] = literal
            retained_count += 1
    return retained[:retained_count]
