"""Beam search kernels: extend the highest-scoring conjunctions of each length."""

import numpy as np

from rulegen.plugin import (
    Extender,
    Floats,
    Indices,
    Shortlist,
    extend,
    inline_kernel,
    kernel,
    length_of,
    new_shortlist,
    offer,
    tally,
)

# Half of the beam discounts the loss by this factor, as later literals may remove the loss.
_OPTIMISTIC_LOSS_FACTOR = 0.25
_EPSILON = 1e-12


@inline_kernel
def _insert_moves(
    task: Extender,
    path: Indices,
    length: int,
    moves: Indices,
    move_sums: Floats,
    key: np.uint64,
    beam: Shortlist,
    loss_factor: float,
    base_precision: float,
) -> None:
    violation_penalty, threshold = loss_factor**2 / (task.budget + 1), beam.values[-1]
    max_information = -np.log(base_precision)  # at a precision of 1
    for move, literal in enumerate(moves):
        gain, loss, excess = move_sums[move, 0], move_sums[move, 1], move_sums[move, 2]
        score = gain / (1 + violation_penalty * excess) + loss_factor * loss
        if base_precision:  # FOIL's information gain
            if gain * max_information >= threshold:
                continue
            score = gain * np.log(max(gain / (gain - loss - _EPSILON), _EPSILON) / base_precision)
        if score < threshold:
            path[length] = literal
            offer(beam, score, key + task.families[literal], path, length + 1)
            threshold = beam.values[-1]


@kernel
def expand_levels(
    task: Extender,
    parents: Indices,
    length: int,
    end_length: int,
    tallies: Floats,
    best: Shortlist,
    width: int,
    base_precision: float,
) -> Indices:
    """Extend `parents`, whose sums are `tallies`, up to `end_length`. Return the last level."""
    while True:
        parents = _expand_level(task, parents, length, tallies, best, width, base_precision)
        length += 1
        if length == end_length or not len(parents):
            return parents
        tally_parents(task, length, parents, tallies)


@kernel
def _expand_level(
    task: Extender,
    parents: Indices,
    length: int,
    tallies: Floats,
    best: Shortlist,
    width: int,
    base_precision: float,
) -> Indices:
    """Insert the extensions of `parents` into `best`, and return the next level's parents.

    A nonzero `base_precision` ranks the optimistic half of the beam by information gain over it.
    """
    greedy_beam = new_shortlist((width + 1) // 2, task.max_length, np.inf)
    optimistic_beam = new_shortlist(width, task.max_length, np.inf)
    for parent in range(len(parents)):  # iterating over the rows would lose their layout
        path = parents[parent]
        moves, move_sums, _, key = extend(task, path, length, tallies[parent], best)
        if length + 1 < task.max_length:
            _insert_moves(task, path, length, moves, move_sums, key, greedy_beam, 1.0, 0.0)
            _insert_moves(
                task,
                path,
                length,
                moves,
                move_sums,
                key,
                optimistic_beam,
                _OPTIMISTIC_LOSS_FACTOR,
                base_precision,
            )
    children = np.empty((width, task.max_length), np.int64)
    return children[: _merge_beams((greedy_beam, optimistic_beam), children, width)]


@kernel
def tally_parents(task: Extender, length: int, parents: Indices, tallies: Floats) -> None:
    """Fill `tallies` with the `tally` of each parent."""
    for parent in range(len(parents)):
        tally(task, parents[parent], length, tallies[parent])


@kernel
def refine_conjunction(task: Extender, incumbent: Indices, shortlist: Shortlist) -> Shortlist:
    """Return the conjunctions found by reselecting each literal of `incumbent` in turn.

    A threshold selected before the later literals is seldom optimal given them. The result has the
    size and insertion threshold of `shortlist`.
    """
    best = new_shortlist(len(shortlist.values), task.max_length, shortlist.values[-1])
    path, sums = incumbent.copy(), np.empty((len(task.bits) + 1, 3))
    length, unchanged_count = length_of(incumbent), 0
    for _ in range(2 * length if length > 1 else 0):
        # Rotate, so that the oldest literal is replaced next.
        oldest = incumbent[0]
        for index in range(length - 1):
            path[index] = incumbent[index] = incumbent[index + 1]
        tally(task, path, length - 1, sums)
        _, _, literal, _ = extend(task, path, length - 1, sums, best)
        incumbent[length - 1] = literal if literal >= 0 else oldest
        unchanged_count = unchanged_count + 1 if incumbent[length - 1] == oldest else 0
        if unchanged_count == length:
            break
    return best


@kernel
def _merge_beams(beams: tuple, parents: Indices, width: int) -> int:
    """Fill `parents` with up to `width` distinct members of `beams`, and return their count."""
    parent_count = 0
    for beam_index in range(2):
        beam = beams[beam_index]
        for slot in range(len(beam.keys)):
            is_new = parent_count < width and beam.literals[slot, 0] >= 0
            for other_slot in range(len(beams[0].keys) if beam_index else 0):
                is_new &= beams[0].keys[other_slot] != beam.keys[slot]
            if is_new:
                for index in range(parents.shape[1]):
                    parents[parent_count, index] = beam.literals[slot, index]
                parent_count += 1
    return parent_count
