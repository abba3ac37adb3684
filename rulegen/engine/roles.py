"""The interfaces that the engine drives."""

import math
from collections.abc import Mapping, Sized
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from rulegen.common.bitsets import Floats, Indices
from rulegen.engine.limits import Limits
from rulegen.engine.program import Columns, Program
from rulegen.engine.solution import Solution


class RestrictedMaster[Batch: Sized, Duals](Protocol):
    """A formulation that accepts new columns and returns duals of its own type."""

    def add(self, columns: Batch) -> None:
        """Add the batch `columns`, as the source's `Priced` holds it."""

    def relax(self, limits: Limits) -> tuple[Solution, Duals | None]:
        """Solve the relaxation within `limits`. An optimal solution comes with duals."""


class Master(Protocol):
    """A linear programming solver that keeps its state between solves."""

    def load(self, program: Program) -> None:
        """Replace the model by `program`, ignoring integrality."""

    def add(self, columns: Columns) -> None:
        """Append the variables `columns`, keeping the warm start."""

    def solve(self, limits: Limits) -> Solution:
        """Solve the LP within `limits`. An optimal solution carries a dual for each row."""


@runtime_checkable
class CentralDualsMaster(Master, Protocol):
    """A master with the optional ability to give duals from the interior of the optimal face."""

    def with_central_duals(self) -> Master:
        """Return a new, unloaded master whose duals are central instead of at a vertex."""


@runtime_checkable
class IncrementalMaster(Master, Protocol):
    """A master with the optional ability to modify its LP in place, keeping its warm start.

    Without it, the engine reloads the LP at each node. Indices are ascending, and a removal
    renumbers the remaining variables or rows in order.
    """

    def set_bounds(self, indices: Indices, lower: Floats, upper: Floats) -> None:
        """Set the bounds of the variables at `indices` to `lower` and `upper`."""

    def set_costs(self, indices: Indices, costs: Floats) -> None:
        """Set the costs of the variables at `indices` to `costs`."""

    def remove_columns(self, indices: Indices) -> None:
        """Remove the variables at `indices`."""

    def add_rows(self, matrix: Floats, lower: Floats, upper: Floats) -> None:
        """Append the dense `matrix` of rows by variables, with the bounds `lower` and `upper`."""

    def remove_rows(self, indices: Indices) -> None:
        """Remove the rows at `indices`."""


class Finalizer(Protocol):
    """A mixed-integer solver. It keeps nothing between calls."""

    def solve(self, program: Program, limits: Limits, start: Floats | None = None) -> Solution:
        """Solve `program`. `start` is a hint with a value per variable; it may be infeasible.

        Returns
        -------
        Solution
            The best point found within `limits`, if any, and a bound that holds for every point.
        """


@dataclass(frozen=True)
class Priced[Batch: Sized]:
    """The outcome of pricing one set of duals.

    Attributes
    ----------
    columns
        Columns of negative reduced cost; None or empty when none was found.
    bound
        A lower bound on the whole problem, over all columns, that these duals prove. From a
        `Subproblem`, a lower bound on the reduced cost of its columns.
    found, seconds
        Columns found and time spent, by pricer.
    reason
        If there is no column and no proof that none exists, why.
    """

    columns: Batch | None
    bound: float = -math.inf
    found: Mapping[str, int] = field(default_factory=dict)
    seconds: Mapping[str, float] = field(default_factory=dict)
    reason: str = ""


class ColumnSource[Batch: Sized, Duals](Protocol):
    """The problem-specific half of column generation."""

    def price(self, duals: Duals, limits: Limits) -> Priced[Batch]:
        """Find columns whose reduced cost under `duals` is negative.

        If an added `Row` has a nonzero dual, the call also has the keyword `row_duals`, which maps
        each such row to its dual. The engine adds those rows' right-hand sides to the bound.

        Returns
        -------
        Priced
            The columns found within `limits`, if any, and the lower bound that the duals prove.
        """


class SmoothableSource[Batch: Sized, Duals](ColumnSource[Batch, Duals], Protocol):
    """A source whose duals can be scaled and added, as arrays can."""

    def improves(self, columns: Batch, duals: Duals) -> bool:
        """Check whether one of `columns` has a negative reduced cost under `duals`."""
