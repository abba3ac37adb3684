"""Apply a schema to a table, for both training and prediction."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from rulegen.common.bitsets import Flags
from rulegen.data.column import Column
from rulegen.data.dates import parse_date
from rulegen.data.formats import ParsedValues
from rulegen.data.origin import Origin
from rulegen.data.schema import FormatMasks, Input, NumberInput, OrderedInput
from rulegen.data.table import Table, make_positional_names
from rulegen.errors import InputError

_KIND_DESCRIPTIONS = {"number": "numbers", "date": "dates like 2024-12-31"}


def align_columns(table: Table, inputs: Sequence[Input]) -> Table:
    """Match the columns of `table` to `inputs` by name or, if it has no names, by index."""
    names = [column_input.name for column_input in inputs]
    if list(table.names) == names:
        return table
    has_positional_names = names == make_positional_names(len(names))
    if table.has_names and not (has_positional_names and set(names).isdisjoint(table.names)):
        return table
    if table.is_text_list:
        if [column_input.kind for column_input in inputs] != ["text"]:
            raise InputError(f"the model requires the columns {names}, got a list of texts")
    elif len(table.names) != len(names):
        raise InputError(
            f"X has {len(table.names)} features, but the model is expecting "
            f"{len(names)} features as input"
        )
    return table.rename_columns(names)


def apply_schema(table: Table, inputs: Sequence[Input]) -> Table:
    """Parse the columns of `table` that `inputs` name into typed values.

    Raises
    ------
    InputError
        If a cell has the wrong type or unit for its column, or is ambiguous.
    """
    origin = table.origin
    if table.sparse is not None:  # typed cells need no format detection, so parse lazily
        inputs_by_name = {column_input.name: column_input for column_input in inputs}
        selected = table.select_columns(list(inputs_by_name))
        parsed_table = selected.map_columns(
            lambda column: _parse_sparse_column(inputs_by_name[column.name], column, origin)
        )
        return replace(parsed_table, is_parsed=True)
    # Detect the formats of all columns before selecting the format of any.
    parsed_by_name = scan_formats(table, inputs)
    columns = [
        parse_column(
            column_input,
            table[column_input.name],
            parsed_by_name.pop(column_input.name, None),
            origin,
        )
        for column_input in inputs
    ]
    origin.detected_formats.check_assumptions()
    return Table.from_columns(columns, len(table), origin=origin, is_parsed=True)


def scan_formats(table: Table, inputs: Iterable[Input]) -> dict[str, ParsedValues]:
    """Parse the raw number and date columns in `inputs`, and record their detected formats."""
    parsed_by_name = {}
    for column_input in inputs:
        column = table[column_input.name]
        if isinstance(column_input, OrderedInput) and not isinstance(
            column.parsed_as, type(column_input)
        ):
            parsed_by_name[column_input.name] = column_input.parse_cells(column)
            table.origin.detected_formats.record_column(
                column_input.name, parsed_by_name[column_input.name], column_input.training_format
            )
    return parsed_by_name


def _parse_sparse_column(column_input: Input, column: Column, origin: Origin) -> Column:
    parsed = column_input.parse_cells(column) if isinstance(column_input, OrderedInput) else None
    return parse_column(column_input, column, parsed, origin)


def parse_column(
    column_input: Input, column: Column, parsed: ParsedValues | None, origin: Origin
) -> Column:
    """Convert `column` to typed values. A raw number or date column requires `parsed`."""
    if not isinstance(column_input, OrderedInput):
        return column_input.parse_column(column)
    if parsed is None:
        return column
    if parsed.is_invalid.any():
        row_index = int(parsed.is_invalid.argmax())
        text = get_truncated_text(column, row_index)
        message = f"must contain {_KIND_DESCRIPTIONS[column_input.kind]}, got {text!r}"
        if column_input.kind == "number" and parse_date(column.get_text(row_index)):
            message += (
                ", which is a date. If the model was fitted on spreadsheet date serials, pass "
                "serials, or refit with the column formatted as dates"
            )
        raise origin.build_error(row_index, f"column {column_input.name!r} {message}")
    values = parsed.select_values(_resolve_ambiguous_cells(column_input, column, parsed, origin))
    return Column(
        column.name,
        column_input.convert_units(column, values, parsed, origin),
        parsed_as=column_input,
    )


def _resolve_ambiguous_cells(
    column_input: OrderedInput, column: Column, parsed: ParsedValues, origin: Origin
) -> Flags | bool:
    """Return the mask of the ambiguous cells that take the second format."""
    if parsed.is_typed or not parsed.is_ambiguous.any():
        return False
    detected_formats, format_options = origin.detected_formats, parsed.format_options
    if override := detected_formats.get_override(format_options):
        return override == format_options.second

    assigned = column_input.assign_formats(parsed)
    if (
        isinstance(column_input, NumberInput)
        and not column_input.is_recorded
        and origin.has_semicolons
    ):
        # As at a fit, such a file has no default decimal mark.
        assigned = FormatMasks(np.zeros_like(assigned.first), np.zeros_like(assigned.second))
    for format_name, mask in zip(
        (format_options.first, format_options.second), assigned, strict=True
    ):
        if (assumed := mask & parsed.is_ambiguous).any():
            cause = f"the model assumes {format_name}, but other cells contradict that"
            error = build_ambiguity_error(column, assumed, parsed, origin, f" ({cause})")
            detected_formats.record_assumption(
                column_input.name, format_options, format_name, error
            )

    is_unresolved = parsed.is_ambiguous & ~assigned.first & ~assigned.second
    if not is_unresolved.any():
        return assigned.second
    error = build_ambiguity_error(column, is_unresolved, parsed, origin)
    formats = detected_formats.get_formats(column_input.name, format_options)
    if len(formats) != 1:
        raise error
    (format_name,) = formats
    detected_formats.record_assumption(column_input.name, format_options, format_name, error)
    return (
        assigned.second | is_unresolved if format_name == format_options.second else assigned.second
    )


def build_ambiguity_error(
    column: Column, mask: Flags, parsed: ParsedValues, origin: Origin, cause: str = ""
) -> InputError:
    """Build the error for the first ambiguous cell in `mask`."""
    row_index = int(mask.argmax())
    cell = f"{column.get_text(row_index)!r} in column {column.name!r}"
    return origin.build_error(
        row_index, f"{cell} is ambiguous{cause}; {parsed.format_options.usage_hint}"
    )


def get_truncated_text(column: Column, row_index: int, max_length: int = 60) -> str:
    """Return the cell at `row_index` as text, truncated to `max_length` characters."""
    text = column.get_text(row_index)
    return text if len(text) <= max_length else f"{text[:max_length]}..."
