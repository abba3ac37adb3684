"""Solver-neutral presolve, for programs on which solvers' statuses disagree."""

import math
from dataclasses import replace

import numpy as np

from rulegen.engine.program import Program
from rulegen.engine.solution import Solution, Status

_INTEGRALITY_TOLERANCE = 1e-6
_MAX_ROW_ERROR = 0.1
_MIN_TOLERANCE = 1e-9  # the least that every solver accepts


def solve_trivial(program: Program) -> Solution | None:
    """Solve `program` if it has crossed bounds or no columns; otherwise return None."""
    columns, values = program.columns, np.zeros(0)
    is_crossed = (columns.lower > columns.upper).any() or (
        program.row_lower > program.row_upper
    ).any()
    if is_crossed or not (len(columns) or program.is_feasible(values)):
        return Solution(Status.INFEASIBLE, bound=math.inf)
    if len(columns):
        return None
    return Solution(Status.OPTIMAL, 0.0, values, np.zeros(program.n_rows), bound=0.0)


def round_integer_bounds(program: Program) -> Program:
    """Round the bounds of the integer variables of `program` inwards."""
    columns = program.columns
    lower = np.where(
        columns.integer, np.ceil(columns.lower - _INTEGRALITY_TOLERANCE), columns.lower
    )
    upper = np.where(
        columns.integer, np.floor(columns.upper + _INTEGRALITY_TOLERANCE), columns.upper
    )
    return replace(program, columns=replace(columns, lower=lower, upper=upper))


def choose_tolerance(program: Program, default: float) -> float:
    """Return an integrality and feasibility tolerance of at most `default` that suits `program`.

    With a tolerance of 1e-6, x = 1 passes for a solution of ``3000001 x >= 3000002``.
    """
    numbers = np.abs(np.concatenate([program.columns.values, program.row_lower, program.row_upper]))
    largest = numbers[np.isfinite(numbers)].max(initial=1.0)
    return float(np.clip(_MAX_ROW_ERROR / largest, _MIN_TOLERANCE, default))
