"""Small inputs on which other rule learners are reported to fail, with the expected results."""

import copy
import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import DataConversionWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from rulegen import (
    Binarizer,
    InputError,
    LADClassifier,
    RuleSetClassifier,
    ScorecardClassifier,
    load,
)

CUBE = pd.DataFrame(itertools.product([0, 1], repeat=3), columns=list("abc"))
FLAGS = {"flag": [1] * 4 + [0] * 6}, [1, 1, 1, 0, 1, 0, 0, 0, 0, 0]


def fit_rule_set(columns, y, sample_weight=None, **settings):
    settings = {"positive_class": 1} | settings
    return RuleSetClassifier(**settings).fit(pd.DataFrame(columns), y, sample_weight)


def format_rules(model):
    return sorted(map(str, model.rules_))


def count_errors(model, columns, y):
    return int((model.predict(pd.DataFrame(columns)) != np.array(y)).sum())


def test_missing_value_equals_no_category():
    columns, y = {"smoker": ["yes", "no", None, "yes", "no"]}, [1, 0, 0, 1, 0]
    model = fit_rule_set(columns, y)
    assert format_rules(model) == ["if smoker = yes then 1"]
    assert count_errors(model, columns, y) == 0


def test_is_missing_can_form_a_rule():
    assert format_rules(fit_rule_set({"x": [1, 5, None, 9, None]}, [0, 0, 1, 0, 1])) == [
        "if x is missing then 1"
    ]


@pytest.mark.parametrize("dtype", ["int8", "int64", "float32", "Int64"])
def test_numeric_dtypes_give_the_same_threshold(dtype):
    model = fit_rule_set({"age": pd.Series([20, 30, 60, 70], dtype=dtype)}, [0, 0, 1, 1])
    assert format_rules(model) == ["if age > 40 then 1"]


@pytest.mark.parametrize("dtype", ["category", "str", object])
def test_binary_category_rule_names_its_value(dtype):
    model = fit_rule_set({"door": pd.Series(["open", "shut"] * 2, dtype=dtype)}, [0, 1, 0, 1])
    assert format_rules(model) == ["if door = shut then 1"]


def test_target_must_be_one_column():
    columns, y = {"a": [0, 1, 0, 1]}, np.array([[0], [1], [0], [1]])
    expected = format_rules(fit_rule_set(columns, y.ravel()))
    assert format_rules(fit_rule_set(columns, pd.DataFrame(y))) == expected
    with pytest.warns(DataConversionWarning):
        assert format_rules(fit_rule_set(columns, y)) == expected
    with pytest.raises(InputError, match="one column of labels"):
        fit_rule_set(columns, np.hstack([y, y]))


@pytest.mark.parametrize("container", [pd.DataFrame, np.array, sparse.csr_array, pl.DataFrame])
def test_binary_features_in_every_container(container):
    rows = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 10)
    y = rows[:, 0] ^ rows[:, 1]
    model = RuleSetClassifier(positive_class=1).fit(container(rows), y)
    assert [len(rule.conditions) for rule in model.rules_] == [2, 2]
    assert model.score(container(rows), y) == 1


@pytest.mark.parametrize("name", ["dose (mg/kg)", "2nd try", "a<=b", "and"])
def test_column_names_with_punctuation_round_trip(name, tmp_path):
    columns, y = {name: [1, 2, 8, 9]}, [0, 0, 1, 1]
    fit_rule_set(columns, y).save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    assert count_errors(model, columns, y) == 0
    assert name in str(model)


def test_categories_need_no_encoding():
    model = fit_rule_set({"colour": ["red", "green", "blue"] * 2}, [0, 1, 0] * 2)
    assert format_rules(model) == ["if colour = green then 1"]
    assert model.predict(pd.DataFrame({"colour": ["purple"]})).tolist() == [0]


def test_ordered_categories_give_ranges():
    grades = ["none", "low", "mid", "high", "top"]
    column = pd.Categorical(grades * 3, grades, ordered=True)
    assert format_rules(fit_rule_set({"g": column}, [0, 0, 0, 1, 1] * 3)) == [
        "if g in {high, top} then 1"
    ]


def test_date_and_boolean_conditions():
    days = pd.to_datetime(["2020-01-01", "2020-01-05", "2020-01-07", "2020-03-01"] * 2)
    columns = {"day": days, "paid": [True] * 4 + [False] * 4}
    (rule,) = fit_rule_set(columns, [0, 0, 1, 1, 0, 0, 0, 0]).rules_
    assert sorted(map(str, rule.conditions)) == ["day > 2020-01-06", "paid = True"]


def test_threshold_has_the_minimum_digits():
    model = fit_rule_set({"ph": [7.001, 7.002, 7.003, 7.004]}, [0, 0, 1, 1])
    assert format_rules(model) == ["if ph > 7.002 then 1"]


def test_two_thresholds_print_as_a_range():
    x = np.arange(1, 21)
    assert format_rules(fit_rule_set({"x": x}, (x > 5) & (x <= 12), positive_class=True)) == [
        "if 5 < x <= 12 then True"
    ]


def test_printed_rule_metrics_are_labelled():
    assert "support 4, correct 3, precision 0.75, recall 0.75" in str(fit_rule_set(*FLAGS))


def test_probabilities_match_class_frequencies():
    model = fit_rule_set(*FLAGS)
    probabilities = model.predict_proba(pd.DataFrame({"flag": [1, 0]}))
    assert probabilities[:, 1] == pytest.approx([3 / 4, 1 / 6], abs=0.04)
    assert probabilities.sum(axis=1) == pytest.approx(1)


def test_empty_model_reports_the_baseline():
    model = fit_rule_set({"a": [0] * 5 + [1] * 5}, [1, 0, 0, 0, 0] * 2)
    assert "No rule beats always predicting 0, which is correct for 8 of 10 rows" in str(model)


@pytest.mark.parametrize("estimator_class", [RuleSetClassifier, LADClassifier, ScorecardClassifier])
@pytest.mark.parametrize("X", [[[1]] * 8, ["", "", "", "!"] * 2], ids=["constant", "wordless"])
def test_data_without_conditions_predicts_the_majority_class(estimator_class, X):
    model = estimator_class().fit(X, list("aaaaabcd"))
    assert model.predict(X).tolist() == ["a"] * 8
    assert "always predicting a" in str(model)


def test_single_column_gives_one_threshold():
    x = np.arange(1, 21)
    assert format_rules(fit_rule_set({"x": x}, (x > 12) * 1)) == ["if x > 12 then 1"]


def test_three_classes_are_separated():
    columns, y = {"x": range(1, 10)}, np.repeat(["low", "mid", "high"], 3)
    model = fit_rule_set(columns, y, positive_class=None)
    assert count_errors(model, columns, y) == 0
    assert "3 < x <= 6 then mid" in str(model)


def test_sample_weights_equal_duplicated_rows():
    columns, y = {"flag": [1] * 12 + [0] * 88}, np.array([1] * 4 + [0] * 96)
    assert format_rules(fit_rule_set(columns, y)) == []
    assert format_rules(fit_rule_set(columns, y, class_weight="balanced")) == ["if flag = 1 then 1"]
    copies = np.repeat(np.arange(100), 1 + 2 * y)
    weighted = fit_rule_set(columns, y, sample_weight=1 + 2 * y)
    repeated = fit_rule_set(pd.DataFrame(columns).iloc[copies], y[copies])
    assert weighted.results_[1].objective == repeated.results_[1].objective
    assert weighted.rules_[0].weight == repeated.rules_[0].weight


def test_default_costs_find_a_rare_class():
    X = np.random.default_rng(0).random((3000, 5))
    y = (X[:, 0] > 0.9) & (X[:, 1] < 0.05)
    assert RuleSetClassifier().fit(X, y).predict(X)[y].mean() > 0.9


@pytest.mark.parametrize("y", [["keep", "keep", "drop", "drop"], [5, 5, -1, -1]])
def test_original_labels_are_predicted_through_meta_estimators(y):
    frame, y = pd.DataFrame({"x": [1, 2, 8, 9] * 3}), y * 3
    original = frame.copy()
    models = [
        RuleSetClassifier(),
        GridSearchCV(RuleSetClassifier(), {"max_complexity": [2, 6]}, cv=2),
        VotingClassifier([("a", RuleSetClassifier()), ("b", RuleSetClassifier())], voting="soft"),
        make_pipeline(Binarizer(), RuleSetClassifier()),
    ]
    for model in models:
        unpickled = pickle.loads(pickle.dumps(copy.deepcopy(model).fit(frame, y)))
        assert unpickled.predict(frame).tolist() == y
    pd.testing.assert_frame_equal(frame, original)


def test_size_limits_hold():
    conjunction, disjunction = CUBE.all(axis=1) * 1, CUBE.any(axis=1) * 1
    length_limited = fit_rule_set(CUBE, conjunction, max_length=2)
    assert all(len(rule.conditions) <= 2 for rule in length_limited.rules_)
    assert count_errors(length_limited, CUBE, conjunction) == 1
    count_limited = fit_rule_set(CUBE, disjunction, max_rules=2)
    assert (len(count_limited.rules_), count_errors(count_limited, CUBE, disjunction)) == (2, 1)


def test_columns_are_matched_by_name():
    y = (CUBE.a & ~CUBE.c).to_numpy()
    model = fit_rule_set(CUBE, y)
    assert count_errors(model, CUBE[["c", "b", "a"]].assign(extra="x"), y) == 0
    with pytest.raises(InputError, match="no column 'c'"):
        model.predict(CUBE[["a", "b"]])


@pytest.mark.parametrize("estimator_class", [RuleSetClassifier, LADClassifier, ScorecardClassifier])
def test_rule_frame_reproduces_predictions_for_every_method(estimator_class):
    frame = pd.concat([CUBE] * 5)
    y = ((frame.a & frame.b) | frame.c).to_numpy()
    model = estimator_class().fit(frame, y)
    rules = model.rule_frame()
    scores = np.zeros((40, 2)) + (
        model.model_.content.base if estimator_class is not LADClassifier else 0
    )
    for rule in rules.itertuples():
        scores[frame.eval(rule.conditions.replace(" = ", " == ")), rule.label] += rule.weight
    assert scores.argmax(axis=1).tolist() == model.predict(frame).tolist() == y.tolist()
    assert sorted(fit_rule_set(frame, y).rule_frame().conditions) == ["a = 1 and b = 1", "c = 1"]


def test_covered_rows_lists_the_rows_of_each_rule():
    model = fit_rule_set(CUBE, CUBE.a | CUBE.b).model_.with_rules(
        "if a = 1 then 1\nif b = 1 then 1"
    )
    covered = model.covered_rows(pd.DataFrame({"a": [1, 1, 0], "b": [0, 1, 0]}, list("pqr")))
    assert (covered.by_rule, covered.default) == ([["p", "q"], ["q"]], ["r"])


def test_sparse_and_dense_input_give_the_same_conditions():
    dense = (np.random.default_rng(0).random((70, 6)) < [0, 0.2, 0.5, 0.5, 0.9, 1]) * 1
    from_sparse, from_dense = Binarizer().fit(sparse.csr_array(dense)), Binarizer().fit(dense)
    assert from_sparse.conditions_ == from_dense.conditions_
    assert np.array_equal(
        from_sparse.transform(sparse.csr_array(dense)).toarray(), from_dense.transform(dense)
    )


def test_refit_discards_the_previous_model():
    model = fit_rule_set(CUBE, CUBE.a).fit(pd.DataFrame({"z": [0, 1]}), [0, 1])
    assert format_rules(model) == ["if z = 1 then 1"]


def test_identifiers_are_dropped():
    y = np.arange(60) // 30
    columns = {
        "id": np.arange(60),
        "ticket": [f"T{index}" for index in range(60)],
        "x": np.arange(60) % 2,
    }
    model = fit_rule_set(columns, y)
    assert format_rules(model) == []
    assert "Dropped as identifiers: 'id', 'ticket'" in str(model)


def test_text_and_numeric_columns_combine():
    notes = ["fire in the kitchen today", "all is quiet here", "fire drill went well"] * 8
    size = np.arange(24)
    y = np.array(["fire" in note for note in notes]) & (size > 9)
    model = fit_rule_set({"note": notes, "size": size}, y * 1, text="note")
    assert model.results_[1].objective == 0
    assert {condition.column for rule in model.rules_ for condition in rule.conditions} == {
        "note",
        "size",
    }
