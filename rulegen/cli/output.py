"""Write tables, JSON and CSV, with user-supplied text escaped."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import IO, Any

import msgspec

from rulegen.common.atomic_write import open_atomic
from rulegen.common.formatting import escape_unprintable
from rulegen.data.numbers import parse_number
from rulegen.errors import InputError

# A formula is a sign followed by another character.
# Signs alone, such as + and -, are text to a spreadsheet.
_SIGNS = r"\-+=@\uff0d\uff0b\uff1d\uff20"  # East Asian locales also accept the full-width forms
_IGNORED = r"\s\x00-\x1f\ufeff"  # characters that an importer may strip
_FORMULA = re.compile(f"[{_IGNORED}]*+[{_SIGNS}][{_SIGNS}{_IGNORED}]*+.")
# Formats that other commands write. `options.check_output` rejects those that none does.
_NON_CSV_SUFFIXES = (".htm", ".html", ".json", ".sql")

_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def format_json(value: Any) -> str:
    """Serialise `value`, which may contain dataclasses, as strict JSON."""
    # The round trip turns infinities into null, which strict parsers need.
    return json.dumps(json.loads(msgspec.json.encode(value, enc_hook=float)), indent=2)


def print_json(value: Any) -> None:
    """Print `value` as strict JSON."""
    print(format_json(value))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print `header` and `rows`, with text aligned left and numbers aligned right."""
    body = list(rows)
    lines = [list(header), *([_format_table_cell(cell) for cell in row] for row in body)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    is_text = [all(isinstance(row[index], str) for row in body) for index in range(len(header))]
    for line in lines:
        cells = zip(line, widths, is_text, strict=True)
        print(
            "  ".join(
                cell.ljust(width) if is_left else cell.rjust(width)
                for cell, width, is_left in cells
            ).rstrip()
        )


def _format_table_cell(cell: Any) -> str:
    return (
        "-"
        if cell is None
        else f"{cell:.3f}"
        if isinstance(cell, float)
        else escape_unprintable(cell)
    )


class CsvWriter:
    """A CSV writer that escapes formulas and, if `to_terminal`, control characters."""

    def __init__(self, stream: IO[str], *, to_terminal: bool) -> None:
        self._stream = stream
        self._to_terminal = to_terminal

    def write_rows(self, rows: Iterable[Sequence[Any]]) -> None:
        """Write `rows`, which must have equal lengths."""
        self.write_columns(list(zip(*rows, strict=True)))

    def write_columns(self, columns: Sequence[Sequence[Any]]) -> None:
        """Write `columns`, transposed into rows."""
        # The csv module would leave a carriage return unquoted if lines end in a line feed.
        formatted = [
            map(lru_cache(None, typed=True)(self._format_cell), column) for column in columns
        ]
        lines = list(map(",".join, zip(*formatted, strict=True)))
        self._stream.write("\n".join([*lines, ""]))

    def _format_cell(self, cell: Any) -> str:
        if not isinstance(cell, str):
            return "" if cell is None else str(cell)
        text = (
            escape_unprintable(_escape_formula(cell))
            if self._to_terminal
            else _escape_formula(cell)
        )
        return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


@contextmanager
def open_csv_output(path: str | None) -> Iterator[CsvWriter]:
    """Yield a writer that replaces `path` atomically; None or ``-`` selects standard output."""
    if path is None or path == "-":
        yield CsvWriter(sys.stdout, to_terminal=True)
        return
    if path.lower().endswith(_NON_CSV_SUFFIXES):
        raise InputError(f"cannot write {path}: this output is CSV; use the suffix .csv")
    with open_atomic(path, "w", encoding="utf-8", newline="") as stream:
        yield CsvWriter(stream, to_terminal=False)


def _escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    if not _FORMULA.match(text) or parse_number(text):
        return text
    return f"'{text}"
