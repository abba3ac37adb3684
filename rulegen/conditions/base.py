"""The base class of all conditions."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Protocol, Self

import msgspec
import numpy as np

from rulegen.common.bitsets import Bits, Flags
from rulegen.conditions.lexer import TokenStream
from rulegen.data.column import Column
from rulegen.data.schema import Input, Kind
from rulegen.errors import InputError

# Evaluates a batch of conditions on a column, and writes one bitset of rows per condition.
BitsetWriter = Callable[[Column, Bits], None]


class SqlCell(Protocol):
    """Formats SQL expressions on one cell, converted according to its column's schema."""

    @property
    def schema(self) -> Input:
        """The column's schema entry."""

    @property
    def dialect_name(self) -> str:
        """The name of the SQL dialect."""

    @property
    def original_text(self) -> str:
        """A text cell before tokenization; empty if it is missing."""

    @property
    def value(self) -> str:
        """The converted cell; NULL if it is missing."""

    @property
    def ordered_value(self) -> str:
        """The converted cell; NULL if it is missing or a special value."""

    def format_literal(self, value: Any) -> str:
        """Format a number, date or category for comparison with the cell."""

    def format_string(self, text: str) -> str:
        """Format `text` as a string literal."""

    def has_word(self, word: str) -> str:
        """Test whether a text cell contains the token `word`."""

    def find_substring(self, substring: str) -> str:
        """Return the 1-based index of `substring` in the space-delimited tokens, or 0."""

    def match_glob(self, pattern: str) -> str:
        """Match the space-delimited tokens against `pattern`: ``*``, ``?`` and ``[classes]``."""


class Condition(msgspec.Struct, frozen=True, tag_field="operator", cache_hash=True):
    """A predicate on one cell.

    A missing cell satisfies only ``is missing`` and, as empty text, ``lacks``.

    Attributes
    ----------
    column
        The column name.
    operator
        The operator, as written in a rule.
    value
        A word, a category, a number or an ISO date; for ``between``, the exclusive lower and
        inclusive upper bound; for ``in``, the categories.
    """

    column: str
    value: Any = None

    supported_kinds: ClassVar[tuple[Kind, ...]]  # column kinds that the condition applies to

    @property
    def operator(self) -> str:
        """The operator as written in rules and model files, such as ``<=``."""
        return str(self.__struct_config__.tag)

    @property
    def compared_values(self) -> tuple[Any, ...]:
        """The words, categories, numbers or dates that the cell is compared with."""
        if isinstance(self.value, tuple):
            return self.value
        return () if self.value is None else (self.value,)

    def evaluate_column(self, column: Column) -> Flags:
        """Return a mask of the rows of the parsed `column` that satisfy this condition."""
        raise NotImplementedError

    @classmethod
    def build_writer(cls, conditions: Sequence[Self], indices: Sequence[int]) -> BitsetWriter:
        """Build a function that evaluates `conditions` on one column into ``bits[indices]``."""

        def write_bits(column: Column, bits: Bits) -> None:
            as_bytes = bits.view(np.uint8)[:, : (len(column) + 7) // 8]
            for condition, index in zip(conditions, indices, strict=True):
                as_bytes[index] = np.packbits(condition.evaluate_column(column), bitorder="little")

        return write_bits

    @classmethod
    def from_tokens(cls, tokens: TokenStream, source: Input) -> Self:
        """Parse a condition on `source` from `tokens`, whose operator is already consumed."""
        raise NotImplementedError

    def to_sql(self, cell: SqlCell) -> str:
        """Format this condition as an SQL predicate on `cell`."""
        raise NotImplementedError

    def get_monotonicity(self, source: Input) -> int | None:
        """Return how this condition varies with the value of the column `source`.

        The result is 1 if non-decreasing, -1 if non-increasing, 0 if independent of the order of
        values, and None if not monotonic.
        """
        return 0

    def is_well_formed(self, source: Input) -> bool:
        """Return whether `value` is a valid operand for the column `source`."""
        return True

    def check_input(self, source: Input) -> None:
        """Raise `InputError` unless this condition is applicable to the column `source`."""
        if source.kind not in self.supported_kinds or not self.is_well_formed(source):
            raise InputError(
                f"operator '{self.operator}' with value {self.value!r} is invalid for "
                f"the {source.kind} column {self.column!r}"
            )
