"""The branch-and-bound tree: node selection, and the choice of a branching."""

import heapq
import math
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from rulegen.engine.branching import ColumnFilter, Node, StrongBranching, VariableBound
from rulegen.engine.limits import Limits
from rulegen.engine.node_master import SparseSolution
from rulegen.engine.nodes import NodeResult, NodeSolver
from rulegen.engine.program import FEASIBILITY_TOLERANCE
from rulegen.engine.result import Stop
from rulegen.engine.rows import Row, compute_slacks
from rulegen.errors import BackendError

_VARIABLE_CANDIDATE_COUNT = 4
_MAX_NODES_BEFORE_PLUNGE = 50  # without an incumbent, no node is postponed after that
_MIN_GAIN = 1e-6  # in the unit of cost; it keeps the product score informative if a gain is zero

type _Branch = Sequence[ColumnFilter | Row | VariableBound]  # a decision for each child


class _OpenNode(NamedTuple):
    """A heap entry. The least rounded bound comes first, and in a tie the deepest node."""

    bound: float
    negative_depth: int
    sequence_number: int
    node: Node
    is_resumed: bool = False


class Tree:
    """Best-first search below a solved root.

    Parameters
    ----------
    solver, limits
        Solve each node.
    check_limits
        Returns the reason to stop before the next node, or None.
    on_node
        Called with each node's result and the number of open nodes.
    """

    def __init__(
        self,
        solver: NodeSolver,
        limits: Limits,
        check_limits: Callable[[], Stop | None],
        on_node: Callable[[NodeResult, int], None],
    ) -> None:
        self._solver, self._limits = solver, limits
        self._check_limits, self._on_node = check_limits, on_node
        self._open_nodes: list[_OpenNode] = []
        self._sequence_numbers = count()
        self._unresolved_bound = math.inf  # the least of the nodes that could not be split

    def search(self, root: NodeResult) -> Stop | None:
        """Search until the gap is closed or no node is left. Return the limit that ended it."""
        solver, state = self._solver, self._solver.state
        next_node = self._create_children(root)
        while next_node or self._open_nodes:
            entry = next_node or heapq.heappop(self._open_nodes)
            next_node, solver.open_bound = None, self._compute_open_bound()
            state.raise_bound(min(state.objective, solver.open_bound, entry.bound))
            if solver.is_dominated(entry.bound):
                continue
            # Branching on variables alone would go on, although the bound can no longer rise.
            is_futile = solver.branching is None and state.lower_bound >= self._unresolved_bound
            if is_futile and solver.incumbent is not None:
                return None
            if stop := self._check_limits():
                return stop
            state.node_count += not entry.is_resumed
            if solver.cost_step and (
                solver.incumbent is not None or state.node_count < _MAX_NODES_BEFORE_PLUNGE
            ):
                solver.postponement_bound = max(entry.bound, solver.open_bound)
            else:
                solver.postponement_bound = math.inf
            result = solver.solve(entry.node, self._limits)
            if result.is_interrupted:
                return result.stop
            next_node = self._create_children(result)
            self._on_node(result, len(self._open_nodes) + (next_node is not None))
        state.raise_bound(min(state.objective, self._unresolved_bound))
        return None

    def _compute_open_bound(self) -> float:
        return min(
            self._unresolved_bound, *(entry.bound for entry in self._open_nodes[:1]), math.inf
        )

    def _create_children(self, result: NodeResult) -> _OpenNode | None:
        """Open the children of a node. Without an incumbent, return the first, to solve next."""
        solver, node = self._solver, result.node
        bound = solver.round_bound(node.bound)
        if solver.is_dominated(bound):
            return None
        if bound > solver.postponement_bound:
            entry = _OpenNode(bound, -node.depth, next(self._sequence_numbers), node, True)
            heapq.heappush(self._open_nodes, entry)
            return None
        if not (branches := self._list_branches(result)):
            self._unresolved_bound = min(self._unresolved_bound, bound)
            return None
        branch = branches[0] if len(branches) == 1 else self._select_branch(result, branches)
        children = [
            _OpenNode(bound, -node.depth, next(self._sequence_numbers), node.make_child(decision))
            for decision in branch
        ]
        next_node = children.pop(0) if solver.incumbent is None else None
        for child in children:
            heapq.heappush(self._open_nodes, child)
        return next_node

    def _list_branches(self, result: NodeResult) -> Sequence[_Branch]:
        """List candidates: on variables without a payload, else the user's, else any variable."""
        solution, branching = result.solution, self._solver.branching
        if solution is None or not solution.fractionality.any():
            return []
        payloads = self._solver.master.pool.payloads
        has_payload = np.array([payloads[index] is not None for index in solution.indices])
        fractionality = np.where(has_payload, 0.0, solution.fractionality)
        if branching is not None and not fractionality.any():
            support = self._solver.get_support(solution)
            if isinstance(branching, StrongBranching):
                candidates = branching.list_branches(*support)
            else:
                candidates = [branching.branch(*support)]
            if branches := [self._verify_branch(c, solution) for c in candidates if len(c)]:
                return branches
        # If the source cannot price around a bounded variable, its bound stays where it is.
        if result.stop is not Stop.CONVERGED:
            return []
        fractionality = fractionality if fractionality.any() else solution.fractionality
        positions = np.argsort(-fractionality, kind="stable")[:_VARIABLE_CANDIDATE_COUNT]
        return [
            self._split_variable(result.node, int(solution.indices[j]), float(solution.values[j]))
            for j in positions[fractionality[positions] > 0]
        ]

    def _split_variable(self, node: Node, column: int, value: float) -> _Branch:
        root_bounds = self._solver.master.get_root_bounds(column)
        lower, upper = node.variable_bounds.get(column, root_bounds)
        return [
            VariableBound(column, math.ceil(value), upper),
            VariableBound(column, lower, math.floor(value)),
        ]

    def _verify_branch(self, decisions: Sequence[Any], solution: SparseSolution) -> _Branch:
        """Wrap the user's `decisions`. Raise `BackendError` if one does not cut off `solution`."""
        solver, branch = self._solver, list[ColumnFilter | Row]()
        assert solver.branching is not None
        used = solution.indices[solution.values > FEASIBILITY_TOLERANCE]
        for decision in decisions:
            if isinstance(decision, Row):
                branch.append(decision)
                is_cut_off = compute_slacks([decision], *solver.get_support(solution))[0] < 0
            else:
                restriction = ColumnFilter(solver.branching, decision)
                branch.append(restriction)
                is_cut_off = not restriction.find_allowed(used, solver.master.pool.payloads).all()
            if not is_cut_off:
                raise BackendError(f"the decision {decision!r} does not cut off the solution")
        return branch

    def _select_branch(self, result: NodeResult, branches: Sequence[_Branch]) -> _Branch:
        """Select by strong branching: the largest product of the children's restricted gains."""
        solver, master = self._solver, self._solver.master
        max_gain = solver.state.objective - result.objective

        def compute_gain(child: Node) -> float:
            solver.activate_node(child)
            objective = math.inf
            if not master.has_crossed_bounds:
                objective = master.relax(self._limits)[0].objective
            return max(min(objective - result.objective, max_gain), _MIN_GAIN * master.cost_unit)

        def compute_score(branch: _Branch) -> float:
            if self._limits.expired:
                return 0.0
            return math.prod(compute_gain(result.node.make_child(decision)) for decision in branch)

        return max(branches, key=compute_score)
