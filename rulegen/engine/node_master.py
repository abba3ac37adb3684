"""The one LP of a branch-cut-and-price run, which is modified in place from node to node."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np

from rulegen.common.bitsets import Flags, Floats, Indices
from rulegen.engine.column_pool import ColumnPool
from rulegen.engine.limits import Limits
from rulegen.engine.program import FEASIBILITY_TOLERANCE, Columns, Program
from rulegen.engine.reloading import ReloadingMaster
from rulegen.engine.roles import IncrementalMaster, Master
from rulegen.engine.rows import Row, compute_coefficients, get_row_bounds
from rulegen.engine.solution import Solution

# The cost of an artificial variable, in multiples of the largest cost. It rises while one is used.
# Beyond the maximum, an LP solver's tolerances fail.
_INITIAL_PENALTY, _PENALTY_STEP, _MAX_PENALTY = 2.0, 50.0, 1e7
_MAX_PENALTY_WITHOUT_COSTS = 1e30  # while no column shows the scale of the costs
_RESCALE_RATIO = 1e3  # the LP is reloaded once the largest cost has grown by this factor
_MIN_COLUMN_LIMIT, _COLUMNS_PER_ROW = 600, 6  # beyond that size, aged columns are removed
_COLUMN_LIMIT_GROWTH = 1.2
_ZERO_TOLERANCE = 1e-9

type VariableBounds = Mapping[int, tuple[float, float]]  # by pool index


@dataclass(frozen=True, eq=False)
class SparseSolution:
    """The nonzero variables of a solution: their pool indices, values and integrality."""

    indices: Indices
    values: Floats
    integer: Flags

    @cached_property
    def fractionality(self) -> Floats:
        """Each value's distance from an integer; 0 if it is continuous or within tolerance."""
        distances = np.abs(self.values - self.values.round())
        return np.where(self.integer & (distances > FEASIBILITY_TOLERANCE), distances, 0.0)


@dataclass(frozen=True, eq=False)
class ColumnBatch:
    """Columns of the pool that are to enter the LP, with coefficients in all of its rows."""

    indices: Indices
    columns: Columns

    def __len__(self) -> int:
        return len(self.indices)


class NodeMaster:
    """Some of a pool's columns and some added rows, with artificial variables for phase one.

    A row has an artificial variable if the point nearest to zero violates it. Its upper bound keeps
    a bounded program bounded at any penalty. The solver sees costs in multiples of `cost_unit`.

    Attributes
    ----------
    rows, row_lower, row_upper
        The added rows, and the bounds of all rows.
    variable_bounds
        The bounds that branching has set.
    objective, solution, duals
        Those of the last solve. The solution is None if it uses an artificial variable.
    members
        The pool indices of the LP's columns.
    """

    def __init__(self, pool: ColumnPool, solver: Master, seconds: Counter[str]) -> None:
        self.pool, self._seconds = pool, seconds
        self._solver = solver if isinstance(solver, IncrementalMaster) else ReloadingMaster(solver)
        program = pool.initial_program
        self.base_row_count, self.rows = program.n_rows, list[Row]()
        self.row_lower, self.row_upper = program.row_lower, program.row_upper
        self.variable_bounds: VariableBounds = {}
        self.solution: SparseSolution | None = None
        self.duals = np.zeros(program.n_rows)
        self.members = set(range(len(pool)))
        # By LP variable: its pool index or, if it is artificial, -1 - (2 * row + is_surplus).
        self._ids = np.arange(len(pool))
        self._integer = program.columns.integer
        self._root_bounds = np.array([program.columns.lower, program.columns.upper])
        self._bounds = self._root_bounds.copy()
        self._column_limit = max(_MIN_COLUMN_LIMIT, _COLUMNS_PER_ROW * program.n_rows)
        self.objective, self._objective_at_removal = math.inf, math.inf
        self._reload_program()

    @property
    def has_costs(self) -> bool:
        """Whether `cost_unit` is known, which it is once a column has a cost."""
        return self._max_cost > 0

    def activate_node(
        self,
        rows: Sequence[Row],
        variable_bounds: VariableBounds,
        required: Indices,
        find_allowed: Callable[[Indices], Flags],
    ) -> None:
        """Turn the LP into that of another node.

        Parameters
        ----------
        rows, variable_bounds
            The node's added rows, and its bounds from branching.
        required
            Pool indices of columns that must be in the LP, such as those of the parent's solution.
        find_allowed
            Maps pool indices to whether those columns obey the node's decisions.
        """
        self._set_rows(rows)
        missing = sorted({*required.tolist(), *variable_bounds} - self.members)
        if missing:
            self._add_batch(ColumnBatch(np.array(missing), self.build_columns(missing)))
        if self._penalty != _INITIAL_PENALTY and self.has_costs:
            self._set_penalty(_INITIAL_PENALTY)
        bounds, positions = self._root_bounds.copy(), np.flatnonzero(self._ids >= 0)
        if variable_bounds:
            branched = np.flatnonzero(np.isin(self._ids, list(variable_bounds)))
            bounds[:, branched] = np.transpose([variable_bounds[i] for i in self._ids[branched]])
        excluded = positions[~find_allowed(self._ids[positions])]
        bounds[0, excluded] = bounds[0, excluded].clip(min=0)
        bounds[1, excluded] = bounds[1, excluded].clip(max=0)
        self.variable_bounds, self._objective_at_removal = variable_bounds, math.inf
        self._set_bounds(bounds)

    def replace_rows(self, rows: Sequence[Row]) -> None:
        """Replace the added rows by `rows`, within the current node."""
        self._set_rows(rows)
        self._objective_at_removal = math.inf
        self._set_bounds(self._bounds.copy())

    @property
    def has_crossed_bounds(self) -> bool:
        """Whether the node's decisions contradict each other on some variable."""
        return bool((self._bounds[0] > self._bounds[1]).any())

    def raise_penalty(self) -> bool:
        """Raise the cost of the artificial variables. Return False if it is at its maximum."""
        if self._penalty >= (_MAX_PENALTY if self.has_costs else _MAX_PENALTY_WITHOUT_COSTS):
            return False
        self._set_penalty(self._penalty * _PENALTY_STEP)
        return True

    def get_root_bounds(self, index: int) -> tuple[float, float]:
        """Return the bounds, before any branching, of the column at the pool index `index`."""
        columns = self.pool.program.columns
        return float(columns.lower[index]), float(columns.upper[index])

    def build_columns(self, indices: Sequence[int] | Indices) -> Columns:
        """Return the pool's columns at `indices`, with coefficients in the added rows."""
        return self.extend_columns(self.pool.program.columns.take(indices))

    def extend_columns(self, columns: Columns) -> Columns:
        """Return `columns` with their coefficients in the added rows."""
        if not self.rows:
            return columns
        matrix = compute_coefficients(self.rows, columns.listed_payloads)
        return columns.append_rows(matrix, self.base_row_count)

    @cached_property
    def explicit_columns(self) -> tuple[Indices, Columns]:
        """The initial columns and those that are branched on, with this node's bounds."""
        positions = np.flatnonzero(self._find_explicit())
        indices, (lower, upper) = self._ids[positions], self._bounds[:, positions]
        if len(indices) == len(self.pool.initial_program.columns):
            columns = self.extend_columns(self.pool.initial_program.columns)
        else:
            columns = self.build_columns(indices)
        return indices, replace(columns, lower=lower, upper=upper)

    def add(self, batch: ColumnBatch) -> None:
        """Add generated columns to the LP, after removing aged ones if it is large."""
        if len(self.members) + len(batch) > self._column_limit:
            self._remove_aged_columns()
        self._add_batch(batch)
        if self.pool.max_cost > _RESCALE_RATIO * self._max_cost:
            self._reload_program()

    def relax(self, limits: Limits) -> tuple[Solution, Floats | None]:
        """Solve the LP within `limits`, and update `solution` and `duals`."""
        result = self._call_solver(self._solver.solve, limits)
        if result.values is None or result.duals is None:
            return result, None
        nonzero = np.flatnonzero(np.abs(result.values) > _ZERO_TOLERANCE)
        indices, values = self._ids[nonzero], result.values[nonzero]
        is_real = indices >= 0
        self.solution = None
        if (values[~is_real] <= FEASIBILITY_TOLERANCE).all():
            integer = self._integer[nonzero[is_real]]
            self.solution = SparseSolution(indices[is_real], values[is_real], integer)
        # A dual of the wrong sign, through rounding errors, would make a bound infinite.
        active_bounds = np.where(result.duals > 0, self.row_lower, self.row_upper)
        self.duals = np.where(np.isinf(active_bounds), 0.0, result.duals * self.cost_unit)
        self.objective = result.objective * self.cost_unit
        return Solution(result.status, self.objective), self.duals

    def _call_solver(self, method: Callable[..., Any], *arguments: Any) -> Any:
        started = perf_counter()
        result = method(*arguments)
        self._seconds.update({"master": perf_counter() - started})
        return result

    def _find_explicit(self) -> Flags:
        is_initial = (self._ids >= 0) & (self._ids < len(self.pool.initial_program.columns))
        if not self.variable_bounds:
            return is_initial
        return is_initial | np.isin(self._ids, list(self.variable_bounds))

    def _reload_program(self) -> None:
        """Load the LP from scratch, in the unit of the pool's current costs."""
        self._max_cost, self._penalty = self.pool.max_cost, _INITIAL_PENALTY
        self.cost_unit = self.pool.compute_cost_unit()
        self._keep_variables(self._ids >= 0)
        columns = self.build_columns(self._ids)
        lower, upper = self._bounds
        columns = replace(columns, costs=columns.costs / self.cost_unit, lower=lower, upper=upper)
        self._call_solver(self._solver.load, Program(columns, self.row_lower, self.row_upper))
        self._set_bounds(self._bounds.copy())

    def _set_penalty(self, penalty: float) -> None:
        self._penalty = penalty
        if not self.has_costs:  # the artificial variables have the only costs, so scale the duals
            self.cost_unit = penalty
            return
        positions = np.flatnonzero(self._ids < 0)
        costs = np.full(len(positions), self._compute_artificial_cost())
        self._call_solver(self._solver.set_costs, positions, costs)

    def _compute_artificial_cost(self) -> float:
        return self._penalty * self._max_cost / self.cost_unit if self.has_costs else 1.0

    def _add_batch(self, batch: ColumnBatch) -> None:
        self.members.update(batch.indices.tolist())
        columns = batch.columns
        self._add_variables(batch.indices, replace(columns, costs=columns.costs / self.cost_unit))

    def _add_variables(self, ids: Indices, columns: Columns) -> None:
        bounds = np.array([columns.lower, columns.upper])
        self._ids = np.concatenate([self._ids, ids])
        self._integer = np.concatenate([self._integer, columns.integer])
        self._root_bounds = np.concatenate([self._root_bounds, bounds], axis=1)
        self._bounds = np.concatenate([self._bounds, bounds], axis=1)
        self._call_solver(self._solver.add, columns)

    def _keep_variables(self, keep_mask: Flags) -> None:
        self._ids, self._integer = self._ids[keep_mask], self._integer[keep_mask]
        self._root_bounds = self._root_bounds[:, keep_mask]
        self._bounds = self._bounds[:, keep_mask]

    def _remove_variables(self, positions: Indices) -> None:
        if len(positions):
            self.members.difference_update(self._ids[positions].tolist())
            self._call_solver(self._solver.remove_columns, positions)
            keep_mask = np.ones(len(self._ids), np.bool_)
            keep_mask[positions] = False
            self._keep_variables(keep_mask)

    def _remove_aged_columns(self) -> None:
        """Remove the excluded columns, and those of the largest reduced cost, down to half."""
        # Without progress, a removal could make column generation cycle.
        if self.objective >= self._objective_at_removal - _ZERO_TOLERANCE * self.cost_unit:
            self._column_limit = math.ceil(_COLUMN_LIMIT_GROWTH * self._column_limit)
            return
        self._objective_at_removal = self.objective
        positions = np.flatnonzero((self._ids >= 0) & ~self._find_explicit())
        columns = self.pool.program.columns.take(self._ids[positions])
        reduced_costs = columns.reduced_costs(self.duals)
        row_duals = self.duals[self.base_row_count :]
        if len(binding := np.flatnonzero(row_duals)):
            rows = [self.rows[index] for index in binding]
            reduced_costs -= row_duals[binding] @ compute_coefficients(
                rows, columns.listed_payloads
            )
        lower, upper = self._bounds[:, positions]
        reduced_costs[lower == upper] = np.inf
        aged = np.argsort(reduced_costs, kind="stable")[self._column_limit // 2 :]
        is_nonbasic = reduced_costs[aged] > FEASIBILITY_TOLERANCE * self.cost_unit
        self._remove_variables(np.sort(positions[aged[is_nonbasic & (lower[aged] == 0)]]))

    def _set_rows(self, rows: Sequence[Row]) -> None:
        requested, current = set(rows), set(self.rows)
        if requested == current:
            return
        keep_mask = np.ones(len(self.row_lower), np.bool_)
        keep_mask[self.base_row_count :] = [row in requested for row in self.rows]
        if not keep_mask.all():
            positions = np.flatnonzero(self._ids < 0)
            row_indices, sides = np.divmod(-1 - self._ids[positions], 2)
            self._ids[positions] = -1 - (2 * (keep_mask.cumsum() - 1)[row_indices] + sides)
            self._remove_variables(positions[~keep_mask[row_indices]])
            self._call_solver(self._solver.remove_rows, np.flatnonzero(~keep_mask))
        new_rows = [row for row in rows if row not in current]
        lower, upper = get_row_bounds(new_rows)
        if new_rows:
            payloads = [self.pool.payloads[i] if i >= 0 else None for i in self._ids.tolist()]
            matrix = compute_coefficients(new_rows, payloads)
            self._call_solver(self._solver.add_rows, matrix, lower, upper)
        self.rows = [row for row in self.rows if row in requested] + new_rows
        self.row_lower = np.append(self.row_lower[keep_mask], lower)
        self.row_upper = np.append(self.row_upper[keep_mask], upper)

    def _set_bounds(self, bounds: Floats) -> None:
        """Set the real variables' `bounds`, and adapt the artificial variables to them."""
        vars(self).pop("explicit_columns", None)  # the cached property is out of date
        point = np.where(self._ids >= 0, np.maximum(bounds[0], np.minimum(bounds[1], 0)), 0)
        activity, nonzero = np.zeros(len(self.row_lower)), np.flatnonzero(point)
        if len(nonzero):
            columns = self.build_columns(self._ids[nonzero])
            activity = columns.activity(point[nonzero], len(activity))
        # Twice the violation keeps an artificial variable off its bound, so the dual is its cost.
        shortfalls = np.column_stack([self.row_lower - activity, activity - self.row_upper])
        upper = 2 * shortfalls.ravel().clip(min=0)
        positions = np.flatnonzero(self._ids < 0)
        slots = -1 - self._ids[positions]
        bounds[1, positions] = upper[slots]
        upper[slots] = 0
        changed = np.flatnonzero((bounds != self._bounds).any(axis=0))
        self._bounds = bounds
        if len(changed):
            # A solver may refuse crossed bounds; such a node is never solved.
            lower = bounds[0, changed]
            self._call_solver(
                self._solver.set_bounds, changed, lower, np.maximum(lower, bounds[1, changed])
            )
        if len(slots := np.flatnonzero(upper)):
            slacks = Columns.slacks(np.full(len(slots), self._compute_artificial_cost()))
            row_indices, signs = (slots // 2).astype(np.int32), np.where(slots % 2, -1.0, 1.0)
            artificials = replace(slacks, rows=row_indices, values=signs, upper=upper[slots])
            self._add_variables(-1 - slots, artificials)
