"""The final solve of one class's covering problem."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from rulegen.backends.stack import Stack
from rulegen.common.parameter_validation import (
    MAX_WEIGHT_RATIO,
    check_weight_ratio,
    has_supported_ratio,
)
from rulegen.engine.column_generation import Relaxation, generate_columns
from rulegen.engine.finalizing import GENERATION_TIME_FRACTION
from rulegen.engine.limits import Limits
from rulegen.engine.result import Result, Stop, is_gap_closed
from rulegen.engine.smoothing import Smoothed
from rulegen.engine.stages import FINALIZER_STAGE, SolveState, Stage, run_stages
from rulegen.engine.stopping import AnyOf, Callback, MaxIterations, StoppingRule
from rulegen.formulations.set_cover.degeneracy import find_zero_cost_cover, is_degenerate
from rulegen.formulations.set_cover.duals import CoverDuals
from rulegen.formulations.set_cover.heuristics import (
    add_single_literals,
    exchange_rules,
    repair_violations,
    round_solution,
    simplify_rules,
)
from rulegen.formulations.set_cover.integer_master import (
    compute_feasible_objective,
    compute_objective_cutoff,
    filter_by_reduced_cost,
    improve_incumbent,
)
from rulegen.formulations.set_cover.master import CoverMaster, WorkLimit
from rulegen.formulations.set_cover.objective import CoverObjective
from rulegen.formulations.set_cover.pool import Pool, RuleSet
from rulegen.formulations.set_cover.pricing import CoverPricing
from rulegen.formulations.set_cover.problem import CoverProblem
from rulegen.formulations.set_cover.proof import Prover
from rulegen.formulations.set_cover.work_limits import MeteredCascade, WorkLimits
from rulegen.pricing.matrix import Conjunction

_HEURISTIC_TIME_FRACTION = 0.5  # of a time limit, if an exhaustive proof follows
_RESTART_RULES_PER_SEARCH = 6
_SHORT_LENGTH = 2
# Tolerances are absolute, so a problem whose smallest cost is outside this range is rescaled.
_MIN_UNSCALED_COST, _MAX_UNSCALED_COST = 1e-3, 1e3


@dataclass(frozen=True)
class Cover:
    """The selected rules, their result, and every rule that was considered.

    If the rules violate a constraint, the result's objective is infinite.
    """

    conjunctions: list[Conjunction]
    result: Result
    pool: Sequence[Conjunction]


@dataclass(frozen=True)
class CoverSolver:
    """Column generation, the restricted master heuristic (NOTAM paper, section 2), and a proof.

    Attributes
    ----------
    max_iterations
        With ``"auto"``, each stage is bounded by `work_limits`, and a local search follows if the
        LP has not converged.
    prover
        Closes the remaining gap.
    is_exhaustive
        Whether only the time limit bounds the proof. Otherwise `work_limits` do.
    smoothing
        The dual smoothing factor (Wentges' alpha).
    """

    stack: Stack
    max_iterations: int | Literal["auto"] | None = "auto"
    prover: Prover | None = None
    is_exhaustive: bool = True
    work_limits: WorkLimits = field(default_factory=WorkLimits)
    smoothing: float = 0.0
    callbacks: Sequence[Callback] = ()

    def solve(
        self,
        problem: CoverProblem,
        limits: Limits,
        start: Sequence[Conjunction] = (),
        initial_columns: Sequence[Conjunction] = (),
    ) -> Cover:
        """Solve `problem` from the rule set `start`, with `initial_columns` added to the pool.

        Costs that span more than `MAX_WEIGHT_RATIO` raise `InputError` for an exhaustive proof or a
        constraint. Otherwise they are solved heuristically, with a lower bound of 0.
        """
        costs = np.concatenate([problem.miss_costs, problem.get_negative_costs()])
        if (self.prover and self.is_exhaustive) or problem.side_rows:
            check_weight_ratio("sample_weight, class_weight and miss_cost combined", costs)
        positive_costs = costs[costs > 0]
        min_cost = float(positive_costs.min()) if len(positive_costs) else 1.0
        unit = 1.0
        if not _MIN_UNSCALED_COST <= min_cost <= _MAX_UNSCALED_COST:
            unit = max(min_cost, float(costs.max()) / MAX_WEIGHT_RATIO)
            problem = replace(
                problem,
                miss_costs=problem.miss_costs / unit,
                false_costs=problem.false_costs / unit,
                rule_cost=problem.rule_cost / unit,
            )
        cover = _CoverRun(self, problem, limits, start, initial_columns).run()
        result = cover.result.scaled(unit)
        if not has_supported_ratio(np.array([min_cost, costs.max()])):
            result = replace(result, lower_bound=0.0, cost_unit=min_cost)
        return Cover(cover.conjunctions, result, cover.pool)


class _CoverRun:
    """The stages of one solve, with the incumbent that they share."""

    def __init__(
        self,
        solver: CoverSolver,
        problem: CoverProblem,
        limits: Limits,
        start: Sequence[Conjunction],
        initial_columns: Sequence[Conjunction],
    ) -> None:
        self.solver, self.limits, self.pool = solver, limits, Pool(problem)
        self.start = self.pool.add_rule_set(start)
        self.pool.add_rules(initial_columns)
        self.incumbent: RuleSet = ()
        self.state = SolveState(lower_bound=0.0)
        self.is_work_limited = solver.max_iterations == "auto"
        is_proof_next = solver.prover is not None and solver.is_exhaustive
        self.heuristic_limits = limits.share(_HEURISTIC_TIME_FRACTION if is_proof_next else 1)
        if self.is_work_limited:
            self.heuristic_limits = solver.work_limits.limit_searches(
                self.heuristic_limits, problem
            )
        self.cascade = MeteredCascade.from_cascade(solver.stack.cascade)
        cascade = self.cascade
        if solver.prover and is_proof_next and self.is_work_limited:
            # The proof would repeat every exact search that the work limit cuts short.
            cascade = cascade.exclude_stages(solver.prover.cascade.stages)
        # Iterations record their own pricing time; the other stages' goes to the state.
        self.timed_cascade = MeteredCascade(
            cascade.stages, cascade.inner, self.state.component_seconds, cascade.work
        )
        self.objective = CoverObjective(self.pool, self.timed_cascade)
        self.pricing = CoverPricing(self._make_master(self.start), cascade)

    def run(self) -> Cover:
        """Run the stages, and simplify the incumbent."""
        stages = [
            Stage("master", self._solve_relaxation),
            Stage(FINALIZER_STAGE, self._run_finalizer, generates_columns=False),
            Stage(FINALIZER_STAGE, self._search_locally),
            Stage(FINALIZER_STAGE, self._prove_optimality),
        ]
        result = run_stages(self.state, stages, self.limits)
        rules = simplify_rules(self.pool, self.incumbent)
        objective, bound = compute_feasible_objective(self.pool, rules), result.lower_bound
        if bound > self.pool.problem.max_objective:
            bound = np.inf
        elif is_gap_closed(bound, objective):
            bound = min(bound, objective)
        if (objective, bound) != (result.objective, result.lower_bound):
            result = replace(result, objective=objective, lower_bound=bound)
        return Cover(
            [self.pool.conjunctions[rule] for rule in rules], result, self.pool.conjunctions
        )

    def _solve_relaxation(self) -> None:
        work_limits, master = self.solver.work_limits, self.pricing.master
        stop: StoppingRule = self._make_stopping_rule(
            master, work_limits.iterations, work_limits.lp_work
        )
        if self.solver.max_iterations != "auto":
            stop = MaxIterations(self.solver.max_iterations)
        self._generate_at_root(self.heuristic_limits.share(GENERATION_TIME_FRACTION), stop)

    def _run_finalizer(self) -> None:
        """Round the LP solution and the start, and let the finalizer improve on them."""
        pool, solution, duals = self.pool, self.root.solution, self.root.duals
        if solution is None or solution.values is None:
            add_single_literals(pool)
        else:
            self._update_incumbent(round_solution(self.objective, solution.values))
        if self.start or solution is None:
            self._update_incumbent(
                round_solution(self.objective, np.bincount(self.start).astype(np.float64))
            )
        if pool.problem.side_rows:
            self._repair_incumbent(pricing=False)
        if duals is not None and not self.state.is_gap_closed:
            self._improve_incumbent(
                filter_by_reduced_cost(pool, duals, compute_objective_cutoff(pool, self.incumbent))
            )

    def _search_locally(self) -> None:
        """Generate rules near the incumbent that LP pricing did not produce."""
        work_limits = self.solver.work_limits
        if self.pool.problem.side_rows:
            self._repair_incumbent(pricing=True)
        elif self.is_work_limited and self.root.stop is not Stop.CONVERGED:
            for _ in range(work_limits.exchange_rounds):
                rank = self.pool.compute_rank(self.incumbent)
                self._run_exchange_round()
                is_stalled = self.pool.compute_rank(self.incumbent) >= rank
                if is_stalled or self.state.is_gap_closed or self.heuristic_limits.expired:
                    break

    def _run_exchange_round(self) -> None:
        """Restart column generation from the incumbent alone, then price a swap for each rule."""
        work_limits, master = self.solver.work_limits, self._make_master(self.incumbent)
        pricing = CoverPricing(master, self.timed_cascade, _RESTART_RULES_PER_SEARCH)
        stop = self._make_stopping_rule(master, work_limits.restart_iterations, WorkLimits.lp_work)
        generate_columns(master, pricing, self.heuristic_limits, stop)
        self._improve_incumbent(master.rules)
        first_new_rule = len(self.pool)
        self._update_incumbent(
            exchange_rules(self.objective, self.incumbent, self.heuristic_limits)
        )
        self._improve_incumbent(np.append(master.rules, np.arange(first_new_rule, len(self.pool))))

    def _repair_incumbent(self, *, pricing: bool) -> None:
        def repair(objective: CoverObjective, rules: RuleSet) -> None:
            limits = self.heuristic_limits
            self._update_incumbent(repair_violations(objective, rules, limits, pricing=pricing))

        repair(self.objective, self.incumbent)
        # One long rule can take the capacity of several short ones, and no single move undoes that.
        repair(replace(self.objective, max_length=_SHORT_LENGTH), ())
        repair(self.objective, ())
        if pricing:
            repair(self.objective, self.incumbent)

    def _prove_optimality(self) -> None:
        """Converge the LP, list the rules within the gap, and solve the integer program on them."""
        solver, work_limits = self.solver, self.solver.work_limits
        if (prover := solver.prover) is None:
            return
        limits, stop = self.limits, None
        if not solver.is_exhaustive:
            if self.root.stop is not Stop.CONVERGED and not work_limits.can_prove(
                self.pool.problem
            ):
                return
            limits = replace(limits, work=work_limits.proof_work)
            stop = self._make_stopping_rule(
                self.pricing.master, work_limits.proof_iterations, work_limits.proof_lp_work
            )
        if self.root.stop is not Stop.CONVERGED:
            self.pricing.cascade = self.cascade
            self._generate_at_root(limits, stop)
            self._run_finalizer()
        if solver.is_exhaustive and prover.central_master is not None and is_degenerate(self.root):
            self._search_with_central_duals(prover)
        duals = self.root.duals
        is_ready = solver.is_exhaustive or self.root.stop is Stop.CONVERGED
        if duals is None or not is_ready or self.root.stop is Stop.CALLBACK:
            return
        prover = replace(
            prover,
            cascade=replace(self.timed_cascade, stages=prover.cascade.stages, inner=prover.cascade),
        )
        rules, self.state.lower_bound = prover.close_gap(
            self.pool,
            self.incumbent,
            duals,
            self.state.lower_bound,
            limits,
            self.pricing.get_reduced_cost_bound(duals),
        )
        self._update_incumbent(rules)

    def _search_with_central_duals(self, prover: Prover) -> None:
        def run_generation(master: CoverMaster) -> Relaxation[CoverDuals]:
            limits = self.solver.work_limits.limit_searches(self.limits, self.pool.problem)
            stop = self._make_stopping_rule(master, WorkLimits.iterations, WorkLimits.lp_work)
            return self._generate_columns(CoverPricing(master, self.cascade), limits, stop, 0.0)

        assert prover.central_master is not None
        rules, iterations = find_zero_cost_cover(
            self.pool,
            self.incumbent,
            run_generation,
            prover.central_master,
            prover.finalizer,
            self.limits,
        )
        self.state.iterations += iterations
        self._update_incumbent(rules)

    def _generate_at_root(self, limits: Limits, stop: StoppingRule | None) -> None:
        state = self.state
        bound = self.root.bound if state.iterations else 0.0
        self.root: Relaxation[CoverDuals] = self._generate_columns(
            self.pricing, limits, stop, bound
        )
        state.iterations += self.root.iterations
        state.record_root(self.root)
        state.lower_bound = max(
            state.lower_bound, self.pool.problem.round_up_bound(self.root.bound)
        )

    def _generate_columns(
        self, pricing: CoverPricing, limits: Limits, stop: StoppingRule | None, bound: float
    ) -> Relaxation[CoverDuals]:
        solver = self.solver
        source = Smoothed(pricing, solver.smoothing) if solver.smoothing else pricing
        return generate_columns(pricing.master, source, limits, stop, solver.callbacks, bound=bound)

    def _make_master(self, rules: RuleSet) -> CoverMaster:
        master = CoverMaster(self.pool, self.solver.stack.new_master())
        master.add(list(rules))
        return master

    @staticmethod
    def _make_stopping_rule(master: CoverMaster, iterations: int, lp_work: int) -> StoppingRule:
        return AnyOf(MaxIterations(iterations), WorkLimit(master, lp_work))

    def _improve_incumbent(self, candidates: np.ndarray) -> None:
        finalizer, limits = self.solver.stack.finalizer, self.heuristic_limits
        self._update_incumbent(
            improve_incumbent(self.pool, self.incumbent, candidates, finalizer, limits)
        )

    def _update_incumbent(self, rules: RuleSet) -> None:
        if rules != self.incumbent:
            self.incumbent = min(rules, self.incumbent, key=self.pool.compute_rank)
        self.state.objective = compute_feasible_objective(self.pool, self.incumbent)
