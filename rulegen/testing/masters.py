"""Conformance checks for masters. Each takes the numerical `tolerance` of the solver."""

from contextlib import suppress

import numpy as np

from rulegen.engine.certificate import TOLERANCE_FACTOR, find_certificate_error
from rulegen.engine.limits import Limits
from rulegen.engine.program import Columns, Program
from rulegen.engine.roles import Master
from rulegen.engine.solution import Solution, Status
from rulegen.testing import cases, shapes
from rulegen.testing.assertions import (
    assert_close,
    assert_true,
    assert_unchanged,
    call_with_tight_limits,
)


def check_dual_signs(master: Master, tolerance: float) -> None:
    """Check that min 2x + 3y with x + y >= 4 and x <= 1 has the unique duals 3 and -1."""
    columns = Columns.of([2, 3], [[1, 1], [1, 0]])
    master.load(Program(columns, np.array([4, -np.inf]), np.array([np.inf, 1])))
    duals = master.solve(Limits()).duals
    is_correct = duals is not None and np.allclose(
        duals, [3, -1], rtol=TOLERANCE_FACTOR * tolerance
    )
    assert_true(is_correct, f"the duals are {duals}, expected [3, -1]")


def check_optimal_relaxations(master: Master, tolerance: float) -> None:
    """Check optimality on covering LPs, and that each `load` replaces the previous program."""
    for seed in range(10):
        _assert_solves(master, cases.build_covering_program(seed), tolerance)


def check_kinds_of_row_and_bound(master: Master, tolerance: float) -> None:
    """Check equality, ranged and free rows, and fixed, negative and free variables."""
    for seed in range(15):
        _assert_solves(master, shapes.build_mixed_program(seed), tolerance)
    _assert_solves(master, shapes.build_free_variable_program()[0], tolerance)


def check_extreme_numbers(master: Master, tolerance: float) -> None:
    """Check that a solution reported as optimal is so. A failure that ends the fit is allowed."""
    for program, optimum in shapes.build_extreme_programs():
        with suppress(RuntimeError):
            master.load(program)
            solution = master.solve(Limits())
            if solution.status is Status.OPTIMAL:
                assert_close(solution.objective, optimum, "the objective", 100 * tolerance)


def check_added_columns(master: Master, tolerance: float) -> None:
    """Check that `add` preserves the costs, coefficients and bounds of new columns."""
    for seed in range(5):
        program = cases.build_covering_program(seed, set_count=1)
        master.load(program)
        for step, (lower, upper) in enumerate([(0, np.inf), (0.1, 0.4), (0, np.inf)], 1):
            extra_program = cases.build_covering_program(100 * step + seed, set_count=3)
            columns = Columns.of(
                extra_program.columns.costs[-3:], extra_program.matrix[:, -3:], lower, upper
            )
            master.solve(Limits())
            master.add(columns)
            program = program.extended(columns)
        _assert_optimal(program, master.solve(Limits()), tolerance)


def check_infeasibility(master: Master, tolerance: float) -> None:
    """Check that an infeasible LP gets the status `INFEASIBLE` and no values."""
    master.load(cases.build_infeasible_program())
    solution = master.solve(Limits())
    assert_true(
        solution.status is Status.INFEASIBLE, f"an infeasible LP has status '{solution.status}'"
    )
    assert_true(solution.values is None, "an infeasible LP has values")


def check_degenerate_programs(master: Master, tolerance: float) -> None:
    """Check the status of programs with no columns, no rows or crossed bounds."""
    for description, (program, optimum) in shapes.build_degenerate_programs().items():
        master.load(program)
        solution = master.solve(Limits())
        expected = Status.INFEASIBLE if optimum == np.inf else Status.OPTIMAL
        assert_true(
            solution.status is expected, f"an LP with {description} has status '{solution.status}'"
        )
        assert_close(solution.objective, optimum, f"the objective with {description}", tolerance)


def check_limits(master: Master, tolerance: float) -> None:
    """Check that the solve stops at its limits with a valid status, and does not retain them."""
    program = cases.build_covering_program(0, row_count=400, set_count=800)
    master.load(program)
    for solution in call_with_tight_limits(master.solve):
        assert_true(
            solution.status is not Status.INFEASIBLE, "a limit was reported as infeasibility"
        )
        if solution.status is Status.OPTIMAL:
            _assert_optimal(program, solution, tolerance)
    _assert_optimal(program, master.solve(Limits()), tolerance)


def check_unchanged_inputs(master: Master, tolerance: float) -> None:
    """Check that `load`, `add` and `solve` do not modify their arguments."""
    program, columns = cases.build_covering_program(0), cases.build_covering_program(1).columns
    with assert_unchanged(program, columns):
        master.load(program)
        master.add(columns)
        master.solve(Limits())


def _assert_solves(master: Master, program: Program, tolerance: float) -> None:
    master.load(program)
    _assert_optimal(program, master.solve(Limits()), tolerance)


def _assert_optimal(program: Program, solution: Solution, tolerance: float) -> None:
    assert_true(
        solution.status is Status.OPTIMAL, f"a feasible, bounded LP has status '{solution.status}'"
    )
    violation = find_certificate_error(program, solution, tolerance)
    assert_true(violation is None, str(violation))


CHECKS = (
    check_dual_signs,
    check_optimal_relaxations,
    check_kinds_of_row_and_bound,
    check_extreme_numbers,
    check_added_columns,
    check_infeasibility,
    check_degenerate_programs,
    check_limits,
    check_unchanged_inputs,
)
