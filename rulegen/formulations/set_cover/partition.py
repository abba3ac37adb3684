"""Merge identically covered positives, so that they need only one row of the master."""

import numpy as np

from rulegen.common.bitsets import Bits, Floats, Indices
from rulegen.formulations.set_cover.problem import CoverProblem
from rulegen.pricing.jit import kernel, lowest_bit

_ONE = np.uint64(1)
_RATIO_DECIMALS = 9


class RowPartition:
    """A partition of the positives, refined rule by rule.

    Attributes
    ----------
    part_indices
        The index of each positive's part.
    part_count
        The number of parts.
    """

    def __init__(self, problem: CoverProblem) -> None:
        self.part_indices = np.zeros(problem.positive_count, np.int64)
        self.part_count = 1
        if problem.side_rows:
            # A part's dual is split in proportion to its rows' costs. That is valid only if the
            # constraints weigh those rows in the same proportion.
            costs = np.where(problem.miss_costs > 0, problem.miss_costs, 1.0)
            ratios = (problem.miss_coefficients / costs[:, None]).round(_RATIO_DECIMALS)
            signatures = np.column_stack([ratios + 0.0, problem.miss_costs > 0])
            distinct, part_indices = np.unique(signatures, axis=0, return_inverse=True)
            self.part_indices, self.part_count = part_indices.ravel(), len(distinct)

    def split_parts(self, covers: Bits) -> bool:
        """Refine until no part partly overlaps one of `covers`. Return whether any was split."""
        previous_count = self.part_count
        self.part_count = _split_parts(self.part_indices, self.part_count, covers)
        return self.part_count > previous_count

    def find_representatives(self) -> Indices:
        """Return one positive of each part."""
        representatives = np.empty(self.part_count, np.int64)
        representatives[self.part_indices] = np.arange(len(self.part_indices))
        return representatives

    def sum_by_part(self, values: Floats) -> Floats:
        """Sum `values` over the rows of each part."""
        return np.bincount(self.part_indices, values, self.part_count).astype(
            np.float64, copy=False
        )


@kernel
def _split_parts(part_indices: Indices, part_count: int, covers: Bits) -> int:
    """Move each cover's rows out of the parts that it partly overlaps. Return the part count."""
    part_sizes = np.zeros(len(part_indices) + 1, np.int64)
    covered_counts = np.zeros(len(part_indices) + 1, np.int64)
    new_parts = np.zeros(len(part_indices) + 1, np.int64)
    covered_rows = np.zeros(len(part_indices), np.int64)
    for part in part_indices:
        part_sizes[part] += 1
    for rule in range(len(covers)):
        covered_row_count = 0
        for word in range(covers.shape[1]):
            remaining_bits = covers[rule, word]
            while remaining_bits:
                covered_rows[covered_row_count] = 64 * word + lowest_bit(remaining_bits)
                covered_counts[part_indices[covered_rows[covered_row_count]]] += 1
                covered_row_count += 1
                remaining_bits &= remaining_bits - _ONE
        for part in range(part_count):
            new_parts[part] = part
            if 0 < covered_counts[part] < part_sizes[part]:
                new_parts[part] = part_count
                part_sizes[part_count] = covered_counts[part]
                part_sizes[part] -= covered_counts[part]
                part_count += 1
            covered_counts[part] = 0
        for index in range(covered_row_count):
            part_indices[covered_rows[index]] = new_parts[part_indices[covered_rows[index]]]
    return part_count
