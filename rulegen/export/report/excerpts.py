"""Excerpts of example rows, with the text that matches a rule highlighted."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from rulegen.conditions import Condition, Lacks, TextCondition
from rulegen.data.schema import Input, TextInput
from rulegen.data.table import Table
from rulegen.data.words import is_unspaced, split_words

_MAX_UNTRUNCATED_WORDS = 40
_CONTEXT_WORDS = 6  # on each side of a match in a long text
_MAX_SEGMENTS, _MAX_SEGMENT_LENGTH = 120, 200
_PUNCTUATION = "\"'()[],.:;!?"


class Segment(NamedTuple):
    """A text segment of an excerpt. The report concatenates segments without a separator."""

    text: str
    is_highlighted: bool = False


def build_excerpt(
    table: Table, row: int, inputs: Sequence[Input], conditions: Sequence[Condition]
) -> list[Segment]:
    """Quote the cells of `row` in the columns `inputs`, highlighting what `conditions` test."""
    segments: list[Segment] = []
    for schema in inputs:
        column_conditions = [
            condition for condition in conditions if condition.column == schema.name
        ]
        text = table[schema.name].get_text(row)
        if segments:
            segments.append(Segment("; "))
        if isinstance(schema, TextInput):
            segments += _highlight_text(text, schema, column_conditions) or [Segment("(empty)")]
        else:
            cell = text.strip()[:_MAX_SEGMENT_LENGTH] or "(missing)"
            segments += [Segment(f"{schema.name}: "), Segment(cell, bool(column_conditions))]
    return (
        segments if len(segments) <= _MAX_SEGMENTS else [*segments[:_MAX_SEGMENTS], Segment(" …")]
    )


def _highlight_text(text: str, schema: TextInput, conditions: Sequence[Condition]) -> list[Segment]:
    """Highlight the matches of `conditions`, and truncate a long `text` to their context."""
    text_conditions = [
        condition
        for condition in conditions
        if isinstance(condition, TextCondition) and not isinstance(condition, Lacks)
    ]
    for value in {condition.value for condition in text_conditions if is_unspaced(condition.value)}:
        text = text.replace(value, f" {value} ")
    chunks = text.split()
    indexed_tokens = [
        (word, index)
        for index, chunk in enumerate(chunks)
        for word in split_words(chunk, schema.tokens)
    ]
    tokens = [word for word, _ in indexed_tokens]
    highlighted = {
        indexed_tokens[index][1]
        for condition in text_conditions
        for index in condition.find_matching_indices(tokens)
    }
    visible = set(range(_MAX_UNTRUNCATED_WORDS))
    if highlighted and len(chunks) > _MAX_UNTRUNCATED_WORDS:
        offsets = range(-_CONTEXT_WORDS, _CONTEXT_WORDS + 1)
        visible = {index + offset for index in highlighted for offset in offsets}

    segments = []
    runs = groupby(range(len(chunks)), lambda index: (index in visible, index in highlighted))
    for (is_visible, is_highlighted), run in runs:
        joined = (
            " ".join(chunks[index][:_MAX_SEGMENT_LENGTH] for index in run) if is_visible else "…"
        )
        segments += _highlight_words(joined) if is_highlighted else [Segment(joined)]
        segments.append(Segment(" "))
    return segments[:-1]


def _highlight_words(text: str) -> list[Segment]:
    """Highlight `text`, except for its leading and trailing punctuation."""
    stripped = text.strip(_PUNCTUATION) or text
    prefix, _, suffix = text.partition(stripped)
    return [Segment(prefix), Segment(stripped, is_highlighted=True), Segment(suffix)]
