"""Column generation for an LP whose optimum is zero, where vertex duals are all zero.

Central duals are spread over the rows that are hard to cover, so pricing yields other rules.
"""

import copy
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rulegen.engine.column_generation import Relaxation
from rulegen.engine.limits import Limits
from rulegen.engine.result import Iteration, Stop, is_gap_closed
from rulegen.engine.roles import Finalizer, Master
from rulegen.formulations.set_cover.duals import CoverDuals
from rulegen.formulations.set_cover.integer_master import (
    compute_feasible_objective,
    improve_incumbent,
)
from rulegen.formulations.set_cover.master import CoverMaster
from rulegen.formulations.set_cover.pool import Pool, RuleSet

# Each attempt lowers the complexity limit, so that the duals favour more efficient rules.
_COMPLEXITY_FRACTIONS = (1.0, 0.8, 0.7, 0.6)


def is_degenerate(relaxation: Relaxation[CoverDuals]) -> bool:
    """Check whether `relaxation` converged to an optimum of zero."""
    return relaxation.stop is Stop.CONVERGED and is_gap_closed(relaxation.objective, 0.0)


def find_zero_cost_cover(
    pool: Pool,
    incumbent: RuleSet,
    run_generation: Callable[[CoverMaster], Relaxation[CoverDuals]],
    central_master: Master,
    finalizer: Finalizer,
    limits: Limits,
) -> tuple[RuleSet, tuple[Iteration, ...]]:
    """Return a rule set no worse than `incumbent`, and the iterations that `generate` ran."""
    iterations: list[Iteration] = []
    for fraction in _COMPLEXITY_FRACTIONS:
        max_complexity = max(2, round(fraction * pool.problem.max_complexity))
        restricted_pool = Pool(replace(pool.problem, max_complexity=max_complexity))
        relaxation = run_generation(CoverMaster(restricted_pool, copy.deepcopy(central_master)))
        # These bounds are valid only for the restricted problem.
        iterations += [replace(iteration, bound=0.0) for iteration in relaxation.iterations]
        pool.add_rules(restricted_pool.conjunctions)
        incumbent = improve_incumbent(pool, incumbent, np.arange(len(pool)), finalizer, limits)
        if is_gap_closed(compute_feasible_objective(pool, incumbent), 0.0):
            break
    return incumbent, tuple(iterations)
