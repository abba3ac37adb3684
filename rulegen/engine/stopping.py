"""Criteria that stop column generation before it converges."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from rulegen.engine.result import Iteration


@dataclass(frozen=True)
class Progress:
    """The state of a run after a solve of the master.

    Attributes
    ----------
    objectives
        The master's value after each solve so far.
    bound
        The best lower bound so far.
    """

    objectives: Sequence[float]
    bound: float


class StoppingRule(Protocol):
    """A criterion that is evaluated before each round of pricing."""

    def __call__(self, progress: Progress) -> bool:
        """Return whether to stop, given `progress`."""


class Callback(Protocol):
    """An observer of each iteration."""

    def __call__(self, iteration: Iteration, /) -> object:
        """Observe `iteration`. Return a true value to end column generation."""


@dataclass(frozen=True)
class MaxIterations:
    """Stops after this many rounds of pricing; with None, never."""

    limit: int | None

    def __call__(self, progress: Progress) -> bool:
        """Return whether to stop, given `progress`."""
        return self.limit is not None and len(progress.objectives) > self.limit


@dataclass(frozen=True)
class LevelledOff:
    """Stops once `patience` rounds have removed less than `least_share` of the objective."""

    patience: int
    least_share: float

    def __call__(self, progress: Progress) -> bool:
        """Return whether to stop, given `progress`."""
        earlier = progress.objectives[: -self.patience]
        recent = progress.objectives[-self.patience :]
        if not earlier:
            return False
        progress_made = min(earlier) - min(recent)
        return progress_made <= 0 or progress_made < self.least_share * abs(min(earlier))


class AnyOf:
    """Stops when any of several stopping `rules` does."""

    def __init__(self, *rules: StoppingRule) -> None:
        self.rules = rules

    def __call__(self, progress: Progress) -> bool:
        """Return whether to stop, given `progress`."""
        return any(rule(progress) for rule in self.rules)
