"""Find a maximal pattern for each anchor (sections 2.4 and 2.6)."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rulegen.common.bitsets import Bits, Flags, Floats, Indices, pack
from rulegen.engine.adapter import WORK_LIMIT
from rulegen.engine.context import current_iteration, current_label, set_context
from rulegen.engine.limits import Limits
from rulegen.engine.result import Iteration
from rulegen.engine.stopping import Callback
from rulegen.methods.lad.kernels import discount_covered_rows
from rulegen.methods.lad.sample import Sample
from rulegen.pricing.cascade import Cascade
from rulegen.pricing.matrix import Conjunction, weigh
from rulegen.pricing.problem import SearchProblem

_ERRORS_PER_ROOT = 0.45  # chosen on the validation rows of the tables
_MAX_NODE_ROWS = 2_000_000_000  # nodes times rows, for each anchor
_NODE_OVERHEAD = 300  # the cost of a node besides its rows, in rows
_MIN_GAIN = 1e-3  # that a pattern must cover, as a fraction of the smallest positive row weight
_MAX_SEARCH_WORK = 0.25  # in units of `Limits.work`, for each anchor


class AnchoredPattern(NamedTuple):
    """A pattern, and the literals that hold at its anchor."""

    pattern: Conjunction
    anchor: Indices


@dataclass(frozen=True)
class PatternModel:
    """The pattern search model: objective (2), or (5) with `max_covers`, under constraint (4).

    Attributes
    ----------
    max_errors
        The number of rows of other classes that a pattern may cover (D). If None, it grows with the
        square root of the row count of the class, or of the other classes if that is smaller.
    margin
        The number of literals that a row of another class must fail to be uncovered (d).
    max_covers
        The cover count at which a row's weight reaches 0 (N_max).
    error_fraction
        If given, the default `max_errors` is this fraction of that row count instead.
    """

    max_length: int
    max_errors: int | None
    margin: int
    max_covers: int | None
    error_fraction: float | None = None

    def compute_error_budget(self, sample: Sample, class_index: int) -> int:
        """Return the number of rows of other classes that a pattern of `class_index` may cover."""
        if self.max_errors is not None:
            return self.max_errors
        positive_count = len(sample.get_class_rows(class_index))
        minority_count = min(positive_count, len(sample.y_encoded) - positive_count)
        if self.error_fraction is not None:
            return int(self.error_fraction * minority_count)
        return max(0, int(_ERRORS_PER_ROOT * minority_count**0.5) - 1)

    def build_problem(self, sample: Sample, class_index: int, allowed: Indices) -> SearchProblem:
        """Build the problem of maximising the covered weight of `class_index` with `allowed`."""
        is_positive = sample.y_encoded == class_index
        return SearchProblem(
            sample.literals,
            -sample.weights * is_positive,
            allowed,
            self.max_length,
            guarded=pack(~is_positive),
            budget=self.compute_error_budget(sample, class_index),
            margin=self.margin,
            cutoff=-_MIN_GAIN * sample.weights[is_positive].min() / (self.max_covers or 1),
        )

    def compute_objective(
        self, sample: Sample, class_index: int, patterns: Sequence[Conjunction]
    ) -> float:
        """Compute the negated sum of the objectives of `patterns`, which are in search order."""
        weights = -sample.weights * (sample.y_encoded == class_index)
        coverage, objective = Coverage(weights, self.max_covers), 0.0
        for pattern in patterns:
            covers = sample.literals.covers([pattern])
            objective += float(weigh(covers, coverage.weights)[0])
            coverage.add_cover(covers[0])
        return objective


class Coverage:
    """The cover count of each row of one class, and its resulting weight K in objective (5)."""

    def __init__(self, weights: Floats, max_covers: int | None) -> None:
        self.initial_weights = self.weights = weights
        self.max_covers = max_covers
        self.counts = np.zeros(len(weights), np.int64)

    def add_cover(self, cover: Bits) -> None:
        """Increment the count of each row in `cover`, unless `max_covers` is None."""
        if self.max_covers is not None:
            self.weights = self.weights.copy()  # a pricer may keep a problem with the old weights
            discount_covered_rows(
                cover, self.initial_weights, self.max_covers, self.counts, self.weights
            )

    def iter_weighted_rows(self, rows: Indices) -> Iterator[int]:
        """Iterate lazily over the `rows` whose current weight is nonzero."""
        return (row for row in rows.tolist() if self.weights[row])


def find_patterns(
    problem: SearchProblem,
    anchors: Iterable[Flags],
    coverage: Coverage,
    cascade: Cascade,
    limits: Limits,
    callbacks: Sequence[Callback] = (),
) -> tuple[list[AnchoredPattern], bool]:
    """Search for a pattern at each anchor, and report whether a work limit was reached.

    An anchor is the mask of the literals that hold at it. `limits.work` bounds all the searches
    together. For `callbacks` each anchor is an iteration, whose objective is the uncovered weight.
    """
    remaining_work = math.inf if limits.work is None else limits.work
    limits = replace(
        limits,
        nodes=_MAX_NODE_ROWS // (problem.literals.n_rows + _NODE_OVERHEAD),
        work=None if limits.work is None else _MAX_SEARCH_WORK,
    )
    patterns: list[AnchoredPattern] = []
    reached_work_limit = False
    for number, anchor in enumerate(anchors, 1):
        if limits.expired or not coverage.weights.any():
            break
        if remaining_work <= 0:
            return patterns, True
        allowed = problem.allowed[anchor[problem.allowed]]
        search = replace(problem, weights=coverage.weights, allowed=allowed)
        with set_context(current_iteration, number):
            outcome = cascade.search(search, limits)
        best = outcome.best
        remaining_work -= best.work
        reached_work_limit |= best.reason == WORK_LIMIT.reason
        if best.conjunctions:
            patterns.append(AnchoredPattern(best.conjunctions[0], allowed))
            coverage.add_cover(best.covers[0])
        if callbacks:
            iteration = Iteration(
                objective=float(-coverage.weights.sum()),
                bound=0.0,
                columns={outcome.pricer: len(best.conjunctions)},
                seconds=outcome.seconds,
                number=number,
                label=current_label.get(),
            )
            stop_requests = [callback(iteration) for callback in callbacks]
            if any(stop_requests):
                break
    return patterns, reached_work_limit
