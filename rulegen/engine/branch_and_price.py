"""The stages of branch-cut-and-price: the root, a dive, the finalizer and the tree."""

import math
from dataclasses import dataclass, replace

from rulegen.engine.branching import Node
from rulegen.engine.diving import dive
from rulegen.engine.finalizing import GENERATION_TIME_FRACTION, finalize
from rulegen.engine.limits import Limits
from rulegen.engine.nodes import NodeResult, NodeSolver
from rulegen.engine.result import Result, Stop, compute_gap
from rulegen.engine.roles import Finalizer
from rulegen.engine.search_log import SearchLog
from rulegen.engine.stages import FINALIZER_STAGE, Stage, run_stages
from rulegen.engine.tree import Tree

_ENGINE_STAGE = "engine"
_DIVE_TIME_FRACTION = 0.7
# Before the user's branching the finalizer is only a heuristic, so it must not stall the run.
_HEURISTIC_TIME_FRACTION, _HEURISTIC_WORK = 0.1, 1.0


@dataclass(kw_only=True)
class BranchAndPrice:
    """One run. `solve_by_columns` describes the attributes."""

    solver: NodeSolver
    finalizer: Finalizer | None
    limits: Limits
    diving: bool
    max_nodes: int | None
    max_gap: float
    log: SearchLog

    def run(self) -> Result:
        """Run the stages until the gap is closed or a limit is reached."""
        stages = [
            Stage(_ENGINE_STAGE, self._solve_root),
            Stage(_ENGINE_STAGE, self._run_dive),
            Stage(FINALIZER_STAGE, self._run_finalizer, generates_columns=False),
            Stage(_ENGINE_STAGE, self._search_tree),
        ]
        result = run_stages(self.solver.state, stages, self.limits)
        if result.lower_bound == math.inf and self.solver.incumbent is None:
            result = replace(result, stop=Stop.INFEASIBLE)
        self.log.log_result(result)
        return result

    def _solve_root(self) -> None:
        state = self.solver.state
        state.node_count = 1
        time_fraction = 1.0 if self.finalizer is None else GENERATION_TIME_FRACTION
        self._root: NodeResult = self.solver.solve(Node(), self.limits.share(time_fraction))
        if self._root.stop is Stop.TIME_LIMIT and not self.limits.expired:
            # Secure an incumbent, and then use the rest of the time.
            self._run_finalizer()
            if not self.limits.expired:
                self._root = self.solver.solve(self._root.node, self.limits)
        state.relaxation = self._root.objective
        state.stop, state.reason = self._root.stop, self._root.reason
        state.raise_bound(self.solver.round_bound(self._root.node.bound))
        self.log.log_node(self._root, 0)

    def _run_dive(self) -> None:
        if not self.diving or not self._can_continue():
            return
        result = dive(self.solver, self._root, self.limits.share(_DIVE_TIME_FRACTION))
        if result.is_interrupted and result.stop is not Stop.TIME_LIMIT:
            self.solver.state.stop = result.stop
        self._log_heuristic()

    def _run_finalizer(self) -> None:
        """Update the incumbent with the finalizer's choice among the columns so far."""
        solver, limits = self.solver, self.limits
        if self.finalizer is None or not len(solver.master.pool) or self._is_within_gap():
            return
        if solver.state.lower_bound == math.inf:
            return
        if solver.branching is not None and self._can_continue():
            limits = replace(limits.share(_HEURISTIC_TIME_FRACTION), work=_HEURISTIC_WORK)
        program = solver.master.pool.program
        columns = replace(program.columns, costs=program.columns.costs / solver.master.cost_unit)
        start = None if solver.incumbent is None else solver.pad_values(solver.incumbent)
        values = finalize(self.finalizer, replace(program, columns=columns), limits, start).values
        if values is not None:
            solver.update_incumbent(values)
        self._log_heuristic()

    def _search_tree(self) -> None:
        state = self.solver.state
        if self._is_within_gap():
            state.stop = Stop.GAP_LIMIT
        elif self._can_continue():
            tree = Tree(self.solver, self.limits, self._check_limits, self.log.log_node)
            state.stop = tree.search(self._root) or state.stop

    def _can_continue(self) -> bool:
        """Check whether the root has a solution, and no limit has ended column generation."""
        has_stopped = self._root.is_interrupted or self.solver.state.stop is not self._root.stop
        return self._root.solution is not None and not has_stopped and not self._is_within_gap()

    def _is_within_gap(self) -> bool:
        state = self.solver.state
        return compute_gap(state.objective, state.lower_bound, state.cost_unit) <= self.max_gap

    def _check_limits(self) -> Stop | None:
        solver, state = self.solver, self.solver.state
        if self._is_within_gap():
            return Stop.GAP_LIMIT
        if self.max_nodes is not None and state.node_count >= self.max_nodes:
            return Stop.NODE_LIMIT
        if solver.max_iterations is not None and len(state.iterations) > solver.max_iterations:
            return Stop.ITERATION_LIMIT
        return None

    def _log_heuristic(self) -> None:
        if self.solver.incumbent is not None:
            self.log.log_node(self._root, 0)
