"""A column of input data, either raw or parsed by a schema."""

import unicodedata
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from rulegen.common.bitsets import Flags, Indices
from rulegen.data.words import Tokens, Words, tokenize_texts
from rulegen.errors import CellTypeError

MISSING_CODE = -1  # the category code of a missing cell


class ColumnSchema(Protocol):
    """The schema entry of one column. The classes in `rulegen.data.schema` implement it."""

    @property
    def kind(self) -> str:
        """The column type: "number", "date", "category" or "text"."""


def format_cell(cell: object) -> str:
    """Format `cell` as text: empty if missing, and integral floats without a decimal point."""
    if isinstance(cell, str):
        return str(cell)
    if isinstance(cell, float | np.floating):
        return "" if np.isnan(cell) else str(cell).removesuffix(".0")
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if cell is None or str(cell) in ("NaT", "<NA>"):
        return ""
    return str(cell)


def format_category(cell: object) -> str:
    """Format `cell` as a category name: stripped of whitespace and normalized to NFC."""
    return unicodedata.normalize("NFC", format_cell(cell).rstrip("\0").strip())


@dataclass(frozen=True, eq=False)
class Categories:
    """A dictionary-encoded column.

    Attributes
    ----------
    names
        The distinct values, sorted.
    codes
        Each row's index in `names`, or `MISSING_CODE`.
    """

    names: list[str]
    codes: Indices

    @classmethod
    def from_spellings(cls, texts: list[str], codes: Indices) -> Self:
        """Encode the rows ``texts[codes[i]]``. `texts` may have duplicates; "" is missing."""
        names = sorted(set(texts) - {""})
        code_by_value = {name: code for code, name in enumerate(names)}
        new_codes = [code_by_value.get(text, MISSING_CODE) for text in texts]
        return cls(names, np.array([*new_codes, MISSING_CODE], np.int64)[codes])

    @property
    def counts(self) -> Indices:
        """The number of rows with each name."""
        return np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:]

    def take(self, row_indices: Indices) -> Categories:
        """Return the rows at `row_indices`, keeping all names."""
        return Categories(self.names, self.codes[row_indices])

    def holds(self, *names: Any) -> Flags:
        """Return the mask of the rows whose value is one of `names`.

        Parameters
        ----------
        *names
            The category names to look for. An unknown name matches no row.
        """
        is_requested = np.zeros(len(self.names) + 1, np.bool_)
        for name in names:
            code = bisect_left(self.names, name)
            if self.names[code : code + 1] == [name]:
                is_requested[code] = True
        return is_requested[self.codes]


@dataclass(frozen=True, eq=False)
class Column:
    """A named NumPy array of cells, in which None, NaN, NaT and blank text are missing.

    Attributes
    ----------
    dictionary
        If not None, `values` are indices into these sorted names, as in `Categories`.
    is_categorical
        Whether the source declares the column as categorical.
    order
        The categories in ascending order, if the source declares an order.
    parsed_as
        The schema entry that parsed the cells. Parsed numbers and dates are floats.
    """

    name: str
    values: NDArray[Any]
    dictionary: list[str] | None = None
    is_categorical: bool = False
    order: tuple[str, ...] = ()
    parsed_as: ColumnSchema | None = None
    _words: dict[Tokens, Words] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def distinct_cells(self) -> tuple[list[Any], Indices]:
        """The distinct cells, with their original types, and each row's index among them."""
        if self.dictionary is not None:
            cells = [*self.dictionary, None]
            return cells, self.values % len(cells)  # `MISSING_CODE` maps to the final None
        if self.values.dtype.kind in "biufmM":
            unique_values, codes = np.unique(self.values, return_inverse=True)
            return _to_python_objects(unique_values), codes
        code_by_value: dict[Any, int] = defaultdict(count().__next__)
        cells = self.values.tolist()
        try:
            codes = np.fromiter(map(code_by_value.__getitem__, cells), np.int64, len(cells))
        except TypeError:
            raise CellTypeError(
                f"in column {self.name!r}, each argument must be a string, a number or a date"
            ) from None
        return list(code_by_value), codes

    @cached_property
    def categories(self) -> Categories:
        """The cells encoded by name, so that 7, 7.0 and "7" are one category."""
        if self.dictionary is not None:
            return Categories(self.dictionary, self.values)
        cells, codes = self.distinct_cells
        return Categories.from_spellings(list(map(format_category, cells)), codes)

    @cached_property
    def texts(self) -> list[str]:
        """Every cell as text; empty where missing."""
        if self.dictionary is not None:
            return np.array([*self.dictionary, ""], object)[self.values].tolist()
        cells = _to_python_objects(self.values)
        return [cell if type(cell) is str else format_cell(cell) for cell in cells]

    @property
    def is_missing(self) -> Flags:
        """The mask of the missing cells of a parsed column."""
        return np.isnan(self.values) if self.dictionary is None else self.values == MISSING_CODE

    @cached_property
    def ordered_values(self) -> NDArray[Any]:
        """The values of a parsed number or date column, with NaN for its special values."""
        special_values = getattr(self.parsed_as, "special_values", ())
        if not special_values:
            return self.values
        is_special = np.isin(self.values, np.array(special_values, self.values.dtype))
        return np.where(is_special, np.nan, self.values)

    def get_words(self, tokens: Tokens) -> Words:
        """Return the words of all cells under the tokenizer `tokens`. The result is cached."""
        if tokens not in self._words:
            self._words[tokens] = tokenize_texts(self.texts, tokens)
        return self._words[tokens]

    def take(self, row_indices: slice | Indices) -> Column:
        """Return the rows at `row_indices`."""
        return replace(self, values=self.values[row_indices])

    def get_text(self, row_index: int) -> str:
        """Return the cell at `row_index` as text."""
        return self.take(slice(row_index, row_index + 1)).texts[0]


def _to_python_objects(values: NDArray[Any]) -> list[Any]:
    if values.dtype.kind in "mM":  # tolist returns nanosecond values as integers
        return values.astype(f"{values.dtype.kind}8[us]").tolist()
    if values.dtype.kind == "f" and values.dtype != np.float64:  # as float64, 0.1 gains digits
        return list(values)
    return values.tolist()
