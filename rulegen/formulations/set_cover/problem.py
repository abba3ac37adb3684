"""The covering problem for one class: model (1) of the NOTAM paper, with objective (3)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulegen.common.bitsets import Bits, Flags, Floats, Indices, make_full_bitset
from rulegen.formulations.set_cover.constraints.base import LinearRow
from rulegen.formulations.set_cover.constraints.size import Complexity, RuleCount
from rulegen.pricing.matrix import Conjunction, LiteralMatrix, weigh
from rulegen.pricing.problem import SearchProblem


@dataclass(frozen=True, eq=False)
class CoverProblem:
    """Choose rules that minimise the cost of missed positives plus that of covered negatives.

    A negative is counted once per rule that covers it. A rule's complexity is one plus its length.

    Attributes
    ----------
    literals, first_positive
        The positive rows are consecutive, so all classes can share one matrix.
    miss_costs, false_costs
        One per positive (the paper's P) and one per negative (1 in the paper). `false_costs` may
        instead have one per row, so that classes share it; those of positives are then ignored.
    max_complexity, max_length
        The limits on total complexity and on rule length (the paper's C and D).
    rule_cost
        The objective cost of each rule.
    budget, margin
        With a budget, rules must be LAD patterns: see `SearchProblem`.
    side_rows
        The rows of the user's constraints.
    usable
        The literals that rules may use; by default all.
    """

    literals: LiteralMatrix
    miss_costs: Floats
    false_costs: Floats
    max_complexity: int
    max_length: int
    max_rules: int | None = None
    rule_cost: float = 0.0
    budget: int | None = None
    margin: int = 1
    first_positive: int = 0
    side_rows: tuple[LinearRow, ...] = ()
    usable: Flags | None = None

    @property
    def positive_count(self) -> int:
        """The number of rows of the class."""
        return len(self.miss_costs)

    @cached_property
    def positives(self) -> Bits:
        """The set of all positives, numbered from 0."""
        return make_full_bitset(self.positive_count)

    @cached_property
    def negatives(self) -> Bits:
        """The set of negatives, indexed over all rows."""
        negatives = self.literals.everyone.copy()
        through_positives = make_full_bitset(self.first_positive + self.positive_count)
        negatives[: len(through_positives)] ^= through_positives
        if self.first_positive:
            before_positives = make_full_bitset(self.first_positive)
            negatives[: len(before_positives)] |= before_positives
        return negatives

    def merge_row_values(
        self, positive_values: NDArray[Any], negative_values: NDArray[Any]
    ) -> NDArray[Any]:
        """Merge `positive_values` and `negative_values` into one array over all rows."""
        first = self.first_positive
        return np.concatenate([negative_values[:first], positive_values, negative_values[first:]])

    @cached_property
    def allowed(self) -> Indices:
        """The usable literals that hold on a positive. Others are never useful (section 4.2)."""
        useful = self.literals.true_on_any(self.literals.everyone & ~self.negatives)
        return useful if self.usable is None else useful[self.usable[useful]]

    @cached_property
    def row_costs(self) -> Floats:
        """`false_costs` over all rows. The entries of positives are arbitrary."""
        if len(self.false_costs) == self.literals.n_rows:
            return self.false_costs
        return self.merge_row_values(np.zeros(self.positive_count), self.false_costs)

    def get_negative_costs(self) -> Floats:
        """Return one cost per negative."""
        if len(self.false_costs) < self.literals.n_rows:
            return self.false_costs
        start, end = self.first_positive, self.first_positive + self.positive_count
        return np.concatenate([self.false_costs[:start], self.false_costs[end:]])

    @cached_property
    def max_rule_count(self) -> int:
        """The maximum number of rules in a solution. Each has a complexity of at least two."""
        max_count = self.max_complexity // 2
        return max_count if self.max_rules is None else min(max_count, self.max_rules)

    @cached_property
    def has_integer_costs(self) -> bool:
        """Whether the objective of every rule set is an integer."""
        costs = np.concatenate([self.miss_costs, self.get_negative_costs(), [self.rule_cost]])
        return bool((costs == np.floor(costs)).all())

    @cached_property
    def base_search(self) -> SearchProblem:
        """The search whose feasible conjunctions are the rules that may be used."""
        return SearchProblem(
            self.literals,
            self.row_costs,
            self.allowed,
            max(1, min(self.max_length, self.max_complexity - 1)),
            guarded=None if self.budget is None else self.negatives,
            budget=self.budget or 0,
            margin=self.margin,
        )

    def is_allowed(self, conjunction: Conjunction) -> bool:
        """Check that `conjunction` is usable, short enough and, if required, a LAD pattern."""
        if self.usable is not None and not self.usable[list(conjunction)].all():
            return False
        search = self.base_search
        return len(conjunction) <= search.max_length and search.respects_guard(conjunction)

    @cached_property
    def complexity_row(self) -> LinearRow:
        """The row of the limit on complexity."""
        return Complexity(self.max_complexity).rows()[0]

    @cached_property
    def rows(self) -> tuple[LinearRow, ...]:
        """The rows of all constraints, including the size constraints."""
        return (self.complexity_row, *RuleCount(self.max_rule_count).rows(), *self.side_rows)

    @cached_property
    def row_upper(self) -> Floats:
        """The upper bound of each of `rows`."""
        return np.array([row.upper for row in self.rows], np.float64)

    @cached_property
    def _coefficients_by_length(self) -> Floats:
        max_length = min(self.base_search.max_length, self.literals.n_literals)
        coefficients = [
            [row.per_rule + row.per_condition * length for row in self.rows]
            for length in range(max_length + 1)
        ]
        return np.array(coefficients, np.float64)

    def compute_rule_coefficients(self, lengths: Indices, covers: Bits) -> Floats:
        """Compute the coefficients in `rows` of the rules with these `lengths` and `covers`."""
        coefficients = self._coefficients_by_length.take(lengths, axis=0)
        for index, row in enumerate(self.rows):
            if row.on_covered is not None:
                coefficients[:, index] += weigh(covers, row.on_covered)
        return coefficients

    @cached_property
    def miss_coefficients(self) -> Floats:
        """The coefficients of the miss variables, with shape (positives, constraint rows)."""
        coefficients = np.zeros((self.positive_count, len(self.rows)), order="F")
        for index, row in enumerate(self.rows):
            if row.on_missed is not None:
                coefficients[:, index] = row.on_missed[self.first_positive :][: self.positive_count]
        return coefficients

    def compute_miss_activity(self, missed: Bits) -> Floats:
        """Compute the contribution of each set of positives in `missed` to each of `rows`."""
        activity = np.zeros((len(missed), len(self.rows)))
        for index, row in enumerate(self.rows):
            if row.on_missed is not None:
                activity[:, index] = weigh(missed, self.miss_coefficients[:, index])
        return activity

    def compute_lagrangian_miss_costs(self, duals: Mapping[LinearRow, float]) -> Floats:
        """Compute each miss's cost plus its constraint coefficients priced at `duals`."""
        if not self.side_rows:
            return self.miss_costs
        return self.miss_costs - self.miss_coefficients @ [duals.get(row, 0.0) for row in self.rows]

    @property
    def min_improvement(self) -> float:
        """The minimum objective decrease of a better rule set: 1 if all costs are integers."""
        return 1.0 if self.has_integer_costs else 0.0

    @property
    def max_objective(self) -> float:
        """An upper bound on the objective of any rule set."""
        max_rule_cost = self.get_negative_costs().sum() + self.rule_cost
        return float(self.miss_costs.sum() + self.max_rule_count * max_rule_cost)

    def round_up_bound(self, bound: float) -> float:
        """Round the lower bound `bound` up to an integer if all costs are integers."""
        if self.has_integer_costs and math.isfinite(bound):
            return float(math.ceil(bound - 1e-5 - 1e-9 * abs(bound)))
        return bound
