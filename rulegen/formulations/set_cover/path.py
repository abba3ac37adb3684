"""The regularisation path of one class: rule sets for a falling penalty on complexity."""

from collections.abc import Sequence
from dataclasses import replace

from rulegen.engine.limits import Limits
from rulegen.formulations.local_search import LocalSearch
from rulegen.formulations.set_cover.heuristics import add_shortened_rules, repair_violations
from rulegen.formulations.set_cover.objective import CoverObjective
from rulegen.formulations.set_cover.pool import Pool, RuleSet
from rulegen.formulations.set_cover.problem import CoverProblem
from rulegen.pricing.cascade import Cascade
from rulegen.pricing.matrix import Conjunction

_SEARCH_WORK = 20_000_000  # nodes times rows
_WORK_PER_SEARCH = 0.2  # in the unit of `Limits.work`
_MIN_SCANS = 2  # of all literals, so that a search of many rows gets past the root
# A penalty is skipped if no pool rule saves this fraction of it per unit of complexity.
_MIN_SAVING_FRACTION = 0.7
# A greedy search can take a general rule where several pure ones are better, as in tic-tac-toe. So
# once covered negatives cost a few penalties, a second search multiplies their cost.
_STRICT_FALSE_COST_FACTOR, _STRICT_FROM_PENALTIES = 4.0, 5


class PenaltyPath:
    """A heuristic rule set for each penalty, warm-started from that of the previous penalty.

    Parameters
    ----------
    problem, cascade
        The covering problem, and the pricers of its local search.
    rule_penalty
        The cost of each rule, in addition to the complexity penalty.
    required
        Rules that are kept at every penalty.
    """

    def __init__(
        self,
        problem: CoverProblem,
        cascade: Cascade,
        rule_penalty: float,
        required: Sequence[Conjunction] = (),
    ) -> None:
        self.pool = Pool(problem)
        self._objective = CoverObjective(self.pool, cascade, rule_penalty=rule_penalty)
        self._required = self._rules = self.pool.add_rule_set(required)
        self._solutions: dict[float, RuleSet] = {1.0: self._required}  # by false-cost factor
        self._may_skip: set[float] = set()
        self._is_noisy = False  # not even the strict search finds pure rules
        # If misses weigh more than false positives, even the strict search accepts many of those.
        self._may_be_noisy = problem.miss_costs.max() <= problem.get_negative_costs().max()
        self._nodes = max(
            _SEARCH_WORK // problem.literals.n_rows, _MIN_SCANS * len(problem.allowed)
        )

    @property
    def conjunctions(self) -> list[Conjunction]:
        """The rules at the current penalty."""
        return [self.pool.conjunctions[rule] for rule in self._rules]

    @property
    def is_feasible(self) -> bool:
        """Whether the rules at the current penalty satisfy the constraints."""
        return not self.pool.compute_violation(self._rules)

    def warm_start(self, rule_sets: Sequence[Sequence[Conjunction]], penalty: float) -> None:
        """Start from the best of `rule_sets`, once each is improved with the rules of all."""
        starts = [self.pool.add_rule_set(rules) for rules in rule_sets]
        add_shortened_rules(self.pool, [rule for rules in rule_sets for rule in rules])
        objective = replace(self._objective, complexity_penalty=penalty)
        search = LocalSearch(objective, Limits(), self._required)
        max_rules = self.pool.problem.max_rule_count
        solutions = [
            search.find_local_optimum(tuple(dict.fromkeys(self._required + start))[:max_rules])
            for start in starts
        ]
        self._rules = self._solutions[1.0] = min(solutions, key=objective.compute_cost)

    def solve(self, penalty: float, limits: Limits, *, is_strict: bool = True) -> None:
        """Move to the rule set for `penalty`. With `is_strict`, also try purer rules."""
        limits = replace(limits, nodes=self._nodes, work=_WORK_PER_SEARCH)
        objective = replace(self._objective, complexity_penalty=penalty)
        if self.pool.problem.side_rows:
            self._rules = repair_violations(
                objective, self._rules, limits, pricing=True, required=self._required
            )
            return
        self._search_locally(objective, limits)
        self._rules = self._solutions[1.0]
        if is_strict and not self._is_noisy and self._is_impure(self._rules, penalty):
            self._solutions.setdefault(_STRICT_FALSE_COST_FACTOR, self._required)
        if _STRICT_FALSE_COST_FACTOR not in self._solutions:
            return
        self._search_locally(
            replace(objective, false_cost_factor=_STRICT_FALSE_COST_FACTOR), limits
        )
        strict_rules = self._solutions[_STRICT_FALSE_COST_FACTOR]
        if objective.compute_cost(strict_rules) < objective.compute_cost(self._rules):
            self._rules = strict_rules
        elif self._is_impure(strict_rules, penalty) and self._may_be_noisy:
            self._is_noisy = True
            del self._solutions[_STRICT_FALSE_COST_FACTOR]

    def _is_impure(self, rules: RuleSet, penalty: float) -> bool:
        false_cost = self.pool.costs.take(rules).sum() - self.pool.problem.rule_cost * len(rules)
        return bool(false_cost > _STRICT_FROM_PENALTIES * penalty)

    def _search_locally(self, objective: CoverObjective, limits: Limits) -> None:
        factor, penalty = objective.false_cost_factor, objective.complexity_penalty
        rules, search = self._solutions[factor], LocalSearch(objective, limits, self._required)
        if factor in self._may_skip:
            self._may_skip.remove(factor)  # at the next penalty, longer rules may improve
            cheaper = replace(objective, complexity_penalty=_MIN_SAVING_FRACTION * penalty)
            if cheaper.add_best_rule(rules) is None:
                self._solutions[factor] = search.find_local_optimum(rules)
                return
        self._solutions[factor] = search.find_local_optimum(rules, pricing=True)
        self._may_skip.add(factor)
