"""A condition whose behaviour a plugin's `ConditionKind` defines."""

from collections.abc import Sequence
from typing import Any, Self, override

import numpy as np

from rulegen.common.bitsets import Bits, Flags, Floats, Indices, pack
from rulegen.common.formatting import format_term, quote_text
from rulegen.conditions.base import BitsetWriter, Condition, SqlCell
from rulegen.conditions.lexer import TokenStream
from rulegen.data.categories import normalize_category
from rulegen.data.column import MISSING_CODE, Column, format_cell
from rulegen.data.schema import Input, TextInput
from rulegen.errors import BackendError, InputError
lazy from rulegen.conditions import plugin_registry
lazy from rulegen.conditions.plugin_kind import ConditionKind


class PluginCondition(Condition, tag="plugin", frozen=True):
    """A plugin's condition. It holds only strings, so that files and workers receive no code.

    Attributes
    ----------
    plugin_operator, package
        The operator, and the distribution that registers it.
    """

    value: str = ""
    plugin_operator: str = ""
    package: str = ""

    @property
    @override
    def operator(self) -> str:
        return self.plugin_operator

    @property
    @override
    def compared_values(self) -> tuple[()]:
        return ()

    def __str__(self) -> str:
        return f"{format_term(self.column)} {self.operator} {quote_text(self.value)}"

    def _find_kind(self) -> ConditionKind:
        return plugin_registry.find_package_kind(self.package, self.operator)

    def _evaluate_codes(self, values: list[Any], codes: Indices) -> Flags:
        """Evaluate the rows ``values[codes]``; `MISSING_CODE` gives False."""
        mask = np.asarray(self._find_kind().evaluate_values(self.value, values) if values else [])
        if mask.shape != (len(values),) or (values and mask.dtype != np.bool_):
            raise BackendError(
                f"evaluate_values of {self.package!r} must return {len(values)} Booleans for "
                f"'{self}', got shape {mask.shape} and dtype {mask.dtype}"
            )
        return np.append(mask.astype(np.bool_), False)[codes]

    @override
    def evaluate_column(self, column: Column) -> Flags:
        return self._evaluate_codes(*_encode_values(column))

    @classmethod
    @override
    def build_writer(cls, conditions: Sequence[Self], indices: Sequence[int]) -> BitsetWriter:
        def write_bits(column: Column, bits: Bits) -> None:
            values, codes = _encode_values(column)
            for condition, index in zip(conditions, indices, strict=True):
                bits[index] = pack(condition._evaluate_codes(values, codes))

        return write_bits

    def matches_word(self, word: str) -> bool:
        """Return whether the operand contains `word`, or the text `word` satisfies this."""
        return word in self.value.casefold() or bool(
            self._evaluate_codes([word], np.zeros(1, np.int64))[0]
        )

    @override
    def to_sql(self, cell: SqlCell) -> str:
        prefix = f"cannot export '{self}' to SQL"
        if cell.schema.kind == "category":
            raise InputError(f"{prefix}: SQL cannot normalise categories for a plugin's condition")
        is_text = cell.schema.kind == "text"
        value_sql = cell.original_text if is_text else cell.ordered_value
        predicate = self._find_kind().format_sql(
            self.value, value_sql, cell.format_string(self.value), cell.dialect_name
        )
        if predicate is None:
            raise InputError(
                f"{prefix}: the package {self.package!r} has no SQL for it in the dialect "
                f"{cell.dialect_name!r}"
            )
        is_present = f"{value_sql} != ''" if is_text else f"{value_sql} IS NOT NULL"
        return f"({is_present} AND ({predicate}))"

    @override
    def get_monotonicity(self, source: Input) -> None:
        return None

    @override
    def check_input(self, source: Input) -> None:
        kind = self._find_kind()
        if source.kind not in kind.column_kinds:
            raise InputError(
                f"operator '{self.operator}' is invalid for "
                f"the {source.kind} column {self.column!r}"
            )
        try:
            kind.check_operand(self.value)
        except ValueError as error:
            raise InputError(f"invalid operand in '{self}': {error}") from None


def _encode_values(column: Column) -> tuple[list[Any], Indices]:
    """Return the values of the parsed `column` that a plugin receives, and each row's index."""
    values: list[Any]
    if isinstance(column.parsed_as, TextInput):
        cells, codes = column.distinct_cells
        values = list(map(format_cell, cells))
        is_present = np.array(list(map(bool, values)), np.bool_)
    elif column.dictionary is not None:
        # A hashed category has no canonical spelling, but all its spellings normalise alike.
        return list(map(normalize_category, column.dictionary)), column.values
    else:
        numbers, codes = np.unique(column.ordered_values, return_inverse=True)
        values, is_present = numbers.tolist(), ~np.isnan(numbers)
    present_codes = np.where(is_present, is_present.cumsum() - 1, MISSING_CODE)
    return [values[index] for index in np.flatnonzero(is_present)], present_codes[codes]


def parse_plugin_condition(
    tokens: TokenStream, source: Input, bundled_operators: Sequence[str]
) -> PluginCondition:
    """Parse a plugin's operator and its operand. A syntax error also lists `bundled_operators`."""
    try:
        operator = tokens.expect_phrase(
            *bundled_operators, *plugin_registry.list_plugin_operators()
        )
    except InputError as error:
        raise InputError(f"{error}{plugin_registry.describe_load_failures()}") from None
    package = plugin_registry.find_kind(operator).package
    return PluginCondition(source.name, tokens.read_value(), operator, package)


def propose_plugin_conditions(
    operator: str, column: Column, class_indices: Indices, weights: Floats
) -> list[PluginCondition]:
    """Return the candidates with `operator` for the parsed training `column`."""
    kind, package = plugin_registry.find_kind(operator)
    source: Any = column.parsed_as
    if source.kind not in kind.column_kinds:
        return []
    values, codes = _encode_values(column)
    rows = np.flatnonzero(codes != MISSING_CODE)
    if not len(rows):
        return []
    row_values = [values[code] for code in codes[rows].tolist()]
    conditions = []
    for operand in kind.propose_operands(row_values, class_indices[rows], weights[rows]):
        if not isinstance(operand, str):
            raise BackendError(
                f"propose_operands of {package!r} must return strings, got {operand!r}"
            )
        conditions.append(PluginCondition(column.name, str(operand), operator, package))
        conditions[-1].check_input(source)
    return list(dict.fromkeys(conditions))
