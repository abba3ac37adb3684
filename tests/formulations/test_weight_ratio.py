"""Optimality proofs and input checks at extreme weight ratios."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from rulegen import (
    InputError,
    MinPrecision,
    RuleSetClassifier,
)
from rulegen.common.parameter_validation import MAX_WEIGHT_RATIO
from tests.support.brute_force import enumerate_conjunctions

ROW_COUNT = 40


def generate_table(rng):
    X = pd.DataFrame(rng.random((ROW_COUNT, 4)) < 0.5, columns=list("abcd"))
    return X, np.append([True, False], (X.a & X.b | (rng.random(ROW_COUNT) < 0.3))[2:])


def build_small_classifier(**settings):
    return RuleSetClassifier(max_complexity=6, max_length=2, positive_class=True, **settings)


def enumerate_cover_counts(X):
    """Return, for every rule set of complexity up to 6, the number of rules that cover each row."""
    literals = np.hstack([X, ~X])
    covers = {rule: literals[:, rule].all(axis=1) for rule in enumerate_conjunctions(range(8), 2)}
    return np.array(
        [
            sum((covers[rule] for rule in rules), np.zeros(len(X)))
            for rule_count in range(4)
            for rules in combinations(covers, rule_count)
            if sum(1 + len(rule) for rule in rules) <= 6
        ]
    )


@pytest.mark.parametrize("min_precision", [None, 0.75])
@pytest.mark.parametrize("source", ["one_row", "half_of_rows", "class", "all_classes"])
@pytest.mark.parametrize("seed", range(3))
def test_proof_at_max_weight_ratio_equals_brute_force(seed, source, min_precision):
    rng = np.random.default_rng(seed)
    X, y = generate_table(rng)
    weights = np.full(ROW_COUNT, 0.3)
    class_weight = {True: 1.0, False: 1.0}
    if source == "class":
        # With light positives the optimum has no rule, and so no precision.
        class_weight[bool(seed % 2) and not min_precision] = 1 / MAX_WEIGHT_RATIO
    elif source == "all_classes":
        class_weight = dict.fromkeys(class_weight, 1e-12)
    else:
        heavy_rows = rng.choice(ROW_COUNT, 1 if source == "one_row" else ROW_COUNT // 2)
        weights[heavy_rows] *= MAX_WEIGHT_RATIO
    costs = weights * np.where(y, class_weight[True], class_weight[False])

    def compute_objective(cover_counts):
        true_positives = (cover_counts > 0) @ (weights * y)
        covered = true_positives + cover_counts @ (weights * ~y)
        is_feasible = true_positives >= ((min_precision or 0) - 1e-9) * covered
        objective = (cover_counts == 0) @ (costs * y) + cover_counts @ (costs * ~y)
        return np.where(is_feasible, objective, np.inf)

    optimum = compute_objective(enumerate_cover_counts(X)).min()
    constraints = [MinPrecision(min_precision)] if min_precision else None
    model = build_small_classifier(prove=True, class_weight=class_weight, constraints=constraints)
    model.fit(X, y, sample_weight=weights)
    cover_counts = sum(
        (X.index.isin(rows) for rows in model.covered_rows(X).by_rule), np.zeros(ROW_COUNT)
    )
    assert model.results_[True].optimal
    assert model.results_[True].objective == pytest.approx(optimum, abs=0.01 * costs.min())
    assert compute_objective(cover_counts) == pytest.approx(optimum, abs=0.01 * costs.min())


@pytest.mark.parametrize("guarantee", [{"prove": True}, {"constraints": [MinPrecision(0.75)]}])
@pytest.mark.parametrize(
    ("first_weight", "settings"),
    [
        (1e11, {}),
        (1e-9, {}),
        (1, {"class_weight": {True: 1e7}}),
        (1, {"miss_cost": 1e-7}),
        (1e4 + 0.5, {"class_weight": {True: 1e4}}),
    ],
)
def test_unsupported_weight_ratio_is_rejected(guarantee, first_weight, settings):
    X, y = generate_table(np.random.default_rng(0))
    weights = np.append(first_weight, np.ones(ROW_COUNT - 1))
    with pytest.raises(InputError, match="weight ratio of at most 1,000,000 between rows, got 1e"):
        build_small_classifier(**guarantee, **settings).fit(X, y, sample_weight=weights)


@pytest.mark.parametrize("first_weight", [1e11, 1e-30])
def test_plain_fit_beyond_max_weight_ratio_claims_no_proof(first_weight):
    X, y = generate_table(np.random.default_rng(0))
    weights = np.append(first_weight, np.ones(ROW_COUNT - 1))
    model = build_small_classifier().fit(X, y, sample_weight=weights)
    assert model.rules_
    assert not model.results_[True].optimal
    assert "Proved optimal: 0 of 1" in str(model)
