"""Damped Newton's method, and two-class logistic regression on cells.

A *cell* is a set of rows on which the same rules fire. `design` has a row for each cell and a
column for each coefficient, with the intercept first. `class_weight_sums` has a row for each
cell and a column for each class.
"""

import math
from collections.abc import Callable

import numpy as np

from rulegen.common.bitsets import Bits, Floats, Indices
from rulegen.pricing.jit import fast_kernel, kernel

_MAX_ITERATIONS = 60
_MIN_GAIN = 1e-3  # in nats
_INTERCEPT_RIDGE = 1e-6  # keeps the intercept finite if a class has no weight

type _CellProblem = tuple[Floats, Floats, float, int]  # the arguments of `fit_coefficients`


def minimize[P](
    compute_loss: Callable[[P, Floats], float],
    compute_step: Callable[[P, Floats], tuple[Floats, float]],
    problem: P,
    start: Floats,
    min_gain: float,
) -> Floats:
    """Minimise a convex loss by Newton steps with backtracking, in Python or inside a kernel.

    `compute_step` returns the Newton step and its dot product with the gradient. It is always
    called at the point of the last `compute_loss`. The iteration ends when the first-order gain
    of a step is below `min_gain`.
    """
    point, loss = start.copy(), compute_loss(problem, start)
    for _ in range(_MAX_ITERATIONS):
        step, slope = compute_step(problem, point)
        candidate, step_size = point.copy(), 1.0
        while step_size * slope >= min_gain:
            for index in range(len(point)):  # array expressions are slow to compile
                candidate[index] = point[index] - step_size * step[index]
            candidate_loss = compute_loss(problem, candidate)
            if candidate_loss < loss:
                point, loss = candidate, candidate_loss
                break
            step_size /= 2
        else:
            break
    return point


# numba cannot cache a kernel that passes functions, unless the callee is inlined.
_minimize_inline = kernel(minimize, inline="always")


@kernel
def split_cells(row_cells: Indices, design: Floats, cover: Bits) -> tuple[Indices, Floats]:
    """Return each row's cell and the design matrix, after adding a rule with this `cover`."""
    width, cell_count = design.shape[1], 0
    new_cells, cell_numbers = (
        np.empty(len(row_cells), np.int64),
        np.zeros(2 * len(design), np.int64),
    )
    new_design = np.empty((2 * len(design), width + 1))
    for row in range(len(row_cells)):
        fires = np.int64((cover[row >> 6] >> np.uint64(row & 63)) & np.uint64(1))
        key = 2 * row_cells[row] + fires
        if not cell_numbers[key]:  # cell numbers start at 1
            for index in range(width):
                new_design[cell_count, index] = design[row_cells[row], index]
            new_design[cell_count, width] = fires
            cell_count += 1
            cell_numbers[key] = cell_count
        new_cells[row] = cell_numbers[key] - 1
    return new_cells, new_design[:cell_count]


@kernel
def sum_class_weights(
    row_cells: Indices, y_encoded: Indices, weights: Floats, cell_count: int
) -> Floats:
    """Sum `weights` by cell and class."""
    sums = np.zeros((cell_count, 2))
    for row in range(len(row_cells)):
        sums[row_cells[row], y_encoded[row]] += weights[row]
    return sums


@fast_kernel
def _compute_logit(design: Floats, cell: int, coefficients: Floats) -> float:
    logit = 0.0
    for index in range(len(coefficients)):
        logit += design[cell, index] * coefficients[index]
    return logit


@kernel
def compute_objective(
    design: Floats, class_weight_sums: Floats, ridge: float, coefficients: Floats
) -> float:
    """Compute the log loss plus the ridge penalty."""
    total = 0.0
    for cell in range(len(design)):
        logit = _compute_logit(design, cell, coefficients)
        softplus = max(logit, 0.0) + math.log1p(math.exp(-abs(logit)))
        negative, positive = class_weight_sums[cell, 0], class_weight_sums[cell, 1]
        total += negative * softplus + positive * (softplus - logit)
    for index in range(len(coefficients)):
        total += (ridge if index else _INTERCEPT_RIDGE) * coefficients[index] ** 2 / 2
    return total


@kernel
def compute_derivatives(
    design: Floats, class_weight_sums: Floats, ridge: float, coefficients: Floats
) -> tuple[Floats, Floats]:
    """Compute the gradient and the Hessian of the objective."""
    size = len(coefficients)
    gradient, hessian = np.zeros(size), np.zeros((size, size))
    for cell in range(len(design)):
        probability = 0.5 + 0.5 * math.tanh(_compute_logit(design, cell, coefficients) / 2)
        expected = (class_weight_sums[cell, 0] + class_weight_sums[cell, 1]) * probability
        for index in range(size):
            if design[cell, index]:
                gradient[index] += expected - class_weight_sums[cell, 1]
                for other in range(size):
                    hessian[index, other] += expected * (1 - probability) * design[cell, other]
    for index in range(size):
        penalty = ridge if index else _INTERCEPT_RIDGE
        gradient[index] += penalty * coefficients[index]
        hessian[index, index] += penalty
    return gradient, hessian


@kernel
def _solve_linear(matrix: Floats, vector: Floats, size: int) -> Floats:
    """Solve the first `size` equations by in-place elimination. A Hessian needs no pivoting."""
    for pivot in range(size):
        for row in range(pivot + 1, size):
            factor = matrix[row, pivot] / matrix[pivot, pivot]
            vector[row] -= factor * vector[pivot]
            for column in range(pivot, size):
                matrix[row, column] -= factor * matrix[pivot, column]
    solution = np.zeros(len(vector))
    for row in range(size - 1, -1, -1):
        for column in range(row + 1, size):
            vector[row] -= matrix[row, column] * solution[column]
        solution[row] = vector[row] / matrix[row, row]
    return solution


@kernel
def _compute_cell_loss(problem: _CellProblem, point: Floats) -> float:
    design, class_weight_sums, ridge, _ = problem
    return compute_objective(design, class_weight_sums, ridge, point)


@kernel
def _compute_cell_step(problem: _CellProblem, point: Floats) -> tuple[Floats, float]:
    design, class_weight_sums, ridge, free_count = problem
    gradient, hessian = compute_derivatives(design, class_weight_sums, ridge, point)
    step, slope = _solve_linear(hessian, gradient.copy(), free_count), 0.0
    for index in range(free_count):
        slope += step[index] * gradient[index]
    return step, slope


@kernel
def fit_coefficients(
    design: Floats, class_weight_sums: Floats, ridge: float, start: Floats, free_count: int
) -> Floats:
    """Minimise the objective over the first `free_count` coefficients; the rest stay at `start`."""
    problem = (design, class_weight_sums, ridge, free_count)
    return _minimize_inline(_compute_cell_loss, _compute_cell_step, problem, start, _MIN_GAIN)
