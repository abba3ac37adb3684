"""Format variants of a file give the same model as the clean file, or an error."""

import io
import sys
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from rulegen import load
from rulegen.common.input_limits import INPUT_LIMITS
from tests.data.commands import run_fit
from tests.support.paths import LOANS, NOTICES

CLEAN = pd.read_csv(LOANS, parse_dates=["opened"], dtype={"years_employed": "Int64"})


def make_date_writer(date_format):
    return lambda path: CLEAN.to_csv(path, index=False, date_format=date_format)


def make_income_writer(format_income, **options):
    return lambda path: CLEAN.assign(income=CLEAN.income.map(format_income)).to_csv(
        path, index=False, **options
    )


def write_workbook(path):
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame({"note": ["see the next sheet"]}).to_excel(writer, sheet_name="Notes")
        CLEAN.to_excel(writer, sheet_name="Loans", index=False, startrow=2)


VARIANTS = {
    "comma.csv": lambda path: CLEAN.to_csv(path, sep=";", decimal=",", index=False),
    "bars.csv": lambda path: CLEAN.to_csv(
        path, sep="|", index=False, na_rep="N/A", lineterminator="\r"
    ),
    "bom.tsv": lambda path: CLEAN.to_csv(path, sep="\t", index=False, encoding="utf-8-sig"),
    "title.csv": lambda path: Path(path).write_text(
        "Loans, 2024\n\n" + LOANS.read_text() + ",,,\n"
    ),
    "dollars.csv": make_income_writer("${:,.2f}".format),
    "thousands.csv": make_income_writer("{:,}".format),
    "points.csv": make_income_writer(lambda n: f"{n:,}".replace(",", "."), sep=";", decimal=","),
    "us.csv": make_date_writer("%m/%d/%Y"),
    "uk.csv": make_date_writer("%d/%m/%y %H:%M"),
    "dots.csv": make_date_writer("%d.%m.%Y"),
    "words.csv": make_date_writer("%B %d, %Y"),
    "short.csv": make_date_writer("%d-%b-%y"),
    "sheets.xlsx": write_workbook,
    "typed.parquet": CLEAN.to_parquet,
}


fit_outcome = partial(run_fit, target="outcome")


@pytest.mark.parametrize("name", VARIANTS)
def test_format_variant_gives_same_model_and_predictions(cli, name):
    assert "Read as dates: opened." in fit_outcome(cli, LOANS)
    expected = load("m.json").rules_, cli("predict", "m.json", LOANS, "--keep", "loan_id")
    VARIANTS[name](name)
    fit_outcome(cli, name)
    assert (load("m.json").rules_, cli("predict", "m.json", name, "--keep", "loan_id")) == expected


@pytest.mark.parametrize(
    ("cells", "option", "rule"),
    [
        (["1,250", "2,500"], ["--decimal", "comma"], "x > 2 "),
        (["1,250", "2,500"], ["--decimal", "point"], "x > 2000 "),
        (["01/02/2024", "03/02/2024"], ["--dates", "day-first"], "x > 2024-02-02 "),
        (["01/02/2024", "03/02/2024"], ["--dates", "month-first"], "x > 2024-02-01 "),
    ],
)
def test_ambiguous_cell_requires_format_option(cli, cells, option, rule):
    pd.DataFrame({"x": cells, "outcome": ["a", "b"]}).to_csv("rows.csv", index=False)
    assert f"{cells[0]!r} in column 'x' is ambiguous; pass {option[0]}" in fit_outcome(
        cli, "rows.csv", fails=True
    )
    fit_outcome(cli, "rows.csv", *option)
    assert rule in cli("show", "m.json")


@pytest.mark.parametrize("decimal", ".,")
def test_invalid_cell_in_numeric_column_is_rejected(cli, decimal):
    fit_outcome(cli, LOANS)
    text = CLEAN.to_csv(sep=";", decimal=decimal, index=False).replace(
        f";0{decimal}5;", ";half;", 1
    )
    Path("rows.csv").write_text(text)
    assert "'half'" in cli("predict", "m.json", "rows.csv", fails=True)
    assert "'debt_ratio' contains numbers, but also 'half'" in fit_outcome(
        cli, "rows.csv", fails=True
    )


def test_predict_applies_schema_and_preserves_identifiers(cli, monkeypatch):
    Path("rows.csv").write_text("code,outcome\n" + "007,a\n7,b\nX,b\nY,b\n" * 5)
    fit_outcome(cli, "rows.csv")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"id,Code\n01,7\n02,007\n")))
    lines = cli("predict", "m.json", "-", "--keep", "id").split()
    assert [line.split(",")[:2] for line in lines] == [
        ["id", "prediction"],
        ["01", "b"],
        ["02", "a"],
    ]


def test_likely_label_typo_requires_categorical_option(cli):
    Path("rows.csv").write_text(LOANS.read_text().replace("repaid", "Repaid.", 1))
    assert "the label 'Repaid.' looks like a typo" in fit_outcome(cli, "rows.csv", fails=True)
    assert "for 3 classes" in fit_outcome(cli, "rows.csv", "--categorical", "outcome")


def test_predict_accepts_message_option(cli, notices):
    cli("fit", NOTICES, "--target", "Qcode", "--text", "message", "-o", "m.json")
    assert cli("predict", "m.json", "--message", notices[0][0]).split()[1].startswith(notices[1][0])


@pytest.mark.parametrize(
    "limit_name",
    sorted(set(INPUT_LIMITS) - {"characters in a cell", "unpacked bytes in a workbook"}),
)
def test_input_exceeding_limit_is_rejected(cli, monkeypatch, limit_name):
    monkeypatch.setitem(INPUT_LIMITS, limit_name, 1)
    assert f"the limit on {limit_name} is 1" in fit_outcome(cli, LOANS, fails=True)
    assert not Path("m.json").exists()
