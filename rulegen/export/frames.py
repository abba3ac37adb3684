"""Rules as a table, and the rows that they cover."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rulegen.conditions import format_conditions
from rulegen.export.branches import list_branches
from rulegen.model.content import Content
from rulegen.model.rule import Rule

_RULE_COLUMNS = (
    "rule",
    "label",
    "conditions",
    "weight",
    "covers",
    "correct",
    "precision",
    "recall",
    "members",
    "voter",
    "base_points",
    "log_odds",
)
_LIST_COLUMNS = (
    "rule",
    "label",
    "conditions",
    "probability",
    "covers",
    "correct",
    "precision",
    "recall",
)
_NO_STATISTICS: tuple[float | None, ...] = (None,) * 4  # covers, correct, precision and recall


@dataclass(frozen=True)
class CoveredRows:
    """The rows that each rule covers, as pandas index labels or else as integer indices.

    Attributes
    ----------
    by_rule
        For each of `rules_`, the rows on which it fires; in a rule list, those it decides.
    default
        The rows on which no rule fires.
    """

    by_rule: list[list[Any]]
    default: list[Any]


def get_rule_columns(content: Content) -> tuple[str, ...]:
    """Return the header of `generate_rule_rows` for `content`."""
    return _LIST_COLUMNS if content.rule_list else _RULE_COLUMNS


def _get_statistics(rule: Rule) -> tuple[float | None, ...]:
    if not rule.has_statistics:
        return _NO_STATISTICS
    return rule.covers, rule.correct, rule.precision if rule.covers else None, rule.recall


def generate_rule_rows(content: Content) -> Iterator[list[Any]]:
    """Yield one row for each rule in `content`. Rules and voters are numbered from 1.

    A class with a nonzero intercept and no rule gets a row without conditions, as does the else
    branch of a rule list.
    """
    if content.rule_list:
        for branch in list_branches(content):
            rule = branch.rule
            conditions = format_conditions(rule.conditions)
            yield [
                branch.number,
                rule.label,
                conditions,
                branch.probability,
                *_get_statistics(rule),
            ]
        return
    intercepts = {}
    if content.scoring == "points":
        intercepts = dict(zip(content.classes, content.base, strict=True))
    for number, rule in enumerate(content.rules, 1):
        members = ", ".join(map(str, rule.members))
        intercept = None if rule.members else intercepts.get(rule.label)
        conditions = format_conditions(rule.conditions)
        yield [
            number,
            rule.label,
            conditions,
            rule.weight,
            *_get_statistics(rule),
            members,
            rule.voter + 1,
            intercept,
            rule.log_odds,
        ]
    labels_with_rules = {rule.label for rule in content.rules if not rule.members}
    labels_without_rules = [
        label
        for label, intercept in intercepts.items()
        if intercept and label not in labels_with_rules
    ]
    for number, label in enumerate(labels_without_rules, len(content.rules) + 1):
        yield [number, label, "", 0.0, *_NO_STATISTICS, "", 1, intercepts[label], None]
