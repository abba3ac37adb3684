"""Small, integer and monotone scorecards, and their printed form."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from rulegen import (
    Binarizer,
    InputError,
    LADClassifier,
    RuleSetClassifier,
    ScorecardClassifier,
    load,
)
from tests.support.outputs import parse_csv_records
from tests.support.paths import LOANS
from tests.support.strategies import random_generators


def make_applicants(rng, row_count=300, class_count=2):
    """Generate rows whose risk is not monotone in `late`; an `age` of -9 is a special value."""
    X = pd.DataFrame(
        {
            "late": rng.integers(8, size=row_count).astype(float),
            "age": rng.choice([-9, np.nan, *range(20, 60, 5)], row_count),
            "flag": rng.integers(2, size=row_count),
            "home": rng.choice(["own", "rent", "family", "boat"], row_count),
        }
    )
    X["twin"] = -X.late
    risk = 2 * np.sin(X.late) + 2 * (X.age == -9) + (X.age > 40) - X.flag + (X.home == "rent")
    risk += 2 * X.flag * (X.late > 4) + rng.normal(size=row_count)
    return X, pd.qcut(risk, class_count, labels=False).to_numpy(copy=True)


MONOTONE_ESTIMATORS = [
    RuleSetClassifier(),
    RuleSetClassifier(max_complexity=12, max_length=2, prove=True, miss_cost=3),
    RuleSetClassifier(max_complexity=12, ranking="paper"),
    LADClassifier(max_rules=8, aggregate=True),
    LADClassifier(max_rules=8, selection="cover", calibrated=False),
    ScorecardClassifier(penalty=0.2),
    ScorecardClassifier(max_conditions=7, max_points=4),
]


@pytest.mark.parametrize("model", MONOTONE_ESTIMATORS, ids=repr)
@settings(max_examples=6)
@given(random_generators, st.sampled_from([2, 2, 5]), st.integers(0, 1))
def test_probability_is_nondecreasing_in_monotone_columns(model, rng, class_count, label):
    X, y = make_applicants(rng, class_count=class_count)
    monotone = {"late": label, "flag": 1 - label, "age": label}
    binarizer = Binarizer(special_values={"age": [-9]}, intervals=True)
    model.set_params(monotone=monotone, binarizer=binarizer).fit(X, y)
    for column, favoured_label in monotone.items():
        values = [-20, -1, 0, 0.5, 1, 2, 3, 5, 7, 22, 33, 44, 55, 99]
        probabilities = [
            model.predict_proba(X[:80].assign(**{column: value}))[:, favoured_label]
            for value in values
        ]
        assert np.diff(probabilities, axis=0).min() >= -1e-12


def test_monotone_boolean_column_orders_true_above_false():
    X = pd.DataFrame({"late": [True, False] * 50})
    assert ScorecardClassifier(monotone={"late": True}).fit(X, X.late).score(X, X.late) == 1
    assert not ScorecardClassifier(monotone={"late": False}).fit(X, X.late).rules_


def test_invalid_monotone_setting_raises_input_error():
    X, y = make_applicants(np.random.default_rng(0))
    for options, message in [
        ({"monotone": {"lte": 1}}, "late"),
        ({"monotone": {"home": 1}}, "holds categories"),
        ({"monotone": {"late": 7}}, "monotone"),
        (
            {"monotone": {"late": 1}, "required_rules": "if late <= 2 then 1"},
            "violates the monotone column",
        ),
    ]:
        with pytest.raises(InputError, match=message):
            RuleSetClassifier(**options).fit(X, y)


def evaluate_condition(condition, row):
    """Evaluate the printed `condition` on `row`, independently of the library."""
    if match := re.fullmatch(r"(\w+) is (missing|present)", condition):
        return pd.isna(row[match[1]]) == (match[2] == "missing")
    if match := re.fullmatch(r"(\w+) (not )?in \{(.*)\}", condition):
        return (row[match[1]] in match[3].split(", ")) != bool(match[2])
    if "age" in condition and row["age"] == -9 and re.search("[<>]", condition):
        return False
    names = {name: name for name in ("own", "rent", "family", "boat")}
    return eval(condition.replace(" = ", " == "), names | row)


def sum_printed_points(text, row):
    total = float(re.search(r"^base points (\S+)", text, re.M)[1])
    for points, conditions in re.findall(r"^ +([-+]?[\d.]+)  (.*)", text, re.M):
        total += float(points) * all(
            evaluate_condition(condition, row) for condition in conditions.split(" and ")
        )
    return round(total, 9)


CARD_OPTIONS = [
    {},
    {"penalty": 0.1},
    {"max_points": 3},
    {"max_conditions": 6, "max_points": 5, "class_weight": {0: 3, 1: 1}},
]


@settings(max_examples=24)
@given(random_generators, st.sampled_from(CARD_OPTIONS), st.booleans())
def test_printed_card_reproduces_predictions(rng, options, overwritten_label):
    X, y = make_applicants(rng)
    y[:20] = overwritten_label
    model = ScorecardClassifier(binarizer=Binarizer(special_values=[-9]), **options).fit(X, y)
    text, rows = str(model), X[:60].assign(home=[*X.home[:59], "tent"])
    label = int(re.search(r"Card for (\d)", text)[1])
    totals = np.array([sum_printed_points(text, row) for row in rows.to_dict("records")])
    is_label = totals >= 0 if "of 0 or more" in text else totals > 0
    assert (model.predict(rows) == np.where(is_label, label, 1 - label)).all()
    formula = re.search(r"is (1 / .*)\.\n", text)[1]
    probabilities = model.predict_proba(rows)[:, label]
    assert eval(formula, {"exp": np.exp, "total": totals}) == pytest.approx(probabilities, abs=1e-5)
    table = dict(re.findall(r"^# +(-?\d+)  ([\d.]+)", text, re.M))
    assert bool(table) == ("max_points" in options)
    for total, probability in zip(totals, probabilities, strict=True):
        assert float(table.get(f"{total + 0:.0f}", probability)) == pytest.approx(
            probability, abs=1e-3
        )

    assert model.model_.with_rules(text).content == model.model_.content
    edited = model.model_.with_rules(text + "\n  +50  late > 6")
    assert (edited.predict(rows) == np.where(rows.late > 6, label, model.predict(rows))).all()
    assert edited.predict_proba(rows)[rows.late <= 6, label] == pytest.approx(
        probabilities[rows.late <= 6]
    )


@pytest.mark.parametrize(("class_count", "max_conditions"), [(2, 4), (2, 35), (5, 12)])
def test_max_conditions_and_max_points_are_respected(class_count, max_conditions):
    X, y = make_applicants(np.random.default_rng(1), 1500, class_count)
    real_model = ScorecardClassifier(max_conditions=max_conditions, penalty=0.2).fit(X, y)
    integer_model = ScorecardClassifier(
        max_conditions=max_conditions, penalty=0.2, max_points=5
    ).fit(X, y)
    for model in (real_model, integer_model):
        assert (
            max_conditions / 2
            <= sum(len(rule.conditions) for rule in model.rules_)
            <= max_conditions
        )
    assert {abs(rule.weight) for rule in integer_model.rules_} <= {1, 2, 3, 4, 5}
    assert (
        log_loss(y, integer_model.predict_proba(X))
        < log_loss(y, real_model.predict_proba(X)) + 0.02
    )


@pytest.mark.parametrize("seed", range(4))
def test_swaps_find_the_optimal_pair_that_excludes_the_best_single_rule(seed):
    rng = np.random.default_rng(seed)
    X = (rng.random((2000, 5)) < 0.3).astype(int)
    X[:, 2] = np.where(rng.random(2000) < 0.99, X[:, 0] | X[:, 1], 1 - X[:, 0])
    y = rng.random(2000) < 1 / (1 + np.exp(2 - 2.5 * X[:, 0] - 2.5 * X[:, 1]))

    def compute_loss(columns):
        return log_loss(y, LogisticRegression().fit(X[:, columns], y).predict_proba(X[:, columns]))

    assert min(range(5), key=lambda column: compute_loss([column])) == 2
    model = ScorecardClassifier(max_conditions=2, max_length=1, penalty=1).fit(X, y)
    best = min(compute_loss(list(pair)) for pair in combinations(range(5), 2))
    assert log_loss(y, model.predict_proba(X)) == pytest.approx(best, abs=1e-3)


def test_small_card_learns_xor_and_is_empty_on_noise():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(600, 6))
    assert (
        ScorecardClassifier(max_conditions=4).fit(X, X[:, 0] ^ X[:, 1]).score(X, X[:, 0] ^ X[:, 1])
        == 1
    )
    assert not ScorecardClassifier(max_conditions=4).fit(X, rng.integers(2, size=600)).rules_


def test_special_value_is_excluded_from_ranges(tmp_path):
    X = pd.DataFrame({"months": [-9, 1, 2, 30, 40] * 40})
    y = (X.months < 10) & (X.months != -9)
    model = RuleSetClassifier(max_complexity=2, binarizer=Binarizer(special_values=[-9])).fit(X, y)
    model.save(tmp_path / "m.json")
    assert load(tmp_path / "m.json").predict([[-9], [-8], [35]]).tolist() == [False, True, False]
    assert "special values -9" in str(model)


def test_reasons_rank_columns_by_log_odds_above_their_minimum():
    X, y = make_applicants(np.random.default_rng(2), 1500)
    X = X[["late", "flag", "home"]]
    model = ScorecardClassifier(max_length=1).fit(X, y)
    for row_index, explanation in enumerate(model.explain(X[:12])):
        costs = {}
        for column in X:
            variants = X.iloc[[row_index] * X[column].nunique()].assign(
                **{column: X[column].unique()}
            )
            probabilities = model.predict_proba(pd.concat([X.iloc[[row_index]], variants]))[
                :, explanation.label
            ]
            log_odds = np.log(probabilities / (1 - probabilities))
            costs[column] = log_odds[0] - log_odds.min()
        actual = {reason.columns[0]: reason.points for reason in explanation.reasons}
        assert actual == pytest.approx({name: cost for name, cost in costs.items() if cost > 1e-6})
        assert list(actual.values()) == sorted(actual.values(), reverse=True)


@pytest.mark.parametrize("monotone", [["debt_ratio=default"], ["debt_ratio", "default"]])
def test_cli_fits_and_evaluates_a_monotone_card(cli, monotone):
    options = "--method scorecard --max-conditions 6 --max-points 5 --special-values -9 -8".split()
    cli("fit", LOANS, "--target", "outcome", *options, "--monotone", *monotone, "-o", "m.json")
    assert load("m.json").content.training.settings["monotone"] == {"debt_ratio": "default"}
    records = parse_csv_records(
        cli("predict", "m.json", LOANS, "--threshold", "0.2", "--explain", "--keep", "outcome")
    )
    flagged = [record for record in records if record["prediction"] == "default"]
    assert 0.2 <= min(float(record["probability"]) for record in flagged) < 0.5
    assert all(record["main_reasons"] for record in flagged)
    precision = np.mean([record["outcome"] == "default" for record in flagged])
    printed = cli("evaluate", "m.json", LOANS)
    assert re.search(rf"0\.2 +{len(flagged)} +{precision:.3f}", printed)
    assert "Calibration of the probability of default" in printed
