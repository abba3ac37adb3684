"""CP-SAT as a finalizer and as a pricer."""

import math
from dataclasses import replace
from time import perf_counter

import numpy as np
from ortools.sat.python import cp_model

from rulegen.plugin import (
    BackendError,
    Ending,
    Floats,
    InputError,
    Limits,
    MipAdapter,
    Program,
    Solution,
    Status,
    mip_pricer,
    run_interruptibly,
)
from rulegen_ortools.domains import compute_finite_bounds

# Every member of CpSolverStatus. CP-SAT does not report which limit it reached.
ENDINGS = {
    cp_model.OPTIMAL: Ending(Status.OPTIMAL),
    cp_model.INFEASIBLE: Ending(Status.INFEASIBLE),
    cp_model.FEASIBLE: Ending(Status.LIMIT, "a limit on its time, conflicts, memory or solutions"),
    cp_model.UNKNOWN: Ending(Status.LIMIT, "a limit on its time, conflicts or memory"),
    cp_model.MODEL_INVALID: Ending(None, "the program is not valid"),
}
_DEFAULTS = {
    "absolute_gap_limit": 0.0,
    "catch_sigint_signal": False,  # its handler outlives the solve, and aborts off the main thread
    "linearization_level": 2,  # covering programs need the LP bound
}
# CP-SAT has no infinity, and checks that no sum can overflow 64 bits.
_MAX_SUM = 2**62 - 1
_SCALED_SUM, _ROUNDING_TOLERANCE, _SCALE_MARGIN = 2.0**58, 1e-7, 100
_CONFLICTS_PER_NODE = 20  # a limit on nodes becomes one on conflicts
_WORK_PER_DETERMINISTIC_SECOND = 2.8


class CpSatFinalizer(MipAdapter):
    """A finalizer for programs whose variables are all integer."""

    def check(self) -> None:
        """Validate the options by creating a solver."""
        self._create_solver()

    def _create_solver(self) -> cp_model.CpSolver:
        solver = cp_model.CpSolver()
        common_options = {
            "num_workers": self.threads,
            "random_seed": self.seed,
            "log_search_progress": bool(self.verbose),
        }
        for name, value in (_DEFAULTS | common_options | self.native).items():
            text = str(value).lower() if isinstance(value, bool) else value
            is_known = hasattr(solver.parameters, name)
            if not is_known or not solver.parameters.merge_text_format(f"{name}: {text}"):
                raise InputError(f"CP-SAT does not accept the option {name}={value!r}")
        return solver

    def run_solver(self, program: Program, limits: Limits, start: Floats | None) -> Solution:
        """Solve `program` with CP-SAT within `limits`, using `start` as a hint."""
        start_time = perf_counter()
        model = _build_model(program, limits, start)
        if model is None:
            return Solution(Status.LIMIT)
        solver, recorder = self._create_solver(), _SolutionRecorder()
        parameters = solver.parameters
        parameters.max_time_in_seconds = min(limits.seconds_left, parameters.max_time_in_seconds)
        if limits.nodes is not None and "max_number_of_conflicts" not in self.native:
            parameters.max_number_of_conflicts = _CONFLICTS_PER_NODE * limits.nodes
        max_work = math.inf if limits.work is None else limits.work
        parameters.max_deterministic_time = min(
            max_work / _WORK_PER_DETERMINISTIC_SECOND, parameters.max_deterministic_time
        )

        build_seconds = perf_counter() - start_time
        status_code = run_interruptibly(
            lambda: solver.solve(model, recorder), solver.stop_search, limits
        )
        ending = ENDINGS[status_code]
        if ending.status is None:
            raise BackendError(f"CP-SAT rejected the program: {solver.solution_info()}")
        work = _WORK_PER_DETERMINISTIC_SECOND * solver.deterministic_time
        if ending.status is Status.LIMIT and work >= max_work:
            ending = Ending(Status.LIMIT, "its work limit")
        if status_code not in (
            cp_model.OPTIMAL,
            cp_model.FEASIBLE,
        ):  # values and bound are then undefined
            return replace(ending.without_solution(build_seconds=build_seconds), work=work)
        values = np.array(solver.response_proto.solution, np.float64)
        bound = solver.best_objective_bound
        has_gap = parameters.absolute_gap_limit or parameters.relative_gap_limit
        if status_code == cp_model.OPTIMAL and not has_gap:
            bound = program.cost_of(values)  # when presolve fixes every variable, it leaves zero
        solution = ending.with_points(program, [values, *recorder.points], bound, build_seconds)
        return replace(solution, work=work)


class _SolutionRecorder(cp_model.CpSolverSolutionCallback):
    def __init__(self) -> None:
        super().__init__()
        self.points: list[Floats] = []

    def on_solution_callback(self) -> None:
        self.points.append(np.array(self.response_proto.solution, np.float64))


def _build_model(program: Program, limits: Limits, start: Floats | None) -> cp_model.CpModel | None:
    """Build the CP-SAT model of `program`, or return None if `limits` expire first."""
    columns = program.columns
    if not columns.integer.all():
        raise BackendError(
            "CP-SAT requires integer variables, "
            f"got {np.count_nonzero(~columns.integer)} continuous; use 'highs'"
        )
    lower_bounds, upper_bounds = compute_finite_bounds(program)
    magnitudes = np.maximum(np.abs(lower_bounds), np.abs(upper_bounds))
    model = cp_model.CpModel()
    proto = model.proto
    for lower, upper in zip(lower_bounds.tolist(), upper_bounds.tolist(), strict=True):
        proto.variables.add().domain.extend(_build_domain(lower, upper))
    for lower, variables, values, upper in program.rows():
        if limits.expired:
            return None
        if any(value % 1 for value in values):
            lower, values, upper = _scale_to_integers(lower, values, upper, magnitudes[variables])
        if math.ceil(max(lower, -_MAX_SUM)) > upper:  # no integer lies between the bounds
            lower, variables, values, upper = 1, [], [], 1  # the infeasible row 0 = 1
        row = proto.constraints.add().linear
        row.vars.extend(variables)
        row.coeffs.extend(list(map(int, values)))
        row.domain.extend(_build_domain(lower, upper))
    variable_indices = list(range(len(columns)))
    proto.floating_point_objective.vars.extend(variable_indices)
    proto.floating_point_objective.coeffs.extend(columns.costs.tolist())
    if start is not None:
        proto.solution_hint.vars.extend(variable_indices)
        proto.solution_hint.values.extend(start.round().astype(np.int64).tolist())
    return model


def _scale_to_integers(
    lower: float, values: list[float], upper: float, magnitudes: Floats
) -> tuple[float, list[float], float]:
    """Scale and round a row to integers, relaxing its bounds by the maximum rounding error."""
    max_sum = max(float(np.abs(values) @ magnitudes), 1.0)
    # Near the 64-bit limit CP-SAT can call a feasible program infeasible, so scale no more than
    # the precision requires.
    sufficient_scale = _SCALE_MARGIN * (float(magnitudes.sum()) + 2) / _ROUNDING_TOLERANCE
    scale = 2.0 ** math.floor(math.log2(min(sufficient_scale, _SCALED_SUM / max_sum)))
    exact = scale * np.array(values)
    error = float(np.abs(exact - exact.round()) @ magnitudes) + 1
    if error > _ROUNDING_TOLERANCE * scale:
        raise BackendError(
            f"CP-SAT requires integer coefficients, and rounding a row gives an error of "
            f"{error / scale:g}, above the tolerance {_ROUNDING_TOLERANCE:g}; use 'highs'"
        )
    return scale * lower - error, exact.round().tolist(), scale * upper + error


def _build_domain(lower: float, upper: float) -> list[int]:
    return [math.ceil(max(lower, -_MAX_SUM)), math.floor(min(upper, _MAX_SUM))]


create_pricer = mip_pricer(CpSatFinalizer, linearization_level=1)
