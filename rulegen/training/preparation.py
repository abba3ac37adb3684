"""Convert the user's rows to training rows.

The result is independent of row order, and an integer weight is equivalent to that many copies of
the row.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulegen.binarization.candidates import ConditionSettings, ParsedTable
from rulegen.common.bitsets import Flags, Floats, Indices
from rulegen.common.input_limits import check_input_limit
from rulegen.common.parameter_validation import check_sample_weight
from rulegen.data.categories import merge_spellings
from rulegen.data.column import Categories
from rulegen.data.hashing import Hashes, hash_rows
from rulegen.data.table import Table
from rulegen.errors import InputError
from rulegen.training.duplicates import Duplicates
from rulegen.training.labels import Labels, compute_class_factors, encode_labels
from rulegen.training.split_columns import SplitColumns, index_groups
from rulegen.training.splitting import Splitter, apply_cv

# Integer weights are expanded to copies if the row count stays within either limit.
_MAX_COPIES, _MAX_COPIES_PER_ROW = 100_000, 4


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingRows:
    """The parsed rows of nonzero weight. See `Dataset` for the attributes.

    `source_indices` holds each row's index in the user's table.
    """

    parsed: ParsedTable
    labels: Labels
    weights: Floats
    class_factors: Floats
    cost_unit: float
    duplicates: Duplicates
    splitter: Splitter
    watched: dict[str, Categories]
    notes: tuple[str, ...]
    source_indices: Indices


def prepare_training_rows(
    table: Table,
    y: Any,
    sample_weight: Any,
    split_columns: SplitColumns,
    *,
    cv: Any,
    conditions: ConditionSettings,
    min_class_size: int,
    class_weight: Any,
    watched: Sequence[str],
    sort_rows: bool,
) -> TrainingRows:
    """Validate `table` and `y`, infer the schema, and sort the rows."""
    table.check_trainable()
    labels = encode_labels(y, len(table))
    weights = check_sample_weight(sample_weight, len(table))
    original_classes, rows = labels.codes, np.arange(len(table))
    if sample_weight is not None:
        rows, weights = _expand_integer_weights(weights)
        table, labels = table.take(rows), Labels(labels.classes, labels.codes[rows])
    is_common, notes = labels.filter_rare_classes(min_class_size)
    factors = compute_class_factors(class_weight, labels, weights * is_common)
    factors = factors[np.bincount(labels.codes[is_common], minlength=len(factors)) > 0]
    selected_rows = np.flatnonzero(is_common)
    if len(selected_rows) < len(table):
        table, weights = table.take(selected_rows), weights[selected_rows]
    labels = labels.take(selected_rows)
    _check_classes(labels)

    rows = rows[selected_rows]
    parsed = replace(conditions.parse_table(table, labels.codes), split_columns=split_columns.names)
    order, duplicates = _sort_rows(parsed, labels.codes, weights)
    splitter, split_notes = _make_splitter(
        parsed, split_columns, duplicates, rows, order, len(original_classes)
    )
    splitter = apply_cv(replace(splitter, class_indices=original_classes), cv)
    if not sort_rows:
        input_order = labels.codes.argsort(kind="stable")
        order, duplicates = input_order, duplicates.take(order.argsort()[input_order])
    y_encoded, weights = labels.codes[order], weights[order]
    cost_unit = duplicates.compute_cost_unit(weights)
    return TrainingRows(
        parsed=parsed.take(order),
        labels=Labels(labels.classes, y_encoded),
        weights=weights / cost_unit * factors[y_encoded],
        class_factors=factors,
        cost_unit=cost_unit,
        duplicates=duplicates,
        splitter=replace(splitter.take(rows[order]), class_indices=y_encoded),
        watched={
            name: column.take(order)
            for name, column in get_watched_categories(table, watched).items()
        },
        notes=(*notes, *split_notes),
        source_indices=rows[order],
    )


def draw_test_rows(
    table: Table,
    labels: Labels,
    split_columns: SplitColumns,
    *,
    conditions: ConditionSettings,
    fraction: float,
    seed: int,
) -> Flags:
    """Select about `fraction` of the rows for testing, whatever their order in `table`."""
    splitter, order = make_sorted_splitter(table, labels, split_columns, conditions)
    return splitter.draw_test_rows(fraction, seed)[order.argsort()]


def make_sorted_splitter(
    table: Table, labels: Labels, split_columns: SplitColumns, conditions: ConditionSettings
) -> tuple[Splitter, Indices]:
    """Return the splitter of the rows in canonical order, and that order."""
    parsed = replace(conditions.parse_table(table, labels.codes), split_columns=split_columns.names)
    order, duplicates = _sort_rows(parsed, labels.codes, np.ones(len(table)))
    rows = np.arange(len(table))
    splitter = _make_splitter(parsed, split_columns, duplicates, rows, order, len(table))[0]
    return replace(splitter, class_indices=labels.codes).take(order), order


def _sort_rows(
    parsed: ParsedTable, class_indices: Indices, weights: Floats
) -> tuple[Indices, Duplicates]:
    """Return the canonical order of the rows, and the duplicates among them in that order."""
    hashes = hash_rows(parsed.table, parsed.feature_names)
    order = _compute_canonical_order(class_indices, hashes, weights)
    return order, Duplicates.from_rows(class_indices[order], hashes[order], weights[order], parsed)


def _make_splitter(
    parsed: ParsedTable,
    split_columns: SplitColumns,
    duplicates: Duplicates,
    rows: Indices,
    order: Indices,
    row_count: int,
) -> tuple[Splitter, tuple[str, ...]]:
    """Build the splitter of the user's `row_count` rows, of which `parsed` holds `rows`.

    The user's groups or times take precedence over an entity key, and that over duplicates.
    """
    splitter = Splitter(class_indices=np.zeros(row_count, np.int64), times=split_columns.times)
    if split_columns.groups is not None:
        return replace(splitter, units=split_columns.groups, has_groups=True), ()
    units = -1 - np.arange(row_count)  # rows that are not trained on share no unit
    if parsed.entity_keys and split_columns.times is None:
        groups = {name: index_groups(parsed.table[name]) for name in parsed.entity_keys}
        coarsest = min(groups, key=lambda name: len(np.unique(groups[name])))
        units[rows] = groups[coarsest]
        note = f"Rows with the same {coarsest!r} stay on one side of every split."
        return replace(splitter, units=units, has_groups=True), (note,)
    if duplicates.observation_indices is None:
        return splitter, ()
    units[rows[order]] = duplicates.observation_indices
    return replace(splitter, units=units), ()


def get_watched_categories(table: Table, names: Sequence[str]) -> dict[str, Categories]:
    """Return the columns `names` as categories. In an unnamed table, "0" is the first column."""
    columns = {}
    for name in names:
        is_index = not table.has_names and name.isdigit() and int(name) < len(table.names)
        column = table[table.names[int(name)] if is_index else name]
        columns[name] = merge_spellings(column.categories)
    return columns


def _expand_integer_weights(weights: Floats) -> tuple[Indices, Floats]:
    """Return the indices and weights of the weighted rows, expanding small integers to copies."""
    rows = np.flatnonzero(weights)
    weights = weights[rows]
    max_row_count = max(_MAX_COPIES, _MAX_COPIES_PER_ROW * len(rows))
    if (
        weights.max() > max_row_count
        or weights.sum() > max_row_count
        or (weights != weights.round()).any()
    ):
        return rows, weights
    copies = rows.repeat(weights.astype(np.int64))
    return copies, np.ones(len(copies))


def _compute_canonical_order(y_encoded: Indices, hashes: Hashes, weights: Floats) -> Indices:
    if weights.min() < weights.max():
        return np.lexsort((weights, hashes, y_encoded))
    by_hash = hashes.argsort()  # tied rows are equal, so their order does not matter
    return by_hash[y_encoded[by_hash].astype(np.int16).argsort(kind="stable")]


def _check_classes(labels: Labels) -> None:
    class_count = len(labels.classes)
    if class_count < 2:
        description = f"only one class, {labels.names[0]!r}" if labels.names else "no class"
        raise InputError(f"fitting requires at least 2 classes, but y has {description}")
    advice = "check the target column, or drop rare classes with min_class_size"
    check_input_limit("classes", class_count, advice)
    check_input_limit("rows times classes", len(labels.codes) * class_count, advice)
