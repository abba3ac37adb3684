import numpy as np
import pytest

from rulegen.common.bitsets import unpack
from rulegen.formulations.set_cover.pool import Pool
from rulegen.formulations.set_cover.problem import CoverProblem
from rulegen.plugin import LiteralMatrix


@pytest.mark.parametrize("has_shared_costs", [False, True])
@pytest.mark.parametrize(("start", "end"), [(0, 64), (3, 70), (64, 130), (100, 200), (199, 200)])
def test_pool_matches_dense_arithmetic(start, end, has_shared_costs):
    rng = np.random.default_rng(start)
    truth, weights = rng.random((200, 5)) < 0.6, rng.uniform(0.5, 2, 200)
    is_negative = (np.arange(200) < start) | (np.arange(200) >= end)
    miss_costs = 3 * weights[start:end]
    problem = CoverProblem(
        LiteralMatrix.from_dense(truth),
        miss_costs,
        weights if has_shared_costs else weights[is_negative],
        max_complexity=10,
        max_length=2,
        first_positive=start,
    )
    conjunctions = [(0, 1), (2,), (3, 4)]
    covers = np.array([truth[:, rule].all(axis=1) for rule in conjunctions])

    def compute_expected_objective(rules):
        is_missed = ~covers[rules, start:end].any(axis=0)
        return miss_costs @ is_missed + (covers[rules] @ (weights * is_negative)).sum()

    pool = Pool(problem)
    rules = pool.add_rule_set(conjunctions)
    objective = compute_expected_objective([0, 1, 2])
    removal_costs = [
        compute_expected_objective(others) - objective for others in ([1, 2], [0, 2], [0, 1])
    ]
    assert np.array_equal(unpack(pool.covers, end - start), covers[:, start:end])
    assert np.array_equal(problem.get_negative_costs(), weights[is_negative])
    assert pool.compute_objective(rules) == pytest.approx(objective)
    assert pool.compute_removal_costs(rules) == pytest.approx(removal_costs)
