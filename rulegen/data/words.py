"""Tokenize texts.

A batch is joined, normalised and split by a few calls on one byte string; only texts with
non-ASCII characters are processed one by one. A large batch is first reduced to its distinct
chunks, the runs of characters between separators. Model files store a tokenizer's name, so the
behaviour under a name must never change.
"""

import re
import string
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, pairwise
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from rulegen.common.bitsets import Flags, concatenate_ranges
from rulegen.data import signs
from rulegen.data.chunks import DELIMITER, TERMINATOR, deduplicate_chunks

Tokens = Literal["operators", "signs", "words", "paper"]

_BATCH_CHARACTERS = 250_000  # keeps the temporary arrays of tokenization in the CPU cache
_MIN_DEDUPLICATION_BYTES = 10_000  # a smaller batch has too few duplicate chunks to save time
_TERMINATOR_ID = -1
# Scripts written without spaces: Thai, Lao, Myanmar, Khmer, kana and Han.
UNSPACED_SCRIPT_RANGES = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
)
_UNSPACED_RUN = f"[{UNSPACED_SCRIPT_RANGES}]+"
# Translation is slow and keeps ASCII, so it skips the ASCII words of a text.
_NON_ASCII_SPAN = re.compile(r"[^\0-\x7f][^a-z]*")


_DIGITS_TO_NINES = bytes.maketrans(string.digits.encode(), b"9" * 10)
_KEPT_SIGNS = {
    "operators": f"$!*{signs.KEPT_SIGNS}{signs.OPERATORS}",
    "signs": f"${signs.KEPT_SIGNS}",
    "words": "$",
    "paper": "/",
}
_SIGN_REPLACEMENTS = {
    "operators": [*signs.PROTECT_OPERATORS, *signs.SIGN_REPLACEMENTS, *signs.RESTORE_OPERATORS],
    "signs": signs.SIGN_REPLACEMENTS,
}
_ZERO_WIDTH_SPACE, _COMBINING_DOT_ABOVE, _EMOJI_SELECTOR = 0x200B, 0x307, 0xFE0F


def _get_separators(tokens: Tokens) -> str:
    """Return the ASCII characters that only separate words."""
    characters = (chr(code) for code in range(128) if not chr(code).isalnum())
    return "".join(char for char in characters if char not in _KEPT_SIGNS[tokens])


def _build_ascii_table(tokens: Tokens) -> bytes:
    fold_case = str.upper if tokens == "paper" else str.lower
    source, target = string.ascii_letters, fold_case(string.ascii_letters)
    separators = _get_separators(tokens)
    return bytes.maketrans(
        (separators + source).encode(), (" " * len(separators) + target).encode()
    )


_ASCII_TABLES = {tokens: _build_ascii_table(tokens) for tokens in get_args(Tokens)}


def get_replacements(tokens: Tokens) -> signs.Replacements:
    """Return the (old, new) pairs that, in order, tokenize a space-padded ASCII text."""
    separators = [(char, " ") for char in _get_separators(tokens) if char in string.punctuation]
    return [*separators, ("$", " $ "), *_SIGN_REPLACEMENTS.get(tokens, ())]


class _TranslationTable(dict[int, str]):
    """A `str.translate` table that classifies each character on its first occurrence.

    Characters of the Unicode `symbol_categories` become tokens by themselves.
    """

    def __init__(self, symbol_categories: tuple[str, ...], overrides: dict[str, str]) -> None:
        super().__init__({ord(char): replacement for char, replacement in overrides.items()})
        self.symbol_categories = symbol_categories

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if code == _ZERO_WIDTH_SPACE:  # it separates words in Thai and Khmer
            self[code] = " "
        elif category == "Cf" or code in (_COMBINING_DOT_ABOVE, _EMOJI_SELECTOR):
            self[code] = ""  # invisible, or the dot that case folding leaves on a Turkish I
        elif code < 128 or category[0] in "LMN":
            self[code] = character
        else:
            self[code] = f" {character} " if category in self.symbol_categories else " "
        return self[code]


_TRANSLATION_TABLES = {
    "operators": _TranslationTable(
        ("Sc", "So", "Sm"), {"\u2212": "-", "≤": "<=", "≥": ">=", "≠": "!="}
    ),
    "signs": _TranslationTable(("Sc", "So"), {"\u2212": "-"}),
    "words": _TranslationTable(("Sc", "So"), {}),
    "paper": _TranslationTable(("Sc", "So"), {}),
}


def _make_unigrams_and_bigrams(run: re.Match[str]) -> str:
    letters = run.group()
    pairs = map(str.__add__, letters, letters[1:], strict=False)
    return f" {' '.join([*letters, *pairs])} "


def normalize_text(text: str, tokens: Tokens) -> str:
    """Fold the case of `text`, replace non-ASCII separators with spaces, and pad symbols."""
    text, table = unicodedata.normalize("NFKC", text), _TRANSLATION_TABLES[tokens]
    if tokens == "paper":
        return text.upper().translate(table)

    def translate_span(span: re.Match[str]) -> str:
        return re.sub(_UNSPACED_RUN, _make_unigrams_and_bigrams, span.group().translate(table))

    # Dotless i is the lower case of I in Turkish.
    return _NON_ASCII_SPAN.sub(translate_span, text.casefold().replace("ı", "i"))


def _join_texts(texts: Sequence[str], tokens: Tokens) -> bytes:
    """Return the normalised `texts` as space-separated chunks, with `DELIMITER` between texts."""
    encoded = [
        (text if text.isascii() else normalize_text(text, tokens)).encode() for text in texts
    ]
    return DELIMITER.join(encoded).translate(_ASCII_TABLES[tokens])


def _split_chunks(chunks: bytes, tokens: Tokens) -> list[bytes]:
    """Split the space-separated `chunks` into words at their signs. No rule spans two chunks."""
    chunks = (b" %b " % chunks).replace(b"$", b" $ ")
    if tokens == "operators":
        chunks = signs.remove_separators_except_operators(chunks)
    elif tokens == "signs":
        chunks = signs.remove_separators(chunks)
    return chunks.split()


def mask_digits(text: str) -> str:
    """Replace each ASCII digit of `text` with 9."""
    return text.encode().translate(_DIGITS_TO_NINES).decode()


def is_unspaced(word: str) -> bool:
    """Return whether `word` is in a script that is written without spaces."""
    return not word.isascii() and re.search(_UNSPACED_RUN, word) is not None


def is_unspaced_pair(word: str, tokens: Tokens) -> bool:
    """Return whether `word` is a character bigram of a script that is written without spaces."""
    return tokens != "paper" and len(word) == 2 and re.fullmatch(_UNSPACED_RUN, word) is not None


def split_words(text: str, tokens: Tokens) -> list[str]:
    """Split `text` into words with the tokenizer `tokens`, which also sets their case."""
    return [word.decode() for word in _split_chunks(_join_texts([text], tokens), tokens)]


@dataclass(frozen=True, eq=False)
class Words:
    """The tokens of a column: occurrence n is ``vocabulary[ids[n]]``, in row ``rows[n]``."""

    vocabulary: list[str]
    ids: NDArray[np.int32]
    rows: NDArray[np.int32]

    @cached_property
    def row_starts(self) -> NDArray[np.int64]:
        """The index of the first occurrence of each non-empty row."""
        return np.concatenate(([True], ~self.has_successor))[:-1].nonzero()[0]

    @cached_property
    def has_successor(self) -> Flags:
        """The mask of the occurrences that another one follows in the same row."""
        has_successor = np.zeros(len(self.rows), np.bool_)
        has_successor[:-1] = self.rows[1:] == self.rows[:-1]
        return has_successor

    @cached_property
    def patterns(self) -> Words:
        """The same occurrences after `mask_digits`. The vocabulary may have duplicates."""
        return Words(mask_digits(" ".join(self.vocabulary)).split(" "), self.ids, self.rows)


def tokenize_texts(texts: Sequence[str], tokens: Tokens) -> Words:
    """Tokenize `texts` over one shared vocabulary. Text n is row n."""
    # Each new word gets the next id.
    id_by_word = defaultdict(count().__next__, {TERMINATOR: _TERMINATOR_ID})
    ids, rows = [], []
    for start, stop in _split_into_batches(texts):
        joined = _join_texts(texts[start:stop], tokens)
        encode = _encode_words if len(joined) < _MIN_DEDUPLICATION_BYTES else _encode_by_chunk
        batch_ids, batch_rows = encode(joined, tokens, id_by_word)
        ids.append(batch_ids)
        rows.append(batch_rows + start)
    vocabulary = b" ".join(list(id_by_word)[1:]).decode().split(" ") if len(id_by_word) > 1 else []
    return Words(vocabulary, np.concatenate(ids), np.concatenate(rows))


def _encode_words(
    joined: bytes, tokens: Tokens, id_by_word: dict[bytes, int]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Return the id of each word of `joined`, and the number of terminators before it."""
    words = _split_chunks(joined, tokens)
    ids = np.fromiter(map(id_by_word.__getitem__, words), np.int32, len(words))
    is_terminator = ids == _TERMINATOR_ID
    (offsets,) = (~is_terminator).nonzero()
    return ids[offsets], is_terminator.cumsum(dtype=np.int32)[offsets]


def _encode_by_chunk(
    joined: bytes, tokens: Tokens, id_by_word: dict[bytes, int]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Apply `_encode_words` to the distinct chunks of `joined`, and expand its result."""
    chunks = deduplicate_chunks(joined)
    ids, entries = _encode_words(chunks.joined, tokens, id_by_word)
    word_counts = np.bincount(entries, minlength=chunks.entry_count)
    lengths = word_counts.take(chunks.ids)
    offsets = concatenate_ranges(word_counts.cumsum().take(chunks.ids), lengths)
    return ids.take(offsets), chunks.rows.repeat(lengths)


def _split_into_batches(texts: Sequence[str]) -> list[tuple[int, int]]:
    """Split `texts` into consecutive index ranges of about `_BATCH_CHARACTERS` characters."""
    if sum(map(len, texts)) <= _BATCH_CHARACTERS:
        return [(0, len(texts))]
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    starts = np.flatnonzero(np.diff(lengths.cumsum() // _BATCH_CHARACTERS)) + 1
    return list(pairwise([0, *starts.tolist(), len(texts)]))
