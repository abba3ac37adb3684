"""The `local` finalizer: tabu search, with slack variables converted to row penalties."""

from dataclasses import dataclass

import numpy as np

from rulegen.plugin import (
    BackendError,
    Columns,
    Floats,
    Indices,
    Limits,
    Program,
    Solution,
    Status,
    check_count,
    run_kernel,
)
from rulegen_local.kernels import CompressedMatrix, Model, run_tabu_search

_MAX_INLINE_WORK = 50_000_000


@dataclass(frozen=True)
class LocalFinalizer:
    """A heuristic for integer programs that proves no bound.

    Attributes
    ----------
    patience
        The maximum number of consecutive moves without an improvement.
    max_work
        The maximum number of coefficients to visit.
    seed
        The random seed.
    """

    patience: int = 500
    max_work: int = 20_000_000
    seed: int = 0

    def __post_init__(self) -> None:
        check_count("patience", self.patience)
        check_count("max_work", self.max_work)
        check_count("seed", self.seed, minimum=0)

    def solve(self, program: Program, limits: Limits, start: Floats | None = None) -> Solution:
        """Search for a feasible solution of `program` from `start`, within `limits`."""
        columns = program.columns
        slacks, soft_rows = _find_slacks(program)
        search_variables = np.delete(np.arange(len(columns)), slacks)
        if not columns.integer[search_variables].all():
            raise BackendError(
                "finalizer 'local' requires integer variables apart from slacks, "
                f"got {np.sum(~columns.integer[search_variables])} continuous; use 'highs'"
            )
        penalties = np.full(program.n_rows, np.nan)
        penalties[soft_rows] = columns.costs[slacks]
        search_columns = columns.take(search_variables)
        lower, upper = (
            np.ceil(columns.lower[search_variables]),
            np.floor(columns.upper[search_variables]),
        )
        model = Model(
            columns.costs[search_variables],
            lower,
            upper,
            *_build_compressed_matrices(search_columns, program.n_rows),
            program.row_lower.astype(np.float64),
            program.row_upper.astype(np.float64),
            penalties,
        )
        initial_values = (
            np.zeros(len(search_variables)) if start is None else start[search_variables].round()
        ).clip(lower, upper)
        values = np.zeros(len(columns))
        values[search_variables] = run_kernel(
            lambda stop: run_tabu_search(
                model, initial_values, self.patience, self.max_work, self.seed, stop
            ),
            limits,
            brief=self.max_work <= _MAX_INLINE_WORK,
        )
        values[slacks] = (
            program.row_lower - search_columns.activity(values[search_variables], program.n_rows)
        )[soft_rows].clip(min=0)
        if not program.is_feasible(values):
            return Solution(Status.LIMIT)
        return Solution(Status.LIMIT, float(columns.costs @ values), values)


def _find_slacks(program: Program) -> tuple[Indices, Indices]:
    """Return the variables that are only the slack of one covering row, and those rows."""
    columns = program.columns
    singletons = np.flatnonzero(np.diff(columns.starts) == 1)
    entries = columns.starts[singletons]
    rows, lower_bounds = columns.rows[entries], program.row_lower[columns.rows[entries]]
    is_covering = np.isfinite(program.row_lower) & (program.row_upper == np.inf)
    is_covering[columns.rows[(columns.values < 0) | (columns.values != columns.values.round())]] = (
        False
    )
    is_slack = (
        is_covering[rows]
        & (lower_bounds == lower_bounds.round())
        & (columns.values[entries] == 1)
        & (columns.costs[singletons] >= 0)
        & (columns.lower[singletons] == 0)
        & (columns.upper[singletons] >= lower_bounds)
        & (columns.lower >= 0).all()
    )
    soft_rows, first_indices = np.unique(rows[is_slack], return_index=True)
    return singletons[is_slack][first_indices], soft_rows


def _build_compressed_matrices(
    columns: Columns, row_count: int
) -> tuple[CompressedMatrix, CompressedMatrix]:
    by_columns = CompressedMatrix(
        columns.starts.astype(np.uint64), columns.rows.astype(np.uint32), columns.values
    )
    # NumPy uses radix sort for short integers, which is much faster.
    order = columns.rows.astype(np.min_scalar_type(row_count)).argsort(kind="stable")
    column_indices = np.arange(len(columns), dtype=np.uint32).repeat(np.diff(columns.starts))
    starts = np.append(0, np.bincount(columns.rows, minlength=row_count).cumsum())
    return by_columns, CompressedMatrix(
        starts.astype(np.uint64), column_indices[order], columns.values[order]
    )
