"""Evaluate conditions on tables, for both training and prediction."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from rulegen.common.bitsets import Bits, count_words, pack, set_bits
from rulegen.conditions.base import BitsetWriter, Condition
from rulegen.conditions.equality import Equals
from rulegen.data.parsing import align_columns, apply_schema
from rulegen.data.schema import Input
from rulegen.data.table import Table


class Evaluator:
    """Evaluator of a fixed list of distinct `conditions` on tables with the schema `inputs`.

    Attributes
    ----------
    used_inputs
        The inputs that at least one condition refers to.
    """

    def __init__(self, inputs: Sequence[Input], conditions: Sequence[Condition]) -> None:
        self.inputs = inputs
        self.conditions = conditions
        index_groups: dict[tuple[str, type[Condition]], list[int]] = defaultdict(list)
        for index, condition in enumerate(conditions):
            index_groups[condition.column, type(condition)].append(index)
        self._writers: dict[str, list[BitsetWriter]] = defaultdict(list)
        for (name, condition_type), indices in index_groups.items():
            group = [conditions[index] for index in indices]
            self._writers[name].append(condition_type.build_writer(group, indices))
        self.used_inputs = [source for source in inputs if source.name in self._writers]
        self._has_only_binary_tests = bool(conditions) and all(
            isinstance(condition, Equals) and condition.value in (0, 1) for condition in conditions
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Evaluator, (self.inputs, self.conditions)

    def parse_table(self, table: Table) -> Table:
        """Return the columns of `table` that the conditions use, parsed according to `inputs`."""
        return (
            table
            if table.is_parsed
            else apply_schema(align_columns(table, self.inputs), self.used_inputs)
        )

    def __call__(self, table: Table, map_function: Callable[..., Iterable[None]] = map) -> Bits:
        """Return one bitset of rows per condition. `map_function` maps over the column names."""
        table = self.parse_table(table)
        bits = np.zeros((len(self.conditions), count_words(len(table))), np.uint64)

        def write_column(name: str) -> None:
            column = table[name]
            with np.errstate(over="ignore"):  # a threshold beyond float32 compares as infinite
                for write_bits in self._writers[name]:
                    write_bits(column, bits)

        if self._has_only_binary_tests and table.is_sparse_binary:
            self._write_sparse_binary(table, bits)
        else:
            list(map_function(write_column, self._writers))
        return bits

    def _write_sparse_binary(self, table: Table, bits: Bits) -> None:
        """Write `bits` directly from the sparse `table`, in time linear in its nonzero count."""
        column_indices = [table.column_indices[condition.column] for condition in self.conditions]
        nonzeros = table.sparse[:, column_indices].tocoo()
        set_bits(bits, nonzeros.col, nonzeros.row)
        is_negated = [condition.value == 0 for condition in self.conditions]
        bits[is_negated] ^= pack(np.ones(len(table), np.bool_))
