"""Parse the groups and times by which rows are split."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulegen.common.bitsets import Floats, Indices
from rulegen.data.categories import merge_spellings
from rulegen.data.column import MISSING_CODE, Column
from rulegen.data.frames import to_column
from rulegen.data.inference import ColumnDeclarations, parse_ordered_columns
from rulegen.data.schema import OrderedInput
from rulegen.data.table import Table
from rulegen.errors import InputError

MIN_GROUP_COUNT = 2


@dataclass(frozen=True, eq=False)
class SplitColumns:
    """The user's `groups` and `times`.

    Attributes
    ----------
    groups, times
        A group index and an ordered value for each row, or None.
    names
        The columns of the table that hold them, which are not features.
    """

    groups: Indices | None = None
    times: Floats | None = None
    names: tuple[str, ...] = ()

    def take(self, rows: Indices) -> SplitColumns:
        """Return the values of only `rows`."""
        groups = None if self.groups is None else self.groups[rows]
        return SplitColumns(groups, None if self.times is None else self.times[rows], self.names)


def parse_split_columns(table: Table, groups: Any, times: Any) -> SplitColumns:
    """Parse `groups` and `times`: each is None, a column name, or a value for each row."""
    if groups is not None and times is not None:
        raise InputError("groups and times are mutually exclusive, but both were given")
    if groups is None and times is None:
        return SplitColumns()
    parameter, values = ("groups", groups) if times is None else ("times", times)
    if isinstance(values, str):
        values = table[values]
    elif not isinstance(values, Column | Iterable) or getattr(values, "ndim", 1) != 1:
        raise InputError(f"{parameter} must be a column name or a sequence, got {type(values)}")
    name = getattr(values, "name", None)
    column = to_column(name if isinstance(name, str) and name else parameter, values)
    if len(column) != len(table):
        raise InputError(f"{parameter} has {len(column):,} values, expected {len(table):,}")
    names = (column.name,) if column.name == name and name in table.names else ()
    if times is None:
        return SplitColumns(groups=index_groups(column), names=names)
    return SplitColumns(times=_parse_times(column, table), names=names)


def index_groups(column: Column) -> Indices:
    """Return each row's group index. A row without a value is a group of its own."""
    categories = merge_spellings(column.categories)
    singletons = len(categories.names) + np.arange(len(column))
    groups = np.where(categories.codes == MISSING_CODE, singletons, categories.codes)
    if groups.min() == groups.max():
        raise InputError(
            f"splitting by {column.name!r} needs at least {MIN_GROUP_COUNT} groups, got 1"
        )
    return groups


def _parse_times(column: Column, table: Table) -> Floats:
    time_table = Table.from_columns([column], len(column), origin=table.origin)
    parsed = parse_ordered_columns(time_table, ColumnDeclarations())[column.name]
    if not isinstance(parsed.parsed_as, OrderedInput):
        raise InputError(
            f"splitting by time needs dates or numbers, but {column.name!r} holds "
            f"{column.get_text(0)!r}"
        )
    if parsed.is_missing.any():
        row = int(parsed.is_missing.argmax())
        raise table.origin.build_error(row, f"the time column {column.name!r} is empty")
    if parsed.values.min() == parsed.values.max():
        raise InputError(f"splitting by {column.name!r} needs at least 2 distinct times, got 1")
    return parsed.values.astype(np.float64)
