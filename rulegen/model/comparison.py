"""Compare two models: their rules and, on given rows, their predictions and metrics."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rulegen.common.bitsets import Floats, Indices
from rulegen.common.formatting import format_term
from rulegen.data.frames import to_table
from rulegen.data.table import Table
from rulegen.errors import InputError
from rulegen.model.metrics import Evaluation, evaluate_by_row_kind, evaluate_model
from rulegen.model.predictor import Predictor
from rulegen.model.rule import Label
from rulegen.model.rule_diff import RuleChange, RuleVersion, compare_rules, match_classes

_DECIMALS = 6


@dataclass(frozen=True)
class RowChange:
    """A row whose prediction changes.

    Attributes
    ----------
    row
        The zero-based row index.
    old_prediction, old_probability, new_prediction, new_probability
        Each model's predicted class, and the probability that it gives that class.
    """

    row: int
    old_prediction: Label
    old_probability: float
    new_prediction: Label
    new_probability: float


@dataclass(frozen=True)
class ModelDiff:
    """The differences between two models.

    Attributes
    ----------
    properties
        The old and new value of each other property that differs, such as the default class. A
        value is None in a model that lacks the property.
    added, removed, changed, unchanged_count
        The rules. A two-class scorecard is compared by its printed lines.
    row_count, changed_rows
        The number of compared rows, or None without data, and those whose prediction changes.
    old_metrics, new_metrics
        With labels, the metrics of each model by kind of row. The first covers all rows.
    """

    properties: dict[str, tuple[Any, Any]]
    added: list[RuleVersion]
    removed: list[RuleVersion]
    changed: list[RuleChange]
    unchanged_count: int
    row_count: int | None = None
    changed_rows: list[RowChange] = field(default_factory=list)
    old_metrics: list[Evaluation] = field(default_factory=list)
    new_metrics: list[Evaluation] = field(default_factory=list)


def diff(old: Any, new: Any, X: Any = None, y: Any = None) -> ModelDiff:
    """Compare two models, which may differ in method, classes and columns.

    Parameters
    ----------
    old, new
        Each a `Model` or a fitted estimator.
    X
        Rows with the columns that either model uses, on which to compare the predictions.
    y
        The labels of `X`, for each model's metrics.

    Returns
    -------
    ModelDiff
        The rules added, removed and changed, and any rows whose prediction changes.
    """
    if X is None and y is not None:
        raise InputError("y requires X, got X=None")
    models = [getattr(model, "model_", model) for model in (old, new)]
    for name, model in zip(("old", "new"), models, strict=True):
        if not isinstance(model, Predictor):
            raise InputError(f"{name} must be a Model or a fitted estimator, got {model!r}")
    tables = [] if X is None else [model.read(table) for table in [to_table(X)] for model in models]
    labels = None if y is None else np.asarray(y, object).ravel()
    return compare_models(models, tables, [labels, labels])


def compare_models(
    models: Sequence[Predictor], tables: Sequence[Table], labels: Sequence[Any]
) -> ModelDiff:
    """Compare the two `models`, given each one's parsed table, if any, and its labels or None."""
    old, new = models
    aliases = match_classes(old, new)
    before, after = _get_properties(old, {}), _get_properties(new, aliases)
    pairs = {name: (before.get(name), after.get(name)) for name in before | after}
    properties = {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
    result = ModelDiff(properties, *compare_rules(old, new))
    if not tables:
        return result
    (old_indices, old_probabilities), (new_indices, new_probabilities) = map(
        _predict_rows, models, tables, strict=True
    )
    old_classes, new_classes = old.content.classes, new.content.classes
    class_indices = {label: index for index, label in enumerate(old_classes)}
    new_to_old = np.array([class_indices.get(aliases[label], -1) for label in new_classes])
    old_metrics, new_metrics = map(_evaluate_rows, models, tables, labels, strict=True)
    changed_rows = [
        RowChange(
            row=row,
            old_prediction=old_classes[old_indices[row]],
            old_probability=round(float(old_probabilities[row]), _DECIMALS),
            new_prediction=new_classes[new_indices[row]],
            new_probability=round(float(new_probabilities[row]), _DECIMALS),
        )
        for row in np.flatnonzero(old_indices != new_to_old[new_indices]).tolist()
    ]
    return replace(
        result,
        row_count=len(old_indices),
        changed_rows=changed_rows,
        old_metrics=old_metrics,
        new_metrics=new_metrics,
    )


def _get_properties(model: Predictor, aliases: dict[Label, Label]) -> dict[str, Any]:
    """Return by name the properties of `model`, other than rules, that affect its output."""
    content = model.content
    labels = [aliases.get(label, label) for label in content.classes]
    names = list(map(format_term, labels))
    properties: dict[str, Any] = {
        "method": content.training.method,
        "scoring": content.scoring,
        "voters": content.voters,
    }
    if decision := content.decision:
        label = format_term(aliases.get(decision.label, decision.label))
        properties[f"decision threshold of {label}"] = decision.threshold
    else:
        properties["default class"] = labels[model.scorer.default_class_index]
    if len(labels) == 2:
        properties["positive class"] = labels[content.positive_class_index]
    properties |= {f"class {name}": "present" for name in names}
    for source in model.scorer.evaluator.used_inputs:
        properties[f"column {format_term(source.name)}"] = source.kind
    base = np.array(content.base)
    if content.scoring == "points":  # adding a constant to all intercepts changes nothing
        vectors = {"base points": base - base.max()}
    else:
        vectors = {"default probability": base / base.sum()}
    if odds := content.odds:
        vectors["base log odds"] = np.array(odds.base) - max(odds.base)
        properties |= {"log odds scale": odds.scale, "vote unit": odds.vote_unit}
    for prefix, values in vectors.items():
        pairs = zip(names, values.round(_DECIMALS).tolist(), strict=True)
        properties |= {f"{prefix} of {name}": value for name, value in pairs}
    return properties


def _predict_rows(model: Predictor, table: Table) -> tuple[Indices, Floats]:
    """Return the predicted class index of each row of `table`, and its probability."""
    class_indices, probabilities = [], []
    for scored in model.blocks(table):
        indices = model.scorer.predict_class_indices(scored)
        class_indices.append(indices)
        rows = np.arange(len(indices))
        probabilities.append(model.scorer.compute_probabilities(scored)[rows, indices])
    return np.concatenate(class_indices), np.concatenate(probabilities)


def _evaluate_rows(model: Predictor, table: Table, labels: Any) -> list[Evaluation]:
    """Evaluate `model` on all rows, then on its test and training rows if it has both."""
    if labels is None:
        return []
    model.codes_of(labels, len(table))  # validates the labels before they are hashed
    evaluations = evaluate_by_row_kind(model, table, labels)
    if evaluations[0].rows == len(table):
        return evaluations
    return [evaluate_model(model, table, labels, "mixed"), *evaluations]
