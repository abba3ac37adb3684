"""Derive finite variable bounds for CP-SAT. Arbitrary bounds could exclude the optimum."""

import numpy as np

from rulegen.plugin import BackendError, Floats, Program

_PROPAGATION_ROUNDS = 3  # one variable's new bound may imply a bound on another


def compute_finite_bounds(program: Program) -> tuple[Floats, Floats]:
    """Return finite lower and upper bounds that contain an optimum of `program`, if one exists.

    Raises
    ------
    BackendError
        If the rows and costs do not imply both bounds for some variable.
    """
    columns = program.columns
    lower, upper = columns.lower.copy(), columns.upper.copy()
    for _ in range(_PROPAGATION_ROUNDS + 1):
        if np.isfinite(lower).all() and np.isfinite(upper).all():
            return lower, np.maximum(lower, upper)  # if they cross, a row is infeasible anyway
        upper = np.minimum(upper, _derive_upper_bounds(program, 1.0, lower, upper))
        lower = np.maximum(lower, -_derive_upper_bounds(program, -1.0, lower, upper))
    unbounded_count = np.count_nonzero(~(np.isfinite(lower) & np.isfinite(upper)))
    raise BackendError(
        "CP-SAT requires a finite lower and upper bound on every variable, but the rows and costs "
        f"imply none for {unbounded_count} of {len(lower)} variables; use 'highs'"
    )


def _derive_upper_bounds(program: Program, sign: float, lower: Floats, upper: Floats) -> Floats:
    """Return an upper bound on ``sign * x`` for each unbounded variable x; infinity for others.

    The bound preserves an optimum, but not every feasible point.
    """
    columns, matrix = program.columns, program.matrix
    signed_lower, signed_upper = (lower, upper) if sign > 0 else (-upper, -lower)
    by_row, upper_bounds = matrix.tocsr(), np.full(len(columns), np.inf)
    for variable in np.flatnonzero(np.isinf(signed_upper)):
        # The maximum that all rows allow, and the value that satisfies them for any other values.
        max_feasible, min_sufficient = np.inf, signed_lower[variable]
        for entry in range(*matrix.indptr[variable : variable + 2]):
            row, coefficient = matrix.indices[entry], sign * matrix.data[entry]
            entry_range = slice(*by_row.indptr[row : row + 2])
            is_other = (by_row.indices[entry_range] != variable) & (by_row.data[entry_range] != 0)
            others, values = (
                by_row.indices[entry_range][is_other],
                by_row.data[entry_range][is_other],
            )
            extremes = np.array([values * lower[others], values * upper[others]])
            min_activity, max_activity = extremes.min(axis=0).sum(), extremes.max(axis=0).sum()
            row_lower, row_upper = program.row_lower[row], program.row_upper[row]
            if coefficient < 0:
                # Negate the row, so that the variable's coefficient is positive.
                coefficient = -coefficient
                min_activity, max_activity = -max_activity, -min_activity
                row_lower, row_upper = -row_upper, -row_lower
            if coefficient:
                max_feasible = min(max_feasible, (row_upper - min_activity) / coefficient)
            if coefficient and row_lower > -np.inf:
                min_sufficient = max(min_sufficient, (row_lower - min_activity) / coefficient)
        # With a nonnegative cost, no optimum needs more than the value that satisfies all rows.
        can_tighten = sign * columns.costs[variable] >= 0 and min_sufficient > -np.inf
        upper_bounds[variable] = np.ceil(
            min(max_feasible, min_sufficient) if can_tighten else max_feasible
        )
    return upper_bounds
