"""Short explanations: merged terms, the decisive ones first, and an exact remainder."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulegen import LADClassifier, Model, RuleSetClassifier, ScorecardClassifier, load
from rulegen.conditions import (
    Above,
    AtMost,
    Contains,
    HasPattern,
    HasPhrase,
    HasWordStart,
    Lacks,
    StartsWith,
)
from rulegen.data.schema import NumberInput, TextInput
from rulegen.model.parsing import parse_rules
from rulegen.model.rule import Rule
from tests.support.outputs import parse_csv_records
from tests.support.paths import LOANS, NOTICES, ROOT

CLASSES = ("a", "b", "c")
WORDS = ["Runway", "runways", "CLSD", "09/27", "due", "WIP", "ILS", "twy"]
SINGLE_WORD_CONDITIONS = [
    *(Contains("text", word.lower()) for word in WORDS),
    HasWordStart("text", "runw"),
    HasPattern("text", "99/99"),
    StartsWith("text", "twy"),
]
CONDITIONS = [
    *SINGLE_WORD_CONDITIONS,
    HasPhrase("text", "runway clsd"),
    Lacks("text", "absent"),
    Above("size", 1.0),
    Above("size", 2.0),
    AtMost("size", 5.0),
]


@cache
def load_template():
    return load(ROOT / "tests/released/v3-scorecard-text.json").content


def build_model(rules, intercepts=(0.0, 0.0, 0.0)):
    inputs = (TextInput("text", tokens="operators"), NumberInput("size", smallest=0.0, largest=9.0))
    changes = {"classes": CLASSES, "inputs": inputs, "rules": tuple(rules), "base": intercepts}
    return Model(replace(load_template(), **changes, odds=None, calibration=None))


def generate_models(conditions, max_length):
    weights = st.integers(-5000, 5000).map(lambda weight: weight / 1000)
    rules = st.builds(
        lambda labels, conjunction, weight: Rule(
            "".join(labels), tuple(conjunction), weight, members=labels if labels[1:] else ()
        ),
        st.sampled_from([("a",), ("b",), ("c",), ("a", "b")]),
        st.lists(st.sampled_from(conditions), min_size=1, max_size=max_length, unique=True),
        weights,
    )
    rule_lists = st.lists(rules, min_size=10, max_size=40) | st.lists(rules, max_size=2)
    return st.builds(build_model, rule_lists, st.tuples(weights, weights, weights))


TEXTS = st.lists(
    st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join), min_size=1, max_size=4
)


def parse_weights(reason):
    return [float(weight) for weight in re.findall(r" \(([+-][\d.e-]+)[,)]", reason)]


@pytest.mark.filterwarnings("ignore:column 'text' is empty")
@settings(max_examples=60, deadline=None, derandomize=True)
@given(generate_models(CONDITIONS, 3), TEXTS)
def test_shown_terms_sum_to_the_score_and_quote_each_word_once(model, texts):
    explanations = model.explain({"text": texts, "size": [3] * len(texts)}, None)
    for text, explanation in zip(texts, explanations, strict=True):
        for candidate in explanation.candidates:
            expected = candidate.base + sum(rule.weight for rule in candidate.rules)
            assert sum(parse_weights(candidate.short_reason)) == pytest.approx(expected, abs=1e-8)
            if len(candidate.main_terms) < 4:
                assert candidate.remainder == 0
            phrases = re.findall(r'(?<!lacks )"([^" ][^"]*)"', candidate.short_reason)
            words = " ".join(phrases).split()
            assert len(words) == len(set(words))
            assert all(phrase in text for phrase in phrases)


@pytest.mark.filterwarnings("ignore:column 'text' is empty")
@settings(max_examples=60, deadline=None, derandomize=True)
@given(generate_models(SINGLE_WORD_CONDITIONS, 1), TEXTS)
def test_decisive_terms_are_the_fewest_that_outweigh_all_opposing_terms(model, texts):
    for text, explanation in zip(texts, model.explain({"text": texts}), strict=True):
        first, second = explanation.candidates
        margins = {"base points": round(1000 * (first.base - second.base))}
        for sign, candidate in ((1, first), (-1, second)):
            for rule in candidate.rules:
                index = rule.conditions[0].find_matching_indices(text.lower().split())[0]
                key = f'"{text.split()[index]}"'
                margins[key] = margins.get(key, 0) + round(1000 * sign * rule.weight)
        decisive = [term for term in first.main_terms if term.decides_against is not None]
        if first.is_default or first.score == second.score:
            assert not decisive
            continue
        assert list(first.main_terms[: len(decisive)]) == decisive
        assert {term.decides_against for term in decisive} == {second.label}
        gains = [margins[term.description] for term in decisive]
        assert gains == sorted(margins.values(), reverse=True)[: len(gains)]
        assert sum(gains[:-1]) <= -sum(min(margin, 0) for margin in margins.values()) < sum(gains)


def test_word_prefix_phrase_and_group_rules_merge():
    model = build_model(
        [
            Rule("a", (Contains("text", "runway"),), 1.0),
            Rule("a", (HasWordStart("text", "runw"),), 2.0),
            Rule("*LW", (Contains("text", "runway"),), 0.5, members=("a", "b")),
            Rule("a", (HasPhrase("text", "runway clsd"),), 1.0),
            Rule("a", (HasPhrase("text", "due wip"),), 0.7),
        ]
    )
    best = model.explain({"text": ["(Runway) CLSD, due WIP"]})[0].candidates[0]
    assert best.short_reason == '"Runway" (+4); "due WIP" (+0.7); "CLSD" (+0.5)'
    assert len(best.terms) == best.reason.count(";") + 1 == 5


def test_term_that_only_lowers_the_runner_up_is_shown():
    model = build_model([Rule("b", (Contains("text", "strasse"),), -3.0)], (0.0, 1.0, -9.0))
    best = model.explain({"text": ["Straße"]}, k=1)[0].candidates[0]
    assert best.short_reason == '"Straße" (+0, but -3 for b)'


def test_thresholds_of_one_column_merge():
    conditions = [Above("size", 1.0), Above("size", 2.0), AtMost("size", 5.0)]
    model = build_model(Rule("b", (condition,), 1.0) for condition in conditions)
    assert model.explain({"size": [3]})[0].candidates[0].short_reason == "2 < size <= 5 (+3)"


@pytest.mark.parametrize(
    "estimator",
    [RuleSetClassifier(), ScorecardClassifier(), LADClassifier(), LADClassifier(voters=5)],
    ids=repr,
)
def test_every_method_has_short_exact_reasons(estimator):
    X = pd.read_csv(LOANS)
    y = X.pop("outcome")
    for explanation in estimator.fit(X[:200], y[:200]).explain(X[200:]):
        for candidate in explanation.candidates:
            weights = parse_weights(candidate.short_reason)
            assert len(weights) <= 10
            assert sum(weights) == pytest.approx(candidate.score, abs=1e-6)
            assert len(weights) > 4 or candidate.remainder == 0


def test_median_notam_explanation_has_at_most_five_terms(data_directory):
    rows = pd.read_csv(data_directory / "notams_uk.csv.gz", keep_default_na=False)
    model = ScorecardClassifier().fit(rows.message[:1500], rows.Qcode[:1500])
    best = [explanation.candidates[0] for explanation in model.explain(rows.message[1500:2000])]
    assert np.median([len(candidate.terms) for candidate in best]) > 5
    assert np.median([len(parse_weights(candidate.short_reason)) for candidate in best]) <= 5


def test_commands_show_short_reasons_and_one_class(cli):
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
    command = ["predict", "m.json", "--message", "Rwy 09 CLSD", "--explain"]
    (short,), (full,) = (
        parse_csv_records(cli(*command, *flags)) for flags in ([], ["--all-terms"])
    )
    assert short["reason"].count('"Rwy') == 1
    assert "as for all of" not in short["reason"]
    assert full["reason"] == load("m.json").rank(["Rwy 09 CLSD"])[0][0].reason

    listing = cli("show", "m.json", "--label", "MRLC").partition("\n\n")[2]
    assert [label for label in load("m.json").classes_ if label in listing] == ["MRLC"]
    assert listing.count("base points") == 1


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        (["size >= 3", "size >= 5"], "size >= 5"),
        (["size >= 5", "size > 5", "size > 3"], "size > 5"),
        (["size <= 7", "size < 7", "size < 8"], "size < 7"),
        (["2 < size <= 8", "size >= 4", "size < 9"], "4 <= size <= 8"),
    ],
)
def test_term_shows_only_the_tightest_bounds(conditions, expected):
    text = "\n".join(f"if {condition} then a" for condition in conditions)
    rules = parse_rules(text, build_model([]).content.inputs, CLASSES)
    (explanation,) = build_model(replace(rule, weight=1.0) for rule in rules).explain({"size": [6]})
    assert [term.description for term in explanation.candidates[0].main_terms] == [expected]
