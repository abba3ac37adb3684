"""Select the words of a text column (NOTAM paper, section 4.1)."""

import numpy as np

from rulegen.binarization.cuts import Target
from rulegen.binarization.feature_selection import find_significant_values, select_top_values
from rulegen.binarization.text_forms import is_long_number
from rulegen.data.words import Words

_MIN_LONG_NUMBER_COUNT = 20


def select_words(
    words: Words, max_words: int, min_count: int, target: Target | None, has_patterns: bool
) -> list[str]:
    """Return up to `max_words` words in descending order of frequency.

    With a `target`, significant words take precedence over more frequent ones. Ties are broken
    alphabetically, not by row order. With `has_patterns`, digit patterns replace rare long numbers.
    """
    counts = np.bincount(words.ids, minlength=len(words.vocabulary))
    if target is None and len(counts) > max_words:
        min_count = max(min_count, int(np.partition(counts, -max_words)[-max_words]))
    candidates = np.flatnonzero(counts >= min_count).tolist()
    if has_patterns:
        candidates = [
            word_id
            for word_id in candidates
            if counts[word_id] >= _MIN_LONG_NUMBER_COUNT
            or not is_long_number(words.vocabulary[word_id])
        ]
    sorted_ids = np.array(sorted(candidates, key=words.vocabulary.__getitem__), np.int64)
    is_significant = None
    if target is not None and len(candidates) > max_words:
        is_significant = find_significant_values(words.ids, words.rows, len(counts), target)[
            sorted_ids
        ]
    selected = sorted_ids[np.sort(select_top_values(counts[sorted_ids], is_significant, max_words))]
    return [
        words.vocabulary[word_id]
        for word_id in selected[np.argsort(-counts[selected], kind="stable")]
    ]
