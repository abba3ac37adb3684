"""Track guarded rows inside kernels.

A node's state is a stack of bitsets: level m holds the guarded rows on which at most m literals are
false. The last level holds the rows that count against the budget. Without a guard the stack has no
levels.
"""

import numpy as np

from rulegen.common.bitsets import Bits
from rulegen.pricing.jit import kernel, popcount
from rulegen.pricing.problem import SearchProblem


def initial_levels(problem: SearchProblem) -> Bits:
    """Return the guard state of the empty conjunction.

    Parameters
    ----------
    problem
        The search problem. The state has `margin` levels, or none without guarded rows.
    """
    if problem.guarded is None:
        return np.empty((0, problem.literals.bits.shape[1]), np.uint64)
    return np.tile(problem.guarded, (problem.margin, 1))


@kernel
def advance(levels: Bits, bits: Bits, literal: int, out: Bits) -> None:
    """Compute the guard state after adding a literal to a conjunction.

    Parameters
    ----------
    levels
        The current guard state.
    bits
        The packed literal matrix.
    literal
        The index of the added literal.
    out
        The output array, which may be `levels` itself.
    """
    for level in range(len(levels) - 1, -1, -1):
        for word in range(levels.shape[1]):
            previous_level = levels[level - 1, word] if level else np.uint64(0)
            out[level, word] = (levels[level, word] & bits[literal, word]) | previous_level


@kernel
def breaches_after(levels: Bits, bits: Bits, literal: int) -> tuple[int, bool]:
    """Count the guarded rows that violate the margin after adding a literal.

    Parameters
    ----------
    levels
        The current guard state.
    bits
        The packed literal matrix.
    literal
        The index of the added literal.

    Returns
    -------
    violation_count
        The number of rows that count against the budget.
    has_changed
        Whether `literal` is false on any row that counted against the budget before.
    """
    last_level = len(levels) - 1
    violation_count = changed = 0
    if last_level == 0:
        for word in range(levels.shape[1]):
            violation_count += popcount(levels[0, word] & bits[literal, word])
            changed |= popcount(levels[0, word] & ~bits[literal, word])
    elif last_level > 0:
        for word in range(levels.shape[1]):
            violation_count += popcount(
                (levels[last_level, word] & bits[literal, word]) | levels[last_level - 1, word]
            )
            changed |= popcount(levels[last_level, word] & ~bits[literal, word])
    return violation_count, changed > 0
