"""Base classes of solver adapters, and the translation of solver statuses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from rulegen.common.bitsets import Floats
from rulegen.common.parameter_validation import check_count
from rulegen.engine.limits import Limits
from rulegen.engine.presolve import round_integer_bounds, solve_trivial
from rulegen.engine.program import Program
from rulegen.engine.solution import Solution, Status
from rulegen.errors import BackendError

_PROVED_GAP = 2e-6  # solvers stop within an absolute gap of 1e-6
_SEED_MODULUS = 2_000_000_000  # every bundled solver accepts the seeds below this
_MIN_SOLVE_WORK = 0.002  # creating a solver
_NONZEROS_PER_WORK = 400_000  # model building and presolve
_PIVOT_NONZEROS_PER_WORK = 5e8  # the root LP: pivots times nonzeros


class SolverAdapter:
    """Base of solver adapters. It holds options only, so it can be copied and pickled.

    Parameters
    ----------
    threads
        The solver's own threads. With more than one, ties may break differently between runs.
    seed
        The solver's random seed, taken modulo 2,000,000,000.
    verbose
        Show the solver's log.
    **native
        The solver's own parameters under its own names. They override rulegen's choices.
    """

    def __init__(self, threads: int = 1, seed: int = 0, verbose: bool = False, **native: Any):
        check_count("threads", threads)
        check_count("seed", seed, minimum=0)
        self.threads = threads
        self.seed = seed % _SEED_MODULUS
        self.verbose = verbose
        self.native = native
        self.check()

    def check(self) -> None:
        """Raise an error if the options or the licence are invalid, before the first solve."""

    def close(self) -> None:
        """Release resources such as a licence. A fit calls this when it ends."""

    def __repr__(self) -> str:
        # The values of native options may be secrets.
        native = "".join(f", {name}=..." for name in self.native)
        return f"{type(self).__name__}(threads={self.threads}, seed={self.seed}{native})"


@dataclass(frozen=True)
class Ending:
    """The translation of one native solver status: a row of an adapter's status table.

    Attributes
    ----------
    status
        None for a failure.
    reason
        A description for the user.
    """

    status: Status | None
    reason: str = ""

    def checked(self, solver: str) -> Ending:
        """Return `self`, or for a failure raise a `BackendError` that names `solver`."""
        if self.status is None:
            raise BackendError(f"{solver} failed: {self.reason}")
        return self

    def without_solution(self, bound: float = -math.inf, build_seconds: float = 0.0) -> Solution:
        """Build the result of a solver that has no feasible point: infeasible, or at a limit.

        `bound` and `build_seconds` are as in `Solution`.
        """
        if self.status is Status.INFEASIBLE:
            return Solution(Status.INFEASIBLE, bound=math.inf, build_seconds=build_seconds)
        return Solution(Status.LIMIT, bound=bound, build_seconds=build_seconds, reason=self.reason)

    def with_points(
        self, program: Program, points: Sequence[Floats], bound: float, build_seconds: float
    ) -> Solution:
        """Build the result of a MIP solver that found `points`, which are sorted best first.

        Solvers report "optimal" within their gap tolerance, so the status is derived from `bound`.

        Parameters
        ----------
        program, points
            The program that was solved, and each point's value for every variable.
        bound, build_seconds
            As in `Solution`.

        Returns
        -------
        Solution
            Optimal if `bound` meets the first point's cost. It has no values if that point is
            infeasible.
        """
        if not points or self.status is Status.INFEASIBLE or not program.is_feasible(points[0]):
            return self.without_solution(bound, build_seconds)
        objective = program.cost_of(points[0])
        is_proved = objective - bound <= _PROVED_GAP * max(1.0, abs(objective))
        return Solution(
            Status.OPTIMAL if is_proved else Status.LIMIT,
            objective,
            points[0],
            bound=min(bound, objective),
            others=tuple(points[1:]),
            build_seconds=build_seconds,
            reason="" if is_proved else self.reason or "its gap limit",
        )


WORK_LIMIT = Ending(Status.LIMIT, "its work limit")


class MipAdapter(SolverAdapter):
    """Base of MIP solver adapters. A subclass implements `run_solver`.

    It settles programs that solvers disagree on, and charges model building, presolve and the
    root LP to `Limits.work`, since solvers cannot stop those deterministically.
    """

    def solve(self, program: Program, limits: Limits, start: Floats | None = None) -> Solution:
        """Solve `program` as a `Finalizer`, unless its setup alone would exceed `limits.work`."""
        program = round_integer_bounds(program)
        if (solution := solve_trivial(program)) is not None:
            return solution
        nonzero_count = len(program.columns.values) + len(program.columns) + program.n_rows
        setup_work = _MIN_SOLVE_WORK + nonzero_count / _NONZEROS_PER_WORK
        if limits.work is not None:
            pivot_count = min(program.n_rows, len(program.columns))
            if setup_work + pivot_count * nonzero_count / _PIVOT_NONZEROS_PER_WORK > limits.work:
                return WORK_LIMIT.without_solution()
            limits = replace(limits, work=limits.work - setup_work)
        solution = self.run_solver(program, limits, start)
        return replace(solution, work=setup_work + solution.work)

    def run_solver(self, program: Program, limits: Limits, start: Floats | None) -> Solution:
        """Solve `program`, which has columns and no crossed bounds, within `limits`.

        `start` is as in `Finalizer.solve`. `limits.work` and the returned work exclude the setup.
        """
        raise NotImplementedError
