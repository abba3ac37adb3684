"""Equality and set-membership conditions."""

from typing import Self, override

from rulegen.common.bitsets import Flags
from rulegen.common.formatting import format_term
from rulegen.conditions.base import Condition, SqlCell
from rulegen.conditions.lexer import TokenStream
from rulegen.conditions.operands import encode_operand, parse_operand
from rulegen.conditions.scalar import ScalarCondition
from rulegen.data.categories import BOOLEAN_SPELLINGS, normalize_category
from rulegen.data.column import Column
from rulegen.data.schema import CategoryInput, Input, NumberInput


class _Comparison(ScalarCondition, frozen=True):
    supported_kinds = ("category", "number", "date")

    def _is_equal(self, column: Column) -> Flags:
        if column.dictionary is not None:
            return column.categories.holds(self.value)
        return column.values == encode_operand(self.value)

    @override
    def get_monotonicity(self, source: Input) -> int | None:
        if isinstance(source, CategoryInput) and source.is_boolean:
            boolean_value = BOOLEAN_SPELLINGS[normalize_category(str(self.value))]
            return 1 if boolean_value == isinstance(self, Equals) else -1
        is_special = isinstance(source, NumberInput) and self.value in source.special_values
        return 0 if is_special else None

    def __str__(self) -> str:
        return f"{format_term(self.column)} {self.operator} {format_term(self.value)}"

    @override
    def to_sql(self, cell: SqlCell) -> str:
        return f"{cell.value} {self.operator} {cell.format_literal(self.value)}"


class Equals(_Comparison, tag="=", frozen=True):
    """Equality, as in ``home = rent``."""

    @override
    def evaluate_column(self, column: Column) -> Flags:
        return self._is_equal(column)


class NotEquals(_Comparison, tag="!=", frozen=True):
    """Inequality, as in ``home != rent``."""

    @override
    def evaluate_column(self, column: Column) -> Flags:
        return ~(self._is_equal(column) | column.is_missing)


class OneOf(Condition, tag="in", frozen=True):
    """Set membership, as in ``home in {rent, mortgage}``."""

    value: tuple[str, ...]

    supported_kinds = ("category",)

    @override
    def evaluate_column(self, column: Column) -> Flags:
        return column.categories.holds(*self.value)

    @override
    def get_monotonicity(self, source: Input) -> None:
        return None

    def __str__(self) -> str:
        categories = ", ".join(map(format_term, self.value))
        return f"{format_term(self.column)} {self.operator} {{{categories}}}"

    @classmethod
    @override
    def from_tokens(cls, tokens: TokenStream, source: Input) -> Self:
        tokens.expect_phrase("{")
        categories = tuple(parse_operand(name, source) for name in tokens.read_values())
        tokens.expect_phrase("}")
        return cls(source.name, categories)

    @override
    def to_sql(self, cell: SqlCell) -> str:
        return f"{cell.value} IN ({', '.join(map(cell.format_literal, self.value))})"

    @override
    def is_well_formed(self, source: Input) -> bool:
        return bool(self.value)


class NoneOf(OneOf, tag="not in", frozen=True):
    """Negated set membership, as in ``home not in {rent, mortgage}``."""

    @override
    def evaluate_column(self, column: Column) -> Flags:
        return ~(super().evaluate_column(column) | column.is_missing)

    @override
    def to_sql(self, cell: SqlCell) -> str:
        return f"NOT ({super().to_sql(cell)})"
