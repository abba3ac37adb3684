"""Gurobi's simplex method as a warm-started master."""

import numpy as np
from gurobipy import GRB
from scipy import sparse

from rulegen.plugin import Columns, Floats, Indices, Limits, Program, Solution, Status
from rulegen_gurobi.environments import GurobiAdapter
from rulegen_gurobi.session import Session


class GurobiMaster(GurobiAdapter):
    """A master that keeps its basis when its LP is modified."""

    def load(self, program: Program) -> None:
        """Replace the model with the LP relaxation of `program`."""
        self._session = Session(self)
        self._session.load(program, integer=False)
        self._method: int | None = None  # Gurobi chooses until bounds or rows change

    def add(self, columns: Columns) -> None:
        """Append `columns` to the model."""
        self._session.add(columns)

    def set_bounds(self, indices: Indices, lower: Floats, upper: Floats) -> None:
        """Set the bounds of the variables at `indices` to `lower` and `upper`."""
        variables = self._session.get_variables(indices)
        self._session.model.setAttr("LB", variables, lower.tolist())
        self._session.model.setAttr("UB", variables, upper.tolist())
        self._method = GRB.METHOD_DUAL

    def set_costs(self, indices: Indices, costs: Floats) -> None:
        """Set the costs of the variables at `indices` to `costs`."""
        self._session.model.setAttr("Obj", self._session.get_variables(indices), costs.tolist())

    def remove_columns(self, indices: Indices) -> None:
        """Remove the variables at `indices`."""
        self._session.model.remove(self._session.get_variables(indices))

    def add_rows(self, matrix: Floats, lower: Floats, upper: Floats) -> None:
        """Append the rows of the dense `matrix`, with the bounds `lower` and `upper`."""
        self._session.add_rows(sparse.csr_array(matrix), lower, upper)
        self._method = GRB.METHOD_DUAL

    def remove_rows(self, indices: Indices) -> None:
        """Remove the rows at `indices`."""
        self._session.remove_rows(indices)

    def solve(self, limits: Limits) -> Solution:
        """Solve the LP within `limits`."""
        if self._method is not None and not self.has_option("Method"):
            self._session.model.Params.Method = self._method
            self._method = GRB.METHOD_PRIMAL  # new columns and costs leave the basis feasible
        ending, model = self._session.run(limits), self._session.model
        if ending.status is not Status.OPTIMAL:
            return ending.without_solution()
        values = np.array(model.getAttr("X"))
        duals = self._session.get_duals()
        return Solution(Status.OPTIMAL, model.ObjVal, values, duals, bound=model.ObjVal)
