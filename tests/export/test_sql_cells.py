"""On every engine, the exported query converts a cell as `predict` does, or returns NULL."""

import datetime
from dataclasses import replace
from decimal import Decimal

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulegen.conditions import parse_conditions
from rulegen.conditions.lexer import TokenStream
from rulegen.data.schema import CategoryInput, DateInput, NumberInput, TextInput
from rulegen.fitted_model import Model
from rulegen.model.rule import Rule
from tests.support.engines import ENGINES, run_query
from tests.support.sql_checks import assert_agrees_or_null, build_frame, build_model

pytestmark = [
    pytest.mark.parametrize("engine", ENGINES),
    pytest.mark.filterwarnings("ignore::rulegen.NewValuesWarning"),
]


def concatenate_fragments(fragments):
    return st.lists(st.sampled_from(fragments), max_size=4).map("".join)


def mutate_strings(strings):
    """Insert, replace or delete up to two characters of a string."""

    def splice_text(text, index, length, insertion):
        index %= len(text) + 1
        return text[:index] + insertion + text[index + length :]

    insertions = st.text("0123469 .,:+-eTZz\0\n", max_size=2)
    return st.builds(splice_text, strings, st.integers(0, 40), st.integers(0, 2), insertions)


THRESHOLDS = ["x > 0.1", "x > 1.5", "x > 1000", "x <= -2", "x is missing", "x = -9", "x != 1"]
NUMBERS = st.sampled_from([0.1, 1, 1.234, 1.5, 999.999, 1000, -2, -9]) | st.floats(-2e3, 2e3)
DECIMALS = st.builds("{:.{}f}".format, NUMBERS, st.sampled_from([0, 1, 2, 4]))
THREE_DIGIT_DECIMALS = NUMBERS.map("{:.3f}".format)
NUMBER_LIKE = (
    THREE_DIGIT_DECIMALS
    | mutate_strings(DECIMALS | THREE_DIGIT_DECIMALS)
    | concatenate_fragments(
        [*"0125.,-+e( )$%_\0１", "234", "999", "inf", "nan", "NA", "true", "9" * 400]
    )
)
DATE_LIMITS = ["x > 2024-02-29", "x > 2024-03-01T12:00:00", "x <= 1999-12-31", "x is missing"]
DATETIMES = st.datetimes(datetime.datetime(2, 1, 1), datetime.datetime(9998, 1, 1)) | st.builds(
    lambda hours, microseconds: (
        datetime.datetime(2024, 3, 1, 12) + datetime.timedelta(0, 3600 * hours, microseconds)
    ),
    st.sampled_from([-36, -2, 0, 2]),
    st.sampled_from([-1, 0, 1]),
)
ISO_DATES = DATETIMES.map(lambda value: value.date().isoformat()) | st.builds(
    lambda value, separator, precision, offset: value.isoformat(separator, precision) + offset,
    DATETIMES,
    st.sampled_from("T "),
    st.sampled_from(["minutes", "seconds", "milliseconds", "microseconds"]),
    st.sampled_from(["", "Z", "+02:00", "-02", "+0530"]),
)
TIMES = st.times() | st.sampled_from([datetime.time(8, 30), datetime.time(13, 53, 20, 500_000)])
CLOCK_TIMES = st.builds(datetime.time.isoformat, TIMES, st.sampled_from(["auto", "minutes"]))
CATEGORIES = ("New York", "Zürich", "3", "2.5", "007", "Straße", "Москва", "NA", "a", "A", "ﬁ")
CATEGORY_TESTS = ['x = "New York"', "x in {Zürich, Straße, Москва}", "x != 3", "x not in {2.5, a}"]
CATEGORY_FRAGMENTS = [*CATEGORIES, *" \t\0,.+-0３\u00a0", "new", "york", "u\u0308", " 00:00:00"]
SIGNS_WORDS = ["rwy", "fermé", "strasse", "€", "東京", "οδοσ", "5", "c++", "-5"]
WORDS = [*SIGNS_WORDS, ">=5", "!=5", "a-", "a*", "+5", "±"]
FORMS = [
    'x has phrase "u/s rwy"',
    'x has word starting "ferm"',
    'x has pattern "99/99 clsd"',
    'x starts with "1.5%"',
    'x lacks "rwy"',
    'x has pattern "a* >=9"',
    'x has phrase "a- rwy"',
]
TEXT_FRAGMENTS = [
    *WORDS,
    *"RWY FERMÉ Straße ΟΔΟΣ “ … ✈️ − 東".split(),
    *["U/S,  RWY", "09/27 CLSD", "1.5%", "A* ≥3", *"a5<=!*≥≠！‼", *" \n\x07\u00a0-+#%./$_(é"],
]
UNSUPPORTED_FRAGMENTS = [*"ｒｗｙ ５ e\u0301 \u200b \u200c ﬁ ² ① ㎏ ． ／ \0".split()]
# For each kind of column: its schema, conditions, clean cells and other cells.
COLUMNS = {
    "number": (
        NumberInput("x", special_values=(-9.0,)),
        THRESHOLDS,
        DECIMALS | THREE_DIGIT_DECIMALS,
        NUMBER_LIKE,
    ),
    "decimal comma": (NumberInput("x", decimal="comma"), THRESHOLDS, DECIMALS, NUMBER_LIKE),
    "large number": (
        NumberInput("x", smallest=1e3, largest=1e5),
        THRESHOLDS,
        DECIMALS,
        NUMBER_LIKE,
    ),
    "percentage": (
        NumberInput("x", "%", smallest=0.01, largest=0.5),
        THRESHOLDS,
        st.floats(0, 1).map("{:f}".format),
        NUMBER_LIKE,
    ),
    "flag": (
        NumberInput("x", smallest=1, largest=1),
        ["x = 1", "x is missing"],
        st.sampled_from(["0", "1", "1.0"]),
        NUMBER_LIKE | st.sampled_from(["true", "False", "yes", "t"]),
    ),
    "seconds": (
        NumberInput("x", "seconds"),
        ["x > 100", "x > 30600", "x > 50000.5", "x is missing"],
        CLOCK_TIMES | DECIMALS,
        mutate_strings(CLOCK_TIMES)
        | st.sampled_from(["8:30 PM", "1 days 02:00:00", "24:00", "-00:05"]),
    ),
    "date": (
        DateInput("x", "day-first"),
        DATE_LIMITS,
        ISO_DATES,
        mutate_strings(ISO_DATES)
        | st.sampled_from(["01/03/2024", "45352", "now", "2024-03-01 24:00"]),
    ),
    "category": (
        CategoryInput("x", CATEGORIES, ("NA",)),
        [*CATEGORY_TESTS, "x is missing", "x = 007"],
        st.sampled_from([*CATEGORIES, " NEW YORK", "ZÜRICH", "STRASSE", "Köln", "30", "7", "n/a"]),
        concatenate_fragments(CATEGORY_FRAGMENTS),
    ),
    "boolean": (
        CategoryInput("x", ("False", "True")),
        ["x = True", "x != False", "x is present"],
        st.sampled_from(["True", "false", "YES", "n", "1", "0", "maybe"]),
        concatenate_fragments([*"01.,+- tf", "true", "no"]),
    ),
    **{
        name: (
            TextInput("x", tokens),
            conditions,
            concatenate_fragments(TEXT_FRAGMENTS),
            concatenate_fragments(TEXT_FRAGMENTS + UNSUPPORTED_FRAGMENTS),
        )
        for name, tokens, conditions in [
            ("words", "operators", [f'x contains "{word}"' for word in WORDS]),
            ("forms", "operators", FORMS),
            ("signs", "signs", [f'x contains "{word}"' for word in SIGNS_WORDS]),
        ]
    },
}


@pytest.mark.parametrize("kind", COLUMNS)
@settings(max_examples=8)
@given(data=st.data())
def test_arbitrary_text_cells_agree_or_give_null(engine, kind, data):
    schema, conditions, clean, other = COLUMNS[kind]
    clean_cells = data.draw(st.lists(clean, min_size=15, max_size=15))
    other_cells = data.draw(st.lists(other, min_size=40, max_size=40))
    other_cells += data.draw(st.lists(st.text(max_size=6), min_size=5, max_size=5))
    model = build_model(schema, conditions)
    assert_agrees_or_null(engine, model, [None, "", *clean_cells], other_cells)


FLOATS = NUMBERS.map(float) | st.floats(allow_nan=False, allow_infinity=False)
# For each SQL type: its cells, and the kinds of column for which they are clean.
TYPED_CELLS = {
    "DOUBLE PRECISION": (FLOATS, ["number", "decimal comma", "large number", "flag"]),
    "BIGINT": (st.integers(-10, 10) | st.integers(-(2**63), 2**63 - 1), ["number", "category"]),
    "DECIMAL(9, 3)": (THREE_DIGIT_DECIMALS.map(Decimal), ["number", "decimal comma"]),
    "BOOLEAN": (st.booleans(), ["boolean", "flag"]),
    "TIME": (TIMES, ["seconds"]),
    "DATE": (DATETIMES.map(datetime.datetime.date), ["date"]),
    "TIMESTAMP": (DATETIMES, ["date"]),
    "TIMESTAMPTZ": (DATETIMES.map(lambda value: value.replace(tzinfo=datetime.UTC)), ["date"]),
}


@pytest.mark.parametrize("sql_type", TYPED_CELLS)
@settings(max_examples=3)
@given(data=st.data())
def test_arbitrary_typed_cells_agree_or_give_null(engine, sql_type, data):
    strategy, clean_kinds = TYPED_CELLS[sql_type]
    cells = data.draw(st.lists(strategy, min_size=15, max_size=15))
    if engine == "sqlite":  # it stores decimals as floats
        cells = [float(cell) if isinstance(cell, Decimal) else cell for cell in cells]
    setup = [] if engine == "sqlite" else ["SET TimeZone = 'UTC'"]
    for kind in dict.fromkeys([*clean_kinds, "number", "date", "category"]):
        model = build_model(*COLUMNS[kind][:2])
        clean_cells, other_cells = (cells, []) if kind in clean_kinds else ([], cells)
        assert_agrees_or_null(
            engine, model, [None, *clean_cells], other_cells, sql_type=sql_type, setup=setup
        )


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("number", ["1 2", "(12", "e5", "1,200", "$5", "12%", "1e3", "NA", "1.2.3", "-", "1\0002"]),
        ("decimal comma", ["1.234", "-999.000", "1,5"]),
        ("large number", ["30.500"]),
        ("percentage", ["12"]),
        ("date", ["2024-03-05 29:00", "6 marsupial 2024", "2023-02-29", "0000-01-01", "45352"]),
        ("date", ["05/03/2024", "2024-03-05 24:00", "2024-03-05 12:00:60", "2024-03-05\0x"]),
        ("category", ["3.0", "New  York", "Zu\u0308rich", "a\0b"]),
        ("words", ["ｒｗｙ", "ferme\u0301", "a\0rwy"]),
    ],
)
def test_other_spellings_give_null(engine, kind, cells):
    cells = [cell for cell in cells if engine != "postgresql" or "\0" not in cell]
    results = run_query(engine, build_model(*COLUMNS[kind][:2]), build_frame(cells))
    assert results == ([None] * len(cells),) * 2


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_ambiguous_decimal_is_null_only_in_a_text_column(engine, names):
    inputs = {name: NumberInput(name, decimal="comma") for name in names}
    conditions = tuple(parse_conditions(TokenStream(f"{name} <= 2"), inputs)[0] for name in names)
    content = build_model(NumberInput("x"), []).content
    model = Model(replace(content, inputs=tuple(inputs.values()), rules=(Rule("yes", conditions),)))
    frame = pd.DataFrame({"a": [1.234, 1.234], "b": ["1.23", "1.234"]})
    assert run_query(engine, model, frame)[0] == ["yes", None]


def test_interval_column(engine):
    cells = [datetime.timedelta(seconds=seconds) for seconds in (100, 100.5, 86_400, 90_000, -5)]
    if engine == "sqlite":  # it has no interval type
        cells = [cell.total_seconds() for cell in cells]
    model = build_model(*COLUMNS["seconds"][:2])
    assert_agrees_or_null(engine, model, cells[:-1], cells[-1:], sql_type="INTERVAL")


def test_single_precision_column_equals_its_threshold(engine):
    model = build_model(NumberInput("x"), ["x > 0.1"])
    assert run_query(engine, model, build_frame([0.1, 0.2]), sql_type="REAL")[0] == ["no", "yes"]


@pytest.mark.parametrize("sql_type", ["DATE", "TIMESTAMP", "TIMESTAMPTZ", "TEXT"])
def test_dates_do_not_depend_on_session_settings(engine, sql_type):
    setup = [] if engine == "sqlite" else ["SET TimeZone = 'Asia/Tokyo'"]
    if engine == "postgresql":
        setup.append("SET DateStyle = 'SQL, MDY'")
    suffix = " 00:00:00+00" if sql_type == "TIMESTAMPTZ" else ""
    frame = build_frame([day + suffix for day in ("2024-01-12", "2024-03-01", "2024-12-01")])
    model = build_model(DateInput("x", "day-first"), ["x > 2024-02-29T23:00:00"])
    predictions, _ = run_query(engine, model, frame, sql_type=sql_type, setup=setup)
    assert predictions == ["no", "yes", "yes"]
