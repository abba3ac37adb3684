"""First-match scoring, through a third-party method, against a loop over the rules."""

import json
import math
import subprocess
import sys
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

import rulegen
from rulegen import InputError
from rulegen.model.first_match import promote_classes
from tests.support.engines import ENGINES, run_query
from tests.support.list_method import GreedyList, find_first_matches
from tests.support.paths import LOANS, NOTICES

HAND_WRITTEN_LIST = """
if debt_ratio > 0.45 and income <= 40000 then default
else if years_employed > 5 then repaid
else if home = rent then default
else repaid
"""


def read_rows(name):
    if name == "text":
        frame = pd.read_csv(NOTICES)
        return frame[["message"]], frame.Qcode
    frame = pd.read_csv(LOANS)
    return frame.drop(columns=["loan_id", "outcome"]), frame.outcome


def fit_list(X, y, **settings):
    return rulegen.estimator(GreedyList, **settings).fit(X, y).model_


@pytest.fixture(scope="module", params=["table", "text"])
def fitted(request):
    X, y = read_rows(request.param)
    return fit_list(X, y), X, y


@pytest.fixture(scope="module")
def loans_model():
    return fit_list(*read_rows("table"))


def get_branch_labels(model):
    default_label = model.classes_[np.argmax(model.content.base)]
    return np.array([*(rule.label for rule in model.rules_), default_label], object)


def test_predictions_equal_plain_conditionals(loans_model):
    def predict_row(row):
        if row.debt_ratio > 0.45 and row.income <= 40000:
            return "default"
        if row.years_employed > 5:
            return "repaid"
        return "default" if row.home == "rent" else "repaid"

    X, _ = read_rows("table")
    predictions = loans_model.with_rules(HAND_WRITTEN_LIST).predict(X)
    assert predictions.tolist() == list(map(predict_row, X.itertuples()))


def test_statistics_count_captured_rows(fitted):
    model, X, y = fitted
    branches, labels = find_first_matches(model, X), get_branch_labels(model)
    assert model.predict(X).tolist() == labels[branches].tolist()
    frame, covered = model.rule_frame(), model.covered_rows(X)
    assert frame.label.tolist() == labels.tolist()
    for index, rows in enumerate([*covered.by_rule, covered.default]):
        assert rows == np.flatnonzero(branches == index).tolist()
        assert frame.covers.iloc[index] == len(rows)
        assert frame.correct.iloc[index] == (y[rows] == labels[index]).sum()


def test_explanation_names_only_the_deciding_rule(fitted):
    model, X, _ = fitted
    for index, explanation in zip(find_first_matches(model, X), model.explain(X), strict=True):
        best, second = explanation.candidates
        assert list(best.rules) == model.rules_[index : index + 1]
        assert not second.rules
        assert best.probability > second.probability
        expected = f"rule {index + 1}: {best.rules[0].reason}" if best.rules else "no rule fired"
        assert best.reason.endswith(expected)
        assert expected in str(explanation)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("name", ["table", "text"])
def test_predicted_class_has_highest_probability(name, class_weight):
    X, y = read_rows(name)
    model = fit_list(X, y, class_weight=class_weight)
    probabilities = model.predict_proba(X)
    assert probabilities.min() > 0
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert model.classes_[probabilities.argmax(axis=1)].tolist() == model.predict(X).tolist()


def test_promotion_changes_only_rows_with_another_mode():
    probabilities = np.array([[0.6, 0.3, 0.1]] * 2)
    unchanged, promoted = promote_classes(probabilities, np.array([0, 2]))
    assert unchanged.tolist() == [0.6, 0.3, 0.1]
    assert promoted == pytest.approx([0.4, 0.2, 0.4], abs=1e-3)
    assert promoted[2] > promoted[0]


def test_shrinkage_follows_validation_rows():
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.integers(50, size=(400, 6)), columns=list("abcdef"))
    noise_model = fit_list(X, generator.integers(2, size=len(X)))
    assert noise_model.rules_[0].precision > 0.7
    assert noise_model.predict_proba(X).max() < 0.6
    assert noise_model.validation_.log_loss == pytest.approx(math.log(2), abs=0.02)
    signal_model = fit_list(X, X.a > 24, rule_count=1)
    assert signal_model.predict_proba(X).max(axis=1).min() > 0.95
    assert signal_model.validation_.accuracy > 0.95


def test_prediction_sets_reach_coverage(fitted):
    model, X, y = fitted
    sets = model.calibrate(X, y).candidates(X, 0.9)
    assert [best.label for best, *_ in sets] == model.predict(X).tolist()
    is_covered = [
        label in {candidate.label for candidate in candidates}
        for label, candidates in zip(y, sets, strict=True)
    ]
    assert np.mean(is_covered) >= 0.9


def test_file_size_per_rule_is_independent_of_class_count():
    X = pd.DataFrame({"x": np.arange(900) % 7})
    model = fit_list(X, np.arange(900) % 300, rule_count=3)
    assert model.rules_[0].covers > 100
    assert max(map(len, model.content.rule_list.fractions)) == 8
    assert model.predict_proba(X).sum(axis=1) == pytest.approx(1)


def test_file_and_text_round_trip(fitted, tmp_path):
    model, _, _ = fitted
    model.save(tmp_path / "m.json")
    assert rulegen.load(tmp_path / "m.json").content.rule_list == model.content.rule_list
    assert model.with_rules(str(model)).content == model.content


def test_prediction_imports_no_training_library(loans_model, tmp_path):
    loans_model.with_rules("if income > 5 then default\nelse repaid").save(tmp_path / "m.json")
    program = (
        "import sys, rulegen; print(rulegen.load('m.json').explain({'income': [9]})[0].label, "
        "{'numba', 'sklearn'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert output == "default set()\n"


def test_reordering_keeps_statistics_of_unchanged_prefix(loans_model):
    first, second, third, *_ = loans_model.rules_
    default_label = get_branch_labels(loans_model)[-1]
    edited = loans_model.with_rules(f"{first}\n{third}\nelse {second}\nelse {default_label}")
    assert list(map(str, edited.rules_)) == [str(first), str(third), str(second)]
    assert edited.rule_frame().covers.isna().tolist() == [False, True, True, True]
    assert edited.validation_ is None
    fractions = loans_model.content.rule_list.fractions
    assert edited.content.rule_list.fractions == (fractions[0], fractions[2], fractions[1])


@pytest.mark.parametrize("label", ["default", "repaid"])
def test_else_line_sets_default_class(loans_model, label):
    X, _ = read_rows("table")
    edited = loans_model.with_rules("\n".join([*map(str, loans_model.rules_), f"else {label}"]))
    assert set(edited.predict(X.loc[edited.covered_rows(X).default])) == {label}
    assert set(loans_model.with_rules(f"else {label}").predict(X)) == {label}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("if income > 5 then repaid", "must end with"),
        ("else repaid\nif income > 5 then repaid", "line 2: 'else CLASS' must be the last"),
        ("if income > 5 then not repaid\nelse repaid", "then not"),
        ("if income > 5 then repaid\nweight 2\nelse repaid", "line 2: expected 'if'"),
        ("else unknown", "unknown"),
    ],
)
def test_invalid_text_is_rejected(loans_model, text, message):
    with pytest.raises(InputError, match=message):
        loans_model.with_rules(text)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["rule_list"], None, "rule_list must be set"),
        (["scoring"], "points", "rule_list must be set"),
        (["voters"], 2, "voters"),
        (["base"], [0, 0], "base"),
        (["odds"], {"base": [0, 0]}, "odds must be null"),
        (["rules", 0, "weight"], 2, "weight 1"),
        (["rules", 0, "members"], ["default", "repaid"], "no members"),
        (["rule_list", "prior"], [1], "one value per class"),
        (["rule_list", "prior"], [0, 1], "prior"),
        (["rule_list", "fractions"], [], "one entry per rule"),
        (["rule_list", "fractions", 0], {"2": 0.5}, "class indices"),
        (["rule_list", "fractions", 0], {"0": -0.5}, "class indices"),
        (["rule_list", "fractions", 0], {"0": 0.6, "1": 0.6}, "sum <= 1"),
        (["rule_list", "else_counts"], [1, 2], "else_counts"),
    ],
)
def test_malformed_file_is_rejected(loans_model, tmp_path, path, value, message):
    file = tmp_path / "m.json"
    loans_model.save(file)
    document = json.loads(file.read_text())
    parent = document["model"]
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    file.write_text(json.dumps(document))
    with pytest.raises(InputError, match=message):
        rulegen.load(file)


def test_monotone_is_rejected():
    @dataclass(kw_only=True, eq=False, repr=False)
    class EmptyList(GreedyList):
        def learn(self, data, backends, limits):
            return replace(super().learn(data, backends, limits), rules=[])

    with pytest.raises(InputError, match="does not support monotone"):
        rulegen.estimator(EmptyList, monotone={"income": "repaid"}).fit(*read_rows("table"))


def assert_sql_agrees(engine, model, X):
    predictions, probabilities = run_query(engine, model, X)
    assert predictions == model.predict(X).tolist()
    assert probabilities == pytest.approx(model.predict_proba(X).max(axis=1))


@pytest.mark.parametrize("engine", ENGINES)
def test_sql_equals_predict(fitted, engine):
    model, X, _ = fitted
    X = X[:80].astype(object)
    assert_sql_agrees(engine, model, X.mask(np.random.default_rng(0).random(X.shape) < 0.2))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("rule_count", [0, 1])
def test_sql_of_shortest_lists(engine, rule_count):
    X = pd.DataFrame({"rule": [1, 2, 3, 4] * 5, "label": 1})
    assert_sql_agrees(engine, fit_list(X, X.rule > 1, rule_count=rule_count), X)


def test_commands_keep_list_order(loans_model, cli, tmp_path):
    loans_model.save("fitted.json")
    (tmp_path / "rules.txt").write_text(HAND_WRITTEN_LIST)
    cli("edit", "fitted.json", "rules.txt", "-o", "m.json")
    lines = cli("show", "m.json").splitlines()
    expected_lines = HAND_WRITTEN_LIST.strip().splitlines()
    assert [line for line in lines if line.startswith(("if", "else"))] == expected_lines
    filtered = cli("show", "m.json", "--label", "repaid")
    assert "# rule 2:" in filtered
    assert "# rule 1:" not in filtered
    labels = [line.split(",")[1] for line in cli("export", "m.json").splitlines()[1:]]
    assert labels == ["default", "repaid", "default", "repaid"]
    X, y = read_rows("table")
    metrics = json.loads(cli("evaluate", "m.json", LOANS, "--json"))
    assert metrics["accuracy"] == pytest.approx((rulegen.load("m.json").predict(X) == y).mean())
    cli("report", "m.json", LOANS, "-o", "report.html")
    page = (tmp_path / "report.html").read_text()
    branches = ["1. if</small> debt", "2. else if</small> years", "3. else if</small> home"]
    offsets = [page.index(text) for text in [*branches, "4. else</small>"]]
    assert offsets == sorted(offsets)
    assert "3. else if home" in rulegen.load("m.json")._repr_html_()


def test_required_rules_accept_else_if_but_not_a_default_class():
    X, y = read_rows("table")
    text = "if income > 90000 then default\nelse if home = rent then default"
    estimator = rulegen.RuleSetClassifier(required_rules=text, max_complexity=6)
    assert "if home = rent then default" in map(str, estimator.fit(X, y).rules_)
    with pytest.raises(InputError, match="line 3: the fit chooses the default class"):
        estimator.set_params(required_rules=f"{text}\nelse repaid").fit(X, y)


def test_audit_finds_flipped_label():
    X = pd.DataFrame({"x": np.arange(120) % 3})
    y = X.x.to_numpy().copy()
    y[7] = 2
    (suspect,) = rulegen.audit(rulegen.estimator(GreedyList, rule_count=3), X, y, folds=2)
    assert (suspect.row, suspect.suggestion.label) == (7, 1)
