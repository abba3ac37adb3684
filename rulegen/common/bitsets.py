"""Row sets as bitsets: row i is bit i % 64 of word i // 64, and padding bits are zero."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Bits = NDArray[np.uint64]
Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


def as_kernel_array(array: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
    """Return `array` as a contiguous, writable `dtype` array, to avoid recompiling kernels."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable else array.copy()


def count_words(row_count: int) -> int:
    """Return the number of 64-bit words in a bitset of `row_count` rows."""
    return (row_count + 63) // 64


def make_full_bitset(row_count: int) -> Bits:
    """Return the bitset in which all `row_count` rows are set."""
    return np.frombuffer(
        bytearray(((1 << row_count) - 1).to_bytes(8 * count_words(row_count), "little")), np.uint64
    )


def pack(flags: Flags) -> Bits:
    """Pack booleans into bitsets of 64 rows per word, with padding bits zero.

    Parameters
    ----------
    flags
        A boolean array whose last axis indexes the rows.
    """
    packed = np.zeros((*flags.shape[:-1], 8 * count_words(flags.shape[-1])), np.uint8)
    packed_bytes = np.packbits(flags, axis=-1, bitorder="little")
    packed[..., : packed_bytes.shape[-1]] = packed_bytes
    return packed.view(np.uint64)


def unpack(bits: Bits, n_rows: int) -> Flags:
    """Unpack bitsets into booleans, inverting `pack`.

    Parameters
    ----------
    bits
        An array whose last axis is a bitset.
    n_rows
        The number of rows, which is the length of the last axis of the result.
    """
    as_bytes = np.ascontiguousarray(bits).view(np.uint8)
    return np.unpackbits(as_bytes, axis=-1, count=n_rows, bitorder="little").view(np.bool_)


def count(bits: Bits) -> Indices:
    """Count the set bits of each bitset.

    Parameters
    ----------
    bits
        An array whose last axis is a bitset.
    """
    return np.bitwise_count(bits).sum(axis=-1, dtype=np.int64)


def set_bits(bits: Bits, set_indices: NDArray[np.integer], rows: NDArray[np.integer]) -> None:
    """Set bit ``rows[i]`` of ``bits[set_indices[i]]`` for every i, in place."""
    masks = np.left_shift(np.uint8(1), rows.astype(np.uint8) & 7)
    byte_indices = np.multiply(set_indices, 8 * bits.shape[1], dtype=np.int64)
    byte_indices += rows >> 3
    np.bitwise_or.at(bits.view(np.uint8).reshape(-1), byte_indices, masks)


def concatenate_ranges(ends: Indices, lengths: Indices) -> Indices:
    """Return the concatenation of ``range(ends[i] - lengths[i], ends[i])`` over all i."""
    indices = (ends - lengths.cumsum()).repeat(lengths)
    indices += np.arange(len(indices))
    return indices


def find_set_bits(bits: Bits) -> tuple[Indices, Indices]:
    """Return the bitset indices and the row indices of all set bits, in row-major order.

    Only nonzero words of `bits` are unpacked.
    """
    nonzero_words = np.flatnonzero(bits != 0)
    as_bytes = bits.reshape(-1)[nonzero_words].view(np.uint8)
    nonzero_bytes = np.flatnonzero(as_bytes != 0)
    bit_indices = np.flatnonzero(
        np.unpackbits(as_bytes[nonzero_bytes], bitorder="little").view(np.bool_)
    )
    set_indices, word_indices = np.divmod(nonzero_words, max(bits.shape[1], 1))
    first_rows = word_indices[nonzero_bytes >> 3] * 64 + (nonzero_bytes & 7) * 8
    return set_indices[nonzero_bytes >> 3][bit_indices >> 3], first_rows[bit_indices >> 3] + (
        bit_indices & 7
    )
