"""A rule: its conditions, class, weight and training statistics."""

import math
from dataclasses import dataclass
from functools import cached_property

from rulegen.common.formatting import format_term
from rulegen.conditions import AnyCondition, format_conditions

Label = bool | int | float | str


@dataclass(frozen=True)
class Rule:
    """A conjunction of `conditions` that adds `weight` to the score of `label` when it fires.

    Attributes
    ----------
    covers, correct, class_size
        The support (training rows on which the rule fires), the number of those in its class, and
        the number of training rows in its class. All three are 0 unless `has_statistics`.
    voter
        The index of the ensemble member that the rule belongs to.
    members
        If not empty, `label` names a group of classes, each of which receives the weight.
    log_odds
        The rule's contribution to the log odds of its class, if `weight` is used only for ranking.
    """

    label: Label
    conditions: tuple[AnyCondition, ...]
    weight: float = 1.0
    covers: int = 0
    correct: int = 0
    class_size: int = 0
    voter: int = 0
    members: tuple[Label, ...] = ()
    log_odds: float | None = None

    @property
    def labels(self) -> tuple[Label, ...]:
        """The classes that receive the weight."""
        return self.members or (self.label,)

    @property
    def is_against(self) -> bool:
        """Whether the weight is negative (including -0.0)."""
        return math.copysign(1, self.weight) < 0

    @property
    def has_statistics(self) -> bool:
        """Whether the rule was evaluated on the training rows. An edited rule was not."""
        return self.class_size > 0

    @property
    def agreeing(self) -> int:
        """The number of covered training rows in its class, or outside it if `is_against`."""
        return self.covers - self.correct if self.is_against else self.correct

    @property
    def precision(self) -> float:
        """The fraction of covered training rows that are in its class; NaN if none is covered."""
        return self.correct / self.covers if self.covers else math.nan

    @property
    def recall(self) -> float:
        """The fraction of its class's training rows that it covers; NaN without statistics."""
        return self.correct / self.class_size if self.has_statistics else math.nan

    @cached_property
    def reason(self) -> str:
        """The conditions, formatted for an explanation."""
        group = f", as for all of {format_term(self.label)}" if self.members else ""
        return format_conditions(self.conditions) + group

    def __str__(self) -> str:
        outcome = f"group {format_term(self.label)}" if self.members else format_term(self.label)
        negation = "not " if self.is_against else ""
        return f"if {format_conditions(self.conditions)} then {negation}{outcome}"
