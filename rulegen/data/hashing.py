"""Hash rows by their values, independently of their order in the table."""

import zlib
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from rulegen.data.column import Column
from rulegen.data.table import Table

Hashes = NDArray[np.uint64]

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio; odd and well mixed
_HALF_WORD_BITS = np.uint64(32)


def combine_hashes(hashes: Hashes, values: NDArray[np.integer] | int) -> Hashes:
    """Mix `values` into `hashes` elementwise, and return the new hashes."""
    result = (hashes ^ np.asarray(values).astype(np.uint64, copy=False)) * _MULTIPLIER
    result ^= result >> _HALF_WORD_BITS
    return result


def hash_rows(table: Table, names: Sequence[str]) -> Hashes:
    """Hash each row of the parsed `table` by its cells in the columns `names`."""
    hashes = np.ones(len(table), np.uint64)
    if table.sparse is not None:
        cells = table.sparse[:, [table.get_column_index(name) for name in names]].tocoo()
        cell_hashes = combine_hashes(combine_hashes(_hash_floats(cells.data), 1), cells.col)
        np.add.at(hashes, cells.row, combine_hashes(cell_hashes, 1))
        return hashes
    for name in names:
        hashes = combine_hashes(hashes, _hash_cells(table[name]))
    return combine_hashes(hashes, 1)


def hash_texts(texts: Iterable[str]) -> Hashes:
    """Hash each of `texts`, ignoring case and surrounding whitespace."""
    encoded = (text.strip().lower().encode(errors="replace") for text in texts)
    return np.fromiter((zlib.crc32(data) | len(data) << 32 for data in encoded), np.uint64)


def _hash_cells(column: Column) -> Hashes:
    if column.dictionary is not None:  # here A and a may be two categories
        names = (name.encode(errors="replace") for name in [*column.dictionary, ""])
        return np.fromiter(map(zlib.crc32, names), np.uint64)[column.values]
    if column.values.dtype.kind == "f":
        return _hash_floats(column.values)
    return hash_texts(column.texts)


def _hash_floats(values: NDArray[np.floating]) -> Hashes:
    # Adding zero normalizes -0.0 to 0.0.
    bits = (values.astype(np.float64, copy=False) + 0.0).view(np.uint64)
    bits[np.isnan(values)] = 1
    return bits ^ (bits >> _HALF_WORD_BITS)
