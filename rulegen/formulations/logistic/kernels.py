"""The scores of a softmax model, and sums over the rows of its rules.

Invariant: ``exp_scores[k, i]`` is proportional to the probability of class k on row i, and
``normalizers[i]`` is their sum. Changing one weight updates only the rows that its rule covers.

The rows form two *blocks* of alternating stripes. Sums are computed per block and then added, so
they are the same whether one thread or two process the blocks.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulegen.common.bitsets import Bits, Flags, Floats, Indices
from rulegen.pricing.jit import fast_kernel, kernel, lowest_bit

BLOCK_COUNT = 2
_STRIPE_WORDS = 8  # rows are sorted by class, so contiguous halves would divide a rule unevenly
_MAX_SERIES_ARGUMENT = 1e-3  # below it, three terms of the series give log1p to 1e-12


class SoftmaxState(NamedTuple):
    """Class scores by row. Target t is the classes ``members[starts[t]:starts[t + 1]]``."""

    exp_scores: NDArray[np.float32]
    normalizers: Floats
    row_weights: Floats
    starts: Indices
    members: Indices


class RuleTerms(NamedTuple):
    """Weighted rules with their covered rows, in compressed sparse form.

    Rule r covers ``rows[starts[r]:starts[r + 1]]``, and ``observed[r]`` is the total weight of
    those in its target. Its coefficient is ``signs[r] * weights[r]``, and no weight is negative.
    The first ``split_offsets[r]`` of its rows are in block 0, and the others in block 1.
    """

    starts: Indices
    rows: NDArray[np.uint32]
    split_offsets: Indices
    targets: Indices
    signs: Floats
    observed: Floats
    weights: Floats


def unmanaged_kernel[F: Callable[..., Any]](function: F) -> F:
    """Create a `fast_kernel` that cannot allocate, and so updates no shared reference counts."""
    return kernel(function, fastmath={"reassoc", "nsz", "nnan"}, _nrt=False)


@kernel
def fill_terms(state: SoftmaxState, y_encoded: Indices, covers: Bits, terms: RuleTerms) -> None:
    """Write the `rows`, `split_offsets` and `observed` of `terms`, whose rules have `covers`."""
    is_in_target = np.zeros(len(state.exp_scores))
    for rule, target in enumerate(terms.targets):
        is_in_target[:] = 0.0
        for member in range(state.starts[target], state.starts[target + 1]):
            is_in_target[state.members[member]] = 1.0
        end, observed = np.uint64(terms.starts[rule]), 0.0
        for block in range(BLOCK_COUNT):
            terms.split_offsets[rule] = np.int64(end) - terms.starts[rule]
            for first in range(block * _STRIPE_WORDS, covers.shape[1], BLOCK_COUNT * _STRIPE_WORDS):
                for word in range(first, min(first + _STRIPE_WORDS, covers.shape[1])):
                    remaining_bits = covers[rule, word]
                    while remaining_bits:
                        row = np.uint32(64 * word + lowest_bit(remaining_bits))
                        terms.rows[end] = row
                        observed += state.row_weights[row] * is_in_target[np.uint64(y_encoded[row])]
                        remaining_bits &= remaining_bits - np.uint64(1)
                        end += np.uint64(1)
        terms.observed[rule] = observed


@unmanaged_kernel
def copy_rows(terms: RuleTerms, keep_mask: Flags, rows: NDArray[np.uint32]) -> None:
    """Concatenate in `rows` the rows of the rules for which `keep_mask` is true."""
    end = 0
    for rule in range(len(keep_mask)):
        if keep_mask[rule]:
            source, destination = (
                terms.rows[terms.starts[rule] : terms.starts[rule + 1]],
                rows[end:],
            )
            for index in range(len(source)):
                destination[index] = source[index]
            end += len(source)


@unmanaged_kernel
def _sum_target_scores(
    state: SoftmaxState, target: int, rows: NDArray[np.uint32], scores: Floats
) -> None:
    """Write to `scores` the sum of `exp_scores` over the classes of `target`, on `rows`."""
    exp_scores = state.exp_scores[state.members[state.starts[target]]]
    for index in range(len(rows)):
        scores[index] = exp_scores[rows[index]]
    for member in range(state.starts[target] + 1, state.starts[target + 1]):
        exp_scores = state.exp_scores[state.members[member]]
        for index in range(len(rows)):
            scores[index] += exp_scores[rows[index]]


@unmanaged_kernel
def sum_moments(
    state: SoftmaxState, target: int, rows: NDArray[np.uint32], scratch: Floats
) -> tuple[float, float]:
    """Return the expected weight of `target` on `rows`, and its variance."""
    _sum_target_scores(state, target, rows, scratch)
    expected = curvature = 0.0
    for index in range(len(rows)):
        probability = scratch[index] / state.normalizers[rows[index]]
        weighted_probability = state.row_weights[rows[index]] * probability
        expected += weighted_probability
        curvature += weighted_probability * (1 - probability)
    return expected, curvature


@unmanaged_kernel
def shift_scores(state: SoftmaxState, target: int, rows: NDArray[np.uint32], step: float) -> None:
    """Add `step` to the logit of `target` on `rows`."""
    factor, normalizers = np.float32(math.exp(step)), state.normalizers
    for member in range(state.starts[target], state.starts[target + 1]):
        exp_scores = state.exp_scores[state.members[member]]
        for row in rows:
            previous = exp_scores[row]
            exp_scores[row] = updated = previous * factor
            normalizers[row] += np.float64(updated) - np.float64(previous)


@unmanaged_kernel
def shift_weights(state: SoftmaxState, terms: RuleTerms, steps: Floats) -> None:
    """Add `steps` to the weights of `terms`, and update `state`."""
    for rule in range(len(steps)):
        if steps[rule]:
            rows = terms.rows[terms.starts[rule] : terms.starts[rule + 1]]
            shift_scores(state, terms.targets[rule], rows, terms.signs[rule] * steps[rule])
            terms.weights[rule] += steps[rule]


@fast_kernel
def update_intercepts(state: SoftmaxState, intercepts: Floats, class_weights: Floats) -> float:
    """Take one step on all `intercepts` at once, and rescale each row to a sum of 1."""
    exp_scores, normalizers = state.exp_scores, state.normalizers
    scale = (1 / normalizers).astype(np.float32)
    scaled_weights = (state.row_weights / normalizers).astype(np.float32)
    normalizers[:] = 0.0
    gain = 0.0
    for class_index in range(len(exp_scores)):
        expected = np.float32(1e-30)
        for row in range(len(normalizers)):
            expected += scaled_weights[row] * exp_scores[class_index, row]
        step = math.log(class_weights[class_index] / expected)
        gain += step * (class_weights[class_index] - expected)
        intercepts[class_index] += step
        factor = np.float32(math.exp(step))
        for row in range(len(normalizers)):
            exp_scores[class_index, row] = max(
                exp_scores[class_index, row] * scale[row] * factor, np.float32(1e-30)
            )
            normalizers[row] += exp_scores[class_index, row]
    return gain


@unmanaged_kernel
def compute_removal_costs(
    state: SoftmaxState, terms: RuleTerms, removal_costs: Floats, scratch: Floats
) -> None:
    """Write to `removal_costs` the increase in loss from removing each rule of `terms`."""
    for rule in range(len(removal_costs)):
        rows = terms.rows[terms.starts[rule] : terms.starts[rule + 1]]
        _sum_target_scores(state, terms.targets[rule], rows, scratch)
        coefficient = terms.signs[rule] * terms.weights[rule]
        change, removal_cost = math.expm1(-coefficient), coefficient * terms.observed[rule]
        for index in range(len(rows)):
            ratio = min(scratch[index] / state.normalizers[rows[index]], 1.0) * change
            if abs(ratio) < _MAX_SERIES_ARGUMENT:
                logarithm = ratio * (1 - ratio * (1 / 2 - ratio * (1 / 3)))
            else:
                logarithm = math.log1p(ratio)
            removal_cost += state.row_weights[rows[index]] * logarithm
        removal_costs[rule] = removal_cost
