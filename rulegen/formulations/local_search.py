"""Add, drop and swap search over a pool of rules, for any objective."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from rulegen.engine.limits import Limits

_ABSOLUTE_TOLERANCE, _RELATIVE_TOLERANCE = 1e-9, 1e-12  # a smaller gain is a rounding error


class SearchObjective[Item, Solution](Protocol):
    """A cost to minimise over sets or lists of rules, with the pool that supplies the rules."""

    def compute_cost(self, solution: Solution) -> float:
        """Return the cost of `solution`."""

    def add_best_rule(self, solution: Solution) -> Solution | None:
        """Insert the pool's rule that lowers the cost most. Return None if no rule lowers it."""

    def remove_rule(self, solution: Solution, rule: Item) -> Solution:
        """Return `solution` without `rule`."""

    def generate_rules(self, solution: Solution, limits: Limits) -> None:
        """Price the rules that would best extend `solution`, and add them to the pool."""


@dataclass(frozen=True)
class LocalSearch[Item, Solution: Iterable[Any]]:
    """First-improvement descent. No step raises the cost, so it can stop at any time.

    Attributes
    ----------
    objective
        The cost, and the pool of rules.
    limits
        Once they expire, each step returns its current solution.
    required
        Rules that are never dropped.
    """

    objective: SearchObjective[Item, Solution]
    limits: Limits
    required: Collection[Item] = ()

    def add_rules(self, solution: Solution, *, pricing: bool = False) -> Solution:
        """Add rules to `solution` while one lowers its cost. With `pricing`, generate new ones."""
        while True:
            if pricing and not self.limits.expired:
                self.objective.generate_rules(solution, self.limits)
            if (extended := self.objective.add_best_rule(solution)) is None:
                return solution
            solution = extended

    def swap_rules(self, solution: Solution, *, pricing: bool = False) -> Solution:
        """Drop or replace each rule of `solution` once. With `pricing`, generate replacements."""
        cost = self.objective.compute_cost(solution)
        for rule in solution:
            if self.limits.expired:
                break
            if rule in self.required:
                continue
            remaining = self.objective.remove_rule(solution, rule)
            if pricing:
                self.objective.generate_rules(remaining, self.limits)
            candidate = self.objective.add_best_rule(remaining) or remaining
            if candidate in (solution, (*remaining, rule)):
                continue
            candidate = self.add_rules(candidate)
            candidate_cost = self.objective.compute_cost(candidate)
            if candidate_cost < cost - _ABSOLUTE_TOLERANCE - _RELATIVE_TOLERANCE * abs(cost):
                solution, cost = candidate, candidate_cost
        return solution

    def find_local_optimum(self, solution: Solution, *, pricing: bool = False) -> Solution:
        """Improve `solution` until no addition, drop or swap within the pool lowers its cost.

        With `pricing`, new rules are generated before each addition.
        """
        while True:
            solution = self.add_rules(solution, pricing=pricing)
            if (swapped := self.swap_rules(solution)) == solution:
                return solution
            solution = swapped
