"""The commands on a rule list."""

import csv
import json
import re
from pathlib import Path

import pandas as pd
import pytest

import rulegen
from tests.support.paths import LOANS, NOTICES

TABLE_ARGUMENTS = [LOANS, "--target", "outcome", "--method", "list"]
TEXT_ARGUMENTS = [NOTICES, "--target", "Qcode", "--text", "message", "--method", "list"]


@pytest.fixture(params=[TABLE_ARGUMENTS, TEXT_ARGUMENTS], ids=["table", "text"])
def fit_arguments(request, cli):
    """Fit ``model.json``, print it to ``rules.txt``, and return the arguments of the fit."""
    cli("fit", *request.param, "-o", "model.json")
    Path("rules.txt").write_text(cli("show", "model.json"))
    return request.param


def read_rules(model_path):
    return [(set(rule.conditions), rule.label) for rule in rulegen.load(model_path).rules_]


def test_unchanged_text_gives_same_model(cli, fit_arguments):
    cli("edit", "model.json", "rules.txt", "-o", "edited.json")
    assert rulegen.load("edited.json").content == rulegen.load("model.json").content


@pytest.mark.parametrize(("method", "text"), [("list", "else default"), ("rules", "")])
def test_deleting_all_rules_makes_no_claim_about_search(cli, method, text):
    cli("fit", LOANS, "--target", "outcome", "--method", method, "-o", "model.json")
    Path("rules.txt").write_text(text)
    summary = cli("edit", "model.json", "rules.txt", "-o", "edited.json")
    assert summary.startswith("0 rules")
    assert "beats always predicting" not in summary


def test_printed_list_can_be_required_without_else_branch(cli, fit_arguments):
    arguments = [*fit_arguments, "--require", "rules.txt", "--penalty", 1000, "-o", "new.json"]
    text = Path("rules.txt").read_text()
    else_branch = re.findall(r"(?m)^else .*", text)[-1]
    assert f"remove the line {else_branch!r}" in cli("fit", *arguments, fails=True)
    Path("rules.txt").write_text(text.replace(else_branch, ""))
    cli("fit", *arguments)
    assert read_rules("new.json") == read_rules("model.json") != []


def test_explanations_match_support_and_accuracy(cli, fit_arguments):
    data_path, _, target = fit_arguments[:3]
    rows = list(csv.DictReader(cli("predict", "model.json", data_path, "--explain").splitlines()))
    supports = re.findall(r"# (rule \d+|default): .*support (\d+)", Path("rules.txt").read_text())
    branch_counts = pd.Series([row["reason"].partition(":")[0] for row in rows]).value_counts()
    assert branch_counts.to_dict() == {branch: int(support) for branch, support in supports}
    is_correct = pd.read_csv(data_path)[target] == [row["prediction"] for row in rows]
    metrics = json.loads(cli("evaluate", "model.json", data_path, "--json"))
    assert metrics["accuracy"] == pytest.approx(is_correct.mean())


@pytest.mark.parametrize("command", [["fit", "-o", "model.json"], ["bench", "fits"]])
@pytest.mark.parametrize("role", ["master", "finalizer"])
def test_unused_backend_role_is_rejected(cli, command, role):
    error = cli(*command, *TABLE_ARGUMENTS, f"--{role}", "highs", fails=True)
    assert role in error
    assert "method list" in error
