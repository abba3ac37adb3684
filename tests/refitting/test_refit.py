"""Refits of edited rules, checked against pandas and scikit-learn."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import rulegen
from tests.support.paths import LOANS

NEW_RULE = "if 0.3 <= debt_ratio < 0.5 then default"


@pytest.fixture(scope="module")
def loans():
    X = pd.read_csv(LOANS).drop(columns="loan_id")
    return X, X.pop("outcome")


def add_rule(model):
    if model.content.rule_list:
        return model.with_rules("\n".join([NEW_RULE, *map(str, model.rules_), "else repaid"]))
    return model.with_rules(f"{model}\n{NEW_RULE}")


@pytest.mark.parametrize(
    "estimator",
    [
        rulegen.RuleSetClassifier(),
        rulegen.RuleSetClassifier(ranking="paper", max_complexity=6),
        rulegen.RuleListClassifier(),
        rulegen.LADClassifier(max_rules=8),
        rulegen.LADClassifier(max_rules=4, voters=3),
        rulegen.ScorecardClassifier(max_conditions=6, max_points=5),
    ],
    ids=repr,
)
def test_refit_keeps_rules_and_drops_stale_claims(estimator, loans, tmp_path):
    X, y = loans
    edited = add_rule(estimator.fit(X[:200], y[:200]).model_)
    X, y = X[200:], y[200:]
    rulegen.refit(edited, X, y).save(tmp_path / "model.json")
    model = rulegen.load(tmp_path / "model.json")
    assert [rule.conditions for rule in model.rules_] == [rule.conditions for rule in edited.rules_]
    rule = next(rule for rule in model.rules_ if rule.reason in NEW_RULE)
    is_covered = X.debt_ratio.between(0.3, 0.5, inclusive="left")
    assert (rule.covers, rule.correct) == (is_covered.sum(), (y[is_covered] == rule.label).sum())
    assert all(rule.has_statistics for rule in model.rules_)
    assert model.validation_ is None
    assert "Proved" not in str(model)
    assert "no longer calibrated" not in str(model)
    assert model.with_rules(str(model)).content == model.content
    assert "Refit" not in str(add_rule(model))


def test_card_weights_equal_ridge_logistic_regression(loans):
    X, y = loans
    model = rulegen.ScorecardClassifier(max_conditions=2).fit(X, y).model_
    text = "if income >= 40000 then default\nif debt_ratio < 0.4 then repaid"
    refitted = rulegen.refit(model.with_rules(text), X, y)
    features = np.column_stack([X.income >= 40000, X.debt_ratio < 0.4])
    expected = LogisticRegression().fit(features, y).predict_proba(features)
    assert refitted.predict_proba(X) == pytest.approx(expected, abs=0.005)


def test_printed_card_stays_integer_and_monotone_on_contrary_data(loans):
    X, y = loans
    estimator = rulegen.ScorecardClassifier(max_points=4, monotone={"debt_ratio": "default"})
    edited = add_rule(estimator.fit(X, y).model_)
    contrary_labels = y.where(X.debt_ratio < 0.6, "repaid")
    model = rulegen.refit(edited, X, contrary_labels)
    assert {rule.weight for rule in model.rules_} <= {0, 1, 2, 3, 4}
    grid = X.iloc[[1] * 101].assign(debt_ratio=np.linspace(0, 1, 101))
    steps = np.diff(model.predict_proba(grid)[:, 0])
    assert steps.min() >= -1e-12
    assert steps.max() > 0


def test_rule_that_violates_monotone_is_rejected(loans):
    estimator = rulegen.RuleSetClassifier(monotone={"debt_ratio": "default"}, max_complexity=4)
    with pytest.raises(rulegen.InputError, match="violates the monotone column 'debt_ratio'"):
        rulegen.refit(add_rule(estimator.fit(*loans).model_), *loans)


@pytest.mark.parametrize("max_points", [None, 5])
def test_multiclass_scorecard_with_groups(loans, max_points):
    X = loans[0].drop(columns="home")
    y = pd.qcut(X.income, 3, labels=["a", "b", "c"]).astype(str)
    model = rulegen.ScorecardClassifier(max_rules=4, penalty=1, max_points=max_points).fit(X, y)
    low, high = X.income[y == "a"].max(), X.income[y == "c"].min()
    text = f"Group G is b, c.\nif income > {low} then group G\nif income < {high} then not c\n"
    edited = model.model_.with_rules(f"{text}if income >= {high} then c")
    refitted = rulegen.refit(edited, X, y)
    assert list(map(str, refitted.rules_)) == list(map(str, edited.rules_))
    assert (refitted.predict(X) == y).all()
    assert not max_points or all(abs(rule.weight) in range(1, 6) for rule in refitted.rules_)


def test_class_weight_moves_predictions_but_not_probabilities(loans):
    X, y = loans
    estimator = rulegen.ScorecardClassifier(max_conditions=3, class_weight={"default": 1000})
    edited = estimator.fit(X, y).model_.with_rules("if opened >= 2023-06-01 then default")
    model = rulegen.refit(edited, X, y)
    assert (model.predict(X) == "default").all()
    assert model.predict_proba(X)[:, 0].mean() == pytest.approx((y == "default").mean(), abs=0.05)


@pytest.mark.parametrize(("setting", "rate"), [("alert_rate", 0.1), ("target_recall", 0.8)])
def test_refit_reselects_decision_threshold(loans, setting, rate):
    X, y = loans
    edited = add_rule(rulegen.ScorecardClassifier(**{setting: rate}).fit(X, y).model_)
    is_flagged = rulegen.refit(edited, X, y).predict(X) == "default"
    is_counted = (y == "default") | (setting == "alert_rate")
    assert is_flagged[is_counted].mean() == pytest.approx(rate, abs=0.03)


def test_positive_class_survives_edit_and_refit(loans, tmp_path):
    X, y = loans
    estimator = rulegen.RuleSetClassifier(max_complexity=4)
    model = estimator.fit(X, y).model_
    inverted_labels = y.map({"default": "repaid", "repaid": "default"})
    rulegen.refit(add_rule(model), X, inverted_labels).save(tmp_path / "model.json")
    refitted = rulegen.load(tmp_path / "model.json")
    assert refitted.classes_[refitted.content.positive_class_index] == "default"
    assert "positive class" not in rulegen.diff(model, refitted).properties
    properties = rulegen.diff(model, estimator.fit(X, inverted_labels)).properties
    assert properties["positive class"] == ("default", "repaid")


def test_class_weight_of_dropped_class_is_ignored(loans):
    X, y = loans
    y = y.mask(y.index < 2, "rare")
    models = [
        rulegen.RuleSetClassifier(max_complexity=4, min_class_size=5, class_weight=class_weight)
        for class_weight in ({"default": 2, "rare": 3}, {"default": 2})
    ]
    actual, expected = (rulegen.refit(model.fit(X, y), X, y) for model in models)
    assert (actual.rules_, actual.content.base) == (expected.rules_, expected.content.base)


def test_missing_class_is_named(loans):
    X, y = loans
    model = rulegen.RuleSetClassifier(max_complexity=4).fit(X, y)
    with pytest.raises(rulegen.InputError, match="got none of 'default'"):
        rulegen.refit(model, X[y == "repaid"], y[y == "repaid"])


def test_command_keeps_test_rows_out(cli, tmp_path):
    cli("fit", LOANS, "--target", "outcome", "--holdout", 0.25, "--jobs", 1, "-o", "old.json")
    (tmp_path / "rules.txt").write_text("if late_before = True then default")
    output = cli("edit", "old.json", "rules.txt", "--data", LOANS, "-o", "new.json")
    assert "On 100 test rows" in output
    assert "On 300 training rows" in output
    assert sum(rulegen.load("new.json").content.training.class_sizes) == 300
    assert json.loads(cli("evaluate", "new.json", LOANS, "--json"))["held_out"]["rows"] == 100
