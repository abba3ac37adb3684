"""Rows that are added during a solve: cuts, and branching decisions."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from rulegen.common.bitsets import Floats
from rulegen.errors import BackendError


@dataclass(frozen=True, eq=False)
class Row:
    """A constraint whose coefficients are a function of the columns' payloads.

    A column without a payload has the coefficient 0. A source receives the row's dual in the
    mapping `row_duals`, and must subtract dual times coefficient from a column's reduced cost.

    Attributes
    ----------
    coefficients
        ``coefficients(keys, payloads)`` returns a matrix of keys by payloads. It is called once for
        all rows that share it.
    key
        What identifies this row to `coefficients` and to the sources, such as a set of customers.
    lower, upper
        The bounds of the row's activity.
    """

    coefficients: Callable[[Sequence[Any], Sequence[Any]], ArrayLike]
    key: Any
    lower: float = -math.inf
    upper: float = math.inf


class Separator(Protocol):
    """A source of cuts."""

    def separate(self, payloads: Sequence[Any], values: Floats) -> Sequence[Row]:
        """Find rows that every integer solution satisfies, and this fractional one violates.

        Parameters
        ----------
        payloads, values
            Those of the columns that the solution uses.
        """


def compute_coefficients(rows: Sequence[Row], payloads: Sequence[Any]) -> Floats:
    """Return the matrix of `rows` by the columns that have `payloads`."""
    matrix = np.zeros((len(rows), len(payloads)))
    column_indices = [index for index, payload in enumerate(payloads) if payload is not None]
    if not column_indices:
        return matrix
    present = [payloads[index] for index in column_indices]
    row_groups = defaultdict(list)
    for index, row in enumerate(rows):
        row_groups[row.coefficients].append(index)
    for function, row_indices in row_groups.items():
        block = np.asarray(function([rows[i].key for i in row_indices], present), np.float64)
        expected_shape = (len(row_indices), len(present))
        if block.shape != expected_shape or not np.isfinite(block).all():
            raise BackendError(
                f"Row.coefficients must return finite values of shape {expected_shape}, "
                f"got shape {block.shape}"
            )
        matrix[np.ix_(row_indices, column_indices)] = block
    return matrix


def compute_slacks(rows: Sequence[Row], payloads: Sequence[Any], values: Floats) -> Floats:
    """Return each row's distance from its nearer bound at a solution; negative if violated."""
    activities = compute_coefficients(rows, payloads) @ values
    lower, upper = get_row_bounds(rows)
    return np.minimum(activities - lower, upper - activities)


def get_row_bounds(rows: Sequence[Row]) -> tuple[Floats, Floats]:
    """Return the lower and the upper bounds of `rows`."""
    return np.array([row.lower for row in rows], float), np.array(
        [row.upper for row in rows], float
    )
