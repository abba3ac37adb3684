"""Price rules against the master's duals, and compute the resulting Lagrangian bound."""

import math
from dataclasses import dataclass

from rulegen.engine.limits import Limits
from rulegen.engine.roles import Priced
from rulegen.formulations.set_cover.duals import REDUCED_COST_CUTOFF, CoverDuals
from rulegen.formulations.set_cover.master import CoverMaster
from rulegen.pricing.cascade import Cascade


@dataclass(eq=False)
class CoverPricing:
    """A column source that adds the pricers' rules to the pool and returns their indices."""

    master: CoverMaster
    cascade: Cascade
    rules_per_round: int = 30
    _last_search: tuple[CoverDuals | None, float] = (None, -math.inf)

    def get_reduced_cost_bound(self, duals: CoverDuals) -> float:
        """Return the last search's bound on reduced costs if it used `duals`, otherwise -inf."""
        last_duals, bound = self._last_search
        return bound if last_duals is duals else -math.inf

    def price(self, duals: CoverDuals, limits: Limits) -> Priced[list[int]]:
        """Find rules of negative reduced cost that the master lacks, and the Lagrangian bound."""
        pool, problem = self.master.pool, self.master.pool.problem
        outcome = self.cascade.search(duals.build_search(problem, self.rules_per_round), limits)
        indices = pool.add_rules(outcome.best.conjunctions, outcome.best.covers)
        new_columns = sorted(set(indices.tolist()).difference(self.master.rules.tolist()))
        reduced_cost_bound = min(0.0, outcome.best.bound)
        self._last_search = duals, reduced_cost_bound
        bound = duals.compute_objective(problem) + problem.max_rule_count * reduced_cost_bound
        reason = outcome.best.reason and f"the pricer {outcome.pricer} met {outcome.best.reason}"
        return Priced(
            new_columns, bound, {outcome.pricer: len(new_columns)}, outcome.seconds, reason
        )

    def improves(self, columns: list[int], duals: CoverDuals) -> bool:
        """Check whether any of `columns` has a negative reduced cost under `duals`."""
        return bool(
            (duals.compute_reduced_costs(self.master.pool)[columns] < REDUCED_COST_CUTOFF).any()
        )
