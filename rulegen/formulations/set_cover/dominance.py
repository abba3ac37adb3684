"""Remove dominated rules."""

import numpy as np

from rulegen.common.bitsets import Bits, Flags, Floats, Indices, count
from rulegen.formulations.set_cover.pool import Pool
from rulegen.pricing.jit import kernel

_MAX_RULES = 20_000  # every pair is compared


def remove_dominated_rules(pool: Pool, rules: Indices) -> Indices:
    """Drop each of `rules` whose positives another covers at no higher cost and complexity.

    Under side constraints a smaller cover can be better, so all rules are then kept.
    """
    if pool.problem.side_rows or len(rules) > _MAX_RULES:
        return rules
    sizes = count(pool.covers[rules]).astype(np.int64)
    rules = rules[np.lexsort((pool.complexities[rules], pool.costs[rules], -sizes))]
    return np.sort(
        rules[_compute_keep_mask(pool.covers[rules], pool.costs[rules], pool.complexities[rules])]
    )


@kernel
def _compute_keep_mask(covers: Bits, costs: Floats, complexities: Indices) -> Flags:
    """Flag the undominated rules. They must be sorted so that none dominates an earlier one."""
    keep_mask = np.zeros(len(covers), np.bool_)
    for rule in range(len(covers)):
        keep_mask[rule] = True
        for other in range(rule):
            if (
                keep_mask[other]
                and costs[other] <= costs[rule]
                and complexities[other] <= complexities[rule]
            ):
                word = 0
                while word < covers.shape[1] and not covers[rule, word] & ~covers[other, word]:
                    word += 1
                if word == covers.shape[1]:
                    keep_mask[rule] = False
                    break
    return keep_mask
