"""Conformance checks for the optional methods of `IncrementalMaster`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from rulegen.common.bitsets import Floats, Indices
from rulegen.engine.certificate import find_certificate_error
from rulegen.engine.limits import Limits
from rulegen.engine.program import Columns, Program
from rulegen.engine.roles import IncrementalMaster, Master
from rulegen.engine.solution import Solution, Status
from rulegen.testing.assertions import CheckSkipped, assert_close, assert_true, assert_unchanged

_SEQUENCE_COUNT, _STEP_COUNT = 8, 8
_INITIAL_ROW_COUNT, _INITIAL_COLUMN_COUNT = 5, 8
_MAX_BATCH_SIZE = 3
# The bounds of an upper-bounded, lower-bounded, equality, ranged and free row. Zero satisfies each.
_ROW_BOUNDS = np.array([(-np.inf, 1), (-1, np.inf), (0, 0), (-2, 1), (-np.inf, np.inf)])
# A variable that is fixed at 1 can make the LP infeasible.
_VARIABLE_BOUNDS = np.array([(0, 1), (0, 4), (-3, 2), (-2, 0), (-1, 3), (0, 0), (1, 1)], np.float64)

# Draws the arguments of a method, and returns them with the program that the call should give.
type Modification = Callable[[Program, Generator], tuple[tuple[Any, ...], Program]]


def check_set_bounds(master: Master, tolerance: float) -> None:
    """Check `set_bounds` against a fresh load."""
    _assert_matches_fresh_load(master, "set_bounds", tolerance)


def check_set_costs(master: Master, tolerance: float) -> None:
    """Check `set_costs` against a fresh load."""
    _assert_matches_fresh_load(master, "set_costs", tolerance)


def check_remove_columns(master: Master, tolerance: float) -> None:
    """Check `remove_columns` against a fresh load, down to an LP without columns."""
    _assert_matches_fresh_load(master, "remove_columns", tolerance)


def check_add_rows(master: Master, tolerance: float) -> None:
    """Check `add_rows` against a fresh load."""
    _assert_matches_fresh_load(master, "add_rows", tolerance)


def check_remove_rows(master: Master, tolerance: float) -> None:
    """Check `remove_rows` against a fresh load, down to an LP without rows."""
    _assert_matches_fresh_load(master, "remove_rows", tolerance)


def check_mixed_modifications(master: Master, tolerance: float) -> None:
    """Check sequences of all modifications against a fresh load."""
    _assert_matches_fresh_load(master, None, tolerance)


def _assert_matches_fresh_load(master: Master, method: str | None, tolerance: float) -> None:
    """Check seeded sequences of calls of `method` and `add`; of all methods if it is None."""
    if not isinstance(master, IncrementalMaster):
        raise CheckSkipped("the master is not an IncrementalMaster")
    methods = list(_MODIFICATIONS) if method is None else [method, method, method, "add"]
    for seed in range(_SEQUENCE_COUNT * (len(methods) if method is None else 1)):
        rng = np.random.default_rng(seed)
        columns = _draw_columns(_INITIAL_ROW_COUNT, _INITIAL_COLUMN_COUNT, rng)
        program = Program(columns, *_draw_bounds(_ROW_BOUNDS, _INITIAL_ROW_COUNT, rng))
        master.load(program)
        master.solve(Limits())
        calls, results = [], []
        for _ in range(_STEP_COUNT):
            # The engine makes several modifications between solves.
            for name in rng.choice(methods, rng.integers(1, 3)).tolist():
                arguments, program = _MODIFICATIONS[name](program, rng)
                with assert_unchanged(arguments):
                    getattr(master, name)(*arguments)
                calls.append(name)
            results.append((f"after {', '.join(calls)}", program, master.solve(Limits())))
        for context, program, solution in results:
            master.load(program)
            _assert_equivalent(program, solution, master.solve(Limits()), context, tolerance)


def _assert_equivalent(
    program: Program, actual: Solution, expected: Solution, context: str, tolerance: float
) -> None:
    assert_true(
        actual.status is expected.status,
        f"{context}, the status is '{actual.status}', but '{expected.status}' after a fresh load",
    )
    if expected.status is Status.OPTIMAL:
        assert_close(actual.objective, expected.objective, f"{context}, the objective", tolerance)
        # Values or duals in the wrong order fail the certificate.
        violation = find_certificate_error(program, actual, tolerance)
        assert_true(violation is None, f"{context}, {violation}")


def _draw_indices(count: int, rng: Generator) -> Indices:
    return np.sort(rng.permutation(count)[: rng.integers(1, _MAX_BATCH_SIZE + 1)])


def _draw_bounds(choices: Floats, count: int, rng: Generator) -> tuple[Floats, Floats]:
    lower, upper = rng.choice(choices, count).T.copy()
    return lower, upper


def _draw_matrix(row_count: int, column_count: int, rng: Generator) -> Floats:
    return rng.choice([-2, -1, 0, 0, 1, 3], (row_count, column_count)).astype(np.float64)


def _draw_columns(row_count: int, column_count: int, rng: Generator) -> Columns:
    matrix = _draw_matrix(row_count, column_count, rng)
    bounds = _draw_bounds(_VARIABLE_BOUNDS, column_count, rng)
    return Columns.of(rng.normal(size=column_count), matrix, *bounds)


def _replace_values(program: Program, indices: Indices, **new_values: Floats) -> Program:
    arrays = {name: getattr(program.columns, name).copy() for name in new_values}
    for name, values in new_values.items():
        arrays[name][indices] = values
    return replace(program, columns=replace(program.columns, **arrays))


def _draw_add(program: Program, rng: Generator) -> tuple[tuple[Any, ...], Program]:
    columns = _draw_columns(program.n_rows, int(rng.integers(1, _MAX_BATCH_SIZE + 1)), rng)
    return (columns,), program.extended(columns)


def _draw_set_bounds(program: Program, rng: Generator) -> tuple[tuple[Any, ...], Program]:
    indices = _draw_indices(len(program.columns), rng)
    lower, upper = _draw_bounds(_VARIABLE_BOUNDS, len(indices), rng)
    return (indices, lower, upper), _replace_values(program, indices, lower=lower, upper=upper)


def _draw_set_costs(program: Program, rng: Generator) -> tuple[tuple[Any, ...], Program]:
    indices = _draw_indices(len(program.columns), rng)
    costs = rng.normal(size=len(indices))
    return (indices, costs), _replace_values(program, indices, costs=costs)


def _draw_remove_columns(program: Program, rng: Generator) -> tuple[tuple[Any, ...], Program]:
    indices = _draw_indices(len(program.columns), rng)
    remaining = np.delete(np.arange(len(program.columns)), indices)
    return (indices,), replace(program, columns=program.columns.take(remaining))


def _draw_add_rows(program: Program, rng: Generator) -> tuple[tuple[Any, ...], Program]:
    row_count = int(rng.integers(1, _MAX_BATCH_SIZE + 1))
    matrix = _draw_matrix(row_count, len(program.columns), rng)
    lower, upper = _draw_bounds(_ROW_BOUNDS, row_count, rng)
    return (matrix, lower, upper), Program(
        program.columns.append_rows(matrix, program.n_rows),
        np.append(program.row_lower, lower),
        np.append(program.row_upper, upper),
    )


def _draw_remove_rows(program: Program, rng: Generator) -> tuple[tuple[Any, ...], Program]:
    indices = _draw_indices(program.n_rows, rng)
    return (indices,), program.take_rows(np.delete(np.arange(program.n_rows), indices))


_MODIFICATIONS: dict[str, Modification] = {
    "add": _draw_add,
    "set_bounds": _draw_set_bounds,
    "set_costs": _draw_set_costs,
    "remove_columns": _draw_remove_columns,
    "add_rows": _draw_add_rows,
    "remove_rows": _draw_remove_rows,
}

CHECKS = (
    check_set_bounds,
    check_set_costs,
    check_remove_columns,
    check_add_rows,
    check_remove_rows,
    check_mixed_modifications,
)
