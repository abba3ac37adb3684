"""The schema, which specifies how each column is parsed. A fit infers it; prediction applies it."""

from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

import msgspec
import numpy as np

from rulegen.common.bitsets import Flags, Floats
from rulegen.data.categories import (
    BOOLEAN_SPELLINGS,
    CategoryMatcher,
    hash_category,
    normalize_category,
)
from rulegen.data.column import Categories, Column
from rulegen.data.dates import parse_date_column
from rulegen.data.durations import SECONDS_PER_DAY
from rulegen.data.formats import DateOrder, DecimalMark, ParsedValues
from rulegen.data.missing import is_missing
from rulegen.data.numbers import PERCENT, SECONDS, parse_number_column
from rulegen.data.origin import Origin
from rulegen.data.words import Tokens

Kind = Literal["text", "number", "date", "category"]

# A value is implausible if it is outside the training magnitudes by more than this factor.
PLAUSIBLE_FACTOR = 10
# A unitless column up to this magnitude contains fractions, so 12% can only mean 0.12 in it.
MAX_FRACTION_MAGNITUDE = 3.0


class _Input(msgspec.Struct, frozen=True, tag_field="kind", dict=True):
    name: str

    kind: ClassVar[Kind]


class FormatMasks(NamedTuple):
    """The masks of the cells to which the schema assigns the first and the second format."""

    first: Flags
    second: Flags


class NumberInput(_Input, tag="number", frozen=True):
    """The schema entry of a numeric column.

    Attributes
    ----------
    unit
        A currency sign, ``%``, ``seconds`` for durations, or empty. None if it was not
        recorded: any unit is then accepted, and ``12%`` is 12.
    decimal
        The decimal mark of the training data, if one was detected.
    smallest, largest
        The range of the nonzero training magnitudes, rounded outwards. It is used to detect
        a number in another format or unit.
    special_values
        Unordered sentinel codes such as -9, which satisfy no threshold condition.
    """

    unit: str | None = ""
    decimal: DecimalMark | None = None
    smallest: float = 0.0
    largest: float | None = None
    special_values: tuple[float, ...] = ()

    kind: ClassVar[Kind] = "number"

    @property
    def training_format(self) -> str | None:
        """The decimal mark used in training for a cell such as ``1,234``."""
        return self.decimal

    @property
    def is_recorded(self) -> bool:
        """False for a column that no rule tested at the fit, whose format is not stored."""
        return (self.unit, self.decimal, self.smallest, self.largest) != ("", None, 0, None)

    @property
    def is_boolean(self) -> bool:
        """Whether the training values were all 0 or 1, so that Boolean words are accepted."""
        return (self.smallest, self.largest) == (1, 1)

    @property
    def plausible_magnitudes(self) -> tuple[float, float]:
        """The minimum and maximum magnitude of a plausible value."""
        largest = np.inf if self.largest is None else self.largest
        return self.smallest / PLAUSIBLE_FACTOR, largest * PLAUSIBLE_FACTOR

    def is_compatible_unit(self, unit: str) -> bool:
        """Return whether a cell with `unit` is on this column's scale."""
        if self.unit is None or unit == self.unit or not self.is_recorded:
            return True
        if self.unit or unit == SECONDS:
            return False
        return unit != PERCENT or (self.largest or 0) <= MAX_FRACTION_MAGNITUDE

    def parse_cells(self, column: Column) -> ParsedValues:
        """Parse the cells of `column` under both decimal marks."""
        parsed = parse_number_column(column)
        if not (self.is_boolean and parsed.is_invalid.any()):
            return parsed
        categories = column.categories
        booleans = [
            BOOLEAN_SPELLINGS.get(normalize_category(name), name) for name in categories.names
        ]
        return parse_number_column(
            Column(column.name, np.array([*booleans, None], object)[categories.codes])
        )

    def assign_formats(self, parsed: ParsedValues) -> FormatMasks:
        """Assign the training or else the default decimal mark to the cells of `parsed`.

        A cell gets no mark if only the other one gives a plausible magnitude. Without a training
        mark, ``1.234`` defaults to a point, and ``1,234`` gets the only plausible mark, if any.
        """
        min_magnitude, max_magnitude = self.plausible_magnitudes
        by_point, by_comma = np.abs(parsed.first), np.abs(parsed.second)
        is_point_plausible = (min_magnitude <= by_point) & (by_point <= max_magnitude)
        is_comma_plausible = (min_magnitude <= by_comma) & (by_comma <= max_magnitude)
        only_point, only_comma = (
            is_point_plausible & ~is_comma_plausible,
            is_comma_plausible & ~is_point_plausible,
        )
        empty_mask = np.zeros_like(is_point_plausible)
        if self.decimal == "point":
            return FormatMasks(~only_comma, empty_mask)
        if self.decimal == "comma":
            return FormatMasks(empty_mask, ~only_point)
        has_point = by_point < by_comma
        return FormatMasks(np.where(has_point, ~only_comma, only_point), ~has_point & only_comma)

    def convert_units(
        self, column: Column, values: Floats, parsed: ParsedValues, origin: Origin
    ) -> Floats:
        """Return `values` in this column's unit. Reject a cell with an incompatible unit."""
        for unit, row_mask in parsed.units.items():
            if not self.is_compatible_unit(unit):
                expected = f"is in {self.unit}" if self.unit else "has no unit"
                raise self._build_unit_error(
                    column, row_mask, origin, f"is in {unit}, but the column {expected}"
                )
        if self.unit is None and PERCENT in parsed.units:
            values = values.copy()
            row_mask = parsed.units[PERCENT]
            values[row_mask] = [
                float(f"{100 * fraction:.15g}") for fraction in values[row_mask].tolist()
            ]
        is_unitless = ~parsed.units[self.unit] if self.unit in parsed.units else np.True_
        if self.unit == SECONDS and origin.is_workbook:
            return np.where(is_unitless, (values * SECONDS_PER_DAY).round(6), values)
        if self.unit == PERCENT:
            is_too_large = is_unitless & (np.abs(values) > max(self.plausible_magnitudes[1], 1))
            if is_too_large.any():
                message = "is out of range among percentages, where 12% is 0.12"
                raise self._build_unit_error(column, is_too_large, origin, message)
        return values

    def _build_unit_error(
        self, column: Column, row_mask: Flags, origin: Origin, message: str
    ) -> Exception:
        row_index = int(row_mask.argmax())
        cell = f"{column.get_text(row_index)!r} in column {self.name!r}"
        return origin.build_error(row_index, f"{cell} {message}; use the unit of the training data")


class DateInput(_Input, tag="date", frozen=True):
    """The schema entry of a date column. `order` is the date order detected in training, if any."""

    order: DateOrder | None = None

    kind: ClassVar[Kind] = "date"

    @property
    def training_format(self) -> str | None:
        """The date order used in training for a cell such as ``01/02/2024``."""
        return self.order

    def parse_cells(self, column: Column) -> ParsedValues:
        """Parse the cells of `column` under both date orders."""
        return parse_date_column(column)

    def assign_formats(self, parsed: ParsedValues) -> FormatMasks:
        """Assign the training date order, if there is one, to all cells of `parsed`."""
        row_count = len(parsed.first)
        return FormatMasks(
            np.full(row_count, self.order == "day-first"),
            np.full(row_count, self.order == "month-first"),
        )

    def convert_units(
        self, column: Column, values: Floats, parsed: ParsedValues, origin: Origin
    ) -> Floats:
        """Return `values` unchanged, since dates have one unit."""
        return values


class CategoryInput(_Input, tag="category", frozen=True):
    """The schema entry of a categorical column.

    Attributes
    ----------
    categories
        The canonical spellings of the training categories. None if they were not recorded:
        cells are then matched exactly, apart from the case of "true" and "false".
    literal_values
        Missing-value markers such as ``NA`` that are ordinary categories in this column.
    category_hashes
        The `hash_category` of each training category that is omitted from `categories`.
    """

    categories: tuple[str, ...] | None = None
    literal_values: tuple[str, ...] = ()
    category_hashes: tuple[int, ...] = ()

    kind: ClassVar[Kind] = "category"

    @cached_property
    def matcher(self) -> CategoryMatcher:
        """The lookup from variant spellings to `categories`."""
        return CategoryMatcher(self.categories or (), is_complete=not self.category_hashes)

    @cached_property
    def _hash_set(self) -> frozenset[int]:
        return frozenset(self.category_hashes)

    def is_new(self, name: str) -> bool:
        """Return whether the canonical `name` is known not to occur in the training data."""
        if self.categories is None or name in self.matcher.names:
            return False
        return not self.category_hashes or hash_category(name) not in self._hash_set

    @property
    def is_boolean(self) -> bool:
        """Whether the categories are false and true, in any spelling."""
        booleans = [
            BOOLEAN_SPELLINGS.get(normalize_category(name)) for name in self.categories or ()
        ]
        return len(booleans) == 2 and set(booleans) == {False, True} and not self.category_hashes

    def get_canonical_name(self, name: str) -> str:
        """Return the category that `name` matches, "" if it is missing, or `name` if it is new."""
        if name in self.literal_values:
            return name
        if matched_name := self.matcher.match_name(name):
            return matched_name
        if is_missing(name):
            return ""
        return name.capitalize() if name.casefold() in ("true", "false") else name

    def parse_column(self, column: Column) -> Column:
        """Return `column` dictionary-encoded by canonical category names."""
        categories = column.categories
        canonical_names = list(map(self.get_canonical_name, categories.names))
        if canonical_names != categories.names:
            categories = Categories.from_spellings(canonical_names, categories.codes)
        order = tuple(dict.fromkeys(filter(None, map(self.get_canonical_name, column.order))))
        return replace(
            column,
            values=categories.codes,
            dictionary=categories.names,
            order=order,
            parsed_as=self,
        )


class TextInput(_Input, tag="text", frozen=True):
    """The schema entry of a free-text column.

    Attributes
    ----------
    tokens
        The name of the tokenizer.
    unicode_version
        The version of the Unicode database that tokenized the training rows, if recorded.
    """

    tokens: Tokens = "signs"
    unicode_version: str | None = None

    kind: ClassVar[Kind] = "text"

    def parse_column(self, column: Column) -> Column:
        """Mark `column` as text. Its cells are tokenized later, one block at a time."""
        return column if column.parsed_as is self else replace(column, parsed_as=self)


OrderedInput = NumberInput | DateInput  # the kinds whose values have an order
Input = NumberInput | DateInput | CategoryInput | TextInput


def override_formats(
    column_input: Input, decimal: DecimalMark | None, order: DateOrder | None
) -> Input:
    """Return `column_input` with the user's `decimal` or `order`, and no magnitude check."""
    if decimal and isinstance(column_input, NumberInput):
        return msgspec.structs.replace(column_input, decimal=decimal, smallest=0.0, largest=None)
    if order and isinstance(column_input, DateInput):
        return msgspec.structs.replace(column_input, order=order)
    return column_input
