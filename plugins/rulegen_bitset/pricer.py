"""The `bitset` pricer: limits and result assembly for the branch-and-bound kernel."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rulegen.plugin import (
    Floats,
    Limits,
    Listing,
    SearchProblem,
    SearchResult,
    Shortlist,
    absorb,
    check_count,
    initial_levels,
    new_shortlist,
    run_kernel,
)
from rulegen_bitset.dense import SubtreeResult, search_subtrees, should_use_pair_tables
from rulegen_bitset.kernels import KernelProblem, branch_and_bound

# Nodes times rows that take at most 0.1 s, and a few milliseconds.
_MAX_INLINE_WORK, _WORK_BEFORE_TABLES = 200_000_000, 3_000_000
_WORK_PER_UNIT = 10_000_000_000  # of `Limits.work`
_ROWS_PER_NODE = 256  # a node's fixed cost, in row equivalents
_POPCOUNT_SPEEDUP = 16
_INITIAL_TABLE_SIZE, _TABLE_GROWTH_FACTOR = 4_096, 8
_ALL_ROOTS = np.empty(0, np.bool_)


@dataclass(frozen=True)
class BitsetPricer:
    """An exact pricer. Its bound stays valid if it stops at a node or time limit.

    Attributes
    ----------
    max_nodes
        The maximum number of conjunctions to evaluate in one search, or the equivalent in other
        work. `Limits.nodes` can lower it.
    """

    max_nodes: int = 1_000_000_000

    def __post_init__(self) -> None:
        check_count("max_nodes", self.max_nodes, minimum=0)

    def search(self, problem: SearchProblem, limits: Limits) -> SearchResult:
        """Return the best conjunctions of `problem` and a lower bound, within `limits`."""
        task = _build_kernel_problem(problem, is_listing=False)
        best = new_shortlist(problem.max_results, task.max_length, problem.cutoff)

        def copy_best() -> Shortlist:
            return Shortlist(best.values.copy(), best.keys.copy(), best.literals.copy())

        subtree_results = self._run_search(problem, task, best, copy_best, limits)
        for shortlist, _, _ in subtree_results:
            if shortlist is not best:
                absorb(best, shortlist)
        _, subtree_bounds, finished_flags = zip(*subtree_results, strict=True)
        bound, is_finished = min(best.values.item(0), *subtree_bounds), all(finished_flags)
        # With a literal cost, the shortlist may keep a shorter conjunction that has more loss.
        rest_bound = best.values[-1] if is_finished and not problem.literal_cost else bound
        return SearchResult(best.conjunctions(), bound, 0.0, rest_bound)

    def list_all(self, problem: SearchProblem, limits: Limits) -> Listing:
        """Enumerate the undominated conjunctions below the cutoff of `problem`."""
        task, table_size = _build_kernel_problem(problem, is_listing=True), _INITIAL_TABLE_SIZE
        while True:

            def create_table(table_size: int = table_size) -> Shortlist:
                return new_shortlist(table_size, task.max_length, problem.cutoff)

            subtree_results = self._run_search(problem, task, create_table(), create_table, limits)
            is_full = any(bound == -np.inf for _, bound, _ in subtree_results)
            if not is_full or table_size > problem.max_results:
                break
            table_size *= _TABLE_GROWTH_FACTOR
        conjunctions = list(
            dict.fromkeys(
                conjunction
                for table, _, _ in subtree_results
                for conjunction in table.conjunctions()
            )
        )
        is_complete = (
            all(is_done for _, _, is_done in subtree_results)
            and len(conjunctions) <= problem.max_results
        )
        return Listing(conjunctions[: problem.max_results], is_complete)

    def _run_search(
        self,
        problem: SearchProblem,
        task: KernelProblem,
        best: Shortlist,
        create_shortlist: Callable[[], Shortlist],
        limits: Limits,
    ) -> list[SubtreeResult]:
        """Search into `best` or, for a long search, into one new shortlist per subtree."""
        node_limit = self.max_nodes if limits.nodes is None else min(self.max_nodes, limits.nodes)
        if limits.work is not None:
            work_per_node = problem.literals.n_rows + _ROWS_PER_NODE
            node_limit = min(node_limit, int(limits.work * _WORK_PER_UNIT / work_per_node))

        def run_serial_search(max_nodes: int, *, brief: bool) -> SubtreeResult:
            return best, *run_kernel(
                lambda stop: branch_and_bound(task, best, None, max_nodes, stop),
                limits,
                brief=brief,
            )

        # Tables speed up complete searches. A truncated search does better in best-first order.
        uses_tables = limits.nodes is None and should_use_pair_tables(problem)
        # Most searches finish quickly, so first try without a worker thread.
        work = _WORK_BEFORE_TABLES if uses_tables else _MAX_INLINE_WORK
        row_count = problem.literals.n_rows
        if not uses_tables and node_limit * (row_count + _ROWS_PER_NODE) > work:
            row_count = _estimate_node_work(problem.weights)
        inline_node_limit = min(node_limit, work // (row_count + _ROWS_PER_NODE))
        if inline_node_limit >= min(node_limit, len(problem.allowed)):
            first_result = _, bound, is_finished = run_serial_search(inline_node_limit, brief=True)
            if is_finished or inline_node_limit == node_limit or bound == -np.inf or limits.expired:
                return [first_result]
        if uses_tables:
            return search_subtrees(problem, task, create_shortlist, node_limit, limits)
        return [run_serial_search(node_limit, brief=False)]


def _estimate_node_work(weights: Floats) -> int:
    """Return a node's work in rows, where those of the maximum weight are summed by popcount."""
    layer_size = int(np.count_nonzero(weights == weights[weights.argmax()])) if len(weights) else 0
    return len(weights) - layer_size + layer_size // _POPCOUNT_SPEEDUP


def _build_kernel_problem(problem: SearchProblem, *, is_listing: bool) -> KernelProblem:
    return KernelProblem(
        bits=problem.literals.bits,
        row_mask=problem.literals.everyone,
        weights=problem.weights,
        allowed=problem.allowed,
        max_length=max(1, min(problem.max_length, len(problem.allowed))),
        offset=problem.offset,
        literal_cost=problem.literal_cost,
        guard=initial_levels(problem),
        budget=problem.budget,
        roots=_ALL_ROOTS,
        is_listing=is_listing,
    )
