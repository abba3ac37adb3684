"""Deduplicate the chunks of a batch of texts, without creating a Python object for each chunk.

A chunk is a run of bytes between spaces. Deduplication only saves work, so it may miss duplicates,
but it never merges chunks that differ.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulegen.common.bitsets import Indices, concatenate_ranges

TERMINATOR = b"\xff"  # ends a text; never part of UTF-8
DELIMITER = b" \xff "

_KEY_BYTES = 16  # only shorter chunks are deduplicated
# Row n keeps the first n bytes of a key. Chunks contain no zero byte, so a key implies its length.
_KEY_MASKS = (np.tri(_KEY_BYTES + 1, _KEY_BYTES, -1, np.uint8) * np.uint8(255)).view(np.uint64)
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio


class Chunks(NamedTuple):
    """The chunks of a batch: occurrence n is entry ``ids[n]`` of `joined`, in row ``rows[n]``.

    `joined` has `entry_count` entries, in order of first occurrence, each followed by `DELIMITER`.
    """

    joined: bytes
    entry_count: int
    ids: Indices
    rows: NDArray[np.int32]


def deduplicate_chunks(joined_texts: bytes) -> Chunks:
    """Find the chunks of `joined_texts`, which has `DELIMITER` between texts and no zero byte."""
    buffer = np.frombuffer(b" %b%b" % (joined_texts, b" " * _KEY_BYTES), np.uint8)
    is_terminator = buffer == ord(TERMINATOR)
    is_in_chunk = (buffer != ord(" ")) & ~is_terminator
    boundaries = np.flatnonzero(is_in_chunk[1:] != is_in_chunk[:-1])
    starts, lengths = boundaries[::2] + 1, boundaries[1::2] - boundaries[::2]
    row_ends = starts.searchsorted(np.flatnonzero(is_terminator))
    row_lengths = np.diff(row_ends, prepend=0, append=len(starts))

    representatives = _find_representatives(buffer, starts, lengths)
    entries = np.flatnonzero(representatives == np.arange(len(starts)))
    id_by_entry = np.empty(len(starts), np.int64)
    id_by_entry[entries] = np.arange(len(entries))
    spaced_lengths = lengths[entries] + 1
    entry_bytes = buffer.take(concatenate_ranges(starts[entries] + spaced_lengths, spaced_lengths))
    return Chunks(
        entry_bytes.tobytes().replace(b" ", DELIMITER),
        len(entries),
        id_by_entry.take(representatives),
        np.arange(len(row_lengths), dtype=np.int32).repeat(row_lengths),
    )


def _find_representatives(buffer: NDArray[np.uint8], starts: Indices, lengths: Indices) -> Indices:
    """Return for each chunk the first chunk with its hash if they are equal, or else itself."""
    windows = np.ndarray(len(buffer) - _KEY_BYTES + 1, f"V{_KEY_BYTES}", buffer, strides=1)
    keys = windows[starts].view(np.uint64).reshape(-1, 2)
    keys &= _KEY_MASKS.take(lengths, axis=0, mode="clip")
    slot_bits = len(starts).bit_length()
    hashes = keys[:, 1] * _HASH_MULTIPLIER
    hashes ^= keys[:, 0]
    hashes *= _HASH_MULTIPLIER
    hashes >>= np.uint64(64 - slot_bits)
    slots, indices = hashes.view(np.int64), np.arange(len(starts))
    first_by_slot = np.full(1 << slot_bits, len(starts))
    np.minimum.at(first_by_slot, slots, indices)
    representatives = first_by_slot.take(slots)
    keys ^= keys.take(representatives, axis=0)
    # A key of full length may be truncated.
    is_unmatched = ((keys[:, 0] | keys[:, 1]) != 0) | (lengths >= _KEY_BYTES)
    np.copyto(representatives, indices, where=is_unmatched)
    return representatives
