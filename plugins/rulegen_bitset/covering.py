"""Detect the covering structure of a program, and pack its columns into bitsets."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rulegen.plugin import BackendError, Bits, Flags, Floats, Indices, Program, kernel


@dataclass(frozen=True, eq=False)
class Covering:
    """A program of covering rows, which may stay uncovered at a cost, and capacity constraints.

    Attributes
    ----------
    is_covering
        A mask of the covering rows. The other rows are capacity constraints.
    slack_variables, set_variables
        The variable that pays for each uncovered row, and the remaining variables.
    sets, usage
        For each of `set_variables`, the rows that it covers and its capacity coefficients.
    """

    is_covering: Flags
    slack_variables: Indices
    set_variables: Indices
    sets: Bits
    usage: Floats

    @classmethod
    def from_program(cls, program: Program) -> Covering:
        """Extract the structure of `program`, or raise `BackendError` if it has another."""
        columns = program.columns
        is_covering = (program.row_lower == 1) & (program.row_upper == np.inf)
        is_capacity = (program.row_lower == -np.inf) & np.isfinite(program.row_upper)
        _check_requirement(
            (is_covering | is_capacity).all() and (program.row_upper >= 0).all(),
            "every row to be '>= 1' or '<= b' with finite b >= 0",
        )
        _check_requirement(
            (columns.lower == 0).all() and (columns.upper >= 1).all(),
            "variables with lower bound 0 and upper bound >= 1",
        )
        _check_requirement((columns.costs >= 0).all(), "nonnegative costs")
        group_indices = np.where(is_covering, is_covering.cumsum(), is_capacity.cumsum()) - 1
        sets = np.zeros((len(columns), max(1, -(-int(is_covering.sum()) // 64))), np.uint64)
        usage = np.zeros((len(columns), int(is_capacity.sum())))
        _check_requirement(
            _fill_sets(
                columns.starts,
                columns.rows,
                columns.values,
                is_covering,
                group_indices,
                sets,
                usage,
            ),
            "nonnegative coefficients, equal to 1 in covering rows",
        )

        # A row's slack is the cheapest of the variables that cover only that row.
        singletons = np.flatnonzero(np.diff(columns.starts) == 1)
        singletons = singletons[is_covering[columns.rows[columns.starts[singletons]]]]
        singletons = singletons[columns.costs[singletons].argsort(kind="stable")]
        rows, first_indices = np.unique(columns.rows[columns.starts[singletons]], return_index=True)
        _check_requirement(
            len(rows) == is_covering.sum(), "a slack variable for every covering row"
        )
        set_variables = np.delete(np.arange(len(columns)), singletons)
        _check_requirement(
            columns.integer[set_variables].all(), "all non-slack variables to be integer"
        )
        return cls(
            is_covering,
            singletons[first_indices],
            set_variables,
            sets[set_variables],
            usage[set_variables],
        )


def _check_requirement(is_met: bool | np.bool_, requirement: str) -> None:
    if not is_met:
        raise BackendError(f"finalizer 'bitset' requires {requirement}; use 'highs'")


@kernel
def _fill_sets(
    starts: NDArray[np.int32],
    rows: NDArray[np.int32],
    values: Floats,
    is_covering: Flags,
    group_indices: Indices,
    sets: Bits,
    usage: Floats,
) -> bool:
    """Fill `sets` and `usage`. Return False if a coefficient is invalid in a covering program."""
    for column in range(len(sets)):
        for entry in range(starts[column], starts[column + 1]):
            row, value = rows[entry], values[entry]
            if value < 0 or (is_covering[row] and value != 1):
                return False
            if is_covering[row]:
                sets[column, group_indices[row] >> 6] |= np.uint64(1) << np.uint64(
                    group_indices[row] & 63
                )
            else:
                usage[column, group_indices[row]] = value
    return True
