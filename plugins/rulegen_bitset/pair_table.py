"""Score the last two levels of a search at once, from a table of pairwise weight sums.

The row index has about one entry per column of a row, so a row updates few cells. The table is
updated incrementally by the rows in which two nodes differ, and adjacent thresholds differ in few
rows. Optimal-tree solvers such as MurTree use the same two techniques.
"""

from typing import NamedTuple

import numpy as np

from rulegen.plugin import (
    Bits,
    Extender,
    Flags,
    Floats,
    Indices,
    RowIndex,
    count,
    fast_kernel,
    kernel,
    lowest_bit,
    popcount,
    total_of,
)

_ONE = np.uint64(1)
_TOLERANCE = 1e-11  # maximum error of the running sums, as a fraction of the total weight
# Work is the number of table additions. The approximate work of evaluating a conjunction:
_NODE_WORK, _NODE_WORK_PER_ROW = 20.0, 0.03
_EVALUATED_FRACTION = 0.3  # of the pairs, by a search that prunes
_WORK_PER_CELL = 1.5
_EXCLUSION_PENALTY = 1e300


class PairTable(NamedTuple):
    """``sums[a, b]`` is the weight of the `summed_rows` with row index entries for both a and b.

    An additional last literal represents all rows.

    Attributes
    ----------
    block_starts
        For each literal, the first literal of its block: see `compute_block_starts`. Row a of
        `sums` is maintained from the start of a's block onwards.
    totals, has_totals
        The table of all relevant rows, and a one-element array that says whether it is filled.
    relevant
        The bitset of the rows with a nonzero weight.
    first_valid
        A one-element array. The rows of `sums` before this index are stale.
    node_work, row_work
        The work of evaluating one conjunction, and of adding one row to the full table.
    slack
        The tolerance added to the threshold for rounding errors.
    """

    row_index: RowIndex
    weights: Floats
    block_starts: Indices
    relevant: Bits
    sums: Floats
    totals: Floats
    has_totals: Flags
    summed_rows: Bits
    first_valid: Indices
    node_work: float
    row_work: float
    slack: float


def compute_block_starts(index: RowIndex) -> Indices:
    """Return, for each literal of `index`, the first literal of its block.

    A *block* is a range of literals whose bases all lie within it, such as one column's thresholds.
    """
    literals = np.arange(len(index.base))
    references = np.where(index.base < 0, literals, index.base)
    earliest_needed = np.minimum.accumulate(references[::-1])[::-1]
    return np.maximum.accumulate(np.where(earliest_needed == literals, literals, 0))


def create_pair_table(task: Extender) -> PairTable:
    """Create an empty pair table for `task`."""
    literal_count, entries_per_row = len(task.bits), len(task.index.entries) / len(task.weights)
    return PairTable(
        row_index=task.index,
        weights=task.weights,
        block_starts=compute_block_starts(task.index),
        relevant=task.rows,
        sums=np.empty((literal_count + 1, literal_count + 1)),
        totals=np.empty((literal_count + 1, literal_count + 1)),
        has_totals=np.zeros(1, np.bool_),
        summed_rows=np.zeros_like(task.rows),
        first_valid=np.full(1, literal_count),
        node_work=_NODE_WORK + _NODE_WORK_PER_ROW * int(count(task.rows)),
        row_work=(2 + entries_per_row) ** 2 / 2,
        slack=_TOLERANCE * float(np.abs(task.weights).sum()),
    )


@kernel
def filter_candidates(
    table: PairTable, cover: Bits, candidates: Indices, threshold: float, literal_cost: float
) -> tuple[int, int]:
    """Keep the `candidates` that, alone or in a pair, reduce `cover`'s weight below `threshold`.

    They are moved to the front. All are kept if evaluating them takes less work than updating the
    table. Returns their count, and the work done in nodes.
    """
    literal_count = first = len(table.block_starts)
    for literal in candidates:
        first = min(first, table.block_starts[literal])
    # The update starts from the nearest of three tables: the current, the empty and the full one.
    covered_count = uncovered_count = changed_count = 0
    for word in range(len(cover)):
        covered_count += popcount(cover[word] & table.relevant[word])
        uncovered_count += popcount(~cover[word] & table.relevant[word])
        changed_count += popcount((cover[word] & table.relevant[word]) ^ table.summed_rows[word])
    reset_count = min(covered_count, uncovered_count)
    should_reset = first < table.first_valid[0] or reset_count <= changed_count
    row_work = table.row_work * ((literal_count - first) / literal_count) ** 2
    work = (reset_count if should_reset else changed_count) * row_work
    work += _WORK_PER_CELL * (literal_count - first) ** 2 / 2
    if work >= _EVALUATED_FRACTION * table.node_work * len(candidates) ** 2 / 2:
        return len(candidates), 0

    if should_reset and uncovered_count < covered_count:
        _restore_totals(table, first)
    elif should_reset:
        _clear_table(table, first)
    _update_table(table, cover, first)
    penalties = np.empty(literal_count)
    penalties[:] = _EXCLUSION_PENALTY
    for literal in candidates:
        penalties[literal] = 0.0
    is_improving = _mark_improving(table, first, penalties, threshold + table.slack, literal_cost)
    improving_count = 0
    for literal in candidates:
        if is_improving[literal]:
            candidates[improving_count] = literal
            improving_count += 1
    return improving_count, int(work / table.node_work)


@kernel
def _clear_table(table: PairTable, first: int) -> None:
    table.summed_rows[:] = 0
    table.sums[-1, first:] = 0.0
    for literal in range(first, len(table.block_starts)):
        table.sums[literal, table.block_starts[literal] :] = 0.0


@kernel
def _restore_totals(table: PairTable, first: int) -> None:
    """Set the table to that of all relevant rows, which the first call computes."""
    if not table.has_totals[0]:
        _clear_table(table, 0)
        _update_table(table, table.relevant, 0)
        _copy_cells(table.sums, table.totals, table.block_starts, 0)
        table.has_totals[0] = True
    _copy_cells(table.totals, table.sums, table.block_starts, first)
    for word in range(len(table.relevant)):
        table.summed_rows[word] = table.relevant[word]


@kernel
def _copy_cells(source: Floats, target: Floats, block_starts: Indices, first: int) -> None:
    for literal in range(first, len(source)):
        start = block_starts[literal] if literal < len(block_starts) else first
        for partner in range(np.uint64(start), np.uint64(len(source))):
            target[literal, partner] = source[literal, partner]


@kernel
def _update_table(table: PairTable, cover: Bits, first: int) -> None:
    """Update the table to the rows of `cover`, by adding and subtracting the difference."""
    sums, starts, entries = table.sums, table.row_index.starts, table.row_index.entries
    total_index, block_starts = np.uint64(len(sums) - 1), table.block_starts
    table.first_valid[0] = first
    for word in range(len(cover)):
        target_rows = cover[word] & table.relevant[word]
        changed, table.summed_rows[word] = target_rows ^ table.summed_rows[word], target_rows
        while changed:
            bit = lowest_bit(changed)
            changed &= changed - _ONE
            row = 64 * word + bit
            is_added = (target_rows >> np.uint64(bit)) & _ONE
            weight = table.weights[row] if is_added else -table.weights[row]
            sums[total_index, total_index] += weight
            partners, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
            while partners < end and entries[partners] < first:
                partners += _ONE
            for entry in range(partners, end):
                literal = entries[entry]
                while entries[partners] < block_starts[literal]:
                    partners += _ONE
                sums[total_index, literal] += weight
                sums[literal, total_index] += weight
                for partner in range(partners, end):
                    sums[literal, entries[partner]] += weight


@kernel
def _decode_sums(table: PairTable, entry_literal: int, first: int, totals: Floats) -> None:
    """Set ``totals[b]``, for b >= `first`, to the weight of b on the rows of `entry_literal`."""
    index, sums = table.row_index, table.sums
    total_sum = sums[entry_literal, -1]
    for literal in range(np.uint64(first), np.uint64(len(totals))):
        base_sum = totals[np.uint64(max(index.base[literal], 0))]
        totals[literal] = total_of(
            index, literal, sums[entry_literal, literal], base_sum, total_sum
        )


@fast_kernel
def _mark_improving(
    table: PairTable, first: int, penalties: Floats, threshold: float, literal_cost: float
) -> Flags:
    """Return a mask of the candidates that are below `threshold`, alone or in a pair.

    `penalties` is 0 for a candidate and very large otherwise, so that the minimum needs no branch.
    """
    index, literal_count = table.row_index, len(penalties)
    is_improving = np.zeros(literal_count, np.bool_)
    singles, toggled = np.zeros(literal_count), np.zeros(literal_count)
    _decode_sums(table, literal_count, first, singles)
    # A ring buffer of pair sums: a literal's base is at most two indices before it.
    recent_sums = np.zeros((3, literal_count))
    for literal in range(first, literal_count):
        start = table.block_starts[literal]
        if index.listed[literal]:
            _decode_sums(table, literal, start, toggled)
        # As `total_of`, for all partners at once.
        all_factor = 1.0 if index.flipped[literal] else 0.0
        base_factor = 0.0 if index.base[literal] < 0 else 1 - 2 * all_factor
        sign = index.signs[literal] if index.listed[literal] else 0.0
        slot, base_slot = literal % 3, index.base[literal] % 3  # without a base, the slot is unused
        min_sum = _EXCLUSION_PENALTY
        for partner in range(np.uint64(start), np.uint64(literal_count)):
            pair = all_factor * singles[partner] + base_factor * recent_sums[base_slot, partner]
            pair += sign * toggled[partner]
            recent_sums[slot, partner] = pair
            min_sum = min(min_sum, pair + penalties[partner])
        if penalties[literal]:
            continue
        is_improving[literal] |= singles[literal] < threshold
        if min_sum + literal_cost < threshold:
            for partner in range(literal + 1, literal_count):
                if recent_sums[slot, partner] + penalties[partner] + literal_cost < threshold:
                    is_improving[literal] = is_improving[partner] = True
    return is_improving
