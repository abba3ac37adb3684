"""Enumerate all conjunctions of one or two frequent literals (NOTAM paper, section 4.2)."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from rulegen.plugin import (
    Conjunction,
    Indices,
    Limits,
    SearchProblem,
    SearchResult,
    check_count,
    count,
    pack,
    weigh,
)


@dataclass(frozen=True)
class EnumerationPricer:
    """A heuristic pricer that proves no bound.

    Attributes
    ----------
    max_literals
        The number of literals to keep: the most frequent among the unguarded rows of nonpositive
        weight, which in rule-set pricing are the positives.
    min_share
        Of those, literals that are true on less than this fraction of all rows are dropped.
    """

    max_literals: int = 200
    min_share: float = 0.02

    def __post_init__(self) -> None:
        check_count("max_literals", self.max_literals)

    def search(self, problem: SearchProblem, limits: Limits) -> SearchResult:
        """Return the best feasible single literals and pairs below the cutoff of `problem`."""
        frequent = self._select_frequent_literals(problem)
        bits = problem.literals.bits[frequent]
        fixed_cost = problem.offset + problem.literal_cost
        candidates: list[tuple[float, Conjunction]] = []
        for index, literal in enumerate(frequent.tolist()):
            if limits.expired:
                break
            # Pairing a literal with itself, at offset 0, gives the literal alone.
            end = None if problem.max_length > 1 else index + 1
            partners = bits[index:end]
            values = fixed_cost + weigh(partners & bits[index], problem.weights)
            values[1:] += problem.literal_cost
            for offset in np.flatnonzero(values < problem.cutoff).tolist():
                pair = (literal, int(frequent[index + offset]))
                candidates.append((values[offset], pair if offset else (literal,)))
        candidates.sort(key=lambda candidate: (candidate[0], len(candidate[1])))
        feasible = (
            conjunction for _, conjunction in candidates if problem.respects_guard(conjunction)
        )
        return SearchResult(list(islice(feasible, problem.max_results)))

    def _select_frequent_literals(self, problem: SearchProblem) -> Indices:
        allowed, matrix = problem.allowed, problem.literals
        positive_rows = pack(problem.weights <= 0)
        if problem.guarded is not None:
            positive_rows &= ~problem.guarded
        order = np.argsort(-count(matrix.bits[allowed] & positive_rows), kind="stable")
        frequent = allowed[order[: self.max_literals]]
        return frequent[matrix.sizes[frequent] >= self.min_share * matrix.n_rows]
