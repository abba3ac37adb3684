from itertools import combinations, permutations, product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from rulegen import RuleListClassifier
from rulegen.methods.rule_lists.kernels import find_best_indices
from rulegen.methods.rule_lists.rule_list import ListRule, RuleList
from rulegen.plugin import LiteralMatrix, pack

PENALTY = 0.3


def compute_min_objective(X, y, max_rule_count):
    """Enumerate every list of up to `max_rule_count` rules of one or two conditions."""
    literals = [X[name].to_numpy() == value for name in X for value in (False, True)]
    rules = [(cover, 1) for cover in literals]
    rules += [(first & second, 2) for first, second in combinations(literals, 2)]
    min_objective = np.inf
    for rule_count in range(max_rule_count + 1):
        for ordered_rules in permutations(rules, rule_count):
            is_unmatched, objective = np.ones(len(y), bool), 0.0
            for cover, length in [*ordered_rules, (True, -1)]:  # the default class is free
                counts = np.bincount(y[is_unmatched & cover], minlength=1)
                objective += counts.sum() - counts.max() + PENALTY * (1 + length)
                is_unmatched = is_unmatched & np.logical_not(cover)
            min_objective = min(min_objective, objective)
    return min_objective


@pytest.mark.parametrize("seed", range(6))
def test_objective_equals_brute_force_minimum(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(list(product([False, True], repeat=3)) * 5, columns=list("abc"))
    first, second, third = (X[name] ^ bool(rng.integers(2)) for name in rng.permutation(X.columns))
    y = np.select([first & second, third], [0, 1], 2)
    y[rng.choice(len(y), 4, replace=False)] = rng.integers(3, size=4)
    model = RuleListClassifier(penalty=PENALTY, max_length=2).fit(X, y)
    size = sum(1 + len(rule.conditions) for rule in model.rules_)
    assert model.objective_ == pytest.approx((model.predict(X) != y).sum() + PENALTY * size)
    assert model.objective_ == pytest.approx(compute_min_objective(X, y, max_rule_count=3))


def test_best_insertion_index_equals_brute_force():
    rng = np.random.default_rng(0)
    covers, candidates = rng.random((6, 150)) < 0.2, rng.random((20, 150)) < 0.4
    costs = rng.normal(size=150)
    matches = np.vstack([covers, np.ones(150, bool)]).argmax(axis=0)
    indices, totals = find_best_indices(pack(candidates), costs, matches, 1, 6)
    expected = np.array(
        [(candidates & ~covers[:index].any(axis=0)) @ costs for index in range(1, 7)]
    )
    assert totals == pytest.approx(expected.min(axis=0))
    assert totals == pytest.approx(expected[indices - 1, np.arange(20)])


def test_matches_after_edits_equal_first_matching_rules():
    rng = np.random.default_rng(0)
    truth = rng.random((150, 8)) < 0.5
    literals, labels = LiteralMatrix.from_dense(truth), SimpleNamespace(codes=np.zeros(150, int))
    data = SimpleNamespace(literals=literals, labels=labels, weights=1.0, n_rows=150, n_classes=3)
    rule_list = RuleList.from_rules(data, [])
    for _ in range(60):
        index = int(rng.integers(len(rule_list.rules) + 1))
        if index < len(rule_list.rules) and rng.random() < 0.4:
            rule_list = rule_list.remove_rule(index)
        else:
            conjunction = tuple(rng.choice(8, rng.integers(1, 5), replace=False).tolist())
            rule = ListRule(int(rng.integers(3)), conjunction)
            rule_list = rule_list.insert_rule(index, rule, literals.covers([conjunction])[0])
        covers = [truth[:, rule.conjunction].all(axis=1) for rule in rule_list]
        expected = np.vstack([*covers, np.ones(150, bool)]).argmax(axis=0)
        classes = np.array([*(rule.class_index for rule in rule_list), 0])
        assert rule_list.matches.tolist() == expected.tolist()
        assert rule_list.predictions.tolist() == classes[expected].tolist()
