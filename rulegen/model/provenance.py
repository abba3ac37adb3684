"""A fingerprint that identifies a model's training table without revealing its rows."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rulegen.common.bitsets import Flags
from rulegen.data.categories import normalize_category
from rulegen.data.column import Column
from rulegen.data.frames import to_column
from rulegen.data.hashing import Hashes, combine_hashes, hash_rows, hash_texts
from rulegen.data.table import Table


@dataclass(frozen=True)
class Provenance:
    """A fingerprint of the table given to a fit, independent of row order and file format.

    Attributes
    ----------
    columns
        The columns that are hashed, in addition to the labels.
    digest
        The SHA-256 of the row hashes in ascending order.
    held_out
        A bitmask of the ``--holdout`` test set in that order; empty if there was no test set.
    ignores_spelling
        Whether categories are hashed after `normalize_category`, because a model cannot restore
        the spelling of a category that it stores as a hash. False in formats 1 and 2.
    """

    columns: tuple[str, ...]
    digest: str
    held_out: bytes = b""
    ignores_spelling: bool = False

    @classmethod
    def from_table(
        cls, table: Table, columns: Sequence[str], labels: object, is_test: Flags | None = None
    ) -> Self:
        """Hash `columns` of the parsed `table` and `labels`; `is_test` masks the test set."""
        hashes, exact_hashes = _hash_rows(table, columns, labels, ignores_spelling=True)
        if is_test is None:
            return cls(tuple(columns), _compute_digest(np.sort(hashes)), ignores_spelling=True)
        order = np.lexsort((is_test, exact_hashes, hashes))
        held_out = np.packbits(is_test[order]).tobytes()
        return cls(tuple(columns), _compute_digest(hashes[order]), held_out, ignores_spelling=True)

    def find_test_rows(self, table: Table, labels: object) -> Flags | None:
        """Return the test-set mask of `table`; None if it and `labels` do not match the digest.

        Rows that are equal in `columns` and in their label are interchangeable.
        """
        if not set(self.columns) <= set(table.names):
            return None
        hashes, exact_hashes = _hash_rows(
            table, self.columns, labels, ignores_spelling=self.ignores_spelling
        )
        order = np.lexsort((exact_hashes, hashes))
        if _compute_digest(hashes[order]) != self.digest:
            return None
        is_test = np.zeros(len(order), np.bool_)
        if self.held_out:
            is_test[order] = np.unpackbits(np.frombuffer(self.held_out, np.uint8), count=len(order))
        return is_test


def _hash_rows(
    table: Table, columns: Sequence[str], labels: object, *, ignores_spelling: bool
) -> tuple[Hashes, Hashes]:
    """Return each row's hash for the digest, and a spelling-sensitive one that breaks ties."""
    categories = to_column("the labels", labels).categories
    label_hashes = hash_texts([*categories.names, ""])[categories.codes]
    exact_hashes = combine_hashes(hash_rows(table, columns), label_hashes)
    has_categories = table.sparse is None and any(table[name].dictionary for name in columns)
    if not (ignores_spelling and has_categories):
        return exact_hashes, exact_hashes
    normalized_table = table.map_columns(_normalize_spelling)
    return combine_hashes(hash_rows(normalized_table, columns), label_hashes), exact_hashes


def _normalize_spelling(column: Column) -> Column:
    if column.dictionary is None:
        return column
    return replace(column, dictionary=list(map(normalize_category, column.dictionary)))


def _compute_digest(hashes: Hashes) -> str:
    return hashlib.sha256(hashes.astype("<u8").tobytes()).hexdigest()
