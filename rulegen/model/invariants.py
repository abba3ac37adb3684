"""Model invariants that the types cannot express."""

import math
from itertools import pairwise

from rulegen.errors import InputError
from rulegen.model.content import Content

MAX_VOTERS = 500
_MAX_WEIGHT = 1e100  # prevents overflow in sums of weights
_MIN_VOTE_UNIT = 1e-9  # votes are divided by vote_unit
_MAX_EXACT_INTEGER = 2**53  # float64 represents every integer up to this exactly


def validate_content(content: Content) -> None:
    """Raise `InputError` unless predictions from `content` are well defined."""
    _check_classes(content)
    _check_weights(content)
    _check_calibration(content)
    _check_rules(content)
    _check_rule_list(content)
    _check_decision(content)
    for search in content.training.searches:
        if not (math.isfinite(search.objective) and math.isfinite(search.lower_bound)):
            raise InputError(
                f"objective and lower_bound of class {search.label!r} must be finite, "
                f"got {search.objective} and {search.lower_bound}"
            )


def _check_classes(content: Content) -> None:
    """Check the class labels of `content`, and the length of each per-class field."""
    class_count, distinct_count = len(content.classes), len(set(content.classes))
    if not distinct_count == class_count >= 2:
        raise InputError(
            "classes must hold 2 or more labels without duplicates, "
            f"got {class_count} ({distinct_count} distinct)"
        )
    type_names = sorted({type(label).__name__ for label in content.classes})
    if len(type_names) > 1:
        raise InputError(f"classes must all have one type, got {', '.join(type_names)}")
    lengths = {"base": len(content.base)}
    if content.training.class_sizes:
        lengths["training.class_sizes"] = len(content.training.class_sizes)
    if content.odds:
        lengths["odds.base"] = len(content.odds.base)
    if content.rule_list:
        lengths["rule_list.prior"] = len(content.rule_list.prior)
    for name, length in lengths.items():
        if length != class_count:
            raise InputError(f"{name} must have one value per class ({class_count}), got {length}")


def _check_weights(content: Content) -> None:
    """Check the range of the weights, intercepts and log odds of `content`."""
    weights = [rule.weight for rule in content.rules]
    coefficients = [*weights, *content.base, *(rule.log_odds or 0 for rule in content.rules)]
    if content.odds:
        coefficients += [*content.odds.base, content.odds.scale]
    for coefficient in coefficients:
        if not abs(coefficient) < _MAX_WEIGHT:
            raise InputError(
                f"a weight or intercept must have magnitude < {_MAX_WEIGHT}, got {coefficient}"
            )
    if content.scoring == "points":
        return
    if min(weights, default=1) <= 0:
        raise InputError(
            f"with scoring {content.scoring!r}, weight must be > 0, got {min(weights)}"
        )
    if min(content.base) < 0 or max(content.base) <= 0:
        raise InputError(
            f"with scoring {content.scoring!r}, base must be non-negative and not all zero, "
            f"got values from {min(content.base)} to {max(content.base)}"
        )


def _check_calibration(content: Content) -> None:
    """Check the probability calibration and the conformal calibration of `content`."""
    vote_unit = content.odds.vote_unit if content.odds else None
    if vote_unit is not None and not (content.scoring == "votes" and vote_unit > _MIN_VOTE_UNIT):
        raise InputError(
            f"odds.vote_unit must be null, or > {_MIN_VOTE_UNIT} with scoring 'votes', "
            f"got {vote_unit} with scoring {content.scoring!r}"
        )
    if calibration := content.calibration:
        padded_misses = [0, *calibration.misses, 1]
        if padded_misses != sorted(padded_misses):
            previous, value = next(
                pair for pair in pairwise(padded_misses) if not pair[0] <= pair[1]
            )
            raise InputError(
                "calibration.misses must be probabilities in ascending order, "
                f"which requires {previous} <= {value}"
            )
        if not len(calibration.misses) <= calibration.rows < _MAX_EXACT_INTEGER:
            raise InputError(
                f"calibration.rows must be in [{len(calibration.misses)}, {_MAX_EXACT_INTEGER}), "
                f"got {calibration.rows}"
            )


def _check_decision(content: Content) -> None:
    """Check the class and the range of the decision threshold of `content`, if it has one."""
    if (decision := content.decision) is None:
        return
    if len(content.classes) != 2 or decision.label not in content.classes:
        raise InputError(
            f"decision.label must be one of exactly 2 classes, got {decision.label!r} "
            f"with {len(content.classes)} classes"
        )
    if not 0 < decision.threshold < 1:
        raise InputError(f"decision.threshold must be in (0, 1), got {decision.threshold}")


def _check_rule_list(content: Content) -> None:
    """Check that `content` has `rule_list` if it is a rule list, with valid probabilities."""
    rule_list = content.rule_list
    has_rule_list, is_first_match = rule_list is not None, content.scoring == "first_match"
    if has_rule_list != is_first_match:
        raise InputError(
            "rule_list must be set if and only if scoring is 'first_match', "
            f"got scoring {content.scoring!r}"
        )
    if rule_list is None:
        return
    if content.odds is not None:
        raise InputError("with scoring 'first_match', odds must be null")
    for rule in content.rules:
        if rule.members or rule.weight != 1 or rule.log_odds is not None:
            raise InputError(
                "with scoring 'first_match', a rule must have weight 1, no members and no "
                f"log_odds, got {rule.weight}, {rule.members!r} and {rule.log_odds}"
            )
    for frequency in rule_list.prior:
        if not 0 < frequency <= 1:
            raise InputError(f"rule_list.prior must have values in (0, 1], got {frequency}")
    if len(rule_list.fractions) != len(content.rules):
        raise InputError(
            f"rule_list.fractions must have one entry per rule ({len(content.rules)}), "
            f"got {len(rule_list.fractions)}"
        )
    for fractions in rule_list.fractions:
        if sum(fractions.values()) > 1 or not all(
            0 <= index < len(content.classes) and fraction >= 0
            for index, fraction in fractions.items()
        ):
            raise InputError(
                f"rule_list.fractions must map class indices in [0, {len(content.classes)}) to "
                f"probabilities with a sum <= 1, got {fractions}"
            )
    support, correct = rule_list.else_counts or (0, 0)
    if not 0 <= correct <= support < _MAX_EXACT_INTEGER:
        raise InputError(
            "rule_list.else_counts must be a support and a correct count in [0, support], "
            f"got {support} and {correct}"
        )


def _check_rules(content: Content) -> None:
    """Check that the rules of `content` refer to valid voters, classes and inputs."""
    classes = set(content.classes)
    inputs = {}
    for source in content.inputs:
        if source.name in inputs:
            raise InputError(f"input names must be unique, got {source.name!r} twice")
        inputs[source.name] = source
    max_voters = MAX_VOTERS if content.scoring == "votes" else 1
    if not 1 <= content.voters <= max_voters:
        raise InputError(f"voters must be in [1, {max_voters}], got {content.voters}")
    for rule in content.rules:
        if not 0 <= rule.voter < content.voters:
            raise InputError(f"a rule's voter must be in [0, {content.voters}), got {rule.voter}")
        if len(set(rule.labels)) != len(rule.labels):
            raise InputError(f"group {rule.label!r} has duplicate members: {rule.members!r}")
        if not rule.conditions:
            raise InputError(f"a rule for {rule.label!r} has no conditions")
        if not classes.issuperset(rule.labels):
            raise InputError(f"a rule refers to the unknown class {rule.label!r}")
    for condition in {condition for rule in content.rules for condition in rule.conditions}:
        if condition.column not in inputs:
            raise InputError(f"a rule refers to the unknown input {condition.column!r}")
        condition.check_input(inputs[condition.column])
