"""The solver-neutral description of a linear or mixed-integer program."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from scipy import sparse

from rulegen.common.bitsets import Flags, Floats, Indices
from rulegen.errors import InputError

FEASIBILITY_TOLERANCE = 1e-5
_MIN_SELECTIVE_NONZEROS = 20_000  # below this, selecting columns costs more than it saves
_RELATIVE_ERROR = 1e-12


@dataclass(frozen=True, eq=False)
class Columns:
    """Variables with their costs, bounds and coefficients, in compressed sparse column form.

    Variable j has the coefficients ``values[starts[j]:starts[j + 1]]`` in the matching `rows`.
    `payloads`, if there are any, say what each variable stands for. Solvers ignore them.
    """

    costs: Floats
    starts: NDArray[np.int32]
    rows: NDArray[np.int32]
    values: Floats
    lower: Floats
    upper: Floats
    integer: Flags
    payloads: tuple[Any, ...] = ()

    @classmethod
    def of(
        cls,
        costs: ArrayLike,
        matrix: Any,
        lower: ArrayLike = 0.0,
        upper: ArrayLike = np.inf,
        integer: ArrayLike = False,
        payloads: Sequence[Any] = (),
    ) -> Self:
        """Build columns from a dense or sparse rows-by-variables matrix.

        Parameters
        ----------
        costs, lower, upper, integer
            Each is one value for all variables, or one for each.
        matrix
            The coefficients. Its width is the number of variables.
        payloads
            What each variable stands for: one for each, or none at all.
        """
        starts, rows, values = _compress_columns(matrix)
        column_count = len(starts) - 1
        if len(payloads) not in (0, column_count):
            raise InputError(f"payloads must have 0 or {column_count} items, got {len(payloads)}")
        return cls(
            costs=np.full(column_count, costs, np.float64),
            starts=starts.astype(np.int32),
            rows=rows.astype(np.int32),
            values=values,
            lower=np.full(column_count, lower, np.float64),
            upper=np.full(column_count, upper, np.float64),
            integer=np.full(column_count, integer, np.bool_),
            payloads=tuple(payloads),
        )

    @classmethod
    def slacks(cls, costs: ArrayLike) -> Self:
        """Build one slack variable for each row, with the given `costs`."""
        column_count = len(np.asarray(costs))
        return cls(
            costs=np.array(costs, np.float64),
            starts=np.arange(column_count + 1, dtype=np.int32),
            rows=np.arange(column_count, dtype=np.int32),
            values=np.ones(column_count),
            lower=np.zeros(column_count),
            upper=np.full(column_count, np.inf),
            integer=np.zeros(column_count, np.bool_),
        )

    @classmethod
    def join(cls, parts: Sequence[Columns]) -> Self:
        """Concatenate the variables of `parts`."""
        sizes = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        names = ("costs", "rows", "values", "lower", "upper", "integer")
        joined = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        has_payloads = any(part.payloads for part in parts)
        payloads = tuple(chain(*(part.listed_payloads for part in parts))) if has_payloads else ()
        return cls(starts=np.cumsum(sizes, dtype=np.int32), payloads=payloads, **joined)

    @property
    def listed_payloads(self) -> tuple[Any, ...]:
        """The payload of each variable, or None where it has none."""
        return self.payloads or (None,) * len(self)

    def take(self, positions: ArrayLike) -> Columns:
        """Select the variables at the indices `positions`, in that order."""
        indices = np.asarray(positions, np.int64)
        sizes = np.diff(self.starts)[indices]
        starts = np.append(0, sizes.cumsum()).astype(np.int32)
        entries = np.arange(starts[-1]) + (self.starts[indices] - starts[:-1]).repeat(sizes)
        return Columns(
            costs=self.costs[indices],
            starts=starts,
            rows=self.rows[entries],
            values=self.values[entries],
            lower=self.lower[indices],
            upper=self.upper[indices],
            integer=self.integer[indices],
            payloads=tuple(self.payloads[j] for j in indices.tolist()) if self.payloads else (),
        )

    def append_rows(self, matrix: Floats, first_row: int) -> Columns:
        """Return these variables with the dense `matrix` as their rows from `first_row` on."""
        new_columns, new_rows = matrix.T.nonzero()
        starts = self.starts + new_columns.searchsorted(np.arange(len(self) + 1))
        is_new = np.zeros(starts[-1], np.bool_)
        is_new[self.starts[new_columns + 1] + np.arange(len(new_columns))] = True
        rows, values = np.empty(len(is_new), np.int32), np.empty(len(is_new))
        rows[is_new], values[is_new] = first_row + new_rows, matrix[new_rows, new_columns]
        rows[~is_new], values[~is_new] = self.rows, self.values
        return replace(self, starts=starts.astype(np.int32), rows=rows, values=values)

    def has_entries(self, rows: slice) -> Flags:
        """Check for each variable whether it has a coefficient in the range `rows`."""
        is_inside = (rows.start <= self.rows) & (self.rows < rows.stop)
        return np.diff(np.append(0, is_inside.cumsum())[self.starts]) > 0

    def reduced_costs(self, duals: Floats) -> Floats:
        """Compute each variable's cost minus its coefficients times the rows' `duals`."""
        entry_columns = np.arange(len(self)).repeat(np.diff(self.starts))
        return self.costs - np.bincount(entry_columns, self.values * duals[self.rows], len(self))

    def activity(self, values: Floats, n_rows: int) -> Floats:
        """Compute the activity of each of `n_rows` rows at the point `values`."""
        columns = self
        if len(self.values) > _MIN_SELECTIVE_NONZEROS:  # a solution uses few of many columns
            used = np.flatnonzero(values)
            columns, values = self.take(used), values[used]
        terms = columns.values * values.repeat(np.diff(columns.starts))
        return np.bincount(columns.rows, terms, n_rows).astype(np.float64)

    def __len__(self) -> int:
        return len(self.costs)

    def matrix(self, n_rows: int) -> sparse.csc_array:
        """Return the coefficients as a SciPy matrix of `n_rows` rows by variables."""
        return sparse.csc_array((self.values, self.rows, self.starts), shape=(n_rows, len(self)))


@dataclass(frozen=True, eq=False)
class Program:
    """Minimise ``costs @ x`` subject to ``row_lower <= matrix @ x <= row_upper``.

    An absent bound is infinite. A master ignores `Columns.integer`; a finalizer honours it.

    Attributes
    ----------
    prices
        A hint that solvers may ignore: a dual for each row, from a relaxation of a similar program.
    """

    columns: Columns
    row_lower: Floats
    row_upper: Floats
    prices: Floats | None = None

    @classmethod
    def of_rows(cls, lower: ArrayLike, upper: ArrayLike) -> Self:
        """Create a program with the row bounds `lower` and `upper`, and no columns.

        One of `lower` and `upper` may be a single value for all rows.
        """
        row_lower, row_upper = (
            np.array(bounds, np.float64) for bounds in np.broadcast_arrays(lower, upper)
        )
        return cls(Columns.of([], np.empty((len(row_lower), 0))), row_lower, row_upper)

    @property
    def n_rows(self) -> int:
        """The number of constraints, not counting bounds on variables."""
        return len(self.row_lower)

    @property
    def matrix(self) -> sparse.csc_array:
        """The coefficients as a SciPy matrix of rows by variables."""
        return self.columns.matrix(self.n_rows)

    def rows(self) -> Iterator[tuple[float, list[int], list[float], float]]:
        """Yield each row's lower bound, variables, coefficients and upper bound."""
        matrix = self.matrix.tocsr()
        spans = pairwise(matrix.indptr.tolist())
        bounds = zip(self.row_lower.tolist(), self.row_upper.tolist(), strict=True)
        for (first, end), (lower, upper) in zip(spans, bounds, strict=True):
            yield lower, matrix.indices[first:end].tolist(), matrix.data[first:end].tolist(), upper

    def extended(self, *more: Columns) -> Program:
        """Return the same rows with the variables of `more` appended."""
        return Program(Columns.join([self.columns, *more]), self.row_lower, self.row_upper)

    def take_rows(self, indices: Indices) -> Program:
        """Return the program with only the rows at the ascending `indices`."""
        columns, new_rows = self.columns, np.full(self.n_rows, -1, np.int32)
        new_rows[indices] = np.arange(len(indices))
        rows = new_rows[columns.rows]
        keep_mask = rows >= 0
        starts = np.append(0, keep_mask.cumsum())[columns.starts].astype(np.int32)
        values = columns.values[keep_mask]
        columns = replace(columns, starts=starts, rows=rows[keep_mask], values=values)
        return Program(columns, self.row_lower[indices], self.row_upper[indices])

    def cost_of(self, values: Floats) -> float:
        """Compute the objective at the point `values`."""
        return float(self.columns.costs @ values)

    def is_feasible(self, values: Floats, tolerance: float = FEASIBILITY_TOLERANCE) -> bool:
        """Check that `values` satisfies every row, bound and integrality within `tolerance`."""
        columns = self.columns
        if np.shape(values) != columns.costs.shape:
            return False
        activity = columns.activity(values, self.n_rows)
        # A sum of large terms carries their rounding errors.
        slack = _RELATIVE_ERROR * np.abs(activity)
        violations = (
            self.row_lower - activity - slack,
            activity - self.row_upper - slack,
            columns.lower - values,
            values - columns.upper,
            np.abs(values - np.round(values))[columns.integer],
        )
        return all(bool(np.all(violation <= tolerance)) for violation in violations)


def _compress_columns(matrix: Any) -> tuple[NDArray[Any], NDArray[Any], Floats]:
    """Return the starts, rows and values of the columns of `matrix`."""
    if hasattr(matrix, "tocsc"):
        compressed = matrix.tocsc(copy=True).astype(np.float64)
        compressed.sum_duplicates()
        return compressed.indptr, compressed.indices, compressed.data
    by_column = np.asarray(matrix, np.float64).T
    if by_column.ndim != 2:
        raise InputError(f"matrix must have 2 dimensions (rows by variables), got {by_column.ndim}")
    columns, rows = by_column.nonzero()
    return columns.searchsorted(np.arange(len(by_column) + 1)), rows, by_column[columns, rows]
