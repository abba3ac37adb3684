"""The mixed-integer formulation of a search problem, shared by all MIP pricers."""

from typing import Literal

import numpy as np
from scipy import sparse

from rulegen.common.bitsets import Flags, Floats, unpack
from rulegen.engine.program import Columns, Program
from rulegen.pricing.problem import SearchProblem

Form = Literal["compact", "paper"]
FORMS = ("compact", "paper")


def build_search_program(problem: SearchProblem, form: Form) -> Program:
    """Build the MIP of `problem`, without its offset.

    The first variables select among `problem.allowed`. Then one variable per row indicates that the
    row is covered, or that it violates the margin. A row of negative weight may be covered only if
    no selected literal is false on it. If `form` is "paper", this takes one constraint per row and
    false literal, as in (2b) of the NOTAM paper; "compact" sums those into one per row.
    """
    misses, weights, guarded_counts = _merge_duplicate_rows(problem)
    negative_misses, positive_misses, guarded_misses = (
        sparse.csr_array(misses[rows], dtype=np.float64)
        for rows in (weights < 0, weights > 0, guarded_counts > 0)
    )
    literal_count = len(problem.allowed)
    max_length = min(problem.max_length, literal_count)
    if form == "paper":
        rows, literals = negative_misses.nonzero()
        literal_block = sparse.eye_array(literal_count, format="csr")[literals]
        cover_block, cover_upper = sparse.eye_array(negative_misses.shape[0], format="csr")[rows], 1
    else:
        literal_block, cover_block, cover_upper = (
            negative_misses,
            max_length * sparse.eye_array(negative_misses.shape[0]),
            max_length,
        )

    violation_block = problem.margin * sparse.eye_array(guarded_misses.shape[0])
    budget_block = sparse.csr_array(guarded_counts[None, guarded_counts > 0])
    constraints = [
        ([literal_block, cover_block, None, None], -np.inf, cover_upper),
        (
            [positive_misses, None, sparse.eye_array(positive_misses.shape[0]), None],
            1,
            np.inf,
        ),  # (2c)
        ([sparse.csr_array(np.ones((1, literal_count))), None, None, None], 1, max_length),  # (2d)
        (
            [guarded_misses, None, None, violation_block],
            problem.margin,
            np.inf,
        ),  # (4) of the LAD paper
    ]
    if guarded_misses.shape[0]:
        constraints.append(([None, None, None, budget_block], -np.inf, problem.budget))
    blocks, lower, upper = zip(*constraints, strict=True)
    row_counts = [next(block for block in row if block is not None).shape[0] for row in blocks]
    costs = [
        np.full(literal_count, problem.literal_cost),
        weights[weights < 0],
        weights[weights > 0],
        np.zeros(guarded_misses.shape[0]),
    ]
    columns = Columns.of(np.concatenate(costs), sparse.block_array(blocks), upper=1, integer=True)
    return Program(
        columns, *(np.repeat(bounds, row_counts).astype(float) for bounds in (lower, upper))
    )


def _merge_duplicate_rows(problem: SearchProblem) -> tuple[Flags, Floats, Floats]:
    """Return each distinct row's mask of false allowed literals, weight and guarded row count."""
    row_count = problem.literals.n_rows
    guarded = (
        np.zeros(row_count, bool) if problem.guarded is None else unpack(problem.guarded, row_count)
    )
    relevant_rows = np.flatnonzero((problem.weights != 0) | guarded)
    truth = problem.literals.dense(problem.allowed)[relevant_rows]
    packed = np.ascontiguousarray(np.packbits(truth, axis=1))
    keys = packed.view(f"V{packed.shape[1]}")[:, 0]
    _, first_indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
    weights, guarded_counts = (
        np.bincount(inverse, values[relevant_rows], len(first_indices)).astype(np.float64)
        for values in (problem.weights, guarded)
    )
    return ~truth[first_indices], weights, guarded_counts
