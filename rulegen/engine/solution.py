"""The result of a master or a finalizer."""

import math
from dataclasses import dataclass
from enum import StrEnum

from rulegen.common.bitsets import Floats


class Status(StrEnum):
    """Why a solver stopped. Whether it has a feasible point is separate: see `Solution.values`."""

    OPTIMAL = "optimal"
    INFEASIBLE = "infeasible"
    LIMIT = "limit"


@dataclass(frozen=True, eq=False)
class Solution:
    """The result of solving a `Program`.

    Attributes
    ----------
    status
        A heuristic that ends without a proof reports `Status.LIMIT`.
    objective, values
        The best feasible point; infinity and None when there is none.
    duals
        One per row, from a master that reached the optimum. The reduced cost of a column is
        ``cost - coefficients @ duals``, so a binding ``>=`` row has a dual of at least zero.
    bound
        No feasible point is cheaper than this.
    others
        Further feasible points that the solver found.
    build_seconds
        The part of the call spent building the solver's model, for benchmarks.
    reason
        At a limit, which one it was, in the solver's words.
    work
        The work that the call spent, in the unit of `Limits.work`.
    """

    status: Status
    objective: float = math.inf
    values: Floats | None = None
    duals: Floats | None = None
    bound: float = -math.inf
    others: tuple[Floats, ...] = ()
    build_seconds: float = 0.0
    reason: str = ""
    work: float = 0.0
