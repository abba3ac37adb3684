"""Calibrate probabilities and compute metrics on the validation rows of cross-validation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rulegen.common.bitsets import Floats, Indices
from rulegen.formulations.logistic.platt import PlattScaling, fit_platt_scaling
from rulegen.model.validation_metrics import LabelledPredictions, Validation
from rulegen.training.dataset import Dataset
from rulegen.training.folds import Fold


class CalibrationResult(NamedTuple):
    """A Platt scaling, with its metrics and its total weighted log loss on the validation rows."""

    scaling: PlattScaling
    validation: Validation
    total_loss: float


def calibrate_logits(
    data: Dataset,
    folds: Sequence[Fold],
    logits: Sequence[Floats],
    *,
    predictions: Sequence[Indices] | None = None,
    positive_class: int | None = None,
    scale_mean: float = 1.0,
    scale_precision: float = 2.0,
    fit_intercepts: bool = False,
) -> CalibrationResult:
    """Fit Platt scaling to out-of-fold logits, and evaluate it.

    Parameters
    ----------
    data, folds
        The training data, and at least one fold of it.
    logits
        For each fold, the scores of its validation rows, of shape (rows, classes). They exclude
        the log class frequencies, so a model without rules has all zeros.
    predictions
        For each fold, the predicted class indices. By default, the classes of least expected cost.
    positive_class
        The class index for two-class metrics. By default, the rarer class.
    scale_mean, scale_precision
        The Gaussian prior of the scale.
    fit_intercepts
        Whether the intercepts may differ from the log class frequencies.
    """
    all_logits = np.concatenate(logits)
    y_encoded = np.concatenate([fold.validation_classes for fold in folds])
    # Probabilities describe the data, so `class_weight` is divided out.
    weights = (
        np.concatenate([fold.validation_weights for fold in folds]) / data.class_factors[y_encoded]
    )
    scaling = fit_platt_scaling(
        all_logits,
        y_encoded,
        weights,
        np.log(data.frequencies),
        scale_mean=scale_mean,
        scale_precision=scale_precision,
        fit_intercepts=fit_intercepts,
    )
    log_proba = scaling.predict_log_proba(all_logits)
    if predictions is None:
        predictions = [(log_proba + np.log(data.class_factors)).argmax(axis=1)]
    outcomes = LabelledPredictions.from_probabilities(
        y_encoded, np.concatenate(predictions), np.exp(log_proba), weights
    )
    positive_class = data.rarer_class if positive_class is None else positive_class
    total_loss = float(-weights @ log_proba[np.arange(len(y_encoded)), y_encoded])
    validation = outcomes.compute_metrics(data.labels.names, positive_class)
    validation = replace(validation, fold_count=len(folds))
    return CalibrationResult(scaling, validation, total_loss)
