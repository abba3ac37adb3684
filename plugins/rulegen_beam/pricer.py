"""The `beam` pricer: row sampling, threading and limits for the beam search kernels."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np

from rulegen.plugin import (
    Extender,
    Limits,
    SearchProblem,
    SearchResult,
    Shortlist,
    absorb,
    check_count,
    count,
    extender,
    new_shortlist,
    offer,
)
from rulegen_beam.kernels import expand_levels, refine_conjunction, tally_parents

_MIN_PARALLEL_ENTRIES = 500_000  # row index entries per pass
_RARE_PRECISION = 0.2
_ROWS_PER_SIGN = 25_000


@dataclass(frozen=True)
class BeamPricer:
    """A heuristic pricer that proves no bound. Large problems are sampled, except in refinement.

    Attributes
    ----------
    width
        The number of conjunctions of each length that are extended.
    refined
        The number of best conjunctions whose literals are then reselected one at a time.
    """

    width: int = 8
    refined: int = 2

    def __post_init__(self) -> None:
        check_count("width", self.width)
        check_count("refined", self.refined, minimum=0)

    def search(self, problem: SearchProblem, limits: Limits) -> SearchResult:
        """Run the beam search on `problem`, then refine the best conjunctions."""
        if not len(problem.allowed):
            return SearchResult()
        task, sample = extender(problem), _sample_rows(problem)
        sample_task = task if sample is problem else extender(sample)
        best = self._run_beam_search(sample_task, problem, limits)
        incumbents = best.literals[: 0 if limits.expired else self.refined].copy()
        if sample is not problem:
            best = _reevaluate_shortlist(problem, best)
        for shortlist in _map_calls(
            _choose_thread_count(task, limits),
            refine_conjunction,
            repeat(task),
            incumbents,
            repeat(best),
        ):
            absorb(best, shortlist)
        return SearchResult(best.conjunctions())

    def _run_beam_search(self, task: Extender, problem: SearchProblem, limits: Limits) -> Shortlist:
        best = new_shortlist(problem.max_results, task.max_length, problem.cutoff)
        parents = np.empty((1, task.max_length), np.int64)
        tallies = np.empty((self.width, len(task.bits) + 1, 3))
        thread_count = _choose_thread_count(task, limits)
        base_precision = _compute_base_precision(problem)
        # A small search needs neither threads nor a check of the limits between its levels.
        is_small = len(task.index.entries) + len(task.bits) <= _MIN_PARALLEL_ENTRIES
        level_step = task.max_length if is_small else 1
        for length in range(0, task.max_length, level_step):
            if limits.expired or not len(parents):
                break
            batch_size = len(parents) if thread_count == 1 else 1
            batches = [
                [array[start : start + batch_size] for start in range(0, len(parents), batch_size)]
                for array in (parents, tallies)
            ]
            _map_calls(thread_count, tally_parents, repeat(task), repeat(length), *batches)
            end_length = length + level_step
            parents = expand_levels(
                task, parents, length, end_length, tallies, best, self.width, base_precision
            )
        return best


def _compute_base_precision(problem: SearchProblem) -> float:
    """Return the negative weights' fraction of all weight if it is small, and otherwise 0.

    With so much positive weight, a linear score prefers conjunctions that cover almost nothing.
    """
    total = float(np.abs(problem.weights).sum())
    precision = (total - float(problem.weights.sum())) / 2 / total if total else 0.0
    return precision if precision < _RARE_PRECISION and problem.guarded is None else 0.0


def _sample_rows(problem: SearchProblem) -> SearchProblem:
    """Subsample a large `problem`: per weight sign, keep every k-th row at k times its weight."""
    if problem.guarded is not None or len(problem.weights) < 2 * _ROWS_PER_SIGN:
        return problem
    weights = np.zeros(len(problem.weights))
    for rows in map(np.flatnonzero, (problem.weights < 0, problem.weights > 0)):
        stride = max(1, len(rows) // _ROWS_PER_SIGN)
        weights[rows[::stride]] = stride * problem.weights[rows[::stride]]
    return (
        problem if np.array_equal(weights, problem.weights) else replace(problem, weights=weights)
    )


def _reevaluate_shortlist(problem: SearchProblem, shortlist: Shortlist) -> Shortlist:
    """Return the conjunctions of `shortlist`, re-evaluated on all rows of `problem`."""
    best = new_shortlist(problem.max_results, shortlist.literals.shape[1], problem.cutoff)
    conjunctions = shortlist.conjunctions()
    for conjunction, value, key in zip(
        conjunctions, problem.values(conjunctions), shortlist.keys, strict=False
    ):
        offer(best, value, key, np.array(conjunction), len(conjunction))
    return best


def _choose_thread_count(task: Extender, limits: Limits) -> int:
    if limits.threads == 1:
        return 1
    entry_count = len(task.index.entries) * count(task.rows) / max(len(task.weights), 1)
    return limits.threads if entry_count > _MIN_PARALLEL_ENTRIES else 1


def _map_calls(
    thread_count: int, function: Callable[..., Any], *arguments: Iterable[Any]
) -> list[Any]:
    if thread_count == 1:
        return list(map(function, *arguments, strict=False))
    with ThreadPoolExecutor(thread_count) as pool:
        return list(pool.map(function, *arguments))
