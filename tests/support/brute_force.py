"""Brute-force reference implementations on dense matrices, independent of rulegen."""

from itertools import combinations

import numpy as np


def enumerate_conjunctions(literals, max_length):
    return [
        conjunction
        for size in range(1, max_length + 1)
        for conjunction in combinations(literals, size)
    ]


def compute_search_values(truth, problem, guarded=None):
    """Return the objective value of every feasible conjunction of `problem`."""
    values = {}
    for conjunction in enumerate_conjunctions(problem.allowed.tolist(), problem.max_length):
        miss_counts = (~truth[:, conjunction]).sum(axis=1)
        if guarded is None or (miss_counts[guarded] < problem.margin).sum() <= problem.budget:
            covered_weight = problem.weights[miss_counts == 0].sum()
            values[conjunction] = (
                problem.offset + problem.literal_cost * len(conjunction) + covered_weight
            )
    return values


def compute_cover_cost(truth, problem, rules):
    positive_count = problem.positive_count
    covers = np.array([truth[:, rule].all(axis=1) for rule in rules], bool).reshape(-1, len(truth))
    missed = ~covers[:, :positive_count].any(axis=0)
    return (
        problem.miss_costs[missed].sum() + (covers[:, positive_count:] @ problem.false_costs).sum()
    )


def compute_cover_optimum(truth, problem):
    """Return the optimal cost, by dynamic programming over (coverage, complexity, rule count)."""
    positive_count = problem.positive_count
    states = {(0, 0, 0): 0.0}
    for rule in enumerate_conjunctions(range(truth.shape[1]), problem.max_length):
        covered = truth[:, rule].all(axis=1)
        mask = sum(1 << int(row) for row in np.flatnonzero(covered[:positive_count]))
        cost = covered[positive_count:] @ problem.false_costs
        for (covered_mask, size, rule_count), state_cost in list(states.items()):
            state = (
                covered_mask | mask,
                size + 1 + len(rule),
                rule_count + 1 if problem.max_rules else 0,
            )
            is_feasible = state[1] <= problem.max_complexity and state[2] <= (
                problem.max_rules or 0
            )
            if (
                is_feasible
                and state[0] != covered_mask
                and state_cost + cost < states.get(state, np.inf)
            ):
                states[state] = state_cost + cost
    return min(
        state_cost
        + sum(
            problem.miss_costs[row] for row in range(positive_count) if not covered_mask >> row & 1
        )
        for (covered_mask, _, _), state_cost in states.items()
    )
