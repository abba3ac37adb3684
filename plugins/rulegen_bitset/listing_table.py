"""A hash table of all conjunctions below a cutoff, which keeps the best one for each key.

It reuses the arrays of a `Shortlist`. Its last slot stays empty, and so holds the cutoff.
"""

import numpy as np

from rulegen.plugin import Indices, Shortlist, kernel

_MAX_PROBES = 64  # a longer probe sequence means that the table is nearly full


@kernel
def insert_conjunction(
    table: Shortlist, value: float, key: np.uint64, path: Indices, length: int
) -> bool:
    """Insert ``path[:length]`` unless `key` has a better entry. Return False if `table` is full."""
    values, keys, literals = table
    for probe in range(_MAX_PROBES):
        slot = (key + np.uint64(probe)) % np.uint64(len(keys) - 1)
        if literals[slot, 0] < 0 or keys[slot] == key:
            if value < values[slot]:
                values[slot], keys[slot] = value, key
                for index in range(length):
                    literals[slot, index] = path[index]
            return True
    return False
