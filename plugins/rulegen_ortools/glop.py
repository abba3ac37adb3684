"""GLOP's simplex method as a warm-started master."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from google.protobuf import text_format
from ortools.glop.parameters_pb2 import GlopParameters
from ortools.linear_solver import linear_solver_pb2
from ortools.linear_solver.python.pywraplp import Solver
lazy from scipy import sparse

from rulegen.plugin import (
    BackendError,
    Columns,
    Ending,
    Floats,
    Indices,
    InputError,
    Limits,
    Program,
    Solution,
    SolverAdapter,
    Status,
    run_interruptibly,
)

# Every result status of the linear solver. GLOP does not report which limit it reached.
ENDINGS = {
    Solver.OPTIMAL: Ending(Status.OPTIMAL),
    Solver.INFEASIBLE: Ending(Status.INFEASIBLE),
    Solver.FEASIBLE: Ending(Status.LIMIT, "a limit on its time, iterations or objective"),
    Solver.NOT_SOLVED: Ending(Status.LIMIT, "a limit on its time, iterations or objective"),
    Solver.UNBOUNDED: Ending(None, "the program is unbounded"),
    Solver.ABNORMAL: Ending(None, "numerical difficulties"),
    Solver.MODEL_INVALID: Ending(None, "the program is not valid"),
}

# Smaller programs solve within milliseconds, and a thread would cost more than the solve.
_MAX_INLINE_NONZEROS = 50_000
_MAX_REMOVED_FRACTION = 0.3  # of the model's variables or constraints, before it is rebuilt


class _Slots:
    """The variables or the constraints of a model. The solver's API cannot delete either.

    Attributes
    ----------
    handles, model_indices, is_crossed
        For each one not removed: its solver object, its index in the model, and whether its bounds
        cross. GLOP reports crossed bounds as an invalid model instead of an infeasible one.
    """

    def __init__(self) -> None:
        self.handles: list[Any] = []
        self.model_indices, self.is_crossed = np.zeros(0, np.int64), np.zeros(0, np.bool_)
        self._model_count = 0

    @property
    def is_fragmented(self) -> bool:
        """Whether the fraction of removed slots exceeds `_MAX_REMOVED_FRACTION`."""
        return len(self.handles) < (1 - _MAX_REMOVED_FRACTION) * self._model_count

    def append_handles(self, handles: list[Any], lower: Floats, upper: Floats) -> None:
        """Append the model's newest `handles`, and set their bounds to `lower` and `upper`."""
        offsets = np.arange(len(handles))
        self.model_indices = np.concatenate([self.model_indices, self._model_count + offsets])
        self.is_crossed = np.concatenate([self.is_crossed, lower > upper])
        self.handles += handles
        self._model_count += len(handles)
        self.set_bounds(len(self.handles) - len(handles) + offsets, lower, upper)

    def set_bounds(self, indices: Indices, lower: Floats, upper: Floats) -> None:
        """Set the bounds at `indices` to `lower` and `upper`."""
        self.is_crossed[indices] = lower > upper
        for index, *bounds in zip(indices.tolist(), lower.tolist(), upper.tolist(), strict=True):
            self.handles[index].SetBounds(*bounds)

    def remove_handles(self, indices: Indices, lower: float, upper: float) -> None:
        """Remove the handles at `indices`, disabling them by the bounds `lower` and `upper`."""
        for index in reversed(indices.tolist()):
            self.handles.pop(index).SetBounds(lower, upper)
        self.model_indices = np.delete(self.model_indices, indices)
        self.is_crossed = np.delete(self.is_crossed, indices)


class GlopMaster(SolverAdapter):
    """A master that uses GLOP, which is sequential, so `threads` has no effect."""

    def check(self) -> None:
        """Validate the options by serialising them."""
        self._serialize_parameters()

    def _serialize_parameters(self, **defaults: Any) -> str:
        # Presolve would discard the warm start.
        parameters = {"use_preprocessing": False, "random_seed": self.seed} | defaults | self.native
        try:
            return text_format.MessageToString(GlopParameters(**parameters))
        except (TypeError, ValueError) as error:
            raise InputError(f"GLOP does not accept the options {self.native}: {error}") from None

    def load(self, program: Program) -> None:
        """Replace the model with the LP relaxation of `program`."""
        model, columns = linear_solver_pb2.MPModelProto(), program.columns
        # The loader rejects crossed bounds and drops free rows, so bounds are set after it.
        for cost in columns.costs.tolist():
            model.variable.add(objective_coefficient=cost)
        for _, variables, values, _ in program.rows():
            model.constraint.add(lower_bound=0, var_index=variables, coefficient=values)
        self._solver = solver = Solver.CreateSolver("GLOP")
        if load_error := solver.LoadModelFromProto(model):
            raise BackendError(f"GLOP could not load the program: {load_error}")
        if self.verbose:
            solver.EnableOutput()
        self._variables, self._constraints = _Slots(), _Slots()
        self._variables.append_handles(list(solver.variables()), columns.lower, columns.upper)
        self._constraints.append_handles(
            list(solver.constraints()), program.row_lower, program.row_upper
        )
        self._nonzero_count = len(columns.values)
        self._parameters = self._primal_parameters = self._serialize_parameters()
        self._dual_parameters = self._serialize_parameters(use_dual_simplex=True)

    def add(self, columns: Columns) -> None:
        """Append `columns` to the model."""
        variables = [self._solver.NumVar(0, 0, "") for _ in range(len(columns))]
        self._variables.append_handles(variables, columns.lower, columns.upper)
        self._set_objective_coefficients(variables, columns.costs)
        constraints = self._constraints.handles
        entries = list(zip(columns.rows.tolist(), columns.values.tolist(), strict=True))
        for variable, (start, end) in zip(
            variables, pairwise(columns.starts.tolist()), strict=True
        ):
            for row, value in entries[start:end]:
                constraints[row].SetCoefficient(variable, value)
        self._nonzero_count += len(entries)

    def set_bounds(self, indices: Indices, lower: Floats, upper: Floats) -> None:
        """Set the bounds of the variables at `indices` to `lower` and `upper`."""
        self._variables.set_bounds(indices, lower, upper)
        self._parameters = self._dual_parameters

    def set_costs(self, indices: Indices, costs: Floats) -> None:
        """Set the costs of the variables at `indices` to `costs`."""
        variables = [self._variables.handles[index] for index in indices.tolist()]
        self._set_objective_coefficients(variables, costs)

    def remove_columns(self, indices: Indices) -> None:
        """Remove the variables at `indices`."""
        self._variables.remove_handles(indices, 0, 0)

    def add_rows(self, matrix: Floats, lower: Floats, upper: Floats) -> None:
        """Append the rows of the dense `matrix`, with the bounds `lower` and `upper`."""
        constraints = [self._solver.Constraint() for _ in matrix]
        self._constraints.append_handles(constraints, lower, upper)
        for constraint, row in zip(constraints, matrix, strict=True):
            indices = row.nonzero()[0]
            for index, value in zip(indices.tolist(), row[indices].tolist(), strict=True):
                constraint.SetCoefficient(self._variables.handles[index], value)
            self._nonzero_count += len(indices)
        self._parameters = self._dual_parameters

    def remove_rows(self, indices: Indices) -> None:
        """Remove the rows at `indices`."""
        self._constraints.remove_handles(indices, -math.inf, math.inf)

    def _set_objective_coefficients(self, variables: list[Any], costs: Floats) -> None:
        objective = self._solver.Objective()
        for variable, cost in zip(variables, costs.tolist(), strict=True):
            objective.SetCoefficient(variable, cost)

    def _export_program(self) -> Program:
        """Return the LP without its removed variables and rows."""
        model = linear_solver_pb2.MPModelProto()
        self._solver.ExportModelToProto(model)
        rows = [model.constraint[index] for index in self._constraints.model_indices.tolist()]
        matrix = sparse.csr_array(
            (
                [value for row in rows for value in row.coefficient],
                [index for row in rows for index in row.var_index],
                np.cumsum([0, *(len(row.var_index) for row in rows)]),
            ),
            shape=(len(rows), len(model.variable)),
        )
        columns = Columns.of(
            [variable.objective_coefficient for variable in model.variable],
            matrix,
            [variable.lower_bound for variable in model.variable],
            [variable.upper_bound for variable in model.variable],
        )
        return Program(
            columns.take(self._variables.model_indices),
            np.array([row.lower_bound for row in rows]),
            np.array([row.upper_bound for row in rows]),
        )

    def solve(self, limits: Limits) -> Solution:
        """Solve the LP within `limits`."""
        if self._variables.is_crossed.any() or self._constraints.is_crossed.any():
            return ENDINGS[Solver.INFEASIBLE].without_solution()
        if self._variables.is_fragmented or self._constraints.is_fragmented:
            self.load(self._export_program())
        if not min(limits.seconds_left, self.native.get("max_time_in_seconds", math.inf)):
            return Solution(Status.LIMIT, reason="its time limit")
        status_code = self._run_simplex(limits)
        if status_code == Solver.ABNORMAL:  # GLOP can fail on the basis of a modified LP
            self.load(self._export_program())
            status_code = self._run_simplex(limits)
        ending = ENDINGS.get(status_code, Ending(None, f"the status code {status_code}")).checked(
            "GLOP"
        )
        if ending.status is not Status.OPTIMAL:
            return ending.without_solution()
        solver_solution = linear_solver_pb2.MPSolutionResponse()
        self._solver.FillSolutionResponseProto(solver_solution)
        values = np.array(solver_solution.variable_value)[self._variables.model_indices]
        duals = np.array(solver_solution.dual_value)[self._constraints.model_indices]
        objective = solver_solution.objective_value
        return Solution(Status.OPTIMAL, objective, values, duals, bound=objective)

    def _run_simplex(self, limits: Limits) -> Solver.ResultStatus:
        solver = self._solver
        seconds = min(limits.seconds_left, self.native.get("max_time_in_seconds", math.inf))
        # A limit of 0 means none.
        solver.SetTimeLimit(0 if seconds == math.inf else max(1, math.ceil(1000 * seconds)))
        solver.SetSolverSpecificParametersAsString(self._parameters)
        self._parameters = self._primal_parameters
        if self._nonzero_count <= _MAX_INLINE_NONZEROS:
            status_code = solver.Solve()
        else:
            status_code = run_interruptibly(solver.Solve, solver.InterruptSolve, limits)
        is_interrupted = status_code == Solver.ABNORMAL and limits.expired
        return Solver.NOT_SOLVED if is_interrupted else status_code
