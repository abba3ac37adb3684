"""Locate and describe the words and cells of a row that its fired rules match."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, pairwise

import numpy as np

from rulegen.common.bitsets import Indices, concatenate_ranges
from rulegen.common.formatting import format_term, quote_text
from rulegen.conditions import (
    Above,
    AnyCondition,
    Below,
    Condition,
    Contains,
    HasPattern,
    HasPhrase,
    HasWordStart,
    LowerBound,
    StartsWith,
    UpperBound,
    format_conditions,
    split_ranges,
)
from rulegen.conditions.operands import encode_operand
from rulegen.conditions.text import lookup_indices, tokenize_column
from rulegen.data.schema import TextInput
from rulegen.data.table import Table
from rulegen.data.words import Tokens, Words, split_words
from rulegen.model.content import Content

# How a selector compares a word. A positive mode is a prefix length.
_WHOLE_WORD, _DIGIT_PATTERN = 0, -1
_CHUNK_CACHE_SIZE = 2**14


class MatchIndex:
    """The selectors of each rule: one per word that it tests, and one for its other conditions.

    Rules whose other conditions test the same columns share that selector.
    """

    def __init__(self, content: Content) -> None:
        self.tokenizers = {
            source.name: source.tokens for source in content.inputs if isinstance(source, TextInput)
        }
        # Maps a column, a mode and a value to a selector.
        self.word_selectors: dict[str, dict[int, dict[str, int]]] = {}
        self.other_conditions: list[list[AnyCondition]] = []
        ids: dict[object, int] = {}
        selectors_by_rule = []
        for rule in content.rules:
            selectors, others = [], []
            for condition in rule.conditions:
                if (mode := _get_mode(condition)) is None:
                    others.append(condition)
                    continue
                by_value = self.word_selectors.setdefault(condition.column, {}).setdefault(mode, {})
                for value in str(condition.value).split(" "):
                    by_value[value] = ids.setdefault((condition.column, mode, value), len(ids))
                    selectors.append(by_value[value])
            if others:
                key = frozenset(
                    other if other.column in self.tokenizers else other.column for other in others
                )
                selectors.append(ids.setdefault(key, len(ids)))
            selectors_by_rule.append(selectors)
            self.other_conditions.append(others)
        self.selector_count = len(ids)
        self.selectors = np.fromiter(chain.from_iterable(selectors_by_rule), np.int64)
        self.counts = np.fromiter(map(len, selectors_by_rule), np.int64)
        self.ends = self.counts.cumsum()
        columns = {condition.column for rule in content.rules for condition in rule.conditions}
        self.has_several_columns = len(columns) > 1


class BlockMatches:
    """The matches of rules in one block of rows.

    A match id below `token_count` is the first occurrence of a word in a row. Any other id is a
    row's selector of conditions that match no word.
    """

    def __init__(self, index: MatchIndex, table: Table) -> None:
        self._index, self._row_count = index, len(table)
        self._texts = {name: table[name].texts for name in index.word_selectors}
        self._words = {name: tokenize_column(table[name]) for name in index.word_selectors}
        self._tokens: list[str] = []
        self._token_columns: list[str] = []
        keys, match_ids = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for name, words in self._words.items():
            for mode, by_value in index.word_selectors[name].items():
                selectors = lookup_indices(_transform_vocabulary(words, mode), by_value)[words.ids]
                offsets = np.flatnonzero(selectors >= 0)
                keys.append(
                    words.rows[offsets] * np.int64(index.selector_count) + selectors[offsets]
                )
                match_ids.append(offsets + len(self._tokens))
            self._tokens += np.array(words.vocabulary, object)[words.ids].tolist()
            self._token_columns += [name] * len(words.ids)
        self._keys, first_indices = np.unique(np.concatenate(keys), return_index=True)
        self._match_ids = np.concatenate(match_ids)[first_indices]
        self.token_count = len(self._tokens)
        self._spellings: dict[tuple[str, int], dict[str, str]] = {}
        self._descriptions: dict[tuple[int, ...], str] = {}

    def locate_matches(self, rules: Indices, rows: Indices) -> tuple[Indices, Indices]:
        """Return the distinct (i, match id) pairs of ``rules[i]`` on ``rows[i]``, sorted by i."""
        index, counts = self._index, self._index.counts[rules]
        owners = np.arange(len(rules)).repeat(counts)
        offsets = concatenate_ranges(index.ends[rules], counts)
        keys = rows[owners] * index.selector_count + index.selectors[offsets]
        slots = self._keys.searchsorted(keys)
        is_word = np.append(self._keys, -1)[slots] == keys
        match_ids = keys + self.token_count
        match_ids[is_word] = self._match_ids[slots[is_word]]
        id_count = self.token_count + self._row_count * index.selector_count + 1
        pairs = np.sort(owners * id_count + match_ids)
        return np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], id_count)

    def describe_matches(self, row: int, match_ids: Sequence[int], rules: Iterable[int]) -> str:
        """Format the ascending `match_ids` of `row`, which are all matched by `rules`."""
        if match_ids[-1] < self.token_count:
            return self._quote_words(row, match_ids)
        key = tuple(rules)
        if key not in self._descriptions:
            conditions = chain.from_iterable(map(self._index.other_conditions.__getitem__, key))
            self._descriptions[key] = format_conditions(_drop_implied_bounds(conditions))
        if len(match_ids) == 1:
            return self._descriptions[key]
        return f"{self._quote_words(row, match_ids[:-1])} and {self._descriptions[key]}"

    def _quote_words(self, row: int, match_ids: Sequence[int]) -> str:
        """Quote the words `match_ids` as `row` spells them, with adjacent words as one phrase."""
        phrases: list[tuple[str, str]] = []
        for previous_id, match_id in pairwise([match_ids[0], *match_ids]):
            name, token = self._token_columns[match_id], self._tokens[match_id]
            text = self._texts[name][row]
            if (spellings := self._spellings.get((name, row))) is None:
                spellings = _find_spellings(text, self._index.tokenizers[name])
                self._spellings[name, row] = spellings
            phrase = spellings.get(token, token)
            is_adjacent = previous_id == match_id - 1 and phrases[-1][0] == name
            if is_adjacent and f"{phrases[-1][1]} {phrase}" in text:
                phrase = f"{phrases.pop()[1]} {phrase}"
            phrases.append((name, phrase))
        has_names = self._index.has_several_columns
        return " and ".join([_format_phrase(name, phrase, has_names) for name, phrase in phrases])


@lru_cache(maxsize=_CHUNK_CACHE_SIZE)
def _format_phrase(column: str, phrase: str, has_name: bool) -> str:
    return quote_text(phrase) + (f" in {format_term(column)}" if has_name else "")


def _get_mode(condition: Condition) -> int | None:
    """Return how `condition` compares words, or None if it is described by its own text."""
    if isinstance(condition, Contains | HasPhrase | StartsWith):
        return _WHOLE_WORD
    if isinstance(condition, HasWordStart):
        return len(condition.value)
    # The first word that matches one part of a longer pattern may lie outside the pattern's match.
    if isinstance(condition, HasPattern) and " " not in condition.value:
        return _DIGIT_PATTERN
    return None


def _transform_vocabulary(words: Words, mode: int) -> list[str]:
    if mode == _DIGIT_PATTERN:
        return words.patterns.vocabulary
    return words.vocabulary if mode == _WHOLE_WORD else [word[:mode] for word in words.vocabulary]


def _find_spellings(text: str, tokens: Tokens) -> dict[str, str]:
    """Map each token of `text` to its first spelling there."""
    chunks = reversed(text.split())
    return dict(chain.from_iterable([_find_chunk_spellings(chunk, tokens) for chunk in chunks]))


@lru_cache(maxsize=_CHUNK_CACHE_SIZE)
def _find_chunk_spellings(chunk: str, tokens: Tokens) -> tuple[tuple[str, str], ...]:
    """Return (token, spelling) pairs for `chunk`, which has no white space, last token first."""
    return tuple(_iter_spellings(chunk, split_words(chunk, tokens)))[::-1]


def _iter_spellings(chunk: str, words: Sequence[str]) -> Iterator[tuple[str, str]]:
    lowered = chunk.lower()
    for word in words:
        start = lowered.find(word.lower())
        if start >= 0 and len(lowered) == len(chunk):
            yield word, chunk[start : start + len(word)]
        else:  # Unicode normalisation changed the word
            yield word, chunk if len(words) == 1 else word


def _drop_implied_bounds(conditions: Iterable[AnyCondition]) -> list[Condition]:
    """Return the distinct `conditions`, with only the tightest bounds on each column."""
    kept: dict[object, Condition] = {}
    bounds: dict[object, LowerBound | UpperBound] = {}
    for condition in split_ranges(list(conditions)):
        if isinstance(condition, LowerBound | UpperBound):
            key = condition.column, isinstance(condition, LowerBound)
            kept[key] = bounds[key] = max(bounds.get(key, condition), condition, key=_get_tightness)
        else:
            kept[condition] = condition
    return list(kept.values())


def _get_tightness(bound: LowerBound | UpperBound) -> tuple[float, bool]:
    """Return a key that orders bounds of one direction from the loosest to the tightest."""
    value = encode_operand(bound.value)
    return value if isinstance(bound, LowerBound) else -value, isinstance(bound, Above | Below)
