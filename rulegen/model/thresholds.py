"""Metrics by decision threshold and by acceptance threshold, and calibration bins."""

import math
from dataclasses import dataclass

import numpy as np

from rulegen.common.bitsets import Flags, Floats
from rulegen.model.intervals import Interval, compute_wilson_interval
from rulegen.model.validation_metrics import count_by_score

THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
MIN_PROBABILITIES = (0.0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)
_ALERT_RATES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
_RARE_FRACTION = 0.1  # below this fraction of positives, thresholds are quantiles of the scores
_BIN_COUNT = 10
# Python and SQL round each weight differently, so closer probabilities count as tied.
_MIN_GAP = 1e-7


@dataclass(frozen=True)
class ThresholdMetrics:
    """Metrics of the rows with probability >= `threshold`. An undefined metric is None."""

    threshold: float
    flagged: int
    precision: float | None
    recall: float | None


@dataclass(frozen=True)
class AcceptanceMetrics:
    """Metrics of the rows whose predicted class has probability >= `min_probability`.

    `accuracy` and its 95% `accuracy_interval` are None if no row is accepted.
    """

    min_probability: float
    accepted: int
    acceptance_rate: float
    accuracy: float | None
    accuracy_interval: Interval | None


@dataclass(frozen=True)
class CalibrationBin:
    """The rows whose probability is between `low` and `high`.

    `predicted` is their mean probability, and `observed` is their fraction of positives.
    """

    low: float
    high: float
    rows: int
    predicted: float
    observed: float


def compute_acceptance_metrics(is_correct: Flags, probabilities: Floats) -> list[AcceptanceMetrics]:
    """Compute the metrics at each of `MIN_PROBABILITIES`, given each prediction's probability."""
    results = []
    for min_probability in MIN_PROBABILITIES:
        accepted = is_correct[probabilities >= min_probability]
        results.append(
            AcceptanceMetrics(
                min_probability=min_probability,
                accepted=len(accepted),
                acceptance_rate=len(accepted) / len(is_correct),
                accuracy=float(accepted.mean()) if len(accepted) else None,
                accuracy_interval=compute_wilson_interval(accepted),
            )
        )
    return results


def find_threshold(probabilities: Floats, weights: Floats, rate: float) -> float | None:
    """Find the threshold that flags the fraction of `weights` nearest to `rate`.

    It is a short decimal well inside a gap between `probabilities`, so that rounding errors move
    no row across it. It flags neither all rows nor none, so it is None if all rows are tied.
    """
    values, value_weights, _ = count_by_score(np.ones(len(weights), bool), probabilities, weights)
    rates = value_weights[::-1].cumsum()[::-1] / weights.sum()
    # In descending order, so that the highest of several equally good thresholds wins.
    gap_indices = np.flatnonzero(np.diff(values) >= _MIN_GAP)[::-1]
    if not len(gap_indices):
        return None
    index = gap_indices[np.abs(rates[gap_indices + 1] - rate).argmin()]
    lower, upper = values[index : index + 2].tolist()
    return round((lower + upper) / 2, math.ceil(-math.log10((upper - lower) / 2)))


def _list_thresholds(is_positive: Flags, probabilities: Floats) -> list[float]:
    weights = np.ones(len(probabilities))
    rates = _ALERT_RATES if is_positive.mean() < _RARE_FRACTION else ()
    quantiles = (find_threshold(probabilities, weights, rate) for rate in rates)
    return sorted({value for value in quantiles if value is not None} or THRESHOLDS)


def compute_threshold_metrics(is_positive: Flags, probabilities: Floats) -> list[ThresholdMetrics]:
    """Compute precision and recall at `THRESHOLDS`, or for a rare class at quantiles."""
    results, positive_count = [], int(is_positive.sum())
    for threshold in _list_thresholds(is_positive, probabilities):
        flagged = is_positive[probabilities >= threshold]
        precision = float(flagged.mean()) if len(flagged) else None
        recall = int(flagged.sum()) / positive_count if positive_count else None
        results.append(ThresholdMetrics(threshold, len(flagged), precision, recall))
    return results


def compute_calibration_bins(is_positive: Flags, probabilities: Floats) -> list[CalibrationBin]:
    """Group `probabilities` into equal-width bins, and return the non-empty bins."""
    bin_indices, results = (
        (probabilities * _BIN_COUNT).astype(np.int64).clip(max=_BIN_COUNT - 1),
        [],
    )
    for bin_index in np.flatnonzero(np.bincount(bin_indices)).tolist():
        is_in_bin = bin_indices == bin_index
        means = float(probabilities[is_in_bin].mean()), float(is_positive[is_in_bin].mean())
        results.append(
            CalibrationBin(
                bin_index / _BIN_COUNT, (bin_index + 1) / _BIN_COUNT, int(is_in_bin.sum()), *means
            )
        )
    return results
