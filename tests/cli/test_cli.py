import csv
import gzip
import json
from pathlib import Path

import openpyxl
import pytest

from tests.support.outputs import parse_csv_records
from tests.support.paths import NOTICES

TEXT_OPTIONS = ("--target", "Qcode", "--text", "message")


def test_fit_predict_evaluate_and_show(cli, notices):
    assert "12 test rows" in cli("fit", NOTICES, *TEXT_OPTIONS, "--holdout", 0.2, "-o", "m.json")
    rows = parse_csv_records(cli("predict", "m.json", NOTICES, "--top", 3, "--explain"))
    correct_count = sum(
        row["prediction"] == label for row, label in zip(rows, notices[1], strict=True)
    )
    metrics = json.loads(cli("evaluate", "m.json", NOTICES, "--json"))
    assert metrics["accuracy"] == correct_count / 60 > 0.8
    assert sum(class_metrics["correct"] for class_metrics in metrics["classes"]) == correct_count
    assert '"PAPI"' in rows[30]["reason"]
    assert "then LPAS" in cli("show", "m.json", "--label", "LPAS")
    assert "then MRLC" not in cli("show", "m.json", "--label", "LPAS")


def test_gzip_and_xlsx_give_the_same_model(cli):
    Path("n.csv.gz").write_bytes(gzip.compress(NOTICES.read_bytes()))
    workbook = openpyxl.Workbook()
    for row in csv.reader(NOTICES.read_text().splitlines()):
        workbook.active.append(row)
    workbook.save("n.xlsx")
    for name, data in [("a", NOTICES), ("b", "n.csv.gz"), ("c", "n.xlsx")]:
        cli("fit", data, *TEXT_OPTIONS, "-o", name)
    assert Path("a").read_text() == Path("b").read_text() == Path("c").read_text()


def test_labels_keep_their_spelling(cli):
    Path("d.csv").write_text("message,Qcode\n" + "aa,NA\nbb,007\ncc,7\ndd,None\n" * 2)
    cli("fit", "d.csv", *TEXT_OPTIONS, "-o", "m.json")
    predicted = [row["prediction"] for row in parse_csv_records(cli("predict", "m.json", "d.csv"))]
    assert predicted == ["NA", "007", "7", "None"] * 2


@pytest.mark.parametrize(
    ("content", "extra", "message"),
    [
        (None, [], "No such file"),
        ("", [], "is empty"),
        ("message,Qcode\n", [], "no rows"),
        ("message,Qcod\na,b\n", [], "did you mean 'Qcod'"),
        ("message,Qcode\na,x\nb,x\n", [], "one class"),
        ("message,Qcode\na,x\nb,\n", [], "line 3: the label"),
        ("message,Qcode\na,x\nb,c,y\n", [], "line 3: 3 cells"),
        ('message,Qcode\na,x\n"b,y\nc,y\n', [], "line 3: a quote"),
        ("message,Qcode\na,x\nb,y\n", ["--max-complexity", 0], "max_complexity"),
        ("message,Qcode\na,x\nb,y\n", ["--master", "nope"], "no master 'nope'"),
    ],
)
def test_invalid_input_prints_one_error_and_preserves_output_file(cli, content, extra, message):
    if content is not None:
        Path("d.csv").write_text(content)
    Path("m.json").write_text("original")
    printed = cli("fit", "d.csv", *TEXT_OPTIONS, *extra, "-o", "m.json", fails=True)
    assert message in printed and printed.count("\n") == 1
    assert Path("m.json").read_text() == "original"


def test_output_cannot_overwrite_input(cli):
    Path("d.csv").write_bytes(NOTICES.read_bytes())
    assert "overwrite" in cli("fit", "d.csv", *TEXT_OPTIONS, "-o", "./d.csv", fails=True)


def test_published_settings_reproduce_notam_accuracy(cli, data_directory):
    workbook = data_directory / "NOTAM_data.xlsx"
    options = ("--as-published", "--min-class-size", 10, "--holdout", 0.2, "--json")
    report = json.loads(cli("fit", workbook, *TEXT_OPTIONS, *options, "-o", "m.json"))
    assert report["classes"] == 204
    assert report["holdout_paper_protocol"]["whole_list"] >= 0.86
    assert report["holdout"]["unknown_labels"] == pytest.approx(0.2 * (21_358 - 20_223), abs=5)
