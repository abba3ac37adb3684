"""One Gurobi model, in an environment that no other thread uses."""

import weakref
from itertools import compress
from typing import Any

import gurobipy
import numpy as np
from gurobipy import GRB
from scipy import sparse

from rulegen.plugin import (
    BackendError,
    Columns,
    Ending,
    Floats,
    Indices,
    Limits,
    Program,
    Status,
    run_interruptibly,
)
from rulegen_gurobi.environments import OPEN_SOLVER_HINT, EnvironmentPool, GurobiAdapter

# Every value of the Status attribute.
ENDINGS = {
    GRB.OPTIMAL: Ending(Status.OPTIMAL),
    GRB.INFEASIBLE: Ending(Status.INFEASIBLE),
    GRB.CUTOFF: Ending(Status.LIMIT, "its cutoff"),
    GRB.ITERATION_LIMIT: Ending(Status.LIMIT, "its iteration limit"),
    GRB.NODE_LIMIT: Ending(Status.LIMIT, "its node limit"),
    GRB.TIME_LIMIT: Ending(Status.LIMIT, "its time limit"),
    GRB.SOLUTION_LIMIT: Ending(Status.LIMIT, "its solution limit"),
    GRB.INTERRUPTED: Ending(Status.LIMIT, "an interrupt"),
    GRB.SUBOPTIMAL: Ending(Status.LIMIT, "a point outside its tolerances"),
    GRB.USER_OBJ_LIMIT: Ending(Status.LIMIT, "its objective limit"),
    GRB.WORK_LIMIT: Ending(Status.LIMIT, "its work limit"),
    GRB.MEM_LIMIT: Ending(Status.LIMIT, "its memory limit"),
    GRB.LOCALLY_OPTIMAL: Ending(Status.LIMIT, "a local optimum"),
    GRB.LOCALLY_INFEASIBLE: Ending(Status.LIMIT, "a locally infeasible point"),
    GRB.UNBOUNDED: Ending(None, "the program is unbounded"),
    GRB.INF_OR_UNBD: Ending(None, "the program is unbounded or infeasible"),
    GRB.NUMERIC: Ending(None, "numerical difficulties"),
    GRB.LOADED: Ending(None, "the solver did not run"),
    GRB.INPROGRESS: Ending(None, "the solver has not finished"),
}


def _release_model(model: gurobipy.Model, environments: EnvironmentPool, thread_id: int) -> None:
    model.dispose()
    environments.release_environment(thread_id)


class Session:
    """A Gurobi model. The options of `adapter` override `defaults`; None values are skipped."""

    def __init__(self, adapter: GurobiAdapter, **defaults: Any) -> None:
        thread_id, environment = adapter.environments.acquire_environment()
        self.model = gurobipy.Model(env=environment)
        self.close = weakref.finalize(
            self, _release_model, self.model, adapter.environments, thread_id
        )
        self.close.atexit = False
        self.native_time_limit = self.model.Params.TimeLimit
        for name, value in defaults.items():
            if value is not None and not adapter.has_option(name):
                self.model.setParam(name, value)

    def load(self, program: Program, *, integer: bool) -> None:
        """Fill the empty model with `program`; without `integer`, with its LP relaxation."""
        model, columns = self.model, program.columns
        variable_types = np.where(columns.integer & integer, GRB.INTEGER, GRB.CONTINUOUS)
        model.addMVar(len(columns), columns.lower, columns.upper, columns.costs, variable_types)
        self.row_count, self.row_indices = 0, np.zeros(0, np.int64)
        self.add_rows(program.matrix.tocsr(), program.row_lower, program.row_upper)

    def add_rows(self, matrix: sparse.csr_array, lower: Floats, upper: Floats) -> None:
        """Append the rows of `matrix`, with the bounds `lower` and `upper`."""
        # A constraint has one side, so a ranged row becomes two, and a free row none.
        is_equality = lower == upper
        sides = np.concatenate([lower, np.where(is_equality, np.inf, upper)])
        lower_senses = np.where(is_equality, GRB.EQUAL, GRB.GREATER_EQUAL)
        senses = np.concatenate([lower_senses, np.full(len(upper), GRB.LESS_EQUAL)])
        finite = np.flatnonzero(np.isfinite(sides))
        rows = finite % max(len(lower), 1)
        self.model.update()
        self.model.addMConstr(matrix[rows], None, senses[finite], sides[finite])
        self.model.update()
        self.row_indices = np.append(self.row_indices, self.row_count + rows)
        self.row_count += len(lower)

    def remove_rows(self, indices: Indices) -> None:
        """Remove the rows at the ascending `indices`."""
        is_removed = np.isin(self.row_indices, indices)
        self.model.remove(list(compress(self.model.getConstrs(), is_removed)))
        self.model.update()
        remaining = self.row_indices[~is_removed]
        self.row_indices = remaining - indices.searchsorted(remaining)
        self.row_count -= len(indices)

    def add(self, columns: Columns) -> None:
        """Append `columns` as continuous variables."""
        constraints = self.model.getConstrs()
        for column, cost in enumerate(columns.costs):
            entry_range = slice(*columns.starts[column : column + 2])
            coefficients = np.bincount(
                columns.rows[entry_range], columns.values[entry_range], self.row_count
            )[self.row_indices]
            nonzero = coefficients.nonzero()[0].tolist()
            rows = [constraints[index] for index in nonzero]
            entries = gurobipy.Column(coefficients[nonzero].tolist(), rows)
            self.model.addVar(columns.lower[column], columns.upper[column], cost, column=entries)

    def get_variables(self, indices: Indices) -> list[gurobipy.Var]:
        """Return the variables at `indices`, after applying pending modifications."""
        self.model.update()
        variables = self.model.getVars()
        return [variables[index] for index in indices.tolist()]

    def get_duals(self) -> Floats:
        """Return one dual per program row, summing the two constraints of a ranged row."""
        return np.bincount(self.row_indices, self.model.getAttr("Pi"), self.row_count).astype(
            np.float64
        )

    def run(self, limits: Limits) -> Ending:
        """Optimise within `limits` and return the status. Raise `BackendError` on failure."""
        model = self.model
        model.Params.TimeLimit = min(limits.seconds_left, self.native_time_limit)
        try:
            # The closure references this session, which must outlive an abandoned solve.
            run_interruptibly(lambda: self.model.optimize(), model.terminate, limits)
        except gurobipy.GurobiError as error:
            size = f"{model.NumVars:,} variables and {model.NumConstrs:,} constraints"
            self.close()  # the traceback would keep this session alive
            if error.errno != GRB.Error.SIZE_LIMIT_EXCEEDED:
                raise BackendError(f"Gurobi failed: {error}") from error
            raise BackendError(
                f"a model of {size} is too large for Gurobi's size-limited licence; "
                f"use a full licence, {OPEN_SOLVER_HINT}"
            ) from None
        if model.Status == GRB.INF_OR_UNBD and model.Params.DualReductions:
            model.Params.DualReductions = 0  # makes Gurobi distinguish the two statuses
            return self.run(limits)
        unknown_status = Ending(None, f"the status code {model.Status}")
        return ENDINGS.get(model.Status, unknown_status).checked("Gurobi")
