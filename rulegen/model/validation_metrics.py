"""Summary metrics of predictions on labelled rows."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from rulegen.common.bitsets import Flags, Floats, Indices
from rulegen.model.rule import Label

MIN_PROBABILITY = 1e-15  # keeps the log loss finite if a label has probability 0
_TIE_DECIMALS = 12  # scores that are equal to this many decimals are ties


@dataclass(frozen=True)
class Validation:
    """Classification metrics on a set of rows. As `validation_`, cross-validation metrics.

    Attributes
    ----------
    rows
        The number of rows.
    accuracy
        The fraction of rows that are classified correctly.
    log_loss
        The mean over the rows whose label is a class of the model; None if there is no such row.
    baseline
        The accuracy of always predicting the majority class of these rows.
    positive, precision, recall, auc
        The positive class of a binary problem, and its metrics. None with more than two classes,
        and where a metric is undefined.
    fold_count
        The number of cross-validation folds, if known. None for other rows.
    """

    rows: int
    accuracy: float
    log_loss: float | None
    baseline: float
    positive: Label | None = None
    precision: float | None = None
    recall: float | None = None
    auc: float | None = None
    fold_count: int | None = None


def log_softmax(scores: Floats) -> Floats:
    """Return the logarithm of the softmax of each row of `scores`."""
    shifted = scores - scores.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class LabelledPredictions:
    """Predictions for labelled rows, with classes encoded as indices.

    Attributes
    ----------
    y_true
        The class index of each row; -1 for a label that is not a class of the model.
    true_class_probability, last_class_probability
        The predicted probability of each row's true class, and of the last class.
    """

    y_true: Indices
    y_predicted: Indices
    true_class_probability: Floats
    last_class_probability: Floats
    weights: Floats

    @classmethod
    def from_probabilities(
        cls, y_true: Indices, y_predicted: Indices, probabilities: Floats, weights: Floats
    ) -> Self:
        """Build an instance from `probabilities` of shape (rows, classes)."""
        true_class_probability = np.where(
            y_true >= 0, probabilities[np.arange(len(y_true)), y_true], 0
        )
        return cls(y_true, y_predicted, true_class_probability, probabilities[:, -1], weights)

    @classmethod
    def from_blocks(cls, parts: Sequence[LabelledPredictions]) -> Self:
        """Concatenate the rows of `parts`."""
        return cls(
            *(
                np.concatenate([getattr(part, field.name) for part in parts])
                for field in fields(cls)
            )
        )

    def compute_metrics(self, classes: Sequence[Label], positive_index: int) -> Validation:
        """Compute the metrics, including those of class `positive_index` for two `classes`."""
        y_true, weights, total_weight = self.y_true, self.weights, self.weights.sum()
        log_losses = -np.log(self.true_class_probability.clip(min=MIN_PROBABILITY))
        labelled_weights = weights * (y_true >= 0)
        metrics = Validation(
            rows=len(y_true),
            accuracy=float(weights @ (y_true == self.y_predicted) / total_weight),
            log_loss=_divide_or_none(float(labelled_weights @ log_losses), labelled_weights.sum()),
            baseline=float(np.bincount(y_true + 1, weights)[1:].max(initial=0) / total_weight),
        )
        if len(classes) > 2:
            return metrics
        is_positive, is_predicted_positive = (
            y_true == positive_index,
            self.y_predicted == positive_index,
        )
        true_positive_weight = weights @ (is_positive & is_predicted_positive)
        scores = self.last_class_probability if positive_index else 1 - self.last_class_probability
        return replace(
            metrics,
            positive=classes[positive_index],
            precision=_divide_or_none(true_positive_weight, weights @ is_predicted_positive),
            recall=_divide_or_none(true_positive_weight, weights @ is_positive),
            auc=compute_roc_auc(is_positive, scores, weights),
        )


def count_by_score(
    is_positive: Flags, scores: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the distinct `scores`, ascending, and the positive and negative weight of each."""
    values, ranks = np.unique(scores.round(_TIE_DECIMALS), return_inverse=True)
    positives, negatives = (
        np.bincount(ranks, weights * mask).astype(float) for mask in (is_positive, ~is_positive)
    )
    return values, positives, negatives


def compute_average_precision(is_positive: Flags, scores: Floats) -> float | None:
    """Compute the mean, over the positive rows, of the precision at the row's score."""
    _, positives, negatives = count_by_score(is_positive, -scores, np.ones(len(scores)))
    precisions = positives.cumsum() / (positives + negatives).cumsum()
    return _divide_or_none(float(positives @ precisions), positives.sum())


def compute_roc_auc(is_positive: Flags, scores: Floats, weights: Floats) -> float | None:
    """Compute the weighted ROC AUC of `scores`, with ties counting half; None for one class."""
    _, positives, negatives = count_by_score(is_positive, scores, weights)
    pair_weight = positives.sum() * negatives.sum()
    return (
        float(positives @ (negatives.cumsum() - negatives / 2) / pair_weight)
        if pair_weight
        else None
    )


def _divide_or_none(numerator: float, denominator: float) -> float | None:
    return float(numerator / denominator) if denominator else None
