"""Default settings generalise to new rows, and reported metrics are unbiased."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, precision_score, recall_score, roc_auc_score

from rulegen import Binarizer, LADClassifier, RuleSetClassifier, ScorecardClassifier, load
from rulegen.training.sampling import draw_stratified_sample
from tests.support.outputs import parse_csv_records
from tests.support.paths import LOANS, NOTICES

ESTIMATORS = [RuleSetClassifier, LADClassifier, ScorecardClassifier]


def make_risk_data(row_count, seed, intercept=-1.3, slope=0.8):
    """Return five columns, labels, and their true probability, which is logistic in column a."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, 5)), columns=list("abcde"))
    risk = expit(intercept + slope * X.a.to_numpy())
    return X, (rng.random(row_count) < risk).astype(int), risk


def test_scorecard_log_loss_is_near_the_bayes_optimum():
    X, y, risk = make_risk_data(20_000, 1)
    card = ScorecardClassifier().fit(*make_risk_data(1000, 0)[:2])
    assert log_loss(y, card.predict_proba(X)) < 1.05 * log_loss(y, risk)
    assert card.max_length_ == 1


@pytest.mark.parametrize("estimator_class", [RuleSetClassifier, ScorecardClassifier])
@pytest.mark.parametrize("class_count", [2, 3])
def test_noise_yields_no_rules(estimator_class, class_count):
    fits = [
        estimator_class().fit(
            make_risk_data(400, seed)[0],
            np.random.default_rng([seed, 1]).integers(class_count, size=400),
        )
        for seed in range(10)
    ]
    empty = [model for model in fits if not model.rules_]
    assert len(empty) >= 9
    assert "No rule beats always predicting" in str(empty[0])


def test_scorecard_selects_interactions_for_xor():
    X, _, _ = make_risk_data(1500, 0)
    card = ScorecardClassifier().fit(X, (X.a > 0) ^ (X.b > 0.3))
    assert card.max_length_ > 1 and card.validation_.accuracy > 0.9


def test_auto_complexity_grows_on_noise_free_data():
    X = np.random.default_rng(0).integers(2, size=(4000, 36))
    y = X.reshape(-1, 9, 4).all(axis=2).any(axis=1)
    model = RuleSetClassifier().fit(X, y)
    assert (model.max_complexity_, model.score(X, y)) == ({True: 45}, 1)


def test_rare_events_yield_no_single_row_rule_and_report_zero_recall(cli):
    X, y, _ = make_risk_data(8000, 0, intercept=-5, slope=0.9)
    X.assign(y=y).to_csv("t.csv", index=False)
    printed = cli("fit", "t.csv", "--target", "y", "--holdout", 0.2, "-o", "m.json")
    assert not load("m.json").rules_
    for expected in ("baseline 0.99", "recall 0.000", "--class-weight balanced"):
        assert expected in printed
    assert "top" not in printed
    cli("fit", "t.csv", "--target", "y", "--class-weight", "balanced", "-o", "m.json")
    assert min(rule.correct for rule in load("m.json").rules_) > 1


@pytest.mark.parametrize(
    "model",
    [
        RuleSetClassifier(required_rules="if b > 1 then 1"),
        RuleSetClassifier(required_rules="if b > 1 then 1", max_complexity=4),
        RuleSetClassifier(miss_cost=20),
        *(estimator_class(class_weight="balanced") for estimator_class in ESTIMATORS),
    ],
    ids=repr,
)
def test_probabilities_stay_calibrated_when_costs_shift_decisions(model):
    model.fit(*make_risk_data(3000, 0)[:2])
    X, y, _ = make_risk_data(20_000, 1)
    flagged, risk = model.predict(X) == 1, model.predict_proba(X)[:, 1]
    assert flagged.mean() > 0.1 and y[flagged].mean() < 0.45
    assert risk[flagged].mean() == pytest.approx(y[flagged].mean(), abs=0.04)


@pytest.mark.parametrize("intercept", [-1.3, -6.5])
def test_lad_votes_are_calibrated(intercept, tmp_path):
    LADClassifier().fit(*make_risk_data(5000, 0, intercept)[:2]).save(tmp_path / "m.json")
    X, y, _ = make_risk_data(30_000, 1, intercept)
    risk = load(tmp_path / "m.json").predict_proba(X)[:, 1]
    assert log_loss(y, risk) < log_loss(y, np.full(len(y), y.mean())) + 0.001
    assert risk.min() > 0


@pytest.mark.parametrize("estimator_class", ESTIMATORS)
def test_validation_metrics_match_test_metrics(estimator_class, tmp_path):
    model = estimator_class().fit(*make_risk_data(2500, 0, -0.3, 2)[:2])
    X, y, _ = make_risk_data(20_000, 1, -0.3, 2)
    validation = model.validation_
    assert validation.accuracy == pytest.approx(model.score(X, y), abs=0.035)
    assert validation.log_loss == pytest.approx(log_loss(y, model.predict_proba(X)), abs=0.04)
    assert validation.baseline == pytest.approx(1 - y.mean(), abs=0.025)
    model.save(tmp_path / "m.json")
    assert load(tmp_path / "m.json").validation_ == validation


def test_fixed_size_skips_cross_validation():
    X, y, _ = make_risk_data(200, 0)
    for model in (RuleSetClassifier(max_complexity=6), ScorecardClassifier(penalty=1)):
        assert model.fit(X, y).validation_ is None


def test_evaluate_agrees_with_scikit_learn(cli):
    cli("fit", LOANS, "--target", "outcome", "--method", "lad", "--max-length", 1, "-o", "m.json")
    rows = pd.read_csv(LOANS)[:300]
    rows.to_csv("t.csv")
    metrics, model = json.loads(cli("evaluate", "m.json", "t.csv", "--json")), load("m.json")
    is_default, risk = rows.outcome == "default", model.predict_proba(rows)[:, 0]
    flagged = model.predict(rows) == "default"
    expected = [precision_score(is_default, flagged), recall_score(is_default, flagged)]
    expected += [roc_auc_score(is_default, risk.round(12)), log_loss(is_default, risk)]
    assert [metrics[name] for name in ("precision", "recall", "auc", "log_loss")] == pytest.approx(
        expected
    )
    assert metrics["kind"] == "other"


def test_stratified_sample_selects_every_row_with_equal_probability():
    y_encoded = np.repeat(np.arange(4), [1, 2, 3, 44])
    selection_rates = np.mean(
        [draw_stratified_sample(y_encoded, 0.2, seed) for seed in range(2000)], axis=0
    )
    assert selection_rates == pytest.approx(0.2, abs=0.03)


def test_unknown_test_labels_count_as_errors(cli):
    singletons = pd.DataFrame(
        {"message": [f"odd{index} one" for index in range(40)], "Qcode": range(40)}
    )
    pd.concat([pd.read_csv(NOTICES), singletons]).to_csv("t.csv", index=False)
    options = ["--target", "Qcode", "--text", "message", "--holdout", 0.25, "--json"]
    test_metrics = json.loads(cli("fit", "t.csv", *options, "-o", "m.json"))["holdout"]
    assert (test_metrics["rows"], test_metrics["unknown_labels"]) == (25, 10)
    assert test_metrics["accuracy"] <= 0.6


def test_training_file_is_recognised_in_any_order_and_format(cli):
    fit = ["fit", LOANS, "--target", "outcome", "--method", "lad", "--json", "-o", "m.json"]
    test_metrics = json.loads(cli(*fit, "--holdout", 0.25))["holdout"]
    pd.read_csv(LOANS).sample(frac=1, random_state=0).to_parquet("t.parquet")
    for path in (LOANS, "t.parquet"):
        metrics = json.loads(cli("evaluate", "m.json", path, "--json"))
        assert metrics["held_out"]["log_loss"] == pytest.approx(test_metrics["log_loss"])
        assert (metrics["held_out"]["rows"], metrics["training"]["rows"]) == (100, 300)
    cli("report", "m.json", LOANS, "-o", "r.html")
    for text in (cli("evaluate", "m.json", LOANS), Path("r.html").read_text()):
        assert text.index("100 test rows") < text.index("300 training rows")
    cli(*fit)
    assert "On 400 training rows" in cli("evaluate", "m.json", LOANS)


def test_python_fit_records_its_training_rows(cli):
    X = pd.read_csv(LOANS)
    RuleSetClassifier().fit(X, X.pop("outcome")).save("m.json")
    assert "On 400 training rows" in cli("evaluate", "m.json", LOANS)


def test_rare_significant_word_or_category_is_kept():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{index}" for index in row) for row in rng.integers(300, size=(1000, 8))]
    shops = [f"s{index}" for index in rng.integers(40, size=1000)]
    y = np.arange(1000) < 6
    frame = pd.DataFrame({"note": texts, "shop": shops})
    frame.loc[y] = ["volcano ash", "rare"]
    for keep, is_kept in [("telling", True), ("commonest", False)]:
        binarizer = Binarizer(max_words=200, max_categories=20, keep=keep).fit(frame, y)
        values = [condition.value for condition in binarizer.conditions_]
        assert ("volcano" in values) == ("rare" in values) == is_kept
        assert sum(condition.operator == "contains" for condition in binarizer.conditions_) == 200


def make_branch_data(seed, spread):
    branch = np.arange(4000) % 120
    risk = 0.5 + spread * np.where(branch % 2, 1, -1)
    return {"branch": [f"b{index}" for index in branch]}, np.random.default_rng(seed).random(
        4000
    ) < risk


def test_category_sets_are_learnt_only_when_significant():
    assert (
        RuleSetClassifier().fit(*make_branch_data(0, 0.48)).score(*make_branch_data(1, 0.48)) > 0.95
    )
    assert not any(
        condition.operator == "in"
        for condition in Binarizer().fit(*make_branch_data(0, 0)).conditions_
    )


def test_category_sets_do_not_leak_into_validation_metrics():
    branch = np.arange(4000) % 1000
    X, risk = {"branch": [f"b{index}" for index in branch]}, np.where(branch % 2, 0.75, 0.25)
    y, new_y = np.random.default_rng(0).random((2, 4000)) < risk
    model = RuleSetClassifier().fit(X, y)
    assert model.score(X, y) - 0.05 > model.validation_.accuracy
    assert model.validation_.accuracy == pytest.approx(model.score(X, new_y), abs=0.035)


def test_printed_and_exported_scorecards_include_intercepts(cli):
    cli("fit", LOANS, "--target", "outcome", "--method", "scorecard", "-o", "m.json")
    model = load("m.json")
    intercepts = dict(zip(model.classes_, model.content.base, strict=True))
    assert min(intercepts.values()) < 0
    frame = model.rule_frame()
    assert frame.groupby("label").base_points.first().to_dict() == intercepts
    assert {
        record["label"]: float(record["base_points"])
        for record in parse_csv_records(cli("export", "m.json"))
    } == intercepts
    text = cli("show", "m.json")
    assert (
        f"base points {min(intercepts.values())} for " in text
        and "Intercept" in model._repr_html_()
    )
    edited = model.with_rules(text + "\nbase points 99 for default")
    assert set(edited.predict(pd.read_csv(LOANS))) == {"default"}


def test_predict_command_outputs_probabilities(cli):
    cli("fit", LOANS, "--target", "outcome", "--method", "lad", "-o", "m.json")
    model, rows = load("m.json"), parse_csv_records(cli("predict", "m.json", LOANS))
    probabilities = pd.DataFrame(model.predict_proba(pd.read_csv(LOANS)), columns=model.classes_)
    expected = [probabilities[row["prediction"]][index] for index, row in enumerate(rows)]
    assert [float(row["probability"]) for row in rows] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "model",
    [*(estimator_class() for estimator_class in ESTIMATORS), LADClassifier(voters=3)],
    ids=repr,
)
def test_added_rule_without_weight_determines_the_prediction(model, notices):
    model.fit(*notices)
    assert model.predict(["RWY 09 NOT CLSD"]).tolist() != ["LPAS"]
    rule = 'if text contains "not" and text contains "clsd" then LPAS'
    edited = model.model_.with_rules(f"{model}\n{rule}")
    assert edited.predict(["RWY 09 NOT CLSD"]).tolist() == ["LPAS"]
    assert (edited.predict(notices[0]) == model.predict(notices[0])).all()


@pytest.mark.parametrize("estimator_class", ESTIMATORS)
def test_model_is_invariant_to_row_order_and_frequency_weights(estimator_class):
    X = pd.read_csv(LOANS).drop(columns="loan_id")
    rng = np.random.default_rng(0)
    y = X.pop("outcome").where(rng.random(len(X)) < 0.8, "default")
    order, weights = rng.permutation(len(X)), rng.integers(0, 4, len(X))
    assert (
        estimator_class().fit(X, y).model_.content
        == estimator_class().fit(X.iloc[order], y[order]).model_.content
    )
    copies = order.repeat(weights[order])
    weighted, repeated = (
        estimator_class().fit(X, y, weights),
        estimator_class().fit(X.iloc[copies], y[copies]),
    )
    assert weighted.model_.content == repeated.model_.content


def test_holdout_is_invariant_to_row_order(cli):
    pd.read_csv(LOANS).sample(frac=1, random_state=1).to_csv("t.csv", index=False)
    for name, path in [("a", LOANS), ("b", "t.csv")]:
        cli("fit", path, "--target", "outcome", "--holdout", 0.2, "-o", name)
    assert Path("a").read_text() == Path("b").read_text()


def test_duplicated_noise_yields_no_rules():
    X, y, _ = make_risk_data(300, 0, intercept=0, slope=0)
    assert not RuleSetClassifier().fit(X, y, sample_weight=np.full(300, 4)).rules_


def test_frequency_weights_give_calibrated_probabilities():
    X = pd.DataFrame({"smokes": [0, 0, 1, 1]})
    model = RuleSetClassifier().fit(X, [0, 1, 0, 1], [900_000, 100_000, 30_000, 70_000])
    assert model.predict_proba(X[1:3])[:, 1] == pytest.approx([0.1, 0.7], abs=0.01)
