"""All the columns of a program that is solved by column generation."""

import pickle
from collections import defaultdict
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from rulegen.engine.program import Columns, Program

type _Key = tuple[float, float, float, bool, bytes, bytes]


class ColumnPool:
    """The initial program's columns, then the generated ones. An index never changes.

    Attributes
    ----------
    payloads
        That of each column, or None.
    max_cost
        The largest absolute cost.
    """

    def __init__(self, program: Program) -> None:
        self.initial_program = program
        self.payloads: list[Any] = []
        self.max_cost = 0.0
        self._parts: list[Columns] = []
        self._indices: dict[_Key, list[int]] = defaultdict(list)
        self._append(program.columns)
        for index, key in enumerate(_compute_keys(program.columns)):
            self._indices[key].append(index)

    def __len__(self) -> int:
        return len(self.payloads)

    @cached_property
    def program(self) -> Program:
        """The initial program with every column."""
        self._parts = [Columns.join(self._parts)]
        initial = self.initial_program
        return Program(self._parts[0], initial.row_lower, initial.row_upper)

    def compute_cost_unit(self) -> float:
        """Return a power of two near the median cost, or 1 if every cost is 0."""
        costs = np.abs(self.program.columns.costs)
        return float(2.0 ** np.round(np.log2(np.median(costs[costs > 0])))) if costs.any() else 1.0

    def add(self, columns: Columns) -> list[int]:
        """Add those of `columns` that are new, and return the pool index of each.

        Columns are equal if their cost, coefficients, bounds, integrality and payload are.
        """
        indices, new_positions = list[int](), list[int]()
        payloads, new_payloads = columns.listed_payloads, dict[int, Any]()
        for position, key in enumerate(_compute_keys(columns)):
            equal_indices = self._indices[key]
            for index in equal_indices:
                other = new_payloads[index] if index in new_payloads else self.payloads[index]
                if _are_equal(payloads[position], other):
                    break
            else:
                index = len(self) + len(new_positions)
                equal_indices.append(index)
                new_positions.append(position)
                new_payloads[index] = payloads[position]
            indices.append(index)
        if new_positions:
            is_all_new = len(new_positions) == len(columns)
            self._append(columns if is_all_new else columns.take(new_positions))
        return indices

    def _append(self, columns: Columns) -> None:
        self._parts.append(columns)
        self.payloads += columns.listed_payloads
        self.max_cost = max(self.max_cost, float(np.abs(columns.costs).max(initial=0)))
        vars(self).pop("program", None)  # the cached property is out of date


def _compute_keys(columns: Columns) -> list[_Key]:
    rows, values = columns.rows.astype(np.int32, copy=False).tobytes(), columns.values.tobytes()
    row_size, value_size = np.dtype(np.int32).itemsize, columns.values.itemsize
    scalars = (columns.costs, columns.lower, columns.upper, columns.integer)
    return [
        (
            cost,
            lower,
            upper,
            is_integer,
            rows[row_size * start : row_size * end],
            values[value_size * start : value_size * end],
        )
        for cost, lower, upper, is_integer, (start, end) in zip(
            *(array.tolist() for array in scalars), pairwise(columns.starts.tolist()), strict=True
        )
    ]


def _are_equal(first: Any, second: Any) -> bool:
    """Compare payloads by content. ``==`` fails on arrays, and is identity on plain objects."""
    if first is second:
        return True
    try:
        return pickle.dumps(first) == pickle.dumps(second)
    except pickle.PicklingError, TypeError, AttributeError:  # such as an instance of a local class
        return repr(first) == repr(second)
