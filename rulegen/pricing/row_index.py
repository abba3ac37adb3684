"""A compressed row-major view of a literal matrix.

Adjacent literals are often nested (``x <= 3``, ``x <= 5``) or complementary (``x <= 3``, ``x >
3``), so each literal is stored as its difference from a reference set. A row then has about one
entry per source column, regardless of the column's threshold count, and one pass over a set of rows
sums their weight for every literal.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulegen.common.bitsets import Bits, Flags, Floats, Indices
from rulegen.pricing.jit import inline_kernel, kernel, lowest_bit, popcount

_MAX_BASE_DISTANCE = 2  # skips the complementary literal to reach the previous threshold
_ONE = np.uint64(1)


class RowIndex(NamedTuple):
    """A delta-encoded literal matrix: literal j is its reference set with some rows toggled.

    Attributes
    ----------
    starts, entries
        Row i is toggled for the literals ``entries[starts[i]:starts[i + 1]]``.
    base, flipped
        The reference set of literal j is literal ``base[j]`` (the empty set if that is -1),
        complemented if ``flipped[j]``.
    signs
        1 if the toggled rows of a literal are all added, and -1 if they are all removed.
    listed
        Whether a literal occurs in `entries`.
    """

    starts: Indices
    entries: NDArray[np.uint32]
    base: Indices
    flipped: Flags
    signs: Floats
    listed: Flags


@kernel
def _get_reference_word(
    bits: Bits, row_mask: Bits, base: int, flipped: bool, word: int
) -> np.uint64:
    value = bits[base, word] if base >= 0 else np.uint64(0)
    return value ^ row_mask[word] if flipped else value


@kernel
def _choose_reference(bits: Bits, sizes: Indices, row_count: int, literal: int) -> tuple:
    """Return the nested reference set nearest to `literal`, and the signed size difference."""
    size = sizes[literal]
    best = (-1, False, size) if 2 * size <= row_count else (-1, True, size - row_count)
    for base in range(max(literal - _MAX_BASE_DISTANCE, 0), literal):
        intersection_size = 0
        for word in range(bits.shape[1]):
            intersection_size += popcount(bits[literal, word] & bits[base, word])
        for flipped in (False, True):
            reference_size = row_count - sizes[base] if flipped else sizes[base]
            overlap = size - intersection_size if flipped else intersection_size
            if overlap == min(size, reference_size) and abs(size - reference_size) < abs(best[2]):
                best = (base, flipped, size - reference_size)
    return best


@kernel
def encode_rows(bits: Bits, sizes: Indices, row_mask: Bits, row_count: int) -> RowIndex:
    """Build the row index of the packed literals `bits`, whose row counts are `sizes`."""
    base = np.empty(len(bits), np.int64)
    flipped = np.empty(len(bits), np.bool_)
    signs = np.empty(len(bits), np.float64)
    listed = np.empty(len(bits), np.bool_)
    entry_count = 0
    for literal in range(len(bits)):
        base[literal], flipped[literal], size_difference = _choose_reference(
            bits, sizes, row_count, literal
        )
        signs[literal] = 1.0 if size_difference >= 0 else -1.0
        listed[literal] = size_difference != 0
        entry_count += abs(size_difference)

    # Counting sort: the first pass counts each row's entries and the second writes them.
    starts = np.zeros(row_count + 2, np.int64)
    entries = np.empty(entry_count, np.uint32)
    for is_fill_pass in (False, True):
        for literal in range(len(bits)):
            for word in range(bits.shape[1]):
                reference = _get_reference_word(
                    bits, row_mask, base[literal], flipped[literal], word
                )
                toggled = bits[literal, word] ^ reference
                while toggled:
                    row = 64 * word + lowest_bit(toggled)
                    toggled &= toggled - _ONE
                    if is_fill_pass:
                        entries[starts[row + 1]] = literal
                        starts[row + 1] += 1
                    else:
                        starts[row + 2] += 1
        if not is_fill_pass:
            for row in range(row_count):
                starts[row + 2] += starts[row + 1]
    return RowIndex(starts[:-1], entries, base, flipped, signs, listed)


@inline_kernel
def total_of(index: RowIndex, literal: int, toggled: float, of_base: float, of_all: float) -> float:
    """Decode the sum of a per-row quantity over the rows on which a literal is true.

    Parameters
    ----------
    index
        The row index.
    literal
        The index of the literal.
    toggled
        The sum over the literal's toggled rows.
    of_base
        The decoded sum of its base literal; ignored if it has none.
    of_all
        The sum over all rows.
    """
    reference = of_base if index.base[literal] >= 0 else 0.0
    reference = of_all - reference if index.flipped[literal] else reference
    return reference + index.signs[literal] * toggled


@kernel
def decode_rows(index: RowIndex, rows: Indices, row_mask: Bits, literals: Indices) -> Bits:
    """Return the bitsets on `rows` of `literals`, which must ascend and include their bases."""
    slots = np.empty(len(index.base), np.int32)
    slots[:] = len(literals)  # a dummy slot for all other literals
    for slot in range(len(literals)):
        slots[literals[slot]] = slot
    bits = np.zeros((len(literals) + 1, len(row_mask)), np.uint64)
    for row_offset in range(len(rows)):
        mask, row = _ONE << np.uint64(row_offset & 63), rows[row_offset]
        for entry in range(np.uint64(index.starts[row]), np.uint64(index.starts[row + 1])):
            bits[np.uint32(slots[index.entries[entry]]), row_offset >> 6] |= mask
    for slot in range(len(literals)):
        base, flipped = index.base[literals[slot]], index.flipped[literals[slot]]
        if base >= 0 or flipped:
            base_slot = int(slots[base]) if base >= 0 else base
            for word in range(len(row_mask)):
                bits[slot, word] ^= _get_reference_word(bits, row_mask, base_slot, flipped, word)
    return bits[: len(literals)]


@kernel
def select_literals_by_gain(
    index: RowIndex, rows: Indices, weights: Floats, min_gain: float
) -> Indices:
    """Return the literals whose gain on `rows` exceeds `min_gain`, and their base literals."""
    gains, total = np.zeros(len(index.base)), 0.0
    for row_offset in range(len(rows)):
        if weights[row_offset] < 0:
            row, gain = rows[row_offset], -weights[row_offset]
            total += gain
            for entry in range(np.uint64(index.starts[row]), np.uint64(index.starts[row + 1])):
                gains[index.entries[entry]] += gain
    for literal in range(len(gains)):
        if index.base[literal] >= 0 or index.flipped[literal]:
            base_gain = gains[index.base[literal]]
            gains[literal] = total_of(index, literal, gains[literal], base_gain, total)
    selected, first = np.empty(len(gains), np.int64), len(gains)
    for literal in range(len(gains) - 1, -1, -1):
        if gains[literal] > min_gain:
            first -= 1
            selected[first] = literal
            if index.base[literal] >= 0:
                gains[index.base[literal]] = np.inf
    return selected[first:]
