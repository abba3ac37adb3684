"""The recorded problem of each backend role, and the verification of a backend's result."""

import copy
import math
from dataclasses import dataclass, replace
from functools import cached_property
from time import perf_counter, process_time
from typing import Any, Protocol, Self

import numpy as np

from rulegen.bench.master_steps import MasterStep, ProgramTracker
from rulegen.common.bitsets import Floats
from rulegen.engine.certificate import DEFAULT_TOLERANCE, find_certificate_error
from rulegen.engine.clock import clock
from rulegen.engine.limits import Limits
from rulegen.engine.program import Program
from rulegen.engine.reloading import ReloadingMaster
from rulegen.engine.roles import IncrementalMaster
from rulegen.engine.solution import Status
from rulegen.errors import BackendError
from rulegen.pricing.problem import SearchProblem
from rulegen.pricing.verify import is_bound_violated, verify_result

History = tuple[tuple[float, float], ...]  # objective and lower bound by iteration


@dataclass(frozen=True)
class Origin:
    """The source of a case.

    Attributes
    ----------
    data_set, label
        The data set's name and the class label. Empty if unknown.
    iteration
        The column generation iteration. None for a search outside that loop.
    seed
        The seed of the row sample, if any.
    """

    data_set: str = ""
    label: str = ""
    iteration: int | None = None
    seed: int | None = None


class Stopwatch:
    """A context manager that accumulates wall time and CPU time over its blocks."""

    seconds = cpu_seconds = 0.0

    def __enter__(self) -> Self:
        self._start_times = perf_counter(), process_time()
        return self

    def __exit__(self, *_: object) -> None:
        self.seconds += perf_counter() - self._start_times[0]
        self.cpu_seconds += process_time() - self._start_times[1]


@dataclass(frozen=True)
class Measurement:
    """One timed call. `value` is recomputed from the solution; `bound` is as reported."""

    value: float
    bound: float
    seconds: float
    cpu_seconds: float
    build_seconds: float = 0.0
    history: History = ()


class Case(Protocol):
    """A recorded problem on which backends of one role can be timed."""

    @property
    def size(self) -> int:
        """The role-specific size by which cases are sorted and plotted."""

    @property
    def origin(self) -> Origin:
        """The data set, class and iteration that produced the case."""

    @property
    def instance(self) -> Any:
        """The underlying `SearchProblem`, `Program` or duals."""

    @property
    def known(self) -> float:
        """The objective of a feasible solution, which no valid lower bound exceeds."""

    def run_backend(self, backend: Any, limits: Limits) -> Measurement:
        """Time `backend` under `limits`. Raise `BackendError` if its result fails verification."""


@dataclass(frozen=True, eq=False)
class SearchCase:
    """A pricing problem for a pricer."""

    problem: SearchProblem
    known: float = math.inf
    origin: Origin = Origin()

    @property
    def instance(self) -> SearchProblem:
        """The pricing problem."""
        return self.problem

    @property
    def size(self) -> int:
        """The row count times the allowed literal count."""
        return self.problem.literals.n_rows * len(self.problem.allowed)

    def run_backend(self, backend: Any, limits: Limits) -> Measurement:
        """Time the pricer `backend`. Both its value and its bound are capped at the cutoff."""
        with Stopwatch() as stopwatch:
            result = backend.search(self.problem, limits)
        verified = verify_result(self.problem, result, "under test")
        value = verified.values[0] if verified.conjunctions else self.problem.cutoff
        return Measurement(
            value=float(value),
            bound=float(min(result.bound, self.problem.cutoff)),
            seconds=stopwatch.seconds,
            cpu_seconds=stopwatch.cpu_seconds,
            build_seconds=result.build_seconds,
        )


@dataclass(frozen=True, eq=False)
class MasterCase:
    """The calls to one master, from its first `load` to its last solve."""

    steps: tuple[MasterStep, ...]
    known: float = math.inf
    origin: Origin = Origin()
    tolerance: float = DEFAULT_TOLERANCE

    @property
    def instance(self) -> Program:
        """The LP relaxation after the last step."""
        tracker = ProgramTracker()
        for step in self.steps:
            tracker.apply_step(step)
        program = tracker.get_program()
        continuous = replace(program.columns, integer=np.zeros_like(program.columns.integer))
        return replace(program, columns=continuous)

    @cached_property
    def size(self) -> int:
        """The nonzero count of the final LP."""
        return len(self.instance.columns.values)

    def run_backend(self, backend: Any, limits: Limits) -> Measurement:
        """Time the master `backend` over all steps, verifying each primal and dual solution.

        The measurement's value is the optimum of the final LP.
        """
        master, stopwatch, build_stopwatch = copy.deepcopy(backend), Stopwatch(), Stopwatch()
        has_modifications = any(step.modification for step in self.steps)
        if has_modifications and not isinstance(master, IncrementalMaster):
            master = ReloadingMaster(master)
        tracker, value, time_limit = ProgramTracker(), math.inf, limits.seconds_left
        for step_index, step in enumerate(self.steps):
            tracker.apply_step(step)
            with stopwatch, build_stopwatch:
                step.update_master(master)
            if not step.has_solve:
                continue
            # Verification does not count against the master's time limit.
            limits = replace(limits, deadline=clock.now() + time_limit - stopwatch.seconds)
            with stopwatch:
                solution = master.solve(limits)
            if solution.status is Status.LIMIT:
                return Measurement(math.inf, -math.inf, stopwatch.seconds, stopwatch.cpu_seconds)
            if violation := find_certificate_error(tracker.get_program(), solution, self.tolerance):
                raise BackendError(f"step {step_index}: {violation}")
            value = solution.objective
        return Measurement(
            value=value,
            bound=value,
            seconds=stopwatch.seconds,
            cpu_seconds=stopwatch.cpu_seconds,
            build_seconds=build_stopwatch.seconds,
        )


@dataclass(frozen=True, eq=False)
class IntegerCase:
    """An integer program for a finalizer, with its warm start."""

    program: Program
    start: Floats | None
    known: float = math.inf
    origin: Origin = Origin()

    @property
    def instance(self) -> Program:
        """The integer program."""
        return self.program

    @property
    def size(self) -> int:
        """The nonzero count of the program."""
        return len(self.program.columns.values)

    def run_backend(self, backend: Any, limits: Limits) -> Measurement:
        """Time the finalizer `backend`, and verify its solution's feasibility and objective."""
        with Stopwatch() as stopwatch:
            solution = backend.solve(self.program, limits, self.start)
        value = compute_feasible_objective(self.program, solution.values)
        if solution.values is not None and value == math.inf:
            raise BackendError(
                f"finalizer returned an infeasible solution with objective {solution.objective:g}"
            )
        if is_bound_violated(value, solution.objective) or is_bound_violated(
            solution.objective, value
        ):
            raise BackendError(
                f"finalizer reported objective {solution.objective:g}, "
                f"but its solution has objective {value:g}"
            )
        bound = solution.bound if solution.status is Status.LIMIT else max(solution.bound, value)
        return Measurement(
            value=value,
            bound=bound,
            seconds=stopwatch.seconds,
            cpu_seconds=stopwatch.cpu_seconds,
            build_seconds=solution.build_seconds,
        )


def compute_feasible_objective(program: Program, values: Floats | None) -> float:
    """Return the objective of `values` in `program`, or infinity if None or infeasible."""
    if values is None or not program.is_feasible(values):
        return math.inf
    return float(program.columns.costs @ values)
