"""Equal opportunity, after Lawless, Dash, Günlük and Wei (JMLR, 2023)."""

from dataclasses import dataclass
from itertools import permutations

from rulegen.common.bitsets import Flags, Floats
from rulegen.common.formatting import format_term
from rulegen.errors import InputError
from rulegen.formulations.set_cover.constraints.base import ClassRows, Constraint, LinearRow

_MAX_GROUPS = 12  # each ordered pair of groups has a row


@dataclass(frozen=True)
class EqualOpportunity(Constraint):
    """A bound on the difference in training recall between groups, for each class's rules.

    Attributes
    ----------
    column
        The column whose values define the groups. A row with a missing value is in no group.
    max_gap
        The maximum difference between the recalls of any two groups, from 0 to 1.
    """

    column: str | int
    max_gap: float

    def __post_init__(self) -> None:
        if not (isinstance(self.max_gap, int | float) and 0 <= self.max_gap <= 1):
            raise InputError(f"max_gap must be a number in [0, 1], got {self.max_gap!r}")

    @property
    def columns(self) -> list[str]:
        """The name of the group column."""
        return [str(self.column)]

    def rows(self, data: ClassRows) -> list[LinearRow]:
        """Bound the difference in miss rate for each ordered pair of groups with positive rows."""
        pairs = permutations(self._compute_recall_weights(data).values(), 2)
        return [LinearRow(upper=self.max_gap, on_missed=first - second) for first, second in pairs]

    def value(self, data: ClassRows, is_covered: Flags) -> float | None:
        """Return the recall gap, or None if fewer than two groups have positive rows."""
        recall_weights = self._compute_recall_weights(data).values()
        recalls = [float(weights @ is_covered) for weights in recall_weights]
        return max(recalls) - min(recalls) if len(recalls) > 1 else None

    def describe_undefined(self, data: ClassRows) -> list[str]:
        """Name each group without a positive row, or the column if it has under two groups."""
        group_names = data.columns[str(self.column)].names
        if len(group_names) < 2:
            return [f"the gap ({format_term(str(self.column))} has fewer than two groups)"]
        recall_weights = self._compute_recall_weights(data)
        return [
            f"the recall of group {format_term(name)} (no positive row)"
            for name in group_names
            if name not in recall_weights
        ]

    def _compute_recall_weights(self, data: ClassRows) -> dict[str, Floats]:
        """Map each group with positive rows to every row's fraction of its positive weight."""
        groups = data.columns[str(self.column)]
        if len(groups.names) > _MAX_GROUPS:
            raise InputError(
                f"equal opportunity compares at most {_MAX_GROUPS} groups, but the column "
                f"{self.column!r} has {len(groups.names):,} values"
            )
        positive_weights = data.weights * data.is_positive
        by_group = {name: positive_weights * groups.holds(name) for name in groups.names}
        return {
            name: weights / weights.sum() for name, weights in by_group.items() if weights.any()
        }

    def __str__(self) -> str:
        return f"recall gap of at most {self.max_gap:g} by {self.column}"
