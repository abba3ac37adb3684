"""Parser for rules in their printed form."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from rulegen.conditions import Condition, parse_conditions
from rulegen.conditions.lexer import TokenStream
from rulegen.data.categories import find_label_indices
from rulegen.data.schema import Input
from rulegen.errors import InputError, make_unknown_name_error
from rulegen.model.rule import Label, Rule

_SUMMARY = re.compile(r"\A[\d,]+\srules?\swith\s.*(?:\n.+)*")
_WEIGHT_LINE = re.compile(r"(?:voter (\d+), )?weight ([-+]?\d+\.?\d*(?:e[-+]?\d+)?)(?:, .*)?")

_INTERCEPT_LINE = re.compile(r"(?i)base\s+points\s")

_CARD_HEADER = re.compile(r"Card\s+for\s")
_CARD_LINE = re.compile(r"([-+]?\d+\.?\d*(?:e[-+]?\d+)?)\s+(.*)")

_Groups = dict[str, tuple[Label, ...]]


def parse_rules(text: str, inputs: Sequence[Input], classes: Sequence[Label]) -> list[Rule]:
    """Parse the rules in `text`, which may be a complete printed model.

    Lines that start with # are comments. A rule without a weight line gets the weight 0.0, or -0.0
    if it is negated (``then not``).
    """
    rules: list[Rule] = []
    groups: _Groups = {}
    card_label = None
    inputs_by_name = {source.name: source for source in inputs}
    for line_number, line in _enumerate_lines(text):
        with _prefix_errors_with_line(line_number):
            if line.split()[:1] == ["Group"]:
                groups |= _parse_group(TokenStream(line.removesuffix(".")), classes)
            elif _CARD_HEADER.match(line):
                card_label = _parse_card_label(line, classes)
            elif card_label is not None and (card_line := _CARD_LINE.fullmatch(line)):
                rules += _parse_card_line(card_line, inputs_by_name, classes, card_label)
            elif rules and (weight_line := _WEIGHT_LINE.fullmatch(" ".join(line.split()))):
                rules[-1] = _apply_weight(
                    rules[-1], float(weight_line[2]), int(weight_line[1] or 1) - 1
                )
            elif line and not line.startswith("#") and not _INTERCEPT_LINE.match(line):
                rules.append(_parse_rule(TokenStream(line), inputs_by_name, classes, groups))
    return rules


def parse_rule_list(
    text: str, inputs: Sequence[Input], classes: Sequence[Label]
) -> tuple[list[Rule], Label]:
    """Parse the rules of a printed rule list in order, and the class of its else branch.

    A rule may start with ``if`` or ``else if`` at any index, so that lines can be reordered.
    """
    rules: list[Rule] = []
    default_label = None
    inputs_by_name = {source.name: source for source in inputs}
    for line_number, line in _enumerate_lines(text):
        if not line or line.startswith("#"):
            continue
        with _prefix_errors_with_line(line_number):
            if default_label is not None:
                raise InputError(f"'else CLASS' must be the last line, got {line!r} after it")
            tokens = TokenStream(line)
            if tokens.accept_phrase("else") and tokens.peek_token().lower() != "if":
                default_label = _resolve_label(tokens.read_value(), classes)
                tokens.expect_end()
                continue
            rule = _parse_rule(tokens, inputs_by_name, classes, {})
            if rule.is_against:
                raise InputError("a rule in a rule list must predict a class, got 'then not'")
            rules.append(replace(rule, weight=1.0))
    if default_label is None:
        raise InputError("a rule list must end with the line 'else CLASS'")
    return rules, default_label


def _enumerate_lines(text: str) -> Iterator[tuple[int, str]]:
    """Return the numbered, stripped lines of `text`, with those of a leading summary empty."""
    text = _SUMMARY.sub(lambda summary: "\n" * summary[0].count("\n"), text)
    return enumerate(map(str.strip, text.split("\n")), 1)


def parse_intercepts(text: str, classes: Sequence[Label]) -> dict[Label, float]:
    """Parse the intercepts in `text` by class, from lines such as ``base points -1.5 for rent``."""
    intercepts: dict[Label, float] = {}
    for line_number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if _CARD_HEADER.match(line):  # a scorecard assigns all points to one class
            intercepts = dict.fromkeys(classes, 0.0) | intercepts
        if _INTERCEPT_LINE.match(line):
            with _prefix_errors_with_line(line_number):
                tokens = TokenStream(line)
                tokens.expect_phrase("base points")
                intercept = float(tokens.read_value())
                tokens.expect_phrase("for")
                intercepts[_resolve_label(tokens.read_value(), classes)] = intercept
                tokens.expect_end()
    return intercepts


@contextmanager
def _prefix_errors_with_line(line_number: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"line {line_number}: {error}") from None


def _parse_card_label(text: str, classes: Sequence[Label]) -> Label:
    if len(classes) != 2:
        raise InputError(f"'Card for' requires a model with 2 classes, got {len(classes)}")
    tokens = TokenStream(text)
    tokens.expect_phrase("Card for")
    label = _resolve_label(tokens.read_value(), classes)
    tokens.expect_end()
    return label


def _parse_card_line(
    match: re.Match[str], inputs: Mapping[str, Input], classes: Sequence[Label], label: Label
) -> list[Rule]:
    """Parse a scorecard line such as ``+2  income <= 20000``; zero points give no rule."""
    points, tokens = float(match[1]), TokenStream(match[2])
    conditions: Any = _parse_conjunction(tokens, inputs)
    tokens.expect_end()
    favoured_label = label if points > 0 else classes[1 - classes.index(label)]
    return [Rule(favoured_label, conditions, abs(points))] if points else []


def _parse_conjunction(tokens: TokenStream, inputs: Mapping[str, Input]) -> tuple[Condition, ...]:
    conditions = list(parse_conditions(tokens, inputs))
    while tokens.accept_phrase("and"):
        conditions += parse_conditions(tokens, inputs)
    return tuple(dict.fromkeys(conditions))


def _parse_group(tokens: TokenStream, classes: Sequence[Label]) -> _Groups:
    tokens.expect_phrase("Group")
    name = tokens.read_value()
    tokens.expect_phrase("is")
    members = tuple(_resolve_label(member, classes) for member in tokens.read_values())
    tokens.expect_end()
    return {name: members}


def _apply_weight(rule: Rule, weight: float, voter: int) -> Rule:
    if not weight or (weight < 0) != rule.is_against:
        raise InputError(f"weight must be > 0, or < 0 for a rule with 'then not', got {weight:g}")
    return replace(rule, weight=weight, voter=voter)


def _parse_rule(
    tokens: TokenStream, inputs: Mapping[str, Input], classes: Sequence[Label], groups: _Groups
) -> Rule:
    tokens.expect_phrase("if")
    conditions: Any = _parse_conjunction(tokens, inputs)
    tokens.expect_phrase("and", "then")
    weight = -0.0 if tokens.accept_phrase("not") else 0.0
    is_group = tokens.accept_phrase("group")
    name = tokens.read_value()
    tokens.expect_end()
    if not is_group:
        return Rule(_resolve_label(name, classes), conditions, weight)
    if name not in groups:
        raise make_unknown_name_error("group", name, groups)
    return Rule(name, conditions, weight, members=groups[name])


def _resolve_label(name: str, classes: Sequence[Label]) -> Label:
    if name in classes:
        return name
    (class_index,) = find_label_indices(classes, [name])
    if class_index < 0:
        raise make_unknown_name_error("class", name, classes)
    return classes[class_index]
