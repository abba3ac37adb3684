"""Seeded problems for the conformance checks, with brute-force reference solutions."""

from itertools import combinations, product

import numpy as np

from rulegen.common.bitsets import Floats, pack, unpack
from rulegen.engine.program import Columns, Program
from rulegen.pricing.matrix import Conjunction, LiteralMatrix
from rulegen.pricing.problem import SearchProblem


def build_covering_program(seed: int, row_count: int = 8, set_count: int = 9) -> Program:
    """Build a budgeted covering program whose first `row_count` variables are the misses."""
    rng = np.random.default_rng(seed)
    sets = rng.random((row_count, set_count)) < max(0.04, 3 / row_count)
    matrix = np.block(
        [[np.eye(row_count), sets], [np.zeros(row_count), rng.integers(2, 5, set_count)]]
    )
    costs = np.concatenate([rng.uniform(2, 5, row_count), rng.uniform(0, 2, set_count)])
    lower = np.append(np.ones(row_count), -np.inf)
    upper = np.append(np.full(row_count, np.inf), min(row_count - 1, 40))
    return Program(Columns.of(costs, matrix, upper=1, integer=True), lower, upper)


def compute_covering_optimum(program: Program) -> float:
    """Compute the optimum of a covering `program` by enumerating all subsets of its sets."""
    row_count, costs = program.n_rows - 1, program.columns.costs
    choices = np.array(list(product([0, 1], repeat=len(costs) - row_count)))
    activity = choices @ program.matrix.toarray()[:, row_count:].T
    totals = choices @ costs[row_count:] + (activity[:, :-1] == 0) @ costs[:row_count]
    return float(totals[activity[:, -1] <= program.row_upper[-1]].min())


def build_empty_cover(program: Program) -> Floats:
    """Build the feasible point of the covering `program` that misses every row."""
    return (np.arange(len(program.columns)) < program.n_rows - 1).astype(np.float64)


def build_infeasible_program() -> Program:
    """Build a program with two binary variables whose sum must be at least 2 and at most 1."""
    columns = Columns.of([1, 1], [[1, 1], [1, 1]], upper=1, integer=True)
    return Program(columns, np.array([2, -np.inf]), np.array([np.inf, 1]))


def build_search_problem(seed: int, *, guarded: bool = False) -> SearchProblem:
    """Build a search problem small enough for brute force. `seed` also cycles its options."""
    rng = np.random.default_rng(seed)
    row_count = (63, 64, 65, 20, 130)[seed % 5]  # on both sides of a 64-bit word boundary
    length_phase = seed + 1 if guarded else seed
    weights = rng.normal(size=row_count) if seed % 2 else rng.choice([-2.5, 0.0, 1.0], row_count)
    return SearchProblem(
        LiteralMatrix.from_dense(rng.random((row_count, 9)) < rng.uniform(0.4, 0.8, 9)),
        weights.astype(np.float64),
        np.sort(rng.permutation(9)[:7]),
        max_length=1 + length_phase % 4,
        offset=0.4,
        literal_cost=(0.0, 0.3, 1.1)[seed % 3],
        guarded=pack(rng.random(row_count) < 0.15) if guarded else None,
        budget=int(rng.integers(0, 2 + row_count // 15)),
        margin=1 + seed // 2 % 2,
        cutoff=(np.inf, np.inf, -0.01)[seed // 3 % 3],
        max_results=3,
    )


def compute_search_values(problem: SearchProblem) -> dict[Conjunction, float]:
    """Compute the value of every feasible conjunction of `problem` from the definition."""
    truth, row_count = problem.literals.dense(), problem.literals.n_rows
    guarded = (
        np.zeros(row_count, bool) if problem.guarded is None else unpack(problem.guarded, row_count)
    )
    values = {}
    for length in range(1, problem.max_length + 1):
        for conjunction in combinations(problem.allowed.tolist(), length):
            misses = (~truth[:, conjunction]).sum(axis=1)
            if (misses[guarded] < problem.margin).sum() <= problem.budget:
                fixed_cost = problem.offset + problem.literal_cost * length
                values[conjunction] = fixed_cost + problem.weights[misses == 0].sum()
    return values


def build_hard_search_problem() -> tuple[SearchProblem, float]:
    """Build a noisy search problem that is slow to solve, with a planted conjunction's value."""
    rng = np.random.default_rng(0)
    truth = rng.random((600, 150)) < 0.8
    planted = truth[:, -7:].all(axis=1)
    weights = np.where(planted, -1.0, rng.normal(0.1, 1, 600))
    problem = SearchProblem(LiteralMatrix.from_dense(truth), weights, np.arange(150), max_length=8)
    return problem, -float(planted.sum())
