"""Locate a file's header by the column names that the user or the model expects."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from rulegen.data.numbers import parse_number
from rulegen.errors import InputError

HEADER_SEARCH_ROWS = 50
_MAX_NAME_LENGTH = 1_000


def normalize_column_name(name: str) -> str:
    """Return a key for `name` that ignores case, whitespace and underscores."""
    folded = unicodedata.normalize("NFKC", name[:_MAX_NAME_LENGTH]).casefold()
    return "".join(folded.replace("_", " ").split())


@dataclass(frozen=True)
class Header:
    """A candidate header row, and the number of expected names that it contains."""

    row_index: int
    cells: Sequence[str]
    match_count: int

    @property
    def nonblank_count(self) -> int:
        """The number of cells that are not blank."""
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def has_numbers(self) -> bool:
        """Whether a cell is a number, which suggests a data row."""
        short_cells = (cell for cell in self.cells if 0 < len(cell.strip()) < _MAX_NAME_LENGTH)
        return any(any(map(str.isdigit, cell)) and parse_number(cell) for cell in short_cells)

    def is_better_than(self, earlier: Header) -> bool:
        """Return whether this row is a better header than `earlier`, which may be a title."""
        if self.match_count > earlier.match_count:
            return self.nonblank_count > earlier.nonblank_count or not self.has_numbers
        return (
            self.match_count == earlier.match_count
            and self.nonblank_count >= max(2 * earlier.nonblank_count, 1)
            and not self.has_numbers
        )


def find_header(rows: Sequence[Sequence[str]], expected: Sequence[str]) -> Header:
    """Return the first row with the most `expected` names, or a much wider row that ties."""
    keys = {normalize_column_name(name) for name in expected}
    best = Header(0, [], 0)
    for row_index, cells in enumerate(rows):
        candidate = Header(
            row_index, cells, len(keys.intersection(map(normalize_column_name, cells)))
        )
        if not best.nonblank_count or candidate.is_better_than(best):
            best = candidate
    return best


def resolve_column_names(cells: Sequence[str], expected: Sequence[str]) -> list[str]:
    """Return a name for each of the header `cells`, using the `expected` spelling on a match."""
    # An unnamed column gets the same name as in pandas.
    names = [cell.strip() or f"Unnamed: {index}" for index, cell in enumerate(cells)]
    expected_names = set(expected)
    if not (unmatched := expected_names.difference(names)):
        return names
    indices_by_key: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        if name not in expected_names:
            indices_by_key.setdefault(normalize_column_name(name), []).append(index)
    for name in sorted(unmatched):
        matching_indices = indices_by_key.get(normalize_column_name(name), [])
        if len(matching_indices) > 1:
            candidate_names = " and ".join(repr(names[index]) for index in matching_indices)
            raise InputError(f"column name {name!r} is ambiguous: it matches {candidate_names}")
        if matching_indices:
            names[matching_indices[0]] = name
    return names


def make_numbered_names(column_count: int) -> list[str]:
    """Return the names "1" to `column_count`, for a file without a header."""
    return [str(number) for number in range(1, column_count + 1)]


def is_ascending_numbering(cells: Sequence[str]) -> bool:
    """Return whether the numbers in `cells` are increasing integers, as in a numbered header."""
    numbers = [cell.strip() for cell in cells if any(map(str.isdigit, cell)) and parse_number(cell)]
    if not numbers or not all(map(str.isdecimal, numbers)):
        return False
    return all(int(left) < int(right) for left, right in pairwise(numbers))
