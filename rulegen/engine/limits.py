"""Limits on the time and the work of a solve."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

from rulegen.engine.clock import clock
from rulegen.errors import TimeLimitError

_CLOCK_SLACK = 0.05  # seconds by which solvers stop short of their limit
# A fit ends within 1 s or 20% of `time_limit`, whichever is larger. Half of that is the grace
# period, and the other half is for steps that cannot be interrupted.
_MIN_GRACE_SECONDS, _GRACE_FRACTION = 0.5, 0.1


@dataclass
class Cancellation:
    """Set once to stop every thread that shares it. Unlike an Event, it can be pickled."""

    requested: bool = False


@dataclass(frozen=True)
class Limits:
    """Limits on one call to a backend.

    Attributes
    ----------
    deadline
        The time at which to stop. Create it with `after`, and read it through `seconds_left`.
    nodes
        The maximum number of search nodes, or None. Counted work keeps results reproducible.
    threads
        Cores that are free for this call. A backend may use them if its result stays the same.
    last_moment
        The end of the grace period, at which the fit abandons any remaining work.
    work
        The maximum deterministic work for one call, or None. A unit takes about one CPU second.
    """

    deadline: float = math.inf
    nodes: int | None = None
    cancellation: Cancellation = field(default_factory=Cancellation)
    threads: int = 1
    last_moment: float = math.inf
    work: float | None = None

    @classmethod
    def after(cls, seconds: float | None, nodes: int | None = None) -> Self:
        """Create limits that expire `seconds` from now, or never. Compile time does not count.

        Parameters
        ----------
        seconds
            None for no deadline.
        nodes
            The maximum number of search nodes for each call; None for any number.
        """
        if seconds is None:
            return cls(nodes=nodes)
        deadline = clock.now() + seconds
        grace_seconds = max(_MIN_GRACE_SECONDS, _GRACE_FRACTION * seconds)
        return cls(deadline, nodes, last_moment=deadline + grace_seconds)

    @property
    def seconds_left(self) -> float:
        """The remaining time, which is never negative, and infinite without a deadline."""
        if self.cancellation.requested:
            return 0.0
        return math.inf if self.deadline == math.inf else max(0.0, self.deadline - clock.now())

    @property
    def expired(self) -> bool:
        """Whether the deadline has passed, or the user has pressed Ctrl-C."""
        return self.seconds_left == 0

    @property
    def is_nearly_spent(self) -> bool:
        """Whether a solver that stopped at a limit may have stopped at this one."""
        return self.seconds_left < _CLOCK_SLACK

    @property
    def overtime(self) -> Limits:
        """The grace period, for work that every model needs, such as fitting its weights."""
        return Limits(
            deadline=self.last_moment,
            cancellation=self.cancellation,
            threads=self.threads,
            last_moment=self.last_moment,
        )

    def share(self, fraction: float) -> Self:
        """Return the same limits with only `fraction` of the remaining time."""
        if fraction >= 1 or self.deadline == math.inf:
            return self
        return replace(self, deadline=clock.now() + fraction * self.seconds_left)

    def check(self, task: str) -> None:
        """Raise `TimeLimitError`, which names `task`, if the grace period has expired."""
        if self.overtime.expired:
            raise TimeLimitError(f"the time limit ran out while {task}; increase time_limit")
