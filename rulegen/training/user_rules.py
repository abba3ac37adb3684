"""Apply the user's forbidden conditions, required rules and warm-start rules."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from rulegen.binarization.candidates import CandidateConditions
from rulegen.common.bitsets import count
from rulegen.conditions import Condition, PluginCondition, TextCondition
from rulegen.conditions.evaluator import Evaluator
from rulegen.conditions.text import normalize_word
from rulegen.data.files.header import normalize_column_name
from rulegen.data.schema import TextInput
from rulegen.errors import InputError, make_unknown_name_error
from rulegen.model.parsing import parse_rules
from rulegen.model.rule import Label, Rule

# Rules may be copied from a printed rule list.
_ELSE_PREFIX = re.compile(r"(?im)^[ \t]*else[ \t]+(?=if\s)")
_ELSE_BRANCH = re.compile(r"(?im)^[ \t]*else[ \t]++(?!if\s).*")


def make_forbidden_predicate(
    names: Any, candidates: CandidateConditions
) -> Callable[[Condition], bool]:
    """Return a predicate for conditions on the columns or words `names`, which must exist."""
    columns, words = set(), set()
    table = candidates.table
    text_inputs = [source for source in candidates.inputs if isinstance(source, TextInput)]
    for name in [names] if isinstance(names, str) else map(str, names or ()):
        matching = {
            column
            for column in table.names
            if normalize_column_name(column) == normalize_column_name(name)
        }
        columns |= {name} if name in table.names else matching
        if matching:
            continue
        vocabulary = [
            word
            for source in text_inputs
            for word in table[source.name].get_words(source.tokens).vocabulary
        ]
        if not text_inputs or (word := normalize_word(name, text_inputs[0])) not in vocabulary:
            kind = "column or word" if text_inputs else "column"
            raise InputError(
                f"forbidden: {make_unknown_name_error(kind, name, [*table.names, *vocabulary])}"
            )
        words |= {(source.name, word) for source in text_inputs}

    def is_forbidden(condition: Condition) -> bool:
        if condition.column in columns:
            return True
        column_words = (word for column, word in words if column == condition.column)
        return isinstance(condition, TextCondition | PluginCondition) and any(
            map(condition.matches_word, column_words)
        )

    return is_forbidden


def apply_user_conditions(
    candidates: CandidateConditions,
    rules: Sequence[Rule],
    is_forbidden: Callable[[Condition], bool],
) -> CandidateConditions:
    """Add the conditions of the user's `rules` to the candidates, and remove forbidden ones."""
    existing = dict.fromkeys(candidates.conditions)
    added = {
        condition: None
        for rule in rules
        for condition in rule.conditions
        if condition not in existing
    }
    # The rules may have been fitted to these rows, so their conditions stay out of the folds.
    supervised_columns = dict.fromkeys(
        [*candidates.supervised_columns, *(condition.column for condition in added)]
    )
    return replace(
        candidates,
        conditions=[condition for condition in existing | added if not is_forbidden(condition)],
        supervised_columns=tuple(supervised_columns),
    )


def read_rules(
    setting: str, value: Any, candidates: CandidateConditions, classes: Sequence[Label]
) -> list[Rule]:
    """Parse the `value` of `setting`: text, a fitted model, or a list of rules or lines."""
    if value is None:
        return []
    items = [value] if isinstance(value, str) else getattr(value, "rules_", value)
    if not isinstance(items, Iterable):
        raise InputError(
            f"{setting} must be text, a fitted model, or a list of rules, got {value!r}"
        )
    lines = (str(item) for item in items if not isinstance(item, Rule) or _predicts_one_class(item))
    text = "\n".join(lines)
    if else_branch := _ELSE_BRANCH.search(text):
        line_number = text.count("\n", 0, else_branch.start()) + 1
        raise InputError(
            f"{setting}, line {line_number}: the fit chooses the default class; "
            f"remove the line {else_branch[0].strip()!r}"
        )
    try:
        rules = parse_rules(_ELSE_PREFIX.sub("", text), candidates.inputs, classes)
    except InputError as error:
        raise InputError(f"{setting}, {error}") from None
    for rule in rules:
        if not _predicts_one_class(rule):
            raise InputError(f"{setting}: a rule must predict exactly one class, got '{rule}'")
    return rules


def _predicts_one_class(rule: Rule) -> bool:
    return not rule.members and not rule.is_against


def check_required_rules(
    rules: Sequence[Rule],
    candidates: CandidateConditions,
    is_forbidden: Callable[[Condition], bool],
) -> None:
    """Raise `InputError` if a condition of `rules` is forbidden or has no training support."""
    for rule in rules:
        bits = Evaluator(candidates.inputs, rule.conditions)(candidates.table)
        for condition, support in zip(rule.conditions, count(bits).tolist(), strict=True):
            if is_forbidden(condition) or not support:
                reason = "is forbidden" if support else "holds on no training row"
                raise InputError(f"in the required rule '{rule}', '{condition}' {reason}")
