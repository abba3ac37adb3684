"""Sum the derivatives of a loss under every literal, and rank the literals."""

import numpy as np

from rulegen.plugin import Floats, Indices, RowIndex, fast_kernel, kernel, total_of

_MIN_GRADIENT = 0.02  # rows with a smaller gradient are subsampled
_GRADIENT, _HESSIAN = 0, 1


@fast_kernel
def sum_derivatives(
    index: RowIndex, gradients: Floats, hessians: Floats, phase: float, sums: Floats
) -> None:
    """Write each literal's gradient and Hessian to `sums`, whose last row gets the totals."""
    sums[:] = 0.0
    literal_count, skipped_sum = len(sums) - 1, phase * _MIN_GRADIENT
    for row in range(len(gradients)):
        gradient, hessian = gradients[row], hessians[row]
        if abs(gradient) < _MIN_GRADIENT:  # a sampled row represents the skipped rows before it
            skipped_sum += abs(gradient)
            if skipped_sum < _MIN_GRADIENT or not gradient:
                continue
            skipped_sum -= _MIN_GRADIENT
            gradient, hessian = np.sign(gradient) * _MIN_GRADIENT, _MIN_GRADIENT
        sums[literal_count, _GRADIENT] += gradient
        sums[literal_count, _HESSIAN] += hessian
        for entry in range(np.uint64(index.starts[row]), np.uint64(index.starts[row + 1])):
            sums[index.entries[entry], _GRADIENT] += gradient
            sums[index.entries[entry], _HESSIAN] += hessian
    for literal in range(literal_count):
        if index.base[literal] >= 0 or index.flipped[literal]:
            for column in (_GRADIENT, _HESSIAN):
                toggled, base_sum = sums[literal, column], sums[index.base[literal], column]
                total = sums[literal_count, column]
                sums[literal, column] = total_of(index, literal, toggled, base_sum, total)


@kernel
def rank_literals(
    sums: Floats, l1_penalty: float, l2_penalty: float, allows_negative: bool, max_results: int
) -> tuple[Indices, Floats]:
    """Return the literals with the largest estimated gains, and the signs of their coefficients."""
    literals, signs = np.zeros(max_results, np.int64), np.zeros(max_results)
    gains, result_count = np.zeros(max_results), 0
    for literal in range(len(sums) - 1):
        gradient = sums[literal, _GRADIENT]
        excess = (abs(gradient) if allows_negative else -gradient) - l1_penalty
        if excess <= 0:
            continue
        # Adding `excess` to the denominator limits the Newton step to 1.
        gain, slot = excess**2 / (sums[literal, _HESSIAN] + l2_penalty + excess), max_results - 1
        if gain <= gains[slot]:
            continue
        while slot and gain > gains[slot - 1]:
            gains[slot], literals[slot] = gains[slot - 1], literals[slot - 1]
            signs[slot] = signs[slot - 1]
            slot -= 1
        gains[slot], literals[slot], signs[slot] = gain, literal, -np.sign(gradient)
        result_count = min(result_count + 1, max_results)
    return literals[:result_count], signs[:result_count]
