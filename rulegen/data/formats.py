"""Resolve cells that are valid in two formats, such as ``1,234`` and ``01/02/2024``.

If a cell and the schema determine the format, other rows cannot change it. They can only
contradict it, which is an error. A row's prediction therefore never depends on other rows.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from rulegen.common.bitsets import Flags, Floats
from rulegen.errors import InputError

DecimalMark = Literal["point", "comma"]
DateOrder = Literal["day-first", "month-first"]


class FormatOptions(NamedTuple):
    """Two alternative formats, and the command-line option that selects one."""

    option: str
    first: str
    second: str

    def get_alternative(self, format_name: str) -> str:
        """Return the format other than `format_name`."""
        return self.second if format_name == self.first else self.first

    @property
    def usage_hint(self) -> str:
        """The text that tells the user how to select a format."""
        return f"pass {self.option} {self.first} or {self.option} {self.second}"


DECIMAL_MARKS = FormatOptions("--decimal", "point", "comma")
DATE_ORDERS = FormatOptions("--dates", "day-first", "month-first")


@dataclass(frozen=True, eq=False)
class ParsedValues:
    """A column's cells, parsed under each of two alternative formats.

    Attributes
    ----------
    first, second
        The values under each format; NaN where a cell is missing or invalid in that format.
    is_invalid
        The mask of the cells that are present but invalid in both formats.
    units
        The row mask of each unit, such as ``%``.
    """

    format_options: FormatOptions
    first: Floats
    second: Floats
    is_invalid: Flags
    units: dict[str, Flags] = field(default_factory=dict)

    @classmethod
    def from_typed(
        cls, format_options: FormatOptions, values: Floats, unit: str = ""
    ) -> ParsedValues:
        """Wrap natively typed `values`, which are the same in both formats."""
        units = {unit: ~np.isnan(values)} if unit else {}
        return cls(format_options, values, values, np.zeros(len(values), np.bool_), units)

    @property
    def is_typed(self) -> bool:
        """Whether no cell was text."""
        return self.first is self.second

    @cached_property
    def is_ambiguous(self) -> Flags:
        """The mask of the cells that are valid in both formats, with different values."""
        return (self.first < self.second) | (self.first > self.second)

    @cached_property
    def detected_formats(self) -> set[str]:
        """The formats that are the only valid one for at least one cell."""
        if self.is_typed:
            return set()
        is_valid_first, is_valid_second = ~np.isnan(self.first), ~np.isnan(self.second)
        exclusive_masks = {
            self.format_options.first: is_valid_first & ~is_valid_second,
            self.format_options.second: is_valid_second & ~is_valid_first,
        }
        return {format_name for format_name, mask in exclusive_masks.items() if mask.any()}

    def select_values(self, use_second: Flags | bool) -> Floats:
        """Return each cell's valid value. If ambiguous, `use_second` selects the second format."""
        if self.is_typed:
            return self.first
        is_second = np.isnan(self.first) | (self.is_ambiguous & use_second)
        return np.where(is_second, self.second, self.first)


@dataclass
class DetectedFormats:
    """The formats detected in all blocks of one file that have been read so far.

    Attributes
    ----------
    overrides
        The formats that the user specified. They override the schema and the file.
    """

    overrides: set[str] = field(default_factory=set)
    _formats_by_column: dict[str, set[str]] = field(default_factory=dict)
    _training_formats: dict[str, str | None] = field(default_factory=dict)
    _assumptions: dict[tuple[str, FormatOptions, str], InputError] = field(default_factory=dict)

    def get_override(self, format_options: FormatOptions) -> str | None:
        """Return the member of `format_options` that the user specified, or None."""
        return next(
            (
                name
                for name in (format_options.first, format_options.second)
                if name in self.overrides
            ),
            None,
        )

    def record_column(
        self, column_name: str, parsed: ParsedValues, expected: str | None = None
    ) -> None:
        """Record the formats detected in `parsed`, and the `expected` format from training."""
        if formats := parsed.detected_formats:
            self._formats_by_column.setdefault(column_name, set()).update(formats)
        self._training_formats[column_name] = expected

    def get_formats(self, column_name: str, format_options: FormatOptions) -> set[str]:
        """Return the formats detected in `column_name` or, if none, in the other columns."""
        candidates = {format_options.first, format_options.second}
        if column_formats := self._formats_by_column.get(column_name, set()) & candidates:
            return column_formats
        expected = self._training_formats.get(column_name)
        other_formats: set[str] = set()
        for other_column, formats in self._formats_by_column.items():
            # A column whose format also differed in training is uninformative.
            matches_training = formats == {self._training_formats[other_column]}
            differed_in_training = (
                matches_training and expected is not None and expected not in formats
            )
            if not differed_in_training:
                other_formats |= formats & candidates
        return other_formats if len(other_formats) == 1 else set()

    def record_assumption(
        self, column_name: str, format_options: FormatOptions, format_name: str, error: InputError
    ) -> None:
        """Record that a cell was parsed as `format_name`, and the `error` to raise if wrong."""
        self._assumptions.setdefault((column_name, format_options, format_name), error)

    def check_assumptions(self) -> None:
        """Raise the error of the first assumption that the detected formats contradict."""
        for (column_name, format_options, format_name), error in self._assumptions.items():
            if format_options.get_alternative(format_name) in self.get_formats(
                column_name, format_options
            ):
                raise error
