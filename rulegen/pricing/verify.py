"""Verification of the conjunctions and bounds that pricers return."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from rulegen.common.bitsets import Bits, Floats, pack
from rulegen.errors import BackendError
from rulegen.pricing.matrix import Conjunction, weigh
from rulegen.pricing.problem import SearchProblem, SearchResult

_TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False)
class VerifiedResult:
    """Distinct feasible conjunctions below the cutoff, best first, with their covers."""

    conjunctions: list[Conjunction]
    covers: Bits
    values: Floats
    bound: float
    rest_bound: float
    reason: str = ""
    work: float = 0.0


def is_bound_violated(bound: float, value: float) -> bool:
    """Return whether `value` is below the lower `bound` by more than the solver tolerance."""
    return not bound <= value + _TOLERANCE * max(1.0, abs(value))


def verify_result(problem: SearchProblem, result: SearchResult, name: str) -> VerifiedResult:
    """Re-evaluate `result`; raise `BackendError` if pricer `name` returned an invalid one."""
    conjunctions = list(
        {tuple(sorted(map(int, conjunction))): None for conjunction in result.conjunctions}
    )
    if conjunctions:
        check_feasible(problem, conjunctions, name)
        covers = problem.literals.covers(conjunctions)
        values = problem.values(conjunctions, covers)
    else:
        covers, values = problem.literals.bits[:0], np.empty(0)
    value_list = values.tolist()
    min_value = min(value_list, default=np.inf)
    if is_bound_violated(result.bound, min_value):
        raise BackendError(
            f"pricer {name} returned lower bound {result.bound:g}, "
            f"which must not exceed the value {min_value:g} of its best conjunction"
        )
    order = [index for index, value in enumerate(value_list) if value < problem.cutoff]
    order.sort(key=value_list.__getitem__)
    if order != list(range(len(conjunctions))):
        conjunctions = [conjunctions[index] for index in order]
        covers, values = covers.take(order, axis=0), values.take(order)
    return VerifiedResult(
        conjunctions, covers, values, result.bound, result.rest_bound, result.reason, result.work
    )


def check_feasible(problem: SearchProblem, conjunctions: Sequence[Conjunction], name: str) -> None:
    """Raise `BackendError` if pricer `name` violated `allowed`, `max_length` or the guard."""
    disallowed, allowed = set(chain.from_iterable(conjunctions)), problem.allowed
    if len(allowed):
        indices = allowed.searchsorted(np.fromiter(disallowed, np.int64, len(disallowed)))
        disallowed.difference_update(allowed.take(indices, mode="clip").tolist())
    if disallowed:
        raise BackendError(
            f"pricer {name} used literal {min(disallowed)}, which is not allowed by problem.allowed"
        )
    for conjunction in conjunctions:
        if not 1 <= len(set(conjunction)) == len(conjunction) <= problem.max_length:
            raise BackendError(
                f"pricer {name} returned {conjunction}, "
                f"expected 1 to {problem.max_length} distinct literals"
            )
        if problem.guarded is not None and not problem.respects_guard(conjunction):
            raise BackendError(
                f"pricer {name} returned {conjunction}, which violates the guard "
                f"(budget={problem.budget}, margin={problem.margin})"
            )


def find_undominated(
    problem: SearchProblem,
    listed: Sequence[Conjunction],
    others: Sequence[Conjunction],
    *,
    by_length: bool = False,
) -> Conjunction | None:
    """Return one of `others` that no conjunction in `listed` dominates, or None.

    A conjunction dominates another if its value is no higher, it covers all the other's rows of
    negative weight, and it covers no more positive weight. With `by_length`, it must also be no
    longer.
    """
    listed_set = set(listed)
    others = [conjunction for conjunction in others if conjunction not in listed_set]
    if not others:
        return None
    negative_rows, losses = pack(problem.weights < 0), problem.weights.clip(min=0)
    covers = problem.literals.covers([*listed, *others])
    covered_losses, values = weigh(covers, losses), problem.values([*listed, *others], covers)
    listed_count, tolerance = len(listed), _TOLERANCE * max(1.0, np.abs(values).max())
    lengths = np.array([len(conjunction) for conjunction in listed])
    for other_index in range(listed_count, len(covers)):
        is_no_worse = (covered_losses[:listed_count] <= covered_losses[other_index] + tolerance) & (
            values[:listed_count] <= values[other_index] + tolerance
        )
        if by_length:
            is_no_worse &= lengths <= len(others[other_index - listed_count])
        if (
            (covers[other_index] & negative_rows & ~covers[:listed_count][is_no_worse])
            .any(axis=1)
            .all()
        ):
            return others[other_index - listed_count]
    return None
