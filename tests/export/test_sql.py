"""On every engine, the exported query returns the result of `predict`, or NULL."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rulegen import (
    Binarizer,
    InputError,
    LADClassifier,
    RuleListClassifier,
    RuleSetClassifier,
    ScorecardClassifier,
)
from rulegen.conditions import parse_conditions
from rulegen.conditions.lexer import TokenStream
from rulegen.data.schema import NumberInput
from rulegen.fitted_model import Model
from rulegen.model.content import Content, ProbabilityCalibration, TrainingRecord
from rulegen.model.rule import Rule
from tests.support.engines import ENGINES, connect_database, run_query
from tests.support.paths import LOANS
from tests.support.sql_checks import assert_agrees, assert_agrees_or_null, build_model

pytestmark = [
    pytest.mark.parametrize("engine", ENGINES),
    pytest.mark.filterwarnings("ignore::rulegen.NewValuesWarning"),
]
SPECIAL_STRINGS = ["it's", 'say "x"', "a\\", "%s; DROP TABLE t; --", "*[?", "$1", "é\nü", "\x1b[0m"]
ESTIMATORS = {
    "rules": RuleSetClassifier(),
    "paper ranking": RuleSetClassifier(max_complexity=10, ranking="paper"),
    "lad": LADClassifier(max_rules=5),
    "voters": LADClassifier(max_rules=4, voters=3),
    "uncalibrated voters": LADClassifier(max_rules=4, voters=3, calibrated=False),
    "scorecard": ScorecardClassifier(class_weight="balanced"),
    "integer scorecard": ScorecardClassifier(max_conditions=12, max_points=4),
    "list": RuleListClassifier(),
    "weighted list": RuleListClassifier(penalty=0.5, class_weight="balanced"),
}


@pytest.mark.parametrize("method", ESTIMATORS)
def test_fitted_table_models(engine, method):
    loans = pd.read_csv(LOANS, parse_dates=["opened"])
    X = loans.drop(columns=["loan_id", "outcome"])
    model = ESTIMATORS[method].fit(X, loans.outcome)
    assert_agrees(engine, model, X[:60])
    assert_agrees(engine, model, X[:20].astype(str))


@pytest.mark.parametrize("method", ["rules", "voters", "scorecard", "list"])
def test_fitted_text_models(engine, method, notices):
    X = pd.DataFrame({"message": notices[0]})
    assert_agrees(engine, ESTIMATORS[method].fit(X, notices[1]), X[::6])


@pytest.mark.parametrize(
    ("estimator_class", "penalty"), [(ScorecardClassifier, 0.1), (RuleListClassifier, 0.5)]
)
def test_special_characters_in_names_and_values(engine, estimator_class, penalty):
    rng = np.random.default_rng(0)
    names = [*SPECIAL_STRINGS[:4], "é\nü", "text"]
    X = pd.DataFrame({name: rng.choice(SPECIAL_STRINGS, 200) for name in names})
    model = estimator_class(penalty=penalty, binarizer=Binarizer(categorical=names))
    model.fit(X, np.where(rng.random(200) < 0.5, X["text"], X[SPECIAL_STRINGS[1]]))
    assert_agrees(engine, model, X[:40], table="""it's "the" table; --""")


@pytest.mark.parametrize("name", ["weight", "Label", "score", "cell", "t", "value", "true"])
def test_column_names_that_the_query_also_uses(engine, name):
    model = build_model(NumberInput(name), [f"{name} > 1"])
    frame = pd.DataFrame({name: [0, 2], "rule": [7, 7], "mass": [7, 7]})
    assert run_query(engine, model, frame)[0] == ["no", "yes"]


@pytest.mark.parametrize("labels", [[True, False], [3, -7]])
@pytest.mark.parametrize("method", ["rules", "list"])
def test_labels_keep_their_type(engine, labels, method):
    X = pd.DataFrame({"x": [1.0, 5.0] * 10})
    assert_agrees(engine, ESTIMATORS[method].fit(X, labels * 10), X[:2])


def test_model_without_rules(engine):
    assert_agrees_or_null(engine, build_model(NumberInput("x"), []), ["1", "abc"])


def test_list_gives_null_for_invalid_cell(engine):
    model = ESTIMATORS["list"].fit(pd.DataFrame({"x": [1, 5, 9] * 20}), list("abc") * 20)
    assert model.rules_
    assert_agrees_or_null(engine, model.model_, ["1", "5", "9", "", None], ["abc", "1.2.3"])


def test_qualified_table_names(engine):
    model = build_model(NumberInput("x"), ["x > 1"])
    with connect_database(engine) as connection:
        cursor = connection.cursor()
        cursor.execute("ATTACH ':memory:' AS bank" if engine == "sqlite" else "CREATE SCHEMA bank")
        for table in ("bank.loans", 'bank."loans.2024"'):
            cursor.execute(f"CREATE TABLE {table} AS SELECT 2 AS x")
            assert cursor.execute(model.to_sql(table, engine)).fetchall()[0][:2] == (2, "yes")


def test_many_rules_and_class_groups(engine):
    schema = NumberInput("x")
    rules = tuple(
        Rule(
            "abc"[index % 3],
            tuple(parse_conditions(TokenStream(f"{index} < x <= {index + 5}"), {"x": schema})),
            1 + index % 4 / 10,
            members=("a", "c") if index % 7 == 0 else (),
        )
        for index in range(100)
    )
    model = Model(
        Content(tuple("abc"), (schema,), rules, "votes", (0.2, 0.5, 0.3), TrainingRecord("test"))
    )
    assert_agrees(engine, model, pd.DataFrame({"x": range(-1, 110)}))


@pytest.mark.parametrize("table", ["", "bank.", ".loans", "a..b"])
def test_empty_name_part_is_rejected(engine, table):
    with pytest.raises(InputError, match="table must be a name"):
        build_model(NumberInput("x"), ["x > 1"]).to_sql(table, engine)


@pytest.mark.parametrize("scoring", ["votes", "points"])
@pytest.mark.parametrize(
    "odds", [None, ProbabilityCalibration((0.1234567, -1.2345678), 0.87654321, 0.12345678)]
)
@pytest.mark.parametrize("column_count", [1, 2, 4, 6])
def test_two_numeric_rules_take_at_most_25_lines(engine, scoring, odds, column_count):
    names = ["income", "debt_ratio", "years_employed", "loan_amount", "age", "credit_score"]
    inputs = {name: NumberInput(name, smallest=500) for name in names[:column_count]}
    conditions = [parse_conditions(TokenStream(f"{name} > 41500.25"), inputs)[0] for name in inputs]
    rules = (
        Rule("approve", tuple(conditions[::2]), 1 / 3),
        Rule("approve", tuple(conditions[1::2] or conditions), 2 / 3),
    )
    content = Content(
        ("approve", "deny"),
        tuple(inputs.values()),
        rules,
        scoring,
        (0.25, 0.75),
        TrainingRecord("test"),
    )
    model = Model(replace(content, odds=odds))
    lines = model.to_sql("loans", engine).splitlines()
    assert len(lines) <= 25
    assert max(map(len, lines)) <= 100
    frame = pd.DataFrame({name: [0, 50_000] for name in inputs})
    predictions, probabilities = run_query(engine, model, frame)
    assert predictions == ["deny", "approve"]
    assert probabilities == pytest.approx(model.predict_proba(frame)[[0, 1], [1, 0]])


def test_unknown_dialect_is_rejected(engine):
    with pytest.raises(InputError, match=engine):
        build_model(NumberInput("x"), ["x > 1"]).to_sql("t", "oracle")
