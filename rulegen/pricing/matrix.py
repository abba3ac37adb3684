"""The bit-packed truth matrix of literals on rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from rulegen.common.bitsets import (
    Bits,
    Flags,
    Floats,
    Indices,
    as_kernel_array,
    count_words,
    make_full_bitset,
    pack,
    unpack,
)
from rulegen.errors import InputError
from rulegen.pricing.jit import kernel, lowest_bit, popcount
from rulegen.pricing.row_index import RowIndex, decode_rows, encode_rows, select_literals_by_gain

Conjunction = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class LiteralMatrix:
    """A Boolean matrix of rows by literals, stored as one bitset per literal.

    Attributes
    ----------
    bits
        Literal j is true on row i if bit ``i % 64`` of ``bits[j, i // 64]`` is set. Bits past the
        last row are zero.
    n_rows
        The number of rows.
    """

    bits: Bits
    n_rows: int

    def __post_init__(self) -> None:
        if self.bits.dtype != np.uint64 or self.bits.shape[1:] != (count_words(self.n_rows),):
            raise InputError(
                f"bits must have dtype uint64 and {count_words(self.n_rows)} words per literal, "
                f"got dtype {self.bits.dtype} and shape {self.bits.shape}"
            )
        object.__setattr__(self, "bits", as_kernel_array(self.bits, np.uint64))

    @classmethod
    def from_dense(cls, truth: ArrayLike) -> Self:
        """Pack a dense matrix.

        Parameters
        ----------
        truth
            A Boolean matrix of rows by literals.
        """
        mask = np.asarray(truth, np.bool_)
        return cls(pack(mask.T), len(mask))

    @property
    def n_literals(self) -> int:
        """The number of literals."""
        return len(self.bits)

    @cached_property
    def everyone(self) -> Bits:
        """The bitset of all rows."""
        return make_full_bitset(self.n_rows)

    @cached_property
    def sizes(self) -> Indices:
        """The number of rows on which each literal is true."""
        return self.sizes_within(self.everyone)

    @cached_property
    def row_index(self) -> RowIndex:
        """The compressed row-major view of the matrix, built on first use."""
        return encode_rows(self.bits, self.sizes, self.everyone, self.n_rows)

    def dense(self, literals: Indices | Conjunction | None = None) -> Flags:
        """Return a dense Boolean matrix of rows by literals.

        Parameters
        ----------
        literals
            The indices of the literals to include; all by default.
        """
        selected_bits = self.bits if literals is None else self.bits[np.asarray(literals, np.int64)]
        return unpack(selected_bits, self.n_rows).T

    def take_rows(self, rows: Indices) -> LiteralMatrix:
        """Return the submatrix of the given rows.

        Parameters
        ----------
        rows
            Row indices.
        """
        return self._build_submatrix(rows, np.arange(self.n_literals))

    def gainful_part(
        self, rows: Indices, weights: Floats, least: float
    ) -> tuple[LiteralMatrix, Indices]:
        """Return the submatrix of the given rows and of the literals with a large gain.

        Parameters
        ----------
        rows
            Row indices.
        weights
            One weight for each of `rows`.
        least
            Every literal whose gain exceeds this value is kept. The gain is minus the sum of the
            negative weights that the literal covers.

        Returns
        -------
        submatrix
            The matrix of `rows` by the kept literals.
        literals
            The indices of the kept literals in this matrix.
        """
        literals = select_literals_by_gain(self.row_index, rows, weights, least)
        return self._build_submatrix(rows, literals), literals

    def _build_submatrix(self, rows: Indices, literals: Indices) -> LiteralMatrix:
        row_mask = make_full_bitset(len(rows))
        return LiteralMatrix(decode_rows(self.row_index, rows, row_mask, literals), len(rows))

    def sizes_within(self, rows: Bits) -> Indices:
        """Count, for each literal, the given rows on which it is true.

        Parameters
        ----------
        rows
            A bitset of rows.
        """
        return _count_rows_within(self.bits, rows)

    def true_on_any(self, rows: Bits) -> Indices:
        """Return the indices of the literals that are true on at least one of the given rows.

        Parameters
        ----------
        rows
            A bitset of rows.
        """
        return np.flatnonzero(self.sizes_within(rows))

    def covers(self, conjunctions: Sequence[Conjunction]) -> Bits:
        """Return, for each conjunction, the bitset of the rows on which all its literals are true.

        Parameters
        ----------
        conjunctions
            Nonempty tuples of literal indices.
        """
        literals = np.fromiter(chain.from_iterable(conjunctions), np.int64)
        lengths = np.fromiter(map(len, conjunctions), np.int64)
        return _intersect_literals(self.bits, self.everyone, literals, lengths)

    def any_holds(self, conjunctions: Sequence[Conjunction]) -> Flags:
        """Return a mask of the rows that at least one conjunction covers.

        Parameters
        ----------
        conjunctions
            Nonempty tuples of literal indices.
        """
        return unpack(np.bitwise_or.reduce(self.covers(conjunctions), axis=0), self.n_rows)

    def shortened(
        self, conjunction: Conjunction, watched: Bits | None = None, usable: Flags | None = None
    ) -> Conjunction:
        """Return a conjunction without its redundant literals.

        Parameters
        ----------
        conjunction
            A tuple of literal indices.
        watched
            A bitset of rows; all by default. A literal is redundant if removing it adds none of
            these rows to the cover.
        usable
            A mask of literals; all by default. If one of them has exactly the same cover as
            `conjunction`, it is returned alone.
        """
        if len(conjunction) == 1:
            return conjunction
        watched = self.everyone if watched is None else watched
        sizes = self.sizes if usable is None else np.where(usable, self.sizes, -1)
        return tuple(_shorten(self.bits, sizes, watched, np.array(conjunction)).tolist())


@kernel
def _intersect_literals(bits: Bits, row_mask: Bits, literals: Indices, lengths: Indices) -> Bits:
    """Return the covers of the conjunctions of `lengths` that are concatenated in `literals`."""
    covers, start = np.empty((len(lengths), len(row_mask)), np.uint64), 0
    for index, length in enumerate(lengths):
        for word in range(len(row_mask)):
            covers[index, word] = row_mask[word]
        for literal in literals[start : start + length]:
            if not 0 <= literal < len(bits):
                raise IndexError("a conjunction has a literal index outside [0, n_literals)")
            for word in range(len(row_mask)):
                covers[index, word] &= bits[literal, word]
        start += length
    return covers


@kernel
def _count_rows_within(bits: Bits, rows: Bits) -> Indices:
    first, end = 0, len(rows)
    while first < end and not rows[first]:
        first += 1
    while first < end and not rows[end - 1]:
        end -= 1
    sizes = np.zeros(len(bits), np.int64)
    for literal in range(len(bits)):
        row_count = 0
        for word in range(np.uint64(first), np.uint64(end)):
            row_count += popcount(bits[literal, word] & rows[word])
        sizes[literal] = row_count
    return sizes


@kernel
def _shorten(bits: Bits, sizes: Indices, watched: Bits, literals: Indices) -> Indices:
    """Implement `LiteralMatrix.shortened`. `sizes` is -1 for a literal that is not usable."""
    cover, row_count = np.empty(bits.shape[1], np.uint64), 0
    for word in range(len(cover)):
        cover[word] = bits[literals[0], word]
        for literal in literals:
            cover[word] &= bits[literal, word]
        row_count += popcount(cover[word])
    # Search for a single literal with the same cover.
    for literal in range(len(bits)):
        word = 0
        while (
            sizes[literal] == row_count and word < len(cover) and bits[literal, word] == cover[word]
        ):
            word += 1
        if word == len(cover):
            literals[0] = literal
            return literals[:1]
    # Otherwise remove redundant literals, in reverse order.
    length = len(literals)
    for index in range(length - 1, -1, -1):
        is_required = length == 1
        for word in range(len(cover)):
            remaining_bits = ~cover[word] & watched[word]
            for other_index in range(length):
                if other_index != index:
                    remaining_bits &= bits[literals[other_index], word]
            is_required |= remaining_bits != 0
        if not is_required:
            length -= 1
            for later_index in range(index, length):
                literals[later_index] = literals[later_index + 1]
    return literals[:length]


@kernel
def weigh(sets: Bits, weights: Floats) -> Floats:
    """Return the total weight of the rows in each bitset.

    Parameters
    ----------
    sets
        A two-dimensional array of bitsets.
    weights
        One weight per row.
    """
    totals = np.empty(len(sets))
    for index in range(len(sets)):
        total = 0.0
        for word in range(sets.shape[1]):
            remaining_bits = sets[index, word]
            while remaining_bits:
                total += weights[64 * word + lowest_bit(remaining_bits)]
                remaining_bits &= remaining_bits - np.uint64(1)
        totals[index] = total
    return totals
