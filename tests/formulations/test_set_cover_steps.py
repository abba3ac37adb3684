"""Unit tests of each covering step, because later steps would mask one that has no effect."""

from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pytest
from scipy.optimize import linprog

from rulegen import backend
from rulegen.backends.stack import Stack
from rulegen.engine.column_generation import generate_columns
from rulegen.formulations.local_search import LocalSearch
from rulegen.formulations.set_cover.constraints.base import ClassRows
from rulegen.formulations.set_cover.constraints.min_precision import MinPrecision
from rulegen.formulations.set_cover.degeneracy import find_zero_cost_cover
from rulegen.formulations.set_cover.dominance import remove_dominated_rules
from rulegen.formulations.set_cover.duals import CoverDuals
from rulegen.formulations.set_cover.formulation import Formulation
from rulegen.formulations.set_cover.heuristics import (
    exchange_rules,
    repair_violations,
    round_solution,
    simplify_rules,
)
from rulegen.formulations.set_cover.integer_master import filter_by_reduced_cost
from rulegen.formulations.set_cover.objective import CoverObjective
from rulegen.formulations.set_cover.partition import RowPartition
from rulegen.formulations.set_cover.path import PenaltyPath
from rulegen.formulations.set_cover.pool import Pool
from rulegen.formulations.set_cover.pricing import CoverPricing
from rulegen.formulations.set_cover.problem import CoverProblem
from rulegen.formulations.set_cover.proof import Prover
from rulegen.formulations.set_cover.solve import CoverSolver
from rulegen.formulations.set_cover.work_limits import WorkLimits
from rulegen.plugin import Limits, LiteralMatrix
from tests.support.brute_force import (
    compute_cover_cost,
    compute_cover_optimum,
    enumerate_conjunctions,
)

EMPTY_RULE_SET = ()
PLANTED_RULES = [(0, 1), (2, 3), (4, 5, 6)]


@pytest.fixture(scope="module")
def stack():
    return Stack.of("bitset", "highs", "highs")


def make_problem(truth, labels, max_complexity, max_length):
    """Return `truth` with its positives first, and the covering problem at unit costs."""
    truth, positive_count = truth[np.argsort(~labels, kind="stable")], labels.sum()
    costs = np.ones(positive_count), np.ones(len(truth) - positive_count)
    return truth, CoverProblem(LiteralMatrix.from_dense(truth), *costs, max_complexity, max_length)


def make_planted_problem(seed, max_complexity=10):
    """Make a problem that `PLANTED_RULES`, of complexity 10, solve without error."""
    truth = np.random.default_rng(seed).random((400, 12)) < 0.45
    labels = np.any([truth[:, rule].all(axis=1) for rule in PLANTED_RULES], axis=0)
    return make_problem(truth, labels, max_complexity, 3)


def make_tiny_problem(seed, max_complexity=6):
    """Make a problem with random labels and few enough rules to enumerate every set."""
    truth = np.random.default_rng(seed).random((20, 6)) < 0.5
    truth, problem = make_problem(truth, np.arange(20) < 9, max_complexity, 2)
    return truth, replace(problem, miss_costs=2 * problem.miss_costs)


def parse_problem(positives, negatives, max_complexity):
    """Make a problem from rows given as strings of the literals that hold on them."""
    truth = np.array(
        [[str(literal) in row for literal in range(6)] for row in positives + negatives]
    )
    return make_problem(truth, np.arange(len(truth)) < len(positives), max_complexity, 3)


def make_full_pool(problem):
    pool = Pool(problem)
    pool.add_rules(enumerate_conjunctions(problem.allowed.tolist(), problem.max_length))
    return pool


def get_conjunctions(pool, selected):
    return [pool.conjunctions[rule] for rule in selected]


def compute_complexity(rules):
    return sum(1 + len(rule) for rule in rules)


def compute_cost(truth, pool, selected):
    rules = get_conjunctions(pool, selected)
    assert compute_complexity(rules) <= pool.problem.max_complexity
    return compute_cover_cost(truth, pool.problem, rules)


def enumerate_rule_sets(pool):
    """List every set of the pool's rules within the complexity limit."""
    sets = enumerate_conjunctions(range(len(pool)), pool.problem.max_rule_count)
    return [
        rules
        for rules in [(), *sets]
        if compute_complexity(get_conjunctions(pool, rules)) <= pool.problem.max_complexity
    ]


def solve_full_lp(truth, pool):
    """Return SciPy's optimum of the LP over `pool`, and its duals."""
    problem, positive_count = pool.problem, pool.problem.positive_count
    covers = np.array([truth[:, rule].all(axis=1) for rule in pool.conjunctions], float).T
    sizes = np.array([[1 + len(rule) for rule in pool.conjunctions]])
    lp = linprog(
        np.concatenate([problem.miss_costs, problem.false_costs @ covers[positive_count:]]),
        np.block(
            [
                [-np.eye(positive_count), -covers[:positive_count]],
                [np.zeros((1, positive_count)), sizes],
            ]
        ),
        [*[-1] * positive_count, problem.max_complexity],
    )
    duals = lp.ineqlin.marginals
    return lp.fun, CoverDuals(
        -duals[:positive_count], {problem.complexity_row: duals[positive_count]}
    )


@pytest.mark.parametrize("seed", range(3))
def test_exchange_replaces_suboptimal_rules_at_full_capacity(stack, seed):
    truth, problem = make_planted_problem(seed)
    pool = Pool(problem)
    rules = pool.add_rule_set([(0, 7), (8, 9), (4, 10, 11)])
    for _ in range(2):
        rules = exchange_rules(CoverObjective(pool, stack.cascade), rules, Limits())
    assert compute_cost(truth, pool, rules) == 0


@pytest.mark.parametrize("seed", range(5))
def test_local_search_ends_at_local_optimum(stack, seed):
    truth, problem = make_tiny_problem(seed, 9)
    pool = make_full_pool(problem)
    rules = LocalSearch(CoverObjective(pool, stack.cascade), Limits()).find_local_optimum((0, 1))
    subsets = [rules, *combinations(rules, len(rules) - 1)]
    neighbours = [*subsets, *((*subset, rule) for subset in subsets for rule in range(len(pool)))]
    feasible = [
        other for other in neighbours if compute_complexity(get_conjunctions(pool, other)) <= 9
    ]
    assert compute_cost(truth, pool, rules) == min(
        compute_cost(truth, pool, other) for other in feasible
    )


def test_exchange_reaches_optimum_after_lp_iteration_limit(stack):
    truth, problem = make_planted_problem(0)
    without_exchange, with_exchange = (
        CoverSolver(stack, work_limits=WorkLimits(iterations=0, exchange_rounds=round_count)).solve(
            problem, Limits()
        )
        for round_count in (0, 4)
    )
    assert compute_cover_cost(truth, problem, without_exchange.conjunctions) > 0
    assert compute_cover_cost(truth, problem, with_exchange.conjunctions) == 0


@pytest.mark.parametrize(("max_complexity", "rule_count"), [(10, 3), (6, 2)])
def test_add_rules_finds_missing_rules_within_capacity(stack, max_complexity, rule_count):
    truth, problem = make_planted_problem(0, max_complexity)
    pool = Pool(problem)
    rules = LocalSearch(CoverObjective(pool, stack.cascade), Limits()).add_rules(
        pool.add_rule_set(PLANTED_RULES[:1]), pricing=True
    )
    assert compute_cost(truth, pool, rules) == compute_cover_cost(
        truth, problem, PLANTED_RULES[:rule_count]
    )


@pytest.mark.parametrize(
    ("fractions", "expected"),
    [([0, 0.9, 0.8], 0), ([0, 0.9, 0.4], 0), ([0.6, 0.9, 0.8], 0), ([0.9, 0.6, 0.7], 1)],
)
def test_rounding_uses_lp_values_then_remaining_capacity(stack, fractions, expected):
    # Literal 0 covers most, but the two others cover all.
    truth, problem = parse_problem(["01", "01", "1", "02", "02", "2"], ["3"], 4)
    pool = Pool(problem)
    pool.add_rules([(0,), (1,), (2,)])
    assert (
        compute_cost(
            truth, pool, round_solution(CoverObjective(pool, stack.cascade), np.array(fractions))
        )
        == expected
    )


@pytest.mark.parametrize("seed", range(5))
def test_pruning_keeps_only_rules_with_positive_removal_cost(seed):
    truth, problem = make_tiny_problem(seed, 100)
    pool = make_full_pool(problem)
    kept_rules = pool.prune_rules(tuple(range(len(pool))))
    pruned_cost = compute_cost(truth, pool, kept_rules)
    assert pruned_cost < problem.miss_costs.sum()
    assert all(
        compute_cost(truth, pool, set(kept_rules) - {rule}) > pruned_cost for rule in kept_rules
    )


def test_simplify_drops_only_conditions_that_exclude_no_negative():
    truth, problem = parse_problem(["012", "01", "34"], ["02", "12", "3", "4"], 10)
    pool = Pool(problem)
    simpler = simplify_rules(pool, pool.add_rule_set([(0, 1, 2), (3, 4)]))
    assert (
        compute_cost(truth, pool, simpler),
        compute_complexity(get_conjunctions(pool, simpler)),
    ) == (0, 6)


def test_reduced_cost_filter_keeps_optimal_rules_and_few_others():
    kept_fractions = []
    for seed in range(8):
        truth, problem = make_tiny_problem(seed)
        pool = make_full_pool(problem)
        costs = {rules: compute_cost(truth, pool, rules) for rules in enumerate_rule_sets(pool)}
        cutoff, duals = min(costs.values()), solve_full_lp(truth, pool)[1]
        expected = {
            rule for rules, total_cost in costs.items() if total_cost <= cutoff for rule in rules
        }
        # Under duals that are not optimal, some reduced costs are negative.
        assert expected <= set(
            filter_by_reduced_cost(pool, CoverDuals(problem.miss_costs, {}), cutoff)
        )
        kept_rules = filter_by_reduced_cost(pool, duals, cutoff)
        assert expected <= set(kept_rules)
        kept_fractions.append(len(kept_rules) / len(pool))
    assert np.mean(kept_fractions) < 0.5


@pytest.mark.parametrize("seed", range(3))
def test_dominance_keeps_exactly_the_undominated_rules(seed):
    truth = np.random.default_rng(seed).random((80, 9)) < 0.25
    truth, problem = make_problem(truth, np.arange(80) < 70, 20, 3)
    pool = make_full_pool(problem)
    covers = np.array([truth[:, rule].all(axis=1) for rule in pool.conjunctions])
    # Lower is better in every column, and no two pool rules are equal in all columns.
    criteria = np.column_stack(
        [~covers[:, :70], covers[:, 70:].sum(axis=1), [len(rule) for rule in pool.conjunctions]]
    )
    expected = [
        index
        for index, rule_criteria in enumerate(criteria)
        if (criteria <= rule_criteria).all(axis=1).sum() == 1
    ]
    assert len(expected) < len(pool)
    assert remove_dominated_rules(pool, np.arange(len(pool))).tolist() == expected


def test_zero_cost_cover_is_found_from_empty_pool(stack):
    truth, problem = make_planted_problem(0)
    pool = Pool(problem)

    def run_generation(master):
        return generate_columns(master, CoverPricing(master, stack.cascade), Limits())

    selected, iterations = find_zero_cost_cover(
        pool, EMPTY_RULE_SET, run_generation, stack.master, stack.finalizer, Limits()
    )
    assert compute_cost(truth, pool, selected) == 0
    assert {iteration.bound for iteration in iterations} == {0}


def test_repair_satisfies_constraint_at_near_optimal_cost(stack):
    costs, optima = [], []
    for seed in range(8):
        truth, problem = make_tiny_problem(seed)
        is_positive = np.arange(20) < 9
        rows = MinPrecision(0.8).rows(ClassRows(is_positive, np.ones(20)))

        def is_precise(rules, truth=truth):
            covers = np.array([truth[:, rule].all(axis=1) for rule in rules]).reshape(-1, 20)
            return 4 * covers[:, 9:].sum() <= covers[:, :9].any(axis=0).sum()

        full_pool, pool = make_full_pool(problem), Pool(replace(problem, side_rows=tuple(rows)))
        sets = [
            get_conjunctions(full_pool, rule_set) for rule_set in enumerate_rule_sets(full_pool)
        ]
        optima.append(
            min(
                compute_cover_cost(truth, problem, rule_set)
                for rule_set in sets
                if is_precise(rule_set)
            )
        )
        start = min(
            sets, key=lambda rules: (is_precise(rules), compute_cover_cost(truth, problem, rules))
        )
        selected = pool.add_rule_set(
            CoverSolver(stack).solve(pool.problem, Limits(), start).conjunctions
        )
        repaired = repair_violations(
            CoverObjective(pool, stack.cascade), pool.add_rule_set(start), Limits(), pricing=True
        )
        assert is_precise(get_conjunctions(pool, repaired))
        assert is_precise(get_conjunctions(pool, selected))
        costs.append(compute_cost(truth, pool, selected))
    assert sum(optima) <= sum(costs) <= 1.05 * sum(optima)


@pytest.mark.parametrize("seed", range(3))
def test_penalty_path_is_near_planted_cost_at_every_penalty(stack, seed):
    truth, problem = make_planted_problem(seed, 30)
    path, sizes = PenaltyPath(problem, stack.cascade, rule_penalty=0.0), []
    subsets = [rules for count in range(4) for rules in combinations(PLANTED_RULES, count)]
    for penalty in 0.3 * 2.0 ** np.arange(7, -1, -1):
        path.solve(penalty, Limits())
        total_cost, *reference_costs = (
            compute_cover_cost(truth, problem, rules) + penalty * compute_complexity(rules)
            for rules in (path.conjunctions, *subsets)
        )
        assert total_cost <= 1.1 * min(reference_costs)
        sizes.append(compute_complexity(path.conjunctions))
    assert (compute_cover_cost(truth, problem, path.conjunctions), sizes[-1]) == (0, 10)
    assert sizes[0] < sizes[-1]
    assert all(before <= after for before, after in pairwise(sizes))


def test_lower_penalty_replaces_an_impure_rule_by_a_longer_one(stack):
    truth, problem = parse_problem(["01"] * 30, ["0"] + ["1"] * 20, 10)
    path, errors = PenaltyPath(problem, stack.cascade, rule_penalty=0.0), []
    path.pool.add_rules([(0, 1)])
    for penalty in (4.0, 0.3):
        path.solve(penalty, Limits())
        errors.append(compute_cover_cost(truth, problem, path.conjunctions))
    assert errors == [1, 0]


def test_penalty_path_prefers_several_pure_rules_to_one_impure_rule(stack):
    truth, problem = parse_problem(["01", "02", "03"] * 20, ["0"] * 12, 10)
    path = PenaltyPath(problem, stack.cascade, rule_penalty=0.0)
    path.solve(0.3, Limits())
    assert compute_cover_cost(truth, problem, path.conjunctions) == 0


def test_partition_merges_exactly_the_identically_covered_positives():
    truth, problem = make_planted_problem(0)
    pool, partition = Pool(problem), RowPartition(problem)
    pool.add_rules([*PLANTED_RULES, (7,), (8, 9)])
    covers = np.array(
        [truth[: problem.positive_count, rule].all(axis=1) for rule in pool.conjunctions]
    ).T
    assert partition.split_parts(pool.covers[:2])
    assert partition.split_parts(pool.covers[2:])
    assert not partition.split_parts(pool.covers)
    is_same_cover = (covers[:, None] == covers).all(axis=2)
    assert np.array_equal(partition.part_indices[:, None] == partition.part_indices, is_same_cover)
    assert np.array_equal(
        partition.sum_by_part(problem.miss_costs)[partition.part_indices], is_same_cover.sum(1)
    )

    master = backend("master", "highs")
    master.load(Formulation(pool, partition, integer=False).build_program(np.arange(len(pool))))
    assert master.solve(Limits()).objective == pytest.approx(solve_full_lp(truth, pool)[0])


def test_proof_closes_gap_from_empty_pool(stack):
    prover, gap_count = Prover.from_stack(stack), 0
    for seed in range(12):
        truth, problem = make_tiny_problem(seed, 7)
        lp_optimum, duals = solve_full_lp(truth, make_full_pool(problem))
        pool, optimum = Pool(problem), compute_cover_optimum(truth, problem)
        selected, bound = prover.close_gap(pool, EMPTY_RULE_SET, duals, lp_optimum, Limits())
        assert compute_cost(truth, pool, selected) == optimum == problem.round_up_bound(bound)
        gap_count += optimum > lp_optimum + 1e-6
    assert gap_count
