"""The union of all condition types, with parsing and formatting of conjunctions."""

from collections.abc import Mapping, Sequence
from typing import get_args

from rulegen.conditions.base import Condition
from rulegen.conditions.bundled import BundledCondition
from rulegen.conditions.lexer import TokenStream
from rulegen.conditions.operands import parse_operand
from rulegen.conditions.plugin_condition import PluginCondition, parse_plugin_condition
from rulegen.conditions.thresholds import (
    Above,
    AtLeast,
    Between,
    LowerBound,
    UpperBound,
    format_range,
)
from rulegen.data.schema import Input
from rulegen.errors import make_unknown_name_error

# A model file identifies the type by its operator. Any other operator is rejected.
AnyCondition = BundledCondition | PluginCondition
_BY_OPERATOR: dict[str, type[Condition]] = {
    condition_type.__struct_config__.tag: condition_type
    for condition_type in get_args(BundledCondition)
    if condition_type is not Between
}
_RANGE_OPERATORS = ("<", "<=")


def parse_conditions(tokens: TokenStream, inputs: Mapping[str, Input]) -> Sequence[Condition]:
    """Parse one condition on one of `inputs` from `tokens`; a range gives its two bounds."""
    low = None
    if tokens.peek_token(1) in _RANGE_OPERATORS and tokens.peek_token(3) in _RANGE_OPERATORS:
        low, lower_operator = tokens.read_value(), tokens.expect_phrase(*_RANGE_OPERATORS)
    name = tokens.read_value()
    if name not in inputs:
        raise make_unknown_name_error("column", name, inputs)
    source = inputs[name]
    conditions: list[Condition] = []
    if low is not None:
        lower_type = Above if lower_operator == "<" else AtLeast
        conditions.append(lower_type(name, parse_operand(low, source)))
    if operator := tokens.accept_phrase(*_BY_OPERATOR):
        conditions.append(_BY_OPERATOR[operator].from_tokens(tokens, source))
    else:
        conditions.append(parse_plugin_condition(tokens, source, list(_BY_OPERATOR)))
    for condition in conditions:
        condition.check_input(source)
    return conditions


def format_conditions(conditions: Sequence[Condition]) -> str:
    """Format `conditions` as a conjunction, merging two bounds on one column into a range."""
    parts = []
    for condition in conditions:
        text = str(condition)
        if isinstance(condition, LowerBound | UpperBound):
            same_column = [other for other in conditions if other.column == condition.column]
            lower_bounds = [other for other in same_column if isinstance(other, LowerBound)]
            upper_bounds = [other for other in same_column if isinstance(other, UpperBound)]
            if len(lower_bounds) == 1 and len(upper_bounds) == 1:
                text = format_range(lower_bounds[0], upper_bounds[0])
        parts.append(text)
    return " and ".join(dict.fromkeys(parts))


def split_ranges(conditions: Sequence[AnyCondition]) -> list[AnyCondition]:
    """Return `conditions` with each `Between` replaced by its two bounds."""
    return [
        part
        for condition in conditions
        for part in (condition.bounds if isinstance(condition, Between) else (condition,))
    ]
