"""Support sets (section 2.3): small sets of attributes that separate the classes.

The model has a constraint for each pair of rows from different classes, so violated constraints are
generated lazily. A pair that differs in fewer attributes than the margin requires all of them, so
contradictory rows require none.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulegen.common.bitsets import Flags, Indices, pack, unpack
from rulegen.common.formatting import format_count
from rulegen.conditions import Condition
from rulegen.engine.finalizing import finalize
from rulegen.engine.limits import Limits
from rulegen.engine.program import Columns, Program
from rulegen.engine.roles import Finalizer
from rulegen.methods.lad.kernels import find_violating_pairs
from rulegen.methods.lad.sample import Sample
from rulegen.pricing.matrix import LiteralMatrix

_MAX_GREEDY_PAIRS, _MAX_EXACT_PAIRS = 2_000, 100  # added in one round
_MAX_NODES = 10_000
_BOUND_TOLERANCE = 1e-4  # by which rounding errors may raise a solver's bound above an integer


def find_support_set(
    sample: Sample,
    conditions: Sequence[Condition],
    margin: int,
    finalizer: Finalizer | None,
    limits: Limits,
) -> tuple[Indices, str]:
    """Return the literals of a support set, and a note. It is greedy without a `finalizer`."""
    literal_attributes = _find_attributes(sample.literals, conditions)
    attributes = np.unique(literal_attributes)
    problem = SupportProblem(sample, attributes, margin)
    if finalizer is None:
        support, proof = problem.solve_greedily(limits), ""
    else:
        support, bound = problem.solve_exactly(finalizer, limits)
        proof = "; it is minimum" if bound >= support.sum() else f"; lower bound {bound}"
    note = (
        f"The support set has {support.sum()} of {format_count(len(support), 'attribute')}{proof}."
    )
    return np.flatnonzero(np.isin(literal_attributes, attributes[support])), note


def _find_attributes(literals: LiteralMatrix, conditions: Sequence[Condition]) -> Indices:
    """Map each literal to the first literal of its binary attribute, which includes negations."""
    first_literals: dict[tuple[str, object], int] = {}
    attributes = []
    for literal, (bits, condition) in enumerate(zip(literals.bits, conditions, strict=True)):
        value_key = condition.column, condition.value
        split_key = condition.column, (bits ^ literals.everyone if bits[0] & 1 else bits).tobytes()
        first = first_literals.get(value_key, first_literals.get(split_key, literal))
        first_literals[value_key] = first_literals[split_key] = first
        attributes.append(first)
    return np.array(attributes, np.int64)


class SupportProblem:
    """Select the fewest `attributes` that keep the classes at Hamming distance `margin`."""

    def __init__(self, sample: Sample, attributes: Indices, margin: int) -> None:
        self.matrix = sample.literals.dense(attributes)
        self.rows = pack(self.matrix)
        self.y_encoded = sample.y_encoded
        self.margin = margin

    def solve_greedily(self, limits: Limits, start: Flags | None = None) -> Flags:
        """Return a minimal support set; after a timeout, one that may have all the attributes."""
        support = np.zeros(self.matrix.shape[1], np.bool_) if start is None else start.copy()
        while len(differences := self._find_violations(support, _MAX_GREEDY_PAIRS)):
            if limits.expired:
                return np.ones_like(support)
            deficits = self._compute_demands(differences) - differences[:, support].sum(axis=1)
            while (deficits > 0).sum() > len(differences) // 4:
                best = (differences[deficits > 0].sum(axis=0) * ~support).argmax()
                support[best] = True
                deficits -= differences[:, best]
        for attribute in np.flatnonzero(support):
            if limits.expired:
                break
            support[attribute] = False
            is_required = len(self._find_violations(support, 1)) > 0
            support[attribute] = is_required
        return support

    def solve_exactly(self, finalizer: Finalizer, limits: Limits) -> tuple[Flags, int]:
        """Return the smallest support set found, and a lower bound on the size of any."""
        incumbent, bound = self.solve_greedily(limits), 0
        limits = replace(limits, nodes=_MAX_NODES)
        relaxed, constraints = np.zeros_like(incumbent), self.matrix[:0]
        while bound < incumbent.sum() and not limits.expired:
            if not len(differences := self._find_violations(relaxed, _MAX_EXACT_PAIRS)):
                break
            constraints = np.concatenate([constraints, differences])
            columns = Columns.of(1.0, constraints, upper=1, integer=True)
            demands = self._compute_demands(constraints).astype(float)
            program = Program(columns, demands, np.full(len(demands), np.inf))
            solution = finalize(finalizer, program, limits, incumbent.astype(float))
            assert solution.values is not None  # the incumbent is feasible
            bound = max(bound, math.ceil(max(solution.bound, 0) - _BOUND_TOLERANCE))
            relaxed = solution.values > 0.5
            incumbent = min(incumbent, self.solve_greedily(limits, relaxed), key=np.count_nonzero)
        return incumbent, bound

    def _compute_demands(self, differences: Flags) -> Indices:
        return differences.sum(axis=1).clip(max=self.margin)

    def _find_violations(self, support: Flags, max_pairs: int) -> Flags:
        """Return the differing attributes of up to `max_pairs` pairs that violate the margin."""
        batches = []
        # Of `margin` parts of the support set, such a pair agrees on at least one entirely.
        for part in range(self.margin):
            keys = pack(self.matrix[:, np.flatnonzero(support)[part :: self.margin]])
            order = np.lexsort((self.y_encoded, *keys.T))
            groups = np.append(0, np.diff(keys[order], axis=0).any(axis=1).cumsum())
            classes = groups * (self.y_encoded[-1] + 1) + self.y_encoded[order]
            starts, ends = (ids.searchsorted(ids, "right") for ids in (classes, groups))
            batches.append(
                find_violating_pairs(self.rows, pack(support), self.margin, order, starts, ends)
            )
        pairs = np.concatenate(batches)
        pairs = pairs[:: 1 + len(pairs) // (max_pairs + 1)]
        return unpack(self.rows[pairs[:, 0]] ^ self.rows[pairs[:, 1]], len(support))
