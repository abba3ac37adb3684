"""The integer master, which selects rules from the pool with any finalizer."""

from dataclasses import replace

import numpy as np

from rulegen.common.bitsets import Indices
from rulegen.engine.finalizing import finalize
from rulegen.engine.limits import Limits
from rulegen.engine.roles import Finalizer
from rulegen.formulations.set_cover.duals import CoverDuals
from rulegen.formulations.set_cover.formulation import Formulation
from rulegen.formulations.set_cover.partition import RowPartition
from rulegen.formulations.set_cover.pool import Pool, RuleSet

_FINALIZER_NODES = 1_000
_TOLERANCE = 1e-6


def compute_feasible_objective(pool: Pool, rules: RuleSet) -> float:
    """Return the objective of `rules`, or infinity if they violate a constraint."""
    return np.inf if pool.compute_violation(rules) else pool.compute_objective(rules)


def compute_objective_cutoff(pool: Pool, incumbent: RuleSet) -> float:
    """Return the maximum objective of a rule set that improves on `incumbent`."""
    if pool.compute_violation(incumbent):
        return pool.problem.max_objective
    return pool.compute_objective(incumbent) - pool.problem.min_improvement


def filter_by_reduced_cost(pool: Pool, duals: CoverDuals, cutoff: float) -> Indices:
    """Return the rules of `pool` that can be in a solution with objective at most `cutoff`.

    This is reduced-cost fixing: a solution costs at least the dual objective plus the reduced costs
    of its rules.
    """
    problem, reduced_costs = pool.problem, duals.compute_reduced_costs(pool)
    min_other_costs = np.sort(reduced_costs.clip(max=0))[: problem.max_rule_count].sum()
    return np.flatnonzero(
        duals.compute_objective(problem) + min_other_costs + reduced_costs <= cutoff + _TOLERANCE
    )


def improve_incumbent(
    pool: Pool, incumbent: RuleSet, candidates: Indices, finalizer: Finalizer | None, limits: Limits
) -> RuleSet:
    """Run `finalizer` with a node limit. The result is never worse than `incumbent`."""
    if finalizer is None or not len(candidates) or limits.expired:
        return incumbent
    return solve_integer_master(
        pool, incumbent, candidates, finalizer, replace(limits, nodes=_FINALIZER_NODES)
    )[0]


def solve_integer_master(
    pool: Pool,
    incumbent: RuleSet,
    candidates: Indices,
    finalizer: Finalizer,
    limits: Limits,
    duals: CoverDuals | None = None,
) -> tuple[RuleSet, float]:
    """Return the best rule set among `incumbent` and `candidates`, and a bound over them."""
    rules = np.union1d(np.array(incumbent, np.int64), candidates)
    partition = RowPartition(pool.problem)
    partition.split_parts(pool.covers[rules])
    formulation = Formulation(pool, partition, integer=True)
    start = (
        None if pool.compute_violation(incumbent) else formulation.encode_solution(rules, incumbent)
    )
    program = formulation.build_program(rules)
    if duals is not None and not pool.problem.side_rows:
        program = replace(program, prices=formulation.aggregate_duals(duals))
    solution = finalize(finalizer, program, limits, start)
    if solution.values is None:
        return incumbent, solution.bound
    selected = pool.prune_rules(
        tuple(rules[formulation.get_rule_values(rules, solution.values) > 0.5].tolist())
    )
    # A solver's tolerance on the constraints is wider than `ROW_TOLERANCE`.
    return (incumbent if pool.compute_violation(selected) else selected), solution.bound
