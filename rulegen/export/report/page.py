"""Build the template context of the report, and render it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from rulegen.conditions import HasWordStart
from rulegen.data.files.labels import LabelledRows
from rulegen.export.branches import list_branches
from rulegen.export.card_text import compute_probability_table, format_card_instructions
from rulegen.export.html import load_templates
from rulegen.export.report import plots
from rulegen.export.report.error_analysis import ErrorAnalysis
from rulegen.export.report.search_summary import format_search_summary, format_stop_reason
from rulegen.export.text import format_summary, format_validation, suggest_options
from rulegen.model.content import Content
from rulegen.model.first_match import predict_branch_classes
from rulegen.model.metrics import evaluate_by_row_kind, split_rows_by_kind
from rulegen.model.points_card import PointsCard
from rulegen.model.predictor import Predictor
from rulegen.model.rule import Label, Rule

_MAX_CONFUSIONS = 10


@dataclass(eq=False)
class Section:
    """The rules of one class, or of one group of classes. Each rule is in exactly one.

    Attributes
    ----------
    anchor
        The HTML id of the section.
    members, groups
        A group's classes, and a class's groups.
    """

    anchor: str
    label: Label
    intercept: float | None = None
    members: list[Section] = field(default_factory=list)
    groups: list[Section] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)


def render_report(
    model: Predictor, descriptions: Mapping[object, str], labelled: LabelledRows | None
) -> str:
    """Render the HTML report on `model`, with metrics and examples if `labelled` is given."""
    content, card = model.content, model.card
    sections = _build_sections(content)
    rules_by_section = (rule for section in sections for rule in section.rules)
    rules = list(content.rules if content.rule_list else rules_by_section)
    if card:
        rules.sort(key=lambda rule: -_get_card_points(card, rule))
    rule_numbers: dict[Rule, int] = {}
    for number, rule in enumerate(rules, 1):
        rule_numbers.setdefault(rule, number)
    return (
        load_templates("rulegen.export.report")
        .get_template("page.html")
        .render(
            content=content,
            summary=format_summary(content).split("\n"),
            training_notes=_list_training_notes(content),
            search_summary=format_search_summary(content.training.searches),
            format_stop_reason=format_stop_reason,
            suggest_options=suggest_options,
            descriptions=descriptions,
            sections=sections,
            anchors={section.label: section.anchor for section in sections if not section.members},
            rules=rules,
            rule_numbers=rule_numbers,
            branches=list_branches(content),
            branch_predictions=predict_branch_classes(content) if content.rule_list else [],
            extract_search_terms=_extract_search_terms,
            card=card,
            get_card_points=_get_card_points,
            card_help=format_card_instructions(card) if card else [],
            card_table=compute_probability_table(card) if card else [],
            convergence=plots.build_convergence_plot(content.training),
            **_build_evaluation_context(model, labelled),
        )
    )


def _get_card_points(card: PointsCard, rule: Rule) -> float:
    """Return the weight of `rule` with the sign of `card`: positive if it favours `card.label`."""
    return rule.weight if rule.label == card.label else -rule.weight


def _list_training_notes(content: Content) -> list[str]:
    """Return the summary's lines, except those that the report states in its own sections."""
    training = replace(content.training, searches=())
    content = replace(content, training=training, decision=None, voters=1)
    validation_lines = format_validation(content)
    lines = format_summary(content).split("\n")[2:]
    return [line for line in lines if line not in validation_lines]


def _build_evaluation_context(model: Predictor, labelled: LabelledRows | None) -> dict[str, Any]:
    if labelled is None:
        return {
            "evaluations": [],
            "examples": {},
            "confusions": [],
            "unknown_labels": [],
            "plots": [],
        }
    evaluations = evaluate_by_row_kind(model, labelled.parsed_table, labelled.labels)
    evaluation = evaluations[0]
    row_indices = split_rows_by_kind(model, labelled.parsed_table, labelled.labels)[evaluation.kind]
    analysis = ErrorAnalysis(model, labelled, row_indices)
    metric_plots = (
        [
            plots.build_threshold_plot(evaluation, model.content.decision),
            plots.build_calibration_plot(evaluation),
        ]
        if evaluation.thresholds
        else []
    )
    return {
        "evaluations": evaluations,
        "examples": analysis.select_examples(),
        "confusions": [
            analysis.analyze_confusion(confusion)
            for confusion in evaluation.confusions[:_MAX_CONFUSIONS]
        ],
        "unknown_labels": analysis.count_unknown_labels(),
        "plots": metric_plots,
    }


def _build_sections(content: Content) -> list[Section]:
    has_intercepts = content.scoring == "points"
    classes = {
        label: Section(f"class-{index}", label, content.base[index] if has_intercepts else None)
        for index, label in enumerate(content.classes)
    }
    groups: dict[tuple[Label, ...], Section] = {}
    for rule in sorted(content.rules, key=lambda rule: -rule.weight):
        if rule.members and rule.members not in groups:
            members = [classes[label] for label in rule.members]
            groups[rule.members] = Section(f"group-{len(groups)}", rule.label, members=members)
            for member in members:
                member.groups.append(groups[rule.members])
        section = groups[rule.members] if rule.members else classes[rule.label]
        section.rules.append(rule)
    return [*classes.values(), *sorted(groups.values(), key=lambda section: str(section.label))]


def _extract_search_terms(rule: Rule) -> tuple[str, str]:
    """Return the column names and values of `rule`, and its word prefixes, for the search."""
    words: list[object] = []
    for condition in rule.conditions:
        values = condition.value if isinstance(condition.value, tuple) else [condition.value]
        words += [condition.column, *(value for value in values if value is not None)]
    prefixes = (
        condition.value for condition in rule.conditions if isinstance(condition, HasWordStart)
    )
    return " ".join(map(str, words)), " ".join(prefixes)
