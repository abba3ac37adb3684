"""Generate the candidate conditions of a table."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, compress
from typing import Any

import numpy as np

from rulegen.binarization.column_conditions import ConditionGenerator
from rulegen.binarization.cuts import STRATEGIES, Strategy, Target
from rulegen.binarization.entity_keys import is_entity_key
from rulegen.binarization.special_values import (
    SPECIAL_VALUE_LISTS,
    describe_special_values,
    with_special_values,
)
from rulegen.common.bitsets import Bits, Indices
from rulegen.common.input_limits import check_input_limit
from rulegen.common.parameter_validation import check_choice
from rulegen.common.settings import check_settings, choice, make_names_spec, setting, switch, whole
from rulegen.common.threads import map_in_threads
from rulegen.conditions import Condition
from rulegen.conditions.evaluator import Evaluator
from rulegen.conditions.plugin_registry import check_plugin_operators
from rulegen.data.categories import find_likely_typo
from rulegen.data.formats import DateOrder, DecimalMark
from rulegen.data.inference import ColumnDeclarations, infer_schema
from rulegen.data.schema import CategoryInput, Input, NumberInput
from rulegen.data.table import Table
from rulegen.data.type_inference import is_identifier
from rulegen.data.words import Tokens
from rulegen.errors import InputError
from rulegen.pricing.matrix import LiteralMatrix

_MAX_TABULAR_SPARSE_COLUMNS = 100  # a wider sparse matrix is treated as a bag of words
_MIN_DEFAULT_CUTS, _MAX_DEFAULT_CUTS = 12, 32
_DEFAULT_MAX_CATEGORIES = 250
_SMALL_TABLE_ROWS = 100  # with fewer rows, a value that occurs once may matter

Names = str | Sequence[str] | None


def _skip_time_check() -> None:
    """Do nothing; this is the default `check_time`."""


@dataclass(frozen=True, eq=False)
class ParsedTable:
    """A training table, parsed with its inferred schema.

    Attributes
    ----------
    identifiers
        Columns that identify single rows.
    entity_keys
        Columns that identify the entities to which several rows belong.
    split_columns
        Columns that the user splits the rows by.
    """

    inputs: tuple[Input, ...]
    table: Table
    identifiers: tuple[str, ...] = ()
    entity_keys: tuple[str, ...] = ()
    split_columns: tuple[str, ...] = ()

    @property
    def feature_names(self) -> list[str]:
        """The columns that rules may test."""
        excluded = {*self.identifiers, *self.entity_keys, *self.split_columns}
        return [source.name for source in self.inputs if source.name not in excluded]

    def take(self, rows: Indices) -> ParsedTable:
        """Return the table of only `rows`."""
        return replace(self, table=self.table.take(rows))


@dataclass(frozen=True, eq=False)
class CandidateConditions:
    """The candidate conditions of a training table, with its schema and its parsed values.

    Attributes
    ----------
    supervised_columns
        The columns whose conditions would reveal validation labels, so that folds refit them.
    """

    inputs: tuple[Input, ...]
    table: Table
    conditions: list[Condition]
    generator: ConditionGenerator
    notes: tuple[str, ...] = ()
    supervised_columns: tuple[str, ...] = ()

    def refit_literals(self, bits: Bits, rows: Indices, target: Target) -> Bits:
        """Return `bits` with the supervised columns' conditions chosen from `rows` alone.

        A condition that `rows` do not yield is replaced by a new one of the same column and type,
        or else is false on every row. A fold's conjunctions therefore remain valid warm starts.
        """
        generator, columns = replace(self.generator, target=target), set(self.supervised_columns)
        old_indices = {
            condition: index
            for index, condition in enumerate(self.conditions)
            if condition.column in columns
        }
        new_conditions = dict.fromkeys(
            condition
            for name in self.supervised_columns
            for condition in generator.generate_conditions(self.table[name].take(rows))
        )
        free_indices: dict[tuple[str, type], list[int]] = defaultdict(list)
        for condition, index in old_indices.items():
            if condition not in new_conditions:
                free_indices[condition.column, type(condition)].append(index)
        bits = bits.copy()
        bits[list(chain.from_iterable(free_indices.values()))] = 0
        replacements = {
            indices.pop(0): condition
            for condition in new_conditions
            if condition not in old_indices
            and (indices := free_indices[condition.column, type(condition)])
        }
        bits[list(replacements)] = Evaluator(self.inputs, list(replacements.values()))(self.table)
        return bits


@dataclass(kw_only=True, eq=False, repr=False)
class ConditionSettings:
    """The settings of a `Binarizer`: how to parse columns and which conditions to generate."""

    text: Names = setting(
        None, "The free-text columns. By default, those whose values resemble sentences."
    )
    categorical: Names = setting(
        None, "Columns to treat as categorical, even if they contain numbers.", make_names_spec()
    )
    numeric: Names = setting(
        None, "Columns to treat as numeric, even if they resemble codes.", make_names_spec()
    )
    special_values: Any = setting(
        None,
        "Sentinel values such as -9, which are excluded from a numeric column's thresholds and "
        "get separate conditions. In Python it may map column names to lists.",
        SPECIAL_VALUE_LISTS,
    )
    decimal: DecimalMark | None = setting(None, "The decimal mark, if the values are ambiguous.")
    dates: DateOrder | None = setting(
        None, "The order of day and month, if the dates are ambiguous."
    )
    cuts: Strategy = setting(
        "auto",
        "How numbers and dates are discretized: by entropy (supervised), at quantiles, at all "
        "midpoints, or into zones (greedy merging of adjacent intervals). 'significant' uses "
        "entropy where the gain is statistically significant, and medians elsewhere. 'auto' is "
        "'significant' if the fit cross-validates, and otherwise 'entropy'.",
        choice(*STRATEGIES),
    )
    max_cuts: int | None = setting(
        None,
        "The maximum number of thresholds per column. By default 12 to 32, by row count.",
        whole(),
    )
    max_categories: int | None = setting(
        None,
        "The maximum number of categories per column that get a condition. By default 250, or the "
        "number of classes if larger.",
        whole(),
    )
    max_words: int = setting(
        10_000, "The maximum number of words per column that get a condition.", whole()
    )
    keep: str = setting(
        "telling",
        "Which words and categories to keep above the maximum: 'telling' prefers those that are "
        "significantly associated with a class, and 'commonest' uses frequency only.",
        choice("telling", "commonest"),
        flag="--keep-values",
    )
    min_count: int | None = setting(
        None,
        "The minimum frequency of a word or category. By default 2, or 1 under 100 rows.",
        whole(),
    )
    negations: bool | None = setting(
        None,
        "Generate '!=', '= 0' and 'lacks' conditions. By default all but 'lacks', and none for a "
        "sparse matrix of over 100 columns.",
        switch(),
    )
    intervals: bool = setting(False, "Also generate 'a < x <= b' as one condition.", switch())
    category_sets: bool | None = setting(
        None,
        "Also generate 'x in {a, b}' as one condition. By default, a few sets for a column of 12 "
        "or more categories whose class distributions differ significantly.",
        switch(),
    )
    tokens: Tokens = setting(
        "operators",
        "The tokenizer. 'words' gives bare words of any language; 'signs' keeps the signs of C++, "
        "-5 and U/S; 'operators' also those of >=3, +3 and B-; 'paper' is the NOTAM paper's.",
        choice("operators", "signs", "words", "paper"),
    )
    max_forms: int = setting(
        10_000,
        "The maximum number of phrase, word prefix, digit pattern and first-word conditions per "
        "column. With 0, rules use single words only.",
        whole(minimum=0),
    )
    extra_conditions: Names = setting(
        None, "Also generate the conditions of these plugin operators.", make_names_spec("OPERATOR")
    )
    only_text: bool = setting(False, "Drop every column that is not text.", switch())
    n_jobs: int | None = setting(None, "The number of threads that process the columns.")

    def get_declarations(self, table: Table) -> ColumnDeclarations:
        """Return the column types that these settings declare for `table`."""
        check_choice("decimal", self.decimal, (None, "point", "comma"))
        check_choice("dates", self.dates, (None, "day-first", "month-first"))
        table.origin.detected_formats.overrides.update(filter(None, (self.decimal, self.dates)))
        return ColumnDeclarations(
            text=table.names if table.is_text_list else to_name_list(self.text),
            categorical=to_name_list(self.categorical),
            numeric=to_name_list(self.numeric),
            tokens=self.tokens,
        )

    def parse_table(self, table: Table, y_encoded: Indices) -> ParsedTable:
        """Infer the schema of `table`, whose class indices are `y_encoded`, and parse it."""
        check_settings(self)
        if table.is_text_list and len(to_name_list(self.text)) == 1:
            table = table.rename_columns(to_name_list(self.text))
        declarations = self.get_declarations(table)
        if table.is_sparse_binary and not (
            declarations.text or declarations.categorical or self.only_text
        ):
            binary_inputs = (NumberInput(name, smallest=1.0, largest=1.0) for name in table.names)
            return ParsedTable(tuple(binary_inputs), table)

        declarations.check_columns(table)
        if self.only_text and declarations.text:
            table = table.select_columns(list(declarations.text))
            declarations = ColumnDeclarations(text=declarations.text, tokens=self.tokens)
        inputs, table = infer_schema(table, declarations, y_encoded if y_encoded.any() else None)
        if self.only_text:
            inputs = tuple(source for source in inputs if source.kind == "text")
        if not inputs:
            raise InputError("only_text=True requires a text column; name the text column (--text)")
        if self.special_values is not None:
            inputs, table = with_special_values(inputs, table, self.special_values)
        numeric, categorical = declarations.numeric, declarations.categorical
        names = [source.name for source in inputs if source.name not in numeric]
        identifiers = tuple(name for name in names if is_identifier(table[name]))
        class_count = int(y_encoded.max()) + 1
        entity_keys = tuple(
            name
            for name in names
            if name not in (*identifiers, *categorical) and is_entity_key(table[name], class_count)
        )
        return ParsedTable(inputs, table, identifiers, entity_keys)

    def generate_candidates(
        self,
        parsed: ParsedTable,
        target: Target,
        *,
        uses_cross_validation: bool = False,
        has_groups: bool = False,
        monotone: Collection[str] = (),
        check_time: Callable[[], None] = _skip_time_check,
    ) -> CandidateConditions:
        """Generate the conditions of `parsed`. `uses_cross_validation` resolves ``cuts='auto'``."""
        table, generator = (
            parsed.table,
            self._make_generator(parsed.table, target, uses_cross_validation, monotone),
        )
        check_plugin_operators(generator.plugin_operators, parsed.inputs if table.is_parsed else ())
        if not table.is_parsed:
            return CandidateConditions(
                parsed.inputs, table, _generate_sparse_conditions(table, generator), generator
            )
        conditions: list[Condition] = []
        supervised_columns, names = [], parsed.feature_names
        by_column = self._map_columns(
            lambda name: generator.generate_conditions(table[name]), names, check_time
        )
        for name, column_conditions in zip(names, by_column, strict=True):
            conditions += column_conditions
            _check_size(conditions, table)
            if generator.is_supervised(table[name], column_conditions, has_groups=has_groups):
                supervised_columns.append(name)
        # The values of an identifier would disclose the training rows.
        redacted_names = {*parsed.identifiers, *parsed.entity_keys}
        inputs = tuple(
            CategoryInput(source.name)
            if source.name in redacted_names and source.kind == "category"
            else source
            for source in parsed.inputs
        )
        return CandidateConditions(
            inputs, table, conditions, generator, _make_notes(parsed), tuple(supervised_columns)
        )

    def evaluate_conditions(
        self,
        table: Table,
        inputs: Sequence[Input],
        conditions: Sequence[Condition],
        check_time: Callable[[], None] = _skip_time_check,
    ) -> LiteralMatrix:
        """Evaluate `conditions` on each row of `table`, and return the packed matrix."""
        map_columns = partial(self._map_columns, check_time=check_time)
        return LiteralMatrix(Evaluator(inputs, conditions)(table, map_columns), len(table))

    def _make_generator(
        self, table: Table, target: Target, uses_cross_validation: bool, monotone: Collection[str]
    ) -> ConditionGenerator:
        is_bag_of_words = (
            table.sparse is not None and len(table.names) > _MAX_TABULAR_SPARSE_COLUMNS
        )
        effective_row_count = target.weights.clip(min=1).sum()
        automatic_cuts: Strategy = "significant" if uses_cross_validation else "entropy"
        return ConditionGenerator(
            target=target,
            cuts=automatic_cuts if self.cuts == "auto" else self.cuts,
            max_cuts=self.max_cuts
            or int(np.clip(effective_row_count**0.5 / 4, _MIN_DEFAULT_CUTS, _MAX_DEFAULT_CUTS)),
            max_categories=self.max_categories or max(_DEFAULT_MAX_CATEGORIES, target.class_count),
            max_words=self.max_words,
            max_forms=self.max_forms,
            prefers_significant=self.keep == "telling" and target.class_count > 1,
            lacks=bool(self.negations),
            min_count=self.min_count or (2 if len(table) >= _SMALL_TABLE_ROWS else 1),
            negations=not is_bag_of_words if self.negations is None else self.negations,
            intervals=self.intervals,
            category_sets=self.category_sets,
            plugin_operators=list(dict.fromkeys(to_name_list(self.extra_conditions))),
            monotone=monotone,
            n_jobs=self.n_jobs,
        )

    def _map_columns(
        self, function: Callable[[Any], Any], items: Iterable[Any], check_time: Callable[[], None]
    ) -> Iterator[Any]:
        def call_with_time_check(item: Any) -> Any:
            check_time()
            return function(item)

        return map_in_threads(call_with_time_check, items, self.n_jobs)


def _generate_sparse_conditions(table: Table, generator: ConditionGenerator) -> list[Condition]:
    """Generate the conditions of a sparse binary `table` without densifying its columns."""
    sizes = np.diff(table.sparse.indptr)
    nonconstant_names = compress(table.names, (sizes > 0) & (sizes < len(table)))
    conditions = [
        condition
        for name in nonconstant_names
        for condition in generator.generate_binary_conditions(name)
    ]
    _check_size(conditions, table)
    return conditions


def _make_notes(parsed: ParsedTable) -> tuple[str, ...]:
    notes, features = [], set(parsed.feature_names)
    for source in parsed.inputs:
        if source.kind != "category" or source.name not in features:
            continue
        if typo := find_likely_typo(parsed.table[source.name].categories):
            notes.append(
                f"In {source.name!r}, {typo[0]!r} and {typo[1]!r} are distinct categories."
            )
    notes += describe_special_values(parsed.inputs)
    if parsed.identifiers:
        notes.append(f"Dropped as identifiers: {', '.join(map(repr, parsed.identifiers))}.")
    if parsed.entity_keys:
        notes.append(
            f"Dropped as entity keys: {', '.join(map(repr, parsed.entity_keys))}. To use one as a "
            "feature, declare it categorical."
        )
    return tuple(notes)


def _check_size(conditions: Sequence[Condition], table: Table) -> None:
    advice = "lower max_cuts or max_words"
    check_input_limit("conditions", len(conditions), advice)
    check_input_limit("rows times conditions", len(conditions) * len(table), advice)


def to_name_list(value: Any) -> list[str]:
    """Convert `value`, which is None, one name or several names, to a list."""
    if value is None:
        return []
    return [str(value)] if isinstance(value, str | int) else list(map(str, value))
