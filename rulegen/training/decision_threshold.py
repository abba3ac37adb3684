"""Fit a two-class model whose decision threshold meets `target_recall` or `alert_rate`.

The threshold is chosen on reserved rows that the model is not trained on. Fold models cannot
serve: with few distinct probabilities, their attainable rates are not those of the final model.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from rulegen.common.bitsets import Flags, Floats, Indices
from rulegen.common.parameter_validation import check_sample_weight
from rulegen.data.novelty import NewValues
from rulegen.data.table import Table
from rulegen.engine.limits import Limits
from rulegen.errors import InputError, TimeLimitError
from rulegen.fitted_model import Model
from rulegen.model.content import MISSED_RATE_NOTE_PREFIX, DecisionThreshold, RateTarget
from rulegen.model.provenance import Provenance
from rulegen.model.rule import Label
from rulegen.model.thresholds import find_threshold
from rulegen.model.validation_metrics import LabelledPredictions
from rulegen.training.fit_result import Fit
from rulegen.training.preparation import TrainingRows

# Fits a model, given `sample_weight`, `class_weight` and limits.
type FitFunction = Callable[[Floats, Any, Limits], Fit]

_VALIDATION_FRACTION = 0.25
_MIN_VALIDATION_ROWS = 5  # of each class
_MAX_FITS = 7
_WEIGHT_STEP = 4.0  # the factor between class weights, until the target is bracketed
_RELATIVE_TOLERANCE = 0.1  # of the rate or of its complement, whichever is smaller
_TIME_FRACTION = 0.5  # of the remaining time, for each fit
_LIST_NOTE = "The rule list's probabilities include that weight."


@dataclass(frozen=True, eq=False)
class _Trial:
    """A fit with its threshold. `error` is the distance of the attained rate from the target."""

    fit: Fit
    error: float
    is_within_tolerance: bool
    needs_more_positives: bool


@dataclass(frozen=True, eq=False)
class ThresholdSearch:
    """The target, the reserved validation rows, and the weights of the training rows."""

    target: RateTarget
    rate: float
    rows: TrainingRows
    table: Table
    is_training: Flags
    is_validation: Flags
    sample_weight: Floats

    @classmethod
    def from_rows(
        cls,
        target: RateTarget,
        rate: float,
        rows: TrainingRows,
        table: Table,
        sample_weight: Any,
        seed: int,
    ) -> Self:
        """Reserve validation rows among `rows`, which were prepared from the raw `table`."""
        if (class_count := len(rows.labels.classes)) != 2:
            raise InputError(f"{target} requires exactly 2 classes, got {class_count}")
        if rows.splitter.custom_splits:
            # Its training side omits any gap, and the copies and group-mates of validation rows.
            is_training, is_validation = rows.splitter.custom_splits[-1]
        else:
            is_drawn = rows.splitter.draw_test_rows(_VALIDATION_FRACTION, seed)
            is_validation = np.isin(rows.source_indices, rows.source_indices[is_drawn])
            is_training = ~is_validation
        for class_index, label in enumerate(rows.labels.names):
            is_in_class = rows.labels.codes == class_index
            training_count = np.count_nonzero(is_training & is_in_class)
            validation_count = np.count_nonzero(is_validation & is_in_class)
            if not training_count or validation_count < _MIN_VALIDATION_ROWS:
                raise InputError(
                    f"{target} requires training rows and at least {_MIN_VALIDATION_ROWS} "
                    f"validation rows of each class, but class {label!r} has {training_count:,} "
                    f"and {validation_count:,}"
                )
        has_weight = np.isin(np.arange(len(table)), rows.source_indices[is_training])
        weights = check_sample_weight(sample_weight, len(table)) * has_weight
        table = table.take(rows.source_indices)
        return cls(target, rate, rows, table, is_training, is_validation, weights)

    @property
    def exhausts_custom_splits(self) -> bool:
        """Whether `cv` has explicit splits, of which none divides the training rows."""
        splitter = self.rows.splitter.take(np.flatnonzero(self.is_training))
        return bool(splitter.custom_splits) and not any(
            split.has_both_sides for split in splitter.custom_splits
        )

    def find_fit(self, fit_model: FitFunction, class_weight: Any, limits: Limits) -> Fit:
        """Return the fit that comes nearest to the rate.

        If tied probabilities prevent a match and `class_weight` is None, bisect on the weight of
        the positive class, which changes the rows that the rules cover.
        """
        can_refit = class_weight is None
        first_limits = limits.share(_TIME_FRACTION if can_refit else 1)
        fit = fit_model(self.sample_weight, class_weight, first_limits)
        label = fit.model.content.classes[fit.model.content.positive_class_index]
        best = trial = self._evaluate_fit(fit, label)
        weight = best_weight = 1.0
        lower, upper = 0.0, math.inf
        timed_out = fit.learnt.timed_out
        for _ in range(_MAX_FITS - 1):
            if best.is_within_tolerance or not can_refit:
                break
            if trial.needs_more_positives:
                lower, weight = weight, weight * _WEIGHT_STEP
            else:
                upper, weight = weight, weight / _WEIGHT_STEP
            if lower and upper < math.inf:
                weight = float(f"{math.sqrt(lower * upper):.3g}")
            try:
                if limits.expired:
                    timed_out = True
                    break
                fit = fit_model(self.sample_weight, {label: weight}, limits.share(_TIME_FRACTION))
            except TimeLimitError:
                timed_out = True
                break
            timed_out |= fit.learnt.timed_out
            trial = self._evaluate_fit(fit, label)
            if trial.error < best.error:
                best, best_weight = trial, weight
        if best.error == math.inf:
            raise InputError(
                f"{self.target}={self.rate} is unattainable: the model gives every validation row "
                "the same probability"
            )
        return self._record_search(best, label, best_weight, timed_out=timed_out)

    def _evaluate_fit(self, fit: Fit, label: Label) -> _Trial:
        """Choose the threshold of `fit` for the class `label`, and compute its metrics."""
        model, indices = fit.model, np.flatnonzero(self.is_validation)
        table = model.read(self.table.take(indices), NewValues())
        y_true: Indices = self.rows.labels.codes[indices]
        positive_index = model.content.classes.index(label)
        weights = self.rows.weights[indices] / self.rows.class_factors[y_true]
        # The rate is a fraction of these weights.
        rate_weights = weights * ((y_true == positive_index) | (self.target == "alert_rate"))
        probabilities = model.predict_proba(table)
        unthresholded_rate = np.average(model.predict(table) == label, weights=rate_weights)
        threshold = find_threshold(probabilities[:, positive_index], rate_weights, self.rate)
        needs_more_positives = bool(unthresholded_rate < self.rate)
        if threshold is None:
            return _Trial(fit, math.inf, False, needs_more_positives)
        decision = DecisionThreshold(label, threshold, self.target, self.rate)
        y_predicted = decision.predict_class_indices(probabilities, positive_index)
        attained = float(np.average(y_predicted == positive_index, weights=rate_weights))
        validation = LabelledPredictions.from_probabilities(
            y_true, y_predicted, probabilities, weights
        ).compute_metrics(model.content.classes, positive_index)
        content = replace(
            model.content,
            decision=replace(decision, attained=attained),
            training=replace(model.content.training, validation=validation),
        )
        error = abs(attained - self.rate)
        tolerance = max(
            _RELATIVE_TOLERANCE * min(self.rate, 1 - self.rate), 1 / np.count_nonzero(rate_weights)
        )
        fit = replace(fit, model=Model(content))
        return _Trial(fit, error, bool(error <= tolerance), needs_more_positives)

    def _record_search(self, best: _Trial, label: Label, weight: float, *, timed_out: bool) -> Fit:
        """Add the notes of the search to `best`, and a provenance that covers all rows."""
        model = best.fit.model
        notes = [*model.content.training.notes, *self.rows.notes]
        if weight != 1:
            note = f"To approach {self.target}, the fit gave {label!r} the class weight {weight:g}."
            notes.append(f"{note} {_LIST_NOTE}" if model.content.rule_list else note)
        if not best.is_within_tolerance:
            notes.append(
                f"{MISSED_RATE_NOTE_PREFIX}{self.target}, because many rows share a probability. "
                "A scorecard with more rules has more distinct probabilities."
            )
        table = model.read(self.table, NewValues())
        labels = self.rows.labels.classes[self.rows.labels.codes]
        columns = [source.name for source in model.scorer.evaluator.used_inputs]
        training = replace(
            model.content.training,
            notes=tuple(dict.fromkeys(notes)),
            timed_out=timed_out,
            provenance=Provenance.from_table(table, columns, labels),
        )
        return replace(best.fit, model=Model(replace(model.content, training=training)))
