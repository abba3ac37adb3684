"""Conformance checks for finalizers. A heuristic passes if its statuses and bounds are valid.

Every finalizer must accept covering programs. It may reject other shapes with `BackendError`.
"""

from contextlib import suppress

import numpy as np

from rulegen.engine.certificate import TOLERANCE_FACTOR
from rulegen.engine.limits import Limits
from rulegen.engine.program import Program
from rulegen.engine.roles import Finalizer
from rulegen.engine.solution import Solution, Status
from rulegen.errors import BackendError
from rulegen.testing import cases, shapes
from rulegen.testing.assertions import (
    assert_close,
    assert_true,
    assert_unchanged,
    call_with_tight_limits,
    call_with_work_limit,
)


def check_solutions_and_bounds(finalizer: Finalizer, tolerance: float) -> None:
    """Check solutions and bounds on covering programs against brute force."""
    for seed in range(12):
        program = cases.build_covering_program(seed)
        solution = finalizer.solve(program, Limits())
        assert_true(
            solution.values is not None,
            "the finalizer returned no solution to a small feasible covering program",
        )
        _assert_valid_solution(
            program, solution, cases.compute_covering_optimum(program), tolerance
        )


def check_kinds_of_row_and_bound(finalizer: Finalizer, tolerance: float) -> None:
    """Check equality, ranged and free rows, over general integers with any bounds."""
    for seed in range(12):
        program = shapes.build_mixed_program(seed)
        _assert_valid_or_rejected(
            finalizer, program, shapes.compute_mixed_optimum(program), tolerance
        )
    _assert_valid_or_rejected(finalizer, *shapes.build_free_variable_program(), tolerance)


def check_continuous_variables(finalizer: Finalizer, tolerance: float) -> None:
    """Check programs with both continuous and integer variables."""
    for seed in range(12):
        program = shapes.build_mixed_program(seed, continuous=True)
        _assert_valid_or_rejected(
            finalizer, program, shapes.compute_mixed_optimum(program), tolerance
        )


def check_extreme_numbers(finalizer: Finalizer, tolerance: float) -> None:
    """Check very large and very small bounds, costs and coefficients."""
    for program, optimum in (
        *shapes.build_extreme_programs(),
        *shapes.build_near_integer_programs(),
    ):
        _assert_valid_or_rejected(finalizer, program, optimum, tolerance)


def check_starting_points(finalizer: Finalizer, tolerance: float) -> None:
    """Check that a poor or infeasible `start` does not degrade the solution."""
    program = cases.build_covering_program(0)
    feasible, optimum = cases.build_empty_cover(program), cases.compute_covering_optimum(program)
    for start in (feasible, np.zeros_like(feasible)):
        solution = finalizer.solve(program, Limits(), start)
        assert_true(
            solution.objective < program.cost_of(feasible),
            f"the objective {solution.objective:g} does not improve on the empty cover",
        )
        _assert_valid_solution(program, solution, optimum, tolerance)


def check_infeasibility(finalizer: Finalizer, tolerance: float) -> None:
    """Check that an infeasible program yields no solution."""
    with suppress(BackendError):
        solution = finalizer.solve(cases.build_infeasible_program(), Limits())
        is_solved = solution.values is not None or solution.status is Status.OPTIMAL
        assert_true(not is_solved, "the finalizer reported a solution to an infeasible program")


def check_degenerate_programs(finalizer: Finalizer, tolerance: float) -> None:
    """Check the status of programs with no columns, no rows or crossed bounds."""
    for description, (program, optimum) in shapes.build_degenerate_programs().items():
        with suppress(BackendError):
            solution = finalizer.solve(program, Limits())
            if optimum < np.inf:
                _assert_valid_solution(program, solution, optimum, tolerance)
            else:
                is_solved = solution.values is not None or solution.status is Status.OPTIMAL
                assert_true(
                    not is_solved,
                    f"the finalizer reported a solution to a program with {description}",
                )


def check_work_limits(finalizer: Finalizer, tolerance: float) -> None:
    """Check that `Limits.work` ends a hard solve reproducibly, with valid claims."""
    program = cases.build_covering_program(0, row_count=150, set_count=300)
    start = cases.build_empty_cover(program)
    first, second = call_with_work_limit(lambda limits: finalizer.solve(program, limits, start))
    assert_true(
        first.objective == second.objective,
        f"equal work limits gave objectives {first.objective:g} and {second.objective:g}",
    )
    _assert_valid_solution(program, first, min(program.cost_of(start), first.objective), tolerance)


def check_limits(finalizer: Finalizer, tolerance: float) -> None:
    """Check that the solve stops at its limits, with a valid status and bound."""
    program = cases.build_covering_program(0, row_count=300, set_count=500)
    solutions = list(call_with_tight_limits(lambda limits: finalizer.solve(program, limits)))
    solutions.append(finalizer.solve(program, Limits.after(0.5, nodes=1)))
    upper_bound = min(program.cost_of(cases.build_empty_cover(program)), solutions[-1].objective)
    for solution in solutions:
        _assert_valid_solution(program, solution, min(upper_bound, solution.objective), tolerance)


def check_unchanged_inputs(finalizer: Finalizer, tolerance: float) -> None:
    """Check that `solve` does not modify its arguments."""
    program = cases.build_covering_program(0)
    start = cases.build_empty_cover(program)
    with assert_unchanged(program, start):
        finalizer.solve(program, Limits(), start)


def _assert_valid_or_rejected(
    finalizer: Finalizer, program: Program, optimum: float, tolerance: float
) -> None:
    with suppress(BackendError):
        _assert_valid_solution(program, finalizer.solve(program, Limits()), optimum, tolerance)


def _assert_valid_solution(
    program: Program, solution: Solution, upper_bound: float, tolerance: float
) -> None:
    """Assert that `solution` is consistent with `upper_bound`, the best known feasible cost."""
    assert_true(
        solution.status is not Status.INFEASIBLE, "the status of a feasible program is 'infeasible'"
    )
    max_bound = upper_bound + TOLERANCE_FACTOR * tolerance * max(1.0, abs(upper_bound))
    assert_true(
        solution.bound <= max_bound,
        f"the bound {solution.bound:g} exceeds the feasible objective {upper_bound:g}",
    )
    if solution.values is None:
        assert_true(
            solution.status is Status.LIMIT,
            f"the status is '{solution.status}', but values is None",
        )
        assert_true(
            solution.objective == np.inf,
            f"the objective is {solution.objective:g}, but values is None",
        )
        return
    for point in (solution.values, *solution.others):
        assert_true(program.is_feasible(point), "the finalizer returned infeasible values")
    assert_close(solution.objective, program.cost_of(solution.values), "the objective", tolerance)
    if solution.status is Status.OPTIMAL:
        assert_close(
            solution.objective, upper_bound, "the objective reported as optimal", tolerance
        )


CHECKS = (
    check_solutions_and_bounds,
    check_kinds_of_row_and_bound,
    check_continuous_variables,
    check_extreme_numbers,
    check_starting_points,
    check_infeasibility,
    check_degenerate_programs,
    check_work_limits,
    check_limits,
    check_unchanged_inputs,
)
