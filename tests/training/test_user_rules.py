"""Required, forbidden and warm-start rules, and the parsing of printed rules."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

from rulegen import InputError, LADClassifier, RuleSetClassifier, ScorecardClassifier, load
from rulegen.conditions import Above, AtMost, Equals, IsMissing, OneOf
from rulegen.data.column import format_category
from rulegen.data.schema import CategoryInput, DateInput, NumberInput
from rulegen.model.parsing import parse_rules
from rulegen.model.rule import Rule
from tests.support.paths import NOTICES

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "weight": rng.integers(0, 20, 200),
        "age": rng.integers(0, 80, 200),
        "colour": rng.choice(list("rgb"), 200),
    }
)
Y = ((X.weight > 14) | ((X.age > 60) & (X.colour == "r"))) * 1
names = st.text(min_size=1) | st.sampled_from(
    ["and", "Then", "not", "group", "7", "a<=b", "x.", "is"]
)


@given(
    names,
    names,
    names,
    st.floats(allow_nan=False, allow_infinity=False),
    st.sampled_from([2.5, -0.5]),
    st.data(),
)
def test_printed_rule_round_trips(column, value, label, threshold, weight, data):
    value = format_category(value + "!")
    inputs = [CategoryInput(column, (value, "b")), NumberInput(column + "2"), DateInput("day")]
    candidates = [
        Equals(column, value),
        OneOf(column, (value, "b")),
        IsMissing(column),
        Above(column + "2", threshold),
        AtMost(column + "2", 1e-7),
        AtMost("day", "2020-01-02T10:30"),
    ]
    conditions = data.draw(st.lists(st.sampled_from(candidates), min_size=1, unique=True))
    rule = Rule(label, tuple(conditions), weight)
    (parsed,) = parse_rules(str(rule), inputs, [label])
    assert (parsed.label, set(parsed.conditions), parsed.is_against) == (
        label,
        set(conditions),
        weight < 0,
    )


@pytest.mark.parametrize(
    "estimator", [RuleSetClassifier(), LADClassifier(voters=3), ScorecardClassifier()], ids=repr
)
def test_printed_model_round_trips(estimator):
    model = estimator.fit(X, X.age // 16).model_
    assert model.with_rules(str(model)).content == model.content


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("if wieght > 5 then 1", "line 2: there is no column 'wieght'; did you mean 'weight'"),
        ("if weight > 5 then 2", "line 2: there is no class '2'"),
        ("if weight => 5 then 1", "line 2: expected a name or a value"),
        ("if weight > five then 1", "line 2: .* is invalid for the number column"),
        ("weight > 5", "line 2: expected 'if'"),
        ("if colour = green then 1", "there is no category 'green'"),
        ("if age > 500 then 1", "'age > 500' holds on no training row"),
        ("if age > 5 then 0", "rules only for the positive class, 1"),
        (
            "if age > 5 and weight > 1 and colour = r then 1",
            "need a max_complexity of 6, but it is 5",
        ),
    ],
)
def test_invalid_required_rule_raises_before_solving(line, message):
    with pytest.raises(InputError, match=message):
        RuleSetClassifier(max_complexity=5, required_rules=["if age > 70 then 1", line]).fit(X, Y)


@pytest.mark.parametrize(
    "overrides", [{}, {"prove": True}, {"time_limit": 1e-6}, {"max_rules": 1}], ids=str
)
def test_required_and_forbidden_hold_in_every_model(overrides):
    required = "if 30.5 < age <= 33 then 1"
    model = clone(
        RuleSetClassifier(
            required_rules=required, forbidden="colour", max_complexity=8, **overrides
        )
    )
    rules = model.fit(X, Y).rules_
    assert required in map(str, rules)
    assert "colour" not in "".join(map(str, rules))
    assert sum(1 + len(rule.conditions) for rule in rules) <= 8
    missed = (model.predict(X) < Y).sum()
    assert model.results_[1].objective == missed + sum(rule.covers - rule.correct for rule in rules)


@pytest.mark.parametrize("estimator_class", [RuleSetClassifier, LADClassifier, ScorecardClassifier])
def test_forbidden_word_is_in_no_rule(estimator_class, notices):
    word = estimator_class().fit(*notices).rules_[0].conditions[0].value
    rules = estimator_class(forbidden=[word.upper()]).fit(*notices).rules_
    assert word not in {condition.value for rule in rules for condition in rule.conditions}
    with pytest.raises(InputError, match="no column or word 'qqq'"):
        estimator_class(forbidden=["qqq"]).fit(*notices)


def test_warm_start_objective_is_kept_under_a_time_limit():
    previous = RuleSetClassifier().fit(X, Y)
    refitted = RuleSetClassifier(start_rules=previous.model_, time_limit=1e-6).fit(X, Y)
    assert refitted.results_[1].objective == previous.results_[1].objective


def test_edit_require_and_start_on_the_command_line(cli):
    fit = ["fit", NOTICES, "--target", "Qcode", "--text", "message", "-o", "m.json"]
    cli(*fit, "--prove")
    new_rule = f'if message contains "Zebra" then {load("m.json").classes_[-1]}'
    Path("rules.txt").write_text(cli("show", "m.json") + new_rule)
    assert "Proved" not in cli("edit", "m.json", "rules.txt", "-o", "new.json")
    assert load("new.json").predict(["zebra"]).tolist() == [load("m.json").classes_[-1]]
    assert "holds on no training row" in cli(*fit, "--require", "rules.txt", fails=True)
    cli(*fit, "--start", "new.json")
