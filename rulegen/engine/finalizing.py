"""Call a finalizer, and verify its solution."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from rulegen.common.bitsets import Floats
from rulegen.engine.interrupt import Abandoned
from rulegen.engine.limits import Limits
from rulegen.engine.program import Program
from rulegen.engine.roles import Finalizer
from rulegen.engine.solution import Solution, Status
from rulegen.errors import BackendError

# Of the remaining time; the rest is reserved for the finalizer.
GENERATION_TIME_FRACTION = 0.8
_BOUND_TOLERANCE = 1e-4  # solvers' usual relative gap


def finalize(
    finalizer: Finalizer, program: Program, limits: Limits, start: Floats | None
) -> Solution:
    """Run `finalizer`. Return the better of its verified solution and the feasible `start`."""
    solution = Solution(Status.LIMIT)
    if not limits.expired:
        with suppress(Abandoned):
            solution = finalizer.solve(program, limits, start)
    name = type(getattr(finalizer, "__wrapped__", finalizer)).__name__
    if solution.values is not None and not program.is_feasible(solution.values):
        raise BackendError(f"finalizer {name} returned an infeasible solution: {solution.values}")
    points: list[Any] = [point for point in (start, solution.values) if point is not None]
    best = min(points, key=program.cost_of, default=None)
    objective = math.inf if best is None else program.cost_of(best)
    if solution.bound > objective + _BOUND_TOLERANCE * max(1.0, abs(objective)):
        raise BackendError(
            f"finalizer {name} returned lower bound {solution.bound:g}, which exceeds the "
            f"objective {objective:g} of a feasible solution"
        )
    return replace(solution, objective=objective, values=best, others=())


@dataclass(frozen=True)
class FinalizerChain:
    """A sequence of finalizers. Each runs only if the earlier ones stopped at a limit."""

    finalizers: tuple[Finalizer, ...]

    def solve(self, program: Program, limits: Limits, start: Floats | None = None) -> Solution:
        """Return the best point and bound of all finalizers. Each starts from the incumbent."""
        if start is not None and not program.is_feasible(start):
            start = None
        bound, work = -math.inf, 0.0
        for finalizer in self.finalizers:
            solution = finalize(finalizer, program, limits, start)
            start, bound, work = solution.values, max(bound, solution.bound), work + solution.work
            if solution.status is not Status.LIMIT:
                break
        return replace(solution, bound=bound, work=work)
