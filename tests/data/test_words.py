import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulegen.data.words import split_words, tokenize_texts


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Card_LOST, again!", ["card", "lost", "again"]),
        ("STRASSE Straße", ["strasse", "strasse"]),
        ("cafe\u0301 CAFÉ", ["café", "café"]),
        ("Привет, МИР", ["привет", "мир"]),
        ("हिन्दी भाषा।", ["हिन्दी", "भाषा"]),
        ("İZMİR izmir", ["izmir", "izmir"]),
        ("跑道关", ["跑", "道", "关", "跑道", "道关"]),
        ("win £5 or $9", ["win", "£", "5", "or", "$", "9"]),
    ],
)
def test_words_tokenizer_handles_scripts_and_case(text, words):
    assert split_words(text, "words") == words


def test_paper_tokenizer_keeps_only_slash():
    assert split_words("ILS U/S (RWY-09).", "paper") == ["ILS", "U/S", "RWY", "09"]


@given(st.lists(st.text(st.characters(), max_size=12), max_size=6))
def test_batch_tokenization_matches_single_texts(texts):
    words = tokenize_texts(texts, "words")
    batch = [
        (row, words.vocabulary[word_id]) for row, word_id in zip(words.rows, words.ids, strict=True)
    ]
    assert batch == [
        (row, word) for row, text in enumerate(texts) for word in split_words(text, "words")
    ]
