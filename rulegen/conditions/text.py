"""Conditions on the words of a text column."""

from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Self, override

import numpy as np
from numpy.typing import NDArray

from rulegen.common.bitsets import Bits, Indices, pack, set_bits
from rulegen.common.formatting import format_term, quote_text
from rulegen.conditions.base import BitsetWriter, Condition, SqlCell
from rulegen.conditions.lexer import TokenStream
from rulegen.data.column import Column
from rulegen.data.schema import Input, TextInput
from rulegen.data.words import Words, split_words
from rulegen.errors import InputError


def normalize_word(text: str, source: TextInput) -> str:
    """Normalise `text` with the tokenizer of `source`; raise `InputError` unless it is one word."""
    words = split_words(text, source.tokens)
    if text in words:
        return text
    if len(words) != 1:
        raise InputError(f"{text!r} is not one word; use one condition per word, or 'has phrase'")
    return words[0]


class TextCondition(Condition, frozen=True):
    """Base class of text conditions, which are numerous and so are evaluated in batches."""

    value: str

    supported_kinds = ("text",)

    def matches_word(self, word: str) -> bool:
        """Return whether this condition refers to `word`, alone or within a phrase."""
        return word in self.value.split(" ")

    def find_matching_indices(self, words: Sequence[str]) -> list[int]:
        """Return the indices of the `words` of a text that this condition matches."""
        return [index for index, word in enumerate(words) if self.matches_word(word)]

    def __str__(self) -> str:
        return f"{format_term(self.column)} {self.operator} {quote_text(self.value)}"

    @classmethod
    @override
    def from_tokens(cls, tokens: TokenStream, source: Input) -> Self:
        text = tokens.read_value()
        return cls(
            source.name, normalize_word(text, source) if isinstance(source, TextInput) else text
        )


class Contains(TextCondition, tag="contains", frozen=True):
    """Presence of a word, as in ``message contains "clsd"``."""

    @classmethod
    @override
    def build_writer(cls, conditions: Sequence[Self], indices: Sequence[int]) -> BitsetWriter:
        return _build_word_writer(conditions, indices)

    @override
    def to_sql(self, cell: SqlCell) -> str:
        return cell.has_word(self.value)


class Lacks(TextCondition, tag="lacks", frozen=True):
    """Absence of a word, as in ``message lacks "test"``."""

    @classmethod
    @override
    def build_writer(cls, conditions: Sequence[Self], indices: Sequence[int]) -> BitsetWriter:
        write_occurrences = _build_word_writer(conditions, indices)

        def write_bits(column: Column, bits: Bits) -> None:
            write_occurrences(column, bits)
            bits[indices] ^= pack(np.ones(len(column), np.bool_))

        return write_bits

    @override
    def to_sql(self, cell: SqlCell) -> str:
        return f"NOT ({cell.has_word(self.value)})"


def _build_word_writer(conditions: Sequence[TextCondition], indices: Sequence[int]) -> BitsetWriter:
    index_by_word = {
        condition.value: index for condition, index in zip(conditions, indices, strict=True)
    }

    def write_bits(column: Column, bits: Bits) -> None:
        words = tokenize_column(column)
        insert_words(bits, lookup_indices(words.vocabulary, index_by_word), words)

    return write_bits


def tokenize_column(column: Column) -> Words:
    """Return the words of the parsed text `column`, which all condition types share."""
    assert isinstance(column.parsed_as, TextInput)
    return column.get_words(column.parsed_as.tokens)


def lookup_indices(vocabulary: Sequence[str], index_by_word: Mapping[str, int]) -> Indices:
    """Return the index that `index_by_word` gives each word of `vocabulary`, or -1 if absent."""
    return np.fromiter(map(index_by_word.get, vocabulary, repeat(-1)), np.int64, len(vocabulary))


def insert_occurrences(bits: Bits, indices: Indices, rows: NDArray[np.int32]) -> None:
    """Set bit ``rows[i]`` of ``bits[indices[i]]`` wherever ``indices[i]`` is not -1."""
    (valid_entries,) = (indices >= 0).nonzero()
    set_bits(bits, indices.take(valid_entries), rows.take(valid_entries))


def insert_words(bits: Bits, indices: Indices, words: Words) -> None:
    """Set the rows that contain word w in ``bits[indices[w]]``, unless ``indices[w]`` is -1."""
    insert_occurrences(bits, indices.take(words.ids), words.rows)
