"""The search problem, its result types and the `Pricer` protocol."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rulegen.common.bitsets import Bits, Floats, Indices, as_kernel_array, count
from rulegen.engine.limits import Limits
from rulegen.errors import InputError
from rulegen.pricing.matrix import Conjunction, LiteralMatrix, weigh


@dataclass(frozen=True, eq=False)
class SearchProblem:
    """A search for the conjunctions of literals with the lowest objective.

    For a set of literals S, ``miss_i(S)`` counts those false on row i, and S covers the row when
    that is zero::

        minimise    offset + literal_cost * |S| + sum_i weights[i] * [S covers i]
        subject to  S within allowed,  1 <= |S| <= max_length
                    at most `budget` guarded rows have miss_i(S) < margin

    Attributes
    ----------
    literals
        The truth matrix of rows by literals.
    weights, offset, literal_cost
        The objective's coefficients: one per row, a constant, and a nonnegative cost per literal.
    allowed
        The indices of the literals that may be used, ascending.
    max_length
        The maximum number of literals in a conjunction.
    guarded
        A bitset of rows, or None.
    budget, margin
        At most `budget` guarded rows may have fewer than `margin` false literals.
    cutoff, max_results
        A pricer returns up to `max_results` conjunctions whose value is below `cutoff`.
    """

    literals: LiteralMatrix
    weights: Floats
    allowed: Indices
    max_length: int
    offset: float = 0.0
    literal_cost: float = 0.0
    guarded: Bits | None = None
    budget: int = 0
    margin: int = 1
    cutoff: float = math.inf
    max_results: int = 1

    def __post_init__(self) -> None:
        if self.allowed is None or getattr(self.allowed, "dtype", None) == np.bool_:
            received = "None" if self.allowed is None else "a Boolean mask"
            raise InputError(f"allowed must contain literal indices, got {received}")
        # Kernels skip bounds checks and compile once per type, so validate and convert here.
        fields = vars(self)
        fields["weights"] = as_kernel_array(self.weights, np.float64)
        fields["allowed"] = as_kernel_array(self.allowed, np.int64)
        if self.guarded is not None:
            fields["guarded"] = as_kernel_array(self.guarded, np.uint64)
        for name in ("offset", "literal_cost", "cutoff"):
            fields[name] = float(fields[name])
        allowed = self.allowed
        if self.weights.shape != (self.literals.n_rows,):
            raise InputError(
                f"weights must have shape ({self.literals.n_rows},), got {self.weights.shape}"
            )
        # `argmin` and `argmax` have a fraction of the overhead of `min` and `max`.
        if len(allowed) and not (
            allowed.item(allowed.argmin()) >= 0
            and allowed.item(allowed.argmax()) < self.literals.n_literals
        ):
            raise InputError(
                f"allowed must contain literal indices in [0, {self.literals.n_literals}), "
                f"got indices from {allowed.min()} to {allowed.max()}"
            )
        if self.guarded is not None and self.guarded.shape != self.literals.bits.shape[1:]:
            raise InputError(
                f"guarded must be a bitset of shape {self.literals.bits.shape[1:]}, "
                f"got shape {self.guarded.shape}"
            )
        if min(self.max_length, self.margin, self.max_results) < 1:
            raise InputError(
                "max_length, margin and max_results must be at least 1, "
                f"got {self.max_length}, {self.margin} and {self.max_results}"
            )
        if self.budget < 0 or self.literal_cost < 0:
            raise InputError(
                "budget and literal_cost must be nonnegative, "
                f"got {self.budget} and {self.literal_cost:g}"
            )

    def values(self, conjunctions: Sequence[Conjunction], covers: Bits | None = None) -> Floats:
        """Compute the objective value of each conjunction.

        Parameters
        ----------
        conjunctions
            Nonempty tuples of literal indices.
        covers
            Their precomputed covers, if available.
        """
        covers = self.literals.covers(conjunctions) if covers is None else covers
        fixed_costs = [self.offset + self.literal_cost * len(literals) for literals in conjunctions]
        return np.array(fixed_costs) + weigh(covers, self.weights)

    def respects_guard(self, conjunction: Conjunction) -> bool:
        """Return whether at most `budget` guarded rows have fewer than `margin` false literals.

        Parameters
        ----------
        conjunction
            A tuple of literal indices.
        """
        if self.guarded is None:
            return True
        # levels[m] holds the guarded rows with at most m false literals so far.
        levels = np.tile(self.guarded, (self.margin, 1))
        for literal in conjunction:
            previous_levels = levels[:-1].copy()
            levels &= self.literals.bits[literal]
            levels[1:] |= previous_levels
        return int(count(levels[-1])) <= self.budget


@dataclass(frozen=True)
class SearchResult:
    """The result of `Pricer.search`.

    Attributes
    ----------
    conjunctions
        Feasible conjunctions, as tuples of literal indices, best first.
    bound
        A lower bound on the value of every feasible conjunction. A heuristic leaves it at minus
        infinity; a complete search that found nothing reports the cutoff.
    build_seconds
        The time spent building a solver model, for benchmarks.
    rest_bound
        Optional; it speeds up proofs. Every feasible conjunction with a lower value is returned, or
        is no better than a returned one that covers all its rows of negative weight and no more
        positive weight.
    reason
        The pricer-specific limit that stopped the search, if any.
    work
        Optional. The work that the call spent, in the unit of `Limits.work`.
    """

    conjunctions: Sequence[Conjunction] = ()
    bound: float = -math.inf
    build_seconds: float = 0.0
    rest_bound: float = -math.inf
    reason: str = ""
    work: float = 0.0


@dataclass(frozen=True)
class Listing:
    """The result of a pricer's `list_all`.

    Attributes
    ----------
    conjunctions
        Up to `max_results` feasible conjunctions below the cutoff.
    is_complete
        Whether every other conjunction below the cutoff is dominated: a listed one is no longer,
        covers all its rows of negative weight, and covers no more positive weight.
    """

    conjunctions: Sequence[Conjunction]
    is_complete: bool


class Pricer(Protocol):
    """A stateless solver of search problems. Calls may be concurrent.

    It may also implement ``list_all(problem, limits) -> Listing``, which speeds up proofs.
    """

    def search(self, problem: SearchProblem, limits: Limits) -> SearchResult:
        """Find conjunctions whose value is below the cutoff.

        Parameters
        ----------
        problem
            The search problem, which must not be modified.
        limits
            The limits on this call.
        """
