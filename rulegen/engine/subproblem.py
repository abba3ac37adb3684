"""Subproblems of a Dantzig-Wolfe decomposition, and their convexity rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rulegen.common.bitsets import Floats
from rulegen.engine.program import Columns, Program
from rulegen.engine.roles import ColumnSource
from rulegen.errors import InputError


@dataclass(frozen=True)
class Subproblem:
    """A column source, of whose columns a solution uses a bounded number.

    The engine adds the convexity row, and derives the Lagrangian bound.

    Attributes
    ----------
    source
        Its ``price(duals, limits)`` sees only the program's own rows. It returns its columns of
        least reduced cost, and as `Priced.bound` a lower bound on the reduced cost of all its
        columns. If `min_multiplicity` is 0, it may omit columns whose reduced cost is not negative.
        If ``price`` has the parameter `convexity_dual`, it receives that row's dual: a column
        improves the master if its reduced cost is below it, which a heuristic needs to know.
    min_multiplicity, max_multiplicity
        The range of the sum of its columns' values: 1 and 1 for a machine that takes exactly one
        schedule, or 0 and 25 for a fleet of identical vehicles.
    """

    source: ColumnSource[Columns, Floats]
    min_multiplicity: float = 0
    max_multiplicity: float = math.inf

    def __post_init__(self) -> None:
        minimum, maximum = self.min_multiplicity, self.max_multiplicity
        if not 0 <= minimum <= maximum or minimum == math.inf:
            raise InputError(
                "multiplicities must satisfy 0 <= min_multiplicity <= max_multiplicity, "
                f"got {minimum} and {maximum}"
            )


type Sources = ColumnSource[Columns, Floats] | Sequence[Subproblem]


def list_sources(sources: Sources) -> list[ColumnSource[Columns, Floats]]:
    """Return the plain source, or the source of each subproblem."""
    return [part.source for part in sources] if isinstance(sources, Sequence) else [sources]


def describe_sources(sources: Sources) -> str:
    """Name the classes of `sources`, for error messages."""
    class_names = dict.fromkeys(type(source).__name__ for source in list_sources(sources))
    return f"column source {', '.join(class_names)}"


def add_convexity_rows(program: Program, subproblems: Sequence[Subproblem]) -> Program:
    """Append a row for each subproblem. Initial columns with a payload belong to the only one."""
    has_payload = [payload is not None for payload in program.columns.listed_payloads]
    if any(has_payload) and len(subproblems) > 1:
        raise InputError(
            f"with {len(subproblems)} subproblems, the initial columns cannot have payloads, since "
            "it is unknown to which subproblem they belong; let the sources generate them"
        )
    matrix = np.tile(np.array(has_payload, np.float64), (len(subproblems), 1))
    return Program(
        program.columns.append_rows(matrix, program.n_rows),
        np.append(program.row_lower, [subproblem.min_multiplicity for subproblem in subproblems]),
        np.append(program.row_upper, [subproblem.max_multiplicity for subproblem in subproblems]),
    )
