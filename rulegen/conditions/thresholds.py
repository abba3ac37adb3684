"""Threshold conditions on numbers and dates. A special value satisfies none of them."""

from typing import override

from rulegen.common.bitsets import Flags
from rulegen.common.formatting import format_term
from rulegen.conditions.base import Condition, SqlCell
from rulegen.conditions.operands import encode_operand, format_threshold, is_operand
from rulegen.conditions.scalar import ScalarCondition
from rulegen.data.column import Column
from rulegen.data.schema import Input


class _Threshold(ScalarCondition, frozen=True):
    supported_kinds = ("number", "date")

    def __str__(self) -> str:
        return f"{format_term(self.column)} {self.operator} {format_threshold(self.value)}"

    @override
    def to_sql(self, cell: SqlCell) -> str:
        return f"{cell.ordered_value} {self.operator} {cell.format_literal(self.value)}"


class AtMost(_Threshold, tag="<=", frozen=True):
    """An inclusive upper bound, as in ``income <= 41500``."""

    @override
    def evaluate_column(self, column: Column) -> Flags:
        return column.ordered_values <= encode_operand(self.value)

    @override
    def get_monotonicity(self, source: Input) -> int:
        return -1


class Above(_Threshold, tag=">", frozen=True):
    """An exclusive lower bound, as in ``income > 41500``."""

    @override
    def evaluate_column(self, column: Column) -> Flags:
        return column.ordered_values > encode_operand(self.value)

    @override
    def get_monotonicity(self, source: Input) -> int:
        return 1


class Below(_Threshold, tag="<", frozen=True):
    """An exclusive upper bound, as in ``income < 41500``. Only users' rules have it."""

    @override
    def evaluate_column(self, column: Column) -> Flags:
        return column.ordered_values < encode_operand(self.value)

    @override
    def get_monotonicity(self, source: Input) -> int:
        return -1


class AtLeast(_Threshold, tag=">=", frozen=True):
    """An inclusive lower bound, as in ``income >= 41500``. Only users' rules have it."""

    @override
    def evaluate_column(self, column: Column) -> Flags:
        return column.ordered_values >= encode_operand(self.value)

    @override
    def get_monotonicity(self, source: Input) -> int:
        return 1


LowerBound = Above | AtLeast
UpperBound = AtMost | Below


def format_range(lower: LowerBound, upper: UpperBound) -> str:
    """Format two bounds on one column, as in ``3 <= x < 5``."""
    low, high = format_threshold(lower.value), format_threshold(upper.value)
    lower_operator = "<" if isinstance(lower, Above) else "<="
    return f"{low} {lower_operator} {format_term(lower.column)} {upper.operator} {high}"


class Between(Condition, tag="between", frozen=True):
    """A half-open interval, as in ``20000 < income <= 41500``."""

    value: tuple[float | str, float | str]

    supported_kinds = ("number", "date")

    @property
    def bounds(self) -> tuple[Above, AtMost]:
        """The lower and upper bound as separate conditions."""
        low, high = self.value
        return Above(self.column, low), AtMost(self.column, high)

    @override
    def evaluate_column(self, column: Column) -> Flags:
        lower_condition, upper_condition = self.bounds
        return lower_condition.evaluate_column(column) & upper_condition.evaluate_column(column)

    @override
    def get_monotonicity(self, source: Input) -> None:
        return None

    def __str__(self) -> str:
        return format_range(*self.bounds)

    @override
    def to_sql(self, cell: SqlCell) -> str:
        return " AND ".join(bound.to_sql(cell) for bound in self.bounds)

    @override
    def is_well_formed(self, source: Input) -> bool:
        return all(is_operand(bound, source) for bound in self.value)
