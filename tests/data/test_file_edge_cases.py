"""Malformed and unusual files are read correctly, or rejected with the cause."""

import datetime
import json
import re
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

from rulegen.data.files import xlsx_scan
from rulegen.data.files.labels import read_labels
from rulegen.data.files.source import Source
from rulegen.data.frames import to_table
from rulegen.errors import InputError
from tests.data.commands import run_fit, run_predict, write_lines

ROWS = [["b" if index % 10 > 6 else "a", index % 10, "pq"[index % 2]] for index in range(40)]
CSV_LINES = ["y,x,c", *(",".join(map(str, row)) for row in ROWS)]
SHEET_PART = "xl/worksheets/sheet1.xml"

pytestmark = pytest.mark.usefixtures("cli")  # runs each test in a temporary directory


def write_workbook(rows, merged_ranges=()):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    for merged_range in merged_ranges:
        workbook.active.merge_cells(merged_range)
    workbook.save("t.xlsx")
    return "t.xlsx"


def rewrite_part(path, part, transform):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    original = parts[part].decode()
    parts[part] = transform(original)
    assert parts[part] != original
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


def read_columns(path, required_columns=("y",), include_others=True):
    table = Source(path).read_table(required_columns, include_others=include_others)
    return {name: table[name].texts for name in table.names}


fit_small_model = partial(run_fit, max_complexity=4)


@pytest.mark.parametrize(
    "note",
    ["Source: survey 2024,,", "Confidential,,", "2024,,", "Source:,,survey", ",,see the appendix"],
)
def test_fit_rejects_footer_note(cli, note):
    message = fit_small_model(cli, write_lines("t.csv", *CSV_LINES, "", note), fails=True)
    assert "line 43" in message and "looks like a note" in message


def test_fit_rejects_note_in_two_column_table(cli):
    lines = [line.rpartition(",")[0] for line in CSV_LINES]
    path = write_lines("t.csv", *lines, "Source: survey 2024,")
    assert "line 42: 'Source: survey 2024' looks like a note" in fit_small_model(
        cli, path, fails=True
    )


def test_fit_rejects_note_merged_across_columns(cli):
    path = write_workbook([["y", "x", "c"], *ROWS, ["Confidential"]], ["A42:C42"])
    assert "line 42: 'Confidential' looks like a note" in fit_small_model(cli, path, fails=True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [("Northern region,,", "looks like a note"), ("y,x,c", "repeats the header")],
)
def test_predict_rejects_non_data_row_inside_table(cli, line, cause):
    fit_small_model(cli, write_lines("t.csv", *CSV_LINES))
    write_lines("t.csv", *CSV_LINES[:20], line, *CSV_LINES[20:])
    message = cli("predict", "m.json", "t.csv", fails=True)
    assert "line 21" in message and cause in message


def test_invalid_column_is_not_reported_as_units_row(cli):
    fit_small_model(cli, write_lines("t.csv", *CSV_LINES))
    message = cli("predict", "m.json", write_lines("t.csv", "x", "low", "high"), fails=True)
    assert "'low'" in message and "units" not in message


def test_rows_with_missing_values_and_rare_labels_are_data():
    sparse_lines = ["a,,", "only_missing,,", "only_missing,,", "b,3,", "rare,4,"]
    table = Source(write_lines("t.csv", *CSV_LINES, *sparse_lines)).read_table(
        ["y"], include_others=True
    )
    assert read_labels(table, "y")[40:].tolist() == [line.split(",")[0] for line in sparse_lines]


def test_row_equal_to_header_is_data_if_its_values_are_common():
    path = write_lines("t.csv", "x,y", "x,n", "o,y", "x,y", "o,n")
    assert read_columns(path)["y"] == ["n", "y", "y", "n"]


@pytest.mark.parametrize(
    ("header_rows", "merged_ranges", "expected_names"),
    [
        ([["y", "Inputs"], [None, "x", "c"]], ["A1:A2", "B1:C1"], ["y", "x", "c"]),
        ([["y", "x", "c"], []], ["A1:A2", "B1:B2", "C1:C2"], ["y", "x", "c"]),
        ([["y", "x", "Group"], [None, None, "c"]], ["A1:A2", "B1:B2"], ["y", "x", "c"]),
        ([["y", "u", "v"], [None, "max", "max"]], ["A1:A2"], ["y", "u max", "v max"]),
        ([["Title"], ["y", "All"], [], [None, "x", "c"]], ["A2:A4", "B2:C3"], ["y", "x", "c"]),
    ],
)
def test_multi_row_header_is_read(cli, header_rows, merged_ranges, expected_names):
    path = write_workbook([*header_rows, *ROWS], merged_ranges)
    assert list(read_columns(path)) == expected_names
    assert "from 40 rows" in fit_small_model(cli, path)
    assert run_predict(cli, path) == [row[0] for row in ROWS]


def test_merged_comment_beside_header_consumes_no_data_rows():
    path = write_workbook([["y", "x", "c", "Comment"], *ROWS], ["D1:D5"])
    assert read_columns(path)["y"] == [row[0] for row in ROWS]


def test_keel_file_is_read():
    lines = [
        "@relation two words",
        "@attribute x real [0.0, 9.5]",
        "@attribute n integer[1,5]",
        "@attribute y{a, b}",
        "@inputs x, n",
        "@outputs y",
        "@data",
        "0.5, 1, a",
        "<null>, 5, b ",
    ]
    expected = {"x": ["0.5", ""], "n": ["1", "5"], "y": ["a", "b"]}
    assert read_columns(write_lines("t.dat", *lines)) == expected


@pytest.mark.parametrize("separator", " \t,;")
def test_r_table_with_row_names_is_read(separator):
    rows = [['"c"', '"y"'], ['"7"', r'"say \"hi\" now"', '"a"'], ['"3"', "NA", '"b"']]
    expected = {"Unnamed: 0": ["7", "3"], "c": ['say "hi" now', "NA"], "y": ["a", "b"]}
    assert read_columns(write_lines("t.txt", *map(separator.join, rows))) == expected


@pytest.mark.parametrize("separator", " \t")
def test_unquoted_r_table_fits_without_its_row_names(cli, separator):
    lines = [CSV_LINES[0], *(f"{index},{line}" for index, line in enumerate(CSV_LINES[1:], 1))]
    path = write_lines("t.txt", *[line.replace(",", separator) for line in lines])
    assert "'Unnamed: 0'" in fit_small_model(cli, path)
    assert run_predict(cli, path) == [row[0] for row in ROWS]


def test_extra_cell_in_every_row_is_not_always_a_row_name():
    with pytest.raises(InputError, match="line 2: 4 cells"):
        read_columns(write_lines("t.csv", "id,x,y", "1,3,5,a", "2,4,5,b"))
    path = write_lines("t.tsv", "x\ty", "1\ta\t", "2\tb\t")
    assert read_columns(path) == {"x": ["1", "2"], "y": ["a", "b"]}


ARFF_HEADER = [
    "@relation t % comment",
    "@attribute x numeric % it's a comment",
    "@attribute s string",
    "@attribute unused {}",
    "@attribute y {a,50%} % {comment}",
    "@data % comment",
]


def test_arff_comments_unit_weights_and_empty_braces_are_read():
    rows = ["1,'5 % {2}',?,50% % it's a comment", "2,t,?,a, {1}", "{}", "{0 4, 3 50%}, {1.0}"]
    columns = read_columns(write_lines("t.arff", *ARFF_HEADER, *rows))
    assert columns["x"] == ["1", "2", "0", "4"]
    assert columns["s"][:2] == ["5 % {2}", "t"]
    assert columns["y"] == ["50%", "a", "a", "50%"]


def test_arff_instance_weights_are_ignored_only_for_prediction():
    path = write_lines("t.arff", *ARFF_HEADER, "1,t,?,a,{5}", "{0 2} {0.5}")
    with pytest.raises(InputError, match=r"line 7: ARFF instance weights .* got \{5\}"):
        read_columns(path)
    assert next(Source(path).read_blocks(["x"], []))["x"].texts == ["1", "2"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [("1,t,?,c", "not declared"), ("one,t,?,a", "non-numeric"), ("1,5%", "number of attributes")],
)
def test_arff_error_names_cause_and_line(row, cause):
    with pytest.raises(InputError, match=f"line 7: .*{cause}.*{re.escape(row)}"):
        read_columns(write_lines("t.arff", *ARFF_HEADER, row))


def test_corrupt_parquet_page_is_rejected_or_harmless():
    table = pa.table({"x": range(20), "y": ["a", "é"] * 10})
    parquet.write_table(table, "t.parquet", write_page_checksum=True, write_statistics=False)
    expected, content = read_columns("t.parquet"), Path("t.parquet").read_bytes()
    footer_start = len(content) - 8 - parquet.read_metadata("t.parquet").serialized_size
    messages = []
    for offset in range(4, footer_start, 3):
        Path("t.parquet").write_bytes(content[:offset] + b"\xff\xff" + content[offset + 2 :])
        try:
            assert read_columns("t.parquet") == expected
        except InputError as error:
            messages.append(str(error))
    assert all(message.startswith("t.parquet is not a readable Parquet") for message in messages)
    assert any("checksum" in message for message in messages)


@pytest.mark.parametrize("dtype", [pl.Int128, pl.UInt128])
@pytest.mark.parametrize("values", [[1, 2], [2**100, 2**100 + 1], [2**100 + 1, None]])
def test_polars_128_bit_integers_are_exact(dtype, values):
    table = to_table(pl.DataFrame({"x": pl.Series(values, dtype=dtype)}))
    assert table["x"].texts == [str(value or "") for value in values]


def test_unsupported_polars_input_names_cause():
    with pytest.raises(InputError, match="column 'x' has the nested type Struct"):
        to_table(pl.DataFrame({"x": [{"a": 1, "b": 2}]}))["x"]
    with pytest.raises(InputError, match=r"collect\(\)"):
        to_table(pl.LazyFrame({"x": [1]}))


def test_arrow_nanosecond_times_are_read():
    table = to_table(pa.table({"x": pa.array([10**9 + 1], pa.time64("ns"))}))
    assert table["x"].values.tolist() == [datetime.time(second=1)]


def add_namespace_prefix(xml):
    return re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x=")


XML_VARIANTS = {
    "namespace prefix": add_namespace_prefix,
    "attribute order": lambda xml: re.sub(r"<(c|row) r=", r'<\1 s="0" r=', xml),
    "single quotes": lambda xml: xml.replace('"', "'"),
    "indentation": lambda xml: re.sub(r"(?<!<v)><(?!/v)", ">\n <", xml),
}


@pytest.mark.parametrize(
    "transform",
    [
        *XML_VARIANTS.values(),
        lambda xml: re.sub(r' r="\w+"', "", xml),
        lambda xml: re.sub(r'"B5"><f>(.*?)</f>.*?</c>', r'"B5" t="str"><f>\1</f></c>', xml),
    ],
    ids=[*XML_VARIANTS, "implicit references", "string type without a value"],
)
def test_formula_without_value_is_rejected_in_any_xml_form(transform, monkeypatch):
    monkeypatch.setattr(xlsx_scan, "_CHUNK_BYTES", 7)  # splits tags across chunks
    path = write_workbook([["y", "x", "c"], *ROWS[:3], ["a", "=1+1", "p"], *ROWS[3:]])
    rewrite_part(path, SHEET_PART, transform)
    with pytest.raises(InputError, match="formula in cell B5 has no stored value"):
        read_columns(path)
    assert len(read_columns(path, ["y", "c"], include_others=False)["c"]) == 41


@pytest.mark.parametrize("transform", XML_VARIANTS.values(), ids=XML_VARIANTS)
def test_distant_cell_is_rejected_in_any_xml_form(transform):
    path = write_workbook([["y", "x", "c"], *ROWS, {"ALL": 1}])
    rewrite_part(path, SHEET_PART, lambda xml: transform(xml.replace('42"', '40000"')))
    with pytest.raises(InputError, match="near ALL40000"):
        read_columns(path)


@pytest.mark.parametrize(
    ("rows", "reference"),
    [([["y", "x"], ["a", 1], ["=A2", "=B2"]], "A3"), ([["y", "=1+1"], ["a", 1]], "B1")],
)
def test_formula_without_value_is_rejected_in_header_and_last_row(rows, reference):
    with pytest.raises(InputError, match=f"formula in cell {reference} has no stored value"):
        read_columns(write_workbook(rows))


@pytest.mark.parametrize(
    ("cell_xml", "expected"),
    [
        ("><f>1+1</f><v>2</v>", "2"),
        ('><f t="shared" si="0"/><v>2</v>', "2"),
        (' t="str"><f>""</f><v></v>', ""),
        ("><f>1-1</f><v>0</v>", "0"),
    ],
)
def test_stored_formula_value_is_read(cell_xml, expected):
    path = write_workbook([["y", "x"], ["a", "=1+1"]])
    rewrite_part(path, SHEET_PART, lambda xml: re.sub(r"><f>.*(?=</c>)", cell_xml, xml))
    if expected == "0":  # a placeholder, as long as the workbook requests a recalculation
        with pytest.raises(InputError, match="cell B2"):
            read_columns(path)
        rewrite_part(path, "xl/workbook.xml", lambda xml: xml.replace('OnLoad="1"', 'OnLoad="0"'))
    assert read_columns(path)["x"] == [expected]


def test_json_lines_with_distinct_keys_are_rejected_unless_columns_are_selected():
    objects = [{"x": index, "y": "a", f"key{index}": 1} for index in range(30_000)]
    path = write_lines("t.jsonl", *map(json.dumps, objects))
    with pytest.raises(InputError, match=r"30,002 distinct keys in 30,000 rows.*--features"):
        read_columns(path)
    np.testing.assert_array_equal(Source(path).read_table(["x"])["x"].values, np.arange(30_000))
    assert sum(map(len, Source(path).read_blocks(["x"], []))) == 30_000
