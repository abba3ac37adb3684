"""Split conformal prediction: candidate lists with a requested coverage."""

import math
from collections.abc import Sequence

import numpy as np

from rulegen.common.bitsets import Floats
from rulegen.common.parameter_validation import check_fraction
from rulegen.errors import InputError
from rulegen.model.content import ConformalCalibration

_ROUNDING_MARGIN = 1e-4  # exceeds the relative error of rounding to five significant digits
_FLOOR_TOLERANCE = 1e-9


def build_conformal_calibration(row_count: int, misses: Sequence[Floats]) -> ConformalCalibration:
    """Build the calibration for `row_count` calibration rows.

    `misses` holds, for each block, the true-class probabilities of the misclassified rows.
    """
    # Round down, so that rounding can only lengthen a candidate list.
    probabilities = np.concatenate(misses).tolist()
    rounded = (
        float(f"{probability * (1 - _ROUNDING_MARGIN):.5g}") for probability in probabilities
    )
    return ConformalCalibration(row_count, tuple(sorted(rounded)))


def compute_probability_threshold(
    calibration: ConformalCalibration | None, coverage: float
) -> float:
    """Return the minimum probability at which a class is listed, to achieve `coverage`.

    The top candidate is always listed, regardless of the threshold.
    """
    check_fraction("coverage", coverage)
    if calibration is None:
        raise InputError(
            f"coverage={coverage} requires a calibrated model: "
            "call calibrate, or fit with --holdout"
        )
    row_count, misses = calibration.rows, calibration.misses
    allowed_miss_count = math.floor((row_count + 1) * (1 - coverage) + _FLOOR_TOLERANCE)
    if allowed_miss_count > len(misses):
        return math.inf
    if not allowed_miss_count or not misses[allowed_miss_count - 1]:
        max_coverage = math.floor(1000 * (row_count - misses.count(0)) / (row_count + 1)) / 1000
        raise InputError(
            f"the {row_count:,} calibration rows support a coverage of at most {max_coverage}, "
            f"got {coverage}: there are too few rows, or too many whose label has probability 0"
        )
    return misses[allowed_miss_count - 1]
