"""Each supported file format is read correctly, or rejected with the cause."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

from rulegen import Binarizer, load
from tests.data.commands import run_fit, run_predict, write_lines
from tests.support.outputs import parse_csv_records
from tests.support.paths import LOANS, NOTICES

X = np.arange(40) % 10
LABELS = ["b" if x > 6 else "a" for x in X]
FRAME = pd.DataFrame({"x": X, "c": ["p", "q r"] * 20, "y": LABELS})


def run_subprocess(*arguments, **options):
    return subprocess.run([sys.executable, "-m", "rulegen", *map(str, arguments)], **options)


def test_header_is_found_with_saved_index_column(cli):
    frame = pd.DataFrame({"x": X, "default": ["default" if x > 6 else "paid" for x in X]})
    frame.to_csv("t.csv")
    output = cli("fit", "t.csv", "--target", "default", "-o", "m.json")
    assert "learnt from 40 rows" in output and "identifiers: 'Unnamed: 0'" in output
    assert run_predict(cli, "t.csv") == frame.default.tolist()


@pytest.mark.parametrize(
    ("name", "expected_name"), [("", "Unnamed: 0"), ("net\nincome", "net\nincome")]
)
def test_empty_or_multiline_first_header_cell_is_read(cli, name, expected_name):
    FRAME.rename(columns={"x": name}).to_csv("t.csv", index=False)
    run_fit(cli, "t.csv")
    assert load("m.json").rules_[0].conditions[0].column == expected_name
    assert run_predict(cli, "t.csv") == LABELS


@pytest.mark.parametrize("header", [[], ["label,meaning"]])
def test_descriptions_use_encoding_and_optional_header(cli, header):
    FRAME.to_csv("t.csv", index=False)
    run_fit(cli, "t.csv")
    Path("d.csv").write_text("\n".join([*header, "b,Größer", "a,Klein"]), "cp1252")
    assert "Größer" in cli("show", "m.json", "--descriptions", "d.csv", "--encoding", "cp1252")


def test_blank_text_row_is_predicted(cli, notices):
    cli("fit", NOTICES, "--target", "Qcode", "--text", "message", "-o", "m.json")
    frame = pd.DataFrame({"message": [None, *notices[0][:3], "", " ", None]})
    frame.to_csv("quoted.csv", index=False), frame.to_parquet("t.parquet")
    write_lines("bare.csv", "message", *frame.message.fillna(""))
    for name in ("quoted.csv", "bare.csv", "t.parquet"):
        assert run_predict(cli, name) == load("m.json").predict(frame).tolist()


def test_csv_output_escapes_only_formulas(cli):
    cells = ["-1,5", "a\rb", "+44", "-", "=1+1", "-A1", "@x", "-12%"] * 5
    frame = FRAME.assign(y=np.where(X > 6, "+", "-"), c=cells)
    frame.to_csv("t.csv", index=False, lineterminator="\r\n")
    run_fit(cli, "t.csv", "--drop", "c")
    cli("predict", "m.json", "t.csv", "--keep", "c", "-o", "out.csv")
    rows = parse_csv_records(Path("out.csv").read_bytes().decode())
    assert [row["prediction"] for row in rows] == frame.y.tolist()
    expected = ["-1,5", "a\rb", "+44", "-", "'=1+1", "'-A1", "'@x", "-12%"]
    assert [row["c"] for row in rows] == expected * 5


def build_workbook(frame):
    workbook = openpyxl.Workbook()
    for row in [list(frame), *frame.to_numpy(object).tolist()]:
        workbook.active.append(row)
    return workbook


def test_merged_range_value_fills_all_cells(cli):
    frame = FRAME.sort_values("x")
    workbook = build_workbook(frame)
    for first in range(2, 42, 4):
        workbook.active.merge_cells(f"A{first}:A{first + 3}")
    workbook.save("t.xlsx")
    run_fit(cli, "t.xlsx")
    assert run_predict(cli, "t.xlsx") == frame.y.tolist()


def test_formula_without_value_is_rejected_only_in_used_columns(cli):
    workbook = build_workbook(FRAME)
    workbook.active["B5"] = "=A5*2"
    workbook.save("t.xlsx")
    assert "the formula in cell B5 has no stored value" in run_fit(cli, "t.xlsx", fails=True)
    run_fit(cli, "t.xlsx", "--features", "x")


@pytest.mark.parametrize(
    ("first", "last", "message"),
    [
        (["-,EUR,"], [], "line 2: 'EUR' in column 'amount'"),
        ([",-,"], [], "line 2: '-' in column 'amount'"),
        ([], ["Total,780,"], "line 42: this looks like a row of totals"),
    ],
)
def test_units_or_totals_row_is_rejected_with_line_number(cli, first, last, message):
    rows = [f"{'pq'[index % 2]},{index},{'ab'[index % 2]}" for index in range(40)]
    run_fit(cli, write_lines("t.csv", "c,amount,y", *rows))
    write_lines("t.csv", "c,amount,y", *first, *rows, *last)
    assert message in cli("predict", "m.json", "t.csv", fails=True)


def test_nested_and_binary_parquet_columns_are_skipped(cli):
    FRAME.assign(tags=[[1, 2]] * 40, blob=b"\xff").to_parquet("t.parquet")
    output = run_fit(cli, "t.parquet")
    assert "Skipped column 'tags'" in output and "Skipped column 'blob'" in output
    assert run_predict(cli, "t.parquet") == LABELS


@pytest.mark.parametrize("separator", ",; \t")
def test_headerless_file_requires_no_header_option(cli, separator):
    FRAME.to_csv("t.data", header=False, index=False, sep=separator)
    assert "--no-header" in cli("fit", "t.data", "--target", 3, "-o", "m.json", fails=True)
    assert "from 40 rows" in cli("fit", "t.data", "--no-header", "--target", 3, "-o", "m.json")
    assert run_predict(cli, "t.data", "--no-header") == LABELS
    assert "--no-header" in cli("predict", "m.json", "t.data", fails=True)


def test_space_aligned_columns_are_read(cli):
    run_fit(
        cli,
        write_lines("t.txt", "   x  y ", *(f"{x:4}  {y} " for x, y in zip(X, LABELS, strict=True))),
    )
    assert run_predict(cli, "t.txt") == LABELS


def test_tsv_supports_literal_quotes_and_quoted_cells(cli):
    FRAME.to_csv("t.csv", index=False)
    run_fit(cli, "t.csv")
    unquoted = ['"open', "plain", 'closes"', '"Hi" she said', 'a "b" c', '"last']
    write_lines("bare.tsv", "x\tc", *(f"1\t{text}" for text in unquoted))
    quoted = [*unquoted, "two\nlines", "a\tb", "x\ny\tz"]
    pd.DataFrame({"x": 1, "c": quoted}).to_csv("quoted.tsv", sep="\t", index=False)
    for name, texts in [("bare.tsv", unquoted), ("quoted.tsv", quoted)]:
        cli("predict", "m.json", name, "--keep", "c", "-o", "out.csv")
        assert [row["c"] for row in parse_csv_records(Path("out.csv").read_text())] == texts


def test_arff_supports_all_attribute_types(cli):
    attributes = ["x integer", "code {1,2}", "'a note' string", "day date 'yyyy-MM-dd'", "y {a,b}"]
    rows = [
        f"{x},{1 + x % 2},'é {x}',2024-01-0{1 + x % 3},{y}" for x, y in zip(X, LABELS, strict=True)
    ]
    head = [
        "% a comment",
        "@relation t",
        *(f"@attribute {attribute}" for attribute in attributes),
        "@data",
    ]
    write_lines("t.arff", *head, *rows, "{0 9, 2 'sparse', 3 ?, 4 b}")
    output = run_fit(cli, "t.arff")
    assert "numbers: x." in output and "dates: day." in output and "categories: code," in output
    assert run_predict(cli, "t.arff") == [*LABELS, "b"]
    assert "line 9: not valid ARFF" in run_fit(cli, write_lines("t.arff", *head, "1,2"), fails=True)


def test_libsvm_columns_keep_their_indices(cli):
    matrix = np.stack([np.ones(40), X % 2, X, np.arange(40) == 3], axis=1)
    dump_svmlight_file(matrix, np.where(X > 6, 1, -1), "t.libsvm", zero_based=False)
    cli("fit", "t.libsvm", "--target", "label", "-o", "m.json")
    assert "if 3 > 6 then 1" in cli("show", "m.json")
    assert '"accuracy": 1.0' in cli("evaluate", "m.json", "t.libsvm", "--json")
    assert run_predict(cli, write_lines("new.libsvm", "0 3:8 # a note", "0 1:1")) == ["1", "-1"]
    assert run_predict(cli, write_lines("narrow.libsvm", "0 1:1")) == ["-1"]


def test_json_lines_absent_key_is_missing_value(cli):
    FRAME.assign(more=[{"a": 1}] * 40).to_json("t.jsonl.gz", orient="records", lines=True)
    assert "Skipped column 'more'" in run_fit(cli, "t.jsonl.gz")
    assert run_predict(cli, write_lines("t.jsonl", '{"x": 9}', "", "{}", '{"x": NaN}')) == [
        "b",
        "a",
        "a",
    ]
    assert "line 2: not a JSON" in cli(
        "predict", "m.json", write_lines("t.jsonl", "{}", "x"), fails=True
    )


def test_every_binarizer_setting_has_an_option(cli):
    FRAME.to_csv("t.csv", index=False)
    options = "--cuts quantiles --max-cuts 3 --max-categories 9 --max-words 5"
    options += " --min-count 1 --keep-values commonest --max-forms 3 --special-values -9"
    run_fit(
        cli,
        "t.csv",
        *options.split(),
        "--no-negations",
        "--intervals",
        "--category-sets",
        "--tokens",
        "paper",
    )
    recorded = load("m.json").content.training.settings["binarizer"]
    unchanged = {
        name for name, value in Binarizer().get_params().items() if recorded[name] == value
    }
    assert unchanged == {
        "text",
        "categorical",
        "numeric",
        "decimal",
        "dates",
        "only_text",
        "extra_conditions",  # its option needs a plugin, and is tested with one
        "n_jobs",
    }


@pytest.mark.skipif(not Path("/dev/stdout").exists(), reason="needs /dev/stdout")
def test_output_to_dev_stdout_is_appended(cli):
    cli("fit", LOANS, "--target", "outcome", "-o", "m.json")
    write_lines("log", "earlier")
    with Path("log").open("a") as log:
        run_subprocess("predict", "m.json", LOANS, "-o", "/dev/stdout", stdout=log, check=True)
    assert Path("log").read_text().startswith("earlier\nprediction,")


@pytest.mark.parametrize("option", ["--require", "--start"])
def test_rules_file_is_never_overwritten(cli, option):
    write_lines("r.txt", "if income <= 30000 then default")
    assert "overwrite" in cli(
        "fit", LOANS, "--target", "outcome", option, "r.txt", "-o", "r.txt", fails=True
    )


def test_stdout_is_utf8_regardless_of_io_encoding(cli):
    pd.DataFrame({"city": ["Łódź", "Köln"] * 9, "y": ["Łódź", "Köln"] * 9}).to_csv("t.csv")
    run_fit(cli, "t.csv")
    with Path("r.txt").open("wb") as rules:
        run_subprocess(
            "show",
            "m.json",
            stdout=rules,
            check=True,
            env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        )
    cli("edit", "m.json", "r.txt", "-o", "new.json")
    assert load("new.json").rules_ == load("m.json").rules_


def test_distant_cell_is_rejected_only_in_data_sheet(cli):
    workbook = build_workbook(FRAME)
    workbook.create_sheet("Outlier")["A1"] = workbook["Outlier"]["XFD1048576"] = 1
    workbook.save("t.xlsx")
    assert "from 40 rows" in run_fit(cli, "t.xlsx")
    workbook.active["XFD1048576"] = 1
    workbook.save("t.xlsx")
    assert "near XFD1048576" in run_fit(cli, "t.xlsx", fails=True)


@pytest.mark.parametrize(
    ("row", "copies", "message"),
    [
        (b"a," * 6_000_000, 1, "characters in a line"),
        (b"a " * 400_000 + b",b", 200, "decompresses to"),
    ],
    ids=["one line", "many lines"],
)
def test_gzip_exceeding_line_or_compression_limit_is_rejected(cli, row, copies, message):
    Path("t.csv.gz").write_bytes(gzip.compress(b"x,y\n") + gzip.compress(row + b"\n") * copies)
    assert message in run_fit(cli, "t.csv.gz", fails=True)
