"""The training rows of one voter."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rulegen.common.bitsets import Bits, Floats, Indices, pack
from rulegen.pricing.matrix import LiteralMatrix, weigh
from rulegen.training.dataset import Dataset
from rulegen.training.sampling import draw_class_ranks


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows sorted by class, so that each class occupies few words of a bitset."""

    literals: LiteralMatrix
    y_encoded: Indices
    weights: Floats
    class_count: int

    @classmethod
    def from_dataset(cls, data: Dataset, rows: Indices | None = None) -> Self:
        """Create a sample from the ascending `rows` of `data`, or from all rows by default."""
        if rows is not None and len(rows) < data.n_rows:
            data = data.take(rows)
        return cls(data.literals, data.labels.codes, data.weights, data.n_classes)

    def draw_balanced_samples(self, voters: int, seed: int) -> list[Sample]:
        """Draw one sample per voter, with every class undersampled to the size of the rarest."""
        row_subsets = (select_balanced_rows(self.y_encoded, voter, seed) for voter in range(voters))
        return [
            Sample(
                self.literals.take_rows(rows),
                self.y_encoded[rows],
                self.weights[rows],
                self.class_count,
            )
            for rows in row_subsets
        ]

    @cached_property
    def class_weights(self) -> Floats:
        """The total weight of each class's rows."""
        return np.bincount(self.y_encoded, self.weights, self.class_count).astype(np.float64)

    @cached_property
    def class_bitsets(self) -> Bits:
        """The bitset of each class's rows."""
        return np.array(
            [pack(self.y_encoded == class_index) for class_index in range(len(self.class_weights))]
        )

    def get_class_rows(self, class_index: int) -> Indices:
        """Return the row indices of `class_index`, which are consecutive."""
        return np.arange(*self.y_encoded.searchsorted([class_index, class_index + 1]))

    def compute_information(self, class_index: int, covers: Bits) -> Floats:
        """Compute the information, formula (6), of the patterns of `class_index` with `covers`."""
        class_bitset = self.class_bitsets[class_index]
        positive_weights = weigh(covers & class_bitset, self.weights)
        negative_weights = weigh(covers & ~class_bitset, self.weights)
        return np.sqrt(positive_weights) - np.sqrt(negative_weights)


def select_balanced_rows(y_encoded: Indices, voter: int, seed: int) -> Indices:
    """Select all rows of the rarest class, and equally many of each other class (section 3).

    Voters take the rows of a larger class in round-robin order, which minimises their overlap.
    """
    class_sizes = np.bincount(y_encoded)
    min_class_size = class_sizes[class_sizes > 0].min()
    rotated_ranks = (draw_class_ranks(y_encoded, seed) - voter * min_class_size) % class_sizes[
        y_encoded
    ]
    return np.flatnonzero(rotated_ranks < min_class_size)
