"""Assemble the model and its training record from the result of `Method.learn`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulegen.data.column import Column, format_category
from rulegen.engine.result import sum_histories
from rulegen.errors import TimeLimitError
from rulegen.fitted_model import Model
from rulegen.model.content import Content, TrainingRecord
from rulegen.model.provenance import Provenance
from rulegen.model.rule import Rule
from rulegen.training.dataset import Dataset
from rulegen.training.fit_result import Fit, Learnt, PreparedData
from rulegen.training.list_calibration import calibrate_list
from rulegen.training.settings_record import serialize_settings

_NO_ESTIMATE_NOTE = (
    "No cross-validation estimate: the required rules may derive from the training rows. "
    "Evaluate the model on new rows."
)


def assemble_fit(method: Any, prepared: PreparedData, learnt: Learnt) -> Fit:
    """Build the model of `method` from its `prepared` data and its `learnt` rules."""
    if learnt.timed_out and not learnt.rules:
        raise TimeLimitError(
            "the time limit ran out before any rule was learnt; increase time_limit"
        )
    data = prepared.data
    data.monotone.check_rules(
        learnt.rules,
        data.labels.names,
        f"the method {method.name} violates Dataset.allowed: its rule",
    )
    is_list = learnt.scoring == "first_match"
    rules = learnt.rules if is_list else _sort_rules(learnt.rules)
    notes = [*learnt.notes]
    if data.required and method.holds_rows_back and not (learnt.validation or learnt.fold_lists):
        notes.append(_NO_ESTIMATE_NOTE)
    training = TrainingRecord(
        method=method.name,
        target=prepared.target,
        class_sizes=tuple(data.labels.sizes.tolist()),
        settings=serialize_settings(method),
        searches=tuple(learnt.searches),
        timed_out=learnt.timed_out,
        notes=(*notes, *prepared.notes, *data.offer.notes),
        history=tuple(
            (float(objective), float(bound) if np.isfinite(bound) else None)
            for objective, bound in sum_histories(learnt.results.values())
        ),
        validation=learnt.validation,
        constraints=tuple(learnt.constraints),
        provenance=_make_provenance(data, rules),
    )
    content = Content(
        classes=data.labels.names,
        inputs=data.offer.inputs,
        rules=tuple(rules),
        scoring=learnt.scoring,
        base=tuple(map(float, learnt.base)),
        training=training,
        voters=learnt.voters,
        odds=learnt.odds,
    )
    if is_list:
        content = calibrate_list(content, data, learnt.fold_lists)
    return Fit(Model(content.redact_unused_categories()), learnt, data)


def _sort_rules(rules: Sequence[Rule]) -> list[Rule]:
    """Group `rules` by class and voter, and sort each group by decreasing weight."""
    group_order: dict[object, int] = {}
    for rule in rules:
        group_order.setdefault((rule.labels, rule.voter), len(group_order))
    return sorted(
        rules, key=lambda rule: (group_order[rule.labels, rule.voter], -rule.weight, -rule.correct)
    )


def _make_provenance(data: Dataset, rules: Sequence[Rule]) -> Provenance:
    used_columns = {condition.column for rule in rules for condition in rule.conditions}
    columns = [source.name for source in data.offer.inputs if source.name in used_columns]
    names = np.array(list(map(format_category, data.labels.names)), object)
    labels = Column("the labels", data.labels.codes, dictionary=names.tolist())
    return Provenance.from_table(data.offer.table, columns, labels)
