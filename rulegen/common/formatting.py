"""Format numbers, and escape user-supplied text."""

import json
import re
import unicodedata
from functools import lru_cache

_BARE_WORD = re.compile(r"[^\W\d][\w.\-/]*")
_KEYWORDS = frozenset({"if", "and", "then", "is", "in", "contains", "lacks", "not", "group"})


def escape_unprintable(text: object) -> str:
    """Escape the control characters in `text`, to prevent terminal escape injection."""
    text = str(text)
    if text.isprintable():
        return text
    return "".join(map(_escape_character, text))


def _escape_character(character: str) -> str:
    if character.isprintable() or unicodedata.category(character) == "Zs":  # Zs: space separators
        return character
    return "\\u007f" if character == "\x7f" else json.dumps(character)[1:-1]


def quote_text(text: str) -> str:
    """Return `text` as a JSON string literal with unprintable characters escaped."""
    return escape_unprintable(json.dumps(text, ensure_ascii=False))


def format_term(value: object) -> str:
    """Format a column name, category or label, quoting it unless it is a bare word or a number."""
    if not isinstance(value, str):
        return format_number(value) if isinstance(value, float) else str(value)
    is_bare = (_BARE_WORD.fullmatch(value) and value.lower() not in _KEYWORDS) or value.isdecimal()
    return value if is_bare else quote_text(value)


def format_number(value: float) -> str:
    """Return the shortest string that round-trips to `value`."""
    return repr(float(value) + 0.0).removesuffix(".0")  # adding zero turns -0.0 into 0.0


@lru_cache(maxsize=2**16)
def format_weight(value: float) -> str:
    """Format a score or weight to 10 significant digits, hiding floating-point error."""
    return format_number(float(f"{value:.10g}")) if abs(value) > 1e-10 else "0"


@lru_cache(maxsize=2**16)
def format_signed_weight(weight: float) -> str:
    """Format `weight` as `format_weight` does, with a plus sign unless it is negative."""
    return ("+" if weight >= 0 else "") + format_weight(weight)


def format_count(count: int, noun: str) -> str:
    """Format `count` with `noun`, pluralised as in ``1 rule`` or ``1,200 classes``."""
    if count != 1:
        noun += "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}"
