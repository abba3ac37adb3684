"""Branching schemes, and the nodes that their decisions define."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from rulegen.common.bitsets import Flags, Floats, Indices
from rulegen.engine.node_master import VariableBounds
from rulegen.engine.rows import Row
from rulegen.engine.subproblem import Sources


class Branching(Protocol):
    """How to split a problem. A *decision* is any object, such as "job 3 goes to machine 1".

    A decision that is a `Row` is added to the master, and never passed to `allows` or `source`.
    """

    def branch(self, payloads: Sequence[Any], values: Floats) -> Sequence[Any]:
        """Return the decisions of the children, the most promising first.

        `payloads` and `values` are those of the columns that a fractional solution uses. Every
        integer solution must obey one of the decisions, and this solution none.
        """

    def allows(self, decision: Any, payload: Any) -> bool:
        """Check whether the column with `payload` obeys `decision`."""

    def source(self, decisions: Sequence[Any]) -> Sources:
        """Return the source, or the subproblems, of the columns that obey all `decisions`."""


@runtime_checkable
class StrongBranching(Protocol):
    """A `Branching` with the optional ability to propose several ways to split a node."""

    def list_branches(self, payloads: Sequence[Any], values: Floats) -> Sequence[Sequence[Any]]:
        """Return candidates for what `branch` returns, given its `payloads` and `values`.

        The engine solves each child's restricted master, and takes the best candidate.
        """


class VariableBound(NamedTuple):
    """The decision to bound one variable of the master, by its pool index."""

    column: int
    lower: float
    upper: float


class ColumnFilter:
    """A decision that excludes columns. It calls `Branching.allows` once for each column."""

    def __init__(self, branching: Branching, decision: Any) -> None:
        self.decision, self._allows = decision, branching.allows
        self._results: dict[int, bool] = {}

    def find_allowed(self, indices: Indices, payloads: Sequence[Any]) -> Flags:
        """Check the columns at `indices` among `payloads`. One without a payload is allowed."""
        results, index_list = self._results, indices.tolist()
        allows, decision = self._allows, self.decision
        for index in index_list:
            if index not in results:
                results[index] = payloads[index] is None or allows(decision, payloads[index])
        return np.fromiter(map(results.__getitem__, index_list), np.bool_, len(index_list))


@dataclass(frozen=True, eq=False, kw_only=True)
class Node:
    """A subtree's restrictions, with the warm start that it inherits from its parent.

    Attributes
    ----------
    filters, branching_rows, variable_bounds
        The decisions from the root down, by kind.
    bound
        A valid lower bound.
    cuts, support, center
        The parent's binding cuts, the pool indices of its solution, and its best duals.
    """

    filters: tuple[ColumnFilter, ...] = ()
    branching_rows: tuple[Row, ...] = ()
    variable_bounds: VariableBounds = field(default_factory=dict)
    depth: int = 0
    bound: float = -math.inf
    cuts: tuple[Row, ...] = ()
    support: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    center: tuple[Floats, dict[Row, float]] | None = None

    def make_child(self, decision: ColumnFilter | Row | VariableBound) -> Node:
        """Return the node that also obeys `decision`."""
        child = replace(self, depth=self.depth + 1)
        match decision:
            case ColumnFilter():
                return replace(child, filters=(*self.filters, decision))
            case Row():
                return replace(child, branching_rows=(*self.branching_rows, decision))
        bounds = {decision.column: (decision.lower, decision.upper)}
        return replace(child, variable_bounds={**self.variable_bounds, **bounds})
