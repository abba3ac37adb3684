"""Close the gap between the incumbent and the LP bound.

A rule set costs at least the dual objective plus its rules' reduced costs. A better one can
therefore use only rules whose reduced cost is within the gap. The proof enumerates these rules and
solves the integer program over them.
"""

from dataclasses import dataclass, replace

import numpy as np

from rulegen.backends.registry import get_display_name
from rulegen.backends.stack import Stack
from rulegen.engine.limits import Limits
from rulegen.engine.program import Columns, Program
from rulegen.engine.result import is_gap_closed
from rulegen.engine.roles import Finalizer, Master
from rulegen.errors import InputError
from rulegen.formulations.set_cover.dominance import remove_dominated_rules
from rulegen.formulations.set_cover.duals import CoverDuals
from rulegen.formulations.set_cover.integer_master import (
    compute_feasible_objective,
    compute_objective_cutoff,
    filter_by_reduced_cost,
    solve_integer_master,
)
from rulegen.formulations.set_cover.pool import Pool, RuleSet
from rulegen.pricing.cascade import Cascade
from rulegen.pricing.listing import find_bounding_stage, list_undominated

# If the list for the full gap is long, a part of it often holds a better rule set that shrinks it.
_GAP_FRACTIONS = (0.25, 0.5, 1.0)
_DUAL_PERTURBATION = 1e-7  # positives with a zero dual must still count in dominance tests
_TOLERANCE = 1e-4
_RELATIVE_TOLERANCE = 1e-8  # must exceed that of `round_up_bound`, or no large gap closes
_MAX_COEFFICIENTS = 200_000_000  # of the integer program, which has to fit in memory
_MAX_LISTED_RULES = 200_000
_SHORT_LIST_LIMIT = 4_000  # rules, in the first attempt and under a work limit
_BATCH_SIZE = 5_000
_MAX_WITNESSES = 2_000  # rules against which the completeness of a list is checked


@dataclass(frozen=True)
class Prover:
    """The backends of a proof.

    Attributes
    ----------
    central_master
        A master whose duals lie inside the optimal face, such as an interior-point method. It is
        used when the LP is degenerate.
    """

    cascade: Cascade
    finalizer: Finalizer
    central_master: Master | None = None

    @classmethod
    def from_stack(
        cls, stack: Stack, finalizer: Finalizer | None = None, central_master: Master | None = None
    ) -> Prover:
        """Create a prover from `stack`. Raise `InputError` if its backends prove no bounds.

        `finalizer` defaults to that of `stack`, and is tested on a two-variable program.
        """
        finalizer = finalizer or stack.finalizer
        if (cascade := find_bounding_stage(stack.cascade)) is None:
            names = ", ".join(stack.cascade.stages)
            raise InputError(
                f"prove=True requires a pricer that proves bounds, such as bitset, got {names}"
            )
        columns = Columns.of([2.0, 1.0], [[1, 1], [0, 1]], upper=1, integer=True)
        probe = Program(columns, np.array([1, -np.inf]), np.array([np.inf, 1]))
        if finalizer is None or finalizer.solve(probe, Limits()).bound == -np.inf:
            name = stack.names.get("finalizer") if finalizer is stack.finalizer else None
            raise InputError(
                "prove=True requires a finalizer that proves bounds, such as highs, "
                f"got {name or get_display_name(finalizer)}"
            )
        return cls(cascade, finalizer, central_master)

    def close_gap(
        self,
        pool: Pool,
        incumbent: RuleSet,
        duals: CoverDuals,
        bound: float,
        limits: Limits,
        reduced_cost_bound: float = -np.inf,
    ) -> tuple[RuleSet, float]:
        """Return the best rule set found, and a lower bound that also holds after a timeout.

        `reduced_cost_bound` is a lower bound on reduced costs under `duals`, if pricing proved one.
        """
        problem = pool.problem
        min_reduced_cost = min(0.0, reduced_cost_bound)
        if not np.isfinite(min_reduced_cost):
            min_reduced_cost = min(
                0.0, self.cascade.search(duals.build_search(problem, 1), limits).best.bound
            )
        dual_bound = (
            duals.compute_objective(problem) + (problem.max_rule_count - 1) * min_reduced_cost
        )
        max_count = _MAX_LISTED_RULES if limits.work is None else _SHORT_LIST_LIMIT
        attempts = [
            (1.0, _SHORT_LIST_LIMIT),
            *((fraction, max_count) for fraction in _GAP_FRACTIONS),
        ]
        for attempt, (fraction, max_count) in enumerate(
            attempts if np.isfinite(dual_bound) else []
        ):
            cutoff = compute_objective_cutoff(pool, incumbent)
            if bound > cutoff + _TOLERANCE or is_gap_closed(
                compute_feasible_objective(pool, incumbent), bound
            ):
                break
            margin = _TOLERANCE + _RELATIVE_TOLERANCE * abs(cutoff)
            max_reduced_cost = fraction * max(cutoff - dual_bound, 0) + margin
            if not self._enumerate_rules(pool, duals, max_reduced_cost, max_count, limits):
                if attempt == 0:
                    continue
                break
            rules = remove_dominated_rules(
                pool, filter_by_reduced_cost(pool, duals, dual_bound + max_reduced_cost)
            )
            incumbent, restricted_bound = solve_integer_master(
                pool, incumbent, rules, self.finalizer, limits, duals
            )
            bound = max(
                bound, problem.round_up_bound(min(restricted_bound, dual_bound + max_reduced_cost))
            )
            if fraction == 1:
                break
        return incumbent, bound

    def _enumerate_rules(
        self, pool: Pool, duals: CoverDuals, max_reduced_cost: float, max_count: int, limits: Limits
    ) -> bool:
        """Add all rules up to `max_reduced_cost` to `pool`. Return False if a limit prevents it."""
        search = replace(duals, rows=duals.rows + _DUAL_PERTURBATION).build_search(pool.problem, 1)
        listing = list_undominated(
            replace(search, cutoff=max_reduced_cost + _TOLERANCE),
            self.cascade,
            limits,
            pool.conjunctions[:_MAX_WITNESSES],
            exhaustive=bool(pool.problem.side_rows),
            max_count=max_count,
        )
        conjunctions = listing.conjunctions
        if (
            not listing.is_complete
            or len(conjunctions) * pool.problem.positive_count > _MAX_COEFFICIENTS
        ):
            return False
        for start in range(0, len(conjunctions), _BATCH_SIZE):
            pool.add_rules(conjunctions[start : start + _BATCH_SIZE])
        return True
