"""The restricted master of the covering problem, on any LP solver."""

from dataclasses import dataclass

import numpy as np

from rulegen.engine.limits import Limits
from rulegen.engine.roles import Master
from rulegen.engine.solution import Solution, Status
from rulegen.engine.stopping import Progress
from rulegen.formulations.set_cover.duals import CoverDuals
from rulegen.formulations.set_cover.formulation import Formulation
from rulegen.formulations.set_cover.partition import RowPartition
from rulegen.formulations.set_cover.pool import Pool

_MIN_DUAL_PARTS = 100  # with more parts, the LP's dual is solved instead
_MAX_RULES, _KEPT_RULES = 60, 30  # of such an LP, before and after rules are removed
_TOLERANCE = 1e-6  # a smaller difference in cost is the LP solver's rounding error


class CoverMaster:
    """The restricted master. It keeps the LP small by merging identically covered positives.

    Attributes
    ----------
    rules
        The pool indices of the rules in the LP.
    work
        An estimate of the simplex work so far: rows times nonzeros, over all loads.
    """

    def __init__(self, pool: Pool, solver: Master) -> None:
        self.pool = pool
        self.solver = solver
        self.rules = np.empty(0, np.int64)
        self.work = 0
        self._last_objective = np.inf  # at the last removal of rules
        self._formulation = Formulation(pool, RowPartition(pool.problem), integer=False)
        self._is_loaded = False

    def add(self, columns: list[int]) -> None:
        """Add the pool's rules `columns`. The LP is reloaded only if the partition changes."""
        if not columns:
            return
        rules = np.array(columns, np.int64)
        self.rules = np.concatenate([self.rules, rules])
        if self._formulation.partition.split_parts(self.pool.covers.take(rules, axis=0)):
            self._is_loaded = False
        if self._is_loaded:
            self.solver.add(self._formulation.build_rule_columns(rules))

    def relax(self, limits: Limits) -> tuple[Solution, CoverDuals | None]:
        """Solve the LP. Return its solution, with a value for each pool rule, and its duals."""
        problem, values = self.pool.problem, np.zeros(len(self.pool))
        if not len(self.rules) and not problem.side_rows:
            # Every positive is missed; no solver call is needed.
            solution = Solution(Status.OPTIMAL, float(problem.miss_costs.sum()), values)
            return solution, CoverDuals(problem.miss_costs, {})
        if not problem.side_rows and self._formulation.partition.part_count > _MIN_DUAL_PARTS:
            return self._solve_dual(limits)
        if not self._is_loaded:
            program = self._formulation.build_program(self.rules)
            self.work += program.n_rows * len(program.columns.values)
            self.solver.load(program)
            self._is_loaded = True
        merged = self.solver.solve(limits)
        if merged.duals is None or merged.values is None:
            return merged, None
        values[self.rules] = self._formulation.get_rule_values(self.rules, merged.values)
        solution = Solution(merged.status, merged.objective, values)
        return solution, self._formulation.disaggregate_duals(merged.duals)

    def _solve_dual(self, limits: Limits) -> tuple[Solution, CoverDuals | None]:
        program = self._formulation.build_dual_program(self.rules)
        self.work += len(program.columns) * len(program.columns.values)
        self.solver.load(program)
        self._is_loaded = False
        dual = self.solver.solve(limits)
        if dual.duals is None or dual.values is None:
            return dual, None
        values = np.zeros(len(self.pool))
        values[self.rules] = dual.duals
        max_duals = self._formulation.compute_max_duals()
        solution = Solution(dual.status, float(max_duals.sum()) - dual.objective, values)
        duals = self._formulation.disaggregate_duals(max_duals - dual.values)
        # Removing rules only after progress prevents cycling.
        if len(self.rules) > _MAX_RULES and solution.objective < self._last_objective - _TOLERANCE:
            self._last_objective = solution.objective
            self._remove_rules(duals)
        return solution, duals

    def _remove_rules(self, duals: CoverDuals) -> None:
        """Keep only the rules of least reduced cost under `duals`, so that more positives merge."""
        reduced_costs = duals.compute_reduced_costs(self.pool)[self.rules]
        max_reduced_cost = max(np.sort(reduced_costs)[_KEPT_RULES], 0) + _TOLERANCE
        self.rules = self.rules[reduced_costs <= max_reduced_cost]
        partition = RowPartition(self.pool.problem)
        partition.split_parts(self.pool.covers[self.rules])
        self._formulation = Formulation(self.pool, partition, integer=False)


@dataclass(frozen=True)
class WorkLimit:
    """A stopping rule: the master's `work` exceeds `limit`."""

    master: CoverMaster
    limit: int

    def __call__(self, progress: Progress) -> bool:
        """Check whether the master's `work` exceeds `limit`."""
        return self.master.work > self.limit
