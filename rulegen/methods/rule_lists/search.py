"""Find a rule list for one penalty: its two starts, and rounds of the local search."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rulegen.methods.rule_lists.objective import ListObjective
from rulegen.methods.rule_lists.rule_list import ListRule, RuleList
from rulegen.plugin import Cascade, Dataset, Limits, LocalSearch, weigh

MIN_PENALTY = 0.24  # a rule of three conditions may then correct a single row
_FIRST_PENALTY_DIVISOR = 20  # of the errors per class that a list without rules makes
_MIN_ROUND_GAIN = 0.05  # as a fraction of the objective
_FALSE_POSITIVE_COST = 3.0  # in sequential covering, so that pure rules come first
_MIN_GAIN_RATIO = 0.8  # covering accepts a rule with this fraction of the best class's gain


@dataclass(frozen=True, kw_only=True)
class ListSearch:
    """Minimises `RuleList.compute_objective`. Once `limits` expire, no step changes the list.

    Attributes
    ----------
    max_length, max_conditions
        The maximum number of conditions in a new rule, and in the entire list.
    required
        The first rules of every list, which are never changed.
    """

    data: Dataset
    cascade: Cascade
    limits: Limits
    max_length: int
    max_conditions: float = math.inf
    required: tuple[ListRule, ...] = ()

    def make_initial_list(self) -> RuleList:
        """Return the list of only the required rules."""
        return RuleList.from_rules(self.data, self.required)

    def list_penalties(self, min_penalty: float) -> list[float]:
        """List penalties that halve down to `min_penalty`, from one that admits few rules."""
        class_weights = self.data.class_weights
        error_weight = class_weights.sum() - class_weights.max()
        max_penalty = max(error_weight / (_FIRST_PENALTY_DIVISOR * len(class_weights)), min_penalty)
        step_count = math.ceil(math.log2(max_penalty / min_penalty))
        return [min_penalty * 2.0**step for step in range(step_count, -1, -1)]

    def find_list(self, penalty: float) -> RuleList:
        """Search from two starts: a list grown under a falling penalty, and a sequential cover."""
        grown = self.make_initial_list()
        for path_penalty in self.list_penalties(penalty):
            grown = self.improve_list(grown, path_penalty)
        covering = self.improve_list(self.cover_sequentially(penalty), penalty)
        return self.improve_best_list([grown, covering], penalty)

    def improve_best_list(self, starts: Sequence[RuleList], penalty: float) -> RuleList:
        """Improve the best of `starts` until a round gains little, then prune it completely."""
        rule_list = min(starts, key=lambda start: start.compute_objective(penalty))
        while True:
            objective = rule_list.compute_objective(penalty)
            rule_list = self.improve_list(rule_list, penalty)
            if rule_list.compute_objective(penalty) >= (1 - _MIN_ROUND_GAIN) * objective:
                break
        search = LocalSearch(self._make_objective(penalty), self.limits, self.required)
        return search.find_local_optimum(rule_list).choose_default_class()

    def cover_sequentially(self, penalty: float) -> RuleList:
        """Build a list by appending the best rule of any class for the unmatched rows."""
        data, rule_list = self.data, self.make_initial_list()
        objective = self._make_objective(penalty)
        # Only the class with the best previous value is priced again.
        queue = [(-math.inf, class_index) for class_index in range(data.n_classes)]
        while queue:
            _, class_index = heapq.heappop(queue)
            costs = np.where(data.labels.codes == class_index, -1.0, _FALSE_POSITIVE_COST)
            costs *= data.weights * (rule_list.matches == len(rule_list.rules))
            if not (conjunctions := objective.price_rules(rule_list, costs, self.limits)[:1]):
                continue
            covers = data.literals.covers(conjunctions)
            value = weigh(covers, costs)[0] + penalty * (1 + len(conjunctions[0]))
            if not queue or value <= _MIN_GAIN_RATIO * queue[0][0]:
                rule = ListRule(class_index, conjunctions[0])
                rule_list = rule_list.insert_rule(len(rule_list.rules), rule, covers[0])
            heapq.heappush(queue, (value, class_index))
        return rule_list.choose_default_class()

    def improve_list(
        self, rule_list: RuleList, penalty: float, *, replacing: bool = True
    ) -> RuleList:
        """Run one round of insertions and pruning. With `replacing`, also price replacements."""
        search = LocalSearch(self._make_objective(penalty), self.limits, self.required)
        rule_list = search.add_rules(self._truncate_list(rule_list, penalty), pricing=True)
        for pricing in (True, False) if replacing else (False,):
            rule_list = search.swap_rules(rule_list.choose_default_class(), pricing=pricing)
        return rule_list.choose_default_class()

    def _make_objective(self, penalty: float) -> ListObjective:
        return ListObjective(
            cascade=self.cascade,
            penalty=penalty,
            max_length=self.max_length,
            max_conditions=self.max_conditions,
            min_index=len(self.required),
        )

    def _truncate_list(self, rule_list: RuleList, penalty: float) -> RuleList:
        """Drop the last rule while that, with a new default class, lowers the objective."""
        while len(rule_list.rules) > len(self.required) and not self.limits.expired:
            truncated = rule_list.remove_rule(len(rule_list.rules) - 1).choose_default_class()
            if truncated.compute_objective(penalty) >= rule_list.compute_objective(penalty):
                break
            rule_list = truncated
        return rule_list
