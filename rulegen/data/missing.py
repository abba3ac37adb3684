"""Recognise the text markers of a missing value."""

from collections.abc import Sequence

# Lower case. In a number or date column, each of these is a missing value.
MISSING_MARKERS = frozenset(
    ["", *"na n/a n.a. #n/a <na> nan nat null none nil \\n ? - -- . – —".split()]
)
# In a categorical column these can be values, as in None, Mild, Severe.
_AMBIGUOUS_MARKERS = frozenset(["none", "nil", "nat", "-", "--", ".", "–", "—"])


def is_missing(text: str) -> bool:
    """Return whether `text` is a missing-value marker."""
    return text.strip().casefold() in MISSING_MARKERS


def find_literal_values(names: Sequence[str], *, uses_missing_markers: bool) -> tuple[str, ...]:
    """Return the missing-value markers in `names` that are ordinary categories.

    Parameters
    ----------
    names
        The distinct values of a column.
    uses_missing_markers
        Whether the column comes from a file format without a null. Even then, NA is a category
        if all `names` are codes of two capital letters.
    """
    markers = [name for name in names if is_missing(name)]
    are_codes = len(names) > 2 and all(len(name) == 2 and name.isupper() for name in names)
    if are_codes or not uses_missing_markers:
        return tuple(markers)
    return tuple(name for name in markers if name.casefold() in _AMBIGUOUS_MARKERS)
