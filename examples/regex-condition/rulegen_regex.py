"""A rulegen plugin that adds the condition ``column matches "regular expression"``."""

import re
from collections import Counter

from rulegen.plugin import ConditionKind, hookimpl

FLAGS = re.ASCII | re.IGNORECASE | re.MULTILINE
MIN_SUPPORT = 3
MAX_PATTERNS = 200
TOKEN = re.compile(r"[!-~]+")
CHARACTER_RUN = re.compile(r"(?P<digits>\d+)|(?P<letters>[a-z]+)|.", FLAGS)


def generalize_run(run):
    """Return a pattern for any run of the same length and character class as the match `run`."""
    character_class = {"digits": r"\d", "letters": "[a-z]"}.get(run.lastgroup)
    return f"{character_class}{{{len(run[0])}}}" if character_class else re.escape(run[0])


def extract_patterns(value):
    """Return the formats of the tokens of `value` that have a digit, such as ``AB-123``."""
    tokens = (token for token in TOKEN.findall(value) if any(map(str.isdigit, token)))
    return {rf"(^|\s){CHARACTER_RUN.sub(generalize_run, token)}(\s|$)" for token in tokens}


class Matches(ConditionKind):
    """A case-insensitive regular expression search."""

    operator = "matches"
    column_kinds = ("text", "category")

    def propose_operands(self, values, class_indices, weights):
        """Return the most frequent token formats."""
        counts = Counter(pattern for value in values for pattern in extract_patterns(value))
        frequent = [pattern for pattern, count in counts.items() if count >= MIN_SUPPORT]
        return sorted(frequent, key=lambda pattern: (-counts[pattern], pattern))[:MAX_PATTERNS]

    def evaluate_values(self, operand, values):
        """Return whether each value has a match."""
        pattern = re.compile(operand, FLAGS)
        return [pattern.search(value) is not None for value in values]

    def check_operand(self, operand):
        """Raise `ValueError` unless `operand` compiles."""
        try:
            re.compile(operand, FLAGS)
        except (re.PatternError, OverflowError) as error:
            raise ValueError(str(error)) from None

    def format_sql(self, operand, value_sql, operand_sql, dialect):
        """Return a predicate for DuckDB, whose case folding differs outside ASCII."""
        if dialect == "duckdb" and operand.isascii():
            return f"regexp_matches({value_sql}, '(?im)' || {operand_sql})"
        return None


@hookimpl
def rulegen_conditions():
    """Register the operator ``matches``."""
    return [Matches()]
