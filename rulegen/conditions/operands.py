"""Parse, validate and format condition operands."""

import math
from typing import Any

from rulegen.common.formatting import format_term
from rulegen.data.column import format_category
from rulegen.data.dates import parse_iso_timestamp
from rulegen.data.numbers import parse_number
from rulegen.data.schema import CategoryInput, Input, NumberInput
from rulegen.errors import InputError, make_unknown_name_error


def parse_operand(text: str, source: Input) -> Any:
    """Parse `text` as a value of the column `source`; return `text` if it is not a valid number."""
    if isinstance(source, CategoryInput):
        return _parse_category(text, source)
    if not isinstance(source, NumberInput) or (number := parse_number(text)) is None:
        return text
    if number.unit and (source.unit is None or not source.is_compatible_unit(number.unit)):
        raise InputError(f"unit {number.unit!r} of {text!r} does not match column {source.name!r}")
    return number.by_point if math.isfinite(number.by_point) else text


def _parse_category(text: str, source: CategoryInput) -> str:
    name = source.get_canonical_name(format_category(text))
    if not name:
        raise InputError(
            f"{text!r} is a missing value; write: {format_term(source.name)} is missing"
        )
    if source.is_new(name):
        error = make_unknown_name_error("category", text, source.categories or ())
        raise InputError(f"in column {source.name!r}, {error}")
    return name


def is_operand(value: object, source: Input) -> bool:
    """Return whether `value` is comparable with the cells of `source`."""
    if source.kind == "number":
        return isinstance(value, float) and math.isfinite(value)
    if source.kind == "date":
        return isinstance(value, str) and parse_iso_timestamp(value) is not None
    return isinstance(value, str)


def encode_operand(threshold: Any) -> Any:
    """Convert `threshold`, a number or an ISO date, to its representation in a parsed column."""
    return parse_iso_timestamp(threshold) if isinstance(threshold, str) else threshold


def format_threshold(threshold: str | float) -> str:
    """Format `threshold`, a number or an ISO date, for a rule."""
    return threshold if isinstance(threshold, str) else format_term(threshold)
