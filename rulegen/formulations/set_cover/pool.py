"""The rules generated so far for one class."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rulegen.common.bitsets import Bits, Floats, Indices
from rulegen.formulations.set_cover import kernels
from rulegen.formulations.set_cover.problem import CoverProblem
from rulegen.pricing.matrix import Conjunction

type RuleSet = tuple[int, ...]  # indices into a pool

_NEGLIGIBLE_COST = 1e-9
ROW_TOLERANCE = 1e-7  # the violation of a constraint row that counts as a rounding error


class Rank(NamedTuple):
    """The sort key of a rule set: violation, then objective, then complexity."""

    violation: float
    objective: float
    complexity: int


class Pool:
    """Rules as columns of the master, identified by index.

    Attributes
    ----------
    covers
        The positives that each rule covers.
    costs
        The cost of the negatives that each rule covers, plus the problem's `rule_cost`.
    complexities
        One plus the length of each rule.
    row_coefficients
        The coefficient of each rule in each of the problem's `rows`, with shape (rules, rows).
    """

    def __init__(self, problem: CoverProblem) -> None:
        self.problem = problem
        self.conjunctions: list[Conjunction] = []
        self.covers = np.empty((0, len(problem.positives)), np.uint64)
        self.costs = np.empty(0)
        self.complexities = np.empty(0, np.int64)
        self.row_coefficients = np.empty((0, len(problem.rows)))
        self._column_indices: dict[tuple[bytes, float, bytes], int] = {}

    def __len__(self) -> int:
        return len(self.conjunctions)

    def add_rules(self, conjunctions: Sequence[Conjunction], covers: Bits | None = None) -> Indices:
        """Add `conjunctions` and return their indices. Identical columns get the same index.

        Pass `covers` for a verified pricer result. Without it, infeasible conjunctions are skipped.
        """
        problem = self.problem
        if covers is None:
            conjunctions = [
                conjunction for conjunction in conjunctions if problem.is_allowed(conjunction)
            ]
        if not conjunctions:
            return np.empty(0, np.int64)
        if covers is None:
            covers = problem.literals.covers(conjunctions)
        lengths = np.fromiter(map(len, conjunctions), np.int64, len(conjunctions))
        row_coefficients = problem.compute_rule_coefficients(lengths, covers)
        covers, costs = kernels.split_covers(
            covers,
            problem.row_costs,
            problem.negatives,
            problem.positives,
            problem.first_positive,
            float(problem.rule_cost),
        )
        columns = zip(_to_bytes(covers), costs.tolist(), _to_bytes(row_coefficients), strict=True)
        indices, new_indices, rule_count = [], [], len(self.conjunctions)
        for index, column in enumerate(columns):
            indices.append(self._column_indices.setdefault(column, rule_count))
            if indices[-1] == rule_count:
                self.conjunctions.append(conjunctions[index])
                new_indices.append(index)
                rule_count += 1
        if new_indices:
            new = np.array(new_indices) if len(new_indices) < len(indices) else slice(None)
            self.covers = np.concatenate([self.covers, covers[new]])
            self.costs = np.concatenate([self.costs, costs[new]])
            self.complexities = np.concatenate([self.complexities, 1 + lengths[new]])
            self.row_coefficients = np.concatenate([self.row_coefficients, row_coefficients[new]])
        return np.array(indices, np.int64)

    def add_rule_set(self, conjunctions: Sequence[Conjunction]) -> RuleSet:
        """Add the feasible `conjunctions`, and return their distinct indices."""
        return tuple(dict.fromkeys(self.add_rules(conjunctions).tolist()))

    def compute_removal_costs(self, rules: RuleSet) -> Floats:
        """Return by how much the objective would rise without each of `rules`."""
        return kernels.compute_removal_costs(
            self.covers, self.costs, self.problem.miss_costs, np.array(rules, np.int64)
        )

    def prune_rules(self, rules: RuleSet) -> RuleSet:
        """Drop the rules whose removal does not raise the objective, lowest removal cost first."""
        while rules and min(costs := self.compute_removal_costs(rules)) <= _NEGLIGIBLE_COST:
            index = np.lexsort((-self.complexities.take(rules), costs))[0]
            remaining = rules[:index] + rules[index + 1 :]
            if self.compute_violation(remaining) > self.compute_violation(rules):
                break
            rules = remaining
        return rules

    def find_uncovered(self, rules: RuleSet) -> Bits:
        """Return the positives that none of `rules` covers."""
        return self._find_misses(rules)[0]

    def compute_miss_cost(self, rules: RuleSet) -> float:
        """Compute the cost of the positives that none of `rules` covers."""
        return self._find_misses(rules)[1]

    def compute_objective(self, rules: RuleSet) -> float:
        """Compute the objective of the rule set `rules`."""
        return float(self.compute_miss_cost(rules) + sum(map(self.costs.item, rules)))

    def compute_complexity(self, rules: RuleSet) -> int:
        """Count `rules` plus their conditions."""
        return sum(map(self.complexities.item, rules))

    def compute_excess(self, rules: RuleSet) -> Floats:
        """Compute the activity of `rules` minus the upper bound, for each constraint row."""
        miss_activity = self.problem.compute_miss_activity(self.find_uncovered(rules)[None])[0]
        return (
            self.row_coefficients.take(rules, axis=0).sum(axis=0)
            + miss_activity
            - self.problem.row_upper
        )

    def compute_violation(self, rules: RuleSet) -> float:
        """Compute the total constraint violation of `rules`, which is zero if they are feasible."""
        if not self.problem.side_rows:
            return 0.0
        excess = self.compute_excess(rules)
        return float(excess[excess > ROW_TOLERANCE].sum())

    def compute_rank(self, rules: RuleSet) -> Rank:
        """Compute the sort key of `rules`, rounded to ignore numerical noise. Lower is better."""
        return Rank(
            violation=float(f"{self.compute_violation(rules):.9g}"),
            objective=float(f"{self.compute_objective(rules):.12g}"),
            complexity=self.compute_complexity(rules),
        )

    def _find_misses(self, rules: RuleSet) -> tuple[Bits, float]:
        problem = self.problem
        return kernels.find_uncovered(
            self.covers, problem.positives, problem.miss_costs, np.array(rules, np.int64)
        )


def _to_bytes(matrix: Bits | Floats) -> list[bytes]:
    """Return the bytes of each row of the C-contiguous `matrix`."""
    content, row_size = matrix.tobytes(), matrix.shape[1] * matrix.itemsize
    return [content[row * row_size : (row + 1) * row_size] for row in range(len(matrix))]
