"""The minimum precision constraint."""

import math
from dataclasses import dataclass

from rulegen.common.bitsets import Flags
from rulegen.errors import InputError
from rulegen.formulations.set_cover.constraints.base import ClassRows, Constraint, LinearRow


@dataclass(frozen=True)
class MinPrecision(Constraint):
    """A lower bound on the training precision of each class's rules.

    As in the objective, a row of another class counts once for each rule that covers it. The
    precision may therefore exceed the bound, but is never below it.

    Attributes
    ----------
    share
        The minimum fraction of covered rows that have the rules' class: above 0 and at most 1.
    """

    share: float

    def __post_init__(self) -> None:
        if not (isinstance(self.share, int | float) and 0 < self.share <= 1):
            raise InputError(f"minimum precision (share) must be in (0, 1], got {self.share!r}")

    def rows(self, data: ClassRows) -> list[LinearRow]:
        """Return the row ``covered negatives <= odds * (positives - missed positives)``."""
        odds = (1 - self.share) / self.share
        miss_coefficients = odds * data.weights * data.is_positive
        negative_weights = data.weights * ~data.is_positive
        return [
            LinearRow(
                upper=miss_coefficients.sum(),
                on_missed=miss_coefficients,
                on_covered=negative_weights,
            )
        ]

    def value(self, data: ClassRows, is_covered: Flags) -> float:
        """Return the precision on the rows `is_covered`, or NaN if they have no weight."""
        covered_weight = data.weights @ is_covered
        if not covered_weight:
            return math.nan
        return float(data.weights @ (is_covered & data.is_positive) / covered_weight)

    def __str__(self) -> str:
        return f"precision of at least {self.share:g}"
