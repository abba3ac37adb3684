"""Apply a sheet's merged ranges to its header and its data rows."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from rulegen.data.files.header import Header, normalize_column_name


class MergedRange(NamedTuple):
    """Inclusive indices into the rows of a sheet. The top left cell contains the value."""

    first_row: int
    first_column: int
    last_row: int
    last_column: int


def fill_merged_ranges(rows: list[list[Any]], ranges: Sequence[MergedRange]) -> None:
    """Copy the value of each range to all of its cells. Updates `rows` in place."""
    for merged in ranges:
        value = rows[merged.first_row][merged.first_column]
        for row in rows[merged.first_row : merged.last_row + 1]:
            stop = min(merged.last_column + 1, len(row))
            row[merged.first_column : stop] = [value] * (stop - merged.first_column)


def fill_data_ranges(rows: list[list[Any]], ranges: Sequence[MergedRange]) -> None:
    """Fill `ranges`, except a note merged across an otherwise empty row, which stays one cell."""
    fill_merged_ranges(rows, [item for item in ranges if item.first_column == item.last_column])
    wide_ranges = [
        merged
        for merged in ranges
        if merged.first_column < merged.last_column
        and rows[merged.first_row].count("") < len(rows[merged.first_row]) - 1
    ]
    fill_merged_ranges(rows, wide_ranges)


def extend_header(
    header: Header, head: list[list[str]], ranges: Sequence[MergedRange], expected: Sequence[str]
) -> Header:
    """Return the multi-row header that a vertical merge marks, or else the single-row `header`.

    Parameters
    ----------
    header
        The best single row of `head`.
    head
        The first rows of the sheet, as text.
    ranges
        The sheet's merged ranges.
    expected
        The requested column names.

    Returns
    -------
    Header
        Its `row_index` is that of its last row.
    """
    keys = set(map(normalize_column_name, expected))
    ranges = [merged for merged in ranges if merged.last_row < len(head)]
    filled_rows = [list(row) for row in head]
    fill_merged_ranges(filled_rows, ranges)
    spans: dict[tuple[int, int], bool] = {}  # whether a requested header cell has this row span
    for first_row, first_column, last_row, _ in ranges:
        if first_row < last_row:
            is_requested = normalize_column_name(head[first_row][first_column]) in keys
            is_header_cell = is_requested and first_row == header.row_index
            spans[first_row, last_row] = spans.get((first_row, last_row), False) or is_header_cell
    best = header
    for (first_row, last_row), is_header_span in sorted(spans.items()):
        names = _combine_names(filled_rows[first_row : last_row + 1], keys)
        match_count = len(keys.intersection(map(normalize_column_name, names)))
        if match_count > best.match_count or (is_header_span and match_count == best.match_count):
            best = Header(last_row, names, match_count)
    return best


def _combine_names(rows: Sequence[Sequence[str]], keys: set[str]) -> list[str]:
    """Name each column by its lowest cell, prefixed by the cells above if that is not unique."""
    paths = [
        list(dict.fromkeys(filter(None, map(str.strip, cells)))) or [""]
        for cells in zip(*rows, strict=True)
    ]
    cell_counts = Counter(cell for path in paths for cell in path)
    names = []
    for path in paths:
        full_name = " ".join(path)
        unique_cells = [cell for cell in reversed(path) if cell_counts[cell] == 1]
        default = path[-1] if path[-1] in unique_cells else full_name
        requested = (
            name for name in [*unique_cells, full_name] if normalize_column_name(name) in keys
        )
        names.append(next(requested, default))
    return names
