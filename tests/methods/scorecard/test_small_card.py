"""The local search for small cards, against scikit-learn."""

from itertools import combinations

import numpy as np
import pytest
from scipy.special import expit

from rulegen.methods.scorecard.small_card import SmallCardSearch
from rulegen.plugin import Limits
from tests.methods.scorecard.helpers import (
    capture_rounding_arguments,
    compute_rule_matrix,
    fit_reference_model,
)


def test_small_card_swaps_escape_the_greedy_solution():
    rng = np.random.default_rng(0)
    X = rng.random((1500, 6)) < 0.5
    X[:, 2] = (X[:, 0] | X[:, 1]) ^ (rng.random(1500) < 0.03)  # a proxy: the best single column
    y = (rng.random(1500) < expit(2 * X[:, 0] + 2 * X[:, 1] - 1.2)) * 1
    config, data, _ = capture_rounding_arguments(X * 1, y, max_conditions=2)
    min_objective = min(
        fit_reference_model(X[:, pair] * 1.0, y)[1] for pair in combinations(range(6), 2)
    )

    def compute_objective(is_full_search):
        search = SmallCardSearch(
            config=config, data=data, penalty=1, max_length=1, is_full_search=is_full_search
        )
        rules = search.find_card(Limits()).rules
        return fit_reference_model(
            compute_rule_matrix(data, rules), data.labels.codes, data.weights
        )[1]

    assert compute_objective(is_full_search=False) > min_objective + 1
    assert compute_objective(is_full_search=True) == pytest.approx(min_objective, abs=0.01)


def test_small_card_finds_a_conjunction():
    rng = np.random.default_rng(0)
    X = rng.random((1000, 8)) < 0.5
    true_features = np.column_stack([X[:, 0] & X[:, 1], X[:, 2]]) * 1.0
    y = (rng.random(1000) < expit(true_features @ [4, 1.5] - 2)) * 1
    config, data, _ = capture_rounding_arguments(X * 1, y, max_conditions=3)
    card = SmallCardSearch(config=config, data=data, penalty=1, max_length=2).find_card(Limits())
    assert card.objective == pytest.approx(fit_reference_model(true_features, y)[1], abs=0.01)
