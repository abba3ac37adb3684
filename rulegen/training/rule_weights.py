"""Fit the weights of all classes' rules jointly, and calibrate their probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rulegen.common.bitsets import Floats, Indices
from rulegen.engine.limits import Limits
from rulegen.formulations.logistic.softmax import (
    COEFFICIENT_DECIMALS,
    SignedRule,
    SoftmaxFit,
    round_coefficients,
)
from rulegen.model.content import ProbabilityCalibration
from rulegen.model.rule import Rule
from rulegen.model.validation_metrics import Validation
from rulegen.pricing.matrix import Conjunction
from rulegen.training.calibration import calibrate_logits
from rulegen.training.dataset import Dataset
from rulegen.training.folds import Fold

_RIDGE = 0.05
_MAX_FOLD_SWEEPS, _MAX_FINAL_SWEEPS = 12, 200  # of coordinate descent
_FINAL_TIME_FRACTION = 0.5  # of the remaining time; the folds get the rest
_MIN_WEIGHT = 10.0**-COEFFICIENT_DECIMALS

RulesByClass = Mapping[int, Sequence[Conjunction]]


class FoldResults(NamedTuple):
    """Cross-validation folds, their rules and, if already computed, their validation logits."""

    folds: Sequence[Fold]
    fold_rules: Sequence[RulesByClass]
    logits: Sequence[Floats] = ()


@dataclass(frozen=True, eq=False)
class RuleWeights:
    """The weights of all rules in class order, and each class's intercept.

    Attributes
    ----------
    odds, log_odds
        The probability model, if it differs from the weights: see `ProbabilityCalibration`.
    timed_out
        Whether the time limit may have stopped the fit before it converged.
    """

    weights: Floats
    intercepts: Floats
    odds: ProbabilityCalibration | None = None
    log_odds: Floats | None = None
    validation: Validation | None = None
    timed_out: bool = False

    def make_rules(self, data: Dataset, conjunctions: RulesByClass) -> list[Rule]:
        """Convert the fitted `conjunctions` to weighted rules."""
        weights = iter(self.weights.tolist())
        rules = [
            rule
            for class_index, class_rules in conjunctions.items()
            for rule in data.rules(class_index, class_rules, [next(weights) for _ in class_rules])
        ]
        if self.log_odds is None:
            return rules
        pairs = zip(rules, self.log_odds.tolist(), strict=True)
        return [replace(rule, log_odds=log_odds) for rule, log_odds in pairs]


def fit_rule_weights(
    data: Dataset,
    rules: RulesByClass,
    fold_results: FoldResults,
    limits: Limits,
    ridge: float = _RIDGE,
) -> RuleWeights:
    """Fit weights that minimise the softmax loss, and calibrate them on `fold_results`.

    This never times out. After the deadline it runs one sweep of coordinate descent for each fit,
    and after the grace period it also skips folds whose logits are not yet computed.
    """
    final_limits = limits.share(_FINAL_TIME_FRACTION)
    fit = _fit_weights(data, rules, final_limits, ridge, _MAX_FINAL_SWEEPS)
    timed_out = final_limits.expired
    scale, calibrated_intercepts, validation = 1.0, np.log(data.frequencies), None
    positive_class = next(iter(rules)) if len(rules) == 1 else data.rarer_class
    if fold_results.folds and (fold_results.logits or not limits.overtime.expired):
        pairs = list(zip(fold_results.folds, fold_results.fold_rules, strict=True))
        logits = fold_results.logits or [
            compute_validation_logits(*pair, limits, ridge) for pair in pairs
        ]
        predictions = None
        if len(rules) == 1:
            default_class = int(_normalize_intercepts(np.log(data.class_weights)).argmax())
            predictions = [_predict_rule_set(*pair, default_class) for pair in pairs]
        (scale, calibrated_intercepts), validation, _ = calibrate_logits(
            data, fold_results.folds, logits, predictions=predictions, positive_class=positive_class
        )

    log_odds = round_coefficients(scale * fit.terms.weights)
    odds_intercepts = _normalize_intercepts(scale * fit.intercept_offsets + calibrated_intercepts)
    weights = log_odds.clip(min=_MIN_WEIGHT)
    intercepts = _normalize_intercepts(odds_intercepts + np.log(data.class_factors))
    if len(rules) == 1 and len(weights):
        weights, intercepts = _enforce_disjunction(weights, intercepts, positive_class)
    rule_weights = RuleWeights(
        weights, intercepts, validation=validation, timed_out=timed_out or limits.expired
    )
    # Weights within one rounding step of the log odds can replace them.
    tolerance = 1.5 * _MIN_WEIGHT
    if np.array_equal(intercepts, odds_intercepts) and np.allclose(
        weights, log_odds, rtol=0, atol=tolerance
    ):
        return rule_weights
    return replace(
        rule_weights,
        odds=ProbabilityCalibration(tuple(odds_intercepts.tolist())),
        log_odds=log_odds,
    )


def compute_validation_logits(
    fold: Fold, rules: RulesByClass, limits: Limits, ridge: float = _RIDGE
) -> Floats:
    """Fit weights to the training rows of `fold`, and return the logits of its validation rows."""
    if not any(rules.values()):
        return np.zeros((len(fold.validation_rows), fold.data.n_classes))
    return _fit_weights(fold.data, rules, limits, ridge, _MAX_FOLD_SWEEPS).compute_logits(
        fold.validation_rows
    )


def _fit_weights(
    data: Dataset, rules: RulesByClass, limits: Limits, ridge: float, max_sweeps: int
) -> SoftmaxFit:
    fit = SoftmaxFit(data.labels.codes, data.weights)
    signed_rules = [
        SignedRule(class_index, 1.0, rule) for class_index in rules for rule in rules[class_index]
    ]
    fit.add_rules(data.literals, signed_rules, np.zeros(len(signed_rules)))
    # A rule that was required, or selected for its miss_cost, may need a negative weight.
    allow_negative = (len(rules) == 1 or data.required) and not data.monotone.classes
    fit.optimize_weights(
        ridge, limits, min_weight=-np.inf if allow_negative else 0.0, max_sweeps=max_sweeps
    )
    return fit


def _predict_rule_set(fold: Fold, rules: RulesByClass, default: int) -> Indices:
    """Predict the class of a single rule set on exactly the validation rows that it covers."""
    ((positive_class, conjunctions),) = rules.items()
    if not conjunctions:
        return np.full(len(fold.validation_rows), default)
    fires = fold.data.literals.any_holds(conjunctions)[fold.validation_rows]
    return np.where(fires, positive_class, 1 - positive_class)


def _enforce_disjunction(
    weights: Floats, intercepts: Floats, positive_class: int
) -> tuple[Floats, Floats]:
    """Adjust weights and intercepts so that `positive_class` wins exactly if a rule fires."""
    margin = max(intercepts[1 - positive_class] - intercepts[positive_class], _MIN_WEIGHT)
    intercepts = np.where(np.arange(2) == positive_class, -margin, 0.0)
    return round_coefficients(weights.clip(min=margin + _MIN_WEIGHT)), intercepts


def _normalize_intercepts(intercepts: Floats) -> Floats:
    """Round `intercepts`, shifted to a maximum of zero."""
    return round_coefficients(intercepts - intercepts.max())
