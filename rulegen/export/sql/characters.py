"""The non-ASCII characters that a query can normalise exactly as `predict` does.

No engine implements Python's Unicode normalisation. Each character is therefore classified by its
normalised form, and a cell that contains an unclassified character gives NULL.
"""

import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import chain, groupby

from rulegen.data.categories import normalize_category
from rulegen.data.words import Tokens, normalize_text

_TEXT_CODE_POINTS = (range(0xA0, 0xD800), range(0xFE00, 0xFFF0), range(0x1F000, 0x1FB00))
# Latin, Greek, Cyrillic, Hebrew, Arabic, dashes, kana, Han and Hangul: a short character class.
_CATEGORY_CODE_POINTS = (
    *(range(0xC0, 0x180), range(0x386, 0x3CF), range(0x400, 0x460), range(0x5D0, 0x5EB)),
    *(range(0x621, 0x64B), range(0x2013, 0x2015), range(0x3041, 0x3097), range(0x30A1, 0x30FD)),
    *(range(0x4E00, 0xA000), range(0xAC00, 0xD7A4)),
)
_CONTROL_CHARACTERS = [chr(point) for point in (*range(1, 32), 127)]
_CONJOINING_JAMO = range(0x1160, 0x1200)
# Common characters that normalise to ASCII, to nothing or to several characters.
_TEXT_EXPANSIONS = "\u00a0\u00ad\u200d\ufe0f…ßẞıİ−≤≥≠！﹗︕‼⁈"
_CATEGORY_EXPANSIONS = "ß"


@dataclass(frozen=True)
class Alphabet:
    """Character classes, in the syntax that GLOB and regular expressions share.

    Attributes
    ----------
    supported
        All characters that the query can normalise.
    separators, symbols
        The characters that separate tokens, and those that are tokens by themselves.
    combining_marks
        The supported marks. Normalisation may reorder two adjacent ones.
    expansions, case_folds
        The normalised form of the characters that change.
    """

    supported: str
    separators: str
    symbols: str
    combining_marks: str
    expansions: dict[str, str]
    case_folds: dict[str, str]

    def get_replacements(self, operands: Iterable[str]) -> list[tuple[str, str]]:
        """Return the (old, new) pairs that can affect a comparison with `operands`."""
        characters = set(chain(*operands))
        case_folds = [(old, new) for old, new in self.case_folds.items() if new in characters]
        return [*self.expansions.items(), *case_folds]


def lowercase_ascii(text: str) -> str:
    """Lowercase A to Z only, like `Dialect.lowercase_ascii`."""
    return "".join(char.lower() if char.isascii() else char for char in text)


@cache
def build_text_alphabet(tokens: Tokens) -> Alphabet:
    """Classify characters for the tokenizer `tokens`."""
    return _build_alphabet(
        lambda char: lowercase_ascii(normalize_text(char, tokens)),
        _TEXT_CODE_POINTS,
        _TEXT_EXPANSIONS,
        is_tokenized=True,
    )


@cache
def build_category_alphabet() -> Alphabet:
    """Classify characters for matching a category by its `normalize_category`."""
    return _build_alphabet(
        normalize_category, _CATEGORY_CODE_POINTS, _CATEGORY_EXPANSIONS, is_tokenized=False
    )


def _build_alphabet(
    normalize: Callable[[str], str], blocks: Iterable[range], expanded: str, *, is_tokenized: bool
) -> Alphabet:
    separators = list(_CONTROL_CHARACTERS) if is_tokenized else []
    supported, symbols, case_folds = [*expanded, *separators], [], {}
    composing = _find_composing_code_points()
    for char in map(chr, chain(*blocks)):
        if char in expanded or unicodedata.category(char) == "Cn":
            continue
        if ord(unicodedata.normalize("NFKD", char)[0]) in composing:
            continue
        normalized = normalize(char)
        if is_tokenized and normalized and not normalized.strip(" ,;:!?()[]"):
            separators.append(char)
        elif is_tokenized and normalized == f" {char} ":
            symbols.append(char)
        elif len(normalized) != 1 or normalized.isascii():
            continue
        elif normalized != char:
            case_folds[char] = normalized
        supported.append(char)
    return Alphabet(
        supported=" -~" + _format_ranges(supported),
        separators=_format_ranges(separators),
        symbols=_format_ranges(symbols),
        combining_marks=_format_ranges(filter(unicodedata.combining, supported)),
        expansions={char: normalize(char) for char in expanded},
        case_folds=case_folds,
    )


@cache
def _find_composing_code_points() -> set[int]:
    """Find the code points that can compose with the preceding character."""
    parts = (
        unicodedata.decomposition(chr(code_point)).split()
        for code_point in chain(*_TEXT_CODE_POINTS)
    )
    canonical_pairs = (pair for pair in parts if len(pair) == 2 and not pair[0].startswith("<"))
    return {int(second, 16) for _, second in canonical_pairs}.union(_CONJOINING_JAMO)


def _format_ranges(characters: Iterable[str]) -> str:
    # Within a run of consecutive characters, the code point minus the index is constant.
    groups = groupby(enumerate(sorted(characters)), lambda item: ord(item[1]) - item[0])
    runs = ([char for _, char in group] for _, group in groups)
    return "".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else "".join(run) for run in runs)
