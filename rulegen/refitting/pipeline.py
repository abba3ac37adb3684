"""The stages of a refit: select the rows, fit the weights, and rewrite the training record."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from rulegen.binarization.candidates import CandidateConditions
from rulegen.common.bitsets import Flags, Floats, Indices, count
from rulegen.common.formatting import format_count
from rulegen.common.parameter_validation import check_sample_weight
from rulegen.conditions import split_ranges
from rulegen.data.categories import find_label_indices
from rulegen.data.frames import to_table
from rulegen.data.parsing import align_columns, apply_schema
from rulegen.data.table import Table
from rulegen.errors import InputError
from rulegen.fitted_model import Model
from rulegen.model.content import (
    MISSED_RATE_NOTE_PREFIX,
    REFIT_NOTE_PREFIX,
    Content,
    DecisionThreshold,
)
from rulegen.model.editing import drop_fit_claims
from rulegen.model.invariants import validate_content
from rulegen.model.points_card import PointsCard
from rulegen.model.provenance import Provenance
from rulegen.model.rule import Rule
from rulegen.model.scoring import Scorer
from rulegen.model.thresholds import find_threshold
from rulegen.pricing.matrix import LiteralMatrix
from rulegen.refitting.weights import refit_weights
from rulegen.training.dataset import Dataset
from rulegen.training.duplicates import Duplicates
from rulegen.training.labels import Labels, compute_class_factors
from rulegen.training.monotone import Monotone
from rulegen.training.splitting import Splitter


def refit(model: Any, X: Any, y: Any, sample_weight: Any = None) -> Model:
    """Refit the weights, probabilities and statistics of a model's rules, keeping the rules.

    The model's `class_weight`, `monotone`, `max_points`, `target_recall` and `alert_rate` apply.

    Parameters
    ----------
    model
        A `Model`, such as the result of `with_rules`, or a fitted estimator.
    X, y
        Rows and their labels, which must include every class of the model. Rows with other labels
        are skipped, as are the test rows of a file that was fitted with ``--holdout``.
    sample_weight
        The weight of each row. A model does not store those of its fit.

    Returns
    -------
    Model
        A copy without optimality proofs or cross-validation metrics.

    Raises
    ------
    InputError
        If a class has no row, or a rule violates `monotone`.
    """
    model = getattr(model, "model_", model)
    if not isinstance(model, Model):
        raise InputError(f"model must be a Model or a fitted estimator, got {model!r}")
    raw_table = to_table(X)
    table, labels = model.read(raw_table), np.asarray(y, object).ravel()
    codes = model.codes_of(labels, len(table))
    weights = check_sample_weight(sample_weight, len(table))
    fit_test_mask = _find_test_rows(model.content, raw_table, labels)
    is_test = np.zeros(len(table), np.bool_) if fit_test_mask is None else fit_test_mask
    rows = np.flatnonzero(~is_test & (codes >= 0) & (weights > 0))
    rows = rows[codes[rows].argsort(kind="stable")]
    content, data = _build_dataset(model.content, table.take(rows), codes[rows], weights[rows])

    provenance = Provenance.from_table(
        table, table.names, labels, is_test if is_test.any() else None
    )
    training = replace(
        drop_fit_claims(content),
        class_sizes=tuple(data.labels.sizes.tolist()),
        timed_out=False,
        provenance=provenance,
    )
    content = refit_weights(content, data, is_training_data=fit_test_mask is not None)
    if not content.rule_list:
        content = replace(
            content,
            rules=tuple(
                _update_statistics(rule, index, data) for index, rule in enumerate(content.rules)
            ),
        )
    notes = _make_notes(content, len(rows), int((~is_test & (codes < 0)).sum()))
    if content.decision is not None:
        decision, note = _refit_threshold(content, content.decision, data)
        content, notes = replace(content, decision=decision), [*notes, note]
    old_notes = (note for note in training.notes if not note.startswith(MISSED_RATE_NOTE_PREFIX))
    notes = [*old_notes, *(REFIT_NOTE_PREFIX + note for note in notes)]
    training = replace(training, notes=tuple(notes))
    content = replace(content, training=training, calibration=None)
    validate_content(content)
    refitted, test_rows = Model(content), np.flatnonzero(is_test)
    if len(test_rows):
        return refitted.calibrate(table.take(test_rows), labels[test_rows])
    return refitted


def _find_test_rows(content: Content, table: Table, labels: Any) -> Flags | None:
    """Return the test-set mask if `content` was fitted on the raw `table`; otherwise None."""
    provenance = content.training.provenance
    table = table if table.is_parsed else align_columns(table, content.inputs)
    if provenance is None or not set(provenance.columns) <= set(table.names):
        return None
    # The edited rules may no longer use all the columns that identify the table.
    inputs = [source for source in content.inputs if source.name in provenance.columns]
    return provenance.find_test_rows(apply_schema(table, inputs), labels)


def _build_dataset(
    content: Content, table: Table, codes: Indices, weights: Floats
) -> tuple[Content, Dataset]:
    """Return `content` in a monotone form, and the rows, with one literal for each rule."""
    labels, settings = Labels(np.array(content.classes, object), codes), content.training.settings
    if not labels.sizes.all():
        label = content.classes[labels.sizes.argmin()]
        raise InputError(f"a refit needs rows of every class of the model, got none of {label!r}")
    monotone = Monotone.from_setting(
        {
            column: label
            for column, label in (settings.get("monotone") or {}).items()
            if {column, f"x{column}"} & set(table.names)
        },
        content.inputs,
        [],
        labels,
    )
    if PointsCard.of(content):
        content = _convert_ranges_to_steps(content, monotone)
    monotone.check_rules(content.rules, content.classes, "the rule")
    if (weights != weights.round()).any():  # only integer weights count observations
        weights = weights / weights.mean()
    class_weight = settings.get("class_weight")
    if isinstance(class_weight, dict):  # it may name classes that the fit dropped or never saw
        entries = zip(
            class_weight.items(), find_label_indices(labels.names, class_weight), strict=True
        )
        class_weight = {label: factor for (label, factor), index in entries if index >= 0}
    factors = compute_class_factors(class_weight, labels, weights)
    seed = settings.get("random_state")
    return content, Dataset(
        literals=LiteralMatrix(Scorer(content).evaluate_rules(table), len(table)),
        labels=labels,
        weights=weights * factors[codes],
        class_factors=factors,
        cost_unit=1.0,
        repeats=Duplicates(),
        offer=CandidateConditions(content.inputs, table, [], generator=cast("Any", None)),
        seed=seed if isinstance(seed, int) else 0,
        splitter=Splitter(class_indices=codes),
        monotone=monotone,
    )


def _convert_ranges_to_steps(content: Content, monotone: Monotone) -> Content:
    """Replace a card's ranges on monotone columns by one rule per bound.

    The card prints the same ranges, and non-negative weights keep their points in order.
    """
    rules: list[Rule] = []
    steps: dict[Rule, None] = {}
    for rule in content.rules:
        name, *other_names = {condition.column for condition in rule.conditions}
        bounds = split_ranges(rule.conditions)
        trends = [bound.get_monotonicity(monotone.sources[bound.column]) for bound in bounds]
        if other_names or name not in monotone.classes or not all(trends):
            rules.append(rule)
            continue
        favoured = monotone.classes[name]
        for bound, trend in zip(bounds, trends, strict=True):
            steps[Rule(content.classes[favoured if trend == 1 else 1 - favoured], (bound,))] = None
    return replace(content, rules=(*rules, *steps))


def _update_statistics(rule: Rule, index: int, data: Dataset) -> Rule:
    cover = data.literals.bits[index]
    class_rows = data.rows_of([data.labels.names.index(label) for label in rule.labels])
    return replace(
        rule,
        covers=int(count(cover)),
        correct=int(count(cover & class_rows)),
        class_size=int(count(class_rows)),
    )


def _refit_threshold(
    content: Content, decision: DecisionThreshold, data: Dataset
) -> tuple[DecisionThreshold, str]:
    """Choose `decision` again for the refitted probabilities. Also return a note on its rate."""
    if decision.requested is None:
        return decision, "the decision threshold is unchanged."
    positive_index, codes = content.positive_class_index, data.labels.codes
    probabilities = Model(content).predict_proba(data.offer.table)
    is_counted = (codes == positive_index) | (decision.target == "alert_rate")
    weights = data.weights / data.class_factors[codes] * is_counted
    setting = f"{decision.target}={decision.requested}"
    threshold = find_threshold(probabilities[:, positive_index], weights, decision.requested)
    if threshold is None:
        raise InputError(f"{setting} is unattainable: every row has the same probability")
    decision = replace(decision, threshold=threshold, attained=None)  # there are no validation rows
    predictions = decision.predict_class_indices(probabilities, positive_index)
    rate = np.average(predictions == positive_index, weights=weights)
    return (
        decision,
        f"the threshold was chosen for {setting}, and attains {rate:.3f} on those rows.",
    )


def _make_notes(content: Content, row_count: int, unknown_count: int) -> list[str]:
    notes = [
        f"weights and statistics come from {format_count(row_count, 'row')}. If the rules derive "
        "from those rows, probabilities may be overconfident; evaluate on new rows."
    ]
    if unknown_count:
        notes.append(f"skipped {format_count(unknown_count, 'row')} whose label is not a class.")
    if unused_count := sum(not rule.covers for rule in content.rules):
        notes.append(f"no row supports {format_count(unused_count, 'rule')}.")
    if content.training.settings.get("constraints"):
        notes.append("the constraints of the fit were not enforced, and may no longer hold.")
    return notes
