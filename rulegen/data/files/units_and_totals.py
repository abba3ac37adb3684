"""Reject a row of units below the header, and a row of totals below the data."""

import re
from collections.abc import Sequence

import numpy as np

from rulegen.data.numbers import parse_number, parse_number_column
from rulegen.data.schema import Input, OrderedInput
from rulegen.data.table import Table

_TOTAL = re.compile(r"(?i)(?:(?:grand|sub)[ -]?)?(?:totals?|sum|summe|gesamt|average|mean):?")
_DASHES = ("-", "–", "—")  # for "no unit"
_MIN_ROWS = 3
_COMPARED_ROWS = 50
_MAX_MESSAGE_CHARACTERS = 60
_SUM_TOLERANCE = 1e-6  # relative


def check_first_row(table: Table, inputs: Sequence[Input]) -> None:
    """Reject a first row that has only text or dashes in the number and date `inputs`."""
    if not len(table):
        return
    first_row = table.take(slice(1))
    ordered_inputs = [
        column_input
        for column_input in inputs
        if isinstance(column_input, OrderedInput) and column_input.name in table.column_indices
    ]
    invalid_columns, dash_columns = [], []
    for column_input in ordered_inputs:
        parsed = column_input.parse_cells(first_row[column_input.name])
        if not np.isnan(parsed.select_values(use_second=False)).all():
            return
        if parsed.is_invalid.any():
            # If later cells are invalid too, the cause is the column's format, not this row.
            later_cells = table[column_input.name].take(slice(1, _COMPARED_ROWS))
            if len(later_cells) and not column_input.parse_cells(later_cells).is_invalid.any():
                invalid_columns.append(column_input.name)
        elif first_row[column_input.name].get_text(0).strip() in _DASHES:
            dash_columns.append(column_input.name)
    is_otherwise_empty = all(
        first_row[name].get_text(0).strip() in ("", *_DASHES) for name in first_row.names
    )
    if len(table) > 1 and len(table.names) > 1 and is_otherwise_empty:
        invalid_columns += dash_columns
    if invalid_columns:
        name = invalid_columns[0]
        cell = f"{first_row[name].get_text(0)[:_MAX_MESSAGE_CHARACTERS]!r} in column {name!r}"
        raise table.origin.build_error(
            0, f"{cell} is not a valid value; if this is a row of units, remove it"
        )


def check_last_row(table: Table) -> None:
    """Reject a last row of numbers and blanks that is labelled as a total or has column sums."""
    last_index = len(table) - 1
    if len(table) < _MIN_ROWS or table.sparse is not None:
        return
    cells = {name: table[name].get_text(last_index).strip() for name in table.names}
    nonblank_cells = {name: cell for name, cell in cells.items() if cell}
    text_cells = {name: cell for name, cell in nonblank_cells.items() if parse_number(cell) is None}
    if len(text_cells) > 1 or not all(map(_TOTAL.fullmatch, text_cells.values())):
        return
    has_blanks = len(nonblank_cells) < len(cells)
    if text_cells:
        ((name, text),) = text_cells.items()
        is_category = text in table[name].texts[:last_index]
        is_total = not is_category and (
            has_blanks or any(_is_sum(table, column_name) for column_name in nonblank_cells)
        )
    else:
        is_total = (
            has_blanks
            and len(nonblank_cells) > 1
            and all(_is_sum(table, column_name) for column_name in nonblank_cells)
        )
    if is_total:
        raise table.origin.build_error(last_index, "this looks like a row of totals; remove it")


def _is_sum(table: Table, name: str) -> bool:
    """Return whether the last cell of the column `name` is the sum of several preceding cells."""
    parsed = parse_number_column(table[name])
    for use_second in (False, True):
        values = parsed.select_values(use_second)
        preceding = values[:-1][np.isfinite(values[:-1])]
        last_value, has_several = values[-1], np.count_nonzero(preceding) > 1
        if (
            has_several
            and np.isclose(last_value, preceding.sum(), rtol=_SUM_TOLERANCE, atol=0)
            and last_value != 0
        ):
            return True
    return False
