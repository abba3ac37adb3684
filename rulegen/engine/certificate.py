"""Verify a master's solution by primal feasibility, dual feasibility and strong duality."""

import numpy as np

from rulegen.engine.program import Program
from rulegen.engine.solution import Solution

DEFAULT_TOLERANCE = 1e-6
# Solvers state their tolerance for a scaled program. In its own units, errors are larger.
TOLERANCE_FACTOR = 50


def find_certificate_error(program: Program, solution: Solution, tolerance: float) -> str | None:
    """Return why `solution` is not optimal for the relaxation of `program`, or None if it is.

    `tolerance` is the solver's feasibility tolerance.
    """
    values, duals, columns = solution.values, solution.duals, program.columns
    if values is None or duals is None:
        return f"expected values and duals, got None for {'values' if values is None else 'duals'}"
    if np.shape(values) != columns.costs.shape:
        return f"expected {len(columns)} values, one for each variable, got {np.shape(values)}"
    if np.shape(duals) != program.row_lower.shape:
        return f"expected {program.n_rows} duals, one for each row, got {np.shape(duals)}"
    if not (np.isfinite(values).all() and np.isfinite(duals).all()):
        return "a value or a dual is not finite"
    scaled_tolerance = TOLERANCE_FACTOR * tolerance
    # Rows and variables are alike from here on: each has bounds, an activity and a multiplier.
    lower = np.append(program.row_lower, columns.lower)
    upper = np.append(program.row_upper, columns.upper)
    activities = np.append(columns.activity(values, program.n_rows), values)
    multipliers = np.append(duals, columns.reduced_costs(duals))

    violation = np.maximum(lower - activities, activities - upper).max(initial=0)
    if violation > scaled_tolerance * max(1.0, np.abs(activities).max(initial=0)):
        return f"its point violates a row or a bound by {violation:g}"
    cost = program.cost_of(values)
    margin = scaled_tolerance * max(1.0, float(np.abs(columns.costs) @ np.abs(values)))
    if not abs(solution.objective - cost) <= margin:
        return f"the objective is {solution.objective:g}, but its point costs {cost:g}"

    active_bounds = np.where(multipliers > 0, lower, upper)
    is_unbounded = np.isinf(active_bounds)
    sign_violation = np.abs(multipliers[is_unbounded]).max(initial=0)
    if sign_violation > scaled_tolerance * max(1.0, np.abs(columns.costs).max(initial=0)):
        return f"a dual or a reduced cost has the wrong sign, by {sign_violation:g}"
    dual_value = float(multipliers @ np.where(is_unbounded, activities, active_bounds))
    if abs(dual_value - cost) > margin:
        return f"the value of the duals is {dual_value:g}, but should be {cost:g}"
    return None
