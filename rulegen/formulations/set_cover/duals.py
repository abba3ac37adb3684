"""The master's duals, with the reduced costs and bounds that they imply."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rulegen.common.bitsets import Floats
from rulegen.formulations.set_cover.constraints.base import LinearRow
from rulegen.formulations.set_cover.pool import Pool
from rulegen.formulations.set_cover.problem import CoverProblem
from rulegen.pricing.matrix import weigh
from rulegen.pricing.problem import SearchProblem

REDUCED_COST_CUTOFF = -1e-8  # a reduced cost must be below this to count as negative


@dataclass(frozen=True, eq=False)
class CoverDuals:
    """Duals of the master. Any with valid signs give valid searches and bounds, optimal or not.

    Attributes
    ----------
    rows
        The nonnegative dual of each positive's covering row (mu in the NOTAM paper).
    by_constraint
        The nonpositive dual of each constraint row (lambda in the paper). An absent one is zero.
    """

    rows: Floats
    by_constraint: Mapping[LinearRow, float]

    def __mul__(self, factor: float) -> CoverDuals:
        scaled = {row: factor * dual for row, dual in self.by_constraint.items()}
        return CoverDuals(factor * self.rows, scaled)

    def __add__(self, other: CoverDuals) -> CoverDuals:
        totals = dict(self.by_constraint)
        for row, dual in other.by_constraint.items():
            totals[row] = totals.get(row, 0.0) + dual
        return CoverDuals(self.rows + other.rows, totals)

    def build_search(
        self,
        problem: CoverProblem,
        max_results: int,
        false_cost_factor: float = 1.0,
        *,
        max_length: int | None = None,
        literal_cost: float = 0.0,
        cutoff: float = REDUCED_COST_CUTOFF,
    ) -> SearchProblem:
        """Build the search that minimises reduced cost: subproblem (2) of the NOTAM paper.

        `literal_cost` is added to the cost of a literal, and `max_length` replaces the problem's.
        """
        base, offset, start = problem.base_search, problem.rule_cost, problem.first_positive
        weights = false_cost_factor * problem.row_costs
        np.negative(self.rows, out=weights[start : start + len(self.rows)])
        for row, dual in self.by_constraint.items():
            offset -= dual * row.per_rule
            literal_cost -= dual * row.per_condition
            if row.on_covered is not None:
                weights -= dual * row.on_covered
        return SearchProblem(
            literals=base.literals,
            weights=weights,
            allowed=base.allowed,
            max_length=max_length or base.max_length,
            offset=offset,
            literal_cost=literal_cost,
            guarded=base.guarded,
            budget=base.budget,
            margin=base.margin,
            cutoff=cutoff,
            max_results=max_results,
        )

    def compute_reduced_costs(self, pool: Pool) -> Floats:
        """Compute the reduced cost of every rule in `pool`."""
        duals = np.array([self.by_constraint.get(row, 0.0) for row in pool.problem.rows])
        return pool.costs - weigh(pool.covers, self.rows) - pool.row_coefficients @ duals

    def compute_objective(self, problem: CoverProblem) -> float:
        """Compute the dual objective. A solution costs at least this plus its reduced costs."""
        total = float(self.rows.sum())
        total += sum(dual * row.upper for row, dual in self.by_constraint.items())
        if problem.side_rows:  # a miss may then have a negative reduced cost
            total += (
                (problem.compute_lagrangian_miss_costs(self.by_constraint) - self.rows)
                .clip(max=0)
                .sum()
            )
        return total
