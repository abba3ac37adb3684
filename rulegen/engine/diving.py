"""Diving: round variables up, generate columns for the rest, and repeat until it is integer."""

import math
from dataclasses import replace

import numpy as np

from rulegen.engine.limits import Limits
from rulegen.engine.node_master import SparseSolution, VariableBounds
from rulegen.engine.nodes import NodeResult, NodeSolver

_ITERATIONS_PER_STEP = 30  # an LP that is nearly solved guides as well
_MAX_SINGLE_ROUNDINGS = 5  # tried in one step
_MIN_BATCH_FRACTION = 0.8  # variables with a larger fractional part are rounded up together


def dive(solver: NodeSolver, root: NodeResult, limits: Limits) -> NodeResult:
    """Dive from `root`, which may update the incumbent of `solver`. Return the last result.

    A step backtracks if its LP is infeasible or dominated, or is the first to exceed the root's
    rounded objective. If every rounding of a step fails, the dive continues from the best one.
    """
    result, target = root, solver.round_bound(root.objective)
    solver.open_bound = None
    while (solution := result.solution) is not None and not solver.is_dominated(result.objective):
        max_objective = target if solver.round_bound(result.objective) <= target else math.inf
        children = []
        for bounds in _list_roundings(solver, solution):
            node = replace(
                result.node,
                variable_bounds={**result.node.variable_bounds, **bounds},
                depth=result.node.depth + 1,
                # The dive proves nothing, so a step may end once it regains the parent's objective.
                bound=max(result.node.bound, result.objective),
            )
            child = solver.solve(node, limits, _ITERATIONS_PER_STEP)
            if child.is_interrupted:
                return child
            if child.solution is None:
                continue
            children.append(child)
            objective = solver.round_bound(child.objective)
            is_accepted = objective <= max_objective and not solver.is_dominated(objective)
            if is_accepted or solver.is_dominated(result.objective):
                break
        if not children:
            break
        result = min(children, key=lambda child: child.objective)
    return result


def _list_roundings(solver: NodeSolver, solution: SparseSolution) -> list[VariableBounds]:
    """List the bounds to try: a batch of nearly integer variables, then single variables."""
    is_fractional = solution.fractionality > 0
    fractions = np.where(is_fractional, solution.values % 1, 0.0)
    singles = np.argsort(-fractions, kind="stable")[:_MAX_SINGLE_ROUNDINGS]
    singles = singles[is_fractional[singles]]
    if not len(singles):
        return []
    is_in_batch = solution.integer & (~is_fractional | (fractions > _MIN_BATCH_FRACTION))
    is_in_batch[singles[0]] = True
    groups = list(singles[:, None])
    if is_in_batch.sum() > 1:
        groups.insert(0, np.flatnonzero(is_in_batch))
    lower = np.where(is_fractional, np.ceil(solution.values), solution.values.round())
    upper = solver.master.pool.program.columns.upper[solution.indices]
    items = list(
        zip(
            solution.indices.tolist(), zip(lower.tolist(), upper.tolist(), strict=True), strict=True
        )
    )
    return [dict(items[position] for position in group.tolist()) for group in groups]
