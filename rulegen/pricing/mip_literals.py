"""Bound and rank a search problem's literals, so that a work-limited MIP can use a subset."""

import numpy as np

from rulegen.common.bitsets import Bits, Floats, Indices, unpack
from rulegen.pricing.matrix import weigh
from rulegen.pricing.problem import SearchProblem

_SEED_COUNT = 4  # best single literals whose extensions are ranked too
_MAX_RANKING_DEPTH = 4


def compute_literal_bounds(problem: SearchProblem) -> Floats:
    """Return, for each allowed literal, a lower bound on the conjunctions that contain it."""
    negative_totals = weigh(problem.literals.bits[problem.allowed], problem.weights.clip(max=0))
    return problem.offset + problem.literal_cost + negative_totals


def rank_literals(problem: SearchProblem, literals: Indices) -> Indices:
    """Return the indices into `literals`, most promising first.

    A literal's rank is its best one on all rows or on the cover of a greedily built conjunction.
    Ranking on all rows alone would fill the subset with thresholds of one column.
    """
    gains, losses = (-problem.weights).clip(min=0), problem.weights.clip(min=0)
    if problem.guarded is not None:
        losses = losses + (gains.max(initial=0) or 1) * unpack(problem.guarded, len(losses))
    bits = problem.literals.bits[literals]

    def sort_literals(cover: Bits) -> Indices:
        # The rule score of SLIPPER (Cohen and Singer, 1999) balances precision and coverage.
        covers = bits & cover
        scores = np.sqrt(weigh(covers, losses)) - np.sqrt(weigh(covers, gains))
        is_redundant = (covers == cover).all(axis=1)
        return np.lexsort((scores, is_redundant))

    # Equal totals stop the larger class from dominating the first literal's score.
    losses = losses * min(1.0, gains.sum() / (losses.sum() or 1))
    orders = [sort_literals(problem.literals.everyone)]
    for seed in orders[0][:_SEED_COUNT]:
        cover = bits[seed]
        for _ in range(1, min(problem.max_length, _MAX_RANKING_DEPTH)):
            orders.append(sort_literals(cover))
            cover = cover & bits[orders[-1][0]]
    return np.argsort(orders, axis=1).min(axis=0).argsort(kind="stable")
