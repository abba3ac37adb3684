"""Special values: sentinels such as -9 that are excluded from a numeric column's ordering."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import msgspec

from rulegen.common.formatting import format_count, format_number
from rulegen.common.settings import ValueSpec
from rulegen.data.schema import Input, NumberInput
from rulegen.data.table import Table
from rulegen.errors import InputError, make_unknown_name_error


def _check_special_values(name: str, value: Any) -> None:
    for sentinels in value.values() if isinstance(value, Mapping) else [value]:
        is_list = isinstance(sentinels, Iterable) and not isinstance(sentinels, str)
        if not is_list or not all(
            isinstance(item, Real) and math.isfinite(item) for item in sentinels
        ):
            raise InputError(f"{name} must be a list of numbers, got {sentinels!r}")


SPECIAL_VALUE_LISTS = ValueSpec(
    _check_special_values, {"type": float, "metavar": "X", "nargs": "+", "action": "extend"}
)


def with_special_values(
    inputs: Sequence[Input], table: Table, special_values: Any
) -> tuple[tuple[Input, ...], Table]:
    """Return `inputs` and `table` with `special_values`: one list, or a list by column name."""
    numeric_inputs = {source.name: source for source in inputs if isinstance(source, NumberInput)}
    by_name = (
        special_values
        if isinstance(special_values, Mapping)
        else dict.fromkeys(numeric_inputs, special_values)
    )
    changed: dict[str, Input] = {}
    for name, sentinels in by_name.items():
        if name not in numeric_inputs:
            raise InputError(
                f"special_values: {make_unknown_name_error('numeric column', name, numeric_inputs)}"
            )
        special = tuple(sorted(set(map(float, sentinels))))
        changed[name] = msgspec.structs.replace(numeric_inputs[name], special_values=special)
    schema = {source.name: changed.get(source.name, source) for source in inputs}
    return tuple(schema.values()), table.map_columns(
        lambda column: replace(column, parsed_as=changed.get(column.name, column.parsed_as))
    )


def describe_special_values(inputs: Sequence[Input]) -> list[str]:
    """Return a note for each distinct set of special values in `inputs`."""
    columns: dict[tuple[float, ...], list[str]] = {}
    for source in inputs:
        if isinstance(source, NumberInput) and source.special_values:
            columns.setdefault(source.special_values, []).append(source.name)
    return [
        f"In {repr(names[0]) if len(names) == 1 else format_count(len(names), 'column')}, no "
        f"threshold or range holds for the special values "
        f"{', '.join(map(format_number, sentinels))}."
        for sentinels, names in columns.items()
    ]
