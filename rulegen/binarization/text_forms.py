"""Select text conditions other than words: prefixes, first words, digit patterns and phrases."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulegen.binarization.cuts import Target
from rulegen.binarization.feature_selection import deduplicate_pairs, find_significant_values
from rulegen.common.bitsets import Flags, Indices
from rulegen.common.threads import map_in_threads
from rulegen.conditions import HasPattern, HasPhrase, HasWordStart, StartsWith, TextCondition
from rulegen.data.words import Words, is_unspaced

# Tuned on the validation rows of four text data sets.
_PREFIX_LENGTHS, _MIN_SUPPORT = (6, 4, 3), 3
_MAX_WORD_FRACTION = 0.95  # of a prefix's rows; a word or longer prefix with more replaces it
_LONG_NUMBER_DIGITS = 5


class _Forms(NamedTuple):
    """Occurrences of one condition type: form ``ids[n]`` occurs in row ``rows[n]``.

    `format_value` maps a form id to its condition value, or to "" if the form is unusable.
    """

    kind: type[TextCondition]
    ids: Indices
    rows: NDArray[np.int32]
    format_value: Callable[[int], str]


def select_forms(
    column: str,
    words: Words,
    selected_words: Sequence[str],
    max_forms: int,
    min_count: int,
    target: Target,
    n_jobs: int | None,
) -> list[TextCondition]:
    """Return up to `max_forms` conditions that are significantly associated with a class.

    A condition is skipped if a simpler one covers the same rows. `selected_words` are the simplest.
    A prefix is also skipped if one of them, or a longer prefix, covers almost all of its rows.
    """
    row_count = len(target.y_encoded)
    row_hashes = np.random.default_rng(0).integers(2**31, size=row_count).astype(np.float64)
    word_counts, word_signatures = _hash_row_sets(
        words.ids.astype(np.int64), words.rows, row_hashes
    )
    word_set = set(selected_words)
    selected_ids = [index for index, word in enumerate(words.vocabulary) if word in word_set]
    seen = {word_signatures[index] for index in selected_ids}
    selected_counts = np.zeros_like(word_counts)
    selected_counts[selected_ids] = word_counts[selected_ids]
    longer_counts = selected_counts[words.ids]  # per occurrence: the support of its longer forms
    selected: list[tuple[int, TextCondition]] = []

    def score_forms(forms: _Forms) -> tuple[_Forms, Indices, list[float], Flags]:
        counts, signatures = _hash_row_sets(forms.ids, forms.rows, row_hashes)
        is_candidate = counts >= max(min_count, _MIN_SUPPORT)
        if target.class_count > 1:
            keep_mask = is_candidate[forms.ids]
            is_candidate &= find_significant_values(
                forms.ids[keep_mask], forms.rows[keep_mask], len(counts), target
            )
        return forms, counts, signatures, is_candidate

    for forms, counts, signatures, is_candidate in map_in_threads(
        score_forms, _iter_forms(words), n_jobs
    ):
        formatted = sorted(
            (forms.format_value(form_id), form_id)
            for form_id in np.flatnonzero(is_candidate).tolist()
        )
        if forms.kind is HasWordStart:  # the longest prefixes come first
            max_counts, prefix_counts = np.zeros_like(counts), np.zeros_like(counts)
            np.maximum.at(max_counts, forms.ids, longer_counts)
            prefix_ids = [form_id for value, form_id in formatted if value]
            prefix_counts[prefix_ids] = counts[prefix_ids]
            longer_counts = np.maximum(longer_counts, prefix_counts[forms.ids])
            is_redundant = max_counts > _MAX_WORD_FRACTION * counts
            formatted = [entry for entry in formatted if not is_redundant[entry[1]]]
        for value, form_id in formatted:
            if value and signatures[form_id] not in seen:
                seen.add(signatures[form_id])
                selected.append((counts[form_id], forms.kind(column, value)))
    selected.sort(key=lambda entry: -entry[0])
    return [condition for _, condition in selected[:max_forms]]


def _hash_row_sets(
    ids: Indices, rows: NDArray[np.int32], row_hashes: NDArray[np.float64]
) -> tuple[Indices, list[float]]:
    """Return each form's row count, and a hash of its set of rows."""
    ids, form_rows = deduplicate_pairs(ids, rows, len(row_hashes))
    return np.bincount(ids), np.bincount(ids, row_hashes[form_rows]).tolist()


def _iter_forms(words: Words) -> Iterator[_Forms]:
    """Yield the forms of `words` for each condition type, simplest first."""
    for length in _PREFIX_LENGTHS:
        prefixes = (word[:length] for word in words.vocabulary)
        valid_prefixes = [
            prefix if len(prefix) == length and prefix.isalpha() else "" for prefix in prefixes
        ]
        yield _make_unigram_forms(
            HasWordStart, _map_vocabulary(words, valid_prefixes), _format_words
        )
    first_words = Words(words.vocabulary, words.ids[words.row_starts], words.rows[words.row_starts])
    yield _make_unigram_forms(StartsWith, first_words, _format_words)
    patterns = _map_vocabulary(words, words.patterns.vocabulary)
    yield _make_unigram_forms(HasPattern, patterns, _format_pattern)
    yield _make_bigram_forms(HasPhrase, words, _format_words)


def _format_words(*words: str) -> str:
    return (
        "" if any(is_unspaced(word) or is_long_number(word) for word in words) else " ".join(words)
    )


def _format_pattern(pattern: str) -> str:
    return pattern if "9" in pattern and not is_unspaced(pattern) else ""


def is_long_number(word: str) -> bool:
    """Check whether `word` resembles a coordinate, a timestamp or a serial number."""
    return not word.isalpha() and sum(map(str.isdigit, word)) >= _LONG_NUMBER_DIGITS


def _map_vocabulary(words: Words, names: list[str]) -> Words:
    """Return `words` with the vocabulary replaced by `names`, merging equal names."""
    new_ids: dict[str, int] = {}
    by_word = np.array([new_ids.setdefault(name, len(new_ids)) for name in names], np.int32)
    return Words(list(new_ids), by_word[words.ids], words.rows)


def _make_unigram_forms(
    kind: type[TextCondition], words: Words, format_value: Callable[[str], str]
) -> _Forms:
    return _Forms(
        kind,
        words.ids.astype(np.int64),
        words.rows,
        lambda word_id: format_value(words.vocabulary[word_id]),
    )


def _make_bigram_forms(
    kind: type[TextCondition], words: Words, format_value: Callable[[str, str], str]
) -> _Forms:
    vocabulary, ids = words.vocabulary, words.ids.astype(np.int64)
    is_pair = words.rows[1:] == words.rows[:-1]
    keys, pairs = np.unique((ids[:-1] * len(vocabulary) + ids[1:])[is_pair], return_inverse=True)

    def format_pair(pair: int) -> str:
        first, second = divmod(int(keys[pair]), len(vocabulary))
        return format_value(vocabulary[first], vocabulary[second])

    return _Forms(kind, pairs, words.rows[1:][is_pair], format_pair)
