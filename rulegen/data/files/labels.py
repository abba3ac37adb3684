"""Read class labels from the target column of a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulegen.data.categories import find_canonical_spellings, find_label_indices, find_likely_typo
from rulegen.data.column import Categories, format_cell
from rulegen.data.files.non_data_rows import check_note_labels
from rulegen.data.novelty import NewValues
from rulegen.data.table import Table


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """The rows of a file, both raw and parsed by the model's schema, with their labels."""

    raw_table: Table
    parsed_table: Table
    labels: NDArray[Any]
    new_values: NewValues


def read_labels(table: Table, target: str, classes: Sequence[object] = ()) -> NDArray[Any]:
    """Return the `target` column as text. A label that matches `classes` takes that spelling."""
    categories = _get_label_categories(table, target)
    class_indices = find_label_indices(classes, categories.names)
    if table.origin.uses_missing_markers:
        check_note_labels(table, target, np.asarray(class_indices) < 0)
    pairs = zip(categories.names, class_indices, strict=True)
    names = [name if index < 0 else format_cell(classes[index]) for name, index in pairs]
    return np.array(names, object)[categories.codes]


def read_training_labels(table: Table, target: str) -> tuple[NDArray[Any], tuple[str, ...]]:
    """Return the `target` labels in their canonical spellings, and a note on each variant.

    Raises
    ------
    InputError
        If a label could be either a typo or a separate class.
    """
    categories = _get_label_categories(table, target)
    canonical_names = find_canonical_spellings(categories)
    categories = Categories.from_spellings(
        [canonical_names.get(name, name) for name in categories.names], categories.codes
    )
    if typo := find_likely_typo(categories):
        rare, common = typo
        raise table.origin.build_error(
            int(categories.holds(rare).argmax()),
            f"the label {rare!r} looks like a typo for {common!r}. "
            f"Correct it or, if they are two classes, pass --categorical {target}",
        )
    notes = tuple(
        f"The label {name!r} was read as {canonical_name!r}."
        for name, canonical_name in canonical_names.items()
    )
    return np.array(categories.names, object)[categories.codes], notes


def _get_label_categories(table: Table, target: str) -> Categories:
    categories = table[target].categories
    if (categories.codes < 0).any():
        raise table.origin.build_error(
            int(categories.codes.argmin()), f"the label in column {target!r} is empty"
        )
    return categories


def read_label_groups(
    table: Table, labels: NDArray[Any], columns: Sequence[str]
) -> dict[str, list[str]]:
    """Group `labels` by the value that they have in each of `columns`."""
    groups: dict[str, list[str]] = {}
    for column in columns:
        values = table[column].texts
        value_by_label: dict[str, str] = {}
        for row_index, (label, cell) in enumerate(zip(labels.tolist(), values, strict=True)):
            if value_by_label.setdefault(label, cell.strip()) != cell.strip():
                raise table.origin.build_error(
                    row_index,
                    f"the label does not determine the column {column!r}: {label!r} occurs with "
                    f"{value_by_label[label]!r} and with {cell.strip()!r}",
                )
        for label, value in value_by_label.items():
            if value:
                groups.setdefault(f"{column} {value}", []).append(label)
    return groups
