"""Undefined metrics, edited rules and CSV output."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from rulegen import (
    EqualOpportunity,
    MinPrecision,
    RuleSetClassifier,
    ScorecardClassifier,
    load,
)
from rulegen.model.metrics import evaluate_model
from tests.support.outputs import parse_csv_records
from tests.support.paths import LOANS, NOTICES

SMALL_MODEL_OPTIONS = ["--max-complexity", "6", "--max-length", "2"]


def read_loans():
    X = pd.read_csv(LOANS)
    return X, X.pop("outcome")


@pytest.fixture(scope="module")
def loan_model():
    return RuleSetClassifier(max_complexity=6, max_length=2).fit(*read_loans()).model_


@pytest.mark.parametrize("regions", [["north"], ["north", "west"]])
def test_recall_of_group_without_positive_rows_is_undefined(cli, regions):
    table = pd.read_csv(LOANS)
    table["region"] = np.resize(regions, len(table))
    table.loc[(table.outcome != "default") & (table.index % 3 == 0), "region"] = "south"
    table.to_csv("regions.csv", index=False)
    options = ["--drop", "region", "--equal-opportunity", "region", "0.05", "--holdout", "0.3"]
    cli("fit", "regions.csv", "--target", "outcome", *options, *SMALL_MODEL_OPTIONS, "-o", "m.json")

    summary = cli("show", "m.json")
    by_region = cli("evaluate", "m.json", "regions.csv", "--by", "region")
    assert "Undefined on training rows and test rows: the recall of group south" in summary
    assert "groups without a positive row: south." in by_region
    is_gap_undefined = len(regions) == 1
    assert ("It is undefined on training rows" in summary) == is_gap_undefined
    assert ("The recall gap is undefined" in by_region) == is_gap_undefined


def test_recall_gap_of_single_group_is_undefined():
    X, y = read_loans()
    model = RuleSetClassifier(max_complexity=4, constraints=[EqualOpportunity("region", 0.05)])
    summary = str(model.fit(X.assign(region="north"), y))
    assert "It is undefined on training rows" in summary
    assert "region has fewer than two groups" in summary


def test_edited_rule_has_no_statistics_in_any_output(cli, loan_model):
    unchanged_rule = loan_model.rules_[0]
    loan_model.with_rules(f"if income <= 12345 then default\n{unchanged_rule}").save("m.json")
    model = load("m.json")
    assert math.isnan(model.rules_[0].precision)
    assert math.isnan(model.rules_[0].recall)

    listing = cli("show", "m.json")
    assert listing.count(", no training statistics") == listing.count(", support ") == 1
    assert model.with_rules(listing).content == model.content
    edited, unchanged = json.loads(cli("show", "m.json", "--json"))["rules"]
    assert (edited["covers"], unchanged["covers"]) == (None, unchanged_rule.covers)
    edited, unchanged = parse_csv_records(cli("export", "m.json"))[:2]
    assert {edited[name] for name in ("covers", "correct", "precision", "recall")} == {""}
    assert int(unchanged["covers"]) == unchanged_rule.covers
    assert model.rule_frame().precision.isna().tolist()[:2] == [True, False]
    assert model._repr_html_().count("<td>–</td>") == 2


def test_edit_discards_constraint_values_and_bounds():
    estimator = RuleSetClassifier(max_complexity=6, max_length=2, constraints=[MinPrecision(0.8)])
    model = estimator.fit(*read_loans()).model_
    edited = model.with_rules("if income > 0 then default")
    assert "Constraint" in str(model)
    assert "Constraint" not in str(edited)
    assert not edited.content.training.history


@pytest.mark.parametrize(("method", "has_lists"), [("scorecard", False), ("rules", True)])
def test_list_metrics_are_omitted_for_scorecards(cli, method, has_lists):
    options = ["--target", "Qcode", "--text", "message", "--method", method, "--holdout", "0.2"]
    assert ("Whole-list" in cli("fit", NOTICES, *options, "-o", "m.json")) == has_lists
    metrics = json.loads(cli("evaluate", "m.json", NOTICES, "--json"))
    for name in ("whole_list", "mean_list_length", "max_list_length", "several_candidates"):
        assert (metrics[name] is not None) == has_lists


def test_log_loss_excludes_unknown_labels():
    X, y = read_loans()
    model = ScorecardClassifier(max_rules=5).fit(X, y).model_
    is_known = y.index >= 10
    metrics = evaluate_model(model, X, y.where(is_known, "pending"))
    expected = log_loss(y[is_known], model.predict_proba(X[is_known]))
    assert metrics.overall.log_loss == pytest.approx(expected)
    assert metrics.unknown_labels == 10
    assert metrics.accuracy == pytest.approx(np.mean((model.predict(X) == y) & is_known))


def test_log_loss_is_undefined_without_known_labels(cli, loan_model):
    loan_model.save("m.json")
    pd.read_csv(LOANS).assign(outcome="pending").to_csv("pending.csv", index=False)
    arguments = ["m.json", "pending.csv", "--target", "outcome"]
    assert "log loss undefined" in cli("evaluate", *arguments)
    cli("report", *arguments, "-o", "report.html")
    assert "<dt>Log loss</dt><dd>–</dd>" in Path("report.html").read_text()


def test_kept_formulas_are_escaped(cli, loan_model):
    formulas = ["= +1+1", "=1+1", "\t+ - A1", "@ = SUM(A1)", "- - 1+1", "＝1+1", "=\n+A1"]
    plain_cells = ["-5", "+1.5", "-", "+ +", "a = 1"]
    loan_model.save("m.json")
    notes = formulas + plain_cells
    pd.read_csv(LOANS).head(len(notes)).assign(note=notes).to_csv("notes.csv", index=False)
    cli("predict", "m.json", "notes.csv", "--keep", "note", "-o", "out.csv")
    written = [row["note"] for row in parse_csv_records(Path("out.csv").read_text("utf-8"))]
    assert written == [f"'{formula}" for formula in formulas] + plain_cells


@pytest.mark.parametrize("name", ["out.xlsx", "OUT.XLS", "out.parquet", "out.csv.gz", "out.json"])
@pytest.mark.parametrize("command", ["predict", "export"])
def test_csv_is_not_written_under_suffix_of_another_format(cli, loan_model, command, name):
    loan_model.save("m.json")
    assert f"cannot write {name}" in cli(command, "m.json", LOANS, "-o", name, fails=True)
    assert not Path(name).exists()
