"""The `boundary` pricer: options and limits for the boundary search kernel."""

from dataclasses import dataclass

from rulegen.plugin import (
    Limits,
    SearchProblem,
    SearchResult,
    check_choice,
    check_count,
    extender,
    run_kernel,
)
from rulegen_boundary.kernels import search_boundary

_MAX_INLINE_WORK = 50_000_000


@dataclass(frozen=True)
class BoundaryPricer:
    """A heuristic pricer that proves no bound.

    Attributes
    ----------
    best_of
        Each step takes the best of this many random moves (R in the LAD paper). 1 gives random
        search, and None, which evaluates every move, greedy search.
    restarts
        The number of additional runs. They start alternately from a part of the incumbent and from
        the empty conjunction.
    start
        ``"empty"`` adds literals until the guard holds, then removes redundant ones. ``"full"``
        first removes literals from the conjunction of all allowed literals, which suits searches
        without a length limit.
    seed
        The random seed.
    """

    best_of: int | None = None
    restarts: int = 60
    start: str = "empty"
    seed: int = 0

    def __post_init__(self) -> None:
        check_count("best_of", self.best_of, optional=True)
        check_count("restarts", self.restarts, minimum=0)
        check_choice("start", self.start, ["empty", "full"])
        check_count("seed", self.seed, minimum=0)

    def search(self, problem: SearchProblem, limits: Limits) -> SearchResult:
        """Return the best boundary points of `problem` found within `limits`."""
        if not len(problem.allowed):
            return SearchResult()
        task, from_full = extender(problem), self.start == "full"
        options = (self.best_of or len(task.allowed), self.restarts, from_full, self.seed)
        pass_count = (1 + self.restarts) * min(task.max_length, 8) + from_full * len(task.allowed)
        shortlist = run_kernel(
            lambda stop: search_boundary(task, problem.cutoff, problem.max_results, *options, stop),
            limits,
            brief=len(task.index.entries) * pass_count < _MAX_INLINE_WORK,
        )
        return SearchResult(shortlist.conjunctions())
