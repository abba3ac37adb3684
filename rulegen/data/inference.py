"""Infer the schema from the training rows. No other module infers how a column is parsed."""

import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any

import numpy as np

from rulegen.common.bitsets import Indices
from rulegen.data.categories import find_canonical_spellings
from rulegen.data.collisions import Collisions
from rulegen.data.column import Categories, Column
from rulegen.data.formats import DATE_ORDERS, DECIMAL_MARKS, ParsedValues
from rulegen.data.missing import find_literal_values, is_missing
from rulegen.data.numbers import PERCENT, parse_number_column
from rulegen.data.origin import Origin
from rulegen.data.parsing import build_ambiguity_error, parse_column
from rulegen.data.schema import (
    CategoryInput,
    DateInput,
    Input,
    NumberInput,
    OrderedInput,
    TextInput,
)
from rulegen.data.table import Table
from rulegen.data.type_inference import detect_ordered_values, is_free_text
from rulegen.data.words import Tokens
from rulegen.errors import InputError

# Significant digits of the stored magnitudes: enough for a scale, too few to identify a row.
_MAGNITUDE_DIGITS = 2


@dataclass(frozen=True, kw_only=True)
class ColumnDeclarations:
    """The column types that the user declared."""

    text: Collection[str] = ()
    categorical: Collection[str] = ()
    numeric: Collection[str] = ()
    tokens: Tokens = "words"

    def check_columns(self, table: Table) -> None:
        """Reject a declared column that is not in `table`, or that has conflicting types."""
        for name in (*self.text, *self.categorical, *self.numeric):
            table.get_column_index(name)
            if name in self.numeric and (name in self.text or name in self.categorical):
                raise InputError(
                    f"column {name!r} is declared numeric and also text or categorical"
                )


def infer_schema(
    table: Table, declarations: ColumnDeclarations, classes: Indices | None = None
) -> tuple[tuple[Input, ...], Table]:
    """Return the inferred schema of `table`, and the table parsed by that schema.

    Parameters
    ----------
    table
        The training rows.
    declarations
        The column types that override inference.
    classes
        Each row's class index, used to test whether two spellings are the same category.
    """
    table = _parse_ordered_columns(
        table, declarations, lambda collisions: collisions.is_categorical(classes)
    )
    inputs: list[Input] = []
    for name in table.names:
        column = table[name]
        if isinstance(column.parsed_as, OrderedInput):
            inputs.append(column.parsed_as)
        elif name not in declarations.categorical and (
            name in declarations.text or is_free_text(column)
        ):
            inputs.append(TextInput(name, declarations.tokens, unicodedata.unidata_version))
        else:
            inputs.append(_infer_category_input(column, table.origin, classes))
    inputs_by_name = dict(zip(table.names, inputs, strict=True))
    parsed_table = table.map_columns(
        lambda column: parse_column(inputs_by_name[column.name], column, None, table.origin)
    )
    return tuple(inputs), replace(parsed_table, is_parsed=True)


def parse_ordered_columns(table: Table, declarations: ColumnDeclarations) -> Table:
    """Parse the numbers and dates of `table`, except columns whose kind depends on the labels."""
    return _parse_ordered_columns(table, declarations, lambda _: True)


def _parse_ordered_columns(
    table: Table, declarations: ColumnDeclarations, should_skip: Callable[[Collisions], bool]
) -> Table:
    """Parse numbers and dates. `should_skip` decides for a column in which cells would merge."""
    declarations.check_columns(table)
    origin = table.origin

    def parse_cells(column: Column) -> ParsedValues | None:
        if (
            column.parsed_as
            or column.name in declarations.text
            or column.name in declarations.categorical
        ):
            return None
        if column.name in declarations.numeric:
            return parse_number_column(column)
        return detect_ordered_values(column, origin)

    def apply_inferred_input(column: Column, parsed: ParsedValues | None) -> Column:
        if parsed is None:
            return column
        may_be_codes = (
            parsed.format_options is DECIMAL_MARKS and column.name not in declarations.numeric
        )
        if may_be_codes and table.sparse is None:
            collisions = Collisions.from_column(column, parsed.select_values(use_second=False))
            if collisions and should_skip(collisions):
                return column
        return parse_column(_infer_ordered_input(column, parsed, origin), column, parsed, origin)

    if table.sparse is not None:
        return table.map_columns(lambda column: apply_inferred_input(column, parse_cells(column)))
    # Detect the formats of all columns before selecting the format of any.
    parsed_by_name = {name: parse_cells(table[name]) for name in table.names}
    for name, parsed in parsed_by_name.items():
        if parsed is not None:
            origin.detected_formats.record_column(name, parsed)
    columns = [apply_inferred_input(table[name], parsed_by_name.pop(name)) for name in table.names]
    return replace(table, load_column=columns.__getitem__)


def _infer_ordered_input(column: Column, parsed: ParsedValues, origin: Origin) -> OrderedInput:
    format_name: Any = _infer_format(column, parsed, origin)
    if parsed.format_options is DATE_ORDERS:
        return DateInput(column.name, format_name)

    units = sorted(parsed.units, key=lambda unit: -parsed.units[unit].sum())
    unit = units[0] if units else ""
    magnitudes = np.abs(parsed.select_values(use_second=format_name == DECIMAL_MARKS.second))
    if unit == PERCENT:  # so that a bare 15 among percentages is out of range
        magnitudes = magnitudes[parsed.units[PERCENT]]
    is_finite_nonzero = (magnitudes > 0) & (magnitudes < np.inf)
    if not is_finite_nonzero.any():
        return NumberInput(column.name, unit, format_name, largest=None if unit else 0.0)
    smallest = _round_magnitude(
        magnitudes.min(where=is_finite_nonzero, initial=np.inf), ROUND_FLOOR
    )
    largest = _round_magnitude(magnitudes.max(where=is_finite_nonzero, initial=0), ROUND_CEILING)
    return NumberInput(
        column.name,
        unit=unit,
        decimal=format_name,
        smallest=smallest,
        largest=largest if largest < np.inf else None,
    )


def _round_magnitude(magnitude: np.floating, rounding: str) -> float:
    return float(Context(_MAGNITUDE_DIGITS, rounding).create_decimal(str(magnitude)))


def _infer_format(column: Column, parsed: ParsedValues, origin: Origin) -> str | None:
    """Return the user's format, else the one detected in `column`, else in the other columns."""
    if parsed.is_typed:
        return None
    detected_formats, format_options = origin.detected_formats, parsed.format_options
    if override := detected_formats.get_override(format_options):
        return override
    formats = detected_formats.get_formats(column.name, format_options)
    if len(formats) == 1:
        return next(iter(formats))
    if not parsed.is_ambiguous.any():
        return None
    # The default for 1.125 is a decimal point, except in a semicolon-separated file.
    has_comma = (np.abs(parsed.first) > np.abs(parsed.second)).any()
    if format_options is DECIMAL_MARKS and not (formats or has_comma or origin.has_semicolons):
        return DECIMAL_MARKS.first
    raise build_ambiguity_error(column, parsed.is_ambiguous, parsed, origin)


def _infer_category_input(column: Column, origin: Origin, classes: Indices | None) -> CategoryInput:
    encoded = column.categories
    names = [
        name for name, row_count in zip(encoded.names, encoded.counts, strict=True) if row_count
    ]
    literal_values = find_literal_values(names, uses_missing_markers=origin.uses_missing_markers)
    values = {name for name in names if name in literal_values or not is_missing(name)}
    encoded = Categories.from_spellings(
        [name if name in values else "" for name in encoded.names], encoded.codes
    )
    variant_spellings = find_canonical_spellings(encoded, classes)
    categories = {
        # So that a frame and a spreadsheet of the same Booleans give the same rules.
        name.capitalize() if name.casefold() in ("true", "false") else name
        for name in values - variant_spellings.keys()
    }
    literal_values = tuple(name for name in literal_values if name in categories)
    return CategoryInput(column.name, tuple(sorted(categories)), literal_values)
