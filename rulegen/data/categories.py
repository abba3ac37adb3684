"""Match different spellings of the same category or label."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cached_property

import numpy as np

from rulegen.common.bitsets import Indices
from rulegen.data.column import Categories, format_category

BOOLEAN_WORDS = {"true": True, "yes": True, "false": False, "no": False}
# These are Booleans only in a column that contains no other value: F may be "female".
BOOLEAN_ABBREVIATIONS = {"1": True, "t": True, "y": True, "0": False, "f": False, "n": False}
BOOLEAN_SPELLINGS = BOOLEAN_WORDS | BOOLEAN_ABBREVIATIONS

_DECIMAL = re.compile(r"[-+]?\d{1,40}(?:\.\d{1,40}|,\d{1,2})?", re.ASCII)
_HASH_BYTES = 3  # enough to detect a new category, too few to identify a value
_RARE_FREQUENCY_RATIO = 5  # a spelling is rare if another is this many times as frequent
_MAX_SHORT_CODE_LENGTH = 3  # case often matters in such codes, as in mW and MW
_MIN_Z_SCORE = 3.0  # for the class distributions of two spellings to count as different


def normalize_category(name: str) -> str:
    """Return a key for `name` that ignores case, whitespace and number formatting."""
    key = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    if _DECIMAL.fullmatch(key):
        digits = format(Decimal(key.replace(",", ".")), "f")
        digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
        return "0" if digits == "-0" else digits
    return key.removesuffix(" 00:00:00")  # a date equals its midnight timestamp


def hash_category(name: str) -> int:
    """Return a short hash that all spellings of the category `name` share."""
    encoded = normalize_category(name).encode(errors="replace")
    return int.from_bytes(hashlib.blake2s(encoded, digest_size=_HASH_BYTES).digest())


class CategoryMatcher:
    """A lookup from any spelling to a known name. An ambiguous spelling matches no name."""

    def __init__(self, names: Iterable[str], *, is_complete: bool = True) -> None:
        self.is_complete = is_complete  # false if `names` is a subset of the categories
        self.names = frozenset(names)

    @cached_property
    def by_key(self) -> dict[str, str]:
        """The name for each normalized key that identifies exactly one name."""
        candidates = defaultdict(list)
        for name in sorted(self.names):
            candidates[normalize_category(name)].append(name)
        names_by_boolean: dict[bool, list[str]] = defaultdict(list)
        is_boolean = self.is_complete and BOOLEAN_SPELLINGS.keys() >= candidates.keys()
        booleans = BOOLEAN_SPELLINGS if is_boolean else BOOLEAN_WORDS
        for key in candidates.keys() & booleans.keys():
            names_by_boolean[booleans[key]] += candidates[key]
        for key, boolean in BOOLEAN_SPELLINGS.items():
            candidates.setdefault(key, names_by_boolean[boolean])
        return {key: names[0] for key, names in candidates.items() if len(names) == 1}

    def match_name(self, name: str) -> str | None:
        """Return the known name that matches `name`, or None if there is none."""
        return name if name in self.names else self.by_key.get(normalize_category(name))


def find_label_indices(labels: Sequence[object], cells: Iterable[object]) -> list[int]:
    """Return each cell's index in `labels`, or -1. A trailing full stop is ignored."""
    index_by_label = {label: index for index, label in enumerate(labels) if type(label) is str}
    index_by_name = {format_category(label): index for index, label in enumerate(labels)}
    matcher = CategoryMatcher(index_by_name)

    def find_index(cell: object) -> int:
        if isinstance(cell, str) and cell in index_by_label:
            return index_by_label[cell]
        spelling = format_category(cell)
        name = matcher.match_name(spelling) or matcher.match_name(spelling.removesuffix("."))
        return -1 if name is None else index_by_name[name]

    return list(map(find_index, cells))


def find_canonical_spellings(
    categories: Categories, classes: Indices | None = None
) -> dict[str, str]:
    """Map each variant spelling in `categories` to the most frequent spelling of that name.

    Spellings remain distinct if their distributions of `classes` differ, or if they are short
    codes and all frequent.
    """
    counts = categories.counts.tolist()
    keys = list(map(normalize_category, categories.names))
    is_boolean = BOOLEAN_SPELLINGS.keys() >= set(keys) and any(key in BOOLEAN_WORDS for key in keys)
    booleans = BOOLEAN_SPELLINGS if is_boolean else BOOLEAN_WORDS
    codes_by_key: dict[object, list[int]] = defaultdict(list)
    for code in sorted(range(len(keys)), key=lambda code: -counts[code]):
        codes_by_key[booleans.get(keys[code], keys[code])].append(code)

    canonical_names: dict[str, str] = {}
    for key, (canonical_code, *variant_codes) in codes_by_key.items():
        if not variant_codes:
            continue
        is_boolean_group = isinstance(key, bool)
        names = [categories.names[code] for code in (canonical_code, *variant_codes)]
        is_common = _RARE_FREQUENCY_RATIO * counts[variant_codes[0]] > counts[canonical_code]
        if is_common and not is_boolean_group and _can_be_codes(names, classes is not None):
            continue
        if classes is not None and _has_different_class_distribution(
            categories.codes, classes, canonical_code, variant_codes
        ):
            continue
        canonical_names |= dict.fromkeys(names[1:], names[0])
    return canonical_names


def merge_spellings(categories: Categories) -> Categories:
    """Return `categories` with variant spellings merged into their canonical spelling."""
    canonical_names = find_canonical_spellings(categories)
    return Categories.from_spellings(
        [canonical_names.get(name, name) for name in categories.names], categories.codes
    )


def _can_be_codes(names: Sequence[str], has_classes: bool) -> bool:
    """Return whether the frequent spellings `names` may be distinct codes, whatever the classes."""
    if len({re.sub(r"[.,]0+$", "", name) for name in names}) == 1:  # 3 and 3.0
        return False
    is_word = len(names[0]) > _MAX_SHORT_CODE_LENGTH and not any(map(str.isdigit, names[0]))
    return not (is_word and has_classes)


def _has_different_class_distribution(
    codes: Indices, classes: Indices, canonical_code: int, variant_codes: Sequence[int]
) -> bool:
    """Return whether any variant's class distribution differs from that of `canonical_code`."""
    class_count = classes.max() + 1
    canonical_counts = np.bincount(classes[codes == canonical_code], minlength=class_count)
    for variant_code in variant_codes:
        counts = np.bincount(classes[codes == variant_code], minlength=class_count)
        if counts.sum() > 1 and not (counts * canonical_counts).any():
            return True
        # A test of two proportions, for each class.
        pooled = (counts + canonical_counts) / (counts.sum() + canonical_counts.sum())
        variance = pooled * (1 - pooled) * (1 / counts.sum() + 1 / canonical_counts.sum())
        difference = counts / counts.sum() - canonical_counts / canonical_counts.sum()
        if ((difference**2 > _MIN_Z_SCORE**2 * variance) & (counts > 1)).any():
            return True
    return False


def find_likely_typo(categories: Categories) -> tuple[str, str] | None:
    """Return a rare and a frequent name that differ only in spelling or a full stop, or None."""
    counts = categories.counts.tolist()
    canonical_codes: dict[str, int] = {}
    for code in sorted(range(len(counts)), key=lambda code: -counts[code]):
        canonical_code = canonical_codes.setdefault(
            normalize_category(categories.names[code]).rstrip("."), code
        )
        if (
            canonical_code != code
            and _RARE_FREQUENCY_RATIO * counts[code] <= counts[canonical_code]
        ):
            return categories.names[code], categories.names[canonical_code]
    return None
