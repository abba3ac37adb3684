"""Covering problems whose solution must contain given rules."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulegen.common.bitsets import unpack
from rulegen.engine.limits import Limits
from rulegen.engine.result import Result, Stop
from rulegen.formulations.set_cover.pool import Pool, RuleSet
from rulegen.formulations.set_cover.problem import CoverProblem
from rulegen.formulations.set_cover.solve import Cover, CoverSolver
from rulegen.pricing.matrix import Conjunction


def solve_with_required_rules(
    solver: CoverSolver,
    problem: CoverProblem,
    limits: Limits,
    required: Sequence[Conjunction] = (),
    start: Sequence[Conjunction] = (),
    initial_columns: Sequence[Conjunction] = (),
) -> Cover:
    """Return the `required` rules and the best cover of the positives that they miss.

    The `required` rules must be within the size limits of `problem`.
    """
    if not required and problem.max_rule_count:
        return solver.solve(problem, limits, start, initial_columns)
    pool = Pool(problem)
    fixed = pool.add_rule_set(required)
    residual = _build_residual_problem(pool, fixed)
    if not residual.max_rule_count or not pool.find_uncovered(fixed).any():
        cost = pool.compute_objective(fixed)
        result = Result(cost, cost, cost, Stop.CONVERGED, (), 0.0)
        if pool.compute_violation(fixed):
            result = replace(result, objective=np.inf, lower_bound=np.inf)
        return Cover(list(required), result, ())
    cover, fixed_cost = (
        solver.solve(residual, limits, start, initial_columns),
        float(pool.costs.take(fixed).sum()),
    )
    result = replace(
        cover.result,
        objective=cover.result.objective + fixed_cost,
        lower_bound=cover.result.lower_bound + fixed_cost,
        relaxation=cover.result.relaxation + fixed_cost,
    )
    return Cover([*required, *cover.conjunctions], result, cover.pool)


def _build_residual_problem(pool: Pool, fixed: RuleSet) -> CoverProblem:
    """Build the problem without the positives and the capacity that the `fixed` rules use."""
    problem = pool.problem
    is_missed = unpack(pool.find_uncovered(fixed), problem.positive_count)
    negative_count = problem.literals.n_rows - problem.positive_count
    can_be_missed = problem.merge_row_values(is_missed, np.zeros(negative_count))
    fixed_activity = dict(
        zip(
            problem.rows,
            pool.row_coefficients.take(fixed, axis=0).sum(axis=0).tolist(),
            strict=True,
        )
    )
    side_rows = (
        replace(
            row,
            upper=row.upper - fixed_activity[row],
            on_missed=None if row.on_missed is None else row.on_missed * can_be_missed,
        )
        for row in problem.side_rows
    )
    return replace(
        problem,
        miss_costs=problem.miss_costs * is_missed,
        max_complexity=problem.max_complexity - int(pool.complexities.take(fixed).sum()),
        max_rules=problem.max_rule_count - len(fixed),
        side_rows=tuple(side_rows),
    )
