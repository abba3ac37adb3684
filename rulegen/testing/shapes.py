"""Small programs of every supported shape, with brute-force optima."""

from itertools import product

import numpy as np

from rulegen.engine.program import Columns, Program

# The distances of a row's lower and upper bounds from its activity at a feasible point.
_ROW_KINDS = {
    "at least": (1, np.inf),
    "at max_value": (np.inf, 1),
    "equal": (0, 0),
    "ranged": (1, 2),
    "free": (np.inf, np.inf),
}
_BOUNDS = ((0, 1), (0, 4), (2, 5), (-3, 2), (-4, -1), (3, 3))


def build_mixed_program(seed: int, *, continuous: bool = False) -> Program:
    """Build an integer program with every row type. `continuous` relaxes the last variable."""
    rng = np.random.default_rng(seed)
    lower, upper = np.array(_BOUNDS)[rng.permutation(len(_BOUNDS))].T
    point = rng.integers(lower, upper + 1)
    matrix = rng.integers(-2, 4, (len(_ROW_KINDS), len(_BOUNDS)))
    below, above = np.array(list(_ROW_KINDS.values())).T
    is_integer = np.ones(len(_BOUNDS), np.bool_)
    is_integer[-1] = not continuous
    columns = Columns.of(rng.normal(size=len(_BOUNDS)).round(2), matrix, lower, upper, is_integer)
    return Program(columns, matrix @ point - below, matrix @ point + above)


def compute_mixed_optimum(program: Program) -> float:
    """Compute the optimum of a `program` from `build_mixed_program` by enumeration.

    A continuous last variable is optimal where a row or one of its bounds is tight.
    """
    columns, matrix = program.columns, program.matrix.toarray()
    ranges = (
        np.arange(lower, upper + 1)
        for lower, upper in zip(columns.lower, columns.upper, strict=True)
    )
    points = np.array(list(product(*ranges)))
    if not columns.integer[-1]:
        candidates, partial_activity = [points], points[:, :-1] @ matrix[:, :-1].T
        for row in np.flatnonzero(matrix[:, -1]):
            for row_bound in filter(np.isfinite, (program.row_lower[row], program.row_upper[row])):
                tight_values = (row_bound - partial_activity[:, row]) / matrix[row, -1]
                last_values = tight_values.clip(columns.lower[-1], columns.upper[-1])
                candidates.append(np.column_stack([points[:, :-1], last_values]))
        points = np.vstack(candidates)
    activity = points @ matrix.T
    is_feasible = (
        (activity >= program.row_lower - 1e-9) & (activity <= program.row_upper + 1e-9)
    ).all(axis=1)
    return float((points[is_feasible] @ columns.costs).min())


def build_free_variable_program() -> tuple[Program, float]:
    """Build a program in which no variable has two finite bounds, and return its optimum too.

    It minimises x - 2y + z subject to x >= -7, 2y <= 6 and z - y >= -20.
    """
    lower, upper = [-np.inf, 0, -np.inf], [np.inf, np.inf, 0]
    columns = Columns.of([1, -2, 1], [[1, 0, 0], [0, 2, 0], [0, -1, 1]], lower, upper, integer=True)
    return Program(columns, np.array([-7, -np.inf, -20]), np.array([np.inf, 6, np.inf])), -30.0


def build_extreme_programs() -> list[tuple[Program, float]]:
    """Build programs with very large or very small numbers, and equal LP and integer optima."""

    def build_one_row(
        costs: list[float],
        coefficients: list[float],
        lower: float,
        upper: float,
        max_value: float = np.inf,
    ) -> Program:
        columns = Columns.of(costs, [coefficients], upper=max_value, integer=True)
        return Program(columns, np.array([lower]), np.array([upper]))

    return [
        (build_one_row([-1], [1], -np.inf, 3e9), -3e9),
        (build_one_row([-1], [1], 0, np.inf, max_value=5e9), -5e9),
        (build_one_row([3e9, 2e9], [1, 1], 2, np.inf, max_value=1), 5e9),
        (build_one_row([2, 3], [2**-17, 2**-16], 1, np.inf, max_value=1e6), 3.0 * 2**16),
        (build_one_row([2e-4, 1e-4], [1, 1], 1e5, np.inf, max_value=1e5), 10.0),
        (build_one_row([1, 3], [1e6, 2e6], 4e6, np.inf, max_value=9), 4.0),
    ]


def build_degenerate_programs() -> dict[str, tuple[Program, float]]:
    """Build programs with no columns, no rows or crossed bounds. Infinity means infeasible."""

    def build_program(bounds: tuple[float, float], row_bounds: tuple[float, float]) -> Program:
        columns = Columns.of([1], [[1]], *bounds, integer=True)
        return Program(columns, np.array(row_bounds[:1], float), np.array(row_bounds[1:], float))

    no_rows = Program(Columns.of([1], np.empty((0, 1)), 2, 5, True), np.empty(0), np.empty(0))
    return {
        "no columns": (Program.of_rows([-1.0], [1.0]), 0.0),
        "no columns and a row that excludes 0": (Program.of_rows([1.0], [2.0]), np.inf),
        "no rows": (no_rows, 2.0),
        "crossed variable bounds": (build_program((3, 2), (0, 9)), np.inf),
        "crossed row bounds": (build_program((0, 9), (3, 2)), np.inf),
    }


def build_near_integer_programs() -> list[tuple[Program, float]]:
    """Build integer programs whose LP optimum is within 1e-6 of an infeasible integer point."""
    lower, upper = np.array([3_000_002.0]), np.array([np.inf])
    rows = ([3_000_001], [3_000_001, 3_000_000])
    return [
        (Program(Columns.of(1, [row], upper=9, integer=True), lower, upper), 2.0) for row in rows
    ]
