"""Replace a model's rules with user-edited ones."""

import math
from dataclasses import replace

from rulegen.common.formatting import format_weight
from rulegen.errors import InputError
from rulegen.model.content import (
    EDITED_NOTE,
    REFIT_NOTE_PREFIX,
    Content,
    ProbabilityCalibration,
    RuleListData,
    TrainingRecord,
)
from rulegen.model.invariants import validate_content
from rulegen.model.parsing import parse_intercepts, parse_rule_list, parse_rules
from rulegen.model.points_card import PointsCard
from rulegen.model.rule import Rule

_NEW_BRANCH_FRACTION = 0.9  # of the probability, for the class of an edited branch of a list


def replace_rules(content: Content, text: str) -> Content:
    """Return a copy of `content` with the rules and any intercepts parsed from `text`."""
    if content.rule_list:
        return _replace_list_rules(content, content.rule_list, text)
    parsed_intercepts = parse_intercepts(text, content.classes)
    if parsed_intercepts and content.scoring == "votes":
        raise InputError("cannot set base points: the model's scoring is 'votes'")
    intercepts = tuple(
        parsed_intercepts.get(*pair) for pair in zip(content.classes, content.base, strict=True)
    )
    original_rules = {(str(rule), rule.voter): rule for rule in content.rules}
    parsed_rules = [
        _merge_with_original(rule, original_rules.get((str(rule), rule.voter)))
        for rule in parse_rules(text, content.inputs, content.classes)
    ]
    weighted = replace(
        content, rules=tuple(rule for rule in parsed_rules if rule.weight), base=intercepts
    )
    rules = []
    for rule in parsed_rules:
        rules += (
            [rule] if rule.weight else _assign_dominant_weight(rule, _shift_to_threshold(weighted))
        )
    if tuple(rules) == content.rules and intercepts == content.base:
        return content
    if _is_same_printed_card(content, replace(content, rules=tuple(rules), base=intercepts)):
        return content

    probability_calibration = content.odds
    if probability_calibration is not None:
        shifted_intercepts = (
            logit + probability_calibration.scale * (new_intercept - old_intercept)
            for logit, new_intercept, old_intercept in zip(
                probability_calibration.base, intercepts, content.base, strict=True
            )
        )
        probability_calibration = replace(probability_calibration, base=tuple(shifted_intercepts))
    edited_content = replace(
        weighted,
        rules=tuple(rules),
        training=_mark_as_edited(content),
        calibration=None,
        odds=probability_calibration,
    )
    validate_content(edited_content)
    return edited_content


def _mark_as_edited(content: Content) -> TrainingRecord:
    training = drop_fit_claims(content)
    return replace(training, notes=(*training.notes, EDITED_NOTE))


def drop_fit_claims(content: Content) -> TrainingRecord:
    """Return the training record without the proofs, bounds and estimates of the old model."""
    training, is_binary = content.training, len(content.classes) == 2
    notes = tuple(
        note for note in training.notes if not note.startswith((EDITED_NOTE, REFIT_NOTE_PREFIX))
    )
    return replace(
        training,
        searches=(),
        history=(),
        constraints=(),
        validation=None,
        notes=notes,
        # It is otherwise inferred from the dropped fields, or from class sizes that may change.
        positive_class=content.classes[content.positive_class_index] if is_binary else None,
    )


def _replace_list_rules(content: Content, rule_list: RuleListData, text: str) -> Content:
    """Return a copy of the rule list `content` with the branches parsed from `text`."""
    rules, default_label = parse_rule_list(text, content.inputs, content.classes)
    # A rule's statistics depend on all earlier rules, so only an unchanged prefix keeps them.
    prefix_length = 0
    for rule, original in zip(rules, content.rules, strict=False):
        if str(rule) != str(original):
            break
        prefix_length += 1
    are_rules_unchanged = prefix_length == max(len(rules), len(content.rules))
    base, default_index = content.base, content.classes.index(default_label)
    if default_index != base.index(max(base)):
        scale = (1 - _NEW_BRANCH_FRACTION) / sum(base)
        base = tuple(
            value * scale + _NEW_BRANCH_FRACTION * (index == default_index)
            for index, value in enumerate(base)
        )
    elif are_rules_unchanged:
        return content
    original_fractions: dict[str, dict[int, float]] = {}
    for original, rule_fractions in zip(content.rules, rule_list.fractions, strict=True):
        original_fractions.setdefault(str(original), rule_fractions)
    fractions = tuple(
        original_fractions.get(str(rule), {content.classes.index(rule.label): _NEW_BRANCH_FRACTION})
        for rule in rules
    )
    edited_content = replace(
        content,
        rules=(*content.rules[:prefix_length], *rules[prefix_length:]),
        base=base,
        rule_list=RuleListData(rule_list.prior, fractions),
        training=_mark_as_edited(content),
        calibration=None,
    )
    validate_content(edited_content)
    return edited_content


def _is_same_printed_card(first: Content, second: Content) -> bool:
    """Return whether `first` and `second` print as the same binary scorecard.

    A scorecard prints ranges instead of rules, so comparing the rules is not sufficient.
    """
    cards = [PointsCard.of(content) for content in (first, second)]
    printed_cards = [
        (
            format_weight(card.base),
            {(str(line), format_weight(line.points)) for line in card.lines if line.points},
        )
        for card in cards
        if card is not None
    ]
    return len(printed_cards) == 2 and printed_cards[0] == printed_cards[1]


def _merge_with_original(rule: Rule, original: Rule | None) -> Rule:
    """Restore the statistics of `original`, and its weight unless `rule` specifies a new one."""
    if original is None or original.members != rule.members:
        return rule
    if not rule.weight or format_weight(rule.weight) == format_weight(original.weight):
        return original
    return replace(original, weight=rule.weight, log_odds=None)


def _shift_to_threshold(content: Content) -> Content:
    """Return `content` with weights and intercepts whose highest score meets its threshold."""
    odds = content.odds or ProbabilityCalibration(content.base)
    if content.decision is None or content.scoring != "points" or odds.scale <= 0:
        return content
    intercepts, threshold = list(odds.base), content.decision.threshold
    intercepts[content.positive_class_index] -= math.log(threshold / (1 - threshold))
    rules = tuple(
        rule if rule.log_odds is None else replace(rule, weight=rule.log_odds / odds.scale)
        for rule in content.rules
    )
    return replace(content, rules=rules, base=tuple(value / odds.scale for value in intercepts))


def _assign_dominant_weight(rule: Rule, content: Content) -> list[Rule]:
    """Return one copy of `rule` per voter, weighted to outweigh all rules of `content`."""
    intercepts = content.base if content.scoring == "points" else [0.0] * len(content.classes)
    min_scores = dict(zip(content.classes, intercepts, strict=True))
    max_scores = dict(min_scores)
    for other_rule in content.rules:
        for label in other_rule.labels:
            extreme_scores = min_scores if other_rule.is_against else max_scores
            extreme_scores[label] += other_rule.weight
    other_labels = [label for label in content.classes if label not in rule.labels] or rule.labels
    if rule.is_against:
        margin = max(max_scores[label] for label in rule.labels) - max(
            min_scores[label] for label in other_labels
        )
    else:
        margin = max(max_scores[label] for label in other_labels) - max(
            min_scores[label] for label in rule.labels
        )
    weight = math.copysign(max(math.ceil(margin), 0) + 1, rule.weight)
    return [replace(rule, weight=weight, voter=voter) for voter in range(content.voters)]
