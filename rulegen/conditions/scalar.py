"""The base class of conditions that compare a cell with one operand."""

from typing import Self, override

from rulegen.conditions.base import Condition
from rulegen.conditions.lexer import TokenStream
from rulegen.conditions.operands import is_operand, parse_operand
from rulegen.data.schema import Input


class ScalarCondition(Condition, frozen=True):
    """A comparison with one number, date or category."""

    value: float | str

    @classmethod
    @override
    def from_tokens(cls, tokens: TokenStream, source: Input) -> Self:
        return cls(source.name, parse_operand(tokens.read_value(), source))

    @override
    def is_well_formed(self, source: Input) -> bool:
        return is_operand(self.value, source)
