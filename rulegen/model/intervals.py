"""Confidence intervals of classification metrics, for independent rows."""

import math

import numpy as np

from rulegen.common.bitsets import Flags, Floats
from rulegen.model.validation_metrics import count_by_score

type Interval = tuple[float, float]

CONFIDENCE_LEVEL = 0.95
_NORMAL_QUANTILE = 1.959963984540054  # two-sided, at CONFIDENCE_LEVEL


def compute_wilson_interval(is_success: Flags) -> Interval | None:
    """Compute the Wilson score interval of the mean of `is_success`; None if it is empty."""
    if not (count := len(is_success)):
        return None
    success_count, squared = int(is_success.sum()), _NORMAL_QUANTILE**2
    center = success_count + squared / 2
    radius = _NORMAL_QUANTILE * math.sqrt(success_count * (1 - success_count / count) + squared / 4)
    return _clip_interval(center / (count + squared), radius / (count + squared))


def compute_auc_interval(is_positive: Flags, scores: Floats) -> Interval | None:
    """Compute DeLong's interval of the ROC AUC of `scores`.

    Return None if the variance estimate is undefined or zero, as with perfect separation.
    """
    _, positives, negatives = count_by_score(is_positive, scores, np.ones(len(scores)))
    positive_count, negative_count = positives.sum(), negatives.sum()
    if min(positive_count, negative_count) < 2:
        return None
    # By score, the fraction of the other class that is ranked correctly against it.
    positive_placements = (negatives.cumsum() - negatives / 2) / negative_count
    negative_placements = (positive_count - positives.cumsum() + positives / 2) / positive_count
    auc = float(positives @ positive_placements / positive_count)
    variance = sum(
        counts @ (placements - auc) ** 2 / (total * (total - 1))
        for counts, placements, total in [
            (positives, positive_placements, positive_count),
            (negatives, negative_placements, negative_count),
        ]
    )
    return _clip_interval(auc, _NORMAL_QUANTILE * math.sqrt(variance)) if variance else None


def _clip_interval(center: float, radius: float) -> Interval:
    return max(center - radius, 0.0), min(center + radius, 1.0)
