"""Generate the candidate conditions of one column.

Complementary and nested conditions are adjacent, which keeps the row index small.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from rulegen.binarization.category_sets import (
    MIN_CATEGORIES_FOR_SETS,
    find_dependent_classes,
    get_ranking_classes,
    iter_ranges,
    learn_category_sets,
    sum_category_weights,
)
from rulegen.binarization.cuts import Strategy, Target, choose_cuts
from rulegen.binarization.feature_selection import find_significant_values, select_top_values
from rulegen.binarization.text_forms import select_forms
from rulegen.binarization.threshold_rounding import find_shortest_date, find_shortest_decimal
from rulegen.binarization.words import select_words
from rulegen.common.bitsets import Indices
from rulegen.common.input_limits import check_input_limit
from rulegen.conditions import (
    Above,
    AtMost,
    Between,
    Condition,
    Contains,
    Equals,
    IsMissing,
    IsPresent,
    Lacks,
    NotEquals,
    OneOf,
    PluginCondition,
)
from rulegen.conditions.plugin_condition import propose_plugin_conditions
from rulegen.data.column import Categories, Column
from rulegen.data.schema import DateInput, NumberInput, TextInput

_LARGE_SAMPLE_ROWS = 2_000
_MAX_TEXT_CELLS = 10**10  # rows times conditions (1.25 GB); above it, only words are generated


@dataclass(frozen=True, eq=False, kw_only=True)
class ConditionGenerator:
    """The binarizer's settings, resolved for one table."""

    target: Target
    cuts: Strategy
    max_cuts: int
    max_categories: int
    max_words: int
    max_forms: int
    prefers_significant: bool
    min_count: int
    lacks: bool
    negations: bool
    intervals: bool
    category_sets: bool | None
    plugin_operators: Sequence[str]
    monotone: Collection[str]
    n_jobs: int | None

    def generate_conditions(self, column: Column) -> list[Condition]:
        """Return the candidate conditions of a parsed `column`."""
        conditions = self._generate_bundled_conditions(column)
        for operator in self.plugin_operators:
            conditions += propose_plugin_conditions(
                operator, column, self.target.y_encoded, self.target.weights
            )
        return conditions

    def _generate_bundled_conditions(self, column: Column) -> list[Condition]:
        if isinstance(column.parsed_as, TextInput):
            return self._generate_text_conditions(column, column.parsed_as)
        if column.dictionary is None:
            conditions = [
                *self._generate_threshold_conditions(column),
                *self._generate_special_conditions(column),
            ]
        else:
            conditions = [
                *self._generate_category_conditions(column),
                *self._learn_category_sets(column),
            ]
        is_missing = column.is_missing
        if is_missing.any() and not is_missing.all():
            conditions += [IsMissing(column.name), IsPresent(column.name)]
        return conditions

    def is_supervised(
        self, column: Column, conditions: Sequence[Condition], *, has_groups: bool
    ) -> bool:
        """Check whether `conditions` can encode labels that are pure noise.

        Significance tests make that negligible, but only for many independent rows.
        """
        if any(isinstance(condition, PluginCondition) for condition in conditions):
            return True
        if isinstance(column.parsed_as, TextInput):
            return has_groups
        if column.dictionary is not None:
            return not column.order and any(
                isinstance(condition, OneOf) for condition in conditions
            )
        if self.cuts == "significant":
            return has_groups or len(column) < _LARGE_SAMPLE_ROWS
        return self.cuts in ("entropy", "zones")

    def generate_binary_conditions(self, name: str) -> list[Condition]:
        """Return the conditions of the 0/1 column `name`."""
        if name in self.monotone:  # ``= 1`` would not hold for a later 2
            return [AtMost(name, 0.0), Above(name, 0.0)]
        return [Equals(name, 1.0), Equals(name, 0.0)] if self.negations else [Equals(name, 1.0)]

    def _generate_special_conditions(self, column: Column) -> list[Condition]:
        special_values = (
            column.parsed_as.special_values if isinstance(column.parsed_as, NumberInput) else ()
        )
        conditions = (Equals(column.name, value) for value in special_values)
        return [
            condition
            for condition in conditions
            if self.min_count <= condition.evaluate_column(column).sum() < len(column)
        ]

    def _generate_threshold_conditions(self, column: Column) -> list[Condition]:
        name, is_date = column.name, isinstance(column.parsed_as, DateInput)
        distinct, cuts = choose_cuts(column.ordered_values, self.target, self.cuts, self.max_cuts)
        if not is_date and len(distinct) == 2 and distinct.tolist() == [0, 1]:
            return self.generate_binary_conditions(name)
        interval_count = len(cuts) ** 2 // 2 if self.intervals else 0
        check_input_limit("conditions", 2 * len(cuts) + interval_count, "lower max_cuts")
        find_threshold: Any = find_shortest_date if is_date else find_shortest_decimal
        thresholds = [find_threshold(distinct[cut], distinct[cut + 1]) for cut in cuts.tolist()]
        conditions: list[Condition] = [
            condition_type(name, threshold)
            for threshold in thresholds
            for condition_type in (AtMost, Above)
        ]
        if self.intervals:
            conditions += [Between(name, pair) for pair in combinations(thresholds, 2)]
        return conditions

    def _generate_text_conditions(self, column: Column, source: TextInput) -> list[Condition]:
        target = self.target if self.prefers_significant else None
        words = column.get_words(source.tokens)
        selected_words = select_words(
            words, self.max_words, self.min_count, target, bool(self.max_forms)
        )
        condition_types = (Contains, Lacks) if self.lacks else (Contains,)
        conditions: list[Condition] = [
            condition_type(column.name, word)
            for word in selected_words
            for condition_type in condition_types
        ]
        max_forms = min(self.max_forms, _MAX_TEXT_CELLS // len(column) - len(conditions))
        if max_forms > 0:
            conditions += select_forms(
                column.name,
                words,
                selected_words,
                max_forms,
                self.min_count,
                self.target,
                self.n_jobs,
            )
        return conditions

    def _generate_category_conditions(self, column: Column) -> list[Condition]:
        categories, name = column.categories, column.name
        if len(categories.names) < 2:
            return []
        selected = self._select_categories(categories)
        condition_types = (
            [Equals, NotEquals] if self.negations and len(categories.names) > 2 else [Equals]
        )
        conditions: list[Condition] = [
            condition_type(name, categories.names[index])
            for index in selected
            for condition_type in condition_types
        ]
        orders = [list(column.order)] if 0 < len(column.order) <= self.max_categories else []
        if self.category_sets and not orders:
            for class_index in get_ranking_classes(self.target):
                in_class, total = sum_category_weights(categories, self.target, class_index)
                ranked = selected[(in_class[selected] / total[selected]).argsort(kind="stable")]
                orders.append([categories.names[index] for index in ranked])
        for order in orders:
            # Sets of one category, or of all but one, are among the conditions already.
            max_set_size = len(order) - 2 if NotEquals in condition_types else len(order)
            conditions += [
                OneOf(name, subset)
                for subset in iter_ranges(order)
                if 1 < len(subset) <= max_set_size
            ]
        return list(dict.fromkeys(conditions))

    def _select_categories(self, categories: Categories) -> Indices:
        # A weight of 3 counts as three rows, but every row counts at least once.
        size = len(categories.names)
        counts = np.bincount(categories.codes + 1, self.target.weights.clip(min=1), size + 1)[1:]
        is_significant = None
        if self.prefers_significant and size > self.max_categories:
            rows = np.flatnonzero(categories.codes >= 0)
            is_significant = find_significant_values(
                categories.codes[rows], rows, size, self.target
            )
        selected = np.sort(select_top_values(counts, is_significant, self.max_categories))
        return selected[counts[selected] >= self.min_count]

    def _learn_category_sets(self, column: Column) -> list[Condition]:
        categories = column.categories
        if self.category_sets is not None or column.order:
            return []
        if len(categories.names) < MIN_CATEGORIES_FOR_SETS:
            return []
        sets = learn_category_sets(
            categories, self.target, find_dependent_classes(categories, self.target)
        )
        return [OneOf(column.name, names) for names in dict.fromkeys(sets) if len(names) > 1]
