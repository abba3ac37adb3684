"""Detect duplicate rows and frequency weights, so that copies of an observation share a fold."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rulegen.binarization.candidates import ParsedTable
from rulegen.common.bitsets import Floats, Indices
from rulegen.data.hashing import Hashes
from rulegen.data.schema import TextInput

# Equal rows are copies of one observation only if all three of these limits hold.
_MIN_DISTINCT_ROWS = 30
_MAX_COPY_FRACTION = 0.1  # of all rows, for the copies of one row
_MAX_CONFLICT_FRACTION = 0.01  # of the duplicates, for those whose labels differ
_CHANCE_FRACTION = 0.2  # duplicates are coincidental if chance explains this fraction of them
_MAX_MEAN_WEIGHT = 20  # above this mean weight, a row is not a single observation
_EXACT_INTEGER_LIMIT = 2**53  # from here on every float64 is an integer


@dataclass(frozen=True, eq=False)
class Duplicates:
    """The mapping from rows to independent observations.

    Attributes
    ----------
    observation_indices
        If equal rows are copies, each row's index among the distinct rows. None if they are
        equal by chance: such rows often differ in their labels, and recur in new data.
    has_frequency_weights
        Whether each row's weight is a count of observations.
    """

    observation_indices: Indices | None = None
    has_frequency_weights: bool = False

    @classmethod
    def from_rows(
        cls, y_encoded: Indices, hashes: Hashes, weights: Floats, parsed: ParsedTable
    ) -> Self:
        """Detect copies among the rows of `parsed`, given their sorted `y_encoded` and `hashes`."""
        is_new = np.append(True, (hashes[1:] != hashes[:-1]) | (y_encoded[1:] != y_encoded[:-1]))
        distinct_hashes = np.sort(hashes[is_new])
        conflict_count = int(np.count_nonzero(distinct_hashes[1:] == distinct_hashes[:-1]))
        distinct_count = len(distinct_hashes) - conflict_count
        observations = is_new.cumsum() - 1
        are_copies = (
            distinct_count >= _MIN_DISTINCT_ROWS
            and np.bincount(observations).max() <= _MAX_COPY_FRACTION * len(y_encoded)
            and conflict_count <= _MAX_CONFLICT_FRACTION * (len(y_encoded) - distinct_count)
            and not _are_equal_by_chance(parsed, np.bincount(observations))
        )
        if are_copies:
            return cls(observations)
        are_counts = (
            weights.min() < weights.max() < _EXACT_INTEGER_LIMIT
            and (weights == weights.round()).all()
        )
        return cls(
            has_frequency_weights=bool(
                are_counts and weights.mean() > _MAX_MEAN_WEIGHT and is_new.all()
            )
        )

    @property
    def duplication_factor(self) -> float:
        """The ratio of the row count to the effective sample size."""
        if self.observation_indices is None:
            return 1.0
        sizes = np.bincount(self.observation_indices)
        return float(sizes @ sizes / sizes.sum())

    def compute_cost_unit(self, weights: Floats) -> float:
        """Return the weight of one row, so that tolerances and penalties are scale-invariant."""
        if weights.min() == weights.max():
            return float(weights[0])
        mean = float(weights.mean())
        return 1.0 if self.has_frequency_weights or 1 <= mean <= _MAX_MEAN_WEIGHT else mean

    def take(self, rows: Indices) -> Duplicates:
        """Return the duplicates among only `rows`."""
        if self.observation_indices is None:
            return self
        return Duplicates(np.unique(self.observation_indices[rows], return_inverse=True)[1])


def _are_equal_by_chance(parsed: ParsedTable, copy_counts: Indices) -> bool:
    """Check whether the columns have so few values that independent rows would coincide too."""
    row_count = int(copy_counts.sum())
    if len(copy_counts) == row_count or parsed.table.sparse is not None:
        return False

    def compute_collision_rate(counts: Indices) -> float:
        return float((counts * (counts - 1.0)).sum()) / (row_count * (row_count - 1))

    expected_rate = 1.0
    for name in parsed.feature_names:
        column = parsed.table[name]
        if isinstance(column.parsed_as, TextInput):
            return False
        counts = np.unique(column.values, return_counts=True)[1]
        if column.dictionary is not None and 2 * len(counts) > len(copy_counts):
            return True  # equal rows merely share this category
        expected_rate *= compute_collision_rate(counts)
    return expected_rate >= _CHANCE_FRACTION * compute_collision_rate(copy_counts)
