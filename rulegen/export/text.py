"""Format a model as text: its summary, metrics and rule listing."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from rulegen.common.formatting import (
    escape_unprintable,
    format_count,
    format_signed_weight,
    format_term,
    format_weight,
)
from rulegen.data.numbers import PERCENT
from rulegen.data.schema import DateInput, Input, NumberInput
from rulegen.export.branches import list_branches
from rulegen.model.content import ConstraintMetrics, Content, DecisionThreshold, TrainingRecord
from rulegen.model.first_match import predict_branch_classes
from rulegen.model.rule import Label, Rule
from rulegen.model.validation_metrics import Validation

_PLURALS = {"number": "numbers", "date": "dates", "category": "categories", "text": "text"}
_MAX_LISTED_NAMES = 200
_MIN_BOUND_FRACTION = 0.1  # of the objective; a weaker lower bound is not printed
_ACCURACY_TOLERANCE = 1e-12
_CONSTRAINT_ROW_KINDS = {
    "training": "training rows",
    "held_back": "cross-validation rows",
    "held_out": "test rows",
}


def format_summary(content: Content) -> str:
    """Format the size, default class, metrics and optimality status of `content`."""
    training = content.training
    condition_count = sum(len(rule.conditions) for rule in content.rules)
    default_label = content.classes[content.base.index(max(content.base))]
    lines = [
        f"{format_count(len(content.rules), 'rule')} "
        f"with {format_count(condition_count, 'condition')} "
        f"for {format_count(len(content.classes), 'class')}, "
        f"learnt from {format_count(sum(training.class_sizes), 'row')}.",
        f"When no rule fires, the default is {format_term(default_label)}.",
    ]
    is_search_result = not (training.timed_out or training.is_edited)
    if not content.rules and training.class_sizes and is_search_result:
        lines[1] = _format_empty_model(content, default_label)
    if content.decision is not None:
        lines[1:] = _format_decision(content, content.decision)
    if content.rule_list and content.rules:
        lines.append("The first rule that fires decides. Its statistics count the rows it decides.")
    if content.voters > 1 and content.decision is None:
        lines.append(f"The majority of {content.voters} voters decides; each has its own rules.")
    lines += format_validation(content)
    lines += map(_format_constraint, training.constraints)
    if training.searches:
        lines += _format_optimality(training)
    stop_reasons = Counter(
        search.reason for search in training.searches if search.reason and not search.optimal
    )
    for reason, rule_set_count in stop_reasons.items():
        lines.append(
            f"For {format_count(rule_set_count, 'rule set')} the search ended early: "
            f"{escape_unprintable(reason)}."
        )
    if training.timed_out:
        lines.append("The time limit stopped the fit: this is the best model found within it.")
    return "\n".join([*lines, *map(escape_unprintable, training.notes)])


def _format_decision(content: Content, decision: DecisionThreshold) -> list[str]:
    other_label = content.classes[1 - content.positive_class_index]
    lines = [
        f"Decision threshold: predicts {format_term(decision.label)} if its probability is at "
        f"least {format_weight(decision.threshold)}, and otherwise {format_term(other_label)}."
    ]
    if decision.attained is not None and content.training.validation is not None:
        lines.append(
            f"It was chosen for {decision.target}={decision.requested}, and attains "
            f"{decision.attained:.3f} on the validation rows."
        )
    return lines


def _format_empty_model(content: Content, default_label: Label) -> str:
    training = content.training
    correct_count = training.class_sizes[content.classes.index(default_label)]
    is_conclusive = training.validation or (
        training.searches and all(search.optimal for search in training.searches)
    )
    return (
        f"No rule{'' if is_conclusive else ' was found that'} beats always predicting "
        f"{format_term(default_label)}, which is correct for {correct_count:,} "
        f"of {sum(training.class_sizes):,} rows."
    )


def format_validation(content: Content) -> list[str]:
    """Return the lines of cross-validation metrics of `content`, if any, with a suggestion."""
    validation = content.training.validation
    if validation is None:
        return []
    first_line, *other_lines = format_metrics(validation)
    heading = f"Cross-validation on {format_count(validation.rows, 'training row')}"
    if content.decision is not None:
        heading = f"Validation on the {validation.rows:,} rows reserved to choose the threshold"
    lines = [f"{heading}: {first_line}", *other_lines]
    if suggestion := suggest_options(content, validation):
        lines.append(suggestion)
    return lines


def format_metrics(metrics: Validation) -> list[str]:
    """Return the lines of `metrics`: overall and, for two classes, of the positive class."""
    lines = [
        f"accuracy {metrics.accuracy:.3f}, baseline {metrics.baseline:.3f} (always the majority "
        f"class), log loss {_format_metric(metrics.log_loss)}."
    ]
    if metrics.positive is not None:
        values = {"precision": metrics.precision, "recall": metrics.recall, "AUC": metrics.auc}
        parts = (f"{name} {_format_metric(value)}" for name, value in values.items())
        lines.append(f"For {format_term(metrics.positive)}: {', '.join(parts)}.")
    return lines


def _format_metric(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"


def suggest_options(content: Content, metrics: Validation) -> str | None:
    """Suggest options if `metrics` does not exceed the baseline and the objective is accuracy."""
    settings = content.training.settings
    is_cost_sensitive = settings.get("class_weight") or settings.get("miss_cost")
    exceeds_baseline = metrics.accuracy > metrics.baseline + _ACCURACY_TOLERANCE
    if exceeds_baseline or content.decision is not None or (is_cost_sensitive and content.rules):
        return None
    options = ["--class-weight balanced (class_weight) to increase minority-class recall"]
    if content.training.method == "rules":
        options = [
            f"{options[0]}, or --miss-cost (miss_cost)",
            "--method scorecard to rank rows by probability",
        ]
    return f"The model does not beat the baseline. Try {'; or '.join(options)}."


def _format_constraint(metrics: ConstraintMetrics) -> str:
    """Format a constraint with its value on each kind of row, and what is undefined there."""
    values, row_kinds_by_cause = [], defaultdict(list)
    for field_name, row_kind in _CONSTRAINT_ROW_KINDS.items():
        if class_values := getattr(metrics, field_name):
            values.append(f"{_format_range(class_values)} on {row_kind}")
        elif field_name in metrics.undefined:
            values.append(f"undefined on {row_kind}")
        if phrases := metrics.undefined.get(field_name):
            row_kinds_by_cause[", ".join(phrases)].append(row_kind)
    line = f"Constraint: {metrics.constraint}. "
    line += f"It is {', '.join(values)}." if values else "It is met on the training rows."
    for cause, row_kinds in row_kinds_by_cause.items():
        line += f" Undefined on {' and '.join(row_kinds)}: {cause}."
    if not metrics.held_back and not metrics.held_out:
        line += " It may not hold on new rows."
    return escape_unprintable(line)


def _format_range(values: Sequence[float]) -> str:
    """Format the per-class `values` as one number if they are equal, or else as a range."""
    minimum, maximum = f"{min(values):.3f}", f"{max(values):.3f}"
    return minimum if minimum == maximum else f"{minimum} to {maximum} by class"


def _format_optimality(training: TrainingRecord) -> list[str]:
    searches = training.searches
    unproved = [search for search in searches if not search.optimal]
    proved_count = len(searches) - len(unproved)
    line = f"Proved optimal: {proved_count} of {format_count(len(searches), 'rule set')}."
    if unproved:
        objective = sum(search.objective for search in unproved)
        bound = sum(search.lower_bound for search in unproved)
        subject = "The result is" if len(unproved) == len(searches) else "The others are"
        line += f" {subject} heuristic: objective {objective:,.6g} (weighted training errors), "
        if bound > _MIN_BOUND_FRACTION * objective:
            line += f"lower bound {bound:,.6g}, gap {(objective - bound) / objective:.1%}."
        else:
            line += "optimality not proved."
    negatives = ", the sampled negatives" if training.settings.get("negative_ratio") else ""
    return [
        line,
        f"A proof covers this training objective{negatives}, the candidate conditions and the "
        "limits on complexity and length. It is no guarantee of accuracy.",
    ]


def format_input_types(content: Content) -> str:
    """Format the detected type of each input column of `content`."""
    names_by_type: dict[str, list[str]] = {}
    for schema in sorted(content.inputs, key=lambda schema: list(_PLURALS).index(schema.kind)):
        names_by_type.setdefault(_format_input_type(schema), []).append(format_term(schema.name))
    return "\n".join(
        f"Read as {type_name}: {_format_names(names)}."
        for type_name, names in names_by_type.items()
    )


def _format_input_type(schema: Input) -> str:
    type_name = _PLURALS[schema.kind]
    if isinstance(schema, DateInput) and schema.order:
        return f"{type_name}, {schema.order}"
    if isinstance(schema, NumberInput) and schema.unit:
        type_name += " in which 12% is 0.12" if schema.unit == PERCENT else f" in {schema.unit}"
    if isinstance(schema, NumberInput) and schema.decimal == "comma":
        type_name += ", with a decimal comma"
    return type_name


def _format_names(names: Sequence[str]) -> str:
    suffix = (
        f" and {len(names) - _MAX_LISTED_NAMES:,} more" if len(names) > _MAX_LISTED_NAMES else ""
    )
    return ", ".join(names[:_MAX_LISTED_NAMES]) + suffix


def format_listing(
    content: Content,
    rules: Sequence[Rule],
    descriptions: Mapping[object, str],
    only_label: Label | None = None,
) -> str:
    """Format the summary and intercepts of `content`, then `rules` with their statistics.

    With `only_label`, the intercepts and names of other classes are omitted.
    """
    lines = [format_summary(content), *_format_calibration(content, only_label)]
    if content.scoring == "points":
        pairs = _select_intercepts(content, content.base, only_label)
        lines += [
            "",
            *(
                f"base points {format_signed_weight(intercept)} for {format_term(label)}"
                for label, intercept in pairs
            ),
        ]
    previous_labels = None
    for rule in rules:
        if rule.labels != previous_labels:
            members = ", ".join(map(format_term, rule.members))
            heading = f"\nGroup {format_term(rule.label)} is {members}."
            if only_label is not None:
                other_classes = format_count(len(rule.members) - 1, "other class")
                heading = (
                    f"\nGroup {format_term(rule.label)} is "
                    f"{format_term(only_label)} and {other_classes}."
                )
            lines.append(heading if members else "")
            if not members and (description := descriptions.get(rule.label)):
                lines.append(f"# {format_term(rule.label)}: {escape_unprintable(description)}")
        previous_labels = rule.labels
        voter = f"voter {rule.voter + 1}, " if content.voters > 1 else ""
        log_odds = (
            "" if rule.log_odds is None else f"log odds {format_signed_weight(rule.log_odds)}, "
        )
        weight = format_signed_weight(rule.weight)
        details = f"{voter}weight {weight}, {log_odds}{_format_statistics(rule)}"
        lines += [str(rule), f"    {details}"]
    return "\n".join(lines)


def _select_intercepts(
    content: Content, intercepts: Sequence[float], only_label: Label | None
) -> list[tuple[Label, float]]:
    pairs = zip(content.classes, intercepts, strict=True)
    return [pair for pair in pairs if only_label is None or pair[0] == only_label]


def format_rule_list(
    content: Content, descriptions: Mapping[object, str], label: Label | None = None
) -> str:
    """Format the rule list `content` as if / else if / else; with `label`, only its branches."""
    lines = [format_summary(content), ""]
    if label is not None:
        lines.append("# The rules of other classes are omitted, but earlier ones take precedence.")
    predictions = [content.classes[index] for index in predict_branch_classes(content)]
    for branch, prediction in zip(list_branches(content), predictions, strict=True):
        rule = branch.rule
        if label is not None and rule.label != label:
            continue
        details = f"probability {branch.probability:.3f}, {_format_statistics(rule)}"
        if rule.conditions:
            lines.append(f"{branch.keyword} {rule.reason} then {format_term(rule.label)}")
            lines.append(f"    # rule {branch.number}: {details}")
        else:
            lines += [f"{branch.keyword} {format_term(rule.label)}", f"    # default: {details}"]
        if prediction != rule.label:
            lines.append(f"    # the decision threshold predicts {format_term(prediction)} here")
        if description := descriptions.get(rule.label):
            lines.append(f"    # {format_term(rule.label)}: {escape_unprintable(description)}")
    return "\n".join(lines)


def _format_statistics(rule: Rule) -> str:
    if not rule.has_statistics:
        return "no training statistics"
    parts = [f"support {rule.covers}", f"correct {rule.agreeing}"]
    if rule.covers:
        parts.append(f"precision {rule.agreeing / rule.covers:.2f}")
    if not rule.is_against:
        parts.append(f"recall {rule.recall:.2f}")
    return f"{', '.join(parts)} on training rows"


def _format_calibration(content: Content, only_label: Label | None) -> list[str]:
    """Describe the probability calibration of `content`, if it has one."""
    if (calibration := content.odds) is None:
        return []
    has_log_odds = any(rule.log_odds is not None for rule in content.rules)
    scale = format_weight(calibration.scale)
    logit = "its rules' log odds" if has_log_odds else "its weights"
    if calibration.scale != 1:
        logit = f"{scale} times {logit}"
    if calibration.vote_unit is not None:
        logit = f"{scale} * log(1 + its votes / {format_weight(calibration.vote_unit)})"
    pairs = _select_intercepts(content, calibration.base, only_label)
    intercepts = ", ".join(
        f"{format_signed_weight(intercept)} for {format_term(label)}" for label, intercept in pairs
    )
    return [f"A class's probability is the softmax of {logit}, plus {intercepts}."]
