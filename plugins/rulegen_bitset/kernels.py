"""Depth-first branch and bound over conjunctions.

A conjunction's *gain* is the negative weight it covers, and its *loss* the positive weight.
Adding a literal only uncovers rows, so ``cost of the literals + gain`` bounds a whole subtree.
"""

from typing import NamedTuple

import numpy as np

from rulegen.plugin import (
    TIE,
    Bits,
    Flags,
    Floats,
    Indices,
    Shortlist,
    StopFlag,
    advance,
    breaches_after,
    kernel,
    mix,
    offer,
    stop_requested,
)
from rulegen_bitset.layers import (
    build_layers,
    hash_active_rows,
    restrict_layers,
    sum_active_weights,
)
from rulegen_bitset.listing_table import insert_conjunction
from rulegen_bitset.pair_table import PairTable, filter_candidates


class KernelProblem(NamedTuple):
    """A search problem in the representation that `branch_and_bound` accepts.

    Attributes
    ----------
    roots
        A mask of the literals whose subtrees are searched. An empty array selects all literals.
    is_listing
        Whether conjunctions are inserted into a listing table instead of a shortlist.
    """

    bits: Bits
    row_mask: Bits
    weights: Floats
    allowed: Indices
    max_length: int
    offset: float
    literal_cost: float
    guard: Bits
    budget: int
    roots: Flags
    is_listing: bool


@kernel
def _sort_children(
    children: Indices, gains: Floats, values: Floats, depth: int, child_count: int
) -> None:
    """Sort the children by value with Shell sort. NumPy's argsort takes seconds to compile."""
    step = child_count
    while step > 1:
        step = max(1, step * 5 // 11)
        for start in range(step, child_count):
            child, gain, value = children[depth, start], gains[depth, start], values[start]
            slot = start
            while slot >= step and values[slot - step] > value:
                children[depth, slot] = children[depth, slot - step]
                gains[depth, slot], values[slot] = gains[depth, slot - step], values[slot - step]
                slot -= step
            children[depth, slot], gains[depth, slot], values[slot] = child, gain, value


@kernel
def branch_and_bound(
    task: KernelProblem, best: Shortlist, table: PairTable | None, max_nodes: int, stop: StopFlag
) -> tuple[float, bool]:
    """Insert conjunctions into `best`; return a bound on unvisited ones and whether it finished.

    Invariant: the node at `depth` is ``path[:depth]``, and ``children[depth]`` from
    ``cursor[depth]`` to ``sizes[depth]`` holds the literals that may still extend it. A child
    inherits only its later siblings, so each conjunction is visited once.

    With a `table`, children keep the order of `allowed`. Otherwise they are sorted by value.
    """
    bits, row_mask, weights, allowed, max_length, offset, literal_cost, guard = task[:8]
    word_count = len(row_mask)
    gain_rows, loss_rows = (
        build_layers(weights, -1.0, word_count),
        build_layers(weights, 1.0, word_count),
    )
    path = np.zeros(max_length, np.int64)
    cursor, sizes = np.zeros(max_length, np.int64), np.zeros(max_length, np.int64)
    children = np.empty((max_length, len(allowed)), np.int64)
    gains = np.empty((max_length, len(allowed)), np.float64)
    values, candidates = np.empty(len(allowed), np.float64), np.empty(len(allowed), np.int64)
    covers = np.empty((max_length, word_count), np.uint64)
    guards = np.empty((max_length, len(guard), word_count), np.uint64)
    for word in range(word_count):
        covers[0, word] = row_mask[word]
        for level in range(len(guard)):
            guards[0, level, word] = guard[level, word]

    depth, node_count = np.int64(0), 0
    while depth >= 0:
        # The candidates are the later siblings whose gain exceeds the cost of another literal.
        first, end = (cursor[depth - 1], sizes[depth - 1]) if depth else (0, len(allowed))
        fixed_cost, threshold = offset + literal_cost * (depth + 1), best.values[-1] - TIE
        candidate_count = 0
        for index in range(first, end):
            if depth == 0 or fixed_cost + gains[depth - 1, index] < threshold:
                candidates[candidate_count] = (
                    children[depth - 1, index] if depth else allowed[index]
                )
                candidate_count += 1
        if table is not None and depth + 2 == max_length:
            candidate_count, work = filter_candidates(
                table,
                covers[depth],
                candidates[:candidate_count],
                threshold - fixed_cost,
                literal_cost,
            )
            node_count += work
        node_count += candidate_count

        # Evaluate each candidate as the last literal, and keep those that can be extended.
        levels, child_count, loss_row_count = guards[depth], 0, -1
        if candidate_count:
            restrict_layers(gain_rows, covers, depth)
        for index in range(candidate_count):
            literal, threshold = candidates[index], best.values[-1] - TIE
            gain, _ = sum_active_weights(gain_rows, weights, bits, literal, np.inf)
            if fixed_cost + gain >= threshold:
                continue
            if loss_row_count < 0:  # in many nodes, no candidate has enough gain
                loss_row_count = restrict_layers(loss_rows, covers, depth)
            # The exact loss of a leaf matters only if its value is below the threshold.
            is_leaf = depth + 1 == max_length or fixed_cost + literal_cost + gain >= threshold
            max_loss = threshold + 2 * TIE - fixed_cost - gain if is_leaf else np.inf
            loss, remaining_loss_rows = sum_active_weights(
                loss_rows, weights, bits, literal, max_loss
            )
            violation_count, has_changed = (
                breaches_after(levels, bits, literal) if len(guard) else (0, False)
            )
            # A literal that removes no loss and no guarded row is redundant in a conjunction.
            is_improving = remaining_loss_rows < loss_row_count or has_changed
            value = fixed_cost + gain + loss
            if (
                violation_count <= task.budget
                and value < threshold + 2 * TIE
                and (is_improving or depth == 0)
            ):
                path[depth], key = literal, hash_active_rows(gain_rows, bits, literal)
                if not task.is_listing:
                    offer(best, value, key, path, depth + 1)
                elif not insert_conjunction(
                    best, value, mix(key, np.uint64(depth)), path, depth + 1
                ):
                    return -np.inf, False
            can_improve = remaining_loss_rows > 0 or violation_count > task.budget
            if is_improving and can_improve and not is_leaf:
                children[depth, child_count], gains[depth, child_count], values[child_count] = (
                    literal,
                    gain,
                    value,
                )
                child_count += 1
        if table is None:
            _sort_children(children, gains, values, depth, child_count)
        cursor[depth], sizes[depth] = 0, child_count

        # Move to the next child whose subtree bound is below the threshold.
        threshold = best.values[-1] - TIE
        while depth >= 0:
            index = cursor[depth]
            if index + 1 >= sizes[depth]:
                depth -= 1
                continue
            is_promising = offset + literal_cost * (depth + 2) + gains[depth, index] < threshold
            is_assigned = depth > 0 or not len(task.roots) or task.roots[children[0, index]]
            if is_promising and is_assigned:
                break
            cursor[depth] += 1
        if depth < 0 or node_count >= max_nodes or stop_requested(stop):
            break
        path[depth] = children[depth, cursor[depth]]
        cursor[depth] += 1
        for word in range(word_count):
            covers[depth + 1, word] = covers[depth, word] & bits[path[depth], word]
        advance(guards[depth], bits, path[depth], guards[depth + 1])
        depth += 1

    bound = np.inf
    for level in range(depth + 1):
        for index in range(cursor[level], sizes[level] - 1):
            bound = min(bound, offset + literal_cost * (level + 2) + gains[level, index])
    return bound, depth < 0
