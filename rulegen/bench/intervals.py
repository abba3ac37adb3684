"""A ratio of median times, and its confidence interval."""

import math
from collections.abc import Sequence
from statistics import fmean, median, stdev

from scipy.special import stdtrit

CONFIDENCE_LEVEL = 0.95


def estimate_ratio(
    seconds: Sequence[float], reference_seconds: Sequence[float]
) -> tuple[float, float | None, float | None]:
    """Return the ratio of two backends' median times, and its confidence limits.

    `seconds` and `reference_seconds` hold one time per repeat. The repeat is the sampling unit,
    because a process has a systematic speed that all of its runs share. The limits are those of
    Student's t interval on the paired log ratios, and are None for a single repeat.
    """
    pairs = zip(seconds, reference_seconds, strict=True)
    log_ratios = [math.log(time / reference_time) for time, reference_time in pairs]
    ratio, repeat_count = median(seconds) / median(reference_seconds), len(log_ratios)
    if repeat_count == 1:
        return ratio, None, None
    quantile = stdtrit(repeat_count - 1, (1 + CONFIDENCE_LEVEL) / 2)
    half_width = quantile * stdev(log_ratios) / math.sqrt(repeat_count)
    lower, upper = (math.exp(fmean(log_ratios) + sign * half_width) for sign in (-1, 1))
    # With skewed times, the ratio of medians can lie outside the interval of the mean.
    return ratio, min(lower, ratio), max(upper, ratio)
