"""Local search along the boundary between infeasible and feasible conjunctions.

Adding a literal only uncovers rows, so the best pattern is a *boundary point*: it satisfies the
guard, and would not if any literal were removed. Every feasible conjunction visited is scored.
"""

from typing import NamedTuple

import numpy as np

from rulegen.plugin import (
    TIE,
    Bits,
    Extender,
    Floats,
    Indices,
    Shortlist,
    StopFlag,
    advance,
    extend,
    kernel,
    mix,
    new_shortlist,
    offer,
    popcount,
    stop_requested,
    tally,
    weigh,
)

# Each restart samples its loss factor log-uniformly from this range.
_MIN_LOSS_FACTOR, _MAX_LOSS_FACTOR = 0.5, 4.0
_LOSS_FACTOR_RATIO = _MAX_LOSS_FACTOR / _MIN_LOSS_FACTOR
_NOISE = 0.5


class SearchState(NamedTuple):
    """The state that all restarts share. The current conjunction is a prefix of `path`.

    `root_sums` is the `tally` of the empty conjunction, and `anchor` is a row that must stay
    covered, or -1.
    """

    path: Indices
    root_sums: Floats
    anchor: Indices
    best: Shortlist
    best_of: int
    rng_state: Bits
    stop: StopFlag


@kernel
def _draw_uniform(rng_state: Bits) -> float:
    """Advance `rng_state` and return a uniform sample from [0, 1)."""
    rng_state[0] = mix(rng_state[0], np.uint64(0x2545F4914F6CDD1D))
    return (rng_state[0] >> np.uint64(11)) / 2.0**53


@kernel
def _is_sampled(rng_state: Bits, sample_size: int, move_count: int) -> bool:
    """Return whether the next of `move_count` moves is in a random sample of `sample_size`."""
    return sample_size >= move_count or _draw_uniform(rng_state) * move_count < sample_size


@kernel
def _is_literal_true(bits: Bits, literal: int, row: int) -> bool:
    return (bits[literal, row >> 6] >> np.uint64(row & 63)) & np.uint64(1) != 0


@kernel
def _restrict_task(task: Extender, allowed: Indices, rows: Bits) -> Extender:
    """Return `task` with `allowed` and `rows` replaced; numba does not support `_replace`."""
    return Extender(
        task.bits,
        task.index,
        task.weights,
        allowed,
        task.max_length,
        task.offset,
        task.literal_cost,
        task.guard,
        task.budget,
        rows,
        task.families,
    )


@kernel
def _tally_extension(task: Extender, path: Indices, length: int, parent_sums: Floats) -> Floats:
    """Return the `tally` of ``path[:length]``, given `parent_sums`, that of ``path[:length - 1]``.

    If the last literal uncovers fewer rows than it keeps, only those rows are summed.
    """
    sums, uncovered = np.empty_like(parent_sums), np.empty_like(task.rows)
    kept_count = uncovered_count = 0
    for word, rows in enumerate(task.rows):
        for depth in range(length - 1):
            rows &= task.bits[path[depth], word]
        uncovered[word] = rows & ~task.bits[path[length - 1], word]
        uncovered_count += popcount(uncovered[word])
        kept_count += popcount(rows ^ uncovered[word])
    if kept_count <= uncovered_count:
        tally(task, path, length, sums)
        return sums
    tally(_restrict_task(task, task.allowed, uncovered), path, 0, sums)
    for literal in range(len(sums)):
        for column in range(3):
            sums[literal, column] = parent_sums[literal, column] - sums[literal, column]
    return sums


@kernel
def _add_literals(
    task: Extender, state: SearchState, length: int, loss_factor: float, noise: float
) -> None:
    """Extend the conjunction greedily. A larger `loss_factor` trades more gain for less loss.

    The gains of each column's moves are reduced by a random fraction of up to `noise`, to diversify
    the restarts.
    """
    path, rng_state, anchor = state.path, state.rng_state, state.anchor[0]
    start_length, sums, moves = length, state.root_sums, task.allowed
    violation_penalty = loss_factor**2 / (task.budget + 1)
    while length < task.max_length and not stop_requested(state.stop):
        if length > start_length:
            sums = _tally_extension(task, path, length, sums)
        elif length:
            sums = np.empty_like(sums)
            tally(task, path, length, sums)
        # A literal that is not a move at one length is not a move at any greater length.
        moves, move_sums, _, _ = extend(
            _restrict_task(task, moves, task.rows), path, length, sums, state.best
        )
        # A move whose gain is no better than the insertion threshold cannot improve on it.
        gain_threshold = (
            state.best.values[-1] - task.offset - task.literal_cost * (length + 2) - TIE
        )
        best_literal, min_score, sample_size, salt = (
            -1,
            np.inf,
            state.best_of,
            np.uint64(_draw_uniform(rng_state) * 2.0**53),
        )
        for move, literal in enumerate(moves):
            if (
                not _is_sampled(rng_state, sample_size, len(moves) - move)
                or move_sums[move, 0] >= gain_threshold
            ):
                continue
            if anchor >= 0 and not _is_literal_true(task.bits, literal, anchor):
                continue
            sample_size -= 1
            gain_factor = 1 - noise * (mix(task.families[literal], salt) >> np.uint64(11)) / 2.0**53
            gain, loss, excess = move_sums[move, 0], move_sums[move, 1], move_sums[move, 2]
            score = gain_factor * gain / (1 + violation_penalty * excess) + loss_factor * loss
            if score < min_score:
                best_literal, min_score = literal, score
        if best_literal < 0:
            return
        path[length] = best_literal
        length += 1


@kernel
def _compute_miss_levels(task: Extender, path: Indices, length: int, level_count: int) -> Bits:
    """Return bitsets where level m holds the rows with at most m false literals in the path."""
    miss_levels = np.empty((level_count, len(task.rows)), np.uint64)
    for level in range(level_count):
        for word, rows in enumerate(task.rows):
            miss_levels[level, word] = rows
    for index in range(length):
        advance(miss_levels, task.bits, path[index], miss_levels)
    return miss_levels


@kernel
def _drop_literals(task: Extender, state: SearchState, length: int) -> None:
    """Remove literals from the conjunction while it stays feasible and gets no worse."""
    path, margin, bits = state.path, len(task.guard), task.bits
    cover = np.empty((1, len(task.rows)), np.uint64)
    while length > 1 and not stop_requested(state.stop):
        miss_levels = _compute_miss_levels(task, path, length, max(margin, 1) + 1)
        value = task.offset + task.literal_cost * length + weigh(miss_levels[:1], task.weights)[0]
        best_index, best_change, sample_size = -1, TIE, state.best_of
        first = np.int64(_draw_uniform(state.rng_state) * length)
        for step in range(length):
            index = (first + step) % length
            literal, violation_count = path[index], 0
            for word in range(len(task.rows)):
                cover[0, word] = miss_levels[1, word] & ~bits[literal, word]
            for word in range(len(task.rows) if margin else 0):
                violating_rows = miss_levels[margin - 1, word] | (
                    miss_levels[margin, word] & ~bits[literal, word]
                )
                violation_count += popcount(violating_rows & task.guard[0, word])
            if violation_count <= task.budget and sample_size:
                value_change = weigh(cover, task.weights)[0] - task.literal_cost
                if value_change < TIE:
                    sample_size -= 1
                if value_change < best_change:
                    best_index, best_change = index, value_change
        if best_index < 0:
            return
        length -= 1
        path[best_index], key = path[length], np.uint64(0)
        for index in range(length):
            key += task.families[path[index]]
        if length <= task.max_length:
            offer(state.best, value + best_change, key, path, length)


@kernel
def _load_incumbent(state: SearchState) -> int:
    length = 0
    for literal in state.best.literals[0]:
        state.path[length] = literal
        if literal >= 0:
            length += 1
    return length


@kernel
def _sample_anchor(weights: Floats, rng_state: Bits) -> int:
    """Return a row sampled in proportion to its gain."""
    sampled_row, total = -1, 0.0
    for row, weight in enumerate(weights):
        if weight < 0:
            total -= weight
            sampled_row = row if total * _draw_uniform(rng_state) < -weight else sampled_row
    return sampled_row


@kernel
def search_boundary(
    task: Extender,
    cutoff: float,
    max_results: int,
    best_of: int,
    restarts: int,
    from_full: bool,
    seed: int,
    stop: StopFlag,
) -> Shortlist:
    """Return the best conjunctions of one greedy run and of `restarts` randomised runs.

    Restarts alternate between a part of the incumbent and the empty conjunction.
    """
    path, anchor, rng_state = task.allowed.copy(), np.empty(1, np.int64), np.empty(1, np.uint64)
    anchor[0], rng_state[0] = -1, seed
    best = new_shortlist(max_results, task.max_length, cutoff)
    state = SearchState(
        path, np.empty((len(task.bits) + 1, 3)), anchor, best, best_of, rng_state, stop
    )
    tally(task, path, np.int64(0), state.root_sums)
    if from_full:
        _drop_literals(task, state, len(path))
    for restart in range(restarts + 1):
        starts_empty = restart % 2 == 0
        length, previous_value = 0 if starts_empty else _load_incumbent(state), best.values[0]
        if not len(task.guard):
            anchor[0] = _sample_anchor(task.weights, rng_state) if restart and starts_empty else -1
        drop_count = 2 if _draw_uniform(rng_state) < 0.5 else 1
        for _ in range(min(length, drop_count)):
            length -= 1
            path[np.int64(_draw_uniform(rng_state) * (length + 1))] = path[length]
        loss_factor, noise = _MIN_LOSS_FACTOR, 0.0
        if restart:
            loss_factor, noise = (
                _MAX_LOSS_FACTOR / _LOSS_FACTOR_RATIO ** _draw_uniform(rng_state),
                _NOISE,
            )
        _add_literals(task, state, length, loss_factor, noise)
        if best.values[0] < previous_value:
            _drop_literals(task, state, _load_incumbent(state))
    return best
