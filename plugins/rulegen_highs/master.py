"""HiGHS's simplex method as a warm-started master."""

from functools import cached_property

import numpy as np

from rulegen.plugin import (
    Columns,
    Floats,
    Indices,
    Limits,
    Program,
    Solution,
    SolverAdapter,
    Status,
    solve_trivial,
)
from rulegen_highs.session import PooledSession, Session, check_status

# Smaller programs solve within milliseconds, and a thread would cost more than the solve.
_MAX_INLINE_NONZEROS = 50_000


class HighsMaster(SolverAdapter):
    """A master that keeps its basis when its LP is modified."""

    def check(self) -> None:
        """Validate the options by creating a HiGHS instance."""
        Session(self)

    @cached_property
    def _session(self) -> Session:
        # Native options may leave state, such as an open log file, that clearing does not reset.
        session_type = Session if self.native else PooledSession
        return session_type(self, presolve="off", simplex_strategy=0, simplex_scale_strategy=0)

    def with_central_duals(self) -> HighsMaster:
        """Return a new master that runs the interior-point method without crossover."""
        options = self.native | {"solver": "ipm", "run_crossover": "off"}
        return HighsMaster(self.threads, self.seed, self.verbose, **options)

    def load(self, program: Program) -> None:
        """Replace the model with the LP relaxation of `program`."""
        self._session.load(program, integer=False)

    def add(self, columns: Columns) -> None:
        """Append `columns` to the model."""
        status = self._session.highs.addCols(
            len(columns),
            columns.costs,
            columns.lower,
            columns.upper,
            len(columns.values),
            columns.starts[:-1],
            columns.rows,
            columns.values,
        )
        check_status(status, "add the columns")

    def set_bounds(self, indices: Indices, lower: Floats, upper: Floats) -> None:
        """Set the bounds of the variables at `indices` to `lower` and `upper`."""
        status = self._session.highs.changeColsBounds(len(indices), indices, lower, upper)
        check_status(status, "set the bounds")

    def set_costs(self, indices: Indices, costs: Floats) -> None:
        """Set the costs of the variables at `indices` to `costs`."""
        status = self._session.highs.changeColsCost(len(indices), indices, costs)
        check_status(status, "set the costs")

    def remove_columns(self, indices: Indices) -> None:
        """Remove the variables at `indices`."""
        check_status(self._session.highs.deleteCols(len(indices), indices), "remove the columns")

    def add_rows(self, matrix: Floats, lower: Floats, upper: Floats) -> None:
        """Append the rows of the dense `matrix`, with the bounds `lower` and `upper`."""
        rows, variables = matrix.nonzero()
        starts = rows.searchsorted(np.arange(len(matrix)))
        status = self._session.highs.addRows(
            len(matrix), lower, upper, len(rows), starts, variables, matrix[rows, variables]
        )
        check_status(status, "add the rows")

    def remove_rows(self, indices: Indices) -> None:
        """Remove the rows at `indices`."""
        check_status(self._session.highs.deleteRows(len(indices), indices), "remove the rows")

    def solve(self, limits: Limits) -> Solution:
        """Solve the LP within `limits`."""
        session, highs = self._session, self._session.highs
        if not highs.getNumCol():  # HiGHS ignores the rows of a program without columns
            lp = highs.getLp()
            if solution := solve_trivial(Program.of_rows(lp.row_lower_, lp.row_upper_)):
                return solution
        session.set_time_limit(limits)
        if highs.getNumNz() <= _MAX_INLINE_NONZEROS:
            ending = session.run()
        else:
            callbacks = [highs.cbSimplexInterrupt, highs.cbIpmInterrupt]
            ending = session.run_interruptibly(callbacks, limits)
        if ending.status is not Status.OPTIMAL:
            return ending.without_solution()
        solver_solution, objective = highs.getSolution(), highs.getObjectiveValue()
        values, duals = np.array(solver_solution.col_value), np.array(solver_solution.row_dual)
        return Solution(Status.OPTIMAL, objective, values, duals, bound=objective)
