"""Parameter validation, with error messages that name the parameter and the value."""

import sys
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from rulegen.common.bitsets import Floats
from rulegen.errors import InputError

# Solver tolerances mask the smallest weights from a ratio of about 1e9 (checked by brute force).
MAX_WEIGHT_RATIO = 1e6
_RATIO_TOLERANCE = 1e-9  # relative; normalising weights must not push a ratio over the limit


def check_count(name: str, value: object, minimum: int = 1, *, optional: bool = False) -> None:
    """Raise `InputError` unless `value` is an integer of at least `minimum`.

    Parameters
    ----------
    name
        The parameter name, for the error message.
    value
        The value to validate. Booleans are rejected.
    minimum
        The smallest allowed value.
    optional
        Whether None is also allowed.
    """
    if value is None and optional:
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be an integer >= {minimum}, got {value!r}")
    if int(value) > sys.maxsize:
        raise InputError(
            f"{name} must be at most {sys.maxsize:,}, got a {int(value).bit_length()}-bit integer"
        )


def check_positive(name: str, value: Any, *, optional: bool = False) -> None:
    """Raise `InputError` unless `value` is finite and positive, or None if `optional`."""
    if value is None and optional:
        return
    if not _is_real(value) or not 0 < value < sys.float_info.max:
        raise InputError(f"{name} must be a finite number > 0, got {value!r}")


def check_fraction(name: str, value: Any, *, allow_zero: bool = False) -> None:
    """Raise `InputError` unless `value` is in (0, 1), or in [0, 1) if `allow_zero`."""
    if not _is_real(value) or not (0 < value < 1 or (allow_zero and value == 0)):
        interval = "[0, 1)" if allow_zero else "(0, 1)"
        raise InputError(f"{name} must be a fraction in {interval}, got {value!r}")


def _is_real(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Raise `InputError` unless `value` is one of `choices`.

    Parameters
    ----------
    name
        The parameter name, for the error message.
    value
        The value to validate.
    choices
        The allowed values.
    """
    if value not in tuple(choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")


def check_sample_weight(sample_weight: Any, row_count: int) -> Floats:
    """Return `sample_weight` as an array of `row_count` floats; all ones if it is None.

    Raise `InputError` unless the weights are finite, non-negative and not all zero.
    """
    if sample_weight is None:
        return np.ones(row_count)
    try:
        weights = np.array(sample_weight, np.float64)
    except (OverflowError, TypeError, ValueError) as error:
        raise InputError(f"sample_weight must be numeric: {error}") from None
    if weights.shape != (row_count,):
        raise InputError(f"sample_weight must have shape ({row_count},), got {weights.shape}")
    if (is_invalid := ~np.isfinite(weights) | (weights < 0)).any():
        index = int(is_invalid.argmax())
        raise InputError(
            f"sample_weight must be finite and non-negative, got {weights[index]} at index {index}"
        )
    if not weights.any():
        raise InputError(
            "sample_weight is zero for every row; at least one weight must be positive"
        )
    return weights


def has_supported_ratio(weights: Floats) -> bool:
    """Return whether the positive `weights` differ by a factor of `MAX_WEIGHT_RATIO` or less."""
    return _compute_ratio(weights) <= MAX_WEIGHT_RATIO * (1 + _RATIO_TOLERANCE)


def check_weight_ratio(name: str, weights: Floats) -> None:
    """Raise `InputError`, naming the parameters `name`, unless `has_supported_ratio`."""
    if not has_supported_ratio(weights):
        raise InputError(
            f"proofs and constraints support a weight ratio of at most {MAX_WEIGHT_RATIO:,.0f} "
            f"between rows, got {_compute_ratio(weights):.3g} from {name}; "
            "clip the weights, or set negligible ones to 0"
        )


def _compute_ratio(weights: Floats) -> float:
    return float(weights.max(initial=0)) / float(weights.min(initial=np.inf, where=weights > 0))
