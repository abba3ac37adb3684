"""Count new categories and detect empty columns in the rows given to a model."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from rulegen.common.formatting import format_count
from rulegen.data.column import Column
from rulegen.data.missing import is_missing
from rulegen.data.schema import CategoryInput, TextInput
from rulegen.data.table import Table

# A warning requires new values in at least this fraction and this number of the rows.
_MIN_WARNING_FRACTION, _MIN_WARNING_ROWS = 0.05, 3
_EXAMPLE_COUNT = 3
_MAX_TRACKED_NAMES = 1_000  # per column, which bounds the memory used on a stream
_MAX_EXAMPLE_CHARACTERS = 40


@dataclass
class NewValues:
    """Counts of new categories over one table, or over the blocks of a stream.

    Attributes
    ----------
    by_column
        The number of rows with a new category, for each column that has any.
    """

    row_count: int = 0
    by_column: Counter[str] = field(default_factory=Counter)
    _names: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    _has_values: dict[str, bool] = field(default_factory=dict)

    def add_table(self, table: Table) -> None:
        """Add the counts of the parsed `table`."""
        self.row_count += len(table)
        if table.sparse is not None:
            return
        for column in map(table.__getitem__, table.names):
            if not self._has_values.get(column.name):
                self._has_values[column.name] = _has_values(column)
            column_input = column.parsed_as
            if not isinstance(column_input, CategoryInput) or column_input.categories is None:
                continue
            categories = column.categories
            if column_input.matcher.names.issuperset(categories.names):
                continue
            examples = self._names[column.name]
            for name, count in zip(categories.names, categories.counts.tolist(), strict=True):
                if count and column_input.is_new(name):
                    self.by_column[column.name] += count
                    if len(examples) < _MAX_TRACKED_NAMES or name in examples:
                        examples[name] += count

    def format_warnings(self) -> list[str]:
        """Return a message for each column that is empty or has many new categories."""
        min_rows = max(_MIN_WARNING_ROWS, _MIN_WARNING_FRACTION * self.row_count)
        messages = [
            self._format_warning(name)
            for name, count in self.by_column.items()
            if count >= min_rows
        ]
        return messages + [
            f"column {name!r} is empty in all {format_count(self.row_count, 'row')}, "
            "but the rules test it"
            for name, has_values in self._has_values.items()
            if not has_values and self.row_count >= _MIN_WARNING_ROWS
        ]

    def _format_warning(self, column_name: str) -> str:
        examples = ", ".join(
            repr(name[:_MAX_EXAMPLE_CHARACTERS])
            for name, _ in self._names[column_name].most_common(_EXAMPLE_COUNT)
        )
        return (
            f"in column {column_name!r}, {self.by_column[column_name]:,} of "
            f"{format_count(self.row_count, 'row')} have a category not seen in training, "
            f"such as {examples}"
        )


def _has_values(column: Column) -> bool:
    if isinstance(column.parsed_as, TextInput):
        return not all(map(is_missing, column.texts))
    return not column.is_missing.all()
