"""Detect numeric columns in which parsing would merge cells that are distinct codes."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy.special import chdtrc

from rulegen.common.bitsets import Floats, Indices
from rulegen.data.column import Column

_MAX_EXACT_INTEGER = 2**53  # float64 represents every integer up to this
_MAX_EXACT_DIGITS = 15  # float64 distinguishes all decimals with this many significant digits
_MIN_MERGED_FRACTION = 0.1  # of the distinct values; nanosecond timestamps lose far fewer
_MAX_CODE_COUNT = 250  # with more distinct values, 1.1 and 1.10 are one measurement
_SIGNIFICANCE_LEVEL = 0.01
_FORMATTING = re.compile(r"[.,]0+(?=\D*$)|\D")  # makes 1200, 1,200 and $1200.00 equal


@dataclass(frozen=True, eq=False)
class Collisions:
    """The rows of a column whose cells have different digits but parse to the same float.

    Attributes
    ----------
    groups
        For each such float, the row indices of each digit string.
    value_count
        The number of distinct floats in the column.
    """

    groups: list[dict[str, list[int]]]
    value_count: int

    @classmethod
    def from_column(cls, column: Column, values: Floats) -> Self | None:
        """Return the collisions among the parsed `values` of `column`, or None without any."""
        dtype_kind = column.values.dtype.kind
        if dtype_kind in "bfmM":
            return None
        if dtype_kind in "iu" and not (np.abs(values) >= _MAX_EXACT_INTEGER).any():
            return None
        order = np.flatnonzero(~np.isnan(values))
        order = order[values[order].argsort()]
        sorted_values, cells = values[order], column.values[order]
        is_tie = sorted_values[1:] == sorted_values[:-1]
        colliding_values = sorted_values[1:][is_tie & (cells[1:] != cells[:-1])]
        row_indices = np.flatnonzero(np.isin(values, colliding_values))

        rows_by_value: dict[float, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for row_index, text in zip(
            row_indices.tolist(), column.take(row_indices).texts, strict=True
        ):
            rows_by_value[values[row_index]][_FORMATTING.sub("", text)].append(row_index)
        groups = [group for group in rows_by_value.values() if len(group) > 1]
        return cls(groups, len(order) - int(is_tie.sum())) if groups else None

    def is_categorical(self, classes: Indices | None) -> bool:
        """Return whether the column must be categorical, given each row's class if known."""
        truncated_groups = [
            group
            for group in self.groups
            if any(len(digits.strip("0")) > _MAX_EXACT_DIGITS for digits in group)
        ]
        merged_count = sum(len(group) - 1 for group in truncated_groups)
        if merged_count >= _MIN_MERGED_FRACTION * self.value_count:
            return True
        if classes is None or (not truncated_groups and self.value_count > _MAX_CODE_COUNT):
            return False
        return self._compute_p_value(classes) < _SIGNIFICANCE_LEVEL

    def _compute_p_value(self, classes: Indices) -> float:
        """Test by chi-squared that the class is independent of the digits, given the float."""
        statistic, degrees_of_freedom = 0.0, 0
        for group in self.groups:
            class_counts = [
                Counter(classes[row_indices].tolist()) for row_indices in group.values()
            ]
            totals = sum(class_counts, Counter[int]())
            association = sum(
                count**2 / (counts.total() * totals[class_index])
                for counts in class_counts
                for class_index, count in counts.items()
            )
            # With n - 1 for n, the statistic is unbiased in groups of a few rows.
            statistic += (totals.total() - 1) * (association - 1)
            degrees_of_freedom += (len(group) - 1) * (len(totals) - 1)
        return float(chdtrc(degrees_of_freedom, statistic)) if degrees_of_freedom else 1.0
