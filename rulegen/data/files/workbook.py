"""Read spreadsheets. Their cells keep their types."""

import io
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from rulegen.data.column import format_cell
from rulegen.data.files.grid import Rows, build_blocks
from rulegen.data.files.header import HEADER_SEARCH_ROWS, Header, find_header
from rulegen.data.files.merged_cells import MergedRange, extend_header, fill_data_ranges
from rulegen.data.files.request import Blocks, ReadRequest
from rulegen.data.files.xlsx_scan import SheetScan, format_reference, scan_sheets
from rulegen.data.origin import Origin
from rulegen.errors import InputError, make_unknown_name_error


class _UncomputedFormula(NamedTuple):
    """A placeholder for a formula that was saved without its value."""

    reference: str


class _Candidate(NamedTuple):
    sheet: CalamineSheet
    header: Header
    merged_ranges: list[MergedRange]


def read_blocks(request: ReadRequest) -> Blocks:
    """Yield the rows of the one sheet that has the expected columns."""
    content = Path(request.path).read_bytes()
    scans = scan_sheets(content, request.path, request.sheet)
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        candidate = _select_sheet(workbook, scans, request)
    except CalamineError as error:
        raise InputError(f"{request.path} is not a readable workbook: {error}") from None
    scan = scans.get(candidate.sheet.name, SheetScan())

    def build_array(cells: list[Any]) -> NDArray[Any]:
        for cell in cells if scan.uncomputed_cells else ():
            if isinstance(cell, _UncomputedFormula):
                raise _build_formula_error(request, cell.reference)
        return np.fromiter((None if cell == "" else cell for cell in cells), object, len(cells))

    origin = Origin(request.path, uses_missing_markers=True, is_workbook=True)
    yield from build_blocks(_read_rows(candidate, scan, request), request, origin, build_array)


def _build_formula_error(request: ReadRequest, reference: str) -> InputError:
    return InputError(
        f"{request.path}: the formula in cell {reference} has no stored value; "
        "open the workbook in a spreadsheet program and save it"
    )


def _select_sheet(
    workbook: CalamineWorkbook, scans: dict[str, SheetScan], request: ReadRequest
) -> _Candidate:
    if request.sheet is not None and request.sheet not in workbook.sheet_names:
        raise make_unknown_name_error("sheet", request.sheet, workbook.sheet_names)
    names = workbook.sheet_names if request.sheet is None else [request.sheet]
    too_large = [name for name in names if name in scans and scans[name].is_too_large]
    candidates = [_load_sheet(workbook, name, request) for name in names if name not in too_large]
    candidates = [candidate for candidate in candidates if candidate.header.nonblank_count]
    best = max(
        candidates,
        key=lambda item: (item.header.match_count, item.header.nonblank_count),
        default=None,
    )
    has_columns = best and (
        not request.has_header or best.header.match_count >= len(set(request.required_columns))
    )
    if too_large and not has_columns:
        raise InputError(
            f"{request.path}: the sheet {too_large[0]!r} has a cell far from the others, "
            f"near {scans[too_large[0]].last_reference}; delete it"
        )
    if best is None:
        raise InputError(f"{request.path} is empty")
    ties = [
        sheet.name
        for sheet, header, _ in candidates
        if header.match_count == best.header.match_count
    ]
    if len(ties) > 1 and (best.header.match_count or not request.has_header):
        sheet_names = " and ".join(map(repr, ties))
        raise InputError(
            f"{request.path} has these columns on the sheets {sheet_names}; select one with --sheet"
        )
    return best


def _load_sheet(workbook: CalamineWorkbook, name: str, request: ReadRequest) -> _Candidate:
    has_merges = not request.path.lower().endswith(".ods")  # calamine does not read them there
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=has_merges)
    top, left = sheet.start or (0, 0)
    ranges = [
        MergedRange(first[0] - top, first[1] - left, last[0] - top, last[1] - left)
        for first, last in (sheet.merged_cell_ranges if has_merges else ())
        if top <= first[0] < top + sheet.height and left <= first[1] < left + sheet.width
    ]
    row_count = HEADER_SEARCH_ROWS if request.has_header else 1
    head = [list(map(format_cell, row)) for row in sheet.to_python(nrows=row_count)]
    expected = request.expected_columns if request.has_header else ()
    header = extend_header(find_header(head, expected), head, ranges, expected)
    return _Candidate(sheet, header, ranges)


def _read_rows(candidate: _Candidate, scan: SheetScan, request: ReadRequest) -> Rows:
    """Return the numbered rows from the header on, with merged ranges and formulas applied."""
    sheet, header, ranges = candidate
    rows: list[list[Any]] = sheet.to_python()
    top, left = sheet.start or (0, 0)
    width = len(rows[0])
    first_data_index = header.row_index + request.has_header
    if request.has_header:
        rows[header.row_index] = list(header.cells)
    for sheet_row, sheet_column in scan.uncomputed_cells:
        row_index, column_index = sheet_row - top, sheet_column - left
        if row_index < header.row_index:
            continue
        reference = format_reference(sheet_row, sheet_column)
        # Calamine's range omits the outer rows and columns that contain only such formulas.
        if row_index >= first_data_index and 0 <= column_index < width:
            rows.extend([""] * width for _ in range(row_index + 1 - len(rows)))
            rows[row_index][column_index] = _UncomputedFormula(reference)
        elif request.include_others:
            raise _build_formula_error(request, reference)
    fill_data_ranges(rows, [merged for merged in ranges if merged.first_row >= first_data_index])
    return islice(enumerate(rows, top + 1), header.row_index, None)
