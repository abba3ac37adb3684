import json
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

from rulegen import InputError, MinPrecision, Model, estimator, load, plugin
from rulegen.data.schema import NumberInput
from rulegen.model.content import DecisionThreshold
from tests.support.engines import ENGINES, run_query
from tests.support.outputs import parse_csv_records
from tests.support.paths import LOANS, ROOT
from tests.support.sql_checks import assert_agrees, build_frame, build_model

METHODS = ("rules", "list", "scorecard", "lad")
SAMPLE_FILE = ROOT / "tests" / "released" / "v3-threshold-table.json"


def generate_rows(row_count, seed):
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(generator.integers(0, 20, (row_count, 3)), columns=["a", "b", "c"])
    is_fraud = generator.random(row_count) < 1 / (1 + np.exp(12 - X.sum(axis=1) / 4))
    return X, np.where(is_fraud, "fraud", "valid")


@cache
def fit_model(method, **settings):
    return estimator(method, **settings).fit(*generate_rows(2000, 0)).model_


@pytest.mark.parametrize("method", METHODS)
def test_rates_hold_on_new_rows(method):
    X, y = generate_rows(5000, 1)
    is_flagged = fit_model(method, alert_rate=0.2).predict(X) == "fraud"
    assert is_flagged.mean() == pytest.approx(0.2, abs=0.05)
    is_flagged = fit_model(method, target_recall=0.8).predict(X) == "fraud"
    assert is_flagged[y == "fraud"].mean() == pytest.approx(0.8, abs=0.12)


@pytest.mark.parametrize("method", METHODS)
def test_all_outputs_apply_threshold(method, cli):
    model, (X, _) = fit_model(method, alert_rate=0.2), generate_rows(100, 2)
    probabilities, threshold = model.predict_proba(X)[:, 0], model.content.decision.threshold
    expected = np.where(probabilities >= threshold, "fraud", "valid").tolist()
    assert model.predict(X).tolist() == expected
    for explanation, label in zip(model.explain(X), expected, strict=True):
        assert explanation.label == label
        assert ("reaches the decision threshold" in str(explanation)) == (label == "fraud")
    assert f"at least {threshold}" in str(model)
    model.save("m.json")
    X.to_csv("rows.csv", index=False)
    rows = parse_csv_records(cli("predict", "m.json", "rows.csv", "--explain"))
    assert [row["prediction"] for row in rows] == expected
    printed = [float(row["positive_probability"]) for row in rows]
    assert printed == pytest.approx(probabilities, abs=1e-6)
    rows = parse_csv_records(cli("predict", "m.json", "rows.csv", "--threshold", 0.6))
    assert [row["prediction"] == "fraud" for row in rows] == (probabilities >= 0.6).tolist()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("method", METHODS)
def test_sql_applies_threshold(method, engine):
    model, (X, _) = fit_model(method, alert_rate=0.2), generate_rows(60, 2)
    assert_agrees(engine, model, X)
    (probabilities,) = run_query(engine, model, X, output_names=["positive_probability"])
    assert probabilities == pytest.approx(model.predict_proba(X)[:, 0])


@pytest.mark.parametrize("engine", ENGINES)
def test_probability_equal_to_threshold_is_flagged(engine):
    content = build_model(NumberInput("x"), ["x > 0", "x > 1"]).content
    rules = replace(content.rules[0], weight=0.1), replace(content.rules[1], weight=0.7)
    decision = DecisionThreshold("yes", 0.5)
    model = Model(replace(content, rules=rules, base=(0.8, 0.0), decision=decision))
    assert model.predict(build_frame([1, 2])).tolist() == ["no", "yes"]
    assert_agrees(engine, model, build_frame([1, 2]))


def test_class_weight_search_reaches_rate_that_ties_prevent():
    searched = fit_model("rules", alert_rate=0.2)
    assert searched.content.decision.attained == pytest.approx(0.2, abs=0.02)
    assert "gave 'fraud' the class weight" in str(searched)
    fixed = estimator("rules", alert_rate=0.5, class_weight={"fraud": 4}, max_complexity=4)
    assert "The fit missed alert_rate" in str(fixed.fit(*generate_rows(2000, 0)))


@dataclass(kw_only=True, eq=False, repr=False)
class EveryLiteral(plugin.Method):
    """A method without cross-validation."""

    name = "every_literal"

    def learn(self, data, backends, limits):
        literals = [(index,) for index in range(data.literals.n_literals)]
        weights = np.random.default_rng(0).random(len(literals)).round(2) / 10
        return plugin.Learnt(rules=data.rules(0, literals, weights), base=[0, 0])


@pytest.mark.parametrize("split", ["times", "cv"])
def test_plugin_method_chooses_threshold_on_weighted_reserved_rows(split):
    X, y = generate_rows(800, 0)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    cv = [(np.arange(600), np.arange(600, 800))] if split == "cv" else None
    model = estimator(EveryLiteral, alert_rate=0.3, cv=cv)
    model.fit(X, y, weights, times=None if cv else np.arange(len(y)))
    assert model.validation_.rows == 200
    assert sum(model.model_.content.training.class_sizes) <= 600
    rate = np.average(model.predict(X[600:]) == "fraud", weights=weights[600:])
    assert model.model_.content.decision.attained == pytest.approx(rate)
    assert rate == pytest.approx(0.3, abs=0.03)


def test_fit_omits_gap_of_last_split():
    cv = TimeSeriesSplit(2, test_size=200, gap=100)
    X, y = generate_rows(800, 0)
    model = estimator(EveryLiteral, alert_rate=0.3, cv=cv).fit(X, y).model_
    assert model.content.training.class_sizes == tuple(np.unique_counts(y[:500]).counts)


def test_fit_omits_groups_of_validation_rows():
    groups = np.where(np.arange(800) < 100, 700, np.arange(800))
    model = estimator(EveryLiteral, alert_rate=0.3, cv=[(np.arange(600), np.arange(600, 800))])
    model.fit(*generate_rows(800, 0), groups=groups)
    assert sum(model.model_.content.training.class_sizes) == 500


def test_single_split_keeps_model_selection():
    X, y = generate_rows(800, 0)
    cv = [(np.arange(600), np.arange(600, 800))]
    model = estimator("list", alert_rate=0.3, class_weight="balanced", cv=cv).fit(X, y)
    expected = estimator("list", class_weight="balanced").fit(X[:600], y[:600])
    assert model.rules_ == expected.rules_
    assert model.predict_proba(X) == pytest.approx(expected.predict_proba(X))


@pytest.mark.parametrize(("threshold", "label"), [(1e-6, "fraud"), (1 - 1e-6, "valid")])
def test_capturing_rule_explains_overridden_label(threshold, label):
    model = fit_model("list", alert_rate=0.2).with_rules(
        "if a > 12 then fraud\nif b > 5 then valid\nelse valid"
    )
    model = Model(replace(model.content, decision=DecisionThreshold("fraud", threshold)))
    explanations = model.explain({"a": [15, 0], "b": [0, 10]})
    for explanation, rule in zip(explanations, model.rules_, strict=True):
        assert (explanation.label, explanation.rules) == (label, (rule,))
        assert rule.reason in explanation.candidates[0].short_reason
        assert not explanation.candidates[1].rules


def test_edit_keeps_threshold_without_attained_rate():
    model = fit_model("rules", alert_rate=0.2)
    edited = model.with_rules(str(model.rules_[0]))
    assert edited.content.decision.threshold == model.content.decision.threshold
    assert "attains" in str(model)
    assert "attains" not in str(edited)


@pytest.mark.parametrize("label", ["fraud", "valid"])
@pytest.mark.parametrize("threshold", [0.001, 0.999])
def test_added_rule_outweighs_threshold(label, threshold):
    content = fit_model("rules", alert_rate=0.2).content
    model = Model(replace(content, decision=DecisionThreshold("fraud", threshold)))
    rule = replace(model.rules_[0], label=label, conditions=model.rules_[0].conditions[:1])
    edited = model.with_rules(f"{model}\n{rule}")
    X, _ = generate_rows(300, 2)
    assert set(edited.predict(X)[edited.covered_rows(X).by_rule[-1]]) == {label}


def test_commands_recognize_training_file_and_calibrate(cli):
    arguments = ["fit", LOANS, "--target", "outcome", "--target-recall", 0.8, "-o", "m.json"]
    assert "chosen for target_recall=0.8" in cli(*arguments)
    assert "learnt from 300 rows" in cli("show", "m.json")
    assert "On 400 training and reserved rows" in cli("evaluate", "m.json", LOANS)
    cli(*arguments, "--holdout", 0.2)
    assert "test rows" in cli("evaluate", "m.json", LOANS)
    assert "candidates" in cli("predict", "m.json", LOANS, "--coverage", 0.9)


@pytest.mark.parametrize(
    ("settings", "labels", "message"),
    [
        ({"target_recall": 0.8}, [0, 1] * 30, "mutually exclusive, got 0.8 and 0.1"),
        ({"alert_rate": 1}, [0, 1] * 30, "alert_rate"),
        ({}, [0, 1, 2] * 20, "exactly 2 classes, got 3"),
        ({}, [0] * 52 + [1] * 8, "at least 5 validation rows of each class, but class 1"),
        ({"constraints": [MinPrecision(0.9)]}, [0, 1] * 30, "None with constraints"),
        ({"forbidden": ["a", "b"]}, [0, 1] * 30, "same probability"),
    ],
)
def test_invalid_request_raises_input_error(settings, labels, message):
    X = generate_rows(60, 0)[0].assign(c=1)
    with pytest.raises(InputError, match=message):
        estimator("rules", **{"alert_rate": 0.1} | settings).fit(X, labels)


@pytest.mark.parametrize("change", [{"label": "unknown"}, {"threshold": 1.5}])
def test_load_rejects_invalid_decision(change, tmp_path):
    document = json.loads(SAMPLE_FILE.read_text())
    document["model"]["decision"] |= change
    (tmp_path / "m.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=f"decision.{next(iter(change))}"):
        load(tmp_path / "m.json")
