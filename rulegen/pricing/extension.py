"""Score every one-literal extension of a conjunction in a single pass over its rows.

A conjunction's *gain* is the negative weight that it covers, and its *loss* the positive weight.
Heuristic pricers are built on this step.
"""

from typing import NamedTuple

import numpy as np

from rulegen.common.bitsets import Bits, Floats, Indices
from rulegen.pricing.guard import advance, breaches_after, initial_levels
from rulegen.pricing.jit import inline_kernel, kernel, lowest_bit
from rulegen.pricing.problem import SearchProblem
from rulegen.pricing.row_index import RowIndex, total_of
from rulegen.pricing.shortlist import TIE, Shortlist, mix, offer

_ONE, _COMPLEMENT_HASH = np.uint64(1), np.uint64(0x5851F42D4C957F2D)
_GAIN, _LOSS, _GUARDED = 0, 1, 2


class Extender(NamedTuple):
    """A search problem in the representation that kernels accept.

    Attributes
    ----------
    bits, index
        The packed literal matrix and its `RowIndex`.
    weights, allowed, max_length, offset, literal_cost, budget
        As in `SearchProblem`.
    guard
        The guard state of the empty conjunction, from `initial_levels`.
    rows
        The bitset of the rows that have a nonzero weight or are guarded.
    families
        A hash for each literal, shared by the thresholds on one column in one direction. A
        conjunction's key is the sum of its hashes, so near-duplicates occupy one shortlist slot.
    """

    bits: Bits
    index: RowIndex
    weights: Floats
    allowed: Indices
    max_length: int
    offset: float
    literal_cost: float
    guard: Bits
    budget: int
    rows: Bits
    families: Bits


def extender(problem: SearchProblem) -> Extender:
    """Convert a search problem to the `Extender` that `tally` and `extend` accept.

    Parameters
    ----------
    problem
        The search problem to convert.
    """
    matrix, guard, literal_count = problem.literals, initial_levels(problem), len(problem.allowed)
    return Extender(
        matrix.bits,
        matrix.row_index,
        problem.weights,
        problem.allowed,
        min(problem.max_length, literal_count),
        problem.offset,
        problem.literal_cost,
        guard,
        problem.budget,
        _find_relevant_rows(problem.weights, guard),
        _hash_families(matrix.row_index),
    )


@kernel
def _find_relevant_rows(weights: Floats, guard: Bits) -> Bits:
    rows = np.zeros(guard.shape[1], np.uint64)
    for row, weight in enumerate(weights):
        rows[row >> 6] |= np.uint64(weight != 0) << np.uint64(row & 63)
    for word in range(len(rows) if len(guard) else 0):
        rows[word] |= guard[0, word]
    return rows


@kernel
def _hash_families(index: RowIndex) -> Bits:
    families = np.empty(len(index.base), np.uint64)
    for literal, base in enumerate(index.base):
        family_hash = families[base] if base >= 0 else mix(np.uint64(literal + 1), _COMPLEMENT_HASH)
        families[literal] = (
            family_hash ^ _COMPLEMENT_HASH if index.flipped[literal] else family_hash
        )
    return families


@inline_kernel
def tally(task: Extender, path: Indices, length: int, sums: Floats) -> None:
    """Sum the gain, loss and guarded rows of each one-literal extension of a conjunction.

    Parameters
    ----------
    task
        The search problem.
    path, length
        The conjunction is ``path[:length]``.
    sums
        The output array. It has those three columns, one row for each literal, and a last row for
        the conjunction itself.
    """
    index, total_index = task.index, len(task.bits)
    starts, entries = index.starts, index.entries
    sums[:] = 0.0
    for word, remaining_bits in enumerate(task.rows):
        for depth in range(length):
            remaining_bits &= task.bits[path[depth], word]
        guarded = task.guard[0, word] if len(task.guard) else np.uint64(0)
        while remaining_bits:
            bit = lowest_bit(remaining_bits)
            remaining_bits &= remaining_bits - _ONE
            row = 64 * word + bit
            weight = task.weights[row]
            first, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
            if weight:
                column = np.uint64(weight > 0)
                sums[total_index, column] += weight
                for entry in range(first, end):
                    sums[entries[entry], column] += weight
            if (guarded >> np.uint64(bit)) & _ONE:
                sums[total_index, _GUARDED] += 1
                for entry in range(first, end):
                    sums[entries[entry], _GUARDED] += 1
    for literal in range(total_index):
        for column in range(3):
            toggled, base_sum = sums[literal, column], sums[index.base[literal], column]
            sums[literal, column] = total_of(
                index, literal, toggled, base_sum, sums[total_index, column]
            )


@kernel
def extend(
    task: Extender, path: Indices, length: int, sums: Floats, best: Shortlist
) -> tuple[Indices, Floats, int, np.uint64]:
    """Insert each feasible one-literal extension of a conjunction into a shortlist.

    Parameters
    ----------
    task
        The search problem.
    path, length
        The conjunction is ``path[:length]``. ``path[length]`` is overwritten.
    sums
        The output of `tally` for the conjunction.
    best
        The shortlist to update.

    Returns
    -------
    moves
        The literals after which a longer conjunction may still enter `best`.
    move_sums
        For each move, its gain, its loss and its number of guarded rows over the budget.
    best_literal
        The literal of the best feasible extension, or -1.
    path_key
        The shortlist key of the conjunction.
    """
    levels, path_key = task.guard, np.uint64(0)
    has_margin = len(levels) > 1
    if has_margin:
        levels = levels.copy()
    for depth in range(length):
        path_key += task.families[path[depth]]
        if has_margin:
            advance(levels, task.bits, path[depth], levels)
    total_index, fixed_cost = len(sums) - 1, task.offset + task.literal_cost * (length + 1)
    tolerance = 1e-9 * (sums[total_index, _LOSS] - sums[total_index, _GAIN])
    moves, move_sums = np.empty(len(task.allowed), np.int64), np.empty((len(task.allowed), 3))
    threshold = best.values[-1] + TIE
    move_count, best_literal, min_value = 0, -1, np.inf
    for literal in task.allowed:
        gain, loss, guarded_count = (
            sums[literal, _GAIN],
            sums[literal, _LOSS],
            sums[literal, _GUARDED],
        )
        if fixed_cost + gain >= threshold:
            continue
        is_improving = (
            loss < sums[total_index, _LOSS] - tolerance
            or guarded_count < sums[total_index, _GUARDED]
        )
        excess = max(guarded_count - task.budget, 0.0)
        if has_margin:  # guarded rows then count even if they are not covered
            violation_count, has_changed = breaches_after(levels, task.bits, literal)
            is_improving, excess = (
                is_improving or has_changed,
                max(violation_count - task.budget, 0),
            )
            # A row counts once per miss that it still needs, so every miss reduces the excess.
            for level in range(1, len(levels) if excess else 0):
                excess += breaches_after(levels[:level], task.bits, literal)[0]
            excess **= (len(levels) + 1) / 2  # upweighted, as each literal removes less of it
            for depth in range(length):
                is_improving &= path[depth] != literal
        if length and not is_improving:
            continue
        if not excess and gain + loss < min_value:
            best_literal, min_value = literal, gain + loss
        if not excess and fixed_cost + gain + loss < threshold:
            path[length] = literal
            offer(
                best, fixed_cost + gain + loss, path_key + task.families[literal], path, length + 1
            )
            threshold = best.values[-1] + TIE
        if loss > tolerance or excess:
            moves[move_count] = literal
            move_sums[move_count, 0], move_sums[move_count, 1], move_sums[move_count, 2] = (
                gain,
                loss,
                excess,
            )
            move_count += 1
    return moves[:move_count], move_sums, best_literal, path_key
