"""The result of a solve: its objective, its lower bound and its iterations."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

_ABSOLUTE_GAP, _RELATIVE_GAP = 1e-6, 1e-9  # within which a bound proves a solution optimal
_MIN_OBJECTIVE = 1e-9  # in the unit of cost; keeps the gap of a zero objective finite


def is_gap_closed(objective: float, bound: float) -> bool:
    """Check whether `bound` proves `objective` optimal, within solver tolerances."""
    tolerance = _ABSOLUTE_GAP + _RELATIVE_GAP * abs(objective)
    return math.isfinite(objective) and objective - bound <= tolerance


def compute_gap(objective: float, bound: float, cost_unit: float) -> float:
    """Return `objective` minus `bound`, as a fraction of `objective`; 0 if they meet."""
    if is_gap_closed(objective / cost_unit, bound / cost_unit):
        return 0.0
    if math.isinf(objective):
        return math.inf
    return (objective - bound) / max(abs(objective), _MIN_OBJECTIVE * cost_unit)


class Stop(StrEnum):
    """Why column generation ended."""

    CONVERGED = "converged"  # the bound met the master's objective
    STALLED = "stalled"  # nothing found, nothing proved
    ITERATION_LIMIT = "iteration limit"
    NODE_LIMIT = "node limit"
    GAP_LIMIT = "gap limit"
    TIME_LIMIT = "time limit"
    SOLVER_LIMIT = "solver limit"  # one of the master's own options
    CALLBACK = "callback"
    INFEASIBLE = "infeasible"  # no columns satisfy the rows, or no integer solution exists


@dataclass(frozen=True)
class Iteration:
    """One master solve and the pricing that followed it.

    Attributes
    ----------
    objective, bound
        The restricted master's value, and the best global lower bound so far.
    columns
        Columns found, by pricer.
    seconds
        Time by stage: ``"master"`` and each pricer that ran.
    number
        Its index in the run, from 1.
    label
        In a fit with a run for each class, that class.
    node, depth, incumbent
        In `solve_by_columns`: the node's number from 1, its depth, and the best solution's cost.
    """

    objective: float
    bound: float
    columns: Mapping[str, int]
    seconds: Mapping[str, float]
    number: int = 1
    label: Any = None
    node: int = 1
    depth: int = 0
    incumbent: float = math.inf


@dataclass(frozen=True)
class Result:
    """An integer solution's objective, a valid lower bound, and the record of the run.

    Attributes
    ----------
    relaxation
        The last value of the restricted master: the LP optimum if the run converged.
    cost_unit
        A typical cost, against which a difference counts as a rounding error.
    reason
        A backend's or a column source's reason for stopping.
    later_seconds
        The time outside the iterations and the finalizer, by pricer or stage.
    node_count
        The number of branch-and-bound nodes that were solved, the root included.
    """

    objective: float
    lower_bound: float
    relaxation: float
    stop: Stop
    iterations: tuple[Iteration, ...]
    finalizer_seconds: float
    cost_unit: float = 1.0
    reason: str = ""
    later_seconds: Mapping[str, float] = field(default_factory=dict)
    node_count: int = 1

    def scaled(self, unit: float) -> Result:
        """Return the result with every cost multiplied by `unit`."""
        if unit == 1:
            return self
        iterations = (
            replace(iteration, objective=unit * iteration.objective, bound=unit * iteration.bound)
            for iteration in self.iterations
        )
        return replace(
            self,
            objective=unit * self.objective,
            lower_bound=unit * self.lower_bound,
            relaxation=unit * self.relaxation,
            iterations=tuple(iterations),
            cost_unit=unit * self.cost_unit,
        )

    @property
    def optimal(self) -> bool:
        """Whether the lower bound meets the objective. A solver's status does not count."""
        return is_gap_closed(self.objective / self.cost_unit, self.lower_bound / self.cost_unit)

    @property
    def gap(self) -> float:
        """The objective minus the lower bound, as a fraction of the objective."""
        return compute_gap(self.objective, self.lower_bound, self.cost_unit)

    @property
    def columns(self) -> dict[str, int]:
        """Columns found over all iterations, by pricer."""
        total: Counter[str] = Counter()
        for iteration in self.iterations:
            total.update(iteration.columns)
        return dict(total)

    @property
    def seconds(self) -> dict[str, float]:
        """The time of the whole run, by stage. No interval counts twice."""
        total: Counter[str] = Counter()
        for iteration in self.iterations:
            total.update(iteration.seconds)
        total.update(self.later_seconds)
        return {**total, "finalizer": self.finalizer_seconds}


def sum_histories(results: Iterable[Result]) -> tuple[tuple[float, float], ...]:
    """Sum the objective and bound of `results` by iteration. A finished run repeats its last."""
    runs = [result.iterations for result in results if result.iterations]
    history = []
    for index in range(max(map(len, runs), default=0)):
        latest = [run[min(index, len(run) - 1)] for run in runs]
        objective = sum(iteration.objective for iteration in latest)
        bound = sum(iteration.bound for iteration in latest)
        history.append((objective, bound))
    return tuple(history)
