"""Random typed tables give the same predictions in every file format, in SQL and row by row."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from rulegen import ScorecardClassifier, load
from rulegen.data.column import Column
from rulegen.data.numbers import parse_number, parse_number_column
from tests.support.outputs import parse_csv_records, predict_with_sqlite
from tests.support.strategies import random_generators

ROW_COUNT = 40
SWAPPED_MARKS = str.maketrans(",.", ".,")
# The separator, the number formatter and the date format.
TEXT_FORMATS = {
    "plain.csv": (",", str, "%Y-%m-%d"),
    "us.csv": (",", "{:,}".format, "%m/%d/%Y"),
    "uk.csv": ("\t", str, "%d/%m/%y"),
    "words.csv": ("|", lambda x: f"({-x})" if x < 0 else str(x), "%B %d, %Y"),
    "german.csv": (";", lambda x: f"{x:,}".translate(SWAPPED_MARKS), "%d.%m.%Y"),
    "french.csv": (";", lambda x: f"{x:,}".replace(",", "\u00a0").replace(".", ","), "%d/%m/%Y"),
}
FORMATS = ["frame", "t.xlsx", "t.parquet", "t.jsonl", *TEXT_FORMATS]


def make_random_table(rng):
    frame = pd.DataFrame(
        {
            "amount": rng.integers(900, 90_000, ROW_COUNT),
            "ratio": rng.integers(-9_000, 9_000, ROW_COUNT) / 1000,
            "fraction": rng.integers(0, 1_000, ROW_COUNT) / 1000,
            "day": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(365, size=ROW_COUNT), "D"),
            "home": rng.choice(["rent", "own", "Städtisch", "3"], ROW_COUNT),
            "late": rng.random(ROW_COUNT) < 0.5,
        }
    )
    conditions = [
        frame.amount > 40_000,
        frame.ratio > 1,
        frame.fraction > 0.5,
        frame.day.dt.month > 6,
    ]
    score = sum([*conditions, frame.home == "Städtisch", frame.late])
    frame["y"] = np.where(score >= score.median(), "high", "low")
    for name in ("ratio", "day", "home"):
        frame.loc[rng.random(ROW_COUNT) < 0.1, name] = None
    return frame


def format_as_text(frame, file_format):
    _, format_number, date_format = TEXT_FORMATS[file_format]
    texts = frame.assign(
        amount=frame.amount.map(format_number),
        ratio=frame.ratio.map(format_number, na_action="ignore"),
        fraction=frame.fraction.map(
            lambda x: (
                str(x) if file_format == "plain.csv" else f"{format_number(round(100 * x, 1))}%"
            )
        ),
        day=frame.day.dt.strftime(date_format),
    )
    return texts.astype(object).fillna("").astype(str)


def save_frame(frame, file_format):
    if file_format in TEXT_FORMATS:
        format_as_text(frame, file_format).to_csv(
            file_format, sep=TEXT_FORMATS[file_format][0], index=False
        )
    elif file_format == "t.jsonl":
        frame.to_json(file_format, orient="records", lines=True, date_format="iso")
    else:
        frame.to_excel(file_format, index=False) if file_format == "t.xlsx" else frame.to_parquet(
            file_format
        )
    return file_format


def get_date_option(training_format, file_format):
    """Return the `--dates` arguments that `file_format` requires, since 01/02/2024 is ambiguous."""
    orders = {"us.csv": "month-first", "uk.csv": "day-first", "french.csv": "day-first"}
    is_required = file_format in orders and orders.get(training_format) != orders[file_format]
    return ["--dates", orders[file_format]] if is_required else []


@settings(max_examples=12)
@given(rng=random_generators, training_format=st.sampled_from(FORMATS))
def test_predictions_are_independent_of_training_and_input_format(cli, rng, training_format):
    frame = make_random_table(rng)
    reference = ScorecardClassifier(penalty=0.2, max_length=2).fit(frame.drop(columns="y"), frame.y)
    expected = reference.predict(frame).tolist()
    if training_format == "frame":
        reference.save("m.json")
    else:
        options = ["--method", "scorecard", "--penalty", 0.2, "--max-length", 2]
        cli("fit", save_frame(frame, training_format), "--target", "y", *options, "-o", "m.json")
    model = load("m.json")
    assert model.rules_ == reference.rules_ != []
    assert (
        model.predict(frame).tolist() == predict_with_sqlite(model.to_sql("t"), frame) == expected
    )

    def predict_file(rows, file_format):
        output = cli(
            "predict",
            "m.json",
            save_frame(rows, file_format),
            *get_date_option(training_format, file_format),
        )
        Path(file_format).unlink()
        return [row["prediction"] for row in parse_csv_records(output)]

    for file_format in FORMATS[1:]:
        assert predict_file(frame, file_format) == expected
    for file_format in TEXT_FORMATS:
        texts, option = (
            format_as_text(frame, file_format),
            get_date_option(training_format, file_format),
        )
        sql_predictions = predict_with_sqlite(cli("export", "m.json", "--sql", "t", *option), texts)
        assert all(
            prediction in (label, None)
            for prediction, label in zip(sql_predictions, expected, strict=True)
        )
        if file_format == "plain.csv":  # only plain decimals and ISO dates never give NULL
            query = cli("export", "m.json", "--sql", "t", "--decimal", "point")
            assert predict_with_sqlite(query, texts) == expected
        if file_format == training_format:
            assert model.predict(texts).tolist() == expected
    file_format = training_format if training_format != "frame" else "plain.csv"
    for row in range(ROW_COUNT):
        single_row = frame[row : row + 1]
        assert (
            predict_file(single_row, file_format)
            == model.predict(single_row).tolist()
            == [expected[row]]
        )
    for file_format, row in zip(
        FORMATS[1:], rng.integers(ROW_COUNT, size=len(FORMATS)), strict=False
    ):
        assert predict_file(frame[row : row + 1], file_format) == [expected[row]]


numeric_texts = st.text("0123456789.,-+e_ ", max_size=8) | st.from_regex(
    r"-?[0-9]{1,4}[.,][0-9]{3}", fullmatch=True
)


@settings(max_examples=600)
@given(st.lists(numeric_texts, min_size=1, max_size=3))
def test_column_parser_matches_cell_parser(texts):
    parsed = parse_number_column(Column("x", np.array(texts, np.dtypes.StringDType())))
    for row, number in enumerate(map(parse_number, texts)):
        assert parsed.is_invalid[row] == (number is None)
        expected = (number or [math.nan] * 2)[:2]
        np.testing.assert_array_equal([parsed.first[row], parsed.second[row]], expected)
