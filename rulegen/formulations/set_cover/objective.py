"""The covering problem as an objective of the local search."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rulegen.common.bitsets import Floats, unpack
from rulegen.engine.limits import Limits
from rulegen.formulations.set_cover import kernels
from rulegen.formulations.set_cover.constraints.base import LinearRow
from rulegen.formulations.set_cover.duals import REDUCED_COST_CUTOFF, CoverDuals
from rulegen.formulations.set_cover.pool import ROW_TOLERANCE, Pool, RuleSet
from rulegen.pricing.cascade import Cascade

_MIN_GAIN = 1e-9
_TIE_BREAK_PENALTY = 1e-8  # for a unit of complexity, so that the smaller of equal sets ranks first
_RULES_PER_SEARCH = 6


@dataclass(frozen=True, eq=False)
class CoverObjective:
    """Misses plus covered negatives plus penalties, within the problem's limits on size.

    Attributes
    ----------
    complexity_penalty, rule_penalty
        Added for each unit of complexity, and for each rule.
    false_cost_factor
        Multiplies the cost of covered negatives.
    violation_penalty
        Added for each unit by which a constraint's row is violated.
    row_duals, literal_cost
        In pricing only: the duals of the constraints' rows, and an extra cost per condition.
    max_length
        Longer rules are not added.
    """

    pool: Pool
    cascade: Cascade
    complexity_penalty: float = 0.0
    rule_penalty: float = 0.0
    false_cost_factor: float = 1.0
    violation_penalty: float = 0.0
    row_duals: Mapping[LinearRow, float] = field(default_factory=dict)
    literal_cost: float = 0.0
    max_length: int = sys.maxsize - 1
    _pool_costs: dict[int, Floats] = field(default_factory=dict, init=False)  # by pool size

    def compute_cost(self, solution: RuleSet) -> float:
        """Return the penalised cost of `solution`."""
        pool = self.pool
        rule_costs = self._compute_rule_costs(
            sum(map(pool.costs.item, solution)), pool.compute_complexity(solution), len(solution)
        )
        violation_cost = self.violation_penalty * pool.compute_violation(solution)
        return float(pool.compute_miss_cost(solution) + rule_costs + violation_cost)

    def add_best_rule(self, solution: RuleSet) -> RuleSet | None:
        """Append the pool's rule that lowers the cost most. Return None if no rule lowers it."""
        gains = self.compute_gains(solution)
        if not len(gains) or gains[best := int(gains.argmax())] <= _MIN_GAIN:
            return None
        return (*solution, best)

    def remove_rule(self, solution: RuleSet, rule: int) -> RuleSet:
        """Return `solution` without `rule`."""
        return tuple(other for other in solution if other != rule)

    def compute_gains(self, solution: RuleSet) -> Floats:
        """Return by how much each rule of the pool lowers the cost; -inf if it cannot be added."""
        pool, problem = self.pool, self.pool.problem
        uncovered = pool.find_uncovered(solution)
        gains = kernels.compute_gains(
            pool.covers,
            pool.complexities,
            self._get_pool_costs(),
            uncovered,
            problem.miss_costs,
            1 + self._compute_max_length(solution),
        )
        if problem.side_rows:
            excess = (
                pool.compute_excess(solution)
                + pool.row_coefficients
                - problem.compute_miss_activity(pool.covers & uncovered)
            )
            violations = np.where(excess > ROW_TOLERANCE, excess, 0).sum(axis=1)
            gains += self.violation_penalty * (pool.compute_violation(solution) - violations)
            gains[list(solution)] = -np.inf
        return gains

    def generate_rules(self, solution: RuleSet, limits: Limits) -> None:
        """Price rules for the positives that `solution` misses, and add them to the pool."""
        pool, problem = self.pool, self.pool.problem
        is_missed = unpack(pool.find_uncovered(solution), problem.positive_count)
        row_gains = problem.compute_lagrangian_miss_costs(self.row_duals) * is_missed
        min_cost = self.rule_penalty + problem.rule_cost + 2 * self.complexity_penalty
        max_length = min(self._compute_max_length(solution), problem.base_search.max_length)
        if max_length < 1 or (row_gains.sum() <= min_cost and not self.row_duals):
            return
        duals = CoverDuals(row_gains, self.row_duals)
        search = duals.build_search(
            problem,
            _RULES_PER_SEARCH,
            self.false_cost_factor,
            max_length=max_length,
            literal_cost=self.complexity_penalty + self.literal_cost,
            # The cutoff also admits rules that improve the objective only at a lower penalty.
            cutoff=REDUCED_COST_CUTOFF + self.complexity_penalty * max_length,
        )
        best = self.cascade.search(search, limits).best
        pool.add_rules(best.conjunctions, best.covers)

    def _get_pool_costs(self) -> Floats:
        """Return the penalised cost of each rule of the pool, cached until the pool grows."""
        pool = self.pool
        if (costs := self._pool_costs.get(len(pool))) is None:
            costs = self._compute_rule_costs(pool.costs, pool.complexities, 1)
            self._pool_costs.clear()
            self._pool_costs[len(pool)] = costs
        return costs

    def _compute_rule_costs(self, costs: Any, complexities: Any, rule_count: int) -> Any:
        """Add the penalties to the `costs` of sets of `rule_count` rules: scalars or arrays."""
        factor = self.false_cost_factor
        fixed_cost = self.rule_penalty + (1 - factor) * self.pool.problem.rule_cost
        unit_cost = self.complexity_penalty + _TIE_BREAK_PENALTY
        return factor * costs + unit_cost * complexities + fixed_cost * rule_count

    def _compute_max_length(self, solution: RuleSet) -> int:
        """Return the maximum length of a rule that can be added to `solution`."""
        pool = self.pool
        if len(solution) >= pool.problem.max_rule_count:
            return 0
        capacity = pool.problem.max_complexity - pool.compute_complexity(solution)
        return min(capacity - 1, self.max_length)
