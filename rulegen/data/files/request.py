"""The arguments and the result type that all file readers share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rulegen.common.input_limits import check_input_limit
from rulegen.data.files.header import is_ascending_numbering, resolve_column_names
from rulegen.data.table import Table
from rulegen.errors import InputError, make_unknown_name_error

BLOCK_CELLS = 200_000  # per block, so that memory does not grow with the file

# At least one table, each with the requested columns and an origin with line numbers.
Blocks = Iterator[Table]


@dataclass(frozen=True, kw_only=True)
class ReadRequest:
    """A file, the options for opening it, and the columns to read.

    Attributes
    ----------
    required_columns
        The columns that must be present.
    optional_columns
        Further names that identify the header. The first block includes those that are present.
    include_others
        Whether to read all other columns too.
    is_eager
        Whether all rows will be in memory at once.
    notes
        Messages for the user, such as skipped columns. Readers append to this list.
    """

    path: str
    encoding: str
    sheet: str | None
    has_header: bool
    required_columns: Sequence[str]
    optional_columns: Sequence[str] = ()
    include_others: bool = False
    is_eager: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def expected_columns(self) -> list[str]:
        """The required and the optional column names."""
        return [*self.required_columns, *self.optional_columns]

    def resolve_columns(
        self, header: Sequence[str], *, first_block: bool = False
    ) -> dict[str, int]:
        """Map each requested name to its index in `header`. Reject missing and duplicate names."""
        check_input_limit("columns", len(header))
        names = resolve_column_names(header, self.expected_columns)
        present_names = set(names)
        for name in self.required_columns:
            if name not in present_names:
                hint = (
                    ". If the file has no header, pass --no-header"
                    if name.isdecimal() and self.has_header
                    else ""
                )
                raise InputError(
                    f"{self.path}: {make_unknown_name_error('column', name, names)}{hint}"
                )
        required_names, optional_names = (
            set(self.required_columns),
            set(self.optional_columns if first_block else ()),
        )
        column_indices: dict[str, int] = {}
        for index, name in enumerate(names):
            if name in column_indices and (self.include_others or name in required_names):
                raise InputError(f"{self.path} has more than one column named {name!r}")
            if self.include_others or name in required_names or name in optional_names:
                column_indices[name] = index
        return column_indices

    def check_header(self, cells: Sequence[str]) -> None:
        """Reject `cells` if they are a data row that contains the requested column numbers."""
        has_numeric_names = self.required_columns and all(map(str.isdecimal, self.expected_columns))
        if has_numeric_names and not is_ascending_numbering(cells):
            raise InputError(
                f"{self.path} has no header that numbers its columns; pass --no-header"
            )

    def skip_column(self, name: str, contents: str) -> None:
        """Skip the column `name`, whose `contents` no rule can test. Reject it if required."""
        if name in self.required_columns and not self.include_others:
            raise InputError(
                f"{self.path}: column {name!r} must contain scalar values, got {contents}"
            )
        note = f"Skipped column {name!r}, which contains {contents}."
        if self.include_others and name not in self.required_columns and note not in self.notes:
            self.notes.append(note)
