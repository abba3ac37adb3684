"""Reject rows that are not data: notes, section headings and repeated headers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulegen.common.bitsets import Flags, Indices
from rulegen.data.column import format_cell
from rulegen.data.missing import is_missing
from rulegen.data.numbers import parse_number
from rulegen.data.origin import Origin
from rulegen.data.table import Table

_MIN_DATA_ROWS = 3  # to compare a row with
_MIN_NOTE_TABLE_WIDTH = 3  # with two columns, one missing value already leaves a single cell
_MAX_VALUE_WORDS = 3  # a column with longer cells is free text, which a note may resemble
_MAX_NOTE_CELLS = 2  # a key and a value, as in "Source:,survey"
_MAX_MESSAGE_CHARACTERS = 60


def check_repeated_header(rows: list[list[Any]], header: list[str], origin: Origin) -> None:
    """Reject a row that equals `header`, unless its cells are ordinary values of their columns."""
    if len(header) == 1 or header not in rows or all(map(parse_number, header)):
        return
    data_rows = [row for row in rows if row != header]
    if len(data_rows) >= _MIN_DATA_ROWS and any(
        all(row[index] != name for row in data_rows) for index, name in enumerate(header)
    ):
        raise origin.build_error(rows.index(header), "this row repeats the header; remove it")


def check_note_rows(rows: list[list[Any]], origin: Origin) -> None:
    """Reject a row whose only cell is text of another form than the rest of its column."""
    if not rows or len(rows[0]) < _MIN_NOTE_TABLE_WIDTH:
        return
    is_single_cell = [row.count("") == len(row) - 1 for row in rows]
    single_cell_count = sum(is_single_cell)
    if not single_cell_count or len(rows) - single_cell_count < _MIN_DATA_ROWS:
        return
    data_rows = [row for row, is_single in zip(rows, is_single_cell, strict=True) if not is_single]
    profiles: dict[int, tuple[int, bool]] = {}
    for row_index in np.flatnonzero(is_single_cell).tolist():
        column_index, cell = next(item for item in enumerate(rows[row_index]) if item[1] != "")
        is_text = isinstance(cell, str) and any(map(str.isalpha, cell))
        if not is_text or is_missing(cell) or parse_number(cell):
            continue
        if column_index not in profiles:
            profiles[column_index] = _profile_column([row[column_index] for row in data_rows])
        max_words, has_digits = profiles[column_index]
        is_atypical = len(cell.split()) > max_words or (has_digits and not _has_digit(cell))
        if is_atypical and max_words <= _MAX_VALUE_WORDS:
            raise origin.build_error(row_index, _describe_note(cell))


def check_note_labels(table: Table, target: str, is_unknown_label: Flags) -> None:
    """Reject a note in the `target` column, which would otherwise become a class.

    A note's text occurs once, and its row either has no other value or ends the table with fewer
    values than any data row. `is_unknown_label` masks the categories that may be notes.
    """
    labels = table[target].categories
    is_unique = (is_unknown_label & (labels.counts == 1))[labels.codes]
    if len(table.names) == 1 or not is_unique.any() or (~is_unique).sum() < _MIN_DATA_ROWS:
        return
    unique_rows = np.flatnonzero(is_unique)
    cell_counts = _count_filled_cells(table.take(unique_rows))
    is_note = cell_counts == 1
    is_footer = (unique_rows > np.flatnonzero(~is_unique)[-1]) & (cell_counts <= _MAX_NOTE_CELLS)
    if (is_footer & (cell_counts < len(table.names))).any():
        is_note |= is_footer & (cell_counts < _count_filled_cells(table)[~is_unique].min())
    if is_note.any():
        row_index = int(unique_rows[is_note.argmax()])
        raise table.origin.build_error(row_index, _describe_note(table[target].get_text(row_index)))


def _count_filled_cells(table: Table) -> Indices:
    counts = np.zeros(len(table), np.int64)
    for name in table.names:
        counts += table[name].categories.codes >= 0
    return counts


def _profile_column(cells: Sequence[Any]) -> tuple[int, bool]:
    """Return the maximum word count of `cells`, and whether all their values contain a digit."""
    texts = {text for text in map(format_cell, cells) if not is_missing(text)}
    max_words = max((len(text.split()) for text in texts), default=0)
    return max_words, all(map(_has_digit, texts))


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _describe_note(text: str) -> str:
    return f"{text[:_MAX_MESSAGE_CHARACTERS]!r} looks like a note, not a data row; remove the row"
