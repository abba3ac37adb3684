"""Batch prediction from raw text, against a plain-Python oracle that handles one text at a time."""

import math
import re
import unicodedata
from typing import get_args
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulegen.conditions import Contains, HasPattern, HasPhrase, HasWordStart, Lacks, StartsWith
from rulegen.data import chunks, words
from rulegen.data.schema import TextInput
from rulegen.data.words import UNSPACED_SCRIPT_RANGES, Tokens, get_replacements, tokenize_texts
from rulegen.model import scoring, weight_sums
from rulegen.model.content import Content, RuleListData, TrainingRecord
from rulegen.model.predictor import Predictor
from rulegen.model.rule import Rule

CLASSES = tuple("abcde")
INTERCEPTS = (0.125, 0.25, 0.375, 0.125, 0.125)
# The long fragments differ only at or after the boundaries of a chunk's 16-byte key.
FRAGMENTS = [
    *"ab abc B 12 3 b4 - . % + # / $ , >= ! * é e\u0301 ß İ ı ≤ \u2212 £ ’ ① Мир 跑道 関".split(),
    *["\0", "\1", "\n", "\xff", "\u200b", "\u200d", "\u0338"],
    *("x" * length + end for length in (7, 8, 14, 15, 16) for end in "yz"),
]
TEXTS = st.lists(
    st.lists(st.sampled_from(FRAGMENTS) | st.just(" "), max_size=10).map("".join)
    | st.text(max_size=6),
    min_size=1,
    max_size=8,
)
TOKENIZERS = st.sampled_from(get_args(Tokens))


def translate_character(character, tokens):
    overrides = {"\u200b": " ", "\u0307": "", "\ufe0f": ""}
    symbol_categories = ["Sc", "So"]
    if tokens in ("signs", "operators"):
        overrides["\u2212"] = "-"
    if tokens == "operators":
        overrides |= {"≤": "<=", "≥": ">=", "≠": "!="}
        symbol_categories.append("Sm")
    category = unicodedata.category(character)
    if character in overrides:
        return overrides[character]
    if character.isascii():
        return character if character.isprintable() else " "
    if category[0] in "LMN":
        return character
    return f" {character} " if category in symbol_categories else "" if category == "Cf" else " "


def tokenize_reference(text, tokens):
    """Tokenize one text, with the replacements that the SQL export uses for signs."""

    def expand_run(match):
        run = match.group()
        return " ".join(["", *run, *(run[start : start + 2] for start in range(len(run) - 1)), ""])

    text = unicodedata.normalize("NFKC", text)
    text = text.upper() if tokens == "paper" else text.casefold().replace("ı", "i")
    text = "".join(translate_character(character, tokens) for character in text)
    if tokens != "paper":
        text = re.sub(f"[{UNSPACED_SCRIPT_RANGES}]+", expand_run, text)
    text = f" {text} "
    for old, new in get_replacements(tokens):
        text = text.replace(old, new)
    return text.split()


def is_satisfied(condition, text_words):
    text, value = f" {' '.join(text_words)} ", condition.value
    return {
        Contains: value in text_words,
        Lacks: value not in text_words,
        HasPhrase: f" {value} " in text,
        StartsWith: text.startswith(f" {value} "),
        HasWordStart: f" {value}" in text,
        HasPattern: f" {value} " in re.sub("[0-9]", "9", text),
    }[type(condition)]


def draw_rules(data, rows, has_groups):
    """Draw rules on the words of `rows`, so that many fire and many share a conjunction."""
    all_words = ["absent", *(word for row in rows for word in row)]
    conditions = []
    for start in data.draw(st.lists(st.integers(0, len(all_words) - 1), min_size=1, max_size=4)):
        word, length = all_words[start], data.draw(st.integers(1, 3))
        phrase = " ".join(all_words[start : start + length])
        conditions += [
            *(kind("text", word) for kind in (Contains, Lacks)),
            *(kind("text", phrase) for kind in (HasPhrase, StartsWith)),
            HasWordStart("text", word[:length]),
            HasPattern("text", re.sub("[0-9]", "9", phrase)),
        ]
    conjunctions = st.lists(st.sampled_from(conditions), min_size=1, max_size=2, unique=True)
    rules = []
    for conjunction in data.draw(st.lists(conjunctions, max_size=6)):
        for _ in range(data.draw(st.integers(1, 3))):
            labels = sorted(data.draw(st.sets(st.sampled_from(CLASSES), min_size=1)))
            members = tuple(labels) if has_groups and len(labels) > 1 else ()
            weight = data.draw(st.integers(-30 if has_groups else 1, 30)) / 10
            label = "group" if members else labels[0]
            rules.append(Rule(label, tuple(conjunction), weight, members=members))
    return tuple(rules)


def predict_reference(fired_rules, scoring_type):
    """Return the predicted class of one row, and its probabilities unless it is a rule list's."""
    if scoring_type == "first_match":
        return fired_rules[0].label if fired_rules else "c", None
    scores = [
        round(sum(rule.weight for rule in fired_rules if label in rule.labels), 6)
        for label in CLASSES
    ]
    if scoring_type == "points":
        scores = [
            math.exp(round(score + intercept, 6))
            for score, intercept in zip(scores, INTERCEPTS, strict=True)
        ]
    elif not fired_rules:
        scores = INTERCEPTS
    return CLASSES[scores.index(max(scores))], [score / sum(scores) for score in scores]


@settings(max_examples=300)
@given(TEXTS, TOKENIZERS, st.sampled_from([0, 10_000]), st.sampled_from([20, 10_000]))
def test_batch_tokens_match_the_oracle(texts, tokens, min_bytes, batch_characters):
    texts *= 2
    with mock.patch.multiple(
        words, _MIN_DEDUPLICATION_BYTES=min_bytes, _BATCH_CHARACTERS=batch_characters
    ):
        batch = tokenize_texts(texts, tokens)
    expected = [
        (row, word) for row, text in enumerate(texts) for word in tokenize_reference(text, tokens)
    ]
    assert [
        (row, batch.vocabulary[word_id]) for row, word_id in zip(batch.rows, batch.ids, strict=True)
    ] == expected
    assert batch.vocabulary == list(dict.fromkeys(word for _, word in expected))


def test_hash_collisions_merge_no_different_chunks():
    expected = [b"x" * length + end for length in range(20) for end in (b"y", b"z")] * 2
    with mock.patch.object(chunks, "_HASH_MULTIPLIER", np.uint64(0)):
        result = chunks.deduplicate_chunks(b" ".join(expected))
    entries = result.joined.split(chunks.DELIMITER)
    assert [entries[entry] for entry in result.ids] == expected


@pytest.mark.parametrize("scoring_type", ["points", "votes", "first_match"])
@settings(max_examples=60)
@given(TEXTS, TOKENIZERS, st.sampled_from([1, 64, 65, 300]), st.data())
def test_predictions_match_the_oracle(scoring_type, texts, tokens, row_count, data):
    rows = [tokenize_reference(text, tokens) for text in texts]
    rules = draw_rules(data, rows, has_groups=scoring_type == "points")
    rule_list = RuleListData(prior=INTERCEPTS, fractions=tuple({} for _ in rules))
    content = Content(
        CLASSES,
        (TextInput("text", tokens),),
        rules,
        scoring_type,
        INTERCEPTS,
        TrainingRecord("test"),
        rule_list=rule_list if scoring_type == "first_match" else None,
    )
    fired_rules = [
        [rule for rule in rules if all(is_satisfied(item, row) for item in rule.conditions)]
        for row in rows
    ]
    expected = [predict_reference(fired, scoring_type) for fired in fired_rules]
    # The last row, which is not compared, avoids the warning about an empty column.
    indices = np.random.default_rng(0).integers(len(texts), size=row_count)
    batch, model = [*(texts[index] for index in indices), "x"], Predictor(content)
    with (
        mock.patch.multiple(scoring, _MAX_BLOCK_ROWS=64, _EVALUATION_ROWS=128),
        mock.patch.object(words, "_MIN_DEDUPLICATION_BYTES", 100),
        mock.patch.object(
            weight_sums, "_SETUP_COST", data.draw(st.sampled_from([0, 10**4, 10**9]))
        ),
    ):
        predictions, probabilities = model.predict(batch), model.predict_proba(batch)
    assert predictions[:-1].tolist() == [expected[index][0] for index in indices]
    if scoring_type != "first_match":
        np.testing.assert_allclose(probabilities[:-1], [expected[index][1] for index in indices])
