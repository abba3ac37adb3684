"""The `bitset` finalizer: an exact solver for covering programs with small solutions."""

from dataclasses import dataclass

import numpy as np

from rulegen.plugin import (
    Floats,
    Indices,
    Limits,
    Program,
    Solution,
    Status,
    check_count,
    run_kernel,
    unpack,
    weigh,
)
from rulegen_bitset.cover_search import CoverProblem, find_best_cover
from rulegen_bitset.covering import Covering

# Work is the number of bitset words compared.
_MAX_INLINE_WORK, _WORK_PER_NODE = 2_000_000, 1_000
_WORK_PER_COEFFICIENT = 200  # approximate work of a MIP solver on such a program
_WORK_PER_UNIT = 500_000_000  # of `Limits.work`
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class BitsetFinalizer:
    """Depth-first branch and bound, fastest with few selected sets or good `Program.prices`.

    Attributes
    ----------
    max_work
        The maximum number of bitset words to compare.
    patient
        If False, stop after the estimated work of a MIP solver on the same program.
    """

    max_work: int = 10**15
    patient: bool = True

    def __post_init__(self) -> None:
        check_count("max_work", self.max_work)

    def solve(self, program: Program, limits: Limits, start: Floats | None = None) -> Solution:
        """Solve the covering `program` within `limits`, from `start` if that is feasible."""
        covering = Covering.from_program(program)
        problem, order, savings = _build_cover_problem(program, covering)
        values = _build_values(program, covering, order[:0])
        if start is not None and program.is_feasible(start):
            values = min(start, values, key=program.cost_of)
        incumbent, work = program.cost_of(values), self._compute_max_work(program, limits)

        def run_search(max_work: int) -> tuple[Indices, float, bool]:
            return run_kernel(
                lambda stop: find_best_cover(problem, savings, incumbent, max_work, stop),
                limits,
                brief=max_work <= _MAX_INLINE_WORK,
            )

        selected_sets, _, is_finished = run_search(min(work, _MAX_INLINE_WORK))
        if not is_finished and work > _MAX_INLINE_WORK and not limits.expired:
            selected_sets, _, is_finished = run_search(work)
        if len(selected_sets):
            values = _build_values(program, covering, order[selected_sets])
        objective = program.cost_of(values)
        if is_finished:
            return Solution(Status.OPTIMAL, objective, values, bound=objective)
        return Solution(Status.LIMIT, objective, values, bound=min(problem.dual_value, objective))

    def _compute_max_work(self, program: Program, limits: Limits) -> int:
        work = self.max_work
        if limits.nodes is not None:
            work = min(work, _WORK_PER_NODE * limits.nodes)
        if limits.work is not None:
            work = min(work, int(_WORK_PER_UNIT * limits.work))
        if not self.patient:
            work = min(work, _WORK_PER_COEFFICIENT * len(program.columns.values))
        return work


def _build_cover_problem(
    program: Program, covering: Covering
) -> tuple[CoverProblem, Indices, Floats]:
    """Return the problem over sets with positive savings, and their indices and savings."""
    costs, miss_costs = (
        program.columns.costs[variables]
        for variables in (covering.set_variables, covering.slack_variables)
    )
    capacities, usage = program.row_upper[~covering.is_covering], covering.usage
    savings = weigh(covering.sets, miss_costs) - costs
    useful = np.flatnonzero((savings > 0) & (usage <= capacities + _TOLERANCE).all(axis=1))
    rates = savings[useful] / (1e-9 + (usage[useful] / (capacities + 1e-9)).sum(axis=1))
    order = useful[np.argsort(-rates, kind="stable")]
    sets, costs, usage = covering.sets[order], costs[order], usage[order]
    is_within_capacity = (np.sort(usage, axis=0).cumsum(axis=0) <= capacities + _TOLERANCE).all(
        axis=1
    )
    max_sets = min(int(is_within_capacity.sum()), len(miss_costs))

    duals = np.zeros(program.n_rows) if program.prices is None else program.prices
    prices = duals[covering.is_covering].clip(0, miss_costs)
    capacity_prices = duals[~covering.is_covering].clip(max=0)
    reduced_costs = costs - weigh(sets, prices) - usage @ capacity_prices
    # Add negative reduced costs to the root bound, so that the bound never decreases.
    negative_cost_sum = np.sort(reduced_costs.clip(max=0))[:max_sets].sum()
    all_costs = program.columns.costs
    tolerance = _TOLERANCE * miss_costs.sum()
    has_integer_costs = (all_costs == all_costs.round()).all() and tolerance < 0.25
    problem = CoverProblem(
        sets=sets,
        costs=costs,
        miss_costs=miss_costs,
        usage=usage,
        capacities=capacities,
        max_sets=max_sets,
        prices=prices,
        reduced_costs=reduced_costs.clip(min=0),
        dual_value=float(prices.sum() + capacity_prices @ capacities + negative_cost_sum),
        min_improvement=float(1 - tolerance if has_integer_costs else 1e-3 * tolerance),
    )
    return problem, order, savings[order]


def _build_values(program: Program, covering: Covering, selected_sets: Indices) -> Floats:
    """Return the values of all variables when the sets at `selected_sets` are selected."""
    values = np.zeros(len(program.columns))
    values[covering.set_variables[selected_sets]] = 1
    covered = np.bitwise_or.reduce(covering.sets[selected_sets], axis=0)
    values[covering.slack_variables] = ~unpack(covered, len(covering.slack_variables))
    return values
