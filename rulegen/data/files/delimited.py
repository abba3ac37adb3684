"""Read text files delimited by commas, semicolons, tabs, vertical bars or spaces."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulegen.common.input_limits import INPUT_LIMITS
from rulegen.data.files.grid import Rows, build_blocks
from rulegen.data.files.header import HEADER_SEARCH_ROWS, find_header, make_numbered_names
from rulegen.data.files.request import Blocks, ReadRequest
from rulegen.data.files.text_file import open_lines
from rulegen.data.origin import Origin
from rulegen.errors import InputError
lazy from rulegen.data.files.arff_file import parse_table as parse_arff_table

# Without a header the first consistent separator is used, so those common in cells come last.
_SEPARATORS = "\t;|, "
_MAX_HEAD_CHARACTERS = 1_000_000
_MAX_HEADER_LINES = 10  # quoted header cells may contain line breaks


class _Layout(NamedTuple):
    separator: str
    skipped_lines: int


def read_blocks(request: ReadRequest) -> Blocks:
    """Yield the rows of the file in blocks, with every cell as text."""
    csv.field_size_limit(INPUT_LIMITS["characters in a cell"])
    with open_lines(request) as lines:
        remaining_lines = iter(lines)
        head = _read_head(remaining_lines)
        if _is_arff(head):  # KEEL names its ARFF files .dat
            yield parse_arff_table(chain(head, remaining_lines), request)
            return
        if request.has_header:
            separator, skipped_lines = _detect_layout_from_header(head, request.expected_columns)
        else:
            separator, skipped_lines = _detect_layout_from_rows(head)
        origin = Origin(request.path, uses_missing_markers=True, has_semicolons=separator == ";")
        table_lines: Iterator[str] = chain(head[skipped_lines:], remaining_lines)
        if request.has_header and _has_row_names(head[skipped_lines:], separator):
            table_lines = _normalize_r_table(table_lines, separator)
        rows = _read_numbered_rows(table_lines, separator, skipped_lines + 1, request.path)
        yield from build_blocks(
            rows,
            request,
            origin,
            build_array=_build_string_array,
            is_full=lines.check_block_boundary,
        )


def _is_arff(head: Sequence[str]) -> bool:
    statements = (line for line in map(str.strip, head) if line and not line.startswith("%"))
    return next(statements, "").lower().split()[:1] == ["@relation"]


def _has_row_names(head: Sequence[str], separator: str) -> bool:
    """Detect the output of R's write.table, whose header omits the column of row names.

    An unquoted separator in each row, such as a decimal comma, also adds a cell. So the row names
    must be distinct, and either quoted, separated by tabs, or row numbers separated by spaces.
    """
    try:
        header, *rows = filter(None, _create_reader(_convert_r_escapes(head), separator))
    except csv.Error, ValueError:
        return False
    if len(rows) > 1 and len(rows[-1]) <= len(header):  # `head` may end inside a quoted cell
        rows.pop()
    if {len(row) for row in rows} != {len(header) + 1}:
        return False
    row_names = [row[0] for row in rows]
    if len(set(row_names)) < len(rows):
        return False
    is_quoted = head[0].startswith('"') and head[1].startswith(f'"{row_names[0]}"')
    if not any(row[-1].strip() for row in rows):  # each row ends with a separator
        return False
    is_numbered = row_names == make_numbered_names(len(rows))
    return is_quoted or separator == "\t" or (separator == " " and is_numbered)


def _convert_r_escapes(lines: Iterable[str]) -> Iterator[str]:
    return (line.replace('\\"', '""') for line in lines)


def _normalize_r_table(lines: Iterator[str], separator: str) -> Iterator[str]:
    """Add an unnamed header cell for the row names, and convert R's quote escapes to CSV's."""
    header = next(lines)
    yield f'""{separator}{header}'
    yield from _convert_r_escapes(lines) if header.startswith('"') else lines


def _build_string_array(cells: list[str]) -> NDArray[Any]:
    return np.array(cells, np.dtypes.StringDType())


def _read_head(lines: Iterator[str]) -> list[str]:
    head, character_count = [], 0
    for line in islice(lines, HEADER_SEARCH_ROWS):
        head.append(line)
        character_count += len(line)
        if character_count > _MAX_HEAD_CHARACTERS:
            break
    if head and "\0" in head[0]:  # as in UTF-16, read a byte at a time
        raise UnicodeError
    return head


def _create_reader(lines: Iterable[str], separator: str, **options: Any) -> Any:
    if separator == " ":
        lines = (line.strip(" \r\n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, **options)


def _parse_record(head: Sequence[str], start: int, separator: str) -> list[str]:
    """Parse the record at line index `start`. An unclosed quote consumes no later line."""
    attempts = (head[start : start + _MAX_HEADER_LINES], True), (head[start : start + 1], False)
    for lines, strict in attempts:
        try:
            return next(_create_reader(lines, separator, strict=strict))
        except csv.Error:
            continue
    return []


def _detect_layout_from_header(head: Sequence[str], expected: Sequence[str]) -> _Layout:
    """Return the separator and the line of `head` that best match the `expected` names."""
    best, best_score = _Layout(",", 0), (0, 0)
    for separator in ",;\t| ":
        if separator != "," and not any(separator in line for line in head):
            continue
        records = [_parse_record(head, start, separator) for start in range(len(head))]
        header = find_header(records, expected)
        # Names may contain spaces, so a space is the separator only if it matches more names.
        score = (header.match_count, 0 if separator == " " else header.nonblank_count)
        if score > best_score:
            best, best_score = _Layout(separator, header.row_index), score
    return best


def _detect_layout_from_rows(head: Sequence[str]) -> _Layout:
    """Return the first separator that gives most lines of `head` the same cell count."""
    starts = [start for start, line in enumerate(head) if line.strip()]
    if not starts:
        return _Layout(",", 0)
    for separator in _SEPARATORS:
        widths = Counter(len(_parse_record(head, start, separator)) for start in starts)
        ((width, line_count),) = widths.most_common(1)
        # Text contains spaces, so a space is the separator only if all lines have equal width.
        min_line_count = len(starts) if separator == " " else len(starts) / 2
        if width > 1 and line_count >= min_line_count:
            return _Layout(separator, starts[0])
    return _Layout("\t", starts[0])


def _read_numbered_rows(
    lines: Iterator[str], separator: str, first_line_number: int, path: str
) -> Rows:
    if separator == "\t":
        lines = _escape_literal_quotes(lines)
    reader = _create_reader(lines, separator, strict=True)
    line_number = first_line_number
    try:
        for row in reader:
            yield line_number, row
            line_number = first_line_number + reader.line_num
    except csv.Error as error:
        max_length = INPUT_LIMITS["characters in a cell"]
        cause = (
            f"a cell exceeds the limit of {max_length:,} characters, or a quote is not closed"
            if "limit" in str(error)
            else f"a quote is misplaced or not closed ({error})"
        )
        raise InputError(f"{path}, line {line_number}: {cause}") from None


def _escape_literal_quotes(lines: Iterator[str]) -> Iterator[str]:
    """Yield the `lines` of a TSV file, escaping the quotes that are literal characters.

    Quotes are literal on a line that does not parse otherwise, if both it and the next line have
    the full tab count: inside a multi-line quoted cell, one of the two has fewer tabs. Once the
    file has used quoting where it was required, this applies only to malformed lines.
    """
    line = next(lines, None)
    tab_count = 0 if line is None else line.count("\t")
    in_quoted_cell = file_uses_quoting = False
    while line is not None:
        next_line = next(lines, None)
        if in_quoted_cell:
            in_quoted_cell = _classify_quoting('"' + line) == "open"
        elif '"' in line and (quoting := _classify_quoting(line)) != "closed":
            next_is_row = next_line is None or next_line.count("\t") == tab_count
            if line.count("\t") == tab_count and (
                quoting == "broken" or (next_is_row and not file_uses_quoting)
            ):
                cells = line.rstrip("\r\n").replace('"', '""').split("\t")
                line = "\t".join(f'"{cell}"' for cell in cells) + "\n"
            else:
                in_quoted_cell = quoting == "open"
        elif '"' in line:
            file_uses_quoting |= line.count("\t") > tab_count or '"""' in line
        yield line
        line = next_line


def _classify_quoting(line: str) -> str:
    """Return "closed" if `line` parses, "open" if it ends in a quoted cell, or else "broken"."""
    try:
        next(_create_reader([line], "\t", strict=True))
    except csv.Error as error:
        return "open" if "unexpected end" in str(error) else "broken"
    return "closed"
