"""Random block-structured integer programs, in a compact and a Dantzig-Wolfe formulation."""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, product

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import Bounds, LinearConstraint, milp

from rulegen.plugin import Columns, Priced, Program, Row, Subproblem, solve_by_columns

ITEM_COUNT = 4
LINKING_ROW_COUNT = 3


@dataclass(frozen=True)
class Block:
    """A knapsack over binary items. Each use has a fixed cost. A payload is (index, items)."""

    index: int
    costs: np.ndarray
    fixed_cost: float
    matrix: np.ndarray
    weights: np.ndarray
    capacity: int
    min_multiplicity: int
    max_multiplicity: int
    decisions: tuple = ()

    def price(self, duals, limits, row_duals=None):
        payloads = [
            (self.index, items)
            for items in product((0, 1), repeat=ITEM_COUNT)
            if self.weights @ items <= self.capacity
            and all(is_allowed(decision, (self.index, items)) for decision in self.decisions)
        ]
        if not payloads:
            return Priced(None, math.inf)
        points = np.array([items for _, items in payloads]).T
        costs, matrix = self.costs @ points + self.fixed_cost, self.matrix @ points
        reduced_costs = costs - duals @ matrix
        for row, dual in (row_duals or {}).items():
            reduced_costs -= dual * np.array(row.coefficients([row.key], payloads))[0]
        best = reduced_costs.argmin()
        column = Columns.of(costs[best], matrix[:, [best]], integer=True, payloads=[payloads[best]])
        return Priced(column, reduced_costs[best])


def is_allowed(decision, payload):
    block_index, item, value = decision
    return payload[0] != block_index or payload[1][item] == value


def count_supersets(keys, payloads):
    return [
        [owner == block_index and all(items[item] for item in subset) for owner, items in payloads]
        for block_index, subset in keys
    ]


@dataclass(frozen=True)
class Decomposition:
    """Blocks and explicit variables under linking rows. It also branches and separates."""

    program: Program
    blocks: list

    def source(self, decisions=()):
        return [
            Subproblem(replace(b, decisions=decisions), b.min_multiplicity, b.max_multiplicity)
            for b in self.blocks
        ]

    def allows(self, decision, payload):
        return is_allowed(decision, payload)

    def branch(self, payloads, values):
        """Branch on how many of a block's columns contain a subset of items."""
        return self.list_candidates(payloads, values)[0]

    def list_candidates(self, payloads, values):
        candidates = []
        for size, block in product(range(ITEM_COUNT + 1), self.blocks):
            for subset in combinations(range(ITEM_COUNT), size):
                key = (block.index, subset)
                count = values @ count_supersets([key], payloads)[0]
                if abs(count - round(count)) < 1e-5:
                    continue
                if size == 1 and block.min_multiplicity == block.max_multiplicity == 1:
                    candidates.append([(block.index, *subset, 1), (block.index, *subset, 0)])
                else:
                    make_row = partial(Row, count_supersets, key)
                    candidates.append(
                        [make_row(lower=math.ceil(count)), make_row(upper=math.floor(count))]
                    )
        return candidates

    def separate(self, payloads, values):
        """Halve and round down the last linking row, which no explicit variable enters."""
        upper = self.program.row_upper[-1]
        return [Row(self.compute_cut, 2, upper=upper // 2)] if upper < math.inf else []

    def compute_cut(self, keys, payloads):
        activities = np.array([self.blocks[k].matrix[-1] @ items for k, items in payloads])
        return [activities // divisor for divisor in keys]

    def solve(self, scale=1.0, **options):
        columns = replace(self.program.columns, costs=self.program.columns.costs * scale)
        blocks = [
            replace(b, costs=b.costs * scale, fixed_cost=b.fixed_cost * scale) for b in self.blocks
        ]
        scaled = type(self)(replace(self.program, columns=columns), blocks)
        defaults = {"branching": scaled, "separator": scaled}
        return solve_by_columns(scaled.program, None, scaled.source(), **defaults | options)

    def solve_compact(self):
        """Return the optimum of a MIP with item and use variables for each copy of a block."""
        explicit = self.program.columns
        costs, linking = [explicit.costs], [self.program.matrix.toarray()]
        lower, upper, integer = [explicit.lower], [explicit.upper], [explicit.integer]
        block_rows = [np.zeros((0, len(explicit)))]
        for block in self.blocks:
            for copy in range(block.max_multiplicity):
                costs.append([*block.costs, block.fixed_cost])
                linking.append(np.pad(block.matrix, [(0, 0), (0, 1)]))
                lower.append([0] * ITEM_COUNT + [copy < block.min_multiplicity])
                upper.append(np.ones(ITEM_COUNT + 1))
                integer.append(np.ones(ITEM_COUNT + 1))
                block_rows.append([[*block.weights, -block.capacity]])
        constraints = [
            LinearConstraint(np.hstack(linking), self.program.row_lower, self.program.row_upper),
            LinearConstraint(block_diag(*block_rows), ub=0),
        ]
        solution = milp(
            np.concatenate(costs),
            constraints=constraints,
            integrality=np.concatenate(integer),
            bounds=Bounds(np.concatenate(lower), np.concatenate(upper)),
            options={"mip_rel_gap": 0, "presolve": False},
        )
        return solution.fun if solution.success else math.inf


class StrongDecomposition(Decomposition):
    def list_branches(self, payloads, values):
        return self.list_candidates(payloads, values)[:3]


def make_random_decomposition(rng):
    blocks = []
    for index in range(rng.integers(1, 4)):
        min_count, max_count = [(1, 1), (0, 1), (0, 3), (2, 2), (1, 3)][rng.integers(5)]
        costs = rng.integers(-9, 10, ITEM_COUNT + 1).astype(float)
        matrix = rng.integers(-1, 5, (LINKING_ROW_COUNT, ITEM_COUNT))
        weights, capacity = rng.integers(1, 6, ITEM_COUNT), rng.integers(4, 11)
        blocks.append(
            Block(index, costs[1:], costs[0], matrix, weights, capacity, min_count, max_count)
        )
    count = rng.integers(0, 3)
    explicit = Columns.of(
        rng.integers(-9, 10, count),
        np.pad(rng.integers(-3, 4, (LINKING_ROW_COUNT - 1, count)), [(0, 1), (0, 0)]),
        lower=rng.integers(-2, 2, count),
        upper=rng.integers(2, 5, count),
        integer=rng.random(count) < 0.6,
    )
    right_sides = rng.integers(0, 12, LINKING_ROW_COUNT).astype(float)
    senses = rng.choice(["<", "=", ">"], LINKING_ROW_COUNT)
    lower = np.where(senses == "<", -np.inf, right_sides)
    upper = np.where(senses == ">", np.inf, right_sides)
    kind = StrongDecomposition if rng.random() < 0.5 else Decomposition
    return kind(Program(explicit, lower, upper), blocks)
