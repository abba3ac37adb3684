"""Group the rows of a text file or a sheet into blocks of columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulegen.data.column import Column, format_cell
from rulegen.data.files.header import make_numbered_names
from rulegen.data.files.non_data_rows import check_note_rows, check_repeated_header
from rulegen.data.files.request import BLOCK_CELLS, Blocks, ReadRequest
from rulegen.data.origin import Origin
from rulegen.data.table import Table
from rulegen.errors import InputError

Rows = Iterator[tuple[int, list[Any]]]  # each with its line number


def build_blocks(
    rows: Rows,
    request: ReadRequest,
    origin: Origin,
    build_array: Callable[[list[Any]], NDArray[Any]],
    is_full: Callable[[], bool] = lambda: False,
) -> Blocks:
    """Yield `rows` in blocks.

    Parameters
    ----------
    rows
        The numbered rows, starting with the header if there is one.
    request
        The columns to read.
    origin
        The source metadata, to which each block adds its line numbers.
    build_array
        Converts the cells of one column to an array.
    is_full
        Called after each row, so that very long rows can end a block early.
    """
    first_line_number, cells = next(rows, (0, []))
    if _is_blank(cells):
        raise InputError(f"{request.path} is empty")
    header = list(map(format_cell, cells))
    min_width = 1 + max(index for index, name in enumerate(header) if name.strip())
    if request.has_header:
        request.check_header(header)
    else:
        header = make_numbered_names(len(header))
        rows = chain([(first_line_number, cells)], rows)

    column_indices, later_column_indices = (
        request.resolve_columns(header, first_block=True),
        request.resolve_columns(header),
    )
    width = len(header)
    block_row_count = max(1, BLOCK_CELLS // width)
    is_first = True
    while True:
        line_numbers, batch = [], []
        for line_number, row in rows:
            # In a file of one column, a blank line is a row whose only cell is empty.
            if not (row and str(row[0]).strip()) and width > 1 and _is_blank(row):
                continue
            if len(row) != width:
                row = _resize_row(row, min_width, width, f"{request.path}, line {line_number}")
            line_numbers.append(line_number)
            batch.append(row)
            if len(batch) == block_row_count or is_full():
                break
        if not batch and not is_first:
            return
        columns = [
            Column(name, build_array([row[index] for row in batch]))
            for name, index in column_indices.items()
        ]
        block_origin = replace(origin, line_numbers=np.array(line_numbers, np.int64))
        check_note_rows(batch, block_origin)
        if request.has_header:
            check_repeated_header(batch, header, block_origin)
        yield Table.from_columns(columns, len(batch), origin=block_origin)
        column_indices, is_first = later_column_indices, False


def _is_blank(row: Sequence[Any]) -> bool:
    return not "".join(map(format_cell, row)).strip()


def _resize_row(row: list[Any], min_width: int, width: int, location: str) -> list[Any]:
    """Pad or trim `row` to `width`. Reject it if its cells may be misaligned with the header."""
    if (len(row) < min_width and width > 1) or not _is_blank(row[width:]):
        hint = (
            "Add the missing cells or, if this is a note, remove it."
            if len(row) < min_width
            else "Quote cells that contain the separator, or add the missing name to the header."
        )
        raise InputError(f"{location}: {len(row)} cells, but the first row has {min_width}. {hint}")
    return row[:width] + [""] * (width - len(row))
