import json
import os
import pickle
import re
import subprocess
import sys
from contextlib import nullcontext

import duckdb
import numpy as np
import pandas as pd
import pytest

import rulegen
from rulegen.binarization.cuts import Target
from rulegen.conditions import PluginCondition
from rulegen.conditions.plugin_registry import find_kind
from rulegen.data.frames import to_table
from rulegen.data.schema import CategoryInput, NumberInput, TextInput
from rulegen.engine.limits import Limits
from rulegen.model.content import Content, TrainingRecord
from tests.conditions.conftest import EXAMPLE_SOURCE, clear_plugin_caches

CODE_FORMAT = r"(^|\s)[a-z]{2}\-\d{3}(\s|$)"
MULTIPLE_SOURCE = """
from rulegen.plugin import ConditionKind, hookimpl

class MultipleOf(ConditionKind):
    operator = "multiple of"
    column_kinds = ("number",)

    def evaluate_values(self, operand, values):
        return [value % float(operand) == 0 for value in values]

    def format_sql(self, operand, value_sql, operand_sql, dialect):
        return f"{value_sql} % {float(operand)} = 0"

@hookimpl
def rulegen_conditions():
    return [MultipleOf()]
"""


def make_codes(seed, code_count=20, repeat_count=4):
    """Return codes whose class depends only on the number of letters."""
    random = np.random.default_rng(seed)
    codes = [
        "".join(random.choice(list("ABCDEFGHJKLMNP"), 2 + index % 2))
        + f"-{random.integers(100, 999)}"
        for index in range(code_count)
    ] * repeat_count
    return pd.DataFrame({"code": codes}), ["old" if code[2] == "-" else "new" for code in codes]


def make_binarizer(kind="categorical"):
    # A learnt set of categories would cover the same training rows as the pattern.
    return rulegen.Binarizer(extra_conditions="matches", category_sets=False, **{kind: "code"})


def make_model(source, condition_text):
    """Return a model that predicts "yes" exactly where `condition_text` holds."""
    content = Content(("no", "yes"), (source,), (), "points", (0.5, 0.0), TrainingRecord("rules"))
    return rulegen.Model(content).with_rules(f"if {condition_text} then yes")


@pytest.mark.parametrize("kind", ["text", "categorical"])
@pytest.mark.parametrize("name", ["RuleSetClassifier", "LADClassifier", "ScorecardClassifier"])
def test_fit_generalises_and_round_trips(install_plugin, tmp_path, name, kind):
    install_plugin()
    estimator = getattr(rulegen, name)(binarizer=make_binarizer(kind), n_jobs=1)
    estimator.fit(*make_codes(0)).save(tmp_path / "model.json")
    model = rulegen.load(tmp_path / "model.json")
    X, y = make_codes(1, repeat_count=1)
    with pytest.warns(rulegen.NewValuesWarning) if kind == "categorical" else nullcontext():
        assert model.predict(X).tolist() == y
    assert "code matches" in str(model)
    assert model.with_rules(str(model)).content == model.content
    assert "code matches" in "".join(map(str, model.explain(make_codes(0)[0][:2])))


def test_installation_does_not_change_candidates(install_plugin):
    expected = rulegen.Binarizer(text="code").fit(*make_codes(0)).conditions_
    install_plugin()
    assert rulegen.Binarizer(text="code").fit(*make_codes(0)).conditions_ == expected


@pytest.mark.parametrize("method", ["rules", "lad", "scorecard", "list"])
def test_commands_accept_plugin_conditions(install_plugin, cli, tmp_path, method):
    entry_points_path = install_plugin()
    X, y = make_codes(0)
    X.assign(age=y).to_csv("codes.csv", index=False)
    options = ["--target", "age", "--text", "code", "--extra-conditions", "matches", "--jobs", 1]
    cli("fit", "codes.csv", *options, "--method", method, "-o", "model.json")
    cli("report", "model.json", "codes.csv", "-o", "report.html")
    assert "code matches" in (tmp_path / "report.html").read_text()
    assert json.loads(cli("backends", "--json"))["failed_plugins"] == []

    edited_text = cli("show", "model.json").replace("d{3}", "d{3,4}")
    (tmp_path / "rules.txt").write_text(edited_text)
    cli("edit", "model.json", "rules.txt", "-o", "edited.json")
    (tmp_path / "new.csv").write_text("code\nZZ-0000\nZZZ-0000\n")
    lines = cli("predict", "edited.json", "new.csv", "--explain").splitlines()[1:]
    assert [line.partition(",")[0] for line in lines] == ["old", "new"]
    assert "rulegen-regex" in cli("export", "model.json", "--sql", "codes", fails=True)

    entry_points_path.unlink()
    clear_plugin_caches()
    assert "rulegen-regex" in cli("show", "model.json", fails=True)


def test_required_rule_needs_no_setting(install_plugin):
    install_plugin()
    required = 'if code matches "^..-" then old'
    estimator = rulegen.RuleSetClassifier(text="code", required_rules=required, n_jobs=1)
    assert required in map(str, estimator.fit(*make_codes(0)).rules_)


def test_forbidden_word_excludes_matching_conditions(install_plugin):
    install_plugin()
    estimator = rulegen.RuleSetClassifier(
        text="code", forbidden="closed", required_rules='if code matches "cl.s" then a'
    )
    with pytest.raises(rulegen.InputError, match="is forbidden"):
        estimator.fit(pd.DataFrame({"code": ["runway closed", "runway open"]}), ["a", "b"])


def test_fold_excludes_conditions_from_validation_rows(install_plugin):
    install_plugin()
    X, y = make_codes(0)
    method = rulegen.RuleSetClassifier(binarizer=make_binarizer())
    data = method.prepare(to_table(X), y, None, Limits.after(None)).data
    index = data.offer.conditions.index(
        PluginCondition("code", CODE_FORMAT, "matches", "rulegen-regex")
    )
    for label, expected_support in [("old", True), ("new", False)]:
        rows = np.flatnonzero(data.labels.codes == data.labels.names.index(label))
        target = Target(data.labels.codes[rows], data.weights[rows], 2)
        bits = data.offer.refit_literals(data.literals.bits, rows, target)
        assert bits[index].any() == expected_support


@pytest.mark.filterwarnings("ignore::rulegen.NewValuesWarning")
def test_hashing_categories_preserves_predictions(install_plugin):
    install_plugin()
    categories = tuple(f"Bay {number}" for number in range(20))
    model = make_model(CategoryInput("code", categories), 'code matches "^bay 1$"')
    redacted = rulegen.Model(model.content.redact_unused_categories())
    X = pd.DataFrame({"code": ["Bay 1", "BAY  1", "Bay 12", None]})
    assert redacted.content.inputs[0].categories == ()
    assert model.predict(X).tolist() == redacted.predict(X).tolist() == ["yes", "yes", "no", "no"]


@pytest.mark.parametrize(
    ("source", "condition_text", "cells"),
    [
        (TextInput("x"), r'''x matches "^$|it's \\d"''', ["IT'S 5", "its 5", "", None]),
        (NumberInput("x", special_values=(-9.0,)), 'x multiple of "3"', [6, 7, -9, None]),
    ],
)
def test_sql_agrees_with_predict(install_plugin, source, condition_text, cells):
    install_plugin()
    install_plugin("multiple", MULTIPLE_SOURCE)
    model, X = make_model(source, condition_text), pd.DataFrame({"x": cells, "id": range(4)})
    connection = duckdb.connect()
    connection.register("cells", X)
    query = f"SELECT prediction FROM ({model.to_sql('cells', 'duckdb')}) ORDER BY id"
    predictions = [row[0] for row in connection.execute(query).fetchall()]
    assert predictions == model.predict(X).tolist() == ["yes", "no", "no", "no"]


@pytest.mark.parametrize(
    ("source", "message"),
    [(TextInput("x"), "'rulegen-regex' has no SQL"), (CategoryInput("x"), "cannot normalise")],
)
def test_unsupported_sql_is_rejected(install_plugin, source, message):
    install_plugin()
    with pytest.raises(rulegen.InputError, match=message):
        make_model(source, 'x matches "a"').to_sql("cells", "sqlite")


def test_load_without_plugin_names_package_and_imports_nothing(install_plugin, tmp_path):
    entry_points = install_plugin("unregistered")
    make_model(TextInput("x"), 'x matches "a"').save(tmp_path / "model.json")
    entry_points.unlink()
    del sys.modules["unregistered"]
    clear_plugin_caches()
    with pytest.raises(rulegen.BackendError, match="'matches' of the package 'unregistered'"):
        rulegen.load(tmp_path / "model.json")
    assert "unregistered" not in sys.modules


def test_new_process_loads_plugins_only_for_plugin_conditions(install_plugin, tmp_path):
    install_plugin()
    make_model(TextInput("x"), 'x contains "a"').save(tmp_path / "bundled.json")
    model = make_model(TextInput("x"), 'x matches "^a"')
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(model))
    script = """
import pathlib, pickle, sys, rulegen
assert rulegen.load("bundled.json").predict(["a"]).tolist() == ["yes"]
assert not {"pluggy", "rulegen_regex"} & sys.modules.keys()
model = pickle.loads(pathlib.Path("model.pickle").read_bytes())
assert model.predict(["ab", "ba"]).tolist() == ["yes", "no"]
assert not {"numba", "sklearn", "highspy"} & sys.modules.keys()
"""
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)


@pytest.mark.parametrize("operator", ["contains", "contains any", "has", "between"])
def test_bundled_operator_collision_is_rejected(install_plugin, operator):
    install_plugin(source=EXAMPLE_SOURCE.replace('"matches"', repr(operator)))
    with pytest.raises(rulegen.InputError, match="collides with the bundled"):
        find_kind(operator)


def test_ambiguous_operator_is_rejected_but_saved_model_loads(install_plugin, tmp_path):
    install_plugin()
    make_model(TextInput("x"), 'x matches "a"').save(tmp_path / "model.json")
    install_plugin("other", EXAMPLE_SOURCE.replace("is not None", "is None"))
    with pytest.raises(rulegen.BackendError, match="uninstall one"):
        make_binarizer().fit(*make_codes(0))
    assert rulegen.load(tmp_path / "model.json").predict(["a", "b"]).tolist() == ["yes", "no"]


@pytest.mark.parametrize(
    ("source", "condition_text", "message"),
    [
        (TextInput("x"), 'x matches "("', "invalid operand"),
        (NumberInput("x"), 'x matches "1"', "invalid for the number column"),
        (TextInput("x"), 'x match "a"', "or 'matches', got 'match'"),
    ],
)
def test_invalid_condition_is_rejected(install_plugin, source, condition_text, message):
    install_plugin()
    with pytest.raises(rulegen.InputError, match=re.escape(message)):
        make_model(source, condition_text)


def test_inapplicable_operator_is_rejected(install_plugin):
    install_plugin()
    with pytest.raises(rulegen.InputError, match="requires a text or category column"):
        rulegen.Binarizer(extra_conditions="matches").fit([[1.5], [2.5]])


def test_non_boolean_result_is_rejected(install_plugin):
    install_plugin(source=EXAMPLE_SOURCE.replace(" is not None", ""))
    with pytest.raises(rulegen.BackendError, match="must return 2 Booleans"):
        make_model(TextInput("x"), 'x matches "a"').predict(["a", "b"])
