"""The expressions that differ between SQLite, DuckDB and PostgreSQL."""

import math
import re
import string
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from itertools import batched, groupby
from typing import ClassVar, override

from rulegen.errors import InputError
from rulegen.export.sql.syntax import format_case, indent_lines

_TWO_DIGITS = "[0-9][0-9]"
_ISO_DATE = "[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"
_ISO_TIME = "[ T]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,9})?)?"
_ISO_OFFSET = "Z|[-+](0[0-9]|1[0-4])(:?[0-5][0-9])?"
_CLOCK = "[0-9]{1,5}:[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6})?)?"
_DAYS = "[0-9]{1,5} days?"
# This matches an element of a JSON array, in which only text is quoted. The lengths are bounded
# because an overflow aborts a PostgreSQL query.
_JSON_NUMBER = 'null|-?[0-9][^,]{0,80}|"([-+]?[0-9]{0,40}[.]?[0-9]{1,40})?"'
_MAX_ARGUMENTS = 100  # of a PostgreSQL function


class Dialect(ABC):
    """Formats SQL for one database engine. Parameters are SQL expressions unless documented."""

    character_function: ClassVar[str] = "CHR"
    position_function: ClassVar[str] = "STRPOS"
    greatest_function: ClassVar[str] = "GREATEST"
    infinity: ClassVar[str] = "'infinity'::FLOAT8"
    # Prevents the planner from inlining a subquery's expressions into each of their uses.
    optimization_fence: ClassVar[str] = ""

    def format_literal(self, value: object) -> str:
        """Format a Python number or string. Backslashes and unprintables use character codes."""
        if isinstance(value, bool):
            return str(value).upper()
        if isinstance(value, float) and math.isinf(value):
            return self.infinity if value > 0 else f"-{self.infinity}"
        if not isinstance(value, str):
            return repr(value)
        parts: list[str] = []
        runs = [(True, value)] if _is_printable(value) else groupby(value, _is_printable)
        for is_printable, run in runs:
            if is_printable:
                parts.append("'" + "".join(run).replace("'", "''") + "'")
            else:
                parts += (f"{self.character_function}({ord(char)})" for char in run)
        return f"({' || '.join(parts)})" if len(parts) > 1 else "".join(parts) or "''"

    def format_in(self, expression: str, values: Iterable[object]) -> str:
        """Test whether `expression` equals one of the Python `values`."""
        return f"{expression} IN ({', '.join(map(self.format_literal, values))})"

    def find_substring(self, text: str, substring: str) -> str:
        """Return the 1-based index of the Python string `substring` in `text`, or 0."""
        return f"{self.position_function}({text}, {self.format_literal(substring)})"

    def replace_all(self, text: str, replacements: Iterable[tuple[str, str]]) -> str:
        """Apply (old, new) pairs of Python strings to `text`, in order."""
        for old, new in replacements:
            text = f"REPLACE({text}, {self.format_literal(old)}, {self.format_literal(new)})"
        return text

    @abstractmethod
    def match_glob(self, text: str, pattern: str) -> str:
        """Match all of `text` against a Python string with ``*``, ``?`` and ``[classes]``."""

    @abstractmethod
    def has_other_character(self, text: str, character_class: str) -> str:
        """Test whether `text` contains NUL or a character outside `character_class`."""

    @abstractmethod
    def lowercase_ascii(self, text: str) -> str:
        """Lowercase A to Z only, in any locale."""

    @abstractmethod
    def separate_tokens(self, text: str, separators: str, symbols: str) -> str:
        """Replace the character class `separators` with spaces, and pad the class `symbols`."""

    @abstractmethod
    def cast_text(self, column: str) -> str:
        """Convert any type to text. Integral numbers have no decimal point."""

    @abstractmethod
    def cast_number(self, column: str, *, allow_boolean: bool) -> str:
        """Convert a cell that `check_numbers` accepts to a double; empty text becomes NULL."""

    @abstractmethod
    def check_numbers(self, columns: Mapping[str, int], *, allow_boolean: bool) -> list[str]:
        """Return predicates that accept typed numbers, plain decimals, empty text and NULL.

        `columns` maps each column to a digit count. Text such as ``1.234``, whose point may be a
        thousands separator, is rejected if its integer part has at most that many digits.
        """

    @abstractmethod
    def format_iso_text(self, column: str) -> str:
        """Prepare a typed or ISO 8601 date for `parse_timestamp`, under any session settings."""

    @abstractmethod
    def parse_timestamp(self, text: str) -> str:
        """Convert ISO 8601 `text` to Unix time, with UTC as the default; NULL if it is invalid."""

    @abstractmethod
    def parse_duration(self, column: str) -> str:
        """Convert a typed time or interval, or ``HH:MM:SS`` text, to seconds; otherwise NULL."""

    @abstractmethod
    def join_outputs(
        self, table: str, ctes: list[str], outputs: dict[str, str], from_clause: str
    ) -> list[str]:
        """Return the lines of a query that appends `outputs` to each row of `table`.

        `ctes` and `from_clause` are evaluated per row of `table`, which they see as ``t``.
        If they yield no row, the outputs are NULL.
        """


class SQLite(Dialect):
    """SQLite has dynamic types and infallible casts, but no regular expressions or LATERAL."""

    character_function = "CHAR"
    position_function = "INSTR"
    greatest_function = "MAX"
    infinity = "9e999"
    optimization_fence = " LIMIT -1 OFFSET 0"

    @override
    def format_literal(self, value: object) -> str:
        # The keyword TRUE would resolve to a column named "true".
        return super().format_literal(int(value) if isinstance(value, bool) else value)

    @override
    def match_glob(self, text: str, pattern: str) -> str:
        return f"{text} GLOB {self.format_literal(pattern)}"

    @override
    def has_other_character(self, text: str, character_class: str) -> str:
        # GLOB stops at the first NUL.
        return f"({self.match_glob(text, f'*[^{character_class}]*')} OR INSTR({text}, CHAR(0)))"

    @override
    def lowercase_ascii(self, text: str) -> str:
        return f"LOWER({text})"

    @override
    def separate_tokens(self, text: str, separators: str, symbols: str) -> str:
        character = f"SUBSTR({text}, i, 1)"
        replacement = format_case(
            (f"{character} BETWEEN ' ' AND '~'", character),
            (self.match_glob(character, f"[{separators}]"), "' '"),
            (self.match_glob(character, f"[{symbols}]"), f"' ' || {character} || ' '"),
            default=character,
        )
        return (
            "(WITH RECURSIVE scan(i, prefix) AS (SELECT 1, '' UNION ALL "
            f"SELECT i + 1, prefix || {replacement} FROM scan WHERE i <= LENGTH({text})) "
            f"SELECT prefix FROM scan WHERE i > LENGTH({text}))"
        )

    @override
    def cast_text(self, column: str) -> str:
        integer = f"CAST({column} AS INTEGER)"
        is_integral = f"TYPEOF({column}) = 'real' AND {column} = {integer}"
        return f"CAST({format_case((is_integral, integer), default=column)} AS TEXT)"

    @override
    def cast_number(self, column: str, *, allow_boolean: bool) -> str:
        return f"NULLIF({column}, '') + 0.0"

    @override
    def check_numbers(self, columns: Mapping[str, int], *, allow_boolean: bool) -> list[str]:
        # The comparison applies numeric affinity, which converts only well-formed numbers.
        errors = ["cell <> CAST(cell AS NUMERIC)", "TRIM(cell, '+-.0123456789') <> ''"]
        if any(columns.values()):
            errors.append("cell GLOB '*[1-9]*.???' AND ABS(cell) < minimum")
        # The unary plus removes a column's affinity, which VALUES could apply to the other rows.
        rows = ", ".join(f"(+{column}, {10**digits})" for column, digits in columns.items())
        # Numbers sort before all text, so `cell > ''` selects non-empty text and blobs.
        return [
            f"NOT EXISTS (WITH cells(cell, minimum) AS (VALUES {rows}) "
            f"SELECT 1 FROM cells WHERE cell > '' AND ({' OR '.join(errors)}))"
        ]

    @override
    def format_iso_text(self, column: str) -> str:
        # SQLite accepts an offset only as +HH:MM.
        with_colon = f"SUBSTR({column}, 1, LENGTH({column}) - 2) || ':' || SUBSTR({column}, -2)"
        return format_case(
            (f"TYPEOF({column}) = 'blob' OR INSTR({column}, CHAR(0))", "'invalid'"),
            (self.match_glob(column, f"*:*[+-]{_TWO_DIGITS}"), f"{column} || ':00'"),
            (self.match_glob(column, f"*:*[+-]{_TWO_DIGITS * 2}"), with_colon),
            default=f"CAST({column} AS TEXT)",
        )

    @override
    def parse_timestamp(self, text: str) -> str:
        date, time = f"SUBSTR({text}, 1, 10)", f"SUBSTR({text}, 11)"
        # SQLite accepts 30 February, 24:00, the year 0 and extra spaces, which `predict` rejects.
        is_valid = (
            f"DATE({date}, '+0 days') = {date} AND {text} >= '0001' AND ({time} = '' OR "
            f"{time} GLOB '[ T][0-2]*' AND {time} NOT GLOB '?24*' "
            f"AND {time} NOT GLOB '?*[^0-9:.Z+-]*')"
        )
        # The fraction is added separately, because SQLite rounds it to milliseconds.
        seconds = f"UNIXEPOCH(SUBSTR({text}, 1, 19) || LTRIM(SUBSTR({text}, 20), '.0123456789'))"
        fraction = f"CAST('0' || SUBSTR({text}, 20, 7) AS REAL)"
        return format_case(
            (f"{is_valid} AND UNIXEPOCH({text}) NOT NULL", f"{seconds} + {fraction}")
        )

    @override
    def parse_duration(self, column: str) -> str:
        is_valid = f"{column} IN (TIME({column}), STRFTIME('%H:%M', {column}))"
        with_fraction = (
            f"SUBSTR({column}, 1, 9) = TIME(SUBSTR({column}, 1, 8)) || '.' AND "
            f"LENGTH({column}) BETWEEN 10 AND 15 AND RTRIM({column}, '0123456789') = "
            f"SUBSTR({column}, 1, 9)"
        )
        seconds = f"UNIXEPOCH('1970-01-01 ' || SUBSTR({column}, 1, 8))"
        fraction = f"CAST('0' || SUBSTR({column}, 9) AS REAL)"
        return format_case((f"{is_valid} OR {with_fraction}", f"ROUND({seconds} + {fraction}, 6)"))

    @override
    def join_outputs(
        self, table: str, ctes: list[str], outputs: dict[str, str], from_clause: str
    ) -> list[str]:
        # A table-valued function is SQLite's only lateral join.
        columns = (f"result.value ->> {index} AS {name}" for index, name in enumerate(outputs))
        select = f"SELECT JSON_ARRAY(JSON_ARRAY({', '.join(outputs.values())}))"
        return [
            f"SELECT t.*, {', '.join(columns)} FROM {table} AS t LEFT JOIN JSON_EACH((",
            *indent_lines([*ctes, select, f"{from_clause})) AS result"]),
        ]


class _StaticallyTypedDialect(Dialect):
    """An engine with regular expressions, in which one query must compile for any column type."""

    json_array_function: ClassVar[str]

    def match_regex(self, text: str, regex: str) -> str:
        """Match all of `text` against the Python string `regex`."""
        return f"{text} ~ {self.format_literal(f'^({regex})$')}"

    @override
    def match_glob(self, text: str, pattern: str) -> str:
        translations = {"*": ".*", "?": "."} | {char: re.escape(char) for char in "^$.+(){}|\\]"}
        parts = re.findall(r"\[[^\]]+\]|.", pattern, re.DOTALL)
        regex = "".join(translations.get(part, part) for part in parts)
        return self.match_regex(text, regex)

    @override
    def has_other_character(self, text: str, character_class: str) -> str:
        return f"(NOT {self.match_regex(text, f'[{character_class}]*')})"

    @override
    def lowercase_ascii(self, text: str) -> str:
        return f"TRANSLATE({text}, '{string.ascii_uppercase}', '{string.ascii_lowercase}')"

    @override
    def separate_tokens(self, text: str, separators: str, symbols: str) -> str:
        for regex, replacement in ((f"[{separators}]", " "), (f"([{symbols}])", r" \1 ")):
            arguments = ", ".join(map(self.format_literal, (regex, replacement, "g")))
            text = f"REGEXP_REPLACE({text}, {arguments})"
        return text

    @override
    def check_numbers(self, columns: Mapping[str, int], *, allow_boolean: bool) -> list[str]:
        element = _JSON_NUMBER + "|true|false" * allow_boolean
        checks = [f"{array} ~ '^.(({element})[], ]+)+$'" for array in self._format_arrays(columns)]
        for digits in sorted(set(columns.values()) - {0}):
            ambiguous = f'"[-+]?[1-9][0-9]{{0,{digits - 1}}}[.][0-9]{{3}}"'
            arrays = self._format_arrays(name for name in columns if columns[name] == digits)
            checks += [f"{array} !~ '^.*{ambiguous}.*$'" for array in arrays]
        return checks

    def _format_arrays(self, columns: Iterable[str]) -> list[str]:
        batches = batched(columns, _MAX_ARGUMENTS, strict=False)
        return [f"{self.json_array_function}({', '.join(batch)})::TEXT" for batch in batches]

    @override
    def cast_number(self, column: str, *, allow_boolean: bool) -> str:
        # The shortest round-trip decimal keeps a REAL 0.1 equal to 0.1, as it is in `predict`.
        number = self._cast_double(f"{column}::TEXT")
        if allow_boolean:
            return f"CASE {column}::TEXT WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE {number} END"
        return number

    @abstractmethod
    def _cast_double(self, text: str) -> str:
        """Convert a decimal to a double, and empty text to NULL."""

    @override
    def parse_duration(self, column: str) -> str:
        text = f"{column}::TEXT"
        is_valid = self.match_regex(text, f"-?{_CLOCK}|{_DAYS}( {_CLOCK})?")
        return format_case((is_valid, f"EXTRACT(EPOCH FROM {text}::INTERVAL)::FLOAT8"))

    def _match_iso_timestamp(self, text: str) -> str:
        is_iso = self.match_regex(text, f"{_ISO_DATE}({_ISO_TIME}({_ISO_OFFSET})?)?")
        return f"{is_iso} AND {text} NOT LIKE '0000%'"

    def _has_offset(self, text: str) -> str:
        return self.match_regex(text, ".*:.*[-+Z].*")

    @override
    def join_outputs(
        self, table: str, ctes: list[str], outputs: dict[str, str], from_clause: str
    ) -> list[str]:
        columns = ", ".join(f"{expression} AS {name}" for name, expression in outputs.items())
        return [
            f"SELECT t.*, result.* FROM {table} AS t LEFT JOIN LATERAL (",
            *indent_lines([*ctes, f"SELECT {columns}", f"{from_clause}) AS result ON TRUE"]),
        ]


class DuckDB(_StaticallyTypedDialect):
    """DuckDB uses RE2, and always formats dates as ISO 8601."""

    json_array_function = "JSON_ARRAY"

    @override
    def cast_text(self, column: str) -> str:
        text = f"{column}::TEXT"
        is_float = self.match_regex(f"TYPEOF({column})", "FLOAT|DOUBLE|DECIMAL[0-9(,)]*")
        return format_case((is_float, f"REGEXP_REPLACE({text}, '[.]0+$', '')"), default=text)

    @override
    def _cast_double(self, text: str) -> str:
        return f"TRY_CAST({text} AS DOUBLE)"

    @override
    def format_iso_text(self, column: str) -> str:
        # DuckDB accepts an offset only after seconds.
        replacement = self.format_literal(r"\1:00\2")
        return f"REGEXP_REPLACE({column}::TEXT, '^(.{{13}}:..)([-+Z])', {replacement})"

    @override
    def parse_timestamp(self, text: str) -> str:
        microseconds = format_case(
            (self._has_offset(text), f"EPOCH_US(TRY_CAST({text} AS TIMESTAMPTZ))"),
            default=f"EPOCH_US(TRY_CAST({text} AS TIMESTAMP))",
        )
        return format_case((self._match_iso_timestamp(text), f"{microseconds} / 1e6"))


class PostgreSQL(_StaticallyTypedDialect):
    """PostgreSQL aborts the query on an invalid cast, so each cast is guarded. Assumes UTF-8."""

    json_array_function = "JSON_BUILD_ARRAY"
    optimization_fence = " OFFSET 0"

    @override
    def format_literal(self, value: object) -> str:
        if isinstance(value, str) and "\0" in value:
            raise InputError(f"PostgreSQL text cannot contain NUL, but the model uses {value!r}")
        return super().format_literal(value)

    @override
    def cast_text(self, column: str) -> str:
        # Unlike a cast, TO_JSON does not depend on DateStyle.
        text, column_type = f"TO_JSON({column}) #>> '{{}}'", f"PG_TYPEOF({column})::TEXT"
        return format_case(
            (f"{column_type} = 'numeric'", f"REGEXP_REPLACE({text}, '[.]0+$', '')"),
            (f"{column_type} ~ '^(date|timestamp)'", f"REPLACE({text}, 'T', ' ')"),
            default=f"{column}::TEXT",
        )

    @override
    def _cast_double(self, text: str) -> str:
        return f"NULLIF({text}, '')::FLOAT8"

    @override
    def format_iso_text(self, column: str) -> str:
        # PostgreSQL rounds to microseconds, whereas `predict` truncates.
        return f"REGEXP_REPLACE(TO_JSON({column}) #>> '{{}}', '(?<=[.][0-9]{{6}})[0-9]+', '')"

    @override
    def parse_timestamp(self, text: str) -> str:
        date = f"(LEFT({text}, 8) || '01')::DATE + (SUBSTR({text}, 9, 2)::INT - 1)"
        timestamp = format_case(
            (self._has_offset(text), f"{text}::TIMESTAMPTZ AT TIME ZONE 'UTC'"),
            default=f"{text}::TIMESTAMP",
        )
        is_day_in_month = f"TO_CHAR({date}, 'MM') = SUBSTR({text}, 6, 2)"
        seconds = format_case((is_day_in_month, f"EXTRACT(EPOCH FROM {timestamp})::FLOAT8"))
        return format_case((self._match_iso_timestamp(text), seconds))


DIALECTS: dict[str, Dialect] = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgresql": PostgreSQL()}


def _is_printable(text: str) -> bool:
    return text.isprintable() and "\\" not in text
