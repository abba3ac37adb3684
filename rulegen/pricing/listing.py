"""Enumerate every conjunction below a cutoff, with any pricer that proves bounds."""

from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter

import numpy as np

from rulegen.common.bitsets import unpack
from rulegen.engine.limits import Limits
from rulegen.errors import BackendError
from rulegen.pricing.cascade import Cascade
from rulegen.pricing.matrix import Conjunction, LiteralMatrix
from rulegen.pricing.problem import Listing, SearchProblem
from rulegen.pricing.verify import check_feasible, find_undominated, is_bound_violated

_MAX_RESULTS_PER_SEARCH = 2_000
_MAX_SEARCHES, _MAX_CONJUNCTIONS = 50_000, 200_000


def find_bounding_stage(cascade: Cascade) -> Cascade | None:
    """Return the first stage of `cascade` that proves a bound on a probe problem, or None."""
    probe = SearchProblem(
        LiteralMatrix.from_dense([[1, 0], [1, 1]]), np.ones(2), np.arange(2), 2, cutoff=0
    )
    stages = (Cascade({name: pricer}) for name, pricer in cascade.stages.items())
    return next(
        (stage for stage in stages if stage.search(probe, Limits()).best.bound > -np.inf), None
    )


def list_undominated(
    problem: SearchProblem,
    cascade: Cascade,
    limits: Limits,
    reference_conjunctions: Sequence[Conjunction] = (),
    *,
    exhaustive: bool = False,
    max_count: int = _MAX_CONJUNCTIONS,
) -> Listing:
    """Enumerate the undominated conjunctions below the cutoff of an unguarded `problem`.

    A pricer that implements `list_all` is called once, for up to `max_count` conjunctions. See
    `list_conjunctions` for the other parameters.
    """
    ((name, pricer),) = cascade.stages.items()
    if hasattr(pricer, "list_all") and not exhaustive:
        start_time = perf_counter()
        listing: Listing = pricer.list_all(replace(problem, max_results=max_count), limits)
        cascade.charge(name, perf_counter() - start_time)
        check_feasible(problem, listing.conjunctions, name)
        if listing.is_complete:
            _check_complete(problem, list(listing.conjunctions), reference_conjunctions, cascade)
        return listing
    listed: list[Conjunction] = []
    # Each length has its own list, since a longer conjunction never dominates a shorter one.
    for length in range(1, problem.max_length + 1):
        offset = problem.offset + problem.literal_cost * length
        subproblem = replace(problem, max_length=length, offset=offset, literal_cost=0)
        conjunctions, is_complete = list_conjunctions(
            subproblem, cascade, limits, reference_conjunctions, exhaustive=exhaustive
        )
        listed += conjunctions
        if not is_complete:
            break
    return Listing(listed, is_complete)


def list_conjunctions(
    problem: SearchProblem,
    cascade: Cascade,
    limits: Limits,
    reference_conjunctions: Sequence[Conjunction] = (),
    *,
    exhaustive: bool = False,
) -> tuple[list[Conjunction], bool]:
    """Return conjunctions of an unguarded `problem`, and whether the list is complete.

    A list is complete if every other conjunction below the cutoff is *dominated*: a listed one
    covers all its rows of negative weight, and no more positive weight. With `exhaustive`, it is
    complete only if no other conjunction is below the cutoff.

    A subproblem whose search is incomplete is partitioned around its best conjunction (Lawler's
    method). A subproblem forces some literals and excludes others, so it is again a search problem.

    Raises
    ------
    BackendError
        If one of `reference_conjunctions` disproves the pricer's claim of completeness.
    """
    listed: list[Conjunction] = []
    subproblems: list[tuple[Conjunction, Conjunction]] = [((), ())]
    for _ in range(_MAX_SEARCHES):
        if not subproblems or limits.expired or len(listed) > _MAX_CONJUNCTIONS:
            break
        forced, excluded = subproblems.pop()
        result = cascade.search(_build_subproblem(problem, forced, excluded), limits).best
        listed += [tuple(sorted(forced + conjunction)) for conjunction in result.conjunctions]
        unlisted_bound = result.bound if exhaustive else max(result.bound, result.rest_bound)
        if unlisted_bound >= problem.cutoff - 1e-7:
            continue
        if not result.conjunctions:
            return listed, False
        best = result.conjunctions[0]
        for prefix_length in range(min(len(best) + 1, problem.max_length - len(forced))):
            subproblems.append(
                (forced + best[:prefix_length], excluded + best[prefix_length : prefix_length + 1])
            )
            if prefix_length:
                listed.append(tuple(sorted(forced + best[:prefix_length])))
    if not subproblems:
        _check_complete(problem, listed, reference_conjunctions, cascade)
    return listed, not subproblems


def _check_complete(
    problem: SearchProblem,
    listed: list[Conjunction],
    reference_conjunctions: Sequence[Conjunction],
    cascade: Cascade,
) -> None:
    allowed = set(problem.allowed.tolist())
    candidates: list[Conjunction] = [(literal,) for literal in allowed]
    candidates += [
        reference_conjunction
        for reference_conjunction in reference_conjunctions
        if 1 < len(reference_conjunction) <= problem.max_length
        and allowed.issuperset(reference_conjunction)
    ]
    values = problem.values(candidates)
    below_cutoff = [
        conjunction
        for conjunction, value in zip(candidates, values, strict=True)
        if is_bound_violated(problem.cutoff, value)
    ]
    if (omitted := find_undominated(problem, listed, below_cutoff)) is not None:
        raise BackendError(
            f"pricer {', '.join(cascade.stages)} returned an invalid bound or rest_bound: "
            f"its list omits the undominated conjunction {omitted}, "
            f"whose value is below the cutoff {problem.cutoff:g}"
        )


def _build_subproblem(
    problem: SearchProblem, forced: Conjunction, excluded: Conjunction
) -> SearchProblem:
    """Return the search for one or more literals to add to `forced`, without using `excluded`."""
    matrix, weights = problem.literals, problem.weights
    return replace(
        problem,
        weights=weights * unpack(matrix.covers([forced])[0], matrix.n_rows) if forced else weights,
        allowed=np.setdiff1d(problem.allowed, forced + excluded),
        max_length=problem.max_length - len(forced),
        offset=problem.offset + problem.literal_cost * len(forced),
        max_results=_MAX_RESULTS_PER_SEARCH,
    )
