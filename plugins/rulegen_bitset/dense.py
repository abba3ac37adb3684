"""Long searches over threshold literals, with pair tables and parallel subtrees."""

from collections.abc import Callable

import numpy as np

from rulegen.plugin import (
    Limits,
    SearchProblem,
    Shortlist,
    StopFlag,
    extender,
    map_in_threads,
    run_kernel,
)
from rulegen_bitset.kernels import KernelProblem, branch_and_bound
from rulegen_bitset.pair_table import compute_block_starts, create_pair_table

_MAX_LITERALS = 3_000  # the tables of this size take 144 MB
_SAMPLED_LITERALS = 30
_MIN_DENSITY = 0.25  # mean fraction of true rows: thresholds exceed it and words do not
# The subtree count is fixed, so that the result does not depend on the core count.
_SUBTREE_COUNT = 4

SubtreeResult = tuple[Shortlist, float, bool]  # shortlist, lower bound, whether it finished


def should_use_pair_tables(problem: SearchProblem) -> bool:
    """Return whether pair tables apply to `problem` and are likely to speed up its search."""
    literals = problem.literals
    if problem.guarded is not None or problem.max_length < 2:
        return False
    if literals.n_literals > _MAX_LITERALS or 2 * len(problem.allowed) < literals.n_literals:
        return False
    sample = literals.bits[:: 1 + literals.n_literals // _SAMPLED_LITERALS]
    return int(np.bitwise_count(sample).sum()) > _MIN_DENSITY * literals.n_rows * len(sample)


def search_subtrees(
    problem: SearchProblem,
    task: KernelProblem,
    create_shortlist: Callable[[], Shortlist],
    max_nodes: int,
    limits: Limits,
) -> list[SubtreeResult]:
    """Partition the root literals into subtrees, and search each with its own shortlist."""
    extension_task = extender(problem)
    # Group thresholds by column and direction, as adjacent ones differ in few rows.
    families, blocks = (
        extension_task.families[task.allowed],
        compute_block_starts(extension_task.index)[task.allowed],
    )
    order = np.lexsort((families, blocks))
    task = task._replace(allowed=task.allowed[order])
    subtree_count = _SUBTREE_COUNT if task.max_length > 2 else 1
    subtree_indices = np.zeros(len(task.bits), np.int64)
    subtree_indices[task.allowed[1:]] = (np.diff(blocks[order]) != 0).cumsum() % subtree_count
    thread_count = min(limits.threads, subtree_count)

    def search_batch(thread: int, stop: StopFlag) -> dict[int, SubtreeResult]:
        table, subtree_results = create_pair_table(extension_task), {}
        for subtree in range(thread, subtree_count, thread_count):
            table.first_valid[0], best = len(task.bits), create_shortlist()
            subtree_task = task._replace(roots=subtree_indices == subtree)
            subtree_results[subtree] = (
                best,
                *branch_and_bound(subtree_task, best, table, max_nodes // subtree_count, stop),
            )
        return subtree_results

    def search_all(stop: StopFlag) -> list[SubtreeResult]:
        batches = map_in_threads(
            lambda thread: search_batch(thread, stop), range(thread_count), thread_count
        )
        subtree_results = {
            subtree: result for batch in batches for subtree, result in batch.items()
        }
        return [subtree_results[subtree] for subtree in range(subtree_count)]

    return run_kernel(search_all, limits, brief=False)
