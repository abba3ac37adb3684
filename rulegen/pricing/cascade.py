"""Staged pricing: a pricer runs only if the earlier ones found no conjunction."""

import math
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Self

from rulegen.engine.interrupt import Abandoned
from rulegen.engine.limits import Limits
from rulegen.errors import BackendError
from rulegen.pricing.problem import Pricer, SearchProblem, SearchResult
from rulegen.pricing.verify import VerifiedResult, is_bound_violated, verify_result


@dataclass(frozen=True, eq=False)
class CascadeResult:
    """The result of the last stage that ran, with the best bound and total work of all stages."""

    best: VerifiedResult
    pricer: str
    seconds: dict[str, float]


@dataclass(frozen=True)
class Cascade:
    """A sequence of pricers that are tried in order.

    Attributes
    ----------
    stages
        The pricers by name, in execution order.
    """

    stages: Mapping[str, Pricer]

    def search(self, problem: SearchProblem, limits: Limits) -> CascadeResult:
        """Run the pricers in order until one finds a conjunction or proves that none exists.

        Parameters
        ----------
        problem
            The search problem that each stage receives.
        limits
            The limits of each stage. No further stage starts after they expire.

        Returns
        -------
        CascadeResult
            The verified result (`best`), the last stage's name (`pricer`) and the `seconds` by
            stage.
        """
        bound, work = -math.inf, 0.0
        seconds = {}
        for name, pricer in self.stages.items():
            start_time = perf_counter()
            try:
                result = pricer.search(problem, limits)
            except Abandoned:
                result = SearchResult()
            verified = verify_result(problem, result, name)
            seconds[name] = perf_counter() - start_time
            if verified.conjunctions and is_bound_violated(bound, verified.values[0]):
                raise BackendError(
                    f"pricer {name} found a conjunction of value {verified.values[0]:g}, "
                    f"which is below the lower bound {bound:g} of an earlier pricer"
                )
            bound, work = max(bound, verified.bound), work + verified.work
            if verified.conjunctions or bound >= problem.cutoff or limits.expired:
                break
        if (bound, work) != (verified.bound, verified.work):
            verified = replace(verified, bound=bound, work=work)
        return CascadeResult(verified, name, seconds)

    def exclude_stages(self, names: Container[str]) -> Self:
        """Return the cascade without some stages, or unchanged if no other stage exists.

        Parameters
        ----------
        names
            The names of the stages to exclude.
        """
        stages = {name: pricer for name, pricer in self.stages.items() if name not in names}
        return replace(self, stages=stages or self.stages)

    def charge(self, name: str, seconds: float) -> None:
        """Record time spent outside `search`. The base class ignores it.

        Parameters
        ----------
        name
            The name of the stage.
        seconds
            The elapsed time.
        """
