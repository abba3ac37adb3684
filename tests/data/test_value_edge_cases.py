"""Values that must not leak into a model file, be merged, or be parsed as the wrong kind."""

import datetime
import json
import unicodedata
import warnings
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rulegen import Binarizer, InputError, NewValuesWarning, RuleSetClassifier, load
from rulegen.data.dates import parse_date
from rulegen.data.numbers import parse_number
from tests.support.outputs import parse_csv_records
from tests.support.paths import ROOT

EMAILS = [f"person{index}@example.org" for index in range(90)]


def read_model_document():
    return json.loads(Path("m.json").read_text())["model"]


def fit_file(cli, frame, *options):
    frame.to_csv("t.csv", index=False)
    return cli("fit", "t.csv", "--target", "y", "--max-complexity", 8, "-o", "m.json", *options)


def infer_kind(cells, labels=None):
    return Binarizer().fit({"x": cells}, labels).inputs_[0].kind


@pytest.mark.parametrize("options", [[], ["--forbid", "contact"]])
def test_unused_columns_store_only_name_and_kind(cli, options):
    indices = np.arange(360)
    frame = pd.DataFrame(
        {
            "x": indices % 2,
            "contact": np.repeat(EMAILS, 4),
            "diagnosis": ["asthma."] * 2 + ["asthma"] * 358,  # a note would quote both
            "salary": [f"${81_000 + index // 2}.50" for index in indices],
            "born": [f"{13 + index // 30}/01/1980" for index in indices],
            "y": indices % 2,
        }
    )
    fit_file(cli, frame, *options)
    assert "example.org" not in Path("m.json").read_text()
    assert "asthma" not in Path("m.json").read_text()
    inputs = {
        column_input.pop("name"): column_input for column_input in read_model_document()["inputs"]
    }
    assert inputs.pop("contact", {"kind": "category"}) == {"kind": "category"}
    assert [inputs[name] for name in ("diagnosis", "salary", "born")] == [
        {"kind": "category"},
        {"kind": "number"},
        {"kind": "date"},
    ]


@pytest.fixture
def sender_model(cli):
    senders = [*EMAILS[:30] * 6, *["alerts"] * 60, "f", "f", EMAILS[0].upper()]
    frame = pd.DataFrame({"sender": senders, "y": [int(name == "alerts") for name in senders]})
    fit_file(cli, frame)
    return load("m.json"), frame


def test_tested_column_stores_hashes_of_untested_categories(sender_model):
    model, _ = sender_model
    assert "example.org" not in Path("m.json").read_text()
    with warnings.catch_warnings(action="error"):
        senders = ["ALERTS", *(email.upper() for email in EMAILS[:30])]
        assert model.predict({"sender": senders}).tolist() == ["1"] + ["0"] * 30
    with pytest.warns(NewValuesWarning, match="'sender', 60 of 90 rows"):
        model.predict({"sender": EMAILS})


def test_hashed_categories_do_not_change_matching(sender_model):
    model, _ = sender_model
    with pytest.raises(InputError, match="no category 'nobody'"):
        model.with_rules("if sender = nobody then 1")
    edited = model.with_rules(f'if sender = f then 1\nif sender = "{EMAILS[1]}" then 1')
    senders = ["F", "no", EMAILS[1], EMAILS[1].upper(), EMAILS[2]]
    assert edited.predict({"sender": senders}).tolist() == list("10110")


def test_training_rows_are_recognized_with_hashed_categories(sender_model):
    model, frame = sender_model
    provenance = model.content.training.provenance
    assert provenance.find_test_rows(model.read(frame[::-1]), frame.y[::-1]) is not None
    assert provenance.find_test_rows(model.read(frame[1:]), frame.y[1:]) is None


def test_rule_added_on_unused_column_never_guesses_the_decimal_mark(cli):
    rows = [f"{index % 2};{10 + index // 2}.500,5;{index % 2}" for index in range(40)]
    Path("t.csv").write_text("\n".join(["x;income;y", *rows]))
    cli("fit", "t.csv", "--target", "y", "-o", "m.json")
    load("m.json").with_rules("if income > 20000 then 1\nif income <= 20000 then 0").save("m.json")
    Path("new.csv").write_text("x;income\n0;30.500\n")
    assert "ambiguous" in cli("predict", "m.json", "new.csv", fails=True)
    (row,) = parse_csv_records(cli("predict", "m.json", "new.csv", "--decimal", "comma"))
    assert row["prediction"] == "1"


@pytest.mark.parametrize(
    "text",
    [
        "2024-04-09 12:13:00 UTC",
        "2024-04-09 12:13:00.000000 UTC",
        "2024-04-09 14:13:00+02",
        "2024-04-09 14:13:00.0000000 +02:00",
        "2024-04-09 14:13:00 +0200 CEST",
        "2024-04-09 08:13:00 EDT",
        "2024-04-09 08:13:00 America/New_York",
        "2024-04-09T14:13+02:00[Europe/Paris]",
        "2024-04-09-12.13.00.000000",
        "2024/04/09 17:43:00 +0530",
        "Tue, 09 Apr 2024 12:13:00 GMT",
        "Tue, 9 Apr 2024 05:13:00 -0700 (PDT)",
        "Tuesday, 09-Apr-24 12:13:00 GMT",
        "Tue Apr  9 12:13:00 2024",
        "Tue Apr 09 12:13:00 UTC 2024",
        "Tue Apr 09 12:13:00 +0000 2024",
        "Tue Apr 09 2024 14:13:00 GMT+0200 (Central European Summer Time)",
        "[09/Apr/2024:12:13:00 +0000]",
        "09-APR-24 12.13.00.000000 PM",
        "Apr  9 2024 12:13:00:000PM",
        "Tuesday, April 9, 2024 at 12:13\u202fp.m.",
        "09.04.2024 12:13:00,000",
        "12:13 9 April 2024",
    ],
)
def test_timestamp_formats(text):
    expected = datetime.datetime(2024, 4, 9, 12, 13, tzinfo=datetime.UTC).timestamp()
    assert parse_date(text) == (expected, expected)


@pytest.mark.parametrize(
    "text",
    [
        "2024-04-09 12:13:00 ERROR",
        "2024-04-09 12:13:00 Nowhere/City",
        "2024-04-09 29:00 UTC",
        "9 Apr 2024 09:00-17:00",
        "closed 9 Apr 2024 12:13",
        "Tue 12:13",
        "10.12.13.14",
    ],
)
def test_other_text_is_not_a_timestamp(text):
    assert parse_date(text) is None


@pytest.mark.parametrize("pattern", ["%Y-%m-%d %H:%M:%S UTC", "%a, %d %b %Y %H:%M:%S GMT"])
def test_timestamps_extrapolate_to_the_next_year(pattern):
    timestamps = pd.date_range("2024-01-01", periods=60, freq="131h")
    model = RuleSetClassifier().fit({"t": timestamps.strftime(pattern)}, [0] * 40 + [1] * 20)
    later = (timestamps + pd.Timedelta(days=366)).strftime(pattern)
    assert model.predict({"t": later}).tolist() == [1] * 60


@pytest.mark.parametrize("pattern", ["%H:%M", "%I:%M %p", "%I:%M:%S%p", "%H:%M:%S+02", "%H:%M UTC"])
def test_times_of_day_are_ordered(pattern):
    times = pd.date_range("2024-01-01", periods=48, freq="30min")
    model = RuleSetClassifier().fit({"t": times.strftime(pattern)}, times.hour >= 15)
    unseen = (times + pd.Timedelta(minutes=1)).strftime(pattern)
    assert model.predict({"t": unseen}).tolist() == (times.hour >= 15).tolist()


@pytest.mark.parametrize("text", ["09:00-17:00", "25:00 PM", "8:75 AM", "8:30 sharp"])
def test_other_text_is_not_a_time_of_day(text):
    assert parse_number(text) is None


@pytest.mark.parametrize(
    "codes",
    [
        [f"8944000000000000000{digit}" for digit in "1234"],
        [89440000000000000001 + offset for offset in range(4)],
        [Decimal(89440000000000000001 + offset) for offset in range(4)],
        np.arange(4) + 2**60,
        [f"0.1000000000000000000{digit}" for digit in "1234"],
        ["1.1", "1.10", "1.2", "1.20"],
        ["1E2", "10E1", "2E2", "20E1"],
    ],
    ids=["text", "int", "decimal", "int64", "fraction", "version", "exponent"],
)
def test_codes_that_parse_to_one_float_stay_distinct(cli, codes):
    frame = pd.DataFrame({"code": np.tile(codes, 10), "y": ["a", "b"] * 20})
    model = RuleSetClassifier(max_complexity=8).fit(frame[["code"]], frame.y)
    assert model.predict(frame).tolist() == frame.y.tolist()
    fit_file(cli, frame)
    predictions = [
        row["prediction"] for row in parse_csv_records(cli("predict", "m.json", "t.csv"))
    ]
    assert predictions == frame.y.tolist()


def test_measurements_with_harmless_collisions_stay_numeric():
    generator = np.random.default_rng(0)
    labels = generator.integers(2, size=400)
    nanoseconds = 1_700_000_000 * 10**9 + generator.integers(10**15, size=400)
    nanoseconds[1] = nanoseconds[0] + 1
    assert infer_kind(nanoseconds, labels) == "number"
    padded = [f"{index % 40 / 10:.{1 + index // 200}f}" for index in range(400)]
    assert infer_kind(padded, labels) == "number"
    assert infer_kind(["3", "3.0", "4", "4.00"] * 20, [0, 1] * 40) == "number"


@pytest.mark.parametrize(
    "cells",
    [[1, 9], ["own", "rent"], ["2024-01-01", "2024-06-01"], ["a b c d e open", "a b c d e shut"]],
    ids=["number", "category", "date", "text"],
)
def test_empty_tested_column_warns(cli, cells):
    model = RuleSetClassifier().fit({"x": cells * 10}, [0, 1] * 10)
    with pytest.warns(NewValuesWarning, match="column 'x' is empty in all 5 rows"):
        model.predict({"x": [None] * 5})
    with warnings.catch_warnings(action="error"):
        model.predict({"x": [None]})
        model.predict({"x": [None] * 5 + cells})
    model.save("m.json")
    Path("t.csv").write_text("x,other\n" + ",1\n" * 5)
    cli("predict", "m.json", "t.csv")
    assert "column 'x' is empty in all 5 rows" in cli.warnings


@pytest.mark.parametrize("row_count", [1, 5])
def test_dates_in_a_column_fitted_on_serials_name_the_cause(cli, row_count):
    RuleSetClassifier().fit({"day": [45_292, 45_400] * 10}, [0, 1] * 10).save("m.json")
    Path("t.csv").write_text("day,other\n" + "2024-03-05,1\n" * row_count)
    message = cli("predict", "m.json", "t.csv", fails=True)
    assert "'2024-03-05', which is a date" in message and "date serials" in message


def test_model_records_the_unicode_version(cli, notices):
    RuleSetClassifier().fit(*notices).save("m.json")
    (column_input,) = read_model_document()["inputs"]
    assert column_input["unicode_version"] == unicodedata.unidata_version


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("column_input", "condition", "cells"),
    [
        ({"kind": "category"}, ("=", "08:30"), ["08:30", "8:30 AM"]),
        ({"kind": "text"}, ("contains", "tue"), ["Tue, 09 Apr 2024 12:13 GMT", "2024-04-09 12:13"]),
        ({"kind": "text"}, ("contains", "c"), ["C++", "D"]),
        ({"kind": "number"}, ("<=", 8.944e19), ["89440000000000000004", "9e19"]),
        ({"kind": "number"}, ("<=", 2.0), ["1.125", "2.125"]),
        ({"kind": "date"}, (">", "2024-04-09T12:00"), ["9 Apr 2024 1:00 pm", "9 Apr 2024 1:00"]),
    ],
)
def test_earlier_formats_keep_their_parsing(cli, version, column_input, condition, cells):
    document = json.loads((ROOT / "tests/released" / f"v{version}-rules-table.json").read_text())
    model = document["model"]
    conditions = [{"column": "x", "operator": condition[0], "value": condition[1]}]
    model["inputs"] = [column_input | {"name": "x"}]
    model["rules"] = [model["rules"][0] | {"conditions": conditions}]
    Path("m.json").write_text(json.dumps(document))
    load("m.json").save("converted.json")
    assert json.loads(Path("converted.json").read_text())["version"] == 3
    pd.DataFrame({"x": cells, "other": "a"}).to_csv("t.csv", sep=";", index=False)
    for path in ("m.json", "converted.json"):
        rows = parse_csv_records(cli("predict", path, "t.csv"))
        assert [row["is_default"] for row in rows] == ["False", "True"]
