"""A rule list as an objective of the local search. Each pricing step is one `SearchProblem`."""

from collections import deque
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from rulegen.methods.rule_lists.kernels import find_best_indices
from rulegen.methods.rule_lists.rule_list import ListRule, RuleList
from rulegen.plugin import Cascade, Conjunction, Floats, Limits, SearchProblem

_RESULT_COUNT = 4  # of each search; a runner-up may be better at another index
_TOLERANCE = 1e-9  # a smaller gain is a rounding error


@dataclass(kw_only=True, eq=False)
class ListObjective:
    """The weight of the errors, plus `penalty` for each rule and each condition.

    Its pool holds the candidates for the next insertion, which all predict one class.

    Attributes
    ----------
    max_length, max_conditions
        The maximum number of conditions in a new rule, and in the entire list.
    min_index
        The number of rules at the start of the list that stay there.
    """

    cascade: Cascade
    penalty: float
    max_length: int
    max_conditions: float
    min_index: int
    _pool: list[Conjunction] = field(default_factory=list)
    _pool_class: int = 0
    _removal: tuple[RuleList, int] | None = None  # the list that lost a rule, and its index
    _pending: deque[tuple[bool, int]] | None = None  # (at the end of the list, class index)

    def compute_cost(self, solution: RuleList) -> float:
        """Return the penalised cost of `solution`."""
        return solution.compute_objective(self.penalty)

    def remove_rule(self, solution: RuleList, rule: ListRule) -> RuleList:
        """Return `solution` without `rule`, and fill the pool with it and its shorter forms."""
        self._pool_class, conjunction = rule
        shortened = filter(None, combinations(conjunction, len(conjunction) - 1))
        self._pool = [conjunction, *shortened]
        index = solution.rules.index(rule, self.min_index)
        self._removal = solution, index
        return solution.remove_rule(index)

    def generate_rules(self, solution: RuleList, limits: Limits) -> None:
        """Price a replacement for the removed rule, or else a new rule of any class."""
        if self._removal:
            self._pool += self._price_insertion(solution, self._removal[1], limits)
            return
        if self._pending is None:
            class_indices = range(solution.data.n_classes)
            self._pending = deque((end, index) for end in (True, False) for index in class_indices)
        while self._pending and not self._pool:
            is_last, self._pool_class = step = self._pending.popleft()
            index = len(solution.rules) if is_last else self.min_index
            self._pool = self._price_insertion(solution, index, limits)
            if self._pool:
                self._pending.append(step)

    def add_best_rule(self, solution: RuleList) -> RuleList | None:
        """Insert the pool's best rule at its best index. Return None if no rule lowers the cost."""
        conjunctions, removal = self._pool, self._removal
        self._pool, self._removal = [], None
        if not conjunctions:
            return None
        covers = solution.data.literals.covers(conjunctions)
        costs = solution.compute_capture_costs(self._pool_class)
        indices, values = find_best_indices(
            covers, costs, solution.matches, self.min_index, len(solution.rules)
        )
        values += [self.penalty * (1 + len(conjunction)) for conjunction in conjunctions]
        best = int(values.argmin())
        if values[best] >= -_TOLERANCE:
            return None
        if removal:  # a tie keeps the previous list, whose predictions are cached
            previous, index = removal
            value = costs @ (previous.matches == index) + self.penalty * (1 + len(conjunctions[0]))
            if values[best] >= value - _TOLERANCE:
                return previous
        rule = ListRule(self._pool_class, conjunctions[best])
        return solution.insert_rule(indices[best], rule, covers[best])

    def price_rules(self, solution: RuleList, costs: Floats, limits: Limits) -> list[Conjunction]:
        """Search for conjunctions that fit in `solution` and gain more than their penalty."""
        max_length = int(min(self.max_length, self.max_conditions - solution.condition_count))
        max_gain = -np.minimum(costs, 0).sum()
        if max_length < 1 or max_gain <= 2 * self.penalty or limits.expired:
            return []
        literals = solution.data.literals
        problem = SearchProblem(
            literals,
            costs,
            np.arange(literals.n_literals),
            max_length,
            offset=self.penalty,
            literal_cost=self.penalty,
            cutoff=-_TOLERANCE,
            max_results=_RESULT_COUNT,
        )
        return self.cascade.search(problem, limits).best.conjunctions

    def _price_insertion(self, solution: RuleList, index: int, limits: Limits) -> list[Conjunction]:
        costs = solution.compute_capture_costs(self._pool_class)
        return self.price_rules(solution, costs * (solution.matches >= index), limits)
