"""Conformance checks for pricers. A heuristic passes if its conjunctions and bounds are valid."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from rulegen.engine.certificate import TOLERANCE_FACTOR
from rulegen.engine.limits import Limits
from rulegen.errors import BackendError
from rulegen.pricing.matrix import LiteralMatrix
from rulegen.pricing.problem import Pricer, SearchProblem
from rulegen.pricing.verify import (
    check_feasible,
    find_undominated,
    is_bound_violated,
    verify_result,
)
from rulegen.testing import cases
from rulegen.testing.assertions import (
    assert_true,
    assert_unchanged,
    call_with_tight_limits,
    call_with_work_limit,
)


def check_trivial_problem(pricer: Pricer, tolerance: float) -> None:
    """Check that the pricer, even a heuristic, finds a single separating literal."""
    truth = np.array([[1, 1], [1, 0], [0, 1], [0, 0]] * 5)
    weights = np.array([-1.0, -1, 2, 2] * 5)
    problem = SearchProblem(LiteralMatrix.from_dense(truth), weights, np.arange(2), 2, cutoff=0)
    conjunctions = pricer.search(problem, Limits()).conjunctions
    assert_true(len(conjunctions), "the pricer missed a single literal that separates the rows")


def check_conjunctions_and_bounds(pricer: Pricer, tolerance: float) -> None:
    """Check conjunctions and bounds against brute force."""
    for seed in range(18):
        _assert_valid_search(pricer, cases.build_search_problem(seed), Limits(), tolerance)


def check_rest_bounds(pricer: Pricer, tolerance: float) -> None:
    """Check that every conjunction omitted below a reported `rest_bound` is dominated."""
    for seed in range(12):
        problem = cases.build_search_problem(seed, guarded=seed % 4 == 3)
        sorted_values = sorted(cases.compute_search_values(problem).values())
        cutoff = sorted_values[len(sorted_values) // 2] + 0.01 if sorted_values else 0.0
        problem = replace(problem, cutoff=cutoff, max_results=(2, 200)[seed % 2])
        result, values = pricer.search(problem, Limits()), cases.compute_search_values(problem)
        threshold = min(result.rest_bound, cutoff) - TOLERANCE_FACTOR * tolerance
        listed = verify_result(problem, result, "under test").conjunctions
        omitted = find_undominated(
            problem,
            listed,
            [conjunction for conjunction in values if values[conjunction] < threshold],
        )
        assert_true(
            omitted is None,
            f"the result omits {omitted}, whose value is below rest_bound {result.rest_bound:g}",
        )


def check_listings(pricer: Pricer, tolerance: float) -> None:
    """Check that a complete result of the optional `list_all` omits only dominated conjunctions."""
    list_all = getattr(pricer, "list_all", None)
    if not list_all:
        return
    for seed in range(12):
        problem = cases.build_search_problem(seed)
        values = cases.compute_search_values(problem)
        cutoff = float(np.median(list(values.values()))) + 0.01
        problem = replace(problem, cutoff=cutoff, max_results=(2, 10_000)[seed % 2])
        listing = list_all(problem, Limits())
        check_feasible(problem, listing.conjunctions, "under test")
        expected = [
            conjunction
            for conjunction in values
            if values[conjunction] < cutoff - TOLERANCE_FACTOR * tolerance
        ]
        omitted = find_undominated(problem, listing.conjunctions, expected, by_length=True)
        assert_true(
            omitted is None or not listing.is_complete,
            f"list_all reported is_complete but omits {omitted}",
        )


def check_guards(pricer: Pricer, tolerance: float) -> None:
    """Check searches with guarded rows, budgets and margins."""
    for seed in range(18):
        _assert_valid_search(
            pricer, cases.build_search_problem(seed, guarded=True), Limits(), tolerance
        )


def check_extreme_numbers(pricer: Pricer, tolerance: float) -> None:
    """Check very large and very small weights. The pricer may reject them with `BackendError`."""
    for seed, scale in enumerate([1e9, 1e9, 1e-4, 1e-4, 1e6]):
        problem = cases.build_search_problem(seed)
        scaled = replace(
            problem,
            weights=scale * problem.weights,
            offset=scale * problem.offset,
            literal_cost=scale * problem.literal_cost,
        )
        with suppress(BackendError):
            _assert_valid_search(pricer, scaled, Limits(), tolerance)


def check_infeasibility(pricer: Pricer, tolerance: float) -> None:
    """Check searches with no allowed literal, and with an unsatisfiable guard."""
    problem = cases.build_search_problem(1)
    infeasible = replace(problem, guarded=problem.literals.everyone, budget=0, margin=3)
    _assert_valid_search(pricer, replace(problem, allowed=problem.allowed[:0]), Limits(), tolerance)
    _assert_valid_search(pricer, infeasible, Limits(), tolerance)


def check_limits(pricer: Pricer, tolerance: float) -> None:
    """Check that the search stops at its limits, with valid bounds."""
    for seed in range(4):
        _assert_valid_search(pricer, cases.build_search_problem(seed), Limits(nodes=1), tolerance)
    problem, planted_value = cases.build_hard_search_problem()
    for result in call_with_tight_limits(lambda limits: pricer.search(problem, limits)):
        verified = verify_result(problem, result, "under test")
        assert_true(
            not is_bound_violated(result.bound, planted_value),
            f"bound {result.bound:g} after a timeout exceeds the feasible value {planted_value:g}",
        )
        is_listed = verified.values.min(initial=np.inf) <= planted_value
        is_valid_bound = is_listed or not is_bound_violated(result.rest_bound, planted_value)
        assert_true(
            is_valid_bound,
            f"rest_bound {result.rest_bound:g} after a timeout exceeds "
            f"the omitted value {planted_value:g}",
        )


def check_work_limits(pricer: Pricer, tolerance: float) -> None:
    """Check that `Limits.work` ends a hard search reproducibly, with a valid bound."""
    for seed, work in enumerate([0.0, 1e-3, 0.01, 1.0]):
        _assert_valid_search(pricer, cases.build_search_problem(seed), Limits(work=work), tolerance)
    problem, planted_value = cases.build_hard_search_problem()
    problem = replace(problem, cutoff=planted_value + 1)
    first, second = call_with_work_limit(lambda limits: pricer.search(problem, limits))
    verify_result(problem, first, "under test")
    is_reproducible = list(first.conjunctions) == list(second.conjunctions)
    assert_true(is_reproducible, "equal work limits gave different conjunctions")
    assert_true(
        not is_bound_violated(first.bound, planted_value),
        f"bound {first.bound:g} at a work limit exceeds the feasible value {planted_value:g}",
    )


def check_unchanged_inputs(pricer: Pricer, tolerance: float) -> None:
    """Check that `search` does not modify the arrays of its problem."""
    problem = cases.build_search_problem(1, guarded=True)
    with assert_unchanged(problem.literals.bits, problem.weights, problem.allowed, problem.guarded):
        pricer.search(problem, Limits())


def _assert_valid_search(
    pricer: Pricer, problem: SearchProblem, limits: Limits, tolerance: float
) -> None:
    values = cases.compute_search_values(problem)
    result = pricer.search(problem, limits)
    slack = TOLERANCE_FACTOR * tolerance * max(1.0, np.abs(problem.weights).max())
    assert_true(
        len(result.conjunctions) <= problem.max_results,
        f"got {len(result.conjunctions)} conjunctions for max_results={problem.max_results}",
    )
    for conjunction in result.conjunctions:
        value = values.get(tuple(sorted(conjunction)), np.nan)
        assert_true(not np.isnan(value), f"{conjunction} violates allowed, max_length or the guard")
        assert_true(
            value < problem.cutoff + slack,
            f"{conjunction} has value {value:g}, not below the cutoff {problem.cutoff:g}",
        )
    optimum = min(values.values(), default=np.inf)
    assert_true(
        result.bound <= optimum + slack,
        f"the bound {result.bound:g} exceeds the optimum {optimum:g}",
    )


CHECKS = (
    check_trivial_problem,
    check_conjunctions_and_bounds,
    check_rest_bounds,
    check_listings,
    check_guards,
    check_extreme_numbers,
    check_infeasibility,
    check_limits,
    check_work_limits,
    check_unchanged_inputs,
)
