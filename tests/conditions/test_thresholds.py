"""Inclusive and exclusive bounds, checked against Python's comparison operators."""

import itertools
import operator

import numpy as np
import pandas as pd
import pytest

import rulegen
from rulegen.data.schema import DateInput, NumberInput
from rulegen.fitted_model import Model
from rulegen.model.content import Content, TrainingRecord
from tests.support.paths import LOANS
from tests.support.sql_checks import assert_agrees, build_frame

OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
NUMBERS = [0.1, float(np.nextafter(0.3, 0)), 0.3, float(np.nextafter(0.3, 1)), 4.9, 5, 6]
DATES = ["2023-02-28T23:59:59", "2023-03-01", "2023-03-01T00:00:01", "2024-01-01", "2024-01-02"]


def build_edited_model(schema, text, method="test"):
    content = Content(("no", "yes"), (schema,), (), "points", (0.5, 0), TrainingRecord(method))
    return Model(content).with_rules(text)


def generate_cases(low, high):
    for symbol, compare in OPERATORS.items():
        yield f"x {symbol} {low}", lambda cell, compare=compare: compare(cell, low)
    for first, second in itertools.product(["<", "<="], repeat=2):
        yield (
            f"{low} {first} x {second} {high}",
            lambda cell, first=first, second=second: (
                OPERATORS[first](low, cell) and OPERATORS[second](cell, high)
            ),
        )


@pytest.mark.parametrize(
    ("schema", "cells", "low", "high"),
    [(NumberInput("x"), NUMBERS, 0.3, 5), (DateInput("x"), DATES, "2023-03-01", "2024-01-01")],
)
def test_bounds_are_exact_after_saving_and_in_sql(schema, cells, low, high, tmp_path):
    frame = build_frame([*cells, None])
    for text, is_satisfied in generate_cases(low, high):
        build_edited_model(schema, f"if {text} then yes").save(tmp_path / "model.json")
        model = rulegen.load(tmp_path / "model.json")
        assert str(model.rules_[0]) == f"if {text} then yes"
        assert list(model.predict(frame) == "yes") == [*map(is_satisfied, cells), False]
        for engine in ("sqlite", "duckdb"):
            assert_agrees(engine, model, frame)


def test_card_ranges_preserve_bound_inclusivity():
    text = "Card for yes\n+1 x >= 3\n+2 x > 3\n+4 x < 5\n+8 x >= 9"
    model = build_edited_model(NumberInput("x", special_values=(9.0,)), text, "scorecard")
    assert [(str(line), line.points) for line in model.card.lines] == [
        ("x < 3", 4),
        ("3 <= x <= 3", 5),
        ("3 < x < 5", 7),
        ("5 <= x < 9", 3),
        ("x >= 9", 11),
    ]


def test_required_rule_with_inclusive_lower_bound():
    X = pd.read_csv(LOANS)
    y = X.pop("outcome")
    text = "if 1 <= years_employed < 3 then default"
    model = rulegen.RuleSetClassifier(required_rules=text, max_complexity=8).fit(X, y)
    (rule,) = (rule for rule in model.rules_ if str(rule) == text)
    assert rule.covers == X.years_employed.isin([1, 2]).sum()
