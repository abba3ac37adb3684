"""Check rule sets against the user's constraints, and compute the constraints' metrics."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulegen.common.bitsets import Flags
from rulegen.data.table import Table
from rulegen.engine.result import Stop
from rulegen.errors import InputError
from rulegen.fitted_model import Model
from rulegen.formulations.set_cover.constraints.base import ClassRows, Constraint
from rulegen.formulations.set_cover.pool import Pool
from rulegen.methods.rule_sets.one_vs_rest import ClassRules, OneVsRest, get_conjunctions
from rulegen.model.content import ConstraintMetrics
from rulegen.training.folds import Fold
from rulegen.training.preparation import get_watched_categories
from rulegen.training.rule_weights import RulesByClass

Predictions = tuple[ClassRows, Flags]  # rows, and the mask of those that the class's rules cover


def check_constraints(name: str, value: Any) -> None:
    """Raise InputError unless `value`, of the setting `name`, is a list of constraints."""
    if not isinstance(value, list | tuple) or not all(
        isinstance(item, Constraint) for item in value
    ):
        raise InputError(f"{name} must be a list such as [MinPrecision(0.9)], got {value!r}")


def find_violated_constraint(
    learner: OneVsRest, rules: RulesByClass
) -> tuple[str, int | None] | None:
    """Return the first constraint that `rules` violate with its class index, or else None.

    The class index is None if the constraint's value is undefined for every class.
    """
    for constraint in learner.constraints:
        single_learner = replace(learner, constraints=[constraint])
        for class_index, class_rules in rules.items():
            pool = Pool(single_learner.build_problem(class_index))
            if pool.compute_violation(pool.add_rule_set(class_rules)):
                return str(constraint), class_index
        values = [constraint.value(*pair) for pair in _predict_training_rows(learner, rules)]
        if all(value is not None and math.isnan(value) for value in values):
            return str(constraint), None
    return None


def check_constraints_satisfied(learner: OneVsRest, class_rules: Mapping[int, ClassRules]) -> None:
    """Raise InputError, naming the cause, if `class_rules` violate a constraint of `learner`."""
    violation = find_violated_constraint(learner, get_conjunctions(class_rules))
    if violation is None:
        return
    constraint, class_index = violation
    if other_constraints := [text for text in map(str, learner.constraints) if text != constraint]:
        constraint += "' together with '" + "' and '".join(other_constraints)
    results = [
        rules.cover.result for index, rules in class_rules.items() if class_index in (index, None)
    ]
    class_phrase = "" if class_index is None else f" for {learner.class_names[class_index]!r}"
    if class_index is not None and results[0].lower_bound == np.inf:
        cause = f"no rule set{class_phrase} of this size can meet"
    elif any(result.stop is Stop.TIME_LIMIT for result in results):
        cause = f"time_limit expired before a rule set{class_phrase} was found that meets"
    else:
        cause = f"no nontrivial rule set{class_phrase} was found that meets"
    raise InputError(
        f"{cause} the constraint '{constraint}'; loosen it, or allow more or longer rules"
    )


def compute_constraint_metrics(
    learner: OneVsRest, rules: RulesByClass, fold_rules: Sequence[tuple[Fold, RulesByClass]]
) -> tuple[ConstraintMetrics, ...]:
    """Compute each constraint's training values, and its validation values from `fold_rules`."""
    if not learner.constraints:
        return ()
    training = _predict_training_rows(learner, rules)
    validation = (
        [_predict_validation_rows(learner, fold_rules, class_index) for class_index in rules]
        if fold_rules
        else []
    )
    return tuple(
        ConstraintMetrics(
            str(constraint),
            training=_compute_values(constraint, training),
            held_back=_compute_values(constraint, validation),
            undefined=_describe_undefined(constraint, training=training, held_back=validation),
        )
        for constraint in learner.constraints
    )


def add_test_constraint_metrics(
    model: Model, constraints: Sequence[Constraint], table: Table, labels: Any
) -> Model:
    """Return a copy of `model` that records the values of `constraints` on the test `table`."""
    column_names = [name for constraint in constraints for name in constraint.columns]
    columns = get_watched_categories(table, column_names)
    y_encoded, covered_rows = model.codes_of(labels, len(table)), model.covered_rows(table)
    fires = {rule.label: np.zeros(len(table), np.bool_) for rule in model.rules_}
    for rule, rows in zip(model.rules_, covered_rows.by_rule, strict=True):
        fires[rule.label][rows] = True
    classes, weights = model.content.classes, np.ones(len(table))
    predictions = [
        (ClassRows(y_encoded == classes.index(label), weights, columns), mask)
        for label, mask in fires.items()
    ]
    pairs = zip(model.content.training.constraints, constraints, strict=True)
    metrics = tuple(
        replace(
            record,
            held_out=_compute_values(constraint, predictions),
            undefined=record.undefined | _describe_undefined(constraint, held_out=predictions),
        )
        for record, constraint in pairs
    )
    training = replace(model.content.training, constraints=metrics)
    return Model(replace(model.content, training=training))


def _predict_training_rows(learner: OneVsRest, rules: RulesByClass) -> list[Predictions]:
    return [
        (learner.get_class_rows(class_index), learner.literals.any_holds(class_rules))
        for class_index, class_rules in rules.items()
    ]


def _predict_validation_rows(
    learner: OneVsRest, fold_rules: Sequence[tuple[Fold, RulesByClass]], class_index: int
) -> Predictions:
    """Concatenate the out-of-fold predictions of the rules of `class_index`."""
    fires = [
        fold.data.literals.any_holds(rules[class_index])[fold.validation_rows]
        for fold, rules in fold_rules
    ]
    rows = np.concatenate([fold.validation_rows for fold, _ in fold_rules])
    return learner.get_class_rows(class_index).take(rows), np.concatenate(fires)


def _describe_undefined(
    constraint: Constraint, **predictions_by_field: Sequence[Predictions]
) -> dict[str, tuple[str, ...]]:
    """Build `ConstraintMetrics.undefined` from each field's per-class predictions."""
    descriptions = {}
    for field_name, predictions in predictions_by_field.items():
        class_counts = Counter(
            phrase for rows, _ in predictions for phrase in constraint.describe_undefined(rows)
        )
        if class_counts:
            descriptions[field_name] = tuple(
                f"{phrase} for {count} of {len(predictions)} classes"
                if len(predictions) > 1
                else phrase
                for phrase, count in class_counts.items()
            )
    return descriptions


def _compute_values(
    constraint: Constraint, predictions: Iterable[Predictions]
) -> tuple[float, ...]:
    values = (constraint.value(*pair) for pair in predictions)
    return tuple(float(value) for value in values if value is not None and not math.isnan(value))
