"""A column is parsed identically in training and prediction, in Python, the CLI and SQL."""

import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from rulegen import Binarizer, InputError, NewValuesWarning, RuleSetClassifier, load
from rulegen.data.files import grid
from tests.data.commands import run_fit, run_predict, write_lines
from tests.support.outputs import predict_with_sqlite
from tests.support.paths import LOANS, NOTICES

DECIMAL_COMMA_LINES = [
    f"{index}.500;0,5;{'low' if index < 20 else 'ok'}" for index in range(10, 60)
]


def test_training_decimal_mark_applies_to_prediction(cli):
    run_fit(cli, write_lines("all.csv", "income;ratio;y", *DECIMAL_COMMA_LINES))
    assert '"accuracy": 1.0' in cli("evaluate", "m.json", "all.csv", "--json")
    assert run_predict(cli, write_lines("one.csv", "income", "30.500")) == ["ok"]
    assert load("m.json").predict({"income": ["30.500", "12.500"]}).tolist() == ["ok", "low"]
    query = cli("export", "m.json", "--sql", "t")
    assert predict_with_sqlite(query, pd.DataFrame({"income": ["30.500", "12.500"]})) == [
        None,
        None,
    ]
    assert run_predict(cli, "one.csv", "--decimal", "point") == ["low"]
    query = cli("export", "m.json", "--sql", "t", "--decimal", "point")
    assert predict_with_sqlite(query, pd.DataFrame({"income": ["30.500"]})) == ["low"]


def test_other_number_format_is_parsed_correctly_or_rejected(cli):
    RuleSetClassifier().fit({"income": [10_500, 30_500] * 9}, ["low", "ok"] * 9).save("m.json")
    assert run_predict(cli, write_lines("us.csv", "income", '"30,500"')) == ["ok"]
    assert run_predict(cli, write_lines("eu.csv", "income;x", "30.500;1", "9,5;1")) == ["ok", "low"]
    message = cli("predict", "m.json", write_lines("one.csv", "income", "30.500"), fails=True)
    assert "line 2: '30.500' in column 'income' is ambiguous" in message
    query = load("m.json").to_sql("t")
    cells = pd.DataFrame({"income": ["30500", "30,500", "30.500", "many"]})
    assert predict_with_sqlite(query, cells) == ["ok", None, None, None]


@pytest.mark.parametrize("block_cells", [2, 1000])
def test_later_row_contradicting_date_order_is_rejected(cli, monkeypatch, block_cells):
    monkeypatch.setattr(grid, "BLOCK_CELLS", block_cells)
    run_fit(cli, write_lines("uk.csv", "day,y", *["13/01/2024,a", "20/03/2024,b"] * 9))
    assert run_predict(cli, write_lines("one.csv", "day,id", "01/03/2024,1")) == ["b"]
    write_lines("us.csv", "day,id", "01/03/2024,1", "01/04/2024,2", "01/25/2024,3")
    assert "other cells contradict" in cli("predict", "m.json", "us.csv", fails=True)
    assert run_predict(cli, "us.csv", "--dates", "month-first") == ["a"] * 3


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.jsonl"])
def test_typed_cells_are_not_reparsed(cli, name):
    x = np.arange(1.125, 9, 0.25)
    frame = pd.DataFrame({"x": x, "note": ["1,5", "2,5"] * 16, "y": np.where(x > 5, "b", "a")})
    if name.endswith("jsonl"):
        frame.to_json(name, orient="records", lines=True)
    else:
        frame.to_excel(name, index=False) if name.endswith("xlsx") else frame.to_parquet(name)
    run_fit(cli, name)
    assert "x > 5 " in cli("show", "m.json") or "x <= 5 " in cli("show", "m.json")


def test_percentage_is_fraction_in_csv_and_xlsx(cli):
    workbook, labels = openpyxl.Workbook(), ["a" if index <= 7 else "b" for index in range(1, 30)]
    workbook.active.append(["rate", "y"])
    for index, label in enumerate(labels, 1):
        workbook.active.append([index / 100, label])
        workbook.active.cell(index + 1, 1).number_format = "0%"
    workbook.save("t.xlsx")
    write_lines("t.csv", "rate,y", *(f"{index}%,{label}" for index, label in enumerate(labels, 1)))
    for training_path in ("t.xlsx", "t.csv"):
        run_fit(cli, training_path)
        assert run_predict(cli, "t.csv") == run_predict(cli, "t.xlsx") == labels
    assert "among percentages" in cli(
        "predict", "m.json", write_lines("b.csv", "rate", 12), fails=True
    )


@pytest.mark.parametrize(
    ("training_unit", "cell"), [("$", "€5"), ("", "5%"), ("", "1 days 02:00:00")]
)
def test_different_unit_is_rejected(training_unit, cell):
    model = RuleSetClassifier().fit(
        {"x": [f"{training_unit}{index}" for index in (3, 80) * 5]}, [0, 1] * 5
    )
    with pytest.raises(InputError, match="use the unit of the training data"):
        model.predict({"x": [cell]})


def test_durations_match_across_formats(cli):
    frame = pd.DataFrame({"wait": pd.to_timedelta(np.arange(40) * 97, "min")})
    labels = ["late" if index > 25 else "fine" for index in range(40)]
    model = RuleSetClassifier().fit(frame, labels)
    model.save("m.json")
    frame.to_parquet("t.parquet"), frame.to_excel("t.xlsx"), frame.to_csv("t.csv")
    workbook = openpyxl.Workbook()
    for row in [["wait"], *([value.to_pytimedelta()] for value in frame.wait)]:
        workbook.active.append(row)
    workbook.save("clock.xlsx")
    for name in ("t.parquet", "t.xlsx", "clock.xlsx", "t.csv"):
        assert run_predict(cli, name) == labels
    for table in (
        frame.convert_dtypes(dtype_backend="pyarrow"),
        pl.DataFrame(frame),
        frame.astype(str),
    ):
        assert model.predict(table).tolist() == labels
    seconds = pd.DataFrame({"wait": frame.wait.dt.total_seconds()})
    assert predict_with_sqlite(model.to_sql("t"), seconds) == labels
    assert set(predict_with_sqlite(model.to_sql("t"), frame.astype(str))) == {None}


@pytest.mark.parametrize(
    ("categories", "variants"),
    [
        (["rent", "own"], [" Rent ", "OWN"]),
        (["Łódź", "Köln"], ["ŁÓDŹ", "köln"]),
        ([True, False], [1, 0]),
        ([True, False], ["yes", "N"]),
        (["Yes", "No"], [True, False]),
        ([1, 0], ["TRUE", "no"]),
        (["3", "x"], ["3.0", "X"]),
        (["2.5", "x"], ["2,50", "X"]),
        (["02103", "02104"], [2103, 2104.0]),
        (["None", "Mild"], ["NONE", "mild"]),
    ],
    ids=str,
)
def test_category_spellings_match_in_python_cli_and_sql(cli, categories, variants):
    model = RuleSetClassifier().fit({"c": categories * 10}, ["a", "b"] * 10)
    model.save("m.json")
    frame = pd.DataFrame({"c": variants * 3})
    frame.to_csv("t.csv", index=False)
    assert model.predict(frame).tolist() == run_predict(cli, "t.csv") == ["a", "b"] * 3
    is_numeric = model.model_.content.inputs[0].kind == "number"  # SQL parses no words as numbers
    expected = [None, None] if is_numeric else ["a", "b"]
    assert predict_with_sqlite(model.to_sql("t"), frame) == expected * 3
    assert not cli.warnings


@pytest.mark.parametrize("names", [("a", "A"), ("007", "7"), ("1.1", "1.10"), ("Polish", "polish")])
@pytest.mark.parametrize("copies", [1, 30])
def test_spellings_with_different_labels_stay_distinct(names, copies):
    frame = pd.DataFrame({"c": ([names[0], "other"] * copies + [names[1]]) * 4})
    labels = (frame.c == names[1]).astype(int).tolist()
    model = RuleSetClassifier(max_complexity=4).fit(frame, labels)
    assert model.predict(frame).tolist() == predict_with_sqlite(model.to_sql("t"), frame) == labels


def test_variant_spellings_are_merged_in_training():
    homes = ["rent", "own"] * 20 + ["Rent", "RENT", "Own"] * 4
    flags = ["yes", "no"] * 20 + ["TRUE", "1", "N"] * 4
    labels = [value.lower() for value in homes]
    home, flag = Binarizer().fit({"home": homes, "flag": flags}, labels).inputs_
    assert (home.categories, flag.categories) == (("own", "rent"), ("no", "yes"))


def test_frequent_new_categories_are_counted_and_reported(cli):
    model = RuleSetClassifier().fit(
        {"plan": ["basic", "plus"] * 10}, pd.Series(["a", "b"] * 10, name="y")
    )
    model.save("m.json")
    model.predict({"plan": ["basic"] * 99 + ["gold"]})
    with pytest.warns(NewValuesWarning, match="'plan', 6 of 10 rows .* such as 'gold'"):
        model.predict({"plan": ["basic"] * 4 + ["gold"] * 6})
    write_lines("t.csv", "plan,y", *["basic,a"] * 4, *["gold,b"] * 6)
    for command in (["predict"], ["export"], ["report", "-o", "r.html"], ["evaluate", "--json"]):
        output = cli(*command, "m.json", "t.csv")
        assert "column 'plan', 6 of 10 rows" in cli.warnings
    assert '"plan": 6' in output


@pytest.mark.parametrize("labels", [[1.0, 0.0], [True, False], ["Yes", "No"]], ids=str)
@pytest.mark.parametrize("stored", [[1.0, 0.0], [True, False], ["YES ", "no"]], ids=str)
def test_label_spellings_match_across_types(cli, labels, stored):
    frame = pd.DataFrame({"x": [1, 9] * 5, "y": stored * 5})
    model = RuleSetClassifier().fit(frame[["x"]], pd.Series(labels * 5, name="y"))
    model.save("m.json")
    frame.to_csv("t.csv"), frame.to_parquet("t.parquet"), frame.to_excel("t.xlsx")
    assert model.score(frame, frame.y) == 1
    for name in ("t.csv", "t.parquet", "t.xlsx"):
        assert '"accuracy": 1.0' in cli("evaluate", "m.json", name, "--json")


def test_label_case_variant_is_merged(cli):
    Path("t.csv").write_text(
        LOANS.read_text().replace("repaid", "Repaid", 1).replace("outcome", "y")
    )
    output = run_fit(cli, "t.csv")
    assert "for 2 classes" in output and "'Repaid' was read as 'repaid'" in output


@pytest.mark.parametrize("copies", [2, 30])
def test_duplicated_messages_are_inferred_as_text(cli, notices, copies):
    pd.concat([pd.read_csv(NOTICES)] * copies).to_csv("t.csv", index=False)
    assert "Read as text: message" in cli("fit", "t.csv", "--target", "Qcode", "-o", "m.json")
    assert not any(text.lower() in Path("m.json").read_text().lower() for text in notices[0])


def test_model_file_omits_unused_categories(tmp_path):
    frame = pd.DataFrame({"who": [f"P{index}" for index in range(600)], "x": np.arange(600) % 2})
    frame["family"] = [f"F{index // 4}" for index in range(600)]
    RuleSetClassifier().fit(frame, frame.x).save(tmp_path / "m.json")
    assert not {"P17", "F17"} & set((tmp_path / "m.json").read_text().split('"'))


def test_parenthesized_negatives_are_numbers():
    cells = [f"({index},200)" if index % 2 else f"{index},200.50" for index in range(1, 30)]
    (rule,) = RuleSetClassifier(positive_class=1).fit({"x": cells}, np.arange(1, 30) % 2).rules_
    assert -1200 <= rule.conditions[0].value < 2200 and rule.correct == rule.covers == 15


def test_numeric_column_with_20_percent_invalid_cells_is_rejected():
    words = ["unknown", "pending", "ask", "tbd", "refused"]
    with pytest.raises(InputError, match="contains numbers, but also"):
        Binarizer().fit({"x": [*map(str, range(80)), *words * 4]})


def test_zero_padded_integers_are_numbers_when_declared(cli):
    write_lines(
        "t.csv", "minute,y", *(f"{index:02},{int(index > 40)}" for index in [*range(60)] * 2)
    )
    assert "Read as numbers: minute" in run_fit(cli, "t.csv", "--numeric", "minute")
    assert "minute > 40" in cli("show", "m.json")


def test_spreadsheet_date_serials_are_parsed(cli):
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=20)})
    model = RuleSetClassifier().fit(frame, list("a" * 7 + "b" * 13))
    model.save("m.json")
    serials = [45292 + index for index in range(20)]
    assert datetime.date(1899, 12, 30) + datetime.timedelta(serials[0]) == datetime.date(2024, 1, 1)
    assert run_predict(cli, write_lines("t.csv", "day", *serials)) == model.predict(frame).tolist()
    assert set(predict_with_sqlite(model.to_sql("t"), pd.DataFrame({"day": serials}))) == {None}


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]"])
def test_float32_value_satisfies_equal_threshold(dtype):
    model = RuleSetClassifier().fit({"x": [0, 1.5] * 5}, [1, 0] * 5).model_
    model = model.with_rules("if x <= 0.1 then 1")
    frame = pd.DataFrame({"x": pd.Series([0.1, 0.2, None], dtype=dtype)})
    for table in (frame, pl.DataFrame(frame), pa.table(frame)):
        assert model.predict(table).tolist() == [1, 0, 0]


@pytest.mark.parametrize("table_type", [pd.DataFrame, pl.DataFrame, pa.table])
def test_large_integers_stay_distinct_as_categories(table_type):
    frame = table_type(pd.DataFrame({"c": pd.array([2**53, 2**53 + 1, None] * 4, "Int64")}))
    model = RuleSetClassifier(binarizer=Binarizer(categorical="c")).fit(frame, [0, 1, 0] * 4)
    assert model.predict(frame).tolist() == [0, 1, 0] * 4


def test_arrow_columns_are_matched_by_name():
    X = pd.read_csv(LOANS, parse_dates=["opened"], dtype={"home": "category"})
    y = X.pop("outcome")
    model = RuleSetClassifier().fit(X, y)
    assert (model.predict(pa.table(X[X.columns[::-1]])) == model.predict(X)).all()
    assert RuleSetClassifier().fit(pa.table(X), y).rules_ == model.rules_


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("income <= inf", "is invalid for the number column"),
        ("income <= nan", "is invalid for the number column"),
        ("home = Rnet", "did you mean 'rent'"),
        ("home in {own, Rnet}", "did you mean 'rent'"),
        ("home ~ rent", "expected '<=' or"),
    ],
)
def test_edit_rejects_rule_incompatible_with_schema(cli, rule, message):
    cli("fit", LOANS, "--target", "outcome", "-o", "m.json")
    write_lines("r.txt", f"if {rule} then default")
    assert message in cli("edit", "m.json", "r.txt", "-o", "new.json", fails=True)


@pytest.mark.parametrize(
    ("X", "y", "settings", "message"),
    [
        ([[1], [2]], pd.Series([["a"], ["a", "b"]]), {}, "one label per row, got a list"),
        ([[1], [2]], [["a"], ["a", "b"]], {}, "one label per row, got a list"),
        ([[1], [2]], [0, 10**400], {}, "too large"),
        ([[1], [2], [10**400]], [0, 1, 1], {}, "contains numbers, but also '1000"),
        ([[1], [2]], [0, 1], {"miss_cost": 10**400}, "miss_cost"),
        ([[1], [2]], [0, 1], {"max_complexity": 10**400}, "max_complexity"),
        ([[1], [2]], [0, 1], {"class_weight": {2: 5}}, "no class '2'"),
    ],
    ids=range(7),
)
def test_invalid_fit_input_raises_input_error(X, y, settings, message):
    with pytest.raises(InputError, match=message):
        RuleSetClassifier(**settings).fit(X, y)


def test_class_weight_accepts_absent_class():
    model = RuleSetClassifier(class_weight={0: 1, 1: 2, 2: 3}).fit([[1], [2]] * 5, [0, 1] * 5)
    assert model.predict([[1], [2]]).tolist() == [0, 1]
