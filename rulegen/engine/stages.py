"""The final-solve sequence: run stages in order until the incumbent meets the lower bound."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, NamedTuple

from rulegen.engine.column_generation import Relaxation
from rulegen.engine.limits import Limits
from rulegen.engine.result import Iteration, Result, Stop, is_gap_closed

FINALIZER_STAGE = "finalizer"


class Stage(NamedTuple):
    """One step of a solve, which updates its `SolveState`.

    Attributes
    ----------
    name
        The key in `Result.seconds` for the time that no master or pricer accounts for.
    generates_columns
        Such a stage is skipped once a callback or a solver's own limit has ended generation.
    """

    name: str
    run: Callable[[], None]
    generates_columns: bool = True


@dataclass(kw_only=True)
class SolveState:
    """The bounds and the record of one solve.

    Attributes
    ----------
    objective, lower_bound
        The incumbent's cost, and the best valid bound.
    relaxation, stop, reason
        The value of the root's master, and why its column generation ended.
    component_seconds
        The time of each pricer or other component, outside `iterations`.
    """

    objective: float = math.inf
    lower_bound: float = -math.inf
    cost_unit: float = 1.0
    node_count: int = 1
    relaxation: float = math.inf
    stop: Stop = Stop.CONVERGED
    reason: str = ""
    iterations: list[Iteration] = field(default_factory=list)
    component_seconds: Counter[str] = field(default_factory=Counter)

    @property
    def is_gap_closed(self) -> bool:
        """Whether the incumbent is proved optimal."""
        return is_gap_closed(self.objective / self.cost_unit, self.lower_bound / self.cost_unit)

    def raise_bound(self, bound: float) -> None:
        """Raise `lower_bound` to the valid `bound`, if that is higher."""
        self.lower_bound = max(self.lower_bound, float(bound))

    def record_root(self, relaxation: Relaxation[Any]) -> None:
        """Record how column generation at the root ended."""
        self.relaxation = min(self.relaxation, relaxation.objective)
        self.stop, self.reason = relaxation.stop, relaxation.reason


def run_stages(state: SolveState, stages: Iterable[Stage], limits: Limits) -> Result:
    """Run `stages` until the gap of `state` is closed, and summarise the solve."""
    seconds: Counter[str] = Counter()
    for stage in stages:
        if state.is_gap_closed:
            break
        if stage.generates_columns and state.stop in (Stop.CALLBACK, Stop.SOLVER_LIMIT):
            continue
        started = perf_counter() - state.component_seconds.total()
        first_iteration = len(state.iterations)
        stage.run()
        iteration_seconds = (sum(i.seconds.values()) for i in state.iterations[first_iteration:])
        elapsed = perf_counter() - state.component_seconds.total() - started
        seconds.update({stage.name: max(0.0, elapsed - sum(iteration_seconds))})
    timed_out = limits.expired and not state.is_gap_closed
    return Result(
        objective=state.objective,
        lower_bound=state.lower_bound,
        relaxation=state.relaxation,
        stop=Stop.TIME_LIMIT if timed_out else state.stop,
        iterations=tuple(state.iterations),
        finalizer_seconds=seconds.pop(FINALIZER_STAGE, 0.0),
        cost_unit=state.cost_unit,
        reason=state.reason,
        node_count=state.node_count,
        later_seconds=dict(seconds + state.component_seconds),
    )
