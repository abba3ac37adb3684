"""Metadata about the source of a table, used for parsing and error messages."""

from dataclasses import dataclass, field, replace

from rulegen.common.bitsets import Indices
from rulegen.data.formats import DetectedFormats
from rulegen.errors import InputError


@dataclass(frozen=True, eq=False)
class Origin:
    """The source of a table. The defaults describe an in-memory table.

    Attributes
    ----------
    path, line_numbers
        The file, and the line on which each row starts.
    uses_missing_markers
        Whether the format has no null, so that a missing value may be written as ``NA``.
    is_workbook
        Whether the file is a workbook, where a unitless number among durations is in days.
    has_semicolons
        Whether the separator is a semicolon, which suggests a decimal comma.
    detected_formats
        The formats detected so far in the file, of which the table may be one block.
    """

    path: str | None = None
    line_numbers: Indices | None = None
    uses_missing_markers: bool = False
    is_workbook: bool = False
    has_semicolons: bool = False
    detected_formats: DetectedFormats = field(default_factory=DetectedFormats)

    def take(self, row_indices: slice | Indices) -> Origin:
        """Return the origin of the rows at `row_indices`."""
        return (
            self
            if self.line_numbers is None
            else replace(self, line_numbers=self.line_numbers[row_indices])
        )

    def build_error(self, row_index: int, message: str) -> InputError:
        """Build an error with `message`, prefixed by the path and line of `row_index` if known."""
        if self.line_numbers is None:
            return InputError(message)
        return InputError(f"{self.path}, line {self.line_numbers[row_index]}: {message}")
