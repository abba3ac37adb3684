"""Primal heuristics of the covering problem. Each configures the shared local search."""

from bisect import bisect
from collections.abc import Collection
from dataclasses import replace
from itertools import accumulate, combinations

import numpy as np

from rulegen.common.bitsets import Floats
from rulegen.engine.limits import Limits
from rulegen.formulations.local_search import LocalSearch
from rulegen.formulations.set_cover.objective import CoverObjective
from rulegen.formulations.set_cover.pool import ROW_TOLERANCE, Pool, RuleSet

# Per unit of violation, as multiples of the mean miss cost.
_VIOLATION_PENALTIES, _PROHIBITIVE_PENALTY = (0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 16.0, 64.0), 1e6
_CONSTRAINED_LITERAL_COST = 1e-3  # of the cost of all misses, so that short rules come first
# In pricing, a condition costs this fraction of what the weakest rule saves with one.
_GROWTH_COST_FRACTION, _SWAP_COST_FRACTION = 0.05, 0.5
_SINGLE_LITERAL_COUNT = 100


def round_solution(objective: CoverObjective, values: Floats) -> RuleSet:
    """Select the rules whose LP `values` exceed 0.5, within capacity, then add rules greedily."""
    pool = objective.pool
    candidates = sorted((values > 0.5).nonzero()[0].tolist(), key=values.item, reverse=True)
    complexities = list(accumulate(map(pool.complexities.item, candidates)))
    rule_count = min(bisect(complexities, pool.problem.max_complexity), pool.problem.max_rule_count)
    rules = pool.prune_rules(tuple(candidates[:rule_count]))
    return LocalSearch(objective, Limits()).add_rules(rules)


def exchange_rules(objective: CoverObjective, rules: RuleSet, limits: Limits) -> RuleSet:
    """Fill the remaining capacity of `rules`, then price a replacement for each of them."""
    pool = objective.pool

    def make_search(cost_fraction: float) -> LocalSearch[int, RuleSet]:
        savings = pool.compute_removal_costs(rules) / pool.complexities.take(rules)
        literal_cost = cost_fraction * max(float(savings.min()), 0.0) if rules else 0.0
        return LocalSearch(replace(objective, literal_cost=literal_cost), limits)

    rules = make_search(_GROWTH_COST_FRACTION).add_rules(rules, pricing=True)
    rules = make_search(_SWAP_COST_FRACTION).swap_rules(rules, pricing=True)
    # These let a finalizer move complexity from one rule to another.
    add_shortened_rules(pool, [pool.conjunctions[rule] for rule in rules])
    return rules


def add_shortened_rules(pool: Pool, conjunctions: Collection[tuple[int, ...]]) -> None:
    """Add to `pool` each of `conjunctions` without one literal, or cut to the allowed length."""
    max_length = pool.problem.max_length
    pool.add_rules(
        [
            shortened
            for rule in conjunctions
            for shortened in combinations(rule, min(len(rule) - 1, max_length))
            if shortened
        ]
    )


def repair_violations(
    objective: CoverObjective,
    rules: RuleSet,
    limits: Limits,
    *,
    pricing: bool,
    required: Collection[int] = (),
) -> RuleSet:
    """Descend from `rules` under a rising penalty for violations. Return the best feasible set.

    If no set is feasible, the least violated one is returned.
    """
    pool, problem = objective.pool, objective.pool.problem
    total_cost = float(problem.miss_costs.sum())
    unit = total_cost / max(int(np.count_nonzero(problem.miss_costs)), 1)
    objective = replace(objective, literal_cost=_CONSTRAINED_LITERAL_COST * total_cost)
    strict = LocalSearch(
        replace(objective, violation_penalty=_PROHIBITIVE_PENALTY * unit), limits, required
    )
    best, is_binding = rules, np.zeros(len(problem.rows), np.bool_)
    for factor in _VIOLATION_PENALTIES:
        penalized = replace(objective, violation_penalty=factor * unit)
        rules = LocalSearch(penalized, limits, required).find_local_optimum(rules)
        if pricing:
            excess = pool.compute_excess(rules)
            # A row keeps its dual unless it is so slack that its opposite may be violated.
            is_binding = (excess > ROW_TOLERANCE) | (is_binding & (excess >= np.median(excess)))
            duals = {problem.rows[row]: -factor * unit for row in np.flatnonzero(is_binding)}
            search = LocalSearch(replace(penalized, row_duals=duals), limits, required)
            rules = search.swap_rules(search.add_rules(rules, pricing=True), pricing=True)
        best = min(best, strict.find_local_optimum(rules), key=strict.objective.compute_cost)
        if not pool.compute_violation(rules):
            break
    return best


def add_single_literals(pool: Pool) -> None:
    """Add the single literals that best match the class, as a fallback if no search has run."""
    literals, allowed = pool.problem.literals, pool.problem.allowed
    positive_counts = literals.sizes_within(literals.everyone & ~pool.problem.negatives)[allowed]
    order = (-(positive_counts**2) / literals.sizes[allowed]).argsort()
    pool.add_rules([(literal,) for literal in allowed[order[:_SINGLE_LITERAL_COUNT]].tolist()])


def simplify_rules(pool: Pool, rules: RuleSet) -> RuleSet:
    """Drop the conditions of `rules` that exclude no negative.

    Complexity below the limit has no cost, so solvers can return redundant conditions.
    """
    problem, conjunctions = pool.problem, [pool.conjunctions[rule] for rule in rules]
    if problem.margin > 1:
        return rules
    shorter = [
        problem.literals.shortened(rule, problem.negatives, problem.usable) for rule in conjunctions
    ]
    if shorter == conjunctions:
        return rules
    simpler = pool.prune_rules(pool.add_rule_set(shorter))
    return rules if pool.compute_violation(simpler) > pool.compute_violation(rules) else simpler
