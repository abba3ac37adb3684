"""Kernels that compute residuals as search weights, and sum them for every literal."""

import numpy as np

from rulegen.common.bitsets import Flags, Floats, Indices
from rulegen.formulations.logistic.kernels import RuleTerms, SoftmaxState
from rulegen.pricing.jit import fast_kernel, kernel
from rulegen.pricing.row_index import RowIndex, total_of
from rulegen.training.labels import TINY_CLASS_SIZE

# Residuals are multiples of 1 / _GRID, so sums are exact and ties do not depend on their order.
_GRID = 2.0**30


@fast_kernel
def compute_target_probabilities(
    state: SoftmaxState, y_encoded: Indices, target: int
) -> tuple[Floats, Floats]:
    """Return each row's probability of the class or group `target`, and its 0/1 label for it."""
    probabilities, labels, is_member = (
        np.zeros(len(y_encoded)),
        np.empty(len(y_encoded)),
        np.zeros(len(state.exp_scores)),
    )
    for member in range(state.starts[target], state.starts[target + 1]):
        class_index = state.members[member]
        is_member[class_index] = 1.0
        for row in range(len(y_encoded)):
            probabilities[row] += state.exp_scores[class_index, row]
    for row in range(len(y_encoded)):
        probabilities[row] /= state.normalizers[row]
        labels[row] = is_member[np.uint64(y_encoded[row])]
    return probabilities, labels


@fast_kernel
def compute_residuals(
    state: SoftmaxState, y_encoded: Indices, target: int, step: float
) -> tuple[Floats, float, float]:
    """Return the weighted residuals of `target`, their absolute sum, and their norm.

    A residual is the probability minus the label, with the logit advanced by half of `step`. The
    sum over a rule's rows, times `step`, is then the change in loss to second order, which does not
    undervalue small pure rules.
    """
    values, labels = compute_target_probabilities(state, y_encoded, target)
    total, squares, factor = 0.0, 0.0, np.exp(step / 2)
    for row in range(len(y_encoded)):
        probability, weight = values[row], state.row_weights[row]
        squares += weight * (probability - labels[row]) ** 2
        residual = probability * factor / (1 + probability * (factor - 1)) - labels[row]
        values[row] = weight * np.rint(residual * _GRID) / _GRID
        total += abs(values[row])
    return values, total, squares**0.5


@fast_kernel
def compute_derivatives(
    state: SoftmaxState, y_encoded: Indices, targets: Indices
) -> tuple[Floats, Floats, Floats]:
    """Return the gradients and Hessians, as targets by rows, and each target's residual norm."""
    shape = (len(targets), len(y_encoded))
    gradients, hessians, norms = np.empty(shape), np.empty(shape), np.empty(len(targets))
    for index in range(len(targets)):
        probabilities, labels = compute_target_probabilities(state, y_encoded, targets[index])
        squares = 0.0
        for row in range(len(y_encoded)):
            probability, weight = probabilities[row], state.row_weights[row]
            gradients[index, row] = weight * (probability - labels[row])
            hessians[index, row] = weight * probability * (1 - probability)
            squares += weight * (probability - labels[row]) ** 2
        norms[index] = squares**0.5
    return gradients, hessians, norms


@kernel
def subsample_residuals(values: Floats, unit: float, phase: float) -> Indices:
    """Round the `values` below `unit` in magnitude to 0 or +-`unit` by systematic sampling.

    Updates `values` in place, and returns the indices of the nonzero ones.
    """
    rows, row_count = np.empty(len(values), np.int64), 0
    positive_sum = negative_sum = phase * unit
    for row, value in enumerate(values):
        if abs(value) < unit:
            positive_sum += max(value, 0.0)
            negative_sum += max(-value, 0.0)
            value = unit if positive_sum >= unit else -unit if negative_sum >= unit else 0.0
            positive_sum -= max(value, 0.0)
            negative_sum -= max(-value, 0.0)
        values[row], rows[row_count] = value, row
        row_count += value != 0
    return rows[:row_count]


@fast_kernel
def sum_by_literal(index: RowIndex, row_keys: Indices, weights: Floats, vectors: Floats) -> Floats:
    """Sum ``weights[row] * vectors[row_keys[row]]`` over the rows of each literal."""
    literal_count, width = len(index.base), vectors.shape[1]
    sums, row_vector = np.zeros((literal_count + 1, width)), np.empty(width)
    for row in range(len(row_keys)):
        if not weights[row]:
            continue
        for component in range(width):
            row_vector[component] = weights[row] * vectors[row_keys[row], component]
            sums[literal_count, component] += row_vector[component]
        for entry in range(np.uint64(index.starts[row]), np.uint64(index.starts[row + 1])):
            literal = index.entries[entry]
            for component in range(width):
                sums[literal, component] += row_vector[component]
    for literal in range(literal_count):
        for component in range(width):
            toggled_sum, base_sum = sums[literal, component], sums[index.base[literal], component]
            sums[literal, component] = total_of(
                index, literal, toggled_sum, base_sum, sums[literal_count, component]
            )
    return sums[:literal_count]


@kernel
def find_supported_rules(
    state: SoftmaxState, y_encoded: Indices, terms: RuleTerms, class_sizes: Indices
) -> Flags:
    """Return the mask of the rules in `terms` that at least two rows agree with.

    One row suffices if the target's `class_sizes` entry is tiny. Rows of weight 0 are ignored.
    """
    supported, is_member = (
        np.zeros(len(terms.targets), np.bool_),
        np.zeros(len(class_sizes), np.bool_),
    )
    for rule in range(len(supported)):
        target, row_count = terms.targets[rule], 0
        is_member[:] = False
        for member in range(state.starts[target], state.starts[target + 1]):
            is_member[state.members[member]] = True
        for entry in range(terms.starts[rule], terms.starts[rule + 1]):
            row = terms.rows[entry]
            if state.row_weights[row] and is_member[y_encoded[row]] == (terms.signs[rule] > 0):
                row_count += 1
                if row_count > 1 or (
                    target == y_encoded[row] and class_sizes[target] <= TINY_CLASS_SIZE
                ):
                    supported[rule] = True
                    break
    return supported
