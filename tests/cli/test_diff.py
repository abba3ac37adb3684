"""Comparisons of two models, by `rulegen.diff` and `rulegen diff`."""

import itertools
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rulegen
from rulegen.data.schema import NumberInput
from rulegen.model.content import Content, RuleListData, TrainingRecord
from tests.support.paths import LOANS

RELEASED = Path(__file__).parents[1] / "released"
INPUTS = (NumberInput("x"), NumberInput("z"))


def build_model(text, classes=("no", "yes"), method="rules"):
    content = Content(classes, INPUTS, (), "points", (0.5, 0), TrainingRecord(method, "y"))
    if method == "list":
        content = replace(content, scoring="first_match", rule_list=RuleListData((0.5, 0.5), ()))
    return rulegen.Model(content).with_rules(text)


def test_rules_are_matched_whatever_the_order_of_conditions():
    old = "if x > 1 and z <= 2 then yes\nweight 1\nif x = 7 then yes\nweight 1\nif z > 5 then yes"
    new = "if z >= 5 then yes\nweight 1\nif z <= 2 and x > 1 then yes\nweight 2\nif x = 8 then no"
    result = rulegen.diff(build_model(f"{old}\nweight 1"), build_model(new))
    assert [version.rule for version in result.added] == ["if x = 8 then no"]
    assert [version.rule for version in result.removed] == ["if x = 7 then yes"]
    assert [change.fields for change in result.changed] == [("weight",), ("threshold",)]


def test_only_the_moved_rule_of_a_list_changes_position():
    def build_list(values):
        lines = (f"if x = {value} then yes\n" for value in values)
        return build_model("".join(lines) + "else no", method="list")

    result = rulegen.diff(build_list([1, 2, 3, 4]), build_list([9, 4, 1, 2, 3]))
    (change,) = result.changed
    assert (change.fields, change.old.position, change.new.position) == (("position",), 4, 2)
    assert result.unchanged_count == 3


def test_labels_of_different_types_are_the_same_class():
    old, new = (build_model("if x > 1 then 1", classes) for classes in [(0, 1), ("0", "1")])
    result = rulegen.diff(old, new, pd.DataFrame({"x": [0, 2]}), [0, 1])
    assert (result.unchanged_count, result.changed_rows, result.properties) == (1, [], {})
    assert result.new_metrics[0].accuracy == 1


def test_released_models_of_all_methods_and_formats(cli):
    paths = sorted(RELEASED.glob("*-table.json"))
    assert len(paths) >= 10
    frame = pd.read_csv(LOANS)
    for old, new in itertools.pairwise(paths):
        assert "0 added, 0 removed, 0 changed" in cli("diff", old, old)
        result = json.loads(cli("diff", old, new, LOANS, "--json"))
        before, after = (rulegen.load(path).predict(frame) for path in (old, new))
        expected_lines = (np.flatnonzero(before != after) + 2).tolist()
        assert [row["line"] for row in result["changed_rows"]] == expected_lines
    assert "column " in cli("diff", paths[0], RELEASED / "v1-scorecard-text.json")


def test_changed_rows_metrics_and_escaping(cli, tmp_path):
    build_model("if x > 1 then yes").save("old.json")
    build_model('if z >= 1 then "\\u001b[2J"', ("no", "\x1b[2J")).save("new.json")
    (tmp_path / "data.csv").write_text("id,x,z,y\na,0,0,no\n=1+1,2,0,yes\nc,0,1,no\n")
    output = cli("diff", "old.json", "new.json", "data.csv", "--keep", "id", "-o", "rows.csv")
    assert "changes on 2 of 3 rows" in output
    assert "Old model, on 3 rows:\naccuracy 1.000" in output
    assert "New model, on 3 rows:\naccuracy 0.333" in output
    assert "\x1b" not in output
    assert pd.read_csv("rows.csv")[["id", "line"]].to_numpy().tolist() == [["'=1+1", 3], ["c", 4]]
    (tmp_path / "data.csv").write_text("x,z\n2,0\n")
    assert "no metrics" in cli("diff", "old.json", "new.json", "data.csv")


@pytest.mark.parametrize("option", ["--output", "--keep", "--target"])
def test_options_that_need_data(cli, option):
    assert f"{option} requires DATA" in cli("diff", "a.json", "b.json", option, "x", fails=True)
