"""Exports agree with the model, and escape user-supplied text."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rulegen import Binarizer, LADClassifier, RuleSetClassifier, ScorecardClassifier, load
from tests.support.outputs import predict_with_sqlite
from tests.support.paths import LOANS

SCRIPT, FORMULA, QUOTES, ESCAPE = (
    "<script>document.title='x'</script>",
    "=1+1",
    "a'b\"; --",
    "\x1b[31m",
)
SPECIAL_TABLE = pd.DataFrame(
    {
        SCRIPT: [FORMULA, QUOTES, ESCAPE, SCRIPT] * 10,
        FORMULA + QUOTES: np.arange(40) % 5,
        "note": [
            f"{SCRIPT} {word} {ESCAPE}" for word in ("red", "red", "blue", "green", "blue") * 8
        ],
    }
)
SPECIAL_LABELS = np.where(
    SPECIAL_TABLE[FORMULA + QUOTES] == 4, "@sum", np.roll(SPECIAL_TABLE[SCRIPT], 1)
)


def read_loans():
    frame = pd.read_csv(LOANS, parse_dates=["opened"])
    frame.loc[::9, "home"] = None
    return frame.drop(columns="outcome"), frame.outcome + frame.home.fillna("?").str[0], {}


def generate_multilingual_text():
    words = (
        "Été ÉTÉ étés naïve Привет привет 日本語 本 $5 €7 rwy-09 RWY_27 l’eau ΟΔΟΣ οδος a/b".split()
    )
    rng = np.random.default_rng(0)
    word_indices = rng.integers(len(words), size=(300, 3))
    texts = [" ".join(words[index] for index in row) for row in word_indices]
    return (
        pd.DataFrame({"text": [None, *texts[1:]]}),
        word_indices.min(axis=1) % 5,
        {"text": "text"},
    )


@pytest.mark.parametrize(
    "load_data",
    [
        read_loans,
        generate_multilingual_text,
        lambda: (SPECIAL_TABLE, SPECIAL_LABELS, {"text": "note"}),
    ],
)
@pytest.mark.parametrize(
    "model",
    [
        RuleSetClassifier(
            binarizer=Binarizer(negations=True, intervals=True, category_sets=True, max_cuts=5)
        ),
        RuleSetClassifier(ranking="paper", binarizer=Binarizer(tokens="paper")),
        LADClassifier(voters=4, max_rules=5),
        ScorecardClassifier(),
    ],
    ids=["rules", "paper", "lad", "scorecard"],
)
def test_sql_predictions_equal_model_predictions(model, load_data):
    X, y, settings = load_data()
    model.set_params(**{"text": None} | settings).fit(X, y)
    assert predict_with_sqlite(model.to_sql(QUOTES), X, QUOTES) == model.predict(X).tolist()


def test_sql_on_a_table_imported_as_text(cli):
    cli("fit", LOANS, "--target", "outcome", "--method", "scorecard", "-o", "m.json")
    as_text = pd.read_csv(LOANS, dtype=str, keep_default_na=False)
    predictions = predict_with_sqlite(cli("export", "m.json", "--sql", "loans"), as_text, "loans")
    assert predictions == load("m.json").predict(pd.read_csv(LOANS)).tolist()


@pytest.fixture
def fit_output(cli):
    SPECIAL_TABLE.assign(label=SPECIAL_LABELS).to_csv("rows.csv", index=False)
    return cli("fit", "rows.csv", "--target", "label", "--holdout", 0.2, "-o", "m.json")


def test_control_characters_and_formulas_are_escaped(cli, fit_output):
    csv_commands = [
        ["predict", "m.json", "rows.csv", "--explain", "--top", 2, "--keep", SCRIPT],
        ["audit", "m.json", "rows.csv", "--keep", SCRIPT],
        ["export", "m.json"],
        ["export", "m.json", "rows.csv", "--keep", SCRIPT],
    ]
    text_commands = [
        ["show", "m.json"],
        ["evaluate", "m.json", "rows.csv"],
        ["export", "m.json", "--sql", "t"],
    ]
    assert "\x1b" not in fit_output + "".join(cli(*argv) for argv in csv_commands + text_commands)
    cells = []
    for argv in csv_commands:
        cli(*argv, "-o", "out.csv")
        with Path("out.csv").open(newline="") as stream:
            cells += [cell for row in csv.reader(stream) for cell in row]
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "@", "+"))]
    assert "<script>" not in load("m.json")._repr_html_()


def test_report_escapes_html(cli, fit_output, browser):
    cli("report", "m.json", "rows.csv", "-o", "report.html")
    browser.get(Path("report.html").resolve().as_uri())
    assert browser.title == "Rules for label"
    assert SCRIPT in [
        element.text for element in browser.find_elements("css selector", "summary b")
    ]
    assert len(browser.find_elements("tag name", "script")) == 1
