"""Solve the relaxation of one node by column and cut generation, and track the incumbent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np

from rulegen.common.bitsets import Flags, Floats, Indices
from rulegen.engine.branching import Branching, Node
from rulegen.engine.column_generation import Relaxation, generate_columns
from rulegen.engine.limits import Limits
from rulegen.engine.node_master import NodeMaster, SparseSolution
from rulegen.engine.node_pricing import SOURCE_STAGE, NodePricer
from rulegen.engine.program import FEASIBILITY_TOLERANCE
from rulegen.engine.result import Iteration, Stop, is_gap_closed
from rulegen.engine.rows import Row, Separator, compute_slacks
from rulegen.engine.smoothing import Smoothed
from rulegen.engine.stages import SolveState
from rulegen.engine.stopping import Callback, Progress
from rulegen.engine.subproblem import Sources
from rulegen.errors import BackendError

_ROUNDING_TOLERANCE = 1e-4  # of a cost step, by which rounding errors may inflate a bound
_BOUND_TOLERANCE = 1e-5  # relative, by which a source's bound may exceed the master's objective
# Separation ends after this many rounds in a row that raise the objective by under this fraction.
_MAX_STALLED_CUT_ROUNDS, _MIN_CUT_PROGRESS = 3, 1e-4
_MIN_CUT_VIOLATION = 1e-4
_INTERRUPTIONS = (Stop.TIME_LIMIT, Stop.SOLVER_LIMIT, Stop.CALLBACK, Stop.ITERATION_LIMIT)


@dataclass(frozen=True, eq=False)
class NodeResult:
    """A solved relaxation.

    Attributes
    ----------
    node
        The node, with the bound and the warm start that its children inherit.
    objective, solution
        Those of the restricted master. The solution is None if it is infeasible.
    """

    node: Node
    objective: float
    solution: SparseSolution | None
    stop: Stop
    reason: str = ""

    @property
    def is_interrupted(self) -> bool:
        """Whether a limit or a callback ended the node."""
        return self.stop in _INTERRUPTIONS


@dataclass(kw_only=True)
class NodeSolver:
    """Solves the nodes of one run on a shared master.

    Attributes
    ----------
    state
        The run's incumbent cost, global bound and iterations.
    cost_step
        If the cost of every solution is a multiple of this, bounds are rounded up to one.
    incumbent
        The best integer solution, over the columns that the pool had then.
    open_bound
        The least bound of the open nodes besides the current one; None during a dive.
    postponement_bound
        A node ends once its rounded bound exceeds this, so that better nodes come first.
    """

    master: NodeMaster
    sources: Sources
    state: SolveState
    separator: Separator | None = None
    branching: Branching | None = None
    smoothing: float = 0.0
    cost_step: float | None = None
    max_iterations: int | None = None
    callback: Callback | None = None
    incumbent: Floats | None = None
    open_bound: float | None = math.inf
    postponement_bound: float = math.inf
    cut_count: int = 0

    def solve(self, node: Node, limits: Limits, max_iterations: float = math.inf) -> NodeResult:
        """Generate columns and cuts for `node`. A dive gives `max_iterations`, and gets no cuts."""
        self.activate_node(node)
        if self.master.has_crossed_bounds:
            return NodeResult(replace(node, bound=math.inf), math.inf, None, Stop.INFEASIBLE)
        sources = self.sources
        if node.filters and self.branching is not None:
            sources = self.branching.source([restriction.decision for restriction in node.filters])
        pricer = NodePricer(self.master, sources, self.state.component_seconds)
        result = self._generate_columns(node, pricer, limits, max_iterations)
        stalled_rounds = 0
        while max_iterations == math.inf and stalled_rounds < _MAX_STALLED_CUT_ROUNDS:
            if not (cuts := self._separate_cuts(result)):
                break
            self.cut_count += len(cuts)
            node = replace(result.node, cuts=(*result.node.cuts, *cuts))
            self.master.replace_rows([*node.branching_rows, *node.cuts])
            previous, result = result.objective, self._generate_columns(node, pricer, limits)
            min_gain = _MIN_CUT_PROGRESS * max(abs(previous), self.master.cost_unit)
            stalled_rounds = 0 if result.objective > previous + min_gain else stalled_rounds + 1
        self._check_decisions(result, pricer.name)
        return result

    def activate_node(self, node: Node) -> None:
        """Turn the master into the restricted master of `node`."""
        payloads = self.master.pool.payloads

        def find_allowed(indices: Indices) -> Flags:
            remaining = np.arange(len(indices))
            for restriction in reversed(node.filters):
                remaining = remaining[restriction.find_allowed(indices[remaining], payloads)]
            return np.bincount(remaining, minlength=len(indices)) > 0

        rows = [*node.branching_rows, *node.cuts]
        self.master.activate_node(rows, node.variable_bounds, node.support, find_allowed)

    def update_incumbent(self, values: Floats) -> bool:
        """Keep `values` if they are the best integer solution. Return whether they are feasible."""
        program, values = self.master.pool.program, self.pad_values(values)
        if not program.is_feasible(values):
            return False
        # Adding zero turns -0.0 into 0.0.
        values = np.where(program.columns.integer, values.round(), values) + 0.0
        if (cost := program.cost_of(values)) < self.state.objective:
            self.incumbent, self.state.objective = values, cost
        return True

    def pad_values(self, values: Floats) -> Floats:
        """Return `values` zero-padded to the pool's current column count."""
        return np.append(values, np.zeros(len(self.master.pool) - len(values)))

    def round_bound(self, bound: float) -> float:
        """Round `bound` up to the least cost that a solution can have."""
        if self.cost_step is None or not math.isfinite(bound):
            return bound
        return self.cost_step * math.ceil(bound / self.cost_step - _ROUNDING_TOLERANCE)

    def is_dominated(self, bound: float) -> bool:
        """Check whether no solution with the lower bound `bound` can beat the incumbent."""
        unit = self.state.cost_unit
        rounded = self.round_bound(bound)
        return bound == math.inf or is_gap_closed(self.state.objective / unit, rounded / unit)

    def should_leave_node(self, bound: float) -> bool:
        """Check whether a node with the lower bound `bound` is dominated, or is postponed."""
        return self.round_bound(bound) > self.postponement_bound or self.is_dominated(bound)

    def get_support(self, solution: SparseSolution) -> tuple[list[object], Floats]:
        """Return the payloads and values of the columns with a payload that `solution` uses."""
        payloads = [self.master.pool.payloads[index] for index in solution.indices.tolist()]
        is_used = [payload is not None for payload in payloads] & (
            solution.values > FEASIBILITY_TOLERANCE
        )
        return [payloads[j] for j in np.flatnonzero(is_used)], solution.values[is_used]

    def _generate_columns(
        self, node: Node, pricer: NodePricer, limits: Limits, max_iterations: float = math.inf
    ) -> NodeResult:
        """Run column generation, raising the penalty while the master is infeasible."""
        master, state = self.master, self.state
        source = Smoothed(pricer, self.smoothing, self._expand_center(node))
        last_iteration = len(state.iterations) + max_iterations
        run_limit = math.inf if self.max_iterations is None else self.max_iterations
        # A plain source's root runs to the end, so that `Result.relaxation` is the LP's optimum.
        may_end_early = node.depth > 0 or isinstance(self.sources, Sequence)

        def is_settled(bound: float, objective: float) -> bool:
            """Check whether further columns can neither save the node nor raise its bound."""
            is_rounded_up = master.solution is not None and self.round_bound(bound) >= objective
            return may_end_early and (is_rounded_up or self.should_leave_node(bound))

        def should_stop(progress: Progress) -> bool:
            is_at_limit = len(state.iterations) >= min(last_iteration, run_limit)
            return is_at_limit or is_settled(progress.bound, progress.objectives[-1])

        def record(iteration: Iteration) -> object:
            return self._record_iteration(iteration, node.depth)

        bound = node.bound
        while True:
            had_costs, unit = master.has_costs, master.cost_unit
            tolerance_unit = unit if had_costs else 0.0
            run = generate_columns(
                master, source, limits, should_stop, [record], bound=bound, cost_unit=tolerance_unit
            )
            stop = run.stop
            if master.solution is not None and run.bound > bound:
                self._check_bound(run, pricer.name)
            bound = run.bound
            if stop is Stop.ITERATION_LIMIT and is_settled(bound, run.objective):
                stop = Stop.CONVERGED
            elif stop is Stop.ITERATION_LIMIT and len(state.iterations) <= run_limit:
                stop = Stop.STALLED  # only the dive's own limit was reached
                break
            if stop in _INTERRUPTIONS or self.should_leave_node(bound):
                break
            if master.has_costs and (not had_costs or unit != master.cost_unit):
                continue  # the tolerances have changed
            if master.solution is not None:
                # The loop converged within the LP solver's own tolerance.
                bound = max(bound, run.objective) if run.stop is Stop.CONVERGED else bound
                break
            if not master.raise_penalty():
                bound = math.inf if run.stop is Stop.CONVERGED else bound
                stop = Stop.INFEASIBLE
                break
        solution = None if run.solution is None else master.solution
        node = replace(node, bound=bound, center=self._compress_center(source.centre))
        if solution is not None:
            self._check_integrality(solution)
            node = replace(node, support=solution.indices, cuts=self._find_binding(node, solution))
        return NodeResult(node, run.objective, solution, stop, run.reason)

    def _record_iteration(self, iteration: Iteration, depth: int) -> object:
        """Record `iteration` with the run's global values, and pass it to the user's callback."""
        state = self.state
        if self.master.solution is not None:
            self._check_integrality(self.master.solution)
        if self.open_bound is not None:
            bound = min(self.open_bound, iteration.bound)
            state.raise_bound(bound if depth == 0 else min(bound, state.objective))
        timer = state.component_seconds
        seconds = {**iteration.seconds, "master": timer.pop("master", 0.0)}
        source_seconds = timer.pop(SOURCE_STAGE, 0.0)
        if SOURCE_STAGE in seconds:
            seconds[SOURCE_STAGE] = source_seconds
        state.iterations.append(
            Iteration(
                objective=iteration.objective,
                bound=state.lower_bound,
                columns=iteration.columns,
                seconds=seconds,
                number=len(state.iterations) + 1,
                label=iteration.label,
                node=state.node_count,
                depth=depth,
                incumbent=state.objective,
            )
        )
        return self.callback is not None and self.callback(state.iterations[-1])

    def _check_integrality(self, solution: SparseSolution) -> None:
        """Update the incumbent if `solution` is integer."""
        self.state.cost_unit = self.cost_step or self.master.cost_unit
        if not solution.fractionality.any() and self.master.objective < self.state.objective:
            self.update_incumbent(np.bincount(solution.indices, solution.values).astype(float))

    def _separate_cuts(self, result: NodeResult) -> list[Row]:
        solution = result.solution
        if self.separator is None or solution is None or result.is_interrupted:
            return []
        if self.should_leave_node(result.node.bound) or not solution.fractionality.any():
            return []
        payloads, values = self.get_support(solution)
        started = perf_counter()
        cuts = self.separator.separate(payloads, values)
        self.state.component_seconds.update({"separator": perf_counter() - started})
        slacks = compute_slacks(cuts, payloads, values)
        return [cut for cut, slack in zip(cuts, slacks, strict=True) if slack < -_MIN_CUT_VIOLATION]

    def _find_binding(self, node: Node, solution: SparseSolution) -> tuple[Row, ...]:
        if not node.cuts:
            return ()
        slacks = compute_slacks(node.cuts, *self.get_support(solution))
        pairs = zip(node.cuts, slacks, strict=True)
        return tuple(cut for cut, slack in pairs if slack < _MIN_CUT_VIOLATION)

    def _expand_center(self, node: Node) -> Floats | None:
        if node.center is None:
            return None
        base_duals, row_duals = node.center
        return np.append(base_duals, [row_duals.get(row, 0.0) for row in self.master.rows])

    def _compress_center(self, duals: Floats | None) -> tuple[Floats, dict[Row, float]] | None:
        if duals is None:
            return None
        base_duals, row_duals = np.split(duals, [self.master.base_row_count])
        return base_duals, dict(zip(self.master.rows, row_duals.tolist(), strict=True))

    def _check_decisions(self, result: NodeResult, source_name: str) -> None:
        if result.solution is None:
            return
        for restriction in result.node.filters:
            is_allowed = restriction.find_allowed(result.node.support, self.master.pool.payloads)
            if not is_allowed[result.solution.values > FEASIBILITY_TOLERANCE].all():
                raise BackendError(f"{source_name} ignored a decision: {restriction.decision!r}")

    def _check_bound(self, run: Relaxation[Floats], source_name: str) -> None:
        """Raise `BackendError` if the bound of `run` exceeds its objective, rounded up."""
        objective, unit = run.objective, self.master.cost_unit
        ceiling = math.ceil(objective) if 1 <= abs(objective) < math.inf else objective
        max_bound = max(objective, self.round_bound(objective), ceiling)
        if run.bound > max_bound + _BOUND_TOLERANCE * max(unit, abs(max_bound)):
            raise BackendError(
                f"{source_name} returned the lower bound {run.bound:g}, which exceeds the master's "
                f"objective {objective:g}"
            )
