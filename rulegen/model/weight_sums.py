"""Sum the weights of fired rules, by row and class."""

from collections.abc import Sequence

import numpy as np

from rulegen.common.bitsets import (
    Bits,
    Floats,
    Indices,
    concatenate_ranges,
    count,
    find_set_bits,
    unpack,
)

# A larger class group is summed in a column of its own, which is then added to its classes.
_MAX_EXPANDED_GROUP_SIZE = 2
# Measured costs, in multiply-adds of a matrix product: of adding one entry; and of preparing a
# conjunction for the product, per row and per block.
_SCATTER_COST, _UNPACK_COST, _SETUP_COST = 400, 30, 60_000


class WeightSummer:
    """The rules as a sparse matrix: entry n adds a rule's weight to one score column.

    Rule r has the conjunction ``rule_conjunctions[r]`` and the class indices ``rule_classes[r]``.
    The entries of a rule are consecutive, and so are those of a conjunction.
    """

    def __init__(
        self, rule_conjunctions: Indices, rule_classes: Sequence[tuple[int, ...]], class_count: int
    ) -> None:
        groups = [
            classes
            for classes in dict.fromkeys(rule_classes)
            if len(classes) > _MAX_EXPANDED_GROUP_SIZE
        ]
        self._membership = np.zeros((len(groups), class_count))
        for row, group in zip(self._membership, groups, strict=True):
            row[list(group)] = 1
        group_columns = {group: (class_count + index,) for index, group in enumerate(groups)}
        rule_columns = [group_columns.get(classes, classes) for classes in rule_classes]

        order = rule_conjunctions.argsort(kind="stable")
        self._rule_lengths = np.fromiter(map(len, rule_columns), np.int64)
        self._entry_rules = order.repeat(self._rule_lengths[order])
        self._entry_columns = np.array(
            [column for rule in order.tolist() for column in rule_columns[rule]], np.int64
        )
        self._rule_ends = np.empty_like(order)
        self._rule_ends[order] = self._rule_lengths[order].cumsum()
        self._conjunction_lengths = np.bincount(rule_conjunctions[self._entry_rules])
        self._conjunction_ends = self._conjunction_lengths.cumsum()

    def sum_rules(
        self, weights: Floats, intercepts: Floats, rules: Indices, rows: Indices, row_count: int
    ) -> Floats:
        """Return `intercepts` plus `weights`, given that ``rules[i]`` fired on ``rows[i]``."""
        ranges = self._rule_ends.take(rules), self._rule_lengths.take(rules)
        return self._sum_entries(weights, intercepts, *ranges, rows, row_count)

    def sum_conjunctions(
        self, weights: Floats, intercepts: Floats, bits: Bits, row_count: int
    ) -> Floats:
        """Return `intercepts` plus `weights`, given one bitset of rows per conjunction in `bits`.

        A few conjunctions, such as common words, cause most additions, and a matrix product makes
        those faster. `weights` must be integers, so that the order of additions has no effect.
        """
        ends, lengths = self._conjunction_ends, self._conjunction_lengths
        product_cost = row_count * (len(intercepts) + _UNPACK_COST) + _SETUP_COST
        is_dense = count(bits) * lengths > product_cost // _SCATTER_COST
        (dense,) = is_dense.nonzero()
        sparse, rows = find_set_bits(np.where(is_dense[:, None], 0, bits) if len(dense) else bits)
        sums = self._sum_entries(
            weights, intercepts, ends.take(sparse), lengths.take(sparse), rows, row_count
        )
        if len(dense):
            class_weights = self._sum_entries(
                weights, 0, ends[dense], lengths[dense], np.arange(len(dense)), len(dense)
            )
            sums += unpack(bits[dense], row_count).astype(np.float64).T @ class_weights
        return sums

    def _sum_entries(
        self,
        weights: Floats,
        intercepts: Floats | float,
        ends: Indices,
        lengths: Indices,
        rows: Indices,
        row_count: int,
    ) -> Floats:
        """Add to row ``rows[i]`` the ``lengths[i]`` entries that precede entry ``ends[i]``."""
        group_count, class_count = self._membership.shape
        sums = np.empty((row_count, class_count + group_count))
        initial_row = np.zeros(sums.shape[1])
        initial_row[:class_count] = intercepts
        sums[:] = initial_row
        entries = concatenate_ranges(ends, lengths)
        cells = (rows * sums.shape[1]).repeat(lengths)
        cells += self._entry_columns.take(entries)
        np.add.at(sums.reshape(-1), cells, weights.take(self._entry_rules.take(entries)))
        if not group_count:
            return sums
        class_sums = sums[:, class_count:] @ self._membership
        class_sums += sums[:, :class_count]
        return class_sums
