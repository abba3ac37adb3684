"""Deterministic work limits of a default solve, which keep results reproducible."""

import math
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import Self, override

from rulegen.engine.limits import Limits
from rulegen.formulations.set_cover.problem import CoverProblem
from rulegen.pricing.cascade import Cascade, CascadeResult
from rulegen.pricing.problem import SearchProblem, SearchResult
from rulegen.pricing.verify import verify_result

_MIN_SCANS = 3  # of all literals, so that a search of many rows gets past the root
_ROWS_PER_NODE = 3_000  # a node's fixed cost, as the number of rows that take as long
_MAX_PROOF_CELLS = 6e10  # possible rules times rows
_MAX_PROOF_ROWS, _MAX_PROOF_LITERALS = 5_000, 2_000
_SHORT_LENGTH, _LENGTH_FACTOR = 3, 300
_WORK_PER_SEARCH = 1.0  # in the unit of `Limits.work`
_SEARCHES_AT_FULL_WORK = 5  # a solve's searches together may spend as much as this many


@dataclass(frozen=True, kw_only=True)
class WorkLimits:
    """The work that ``max_iterations="auto"`` spends on one class.

    Attributes
    ----------
    search_work
        Nodes times rows, for each search.
    iterations, lp_work
        Rounds of pricing, and rows times nonzeros over all loads of the LP.
    exchange_rounds, restart_iterations
        Rounds of local search, and the rounds of pricing that restart from the incumbent in each.
    proof_iterations, proof_lp_work, proof_work
        The same limits for a proof, and the `Limits.work` of each of its backend calls.
    """

    search_work: int = 1_000_000_000
    iterations: int = 100
    lp_work: int = 100_000_000
    exchange_rounds: int = 4
    restart_iterations: int = 6
    proof_iterations: int = 60
    proof_lp_work: int = 200_000_000
    proof_work: float = 0.4

    def can_prove(self, problem: CoverProblem) -> bool:
        """Check whether `problem` is small enough for its LP to converge within these limits."""
        length = problem.base_search.max_length
        # Long rules fit the rows closely, which leaves the LP's bound far below the optimum.
        rule_count = math.comb(len(problem.allowed), length) * _LENGTH_FACTOR ** max(
            length - _SHORT_LENGTH, 0
        )
        row_count = problem.literals.n_rows
        is_small = row_count <= _MAX_PROOF_ROWS and len(problem.allowed) <= _MAX_PROOF_LITERALS
        return is_small and rule_count * row_count <= _MAX_PROOF_CELLS

    def limit_searches(self, limits: Limits, problem: CoverProblem) -> Limits:
        """Return `limits` with the nodes and the work of one search in `problem`."""
        nodes = self.search_work // (problem.literals.n_rows + _ROWS_PER_NODE)
        nodes = max(nodes, _MIN_SCANS * len(problem.allowed))
        return replace(limits, nodes=nodes, work=_WORK_PER_SEARCH)


@dataclass(frozen=True)
class MeteredCascade(Cascade):
    """A cascade that sums the time and work of `inner`, and caps the total work of searches.

    Attributes
    ----------
    seconds
        The time spent, by pricer.
    work
        The work of each search so far.
    """

    inner: Cascade
    seconds: Counter[str] = field(default_factory=Counter)
    work: list[float] = field(default_factory=list)

    @classmethod
    def from_cascade(cls, cascade: Cascade) -> Self:
        """Start to meter `cascade`."""
        return cls(cascade.stages, cascade)

    @override
    def exclude_stages(self, names: Container[str]) -> Self:
        inner = self.inner.exclude_stages(names)
        return replace(self, stages=inner.stages, inner=inner)

    @override
    def search(self, problem: SearchProblem, limits: Limits) -> CascadeResult:
        if limits.work is not None and sum(self.work) >= _SEARCHES_AT_FULL_WORK * _WORK_PER_SEARCH:
            name = next(reversed(list(self.stages)))
            return CascadeResult(
                verify_result(problem, SearchResult(reason="the work limit"), name), name, {}
            )
        outcome = self.inner.search(problem, limits)
        self.seconds.update(outcome.seconds)
        self.work.append(outcome.best.work)
        return outcome

    @override
    def charge(self, name: str, seconds: float) -> None:
        self.seconds.update({name: seconds})
