"""Conditions on whether a cell is missing."""

from typing import Self, override

from rulegen.common.bitsets import Flags
from rulegen.common.formatting import format_term
from rulegen.conditions.base import Condition, SqlCell
from rulegen.conditions.lexer import TokenStream
from rulegen.data.column import Column
from rulegen.data.schema import Input


class _Presence(Condition, frozen=True):
    value: None = None

    supported_kinds = ("category", "number", "date")

    def __str__(self) -> str:
        return f"{format_term(self.column)} {self.operator}"

    @classmethod
    @override
    def from_tokens(cls, tokens: TokenStream, source: Input) -> Self:
        return cls(source.name)


class IsMissing(_Presence, tag="is missing", frozen=True):
    """A missing cell, as in ``years_employed is missing``."""

    @override
    def evaluate_column(self, column: Column) -> Flags:
        return column.is_missing

    @override
    def to_sql(self, cell: SqlCell) -> str:
        return f"{cell.value} IS NULL"


class IsPresent(_Presence, tag="is present", frozen=True):
    """A non-missing cell, as in ``years_employed is present``."""

    @override
    def evaluate_column(self, column: Column) -> Flags:
        return ~column.is_missing

    @override
    def to_sql(self, cell: SqlCell) -> str:
        return f"{cell.value} IS NOT NULL"
