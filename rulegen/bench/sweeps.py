"""Option sweeps, such as ``beam:width=1|4|16``."""

import re
from collections.abc import Iterable
from itertools import product
from typing import Any

from rulegen.errors import InputError

# A value ends at the next option, cascade stage or role. The sign in 1e+6 starts no stage.
_OPTION_VALUE = re.compile(r"(?<==)((?:(?! / )[^,+]|\+(?=\d))*)")


def expand_sweeps(specs: Iterable[Any]) -> list[Any]:
    """Replace each name in `specs` with one name per combination of its ``|``-separated values."""
    expanded = []
    for spec in specs:
        if not isinstance(spec, str) or "|" not in spec:
            expanded.append(spec)
            continue
        parts = _OPTION_VALUE.split(spec)
        choices = [[choice.strip() for choice in part.split("|")] for part in parts]
        if any("|" in part for part in parts[::2]) or not all(map(all, choices[1::2])):
            raise InputError(f"a sweep must have the form name:key=value|value, got {spec!r}")
        expanded += map("".join, product(*choices))
    return expanded


def group_sweeps(labels: Iterable[str]) -> dict[str, dict[str, str]]:
    """Group the `labels` that differ only in option values.

    Return, for each group's label without values, the values of each member as text.
    """
    groups: dict[str, dict[str, str]] = {}
    for label in labels:
        name = _OPTION_VALUE.sub("", label).replace("=", "")
        groups.setdefault(name, {})[label] = ", ".join(_OPTION_VALUE.findall(label))
    return groups
