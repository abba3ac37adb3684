"""Keep the punctuation characters that are part of a token.

The tokenizer "signs" keeps those of -5, 1.5, 5%, C++, C# and U/S. Its rules are given twice: as
regular expressions, which are fast, and as plain replacements, which are all that SQLite has.
The tokenizer "operators" also keeps those of >=3, +3, B- and A*, by replacements that run before
and after these rules. All rules need a space before and after the text.
"""

import re
from string import digits

type Replacements = list[tuple[str, str]]

KEPT_SIGNS = "-.%+#/"
OPERATORS = "<>=~^@"

# Each matches its sign where it does not belong to a word.
_SEPARATORS = {
    b"-": re.compile(rb"-(?:(?<! -)|(?!\d))"),
    b".": re.compile(rb"\.(?:(?<!\d\.)|(?!\d))"),
    b"+": re.compile(rb"\+(?!(?<=[^ +]\+)\+? |(?<=[^ +]\+\+) )"),
    b"#": re.compile(rb"#(?!(?<=[^ #]#) )"),
    b"/": re.compile(rb"/(?:(?<=[ /]/)|(?=[ /]))"),
}
_SLASH_AFTER_SIGN = re.compile(rb"/(?<=[+#]/)")  # as in C++/Java

# Placeholders protect a sign from later replacements. Control characters never occur in the input.
_FIRST, _SECOND, _START, _END, _PLUS, _HASH, _MINUS, _STAR, _NOT = "\1\2\3\4\5\6\16\17\20"
_PREFIXES, _SUFFIXES = {"+": _PLUS, "#": _HASH}, {"-": _MINUS, "*": _STAR}

# "signs", as replacements in order.
SIGN_REPLACEMENTS: Replacements = [
    *((f" -{digit}", f" {_FIRST}{digit}") for digit in digits),
    *[("-", " "), (_FIRST, "-")],
    *((f".{digit}", _FIRST + digit) for digit in digits),
    *((digit + _FIRST, digit + _SECOND) for digit in digits),
    *[(".", " "), (_FIRST, " "), (_SECOND, "."), ("%", "% ")],
    *[("+/", "+ "), ("#/", "# ")],
    *[("++ ", f"{_FIRST}{_FIRST} "), ("+ ", f"{_FIRST} "), ("+", " ")],
    *[(f" {_FIRST}{_FIRST}", " "), (f" {_FIRST}", " "), (_FIRST, "+")],
    *[("# ", f"{_FIRST} "), ("#", " "), (f" {_FIRST}", " "), (_FIRST, "#")],
    *[("//", " "), (" /", " "), ("/ ", " ")],
]
# A run of operators starts a token, which continues only if a digit follows. A suffix ends one.
PROTECT_OPERATORS: Replacements = [
    *[("!=", f"{_START}{_NOT}{_END}="), ("!", " ")],
    *((sign + end, f"{mark} ") for sign, mark in _SUFFIXES.items() for end in " ./"),
    ("*", " "),
    *((f" {sign}", f" {_START}{mark}{_END}") for sign, mark in _PREFIXES.items()),
    *((sign, f"{_START}{sign}{_END}") for sign in OPERATORS),
    *[(_END + _START, ""), (_START, " ")],
    *((_END + digit, digit) for digit in digits),
    (_END, " "),
]
RESTORE_OPERATORS: Replacements = [
    *((f" {mark}", " ") for mark in _SUFFIXES.values()),  # a dash or a bullet
    *((mark, sign) for sign, mark in (_PREFIXES | _SUFFIXES | {"!": _NOT}).items()),
]
_PROTECT_BYTES, _RESTORE_BYTES = (
    [(ord(old.lstrip()[0]), old.encode(), new.encode()) for old, new in replacements]
    for replacements in (PROTECT_OPERATORS, RESTORE_OPERATORS)
)


def remove_separators(text: bytes) -> bytes:
    """Replace with a space each of `KEPT_SIGNS` that belongs to no word."""
    for sign, separator in _SEPARATORS.items():
        if sign == b"+":  # the signs that end a word
            text = _SLASH_AFTER_SIGN.sub(b" ", text.replace(b"%", b"% "))
        if sign in text:
            text = separator.sub(b" ", text)
    return text


def remove_separators_except_operators(text: bytes) -> bytes:
    """Like `remove_separators`, but keep operators and suffixes."""
    return _replace_all(remove_separators(_replace_all(text, _PROTECT_BYTES)), _RESTORE_BYTES)


def _replace_all(text: bytes, replacements: list[tuple[int, bytes, bytes]]) -> bytes:
    for sign, old, new in replacements:
        if sign in text:  # searching for one byte is many times faster than for several
            text = text.replace(old, new)
    return text
