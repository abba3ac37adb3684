"""The CTEs that convert the tested columns to the values that conditions compare."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import batched, zip_longest
from typing import Any

from rulegen.data.categories import normalize_category
from rulegen.data.dates import parse_iso_timestamp
from rulegen.data.missing import MISSING_MARKERS
from rulegen.data.numbers import PERCENT, SECONDS
from rulegen.data.schema import CategoryInput, DateInput, Input, NumberInput, TextInput
from rulegen.data.words import get_replacements, is_unspaced_pair
from rulegen.export.sql.characters import (
    build_category_alphabet,
    build_text_alphabet,
    lowercase_ascii,
)
from rulegen.export.sql.dialects import DIALECTS, Dialect, SQLite
from rulegen.export.sql.syntax import format_case, quote_identifier
from rulegen.model.content import Content

# Names that every engine accepts untruncated. They have no colon, which generated aliases use.
_ALIAS = re.compile(r"[A-Za-z][A-Za-z0-9_ .-]{0,49}")
# The columns of the CTE `terms`.
_RESERVED_ALIASES = {"rule", "voter", "target", "class_index", "label", "weight", "logit"}
_MAX_NESTED_CALLS = 12  # SQLite's parser limits the nesting depth
_MAX_GROUP_DIGITS = 3  # before a thousands separator
_COLLAPSE_SPACES = [(" ", "()"), (")(", ""), ("()", " ")]  # no token contains a parenthesis
_NUMERIC_KEY = re.compile(r"-?[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?")
_NUMBER_PADDING = "+-0.,"
_NONCANONICAL_NUMBERS = ("+*", "0[0-9]*", "-0*", "*,*", "*.*0")


@dataclass(frozen=True)
class Conversion:
    """The SQL that converts one column.

    Attributes
    ----------
    stages
        Expressions by alias, for consecutive CTEs. Each may use the aliases of earlier stages.
    checks
        Predicates on those aliases. A row that fails one has no prediction.
    """

    stages: list[dict[str, str]]
    checks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SqlInput:
    """One tested column of the query. Implements `rulegen.conditions.base.SqlCell`.

    Attributes
    ----------
    alias
        The unquoted name of the converted value.
    operands
        The values that the model's conditions compare the column with.
    """

    dialect: Dialect
    schema: Input
    alias: str
    operands: Collection[Any]

    @property
    def column(self) -> str:
        """The unconverted column of the user's table."""
        return f"t.{quote_identifier(self.schema.name)}"

    @property
    def dialect_name(self) -> str:
        """The key of `dialect` in `DIALECTS`."""
        return next(name for name, dialect in DIALECTS.items() if dialect is self.dialect)

    @property
    def original_text(self) -> str:
        """The quoted alias of a text cell before tokenization."""
        return self._get_alias("text")

    @property
    def decimal_column(self) -> str:
        """Like `column`, but NULL for a time or duration in a column of seconds."""
        if getattr(self.schema, "unit", None) != SECONDS:
            return self.column
        is_decimal = f"{self.dialect.parse_duration(self.column)} IS NULL"
        return f"({format_case((is_decimal, self.column))})"

    @property
    def value(self) -> str:
        """The quoted alias of the converted value."""
        return quote_identifier(self.alias)

    @property
    def ordered_value(self) -> str:
        """Like `value`, but NULL for the column's special values."""
        expression = self.value
        for special_value in getattr(self.schema, "special_values", ()):
            expression = f"NULLIF({expression}, {self.format_literal(special_value)})"
        return expression

    def format_literal(self, value: Any) -> str:
        """Format the Python `value` as a literal that is comparable with the converted column."""
        if isinstance(self.schema, DateInput):
            # The separator before the time can be any character, so it is not copied.
            comment = re.sub(r"[^0-9TWZ:.+-]", " ", value)
            return f"{parse_iso_timestamp(value)!r} /* {comment} */"
        return self.dialect.format_literal(value)

    def format_string(self, text: str) -> str:
        """Format `text` as a string literal."""
        return self.dialect.format_literal(text)

    def has_word(self, word: str) -> str:
        """Return the predicate that the text contains the token `word`."""
        assert isinstance(self.schema, TextInput)
        if is_unspaced_pair(word, self.schema.tokens):
            return f"{self.dialect.find_substring(self._get_alias('text'), word)} > 0"
        return f"{self.find_substring(f' {word} ')} > 0"

    def find_substring(self, substring: str) -> str:
        """Return the expression for the 1-based index of `substring` in the text, or 0."""
        return self.dialect.find_substring(self.value, lowercase_ascii(substring))

    def match_glob(self, pattern: str) -> str:
        """Return the predicate that the tokenized text matches the glob `pattern`."""
        return self.dialect.match_glob(self.value, lowercase_ascii(pattern))

    def build_conversion(self) -> Conversion:
        """Build the SQL that defines `value`."""
        match self.schema:
            case NumberInput():
                return self._convert_number(self.schema)
            case DateInput():
                return self._convert_date()
            case CategoryInput():
                return self._convert_category(self.schema)
            case TextInput():
                return self._convert_text(self.schema)

    def _get_alias(self, suffix: object) -> str:
        return quote_identifier(f"{self.alias}:{suffix}")

    def _convert_number(self, schema: NumberInput) -> Conversion:
        number = self.dialect.cast_number(self.decimal_column, allow_boolean=schema.is_boolean)
        if schema.unit == SECONDS:
            number = f"COALESCE({self.dialect.parse_duration(self.column)}, {number})"
        stages = [{self.value: number}]
        max_fraction = max(schema.plausible_magnitudes[1], 1)
        if schema.unit == PERCENT and math.isfinite(max_fraction):  # `predict` rejects 12 for 12%
            return Conversion(stages, [f"COALESCE(ABS({self.value}), 0) <= {max_fraction!r}"])
        return Conversion(stages)

    def _convert_date(self) -> Conversion:
        text = self._get_alias("text")
        stages = [
            {text: self.dialect.format_iso_text(self.column)},
            {self.value: self.dialect.parse_timestamp(text)},
        ]
        return Conversion(stages, [f"({self.value} IS NOT NULL OR COALESCE({text}, '') = '')"])

    def _convert_category(self, schema: CategoryInput) -> Conversion:
        """Reproduce `CategoryInput.spelling` as far as it affects the tested categories."""
        dialect, alphabet = self.dialect, build_category_alphabet()
        text, key = self._get_alias("text"), self._get_alias("key")
        names_by_key = {
            name_key: name
            for name_key, name in (
                {"true": "True", "false": "False"} | schema.matcher.by_key
            ).items()
            if name in self.operands or name_key in MISSING_MARKERS
        }
        if schema.categories is None and isinstance(dialect, SQLite):  # it has no boolean type
            booleans = {"1": "True", "0": "False"}
            names_by_key |= {bit: name for bit, name in booleans.items() if name in self.operands}

        # Spellings that `normalize_category` normalises further are valid only as exact matches.
        errors = [dialect.has_other_character(text, alphabet.supported)]
        errors += [f"{text} LIKE '%  %'", f"{text} LIKE '% 00:00:00'"]
        if numbers := sorted(filter(_NUMERIC_KEY.fullmatch, names_by_key)):
            digits = f"TRIM(REPLACE({key}, ',', '.'), '{_NUMBER_PADDING}')"
            is_similar = dialect.format_in(
                digits, (number.strip(_NUMBER_PADDING) for number in numbers)
            )
            patterns = " OR ".join(dialect.match_glob(key, glob) for glob in _NONCANONICAL_NUMBERS)
            errors.append(f"{is_similar} AND ({patterns})")
            if any("e" in number for number in numbers):  # engines format exponents differently
                errors.append(dialect.match_glob(key, "*[0-9]e[+-][0-9]*"))
        irregular_names = filter(_is_irregular, schema.categories or ())
        exact_names = sorted({*self.operands, *schema.literal_values, *irregular_names})
        is_exact = (
            dialect.format_in(text, exact_names) if exact_names else dialect.format_literal(False)
        )

        value = format_case(
            (is_exact, text),
            *(
                (f"{key} = {dialect.format_literal(name_key)}", dialect.format_literal(name))
                for name_key, name in names_by_key.items()
            ),
            (f"NOT {dialect.format_in(key, sorted(MISSING_MARKERS))}", text),
        )
        case_folds = alphabet.get_replacements(names_by_key)
        stages = [
            {text: f"TRIM({dialect.cast_text(self.column)})"},
            *self._build_replacement_stages(dialect.lowercase_ascii(text), case_folds, key),
            {self.value: value},
        ]
        return Conversion(
            stages, [f"({text} IS NULL OR {is_exact} OR NOT ({' OR '.join(errors)}))"]
        )

    def _convert_text(self, schema: TextInput) -> Conversion:
        """Reproduce the tokenizer: `value` has one space before and after each token."""
        dialect, alphabet = self.dialect, build_text_alphabet(schema.tokens)
        text, lowercase = self._get_alias("text"), self._get_alias("lower")
        is_unsupported = dialect.has_other_character(text, alphabet.supported)
        # Line breaks are removed first, because the wildcards of a regex may not match them.
        has_adjacent_marks = dialect.match_glob(
            dialect.replace_all(text, [("\n", " ")]), f"*{f'[{alphabet.combining_marks}]' * 2}*"
        )
        separated = format_case(
            (f"NOT {dialect.has_other_character(text, '\t-\r -~')}", text),
            (
                f"NOT ({is_unsupported} OR {has_adjacent_marks})",
                dialect.separate_tokens(text, alphabet.separators, alphabet.symbols),
            ),
        )
        substitutions = [
            *alphabet.get_replacements(self.operands),
            *((whitespace, " ") for whitespace in "\t\n\v\f\r"),
            *get_replacements(schema.tokens),
            *_COLLAPSE_SPACES,
        ]
        stages = [
            {text: f"COALESCE({dialect.cast_text(self.column)}, '')"},
            {lowercase: f"' ' || {dialect.lowercase_ascii(separated)} || ' '"},
            *self._build_replacement_stages(lowercase, substitutions, self.value),
        ]
        return Conversion(stages, [f"{self.value} IS NOT NULL"])

    def _build_replacement_stages(
        self, text: str, pairs: list[tuple[str, str]], result_alias: str
    ) -> list[dict[str, str]]:
        batches = list(batched(pairs, _MAX_NESTED_CALLS, strict=False))
        stages = []
        for number, batch in enumerate(batches, 1):
            alias = result_alias if number == len(batches) else self._get_alias(number)
            stages.append({alias: self.dialect.replace_all(text, batch)})
            text = alias
        return stages


def _is_irregular(category: str) -> bool:
    """Return whether the query may reject a spelling like `category`, unless it is listed."""
    is_printable_ascii = category.isascii() and category.isprintable()
    is_canonical = is_printable_ascii and normalize_category(category) == category.lower()
    is_float = bool(_NUMERIC_KEY.fullmatch(category)) and not category.isdigit()
    return "\0" not in category and (is_float or not is_canonical)


def collect_inputs(dialect: Dialect, content: Content) -> dict[str, SqlInput]:
    """Return the columns that the rules of `content` test, by name."""
    operands: dict[str, set[Any]] = defaultdict(set)
    for rule in content.rules:
        for condition in rule.conditions:
            operands[condition.column].update(condition.compared_values)
    name_counts = Counter(name.lower() for name in operands)  # aliases may be case-insensitive
    inputs = {}
    for number, schema in enumerate(content.inputs, 1):
        if (name := schema.name) in operands:
            is_usable = _ALIAS.fullmatch(name) and name_counts[name.lower()] == 1
            alias = name if is_usable else f":input_{number}"
            if alias.lower() in _RESERVED_ALIASES:
                alias += ":value"
            inputs[name] = SqlInput(dialect, schema, alias, operands[name])
    return inputs


def build_input_ctes(dialect: Dialect, inputs: Collection[SqlInput]) -> dict[str, list[str]]:
    """Build the CTEs that end in ``inputs``: one row of values, or none if a cell is invalid."""
    conversions = [sql_input.build_conversion() for sql_input in inputs]
    stages = [
        {alias: value for part in parts for alias, value in part.items()}
        for parts in zip_longest(*(conversion.stages for conversion in conversions), fillvalue={})
    ]
    checks = [check for conversion in conversions for check in conversion.checks]
    if not stages:
        return {"inputs": ["SELECT 1"]}

    first_name = "stage_1" if checks else "inputs"  # several stages always have checks
    lines = [f"SELECT {', '.join(stages[0].values())}"]
    lines += _format_where(_check_numbers(dialect, inputs))
    lines[-1] += dialect.optimization_fence
    ctes = {f"{first_name}({', '.join(stages[0])})": lines}
    for number, stage in enumerate(stages[1:], 2):
        columns = ", ".join(f"{value} AS {alias}" for alias, value in stage.items())
        select = f"SELECT *, {columns} FROM stage_{number - 1}"
        ctes[f"stage_{number}"] = [select + dialect.optimization_fence]
    if checks:
        ctes["inputs"] = [f"SELECT * FROM stage_{len(stages)}", *_format_where(checks)]
    return ctes


def _format_where(checks: Iterable[str]) -> list[str]:
    return [f"{'AND' if index else 'WHERE'} {check}" for index, check in enumerate(checks)]


def _check_numbers(dialect: Dialect, inputs: Iterable[SqlInput]) -> list[str]:
    """Build the predicates that guard the numeric casts. Columns share them, for brevity."""
    columns_by_flag: dict[bool, dict[str, int]] = defaultdict(dict)
    for sql_input in inputs:
        if isinstance(schema := sql_input.schema, NumberInput):
            columns = columns_by_flag[schema.is_boolean]
            columns[sql_input.decimal_column] = _count_ambiguous_digits(schema)
    return [
        check
        for is_flag, columns in columns_by_flag.items()
        for check in dialect.check_numbers(columns, allow_boolean=is_flag)
    ]


def _count_ambiguous_digits(schema: NumberInput) -> int:
    """Return the length of the integer part up to which text such as ``1.234`` is rejected.

    `predict` reads it as 1234 under decimal commas, and may reject it if it is implausibly small.
    """
    min_magnitude = math.inf if schema.decimal == "comma" else schema.plausible_magnitudes[0]
    return sum(min_magnitude > 10**exponent for exponent in range(_MAX_GROUP_DIGITS))
