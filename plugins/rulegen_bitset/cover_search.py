"""Depth-first branch and bound for covering programs whose solutions have few sets.

Two bounds prune the search. For any row prices, a solution costs at least the dual value, plus its
sets' reduced costs, plus a row's price each time that the row is covered again. And additional sets
save at most a constraint's remaining capacity times the best saving per unit of that capacity. Both
bounds only tighten as sets are added, so a child inherits a filtered candidate list.
"""

from typing import NamedTuple

import numpy as np

from rulegen.plugin import Bits, Floats, Indices, StopFlag, kernel, lowest_bit, stop_requested

_ONE = np.uint64(1)
_TOLERANCE = 1e-9


class CoverProblem(NamedTuple):
    """The problem of selecting sets to minimise their costs plus the costs of uncovered rows.

    Attributes
    ----------
    usage, capacities
        The coefficients (sets by capacity constraints) and the constraints' upper bounds.
    prices, reduced_costs, dual_value
        The row duals and the quantities derived from them. No reduced cost is negative.
    min_improvement
        The minimum objective decrease for a solution to replace the incumbent.
    """

    sets: Bits
    costs: Floats
    miss_costs: Floats
    usage: Floats
    capacities: Floats
    max_sets: int
    prices: Floats
    reduced_costs: Floats
    dual_value: float
    min_improvement: float


@kernel
def _sum_covered_rows(
    problem: CoverProblem, set_index: int, rows: Bits, max_price: float
) -> tuple[float, float]:
    """Return the total miss cost and total price of the `rows` that set `set_index` covers.

    The sums stop early once the price exceeds `max_price`.
    """
    miss_cost = price = 0.0
    for word in range(len(rows)):
        remaining_bits = problem.sets[set_index, word] & rows[word]
        while remaining_bits:
            row = 64 * word + lowest_bit(remaining_bits)
            miss_cost += problem.miss_costs[row]
            price += problem.prices[row]
            remaining_bits &= remaining_bits - _ONE
        if price > max_price:
            break
    return miss_cost, price


@kernel
def _is_within_capacity(problem: CoverProblem, set_index: int, capacities: Floats) -> bool:
    is_feasible = True
    for constraint in range(len(capacities)):
        is_feasible &= problem.usage[set_index, constraint] <= capacities[constraint] + _TOLERANCE
    return is_feasible


@kernel
def _fill_suffix_bounds(
    problem: CoverProblem,
    candidates: Indices,
    savings: Floats,
    capacities: Floats,
    suffix_bounds: Floats,
) -> None:
    """Write to `suffix_bounds[i]` an upper bound on the joint saving of ``candidates[i:]``."""
    best_rates, total = np.zeros(len(capacities)), 0.0
    for index in range(len(candidates) - 1, -1, -1):
        total += savings[index]
        suffix_bounds[index] = total
        for constraint in range(len(capacities)):
            rate = savings[index] / max(problem.usage[candidates[index], constraint], _TOLERANCE)
            best_rates[constraint] = max(best_rates[constraint], rate)
            max_saving = best_rates[constraint] * max(
                capacities[constraint], len(candidates) * _TOLERANCE
            )
            suffix_bounds[index] = min(suffix_bounds[index], max_saving)


@kernel
def find_best_cover(
    problem: CoverProblem, initial_savings: Floats, incumbent: float, max_work: int, stop: StopFlag
) -> tuple[Indices, float, bool]:
    """Return the best sets costing less than `incumbent`, their cost, and whether it finished.

    `initial_savings` holds each set's saving on its own. Invariant: ``candidates[depth,
    :sizes[depth]]`` may still be added to ``path[:depth]``. Each would lower the cost by its entry
    in `savings`, and raise the lower bound by its entry in `bound_increases`.
    """
    set_count, word_count, level_count = (
        len(problem.costs),
        problem.sets.shape[1],
        problem.max_sets + 1,
    )
    candidates = np.empty((level_count, set_count), np.int64)
    savings, bound_increases = (
        np.empty((level_count, set_count)),
        np.empty((level_count, set_count)),
    )
    suffix_bounds, remaining_capacities = (
        np.empty((level_count, set_count)),
        np.empty((level_count, len(problem.capacities))),
    )
    costs, bounds = np.zeros(level_count), np.zeros(level_count)
    cursor, sizes = np.zeros(level_count, np.int64), np.zeros(level_count, np.int64)
    path, best_path = np.zeros(level_count, np.int64), np.zeros(level_count, np.int64)
    covered, newly_covered = (
        np.zeros((level_count, word_count), np.uint64),
        np.zeros(word_count, np.uint64),
    )
    for set_index in range(set_count):
        candidates[0, set_index], savings[0, set_index] = set_index, initial_savings[set_index]
        bound_increases[0, set_index] = problem.reduced_costs[set_index]
    for constraint in range(len(problem.capacities)):
        remaining_capacities[0, constraint] = problem.capacities[constraint]
    for miss_cost in problem.miss_costs:
        costs[0] += miss_cost
    sizes[0], bounds[0] = set_count, problem.dual_value
    _fill_suffix_bounds(
        problem, candidates[0], savings[0], remaining_capacities[0], suffix_bounds[0]
    )

    depth, best_length, work = 0, 0, 0
    while depth >= 0 and work < max_work and not stop_requested(stop):
        index = cursor[depth]
        target = incumbent - problem.min_improvement
        if index == sizes[depth] or costs[depth] - suffix_bounds[depth, index] > target:
            depth -= 1
            continue
        cursor[depth] += 1
        child, selected_set = depth + 1, candidates[depth, index]
        bounds[child] = bounds[depth] + bound_increases[depth, index]
        if bounds[child] > target:
            continue
        path[depth], costs[child] = selected_set, costs[depth] - savings[depth, index]
        if costs[child] <= target:
            incumbent, best_length = costs[child], child
            target = incumbent - problem.min_improvement
            for level in range(child):
                best_path[level] = path[level]
        if child == problem.max_sets:
            continue

        for constraint in range(len(problem.capacities)):
            remaining_capacities[child, constraint] = (
                remaining_capacities[depth, constraint] - problem.usage[selected_set, constraint]
            )
        for word in range(word_count):
            newly_covered[word] = problem.sets[selected_set, word] & ~covered[depth, word]
            covered[child, word] = covered[depth, word] | newly_covered[word]
        candidate_count, slack = 0, target - bounds[child]
        # The last set must reduce the cost to the target on its own.
        min_saving = costs[child] - target if child + 1 == problem.max_sets else 0.0
        for sibling in range(index + 1, sizes[depth]):
            set_index = candidates[depth, sibling]
            work += 1
            if bound_increases[depth, sibling] > slack or savings[depth, sibling] < min_saving:
                continue
            if not _is_within_capacity(problem, set_index, remaining_capacities[child]):
                continue
            work += word_count
            lost_saving, overlap_price = _sum_covered_rows(
                problem,
                set_index,
                newly_covered,
                slack - bound_increases[depth, sibling] + _TOLERANCE,
            )
            saving, bound_increase = (
                savings[depth, sibling] - lost_saving,
                bound_increases[depth, sibling] + overlap_price,
            )
            if saving > 0 and bound_increase <= slack:
                (
                    candidates[child, candidate_count],
                    savings[child, candidate_count],
                    bound_increases[child, candidate_count],
                ) = (
                    set_index,
                    saving,
                    bound_increase,
                )
                candidate_count += 1
        _fill_suffix_bounds(
            problem,
            candidates[child, :candidate_count],
            savings[child],
            remaining_capacities[child],
            suffix_bounds[child],
        )
        depth, cursor[child], sizes[child] = child, 0, candidate_count
    return best_path[:best_length], incumbent, depth < 0
