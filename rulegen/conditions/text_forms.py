"""Conditions on phrases, word prefixes and digit patterns in a text column."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Self, override

import numpy as np

from rulegen.common.bitsets import Bits, Indices
from rulegen.conditions.base import BitsetWriter, SqlCell
from rulegen.conditions.lexer import TokenStream
from rulegen.conditions.text import (
    TextCondition,
    insert_occurrences,
    insert_words,
    lookup_indices,
    tokenize_column,
)
from rulegen.data.column import Column
from rulegen.data.schema import Input, TextInput
from rulegen.data.words import Words, is_unspaced, mask_digits, split_words
from rulegen.errors import InputError


class _Sequence(TextCondition, frozen=True):
    """A condition whose `value` is one or more words separated by single spaces."""

    @classmethod
    @override
    def from_tokens(cls, tokens: TokenStream, source: Input) -> Self:
        return cls.from_text(tokens.read_value(), source)

    @classmethod
    def from_text(cls, text: str, source: Input) -> Self:
        """Build the condition from `text`, tokenized as the column `source` is."""
        words = split_words(text, source.tokens) if isinstance(source, TextInput) else [text]
        if not words or any(map(is_unspaced, words)):
            raise InputError(f"a phrase must consist of space-separated words, got {text!r}")
        return cls(source.name, " ".join(words))

    @override
    def find_matching_indices(self, words: Sequence[str]) -> list[int]:
        phrase = self.value.split(" ")
        starts = (
            start
            for start in range(len(words))
            if list(words[start : start + len(phrase)]) == phrase
        )
        return [start + offset for start in starts for offset in range(len(phrase))]

    @override
    def is_well_formed(self, source: Input) -> bool:
        return re.fullmatch(r"[^\s?\[\]]+( [^\s?\[\]]+)*", self.value) is not None


class HasPhrase(_Sequence, tag="has phrase", frozen=True):
    """Consecutive words in a given order, as in ``message has phrase "rwy clsd"``."""

    @classmethod
    @override
    def build_writer(cls, conditions: Sequence[Self], indices: Sequence[int]) -> BitsetWriter:
        trie = _SequenceTrie(conditions, indices)
        return lambda column, bits: trie.write_matches(tokenize_column(column), bits)

    @override
    def to_sql(self, cell: SqlCell) -> str:
        return f"{cell.find_substring(f' {self.value} ')} > 0"


class StartsWith(_Sequence, tag="starts with", frozen=True):
    """The first words of the text, as in ``message starts with "twy"``."""

    @classmethod
    @override
    def build_writer(cls, conditions: Sequence[Self], indices: Sequence[int]) -> BitsetWriter:
        trie = _SequenceTrie(conditions, indices)

        def write_bits(column: Column, bits: Bits) -> None:
            words = tokenize_column(column)
            trie.write_matches(words, bits, starts=words.row_starts)

        return write_bits

    @override
    def to_sql(self, cell: SqlCell) -> str:
        return f"{cell.find_substring(f' {self.value} ')} = 1"

    @override
    def find_matching_indices(self, words: Sequence[str]) -> list[int]:
        return super().find_matching_indices(words[: 1 + self.value.count(" ")])


class HasPattern(_Sequence, tag="has pattern", frozen=True):
    """A word or phrase in which 9 matches any digit, as in ``message has pattern "99/99"``."""

    @classmethod
    @override
    def from_text(cls, text: str, source: Input) -> Self:
        return super().from_text(mask_digits(text), source)

    @classmethod
    @override
    def build_writer(cls, conditions: Sequence[Self], indices: Sequence[int]) -> BitsetWriter:
        trie = _SequenceTrie(conditions, indices)
        return lambda column, bits: trie.write_matches(tokenize_column(column).patterns, bits)

    @override
    def to_sql(self, cell: SqlCell) -> str:
        pattern = self.value.replace("*", "[*]").replace("9", "[0-9]")
        return cell.match_glob(f"* {pattern} *")

    @override
    def matches_word(self, word: str) -> bool:
        return super().matches_word(mask_digits(word))

    @override
    def find_matching_indices(self, words: Sequence[str]) -> list[int]:
        return super().find_matching_indices([mask_digits(word) for word in words])

    @override
    def is_well_formed(self, source: Input) -> bool:
        return super().is_well_formed(source) and mask_digits(self.value) == self.value


class HasWordStart(_Sequence, tag="has word starting", frozen=True):
    """A word prefix, as in ``message has word starting "clos"``."""

    @classmethod
    @override
    def build_writer(cls, conditions: Sequence[Self], indices: Sequence[int]) -> BitsetWriter:
        by_length: dict[int, dict[str, int]] = defaultdict(dict)
        for condition, index in zip(conditions, indices, strict=True):
            by_length[len(condition.value)][condition.value] = index
        min_length = min(by_length)
        stems = {condition.value[:min_length] for condition in conditions}

        def write_bits(column: Column, bits: Bits) -> None:
            words = tokenize_column(column)
            # One pass excludes most of the vocabulary for all prefix lengths.
            candidates = {
                word_id: word
                for word_id, word in enumerate(words.vocabulary)
                if word[:min_length] in stems
            }
            word_ids = np.fromiter(candidates, np.int64, len(candidates))
            for length, index_by_prefix in by_length.items():
                prefixes = [word[:length] for word in candidates.values()]
                indices_by_word = np.full(len(words.vocabulary), -1)
                indices_by_word[word_ids] = lookup_indices(prefixes, index_by_prefix)
                insert_words(bits, indices_by_word, words)

        return write_bits

    @override
    def to_sql(self, cell: SqlCell) -> str:
        return f"{cell.find_substring(f' {self.value}')} > 0"

    @override
    def matches_word(self, word: str) -> bool:
        return word.startswith(self.value)

    @override
    def find_matching_indices(self, words: Sequence[str]) -> list[int]:
        return TextCondition.find_matching_indices(self, words)

    @override
    def is_well_formed(self, source: Input) -> bool:
        return super().is_well_formed(source) and " " not in self.value


class _SequenceTrie:
    """A trie of word sequences, traversed from all word offsets of a batch at once."""

    def __init__(self, conditions: Sequence[TextCondition], indices: Sequence[int]) -> None:
        self._word_ids: dict[str, int] = {}
        edges: dict[tuple[int, int], int] = {}
        index_by_node = {}
        for condition, index in zip(conditions, indices, strict=True):
            node = 0
            for word in condition.value.split(" "):
                edge = node, self._word_ids.setdefault(word, len(self._word_ids))
                node = edges.setdefault(edge, len(edges) + 1)
            index_by_node[node] = index
        keys = np.array([node * len(self._word_ids) + word for node, word in edges])
        order = keys.argsort()
        self._keys, self._children = keys[order], order + 1
        first_nodes = [edges.get((0, word), 0) for word in self._word_ids.values()]
        self._first_nodes = np.array([*first_nodes, 0])  # index -1 is an unknown word
        self._condition_indices = np.array(
            [index_by_node.get(node, -1) for node in range(len(edges) + 1)]
        )
        self._has_children = np.zeros(len(edges) + 1, np.bool_)
        self._has_children[[node for node, _ in edges]] = True

    def write_matches(self, words: Words, bits: Bits, starts: Indices | None = None) -> None:
        """Set the rows in which a sequence begins at one of `starts`; by default at any word."""
        word_ids = lookup_indices(words.vocabulary, self._word_ids)
        first_nodes = self._first_nodes.take(word_ids)
        if starts is None:
            (offsets,) = (first_nodes > 0).take(words.ids).nonzero()
        else:
            offsets = starts.compress(first_nodes.take(words.ids.take(starts)))
        nodes = first_nodes.take(words.ids.take(offsets))
        while len(offsets):
            insert_occurrences(bits, self._condition_indices.take(nodes), words.rows.take(offsets))
            next_ids = word_ids.take(words.ids.take(offsets + 1, mode="clip"))
            (extended,) = (
                self._has_children.take(nodes) & words.has_successor.take(offsets) & (next_ids >= 0)
            ).nonzero()
            keys = nodes.take(extended) * len(self._word_ids) + next_ids.take(extended)
            slots = self._keys.searchsorted(keys)
            (found,) = (self._keys.take(slots, mode="clip") == keys).nonzero()
            offsets = offsets.take(extended.take(found)) + 1
            nodes = self._children.take(slots.take(found))
