"""Scan the XML of an xlsx file for the sheet extents and the formulas without a stored value.

Calamine allocates every cell up to a sheet's last row and column, and aborts the process if memory
runs out. It also returns a formula without a stored value as an empty cell.
"""

import io
import re
import zipfile
import zlib
from dataclasses import dataclass
from functools import cache
from string import ascii_uppercase, digits
from typing import IO
from xml.etree import ElementTree
from xml.parsers import expat

from rulegen.common.input_limits import check_input_limit
from rulegen.errors import InputError

type CellIndex = tuple[int, int]  # zero-based row and column

_MAX_DENSE_CELLS = 30_000_000  # about the maximum sheet height times 26 columns
_CHUNK_BYTES = 2**20
_WORKBOOK_PART = "xl/workbook.xml"
_CONTENT_TAGS = frozenset(["v", "is", "f"])
_STRING_TYPES = ("str", "inlineStr")
# These elements follow the cells, and their descendants reuse the local names f and row.
_TRAILING_TAGS = frozenset(["extLst", "controls", "oleObjects"])
# A sheet is parsed only if it may contain a formula element, a reference beyond column Z or a
# seven-digit row number. The search is several times faster than parsing, and decides nothing else.
_PARSE_TRIGGERS = (
    re.compile(rb"f(?<=[<:]f)[\s/>]"),
    re.compile(rb"""r(?<=\sr)\s*=\s*["'](?:[A-Za-z]{2}|[A-Za-z]?\d{7})"""),
)
_OVERLAP_BYTES = 2**10
_ARCHIVE_ERRORS = (
    KeyError,
    ValueError,
    EOFError,
    NotImplementedError,
    ElementTree.ParseError,
    expat.ExpatError,
    zipfile.BadZipFile,
    zlib.error,
)


@dataclass(frozen=True)
class SheetScan:
    """The extent of a sheet's non-empty cells, and its formulas without a stored value."""

    row_count: int = 0
    column_count: int = 0
    byte_count: int = 0
    uncomputed_cells: tuple[CellIndex, ...] = ()

    @property
    def is_too_large(self) -> bool:
        """Whether a dense grid would take far more memory than the sheet's XML."""
        return self.row_count * self.column_count > max(_MAX_DENSE_CELLS, self.byte_count)

    @property
    def last_reference(self) -> str:
        """The A1 reference of the extent's bottom right cell."""
        return format_reference(self.row_count - 1, self.column_count - 1)


def format_reference(row_index: int, column_index: int) -> str:
    """Format zero-based indices as an A1 reference."""
    letters, remainder = "", column_index + 1
    while remainder > 0:
        remainder, letter_index = divmod(remainder - 1, len(ascii_uppercase))
        letters = ascii_uppercase[letter_index] + letters
    return f"{letters}{row_index + 1}"


def scan_sheets(content: bytes, path: str, sheet_name: str | None) -> dict[str, SheetScan]:
    """Scan the sheet `sheet_name`, or all sheets if it is None.

    The result omits narrow sheets without formulas, and is empty for other file formats.
    """
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return {}
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            byte_count = sum(member.file_size for member in archive.filelist)
            check_input_limit("unpacked bytes in a workbook", byte_count)
            if _WORKBOOK_PART not in archive.namelist():
                return {}
            workbook = ElementTree.fromstring(archive.read(_WORKBOOK_PART))
            # Writers that cannot compute formulas store 0 and request a full recalculation.
            is_zero_placeholder = any(
                element.get("fullCalcOnLoad") in ("1", "true")
                for element in workbook.iterfind("{*}calcPr")
            )
            scans = {}
            for name, part in _find_sheet_parts(archive, workbook).items():
                if sheet_name in (None, name) and _needs_parsing(archive, part):
                    with archive.open(part) as stream:
                        scans[name] = _SheetScanner(is_zero_placeholder).scan_stream(stream)
            return scans
    except InputError:
        raise
    except _ARCHIVE_ERRORS as error:
        raise InputError(f"{path} is not a readable workbook: {error}") from None


def _find_sheet_parts(archive: zipfile.ZipFile, workbook: ElementTree.Element) -> dict[str, str]:
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {relation.attrib["Id"]: relation.attrib["Target"] for relation in relations}
    parts = {}
    for sheet in workbook.iterfind("{*}sheets/{*}sheet"):
        for key, value in sheet.attrib.items():
            if key.endswith("}id") and (target := targets.get(value)):
                parts[sheet.attrib["name"]] = target[1:] if target[0] == "/" else f"xl/{target}"
    return parts


def _needs_parsing(archive: zipfile.ZipFile, part: str) -> bool:
    with archive.open(part) as stream:
        window = b""
        while chunk := stream.read(_CHUNK_BYTES):
            window = window[-_OVERLAP_BYTES:] + chunk
            if any(trigger.search(window) for trigger in _PARSE_TRIGGERS):
                return True
    return False


@cache
def _parse_column_letters(letters: str) -> int:
    number = 0
    for letter in letters.upper():
        number = len(ascii_uppercase) * number + ascii_uppercase.index(letter) + 1
    return number


class _SheetScanner:
    """Expat handlers for one sheet. End tags and text are handled only inside formula cells."""

    def __init__(self, is_zero_placeholder: bool) -> None:
        self._is_zero_placeholder = is_zero_placeholder
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._handle_start
        self._row_number = self._column_number = self._row_count = self._column_count = 0
        self._cell_attributes: dict[str, str] = {}
        self._has_formula = False
        self._value_chunks: list[str] | None = None
        self._uncomputed_cells: list[CellIndex] = []

    def scan_stream(self, stream: IO[bytes]) -> SheetScan:
        byte_count = 0
        while chunk := stream.read(_CHUNK_BYTES):
            self._parser.Parse(chunk)
            byte_count += len(chunk)
        self._parser.Parse(b"", True)
        cells = tuple(self._uncomputed_cells)
        return SheetScan(self._row_count, self._column_count, byte_count, cells)

    def _handle_start(self, tag: str, attributes: dict[str, str]) -> None:
        if ":" in tag:  # like calamine, match elements by local name
            tag = tag.rpartition(":")[2]
        if tag == "c":
            self._cell_attributes = attributes
            if reference := attributes.get("r"):
                self._column_number = _parse_column_letters(reference.rstrip(digits))
            else:
                self._column_number += 1
        elif tag in _CONTENT_TAGS:
            if self._column_number > self._column_count:
                self._column_count = self._column_number
            if self._row_number > self._row_count:
                self._row_count = self._row_number
            if tag == "f":
                self._has_formula = True
                self._parser.EndElementHandler = self._handle_formula_cell_end
            elif self._has_formula:
                self._value_chunks = []
                self._parser.CharacterDataHandler = self._value_chunks.append
        elif tag == "row":
            self._row_number = int(attributes.get("r", self._row_number + 1))
            self._column_number = 0
        elif tag in _TRAILING_TAGS:
            self._parser.StartElementHandler = None

    def _handle_formula_cell_end(self, tag: str) -> None:
        if tag.rpartition(":")[2] != "c":
            return
        if not self._has_stored_value():
            self._uncomputed_cells.append((self._row_number - 1, self._column_number - 1))
        self._has_formula, self._value_chunks = False, None
        self._parser.EndElementHandler = self._parser.CharacterDataHandler = None

    def _has_stored_value(self) -> bool:
        if self._value_chunks is None:
            return False
        if self._cell_attributes.get("t") in _STRING_TYPES:  # the empty string is a value
            return True
        value = "".join(self._value_chunks).strip()
        return bool(value) and not (self._is_zero_placeholder and value == "0")
