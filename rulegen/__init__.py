"""Learn Boolean rules people can read, by column generation, on any solver."""

# Lazy imports keep scikit-learn and numba out of a process that only predicts.
lazy from rulegen.backends.registry import backend
lazy from rulegen.binarization.binarizer import Binarizer
lazy from rulegen.errors import (
    BackendError,
    InputError,
    NewValuesWarning,
    RulegenError,
    TimeLimitError,
)
lazy from rulegen.fitted_model import Model, load
lazy from rulegen.formulations.set_cover.constraints.equal_opportunity import EqualOpportunity
lazy from rulegen.formulations.set_cover.constraints.min_precision import MinPrecision
lazy from rulegen.methods.lad.classifier import LADClassifier
lazy from rulegen.methods.rule_lists.classifier import RuleListClassifier
lazy from rulegen.methods.rule_sets.classifier import RuleSetClassifier
lazy from rulegen.methods.scorecard.classifier import ScorecardClassifier
lazy from rulegen.model.comparison import diff
lazy from rulegen.refitting.pipeline import refit
lazy from rulegen.training.estimator import estimator
lazy from rulegen.training.label_audit import audit

__all__ = [
    "BackendError",
    "Binarizer",
    "EqualOpportunity",
    "InputError",
    "LADClassifier",
    "MinPrecision",
    "Model",
    "NewValuesWarning",
    "RuleListClassifier",
    "RuleSetClassifier",
    "RulegenError",
    "ScorecardClassifier",
    "TimeLimitError",
    "audit",
    "backend",
    "diff",
    "estimator",
    "load",
    "refit",
]
