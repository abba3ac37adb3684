"""Bin packing by branch-and-price, with Ryan and Foster's branching.

Usage: python examples/bin_packing.py FILE [--verbose] [--time-limit SECONDS]

Pack the items into the fewest bins. The file holds the item count, the capacity and the weights,
all integers. A column is a pattern: a set of items that fits one bin. Its payload lists them.
"""

import argparse
from collections import Counter
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np

from rulegen.plugin import (
    Columns,
    Limits,
    Priced,
    Program,
    Subproblem,
    kernel,
    run_kernel,
    solve_by_columns,
    stop_requested,
)

MAX_CAPACITY = 2**62
MAX_TABLE_WIDTH = 2048  # a larger capacity is scaled down in the table of bounds
TOLERANCE = 1e-9


@kernel
def solve_knapsack(profits, weights, capacity, conflicts, is_conflict_free, stop_flag):
    """Search depth-first for the most profitable pattern. It is empty if no profit exceeds 1."""
    items = np.flatnonzero(profits > 0)
    items = items[np.argsort(weights[items] / profits[items], kind="mergesort")]
    profits, weights, item_count = profits[items], weights[items], len(items)
    # bounds[k, c] bounds the profit of items[k:]: it ignores conflicts and rounds weights down.
    scale = capacity // MAX_TABLE_WIDTH + 1
    bounds = np.zeros((item_count + 1, capacity // scale + 1))
    for k in range(item_count - 1, -1, -1):
        weight, profit, row, rest = weights[k] // scale, profits[k], bounds[k], bounds[k + 1]
        for c in range(len(row)):
            row[c] = max(rest[c], rest[c - weight] + profit) if c >= weight else rest[c]
    best, best_profit, is_taken = items[:0], 1 + TOLERANCE, np.zeros(item_count, np.bool_)
    stack, k, profit = [], 0, 0.0
    while not stop_requested(stop_flag):
        if k < item_count and profit + bounds[k, capacity // scale] > best_profit + TOLERANCE:
            is_allowed, j = weights[k] <= capacity, 0
            while is_allowed and j < k:
                if is_taken[j]:
                    is_allowed = not conflicts[items[k], items[j]]
                elif is_conflict_free[items[j]]:  # a skipped item may dominate this one
                    is_allowed = weights[j] > weights[k] or profits[j] < profits[k]
                j += 1
            if is_allowed:
                stack.append((k, profit))
                is_taken[k], profit, capacity = True, profit + profits[k], capacity - weights[k]
                if profit > best_profit:
                    best, best_profit = items[is_taken], profit
        elif stack:
            k, profit = stack.pop()
            is_taken[k], capacity = False, capacity + weights[k]
        else:
            break
        k += 1
    return best, best_profit


def build_columns(patterns):
    """Build a column of cost 1 from each row of the patterns-by-items flags `patterns`."""
    payloads = [tuple(pattern.nonzero()[0].tolist()) for pattern in patterns]
    return Columns.of(1, patterns.T, integer=True, payloads=payloads)


@dataclass
class Knapsack:
    """The column source. It packs groups of items; `groups` holds the group of each item."""

    groups: np.ndarray
    weights: np.ndarray
    capacity: int
    conflicts: np.ndarray

    def price(self, duals, limits):
        """Return the best pattern under `duals`, then the best of the other items, and so on."""
        profits = np.bincount(self.groups, duals, len(self.weights)).astype(float)
        problem = self.weights, self.capacity, self.conflicts, ~self.conflicts.any(axis=0)

        def find_patterns(stop_flag):
            patterns, max_profit = [], 1.0
            while (best := solve_knapsack(profits, *problem, stop_flag))[0].size:
                chosen, profit = best
                patterns.append(np.bincount(chosen, minlength=len(profits))[self.groups])
                profits[chosen], max_profit = 0, max(max_profit, profit)
            columns = build_columns(np.array(patterns)) if patterns else None
            return Priced(columns, bound=-np.inf if stop_flag[0] else 1 - max_profit)

        has_exact_bounds = self.capacity < MAX_TABLE_WIDTH and not self.conflicts.any()
        return run_kernel(find_patterns, limits, brief=has_exact_bounds)


@dataclass
class RyanFoster:
    """The branching: a decision says whether two items share a bin."""

    weights: np.ndarray
    capacity: int
    max_bin_count: int

    def branch(self, payloads, values):
        """Branch on a pair of items that the solution packs both together and apart."""
        coverage, together = Counter(), Counter()
        for items, value in zip(payloads, values.tolist(), strict=True):
            coverage.update(dict.fromkeys(items, value))
            together.update(dict.fromkeys(combinations(items, 2), value))
        for (first, second), value in together.most_common():
            if coverage[first] + coverage[second] - 2 * value > TOLERANCE:
                return [(first, second, True), (first, second, False)]
        return []

    def allows(self, decision, payload):
        """Check whether a pattern obeys `decision`."""
        first, second, is_together = decision
        return (first in payload) + (second in payload) != (1 if is_together else 2)

    def source(self, decisions):
        """Return the subproblem that obeys `decisions`."""
        groups, weights = np.arange(len(self.weights)), self.weights.copy()
        conflicts = np.zeros((len(groups), len(groups)), bool)
        for first, second, is_together in decisions:
            target, other = groups[first], groups[second]
            if is_together:
                groups[groups == other] = target
                weights[target] += weights[other]
                conflicts[target] = conflicts[:, target] = conflicts[target] | conflicts[other]
            else:
                conflicts[target, other] = conflicts[other, target] = True
        knapsack = Knapsack(groups, weights, self.capacity, conflicts)
        return [Subproblem(knapsack, 0, self.max_bin_count)]


def pack_first_fit(weights, capacity):
    """Pack by first fit decreasing. Return bins-by-items flags."""
    bins, loads = np.zeros_like(weights), np.zeros_like(weights)
    for item in np.argsort(-weights, kind="stable"):
        bins[item] = (loads <= capacity - weights[item]).argmax()
        loads[bins[item]] += weights[item]
    return np.unique(bins)[:, None] == bins


def pack_items(weights, capacity, **options):
    """Solve the problem. Return the result and each bin's items."""
    if not (0 < capacity <= MAX_CAPACITY and capacity % 1 == 0):
        raise ValueError(f"capacity must be an integer from 1 to {MAX_CAPACITY}, got {capacity}")
    if invalid := [weight for weight in weights if not 0 <= weight <= capacity or weight % 1]:
        raise ValueError(f"weight {invalid[0]} is not an integer from 0 to the capacity {capacity}")
    weights, capacity = np.array(weights, np.int64), int(capacity)
    columns = build_columns(pack_first_fit(weights, capacity))
    # Each item is in at least one bin, which keeps the duals nonnegative.
    program = Program.of_rows(np.ones(len(weights)), np.inf).extended(columns)
    branching = RyanFoster(weights, capacity, len(columns))
    defaults = {"start": np.ones(len(columns)), "finalizer": None, "smoothing": 0.5, "cost_step": 1}
    result, program, values = solve_by_columns(
        program, source=branching.source([]), branching=branching, **defaults | options
    )
    if values is None:
        return result, []
    selected = [program.columns.payloads[column] for column in np.flatnonzero(values)]
    # An item that several patterns cover stays in the last.
    owners = {item: index for index, items in enumerate(selected) for item in items}
    bins = sorted(sorted(k for k in owners if owners[k] == i) for i in set(owners.values()))
    return replace(result, objective=len(bins)), bins


def read_instance(path):
    """Read the weights and the capacity from `path`."""
    item_count, capacity, *weights = map(int, Path(path).read_text().split())
    if len(weights) != item_count:
        raise ValueError(f"{path} declares {item_count} items, but has {len(weights)} weights")
    return weights, capacity


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Pack items into the fewest bins.")
    parser.add_argument("file", help="the item count, the capacity, then the weights")
    parser.add_argument("--verbose", action="store_true", help="print the node log")
    parser.add_argument("--time-limit", type=float, metavar="SECONDS")
    arguments = parser.parse_args()
    try:
        options = {"limits": Limits.after(arguments.time_limit), "verbose": arguments.verbose}
        result, bins = pack_items(*read_instance(arguments.file), **options)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    print(f"{result.objective} optimal" if result.optimal else result.objective)
    for number, items in enumerate(bins, 1):
        print(f"bin {number}:", *(item + 1 for item in items))
