"""A bounded list of the best conjunctions found so far, for use inside kernels."""

from typing import NamedTuple

import numpy as np

from rulegen.common.bitsets import Bits, Floats, Indices
from rulegen.pricing.jit import inline_kernel, kernel
from rulegen.pricing.matrix import Conjunction

# Minimum improvement, so that rounding error never replaces a shorter conjunction.
TIE = 1e-10


class Shortlist(NamedTuple):
    """A fixed number of slots for conjunctions, sorted by value.

    Attributes
    ----------
    values
        The value of each slot. An empty slot holds the cutoff, so the last value is the threshold
        for insertion.
    keys
        The hash of each slot. Only the best conjunction per key is kept, so that near-duplicates
        cannot fill the list.
    literals
        The literal indices of each slot, padded with -1.
    """

    values: Floats
    keys: Bits
    literals: Indices  # padded with -1

    def conjunctions(self) -> list[Conjunction]:
        """Return the conjunctions of the occupied slots, in order."""
        # Sorting within each row puts its padding first.
        rows = map(sorted, self.literals.compress(self.literals[:, 0] >= 0, axis=0).tolist())
        return [tuple(row[row.count(-1) :]) for row in rows]


@kernel
def new_shortlist(size: int, max_length: int, cutoff: float) -> Shortlist:
    """Create an empty shortlist.

    Parameters
    ----------
    size
        The number of slots.
    max_length
        The maximum number of literals in a conjunction.
    cutoff
        Only conjunctions with a lower value are inserted.
    """
    values = np.empty(size, np.float64)
    literals = np.empty((size, max_length), np.int64)
    values[:] = cutoff
    literals[:] = -1
    return Shortlist(values, np.zeros(size, np.uint64), literals)


@kernel
def mix(key: np.uint64, word: np.uint64) -> np.uint64:
    """Return the hash of a key combined with a word.

    Parameters
    ----------
    key
        The hash so far.
    word
        The uint64 to combine with it.
    """
    key = (key ^ word) * np.uint64(0x9E3779B97F4A7C15)
    return key ^ (key >> np.uint64(29))


@inline_kernel
def offer(shortlist: Shortlist, value: float, key: np.uint64, path: Indices, length: int) -> None:
    """Insert a conjunction if it is better than the entry that it would replace.

    It replaces the entry with the same key or, if there is none, the worst entry. It is better if
    its value is lower or, in a tie, if it is shorter.

    Parameters
    ----------
    shortlist
        The shortlist to update.
    value, key
        The objective value and the hash of the conjunction.
    path, length
        The conjunction is ``path[:length]``.
    """
    values, keys, literals = shortlist
    slot = len(values) - 1
    for other_slot in range(slot):
        if keys[other_slot] == key and literals[other_slot, 0] >= 0:
            slot = other_slot
            break
    is_shorter = length < literals.shape[1] and literals[slot, length] >= 0
    if value >= values[slot] + (TIE if is_shorter else -TIE):
        return
    while slot > 0 and value < values[slot - 1]:
        values[slot], keys[slot] = values[slot - 1], keys[slot - 1]
        for index in range(literals.shape[1]):
            literals[slot, index] = literals[slot - 1, index]
        slot -= 1
    values[slot], keys[slot] = value, key
    for index in range(literals.shape[1]):
        literals[slot, index] = path[index] if index < length else -1


@kernel
def absorb(best: Shortlist, other: Shortlist) -> None:
    """Merge one shortlist into another.

    Parameters
    ----------
    best
        The shortlist to update.
    other
        The shortlist whose conjunctions are inserted, as by `offer`.
    """
    for slot in range(len(other.keys)):
        literals = other.literals[slot]
        if literals[0] >= 0:
            offer(best, other.values[slot], other.keys[slot], literals, length_of(literals))


@kernel
def length_of(literals: Indices) -> int:
    """Return the number of literals in a shortlist slot.

    Parameters
    ----------
    literals
        A row of `Shortlist.literals`, padded with -1.
    """
    length = 0
    while length < len(literals) and literals[length] >= 0:
        length += 1
    return length
