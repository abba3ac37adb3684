"""Infer whether a column contains numbers, dates, categories, free text or identifiers."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from rulegen.data.column import Column
from rulegen.data.dates import parse_date, parse_date_column
from rulegen.data.formats import ParsedValues
from rulegen.data.missing import is_missing
from rulegen.data.numbers import parse_number, parse_number_column, parse_plain_numbers
from rulegen.data.origin import Origin
from rulegen.data.parsing import get_truncated_text

_SAMPLE_SIZE = 200  # distinct cells sampled to infer a column's type
_MIN_DISTINCT_NUMBERS = 10  # with fewer, the numbers may be categories
_MAX_DISTINCT_TYPOS = 3
_MAX_TYPO_FRACTION = 0.1  # of the rows
_MIN_IDENTIFIER_ROWS = 20  # in fewer rows, any column may have only distinct values
_MIN_DISTINCT_FRACTION = 0.8  # of the rows of an identifier column

# The minimum mean word count of free text: for varied cells, and for mostly repeated cells.
_MIN_PHRASE_WORDS, _MIN_SENTENCE_WORDS = 3, 6
_MIN_DISTINCT_PHRASES = 16

_PADDED_CODE = re.compile(r"0\d+")
_LETTERED_CODE = re.compile(r"[^\W\d].*\d.*")
_DAY_COUNT = re.compile(r"\d+ days?")
_IDENTIFIER_NAME = re.compile(
    r"(?i:(?:.*[\W_])?(?:id|uid|index|idx|key)|id[\W_].*|row[\W_]?(?:no|num|number)?"
    r"|unnamed: \d+)|.*[a-z](?:Id|ID)"
)
_MAX_SCANNED_CHARACTERS = 1000  # per cell, when counting words
_START_OF_CJK = "\u2e80"  # the block CJK Radicals Supplement


def detect_ordered_values(column: Column, origin: Origin) -> ParsedValues | None:
    """Return the parsed cells if `column` contains numbers or dates, and otherwise None.

    Raises
    ------
    InputError
        If it contains numbers or dates and a few invalid cells, since its type is then ambiguous.
    """
    dtype_kind = column.values.dtype.kind
    if column.is_categorical or dtype_kind == "b":
        return None
    if dtype_kind == "M":
        return parse_date_column(column)
    if parsed := parse_plain_numbers(column):
        return parsed if dtype_kind in "iufm" or _has_quantities(column, parsed) else None

    names = [name for name in column.categories.names if not is_missing(name)]
    if names and all(map(_DAY_COUNT.fullmatch, names)):  # in seconds, "3 days" is unreadable
        return None
    date_count, number_count = (
        _count_in_sample(names, parse_date),
        _count_in_sample(names, parse_number),
    )
    if not date_count and not number_count:
        return None
    if date_count > number_count / 2:
        kind, parsed = "date", parse_date_column(column)
    else:
        kind, parsed = "number", parse_number_column(column)
    if kind == "number" and not _has_quantities(column, parsed):
        return None
    if not parsed.is_invalid.any():
        return parsed
    if not _has_only_typos(column, parsed):
        return None
    row_index = int(parsed.is_invalid.argmax())
    raise origin.build_error(
        row_index,
        f"column {column.name!r} contains {kind}s, but also "
        f"{get_truncated_text(column, row_index)!r}. Correct or clear such cells, "
        "or declare the column categorical (--categorical).",
    )


def _count_in_sample(names: list[str], parse: Callable[[str], Any]) -> int:
    """Count the names that `parse` accepts in an evenly spaced sample of `names`."""
    return sum(parse(name) is not None for name in names[:: 1 + len(names) // _SAMPLE_SIZE])


def _has_quantities(column: Column, parsed: ParsedValues) -> bool:
    """Return whether `column` has quantities, rather than Booleans, codes like 007 or no value."""
    values = parsed.select_values(use_second=False)
    if np.isnan(values).all():
        return False
    cells = column.values[(values >= 1) & (values == values.round())]
    if cells.dtype.kind in "UT":
        cells = cells[np.strings.startswith(cells, "0")]
        return not np.strings.isdigit(cells).any()
    present_cells = column.values[~np.isnan(values)]
    if all(isinstance(cell, bool | np.bool_) for cell in present_cells):
        return False
    return not any(isinstance(cell, str) and _PADDED_CODE.fullmatch(cell) for cell in cells)


def _has_only_typos(column: Column, parsed: ParsedValues) -> bool:
    """Return whether the invalid cells are typos, rather than categories as in 2, 4, "more"."""
    categories = column.categories
    is_valid = ~np.isnan(parsed.select_values(use_second=False))
    valid_count, invalid_count = int(is_valid.sum()), int(parsed.is_invalid.sum())
    is_single_invalid = invalid_count == 1 and valid_count > 1
    if is_single_invalid or invalid_count <= _MAX_TYPO_FRACTION * (valid_count + invalid_count):
        return True
    if len(np.unique(categories.codes[is_valid])) < _MIN_DISTINCT_NUMBERS:
        return False
    invalid_names = [
        categories.names[code] for code in np.unique(categories.codes[parsed.is_invalid]).tolist()
    ]
    are_codes = 2 * _count_in_sample(invalid_names, _LETTERED_CODE.fullmatch) > min(
        len(invalid_names), _SAMPLE_SIZE / 2
    )
    return len(invalid_names) <= _MAX_DISTINCT_TYPOS or (
        invalid_count <= valid_count and not are_codes
    )


def is_free_text(column: Column) -> bool:
    """Return whether `column` contains free text, even if its cells repeat."""
    if column.is_categorical or column.values.dtype.kind not in "OUTS":
        return False
    categories = column.categories
    names = [name for name in categories.names if not is_missing(name)]
    sample = names[:: 1 + len(names) // _SAMPLE_SIZE]
    if not sample:
        return False
    mean_words = sum(map(_count_words, sample)) / len(sample)
    is_varied = len(names) >= _MIN_DISTINCT_PHRASES or 2 * len(names) > np.count_nonzero(
        categories.codes >= 0
    )
    return mean_words >= (_MIN_PHRASE_WORDS if is_varied else _MIN_SENTENCE_WORDS)


def _count_words(text: str) -> float:
    # Scripts without spaces have a word every two or three characters.
    prefix = text[:_MAX_SCANNED_CHARACTERS]
    unspaced_count = sum(character > _START_OF_CJK for character in prefix)
    return max(len(prefix.split()), unspaced_count / 2)


def is_identifier(column: Column) -> bool:
    """Return whether the parsed `column` identifies its rows. Numbers need a name such as "id"."""
    if column.dictionary is not None:
        counts = column.categories.counts
        present_count = counts.sum()
        return bool(
            present_count >= _MIN_IDENTIFIER_ROWS
            and np.count_nonzero(counts) > _MIN_DISTINCT_FRACTION * present_count
        )
    if column.parsed_as is None or column.parsed_as.kind != "number":
        return False
    if not _IDENTIFIER_NAME.fullmatch(column.name):
        return False
    values = column.values
    is_integral = bool((values == values.round()).all())
    return is_integral and len(np.unique(values)) > _MIN_DISTINCT_FRACTION * len(values)
