"""Evaluate a model on labelled rows."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rulegen.common.bitsets import Flags, Floats, Indices
from rulegen.common.formatting import format_count
from rulegen.data.categories import merge_spellings
from rulegen.data.column import MISSING_CODE, Column
from rulegen.data.frames import to_table
from rulegen.data.table import Table
from rulegen.errors import InputError
from rulegen.model.intervals import Interval, compute_auc_interval, compute_wilson_interval
from rulegen.model.predictor import Predictor
from rulegen.model.rule import Label
from rulegen.model.thresholds import (
    AcceptanceMetrics,
    CalibrationBin,
    ThresholdMetrics,
    compute_acceptance_metrics,
    compute_calibration_bins,
    compute_threshold_metrics,
)
from rulegen.model.validation_metrics import (
    LabelledPredictions,
    Validation,
    compute_average_precision,
)

RowKind = Literal["training", "held-out", "mixed", "other"]

_MAX_TOP_K = 10
_MAX_CONFUSIONS = 20
_MAX_GROUPS = 200
_ROW_NOUNS = {"training": "training row", "held-out": "test row"}


@dataclass(frozen=True)
class ClassMetrics:
    """Metrics of one class: actual (`rows`), `predicted` and true positive (`correct`) counts."""

    label: Label
    rows: int
    predicted: int
    correct: int
    precision: float
    recall: float


@dataclass(frozen=True)
class Confusion:
    """A confusion-matrix entry: the number of `rows` of class `label` predicted as `predicted`."""

    label: Label
    predicted: Label
    rows: int


@dataclass(frozen=True)
class Evaluation:
    """Evaluation metrics, including those that the NOTAM paper reports.

    Attributes
    ----------
    kind
        The evaluated rows: the training set, the test set (``"held-out"``), both (``"mixed"``), or
        a table other than the one given to the fit (``"other"``).
    includes_reserved_rows
        Whether the training set includes the rows that the fit reserved for a decision threshold,
        and did not learn rules from.
    top_k
        By k, the fraction of rows whose label is among the top k candidates, including the default.
    whole_list, mean_list_length, max_list_length, several_candidates
        Metrics of the paper's candidate list, which holds the classes for which a rule fired. None
        for a scorecard, whose rules contribute to many classes, and for a rule list.
    unknown_labels
        The number of rows whose label is not a class of the model. They count as errors, and are
        excluded from the log loss.
    thresholds, calibration
        For binary classification, metrics by the probability of the positive class. If under 10%
        of the rows are positive, the thresholds are quantiles of that probability.
    average_precision
        For binary classification with a positive row, the area under the precision-recall curve.
    intervals
        The 95% confidence intervals of ``"accuracy"`` and, for binary classification, of
        ``"precision"``, ``"recall"`` and ``"auc"``. An undefined interval has no key.
    acceptance
        The acceptance rate and accuracy by the minimum probability of the predicted class.
    """

    kind: RowKind
    includes_reserved_rows: bool
    overall: Validation
    top_k: dict[int, float]
    whole_list: float | None
    mean_list_length: float | None
    max_list_length: int | None
    several_candidates: int | None
    no_rule_fired: int
    unknown_labels: int
    classes: list[ClassMetrics]
    confusions: list[Confusion]
    thresholds: list[ThresholdMetrics]
    calibration: list[CalibrationBin]
    average_precision: float | None
    intervals: dict[str, Interval]
    acceptance: list[AcceptanceMetrics]

    @property
    def rows(self) -> int:
        """The number of rows."""
        return self.overall.rows

    @property
    def accuracy(self) -> float:
        """The fraction of rows that are classified correctly."""
        return self.overall.accuracy

    @property
    def description(self) -> str:
        """The count and kind of the rows, as text."""
        if self.includes_reserved_rows:
            return format_count(self.rows, "training and reserved row")
        return format_count(self.rows, _ROW_NOUNS.get(self.kind, "row"))

    def to_dict(self) -> dict[str, Any]:
        """Return all metrics as a dict, with the fields of `overall` at the top level."""
        record = asdict(self)
        del record["overall"]["fold_count"]
        return record.pop("overall") | record


def find_test_rows(model: Predictor, table: Table, labels: NDArray[Any]) -> Flags | None:
    """Return the test-set mask of the parsed `table`; None if `model` was not fitted on it."""
    provenance = model.content.training.provenance
    return None if provenance is None else provenance.find_test_rows(table, labels)


def split_rows_by_kind(
    model: Predictor, table: Table, labels: NDArray[Any]
) -> dict[RowKind, Indices]:
    """Return the row indices of the parsed `table` by kind.

    If `model` was fitted on `table`, the test set comes first and then the training set.
    """
    is_test = find_test_rows(model, table, labels)
    if is_test is None:
        return {"other": np.arange(len(table))}
    # Rows of a class that the fit dropped belong to neither set.
    is_training = ~is_test & (model.codes_of(labels, len(labels)) >= 0)
    masks: dict[RowKind, Flags] = {"held-out": is_test, "training": is_training}
    return {kind: np.flatnonzero(mask) for kind, mask in masks.items() if mask.any()}


def evaluate_by_row_kind(model: Predictor, table: Table, labels: NDArray[Any]) -> list[Evaluation]:
    """Evaluate `model` separately on each subset that `split_rows_by_kind` returns."""
    return [
        evaluate_model(
            model, table if len(rows) == len(table) else table.take(rows), labels[rows], kind
        )
        for kind, rows in split_rows_by_kind(model, table, labels).items()
    ]


def evaluate_groups(
    model: Predictor, table: Table, labels: NDArray[Any], groups: Column
) -> dict[str, Evaluation]:
    """Evaluate `model` for each value of `groups`, with the key "" for missing values.

    Only the first subset that `split_rows_by_kind` returns is used.
    """
    kind, rows = next(iter(split_rows_by_kind(model, table, labels).items()))
    categories = merge_spellings(groups.categories).take(rows)
    if len(categories.names) > _MAX_GROUPS:
        raise InputError(
            f"metrics by group support at most {_MAX_GROUPS} groups, "
            f"got {len(categories.names):,} distinct values in column {groups.name!r}"
        )
    names = dict(enumerate(categories.names)) | {MISSING_CODE: ""}
    rows_by_group = {name: rows[categories.codes == code] for code, name in names.items()}
    return {
        name: evaluate_model(model, table.take(group_rows), labels[group_rows], kind)
        for name, group_rows in rows_by_group.items()
        if len(group_rows)
    }


def evaluate_model(model: Predictor, X: Any, y: Any, kind: RowKind = "other") -> Evaluation:
    """Evaluate the candidates of `model` for the rows `X` against the labels `y`."""
    table = to_table(X)
    y_true = model.codes_of(y, len(table))
    class_count = len(model.classes_)
    max_k = min(_MAX_TOP_K, class_count)
    hits_by_rank, listed_count, start = np.zeros(max_k), 0, 0
    block_predictions, default_count = [], 0
    list_lengths: list[int] = []
    predicted_probabilities = []
    has_lists = model.content.training.method != "scorecard" and not model.content.rule_list
    for scored in model.blocks(table):
        y_block = y_true[start : start + len(scored.scores)]
        start += len(y_block)
        ranking = model.scorer.rank_classes(scored, max_k)
        hits_by_rank[: ranking.shape[1]] += ((ranking == y_block[:, None]) & (ranking >= 0)).sum(
            axis=0
        )
        if has_lists:
            fired = np.zeros(scored.scores.shape, np.bool_)
            rules, cells = model.scorer.expand_votes(scored)
            fired.reshape(-1)[cells[model.scorer.weights[rules] > 0]] = True
            listed_count += int((fired[np.arange(len(y_block)), y_block] & (y_block >= 0)).sum())
            list_lengths += fired.sum(axis=1).tolist()
        default_count += int(scored.is_default.sum())
        probabilities = model.scorer.compute_probabilities(scored)
        predicted_probabilities.append(probabilities[np.arange(len(y_block)), ranking[:, 0]])
        block_predictions.append(
            LabelledPredictions.from_probabilities(
                y_block, ranking[:, 0], probabilities, np.ones(len(y_block))
            )
        )

    predictions = LabelledPredictions.from_blocks(block_predictions)
    y_predicted = predictions.y_predicted
    top_k = dict(enumerate((hits_by_rank.cumsum() / len(y_true)).tolist(), 1))
    positive_index = model.content.positive_class_index
    positive_probabilities = (
        predictions.last_class_probability
        if positive_index
        else 1 - predictions.last_class_probability
    )
    decision = model.content.decision
    has_reserved_rows = decision is not None and decision.attained is not None  # a refit has none
    return Evaluation(
        kind=kind,
        includes_reserved_rows=kind == "training" and has_reserved_rows,
        overall=predictions.compute_metrics(
            model.content.classes, model.content.positive_class_index
        ),
        top_k=top_k,
        whole_list=listed_count / len(y_true) if has_lists else None,
        mean_list_length=sum(list_lengths) / len(y_true) if has_lists else None,
        max_list_length=max(list_lengths, default=None),
        several_candidates=sum(length > 1 for length in list_lengths) if has_lists else None,
        no_rule_fired=default_count,
        unknown_labels=int((y_true < 0).sum()),
        classes=_compute_class_metrics(model.content.classes, y_true, y_predicted),
        confusions=_find_top_confusions(model.content.classes, y_true, y_predicted),
        thresholds=compute_threshold_metrics(y_true == positive_index, positive_probabilities)
        if class_count == 2
        else [],
        calibration=compute_calibration_bins(y_true == positive_index, positive_probabilities)
        if class_count == 2
        else [],
        average_precision=compute_average_precision(
            y_true == positive_index, positive_probabilities
        )
        if class_count == 2
        else None,
        intervals=_compute_intervals(
            predictions, positive_probabilities, positive_index if class_count == 2 else None
        ),
        acceptance=compute_acceptance_metrics(
            y_true == y_predicted, np.concatenate(predicted_probabilities)
        ),
    )


def _compute_intervals(
    predictions: LabelledPredictions, positive_probabilities: Floats, positive_index: int | None
) -> dict[str, Interval]:
    is_correct = predictions.y_true == predictions.y_predicted
    intervals = {"accuracy": compute_wilson_interval(is_correct)}
    if positive_index is not None:
        is_positive = predictions.y_true == positive_index
        is_flagged = predictions.y_predicted == positive_index
        intervals |= {
            "precision": compute_wilson_interval(is_correct[is_flagged]),
            "recall": compute_wilson_interval(is_correct[is_positive]),
            "auc": compute_auc_interval(is_positive, positive_probabilities),
        }
    return {name: interval for name, interval in intervals.items() if interval is not None}


def _compute_class_metrics(
    labels: tuple[Label, ...], y_true: Indices, y_predicted: Indices
) -> list[ClassMetrics]:
    class_index_sets = (y_true[y_true >= 0], y_predicted, y_predicted[y_predicted == y_true])
    counts = (np.bincount(indices, minlength=len(labels)).tolist() for indices in class_index_sets)
    return [
        ClassMetrics(
            label=label,
            rows=rows,
            predicted=predicted,
            correct=correct,
            precision=correct / max(predicted, 1),
            recall=correct / max(rows, 1),
        )
        for label, rows, predicted, correct in zip(labels, *counts, strict=True)
    ]


def _find_top_confusions(
    labels: tuple[Label, ...], y_true: Indices, y_predicted: Indices
) -> list[Confusion]:
    is_error = (y_true != y_predicted) & (y_true >= 0)
    pairs, counts = np.unique(
        y_true[is_error] * len(labels) + y_predicted[is_error], return_counts=True
    )
    true_indices, predicted_indices = np.divmod(pairs, len(labels))
    return [
        Confusion(labels[true_indices[index]], labels[predicted_indices[index]], int(counts[index]))
        for index in np.argsort(-counts, kind="stable")[:_MAX_CONFUSIONS]
    ]
