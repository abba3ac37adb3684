"""Call the user's sources at one node, verify their columns, and derive the node's bound."""

import inspect
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from time import perf_counter
from typing import Any

import numpy as np

from rulegen.common.bitsets import Floats
from rulegen.engine.limits import Limits
from rulegen.engine.node_master import ColumnBatch, NodeMaster
from rulegen.engine.program import Columns
from rulegen.engine.roles import Priced
from rulegen.engine.rows import Row
from rulegen.engine.subproblem import Sources, describe_sources, list_sources
from rulegen.errors import BackendError

SOURCE_STAGE = "source"
# In the unit of cost: what makes a column improving, and the error of an LP solver's duals.
_MIN_IMPROVEMENT, _DUAL_TOLERANCE = 1e-9, 1e-6
_BOUND_TOLERANCE = 1e-5  # relative
_ANY_KEYWORD = "**"


@lru_cache
def _list_parameters(function: Callable[..., Any]) -> frozenset[str]:
    parameters = inspect.signature(function).parameters.values()
    return frozenset(_ANY_KEYWORD if p.kind is p.VAR_KEYWORD else p.name for p in parameters)


class NodePricer:
    """The `ColumnSource` of a `NodeMaster`, made of one plain source or of subproblems.

    Attributes
    ----------
    name
        The sources, for error messages.
    """

    def __init__(self, master: NodeMaster, sources: Sources, seconds: Counter[str]) -> None:
        self._master, self._seconds = master, seconds
        self._is_decomposed = isinstance(sources, Sequence)
        self._sources = list_sources(sources)
        convexity_count = len(self._sources) if self._is_decomposed else 0
        self._user_row_count = master.base_row_count - convexity_count
        self.name = describe_sources(sources)

    def price(self, duals: Floats, limits: Limits) -> Priced[ColumnBatch]:
        """Price `duals`. Return the new columns if one of them improves the master."""
        master = self._master
        added_duals = duals[master.base_row_count :].tolist()
        row_duals = {row: dual for row, dual in zip(master.rows, added_duals, strict=True) if dual}
        results = [
            self._call_source(index, duals, row_duals, limits)
            for index in range(len(self._sources))
        ]
        columns = self._join_columns(results)
        lp_columns = None if columns is None else master.extend_columns(columns)
        if self._is_decomposed:
            bound = self._compute_lagrangian_bound(duals, results, lp_columns)
        else:
            bound = self._adjust_bound(duals, results[0].bound, lp_columns)
        found: Counter[str] = Counter()
        seconds: Counter[str] = Counter()
        for result in results:
            found.update(result.found)
            seconds.update(result.seconds)
        reason = next((result.reason for result in results if result.reason), "")
        if columns is None or lp_columns is None:
            return Priced(None, bound, found, seconds, reason)
        is_improving = self._find_improving(lp_columns, master.duals)
        indices = master.pool.add(columns) if is_improving.any() else []
        new = {index: j for j, index in enumerate(indices) if index not in master.members}
        if not is_improving[list(new.values())].any():
            reason = (
                f"{self.name} returned only columns that the master already has, "
                "or whose reduced cost is not negative"
            )
            return Priced(None, bound, found, seconds, reason)
        if len(new) < len(lp_columns):
            lp_columns = lp_columns.take(list(new.values()))
        found = found or Counter({type(self._sources[0]).__name__: len(new)})
        return Priced(ColumnBatch(np.array(list(new)), lp_columns), bound, found, seconds)

    def improves(self, columns: ColumnBatch, duals: Floats) -> bool:
        """Return True, since `price` has compared `columns` with the master's `duals`."""
        return True

    def _find_improving(self, columns: Columns, duals: Floats) -> Any:
        reduced_costs = columns.reduced_costs(duals)
        threshold = _MIN_IMPROVEMENT * self._master.cost_unit
        return (reduced_costs < -threshold) | ((reduced_costs > threshold) & (columns.lower < 0))

    def _call_source(
        self, index: int, duals: Floats, row_duals: Mapping[Row, float], limits: Limits
    ) -> Priced[Columns]:
        price = self._sources[index].price
        parameters = _list_parameters(getattr(price, "__func__", price))
        options: dict[str, Any] = {"row_duals": row_duals} if row_duals else {}
        if row_duals and not parameters & {"row_duals", _ANY_KEYWORD}:
            raise BackendError(
                f"{self.name} must accept the keyword row_duals, since the master has added rows"
            )
        if self._is_decomposed and "convexity_dual" in parameters:
            options["convexity_dual"] = float(duals[self._user_row_count + index])
        user_duals, started = duals[: self._user_row_count].copy(), perf_counter()
        result: Priced[Columns] = price(user_duals, limits, **options)
        self._seconds.update({SOURCE_STAGE: perf_counter() - started})
        if math.isnan(result.bound):
            raise BackendError(f"{self.name} returned the bound nan")
        return result

    def _join_columns(self, results: Sequence[Priced[Columns]]) -> Columns | None:
        """Verify the sources' columns, and give them their convexity coefficients."""
        parts = [result.columns for result in results if result.columns]
        if not parts:
            return None
        columns = parts[0] if len(parts) == 1 else Columns.join(parts)
        if not math.isfinite(total := columns.costs.sum() + columns.values.sum()):
            raise BackendError(
                f"{self.name} returned a cost or coefficient that is not finite: {total}"
            )
        row_count = self._user_row_count
        if len(columns.rows) and not 0 <= columns.rows.min() <= columns.rows.max() < row_count:
            raise BackendError(
                f"{self.name} returned a coefficient in row {columns.rows.max()}, but the program "
                f"has {row_count} rows"
            )
        if columns.lower.max() > 0 or columns.upper.min() < 0:
            raise BackendError(f"{self.name} returned a column whose bounds exclude the value 0")
        if not self._is_decomposed:
            return columns
        counts = [len(result.columns or ()) for result in results]
        return columns.append_rows(np.eye(len(results)).repeat(counts, axis=1), row_count)

    def _compute_lagrangian_bound(
        self, duals: Floats, results: Sequence[Priced[Columns]], columns: Columns | None
    ) -> float:
        """Relax all rows but the convexity rows, and add up the subproblems' minima."""
        master, convexity = self._master, slice(self._user_row_count, self._master.base_row_count)
        minima = np.array([result.bound for result in results])
        if minima.min(initial=0) == -math.inf:  # a heuristic's result
            return -math.inf
        duals = duals.copy()
        duals[convexity] = 0
        if columns is not None:
            claimed = minima.repeat([len(result.columns or ()) for result in results])
            self._check_minima(claimed, columns, duals)
        # A subproblem's column is part of its minimum, apart from a forced lower bound.
        explicit, row_count = master.explicit_columns[1], len(duals)
        row_value = self._compute_row_value(duals, slice(None))
        min_counts, max_counts = master.row_lower[convexity], master.row_upper[convexity]
        if not len(explicit):
            return float(row_value + self._compute_terms(minima, min_counts, max_counts).sum())
        is_generated = explicit.has_entries(convexity)
        forced = np.where(is_generated, explicit.lower, 0.0)
        explicit = replace(explicit, upper=np.where(is_generated, forced, explicit.upper))
        forced_counts = explicit.activity(forced, row_count)[convexity]
        min_counts = (min_counts - forced_counts).clip(min=0)
        max_counts = (max_counts - forced_counts).clip(min=0)
        return float(
            row_value
            + self._compute_terms(
                explicit.reduced_costs(duals), explicit.lower, explicit.upper
            ).sum()
            + self._compute_terms(minima, min_counts, max_counts).sum()
        )

    def _check_minima(self, minima: Floats, columns: Columns, duals: Floats) -> None:
        reduced_costs = columns.reduced_costs(duals)
        scale = max(self._master.cost_unit, float(np.abs(reduced_costs).max()))
        if (excess := minima - reduced_costs).max() > _BOUND_TOLERANCE * scale:
            index = excess.argmax()
            raise BackendError(
                f"{self.name} returned the bound {minima[index]:g}, which exceeds the reduced cost "
                f"{reduced_costs[index]:g} of its own column"
            )

    def _adjust_bound(self, duals: Floats, bound: float, columns: Columns | None) -> float:
        """Correct a plain source's `bound` for the added rows and the branching bounds."""
        master = self._master
        added_value = self._compute_row_value(duals, slice(master.base_row_count, None))
        if not master.variable_bounds:
            return bound + added_value
        indices, explicit = master.explicit_columns
        reduced_costs = explicit.reduced_costs(duals)
        terms = self._compute_terms(reduced_costs, explicit.lower, explicit.upper)
        is_branched = np.isin(indices, list(master.variable_bounds))
        row_value = self._compute_row_value(duals, slice(master.base_row_count))
        root = master.pool.program.columns
        root_terms = self._compute_terms(reduced_costs, root.lower[indices], root.upper[indices])
        # If the bound deducts nothing for unseen columns, none has a negative reduced cost.
        dual_value = row_value + root_terms[np.isfinite(root_terms)].sum()
        tolerance = _DUAL_TOLERANCE * max(master.cost_unit, abs(dual_value))
        is_exhausted = columns is None or not self._find_improving(columns, duals).any()
        if is_exhausted and bound >= dual_value - tolerance:
            return float(row_value + added_value + terms.sum())
        return float(bound + added_value + terms[is_branched].clip(max=0).sum())

    def _compute_row_value(self, duals: Floats, rows: slice) -> float:
        """Return the sum of `duals` times their active bounds, over `rows`."""
        master, duals = self._master, duals[rows]
        if not len(duals):
            return 0.0
        bounds = np.where(duals > 0, master.row_lower[rows], master.row_upper[rows])
        return float(duals @ np.where(duals == 0, 0.0, bounds))

    def _compute_terms(self, reduced_costs: Floats, lower: Floats, upper: Floats) -> Floats:
        """Return the minimum of each reduced cost times a value between `lower` and `upper`."""
        values = np.where(reduced_costs > 0, lower, upper)
        is_noise = np.abs(reduced_costs) <= _DUAL_TOLERANCE * self._master.cost_unit
        is_zero = (values == 0) | (is_noise & np.isinf(values))
        return np.where(is_zero, 0.0, reduced_costs) * np.where(is_zero, 0.0, values)
