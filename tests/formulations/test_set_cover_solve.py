from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from rulegen import backend
from rulegen.backends.stack import Stack
from rulegen.engine.result import Stop
from rulegen.formulations.set_cover.solve import CoverSolver
from rulegen.plugin import Limits, LiteralMatrix
from rulegen.pricing.cascade import Cascade
from tests.support.brute_force import (
    compute_cover_cost,
    compute_cover_optimum,
    enumerate_conjunctions,
)
from tests.support.strategies import make_random_cover_problem, random_generators


def make_solver(pricer="bitset", max_iterations=None, **options):
    cascade = Cascade({pricer: backend("pricer", pricer)})
    master, finalizer = backend("master", "highs"), backend("finalizer", "highs")
    return CoverSolver(Stack(cascade, master, finalizer), max_iterations, **options)


@settings(max_examples=200)
@given(
    random_generators,
    st.sampled_from(["bitset", "bitset:max_nodes=3", "enumeration"]),
    st.sampled_from([1, 2, None]),
)
def test_lower_bound_never_exceeds_optimum(rng, pricer, max_iterations):
    truth, problem = make_random_cover_problem(rng)
    cover = make_solver(pricer, max_iterations).solve(problem, Limits())
    optimum, rules = compute_cover_optimum(truth, problem), cover.conjunctions
    assert cover.result.lower_bound - 1e-6 <= optimum <= cover.result.objective + 1e-6
    assert cover.result.objective == pytest.approx(compute_cover_cost(truth, problem, rules))
    assert sum(1 + len(rule) for rule in rules) <= problem.max_complexity
    assert len(rules) <= (problem.max_rules or 99)


@given(random_generators)
def test_column_generation_matches_full_lp(rng):
    truth, problem = make_random_cover_problem(rng)
    positive_count, rules = (
        problem.positive_count,
        enumerate_conjunctions(range(truth.shape[1]), problem.max_length),
    )
    rules = [rule for rule in rules if len(rule) < problem.max_complexity]
    covers = np.array([truth[:, rule].all(axis=1) for rule in rules], float).T
    sizes = np.array([[1 + len(rule), 1] for rule in rules]).T
    full_lp = linprog(
        np.concatenate([problem.miss_costs, problem.false_costs @ covers[positive_count:]]),
        np.block(
            [
                [-np.eye(positive_count), -covers[:positive_count]],
                [np.zeros((2, positive_count)), sizes],
            ]
        ),
        [*[-1] * positive_count, problem.max_complexity, problem.max_rule_count],
    )
    result = make_solver().solve(problem, Limits()).result
    assert result.stop is Stop.CONVERGED
    assert result.relaxation == pytest.approx(full_lp.fun, abs=1e-6)


@given(random_generators, st.integers(0, 140))
def test_solve_supports_any_first_positive_index(rng, first_positive):
    truth, problem = make_random_cover_problem(rng)
    positive_count = problem.positive_count
    negatives = truth[positive_count:][rng.integers(len(truth) - positive_count, size=140)]
    problem = replace(problem, false_costs=rng.uniform(0, 0.3, 140))
    literals = LiteralMatrix.from_dense(
        np.vstack([negatives[:first_positive], truth[:positive_count], negatives[first_positive:]])
    )
    cover = make_solver().solve(
        replace(problem, literals=literals, first_positive=first_positive), Limits()
    )
    truth = np.vstack([truth[:positive_count], negatives])
    assert cover.result.objective == pytest.approx(
        compute_cover_cost(truth, problem, cover.conjunctions)
    )
    assert cover.result.lower_bound - 1e-6 <= compute_cover_optimum(truth, problem)


def test_expired_deadline_still_returns_rules():
    truth, problem = make_random_cover_problem(np.random.default_rng(3))
    cover = make_solver().solve(problem, Limits(deadline=0))
    assert cover.result.stop is Stop.TIME_LIMIT
    assert cover.result.objective == pytest.approx(
        compute_cover_cost(truth, problem, cover.conjunctions)
    )
    assert cover.result.objective < problem.miss_costs.sum()
