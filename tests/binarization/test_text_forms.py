"""Signs, phrases, word prefixes and digit patterns; and class groups inferred from labels."""

import re
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulegen import Binarizer, LADClassifier, RuleSetClassifier, ScorecardClassifier, load
from rulegen.conditions import HasPattern, HasPhrase, HasWordStart, StartsWith
from rulegen.conditions.evaluator import Evaluator
from rulegen.data.frames import to_table
from rulegen.data.schema import TextInput
from rulegen.data.words import Tokens, get_replacements, split_words
from rulegen.methods.scorecard.groups import infer_label_groups
from rulegen.pricing.matrix import LiteralMatrix
from tests.support.outputs import parse_csv_records
from tests.support.paths import NOTICES

ESTIMATORS = [RuleSetClassifier, ScorecardClassifier, LADClassifier]


def add_filler_words(core, rng):
    filler = "we now use the new one for this job today".split()
    return " ".join([*rng.choice(filler, 3), core, *rng.choice(filler, 2)])


@pytest.mark.parametrize("estimator_class", ESTIMATORS)
@pytest.mark.parametrize(
    "words",
    [
        ("C", "C++", "C#"),
        ("-5", "5", "5%"),
        ("1.5", "1 5", "15"),
        (">=3", "3", ">3"),
        ("B-", "B", "B+"),
        ("A*", "A", "A-"),
        ("+3", "!=3", "=3"),
        ("≤3", "≥3", "±3"),
    ],
)
def test_signs_distinguish_classes(estimator_class, words):
    rng, labels = np.random.default_rng(0), list("abc") * 40
    texts = [add_filler_words(word + rng.choice(["", ".", ","]), rng) for word in words * 40]
    assert estimator_class().fit(texts[:90], labels[:90]).score(texts[90:], labels[90:]) == 1


def test_signs_tokenizer_keeps_signs_within_words():
    text = "ILS U/S. (-5) 10-12, 3.5% of C++/C#; a/ /b end."
    assert split_words(text, "signs") == "ils u/s -5 10 12 3.5% of c++ c# a b end".split()
    assert split_words("ILS U/S", "words") == ["ils", "u", "s"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("age>=3, n ≥4 (~5) x!=6 ≠7 > 8", "age >=3 n >=4 ~5 x !=6 !=7 > 8"),
        ("B-. A*, AB-/O+ (+3) #1", "b- a* ab- o+ +3 #1"),
        ("key=value @name <b>bold", "key = value @ name < b > bold"),
        ("well-known - yes! 10-12 -- * item", "well known yes 10 12 item"),
        ("ILS U/S. (-5) 3.5% of C++/C#", "ils u/s -5 3.5% of c++ c#"),
    ],
)
def test_operators_tokenizer_keeps_operators_and_suffixes(text, expected):
    assert split_words(text, "operators") == expected.split()


def test_signs_tokenizer_of_saved_models_drops_operators():
    assert split_words(">=3 ≥3 B- A* +3 ±3", "signs") == "3 3 b a 3 3".split()


@given(st.text("a1 -.%+#/$,>=!*", max_size=12))
def test_tokens_contain_no_placeholder(text):
    assert set("".join(split_words(text, "operators"))) <= set(text)


@settings(max_examples=500)
@given(st.text("a1 -+,>=!*", max_size=8))
def test_a_printed_token_parses_as_itself(text):
    for token in split_words(text, "operators"):
        assert split_words(token, "operators") == [token]


@settings(max_examples=2000)
@given(st.text("a1 -.%+#/$,>=!*", max_size=12), st.sampled_from(get_args(Tokens)))
def test_sql_replacements_give_the_same_tokens(text, tokens):
    replaced = f" {text} "
    for old, new in get_replacements(tokens):
        replaced = replaced.replace(old, new)
    assert replaced.split() == [token.lower() for token in split_words(text, tokens)]


WORDS = st.lists(st.sampled_from(["ab", "abc", "b", "12", "3", "b4"]), max_size=6).map(" ".join)


@given(st.lists(WORDS, min_size=1, max_size=8), st.lists(WORDS.filter(bool), max_size=6))
def test_text_conditions_match_regular_expressions(texts, values):
    source, expressions = TextInput("m", "signs"), {}
    for value in values:
        first = value.split()[0][:2]
        expressions[HasPhrase("m", value)] = f" {value} "
        expressions[StartsWith("m", value)] = f"^ {value} "
        expressions[HasWordStart("m", first)] = f" {first}"
        expressions[HasPattern.from_text(value, source)] = re.sub(r"\d", "[0-9]", f" {value} ")
    bits = Evaluator([source], list(expressions))(to_table({"m": texts}))
    matches = LiteralMatrix(bits, len(texts)).dense()
    for row, text in zip(matches.tolist(), texts, strict=True):
        assert row == [bool(re.search(pattern, f" {text} ")) for pattern in expressions.values()]
        assert row == [
            bool(condition.find_matching_indices(text.split())) for condition in expressions
        ]


def make_closure_notices(row_count=200):
    """Return texts with the same words in both classes, so that only word order predicts."""
    rng = np.random.default_rng(0)
    facilities = [
        (f"RWY {rng.integers(10, 37)}", f"TWY {rng.choice(list('ABC'))}") for _ in range(row_count)
    ]
    texts = [
        f"{pair[index % 2]} CLSD. {pair[1 - index % 2]} AVBL"
        for index, pair in enumerate(facilities)
    ]
    return texts, ["runway", "taxiway"] * (row_count // 2)


@pytest.mark.parametrize("estimator_class", ESTIMATORS)
def test_word_order_is_learnt_and_the_model_round_trips(estimator_class, tmp_path):
    model = estimator_class().fit(*make_closure_notices())
    model.save(tmp_path / "m.json")
    for variant in (model, load(tmp_path / "m.json"), model.model_.with_rules(str(model))):
        assert variant.predict(["TWY A CLSD. RWY 09 AVBL", "RWY 09 CLSD. TWY A AVBL"]).tolist() == [
            "taxiway",
            "runway",
        ]


def test_every_text_condition_type_can_be_required():
    conditions = [
        'has pattern "RWY 09 CLSD"',
        'has phrase "A, avbl"',
        'starts with "RWY"',
        'has word starting "CLS"',
    ]
    rule = f"if {' and '.join(f'text {condition}' for condition in conditions)} then runway"
    model = RuleSetClassifier(required_rules=rule, max_length=4).fit(*make_closure_notices())
    assert 'text has pattern "rwy 99 clsd"' in str(model)


def test_forbidden_word_is_in_no_phrase_or_prefix():
    model = RuleSetClassifier(forbidden=["clsd"]).fit(*make_closure_notices())
    assert not [condition for condition in model.binarizer_.conditions_ if "cls" in condition.value]


def test_only_the_simpler_of_two_equivalent_conditions_is_generated():
    texts = ["runway closed now", "runway closing now", "apron open now", "apron open today"] * 9
    binarizer = Binarizer(text="text").fit(texts, [0, 0, 1, 1] * 9)
    forms = [
        str(condition) for condition in binarizer.conditions_ if condition.operator != "contains"
    ]
    assert forms == []
    texts[0] = texts[2] = "runway lights"
    assert (
        HasWordStart("text", "clos")
        in Binarizer(text="text").fit(texts, [0, 0, 1, 1] * 9).conditions_
    )


@pytest.mark.parametrize(("plural_count", "expected"), [(2, []), (20, ["runway"])])
def test_prefix_must_cover_clearly_more_rows_than_a_longer_form(plural_count, expected):
    texts = ["runway"] * 100 + ["runways"] * plural_count + ["runwy"] + ["apron"] * 100
    binarizer = Binarizer(text="text").fit(texts, [text == "apron" for text in texts])
    prefixes = [
        condition.value
        for condition in binarizer.conditions_
        if isinstance(condition, HasWordStart)
    ]
    assert prefixes == expected


@pytest.mark.parametrize("estimator_class", [RuleSetClassifier, ScorecardClassifier])
def test_no_rule_uses_a_rare_coordinate_or_a_single_row(estimator_class, data_directory):
    rows = pd.read_csv(data_directory / "notam.csv.gz", keep_default_na=False)[:3000]
    model = estimator_class().fit(rows.message, rows.Qcode)
    for rule in model.rules_:
        correct_count = rule.covers - rule.correct if rule.is_against else rule.correct
        assert correct_count > 1 or rule.class_size <= 3, rule
        assert not re.search(r'contains "\d{6}n"', str(rule)) or rule.covers >= 10


def test_group_names_are_the_common_parts_of_labels():
    def infer_groups(*labels):
        return {
            group.name: [labels[class_index] for class_index in group.class_indices]
            for group in infer_label_groups(labels)
        }

    assert infer_groups("QFAAH", "QMRLC", "QMRXX", "QMXLC", "QOBCE", "QNVAS") == {
        "QM*": ["QMRLC", "QMRXX", "QMXLC"],
        "QMR*": ["QMRLC", "QMRXX"],
        "*LC": ["QMRLC", "QMXLC"],
    }
    assert infer_groups("lost_card", "CardArrival", "top up", "refund") == {
        "*card*": ["lost_card", "CardArrival"]
    }
    assert (
        infer_groups("setosa", "versicolor", "virginica", "other")
        == infer_groups(1, 11, 12, 2)
        == {}
    )


def test_explanations_name_their_groups_and_describe_the_class(cli, tmp_path):
    cli(
        "fit",
        NOTICES,
        "--target",
        "Qcode",
        "--text",
        "message",
        "--method",
        "scorecard",
        "-o",
        "m.json",
    )
    names = {rule.label for rule in load("m.json").rules_ if rule.members}
    assert names
    assert all("*" in name for name in names)
    label = load("m.json").classes_[0]
    (tmp_path / "d.csv").write_text(f"code,meaning\n{label},The first\n")
    predictions = parse_csv_records(
        cli("predict", "m.json", NOTICES, "--explain", "--descriptions", "d.csv")
    )
    assert {record["description"] for record in predictions if record["prediction"] == label} == {
        "The first"
    }


def test_lad_fits_its_votes_on_text_with_many_classes(data_directory):
    rows = pd.read_csv(data_directory / "notam.csv.gz", keep_default_na=False).sample(
        8000, random_state=0
    )
    train, test = rows[:6000], rows[6000:]
    fitted, weighted = (
        LADClassifier(voting=voting).fit(train.message, train.Qcode).score(test.message, test.Qcode)
        for voting in ("auto", "weighted")
    )
    assert fitted > weighted + 0.01
