"""Tabu search whose moves change one variable by one unit.

It may visit infeasible points. The violation penalty rises while the search is infeasible and falls
while it is feasible, so the search stays near the constraint boundary and single moves combine into
swaps.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulegen.plugin import Floats, StopFlag, kernel, mix, stop_requested

_PENALTY_FACTOR = 1.3
_TOLERANCE = 1e-7


class CompressedMatrix(NamedTuple):
    """A sparse matrix in compressed row or compressed column form."""

    starts: NDArray[np.uint64]
    indices: NDArray[np.uint32]
    values: Floats


class Model(NamedTuple):
    """An integer program. `penalties` holds each row's cost per unit violation; NaN if hard."""

    costs: Floats
    lower: Floats
    upper: Floats
    columns: CompressedMatrix
    rows: CompressedMatrix
    row_lower: Floats
    row_upper: Floats
    penalties: Floats


@kernel
def _compute_violation(activity: float, lower: float, upper: float) -> float:
    return max(lower - activity, 0.0) + max(activity - upper, 0.0)


@kernel
def _update_row(
    model: Model,
    row: int,
    old_activity: float,
    new_activity: float,
    move_deltas: Floats,
    totals: Floats,
) -> int:
    """Update `move_deltas` and `totals` for the new activity of `row`; return the work done.

    Invariant: `totals` holds the cost and the hard violation, and ``move_deltas[is_hard, down, j]``
    the change in each if variable j moves up or down. An `old_activity` of NaN means that the row
    is not yet counted.
    """
    lower, upper, rows = model.row_lower[row], model.row_upper[row], model.rows
    is_hard = np.isnan(model.penalties[row])
    scale = 1.0 if is_hard else model.penalties[row]
    was_counted = not np.isnan(old_activity)
    old_violation = _compute_violation(old_activity, lower, upper) if was_counted else 0.0
    new_violation = _compute_violation(new_activity, lower, upper)
    totals[np.int64(is_hard)] += scale * (new_violation - old_violation)
    up_deltas, down_deltas = move_deltas[np.int64(is_hard), 0], move_deltas[np.int64(is_hard), 1]
    value = up = down = np.nan
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        if rows.values[entry] != value:  # in a covering row, only once
            value = rows.values[entry]
            up = _compute_violation(new_activity + value, lower, upper) - new_violation
            down = _compute_violation(new_activity - value, lower, upper) - new_violation
            if was_counted:
                up -= _compute_violation(old_activity + value, lower, upper) - old_violation
                down -= _compute_violation(old_activity - value, lower, upper) - old_violation
        up_deltas[rows.indices[entry]] += scale * up
        down_deltas[rows.indices[entry]] += scale * down
    return np.int64(rows.starts[row + 1] - rows.starts[row])


@kernel
def run_tabu_search(
    model: Model, point: Floats, max_stall_iterations: int, max_work: int, seed: int, stop: StopFlag
) -> Floats:
    """Return the best feasible point found from `point`, or `point` itself if there is none."""
    variable_count, rows, columns = len(point), model.rows, model.columns
    best, point = point.copy(), point.copy()
    move_deltas, totals = np.zeros((2, 2, variable_count)), np.zeros(2)
    activity, max_coefficients = np.zeros(len(model.penalties)), np.zeros(len(model.penalties))
    for variable in range(variable_count):
        move_deltas[0, 0, variable], move_deltas[0, 1, variable] = (
            model.costs[variable],
            -model.costs[variable],
        )
        totals[0] += model.costs[variable] * point[variable]
    for row in range(len(activity)):
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            activity[row] += rows.values[entry] * point[rows.indices[entry]]
            max_coefficients[row] = max(max_coefficients[row], abs(rows.values[entry]))
        _update_row(model, np.int64(row), np.nan, activity[row], move_deltas, totals)

    penalty = (1 + abs(totals[0])) / 100
    tabu_until, rng_state = np.zeros(variable_count, np.int64), np.uint64(seed + 1)
    best_cost, move, last_improvement, work = np.inf, 0, 0, 0
    while True:
        is_feasible = totals[1] < _TOLERANCE
        if is_feasible and totals[0] < best_cost - _TOLERANCE:
            best_cost, last_improvement = totals[0], move
            for variable in range(variable_count):
                best[variable] = point[variable]
        if (
            move - last_improvement >= max_stall_iterations
            or work >= max_work
            or stop_requested(stop)
        ):
            return best
        penalty = min(
            max(penalty / _PENALTY_FACTOR if is_feasible else penalty * _PENALTY_FACTOR, 1e-6), 1e12
        )
        move += 1
        work += variable_count

        best_variable, step, best_score = -1, 0.0, np.inf
        rng_state = mix(rng_state, np.uint64(move))
        first = np.int64(rng_state % np.uint64(max(variable_count, 1)))  # breaks ties
        for offset in range(variable_count):
            variable = first + offset - (variable_count if first + offset >= variable_count else 0)
            for down in range(2):
                cost, violation = move_deltas[0, down, variable], move_deltas[1, down, variable]
                limit = model.lower[variable] if down else model.upper[variable]
                if point[variable] != limit and cost + penalty * violation < best_score:
                    is_aspirated = totals[0] + cost < best_cost - _TOLERANCE
                    is_aspirated &= totals[1] + violation < _TOLERANCE
                    if tabu_until[variable] < move or is_aspirated:
                        best_variable, step, best_score = (
                            variable,
                            1.0 - 2 * down,
                            cost + penalty * violation,
                        )
        if best_variable < 0:
            continue

        point[best_variable] += step
        totals[0] += step * model.costs[best_variable]
        tenure = (rng_state >> np.uint64(32)) % np.uint64(
            4 if step > 0 else min(variable_count, 20)
        )
        tabu_until[best_variable] = move + 1 + np.int64(tenure)
        for entry in range(columns.starts[best_variable], columns.starts[best_variable + 1]):
            row = np.int64(columns.indices[entry])
            old_activity, new_activity = activity[row], activity[row] + step * columns.values[entry]
            activity[row] = new_activity
            low, high = (
                min(old_activity, new_activity) - max_coefficients[row],
                max(old_activity, new_activity) + max_coefficients[row],
            )
            if low < model.row_lower[row] or high > model.row_upper[row]:
                work += _update_row(model, row, old_activity, new_activity, move_deltas, totals)
