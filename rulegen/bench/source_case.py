"""The recorded duals of a column source, and the verification of a source's result."""

import copy
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rulegen.bench.cases import Measurement, Origin, Stopwatch
from rulegen.common.bitsets import Floats
from rulegen.engine.limits import Limits
from rulegen.engine.program import Columns
from rulegen.errors import BackendError
from rulegen.pricing.verify import is_bound_violated


@dataclass(frozen=True)
class SourceBackend:
    """The sources under test, by subproblem index, and the user's check of their columns."""

    sources: tuple[Any, ...]
    is_feasible: Callable[[Columns], bool] | None = None

    @property
    def threads(self) -> int:
        """The largest `threads` attribute of the sources, which selects CPU time or wall time."""
        return max(getattr(source, "threads", 1) for source in self.sources)


@dataclass(frozen=True, eq=False)
class SourceCase:
    """One call to a column source.

    Attributes
    ----------
    duals
        One for each row of the user's program.
    subproblem_index, convexity_dual
        The subproblem and the dual of its convexity row. The dual is None for a plain source.
    cutoff
        The reduced cost below which a column improves the master.
    known
        The minimum of `cutoff` and the reduced costs of the recorded source's columns.
    max_bound
        A value that no valid bound exceeds, where `known` does not imply it: the recorded objective
        for a plain source, or else a recorded reduced cost that is not below `cutoff`.
    """

    duals: Floats
    subproblem_index: int = 0
    convexity_dual: float | None = None
    cutoff: float = 0.0
    known: float = math.inf
    max_bound: float = math.inf
    origin: Origin = field(default_factory=Origin)

    @property
    def instance(self) -> Floats:
        """The duals."""
        return self.duals

    @property
    def size(self) -> int:
        """The count of nonzero duals."""
        return int(np.count_nonzero(self.duals))

    def run_backend(self, backend: SourceBackend, limits: Limits) -> Measurement:
        """Time one source of `backend`. The value is its least reduced cost, up to `cutoff`."""
        # Copies keep a source's cache or in-place update from affecting a repeated call.
        source, duals = copy.deepcopy(backend.sources[self.subproblem_index]), self.duals.copy()
        options = build_price_options(source, self.convexity_dual)
        with Stopwatch() as stopwatch:
            result = source.price(duals, limits, **options)
        reduced_cost, bound = compute_min_reduced_cost(result.columns, self.duals), result.bound
        if result.columns and backend.is_feasible and not backend.is_feasible(result.columns):
            raise BackendError("source returned columns that is_feasible rejects")
        if math.isnan(bound):
            raise BackendError("source returned the bound nan")
        if is_bound_violated(bound, self.max_bound):
            raise BackendError(
                f"source returned the bound {bound:g}, which exceeds the value "
                f"{self.max_bound:g} that the recorded run attained"
            )
        if self.convexity_dual is None:
            bound = -math.inf  # a plain source bounds the objective, not the reduced cost
        elif is_bound_violated(bound, reduced_cost):
            raise BackendError(
                f"source returned the bound {bound:g}, which exceeds the reduced cost "
                f"{reduced_cost:g} of its own column"
            )
        return Measurement(
            value=min(reduced_cost, self.cutoff),
            bound=float(min(bound, self.cutoff)),
            seconds=stopwatch.seconds,
            cpu_seconds=stopwatch.cpu_seconds,
        )


def build_price_options(source: Any, convexity_dual: float | None) -> dict[str, Any]:
    """Return the keyword `convexity_dual` if it is not None and `source.price` declares it."""
    if convexity_dual is None or "convexity_dual" not in inspect.signature(source.price).parameters:
        return {}
    return {"convexity_dual": convexity_dual}


def compute_min_reduced_cost(columns: Columns | None, duals: Floats) -> float:
    """Return the least reduced cost of `columns`. Raise `BackendError` if they are malformed."""
    if not columns:
        return math.inf
    if len(invalid_rows := columns.rows[(columns.rows < 0) | (columns.rows >= len(duals))]):
        raise BackendError(
            f"source returned a coefficient in row {invalid_rows[0]}, but the program has "
            f"{len(duals)} rows"
        )
    if not math.isfinite(total := columns.costs.sum() + columns.values.sum()):
        raise BackendError(f"source returned a cost or coefficient that is not finite: {total}")
    if columns.lower.max() > 0 or columns.upper.min() < 0:
        raise BackendError("source returned a column whose bounds exclude the value 0")
    return float(columns.reduced_costs(duals).min())
