"""The `scan` pricer: evaluate every single literal."""

import math
from dataclasses import dataclass
from itertools import islice

import numpy as np

from rulegen.plugin import BatchProblem, Limits, SearchProblem, SearchResult, weigh
from rulegen_scan.kernels import rank_literals, sum_derivatives


@dataclass(frozen=True)
class ScanPricer:
    """Returns single literals only, so it is exact for ``max_length=1`` and a heuristic above."""

    def search(self, problem: SearchProblem, limits: Limits) -> SearchResult:
        """Return the best feasible literals below the cutoff."""
        totals = weigh(problem.literals.bits[problem.allowed], problem.weights)
        values = problem.offset + problem.literal_cost + totals
        order = np.argsort(values, kind="stable")[: np.count_nonzero(values < problem.cutoff)]
        singletons = ((literal,) for literal in problem.allowed[order].tolist())
        conjunctions = list(islice(filter(problem.respects_guard, singletons), problem.max_results))
        if problem.max_length > 1:
            return SearchResult(conjunctions, -math.inf)
        bound = problem.values(conjunctions).min(initial=problem.cutoff)
        return SearchResult(conjunctions, float(bound))

    def search_batch(self, problem: BatchProblem, limits: Limits) -> list[list[tuple[int, float]]]:
        """Return each target's improving literals, ranked by a second-order estimate of the gain.

        Rows with small gradients are subsampled.
        """
        row_index = problem.literals.row_index
        sums = np.empty((problem.literals.n_literals + 1, 2))
        results = []
        for gradients, hessians, l1_penalty in zip(
            problem.gradients, problem.hessians, problem.l1_penalties, strict=True
        ):
            sum_derivatives(row_index, gradients, hessians, problem.sampling_phase, sums)
            literals, signs = rank_literals(
                sums, l1_penalty, problem.l2_penalty, problem.allows_negative, problem.max_results
            )
            results.append(list(zip(literals.tolist(), signs.tolist(), strict=True)))
        return results
