"""Detect entity keys: columns that name the customer or patient to whom several rows belong.

The values cannot distinguish a key from a category that determines the label, so its name is used.
"""

import re

import numpy as np

from rulegen.data.column import Column

_ENTITIES = (
    "account applicant borrower client cust customer device driver employee household member "
    "molecule participant patient person player policy respondent session speaker student subject "
    "subscriber user visitor"
).split()
_KEY_WORDS = "guid id identifier key uid uuid"
_ENTITY_NAME = re.compile(
    rf"(?:.* )?(?:(?:{'|'.join(_ENTITIES)}) ?"
    rf"(?:{_KEY_WORDS.replace(' ', '|')}|code|name|no|nr|num|number|ref)|e ?mail(?: address)?)"
    rf"|id ?(?:{'|'.join(_ENTITIES)})|{'|'.join(_ENTITIES)}"
)
_KEY_NAME = re.compile(rf"(?:.* )?(?:{_KEY_WORDS.replace(' ', '|')})|id .*")
_MIN_ENTITY_COUNT = 20  # fewer values are an ordinary category
_MIN_ENTITIES_PER_CLASS = 2  # with fewer, a value is closer to a label than to an entity
_MAX_ROWS_PER_KEY = 20  # a store_id with more rows for each value recurs in new data


def has_key_name(name: str) -> bool:
    """Check whether `name` is that of a key, such as ``customer``, ``orderId`` or ``user_no``."""
    words = _normalize_name(name)
    return bool(_ENTITY_NAME.fullmatch(words) or _KEY_NAME.fullmatch(words))


def is_entity_key(column: Column, class_count: int) -> bool:
    """Check whether a parsed `column` names entities, which new rows will not share."""
    if not has_key_name(column.name) or column.parsed_as is None:
        return False
    if column.parsed_as.kind not in ("number", "category"):
        return False
    values = column.values[~column.is_missing]
    entity_count = len(np.unique(values))
    if entity_count < max(_MIN_ENTITY_COUNT, _MIN_ENTITIES_PER_CLASS * class_count):
        return False
    if (values != values.round()).any():
        return False
    is_entity_name = _ENTITY_NAME.fullmatch(_normalize_name(column.name)) is not None
    return is_entity_name or len(values) <= _MAX_ROWS_PER_KEY * entity_count


def _normalize_name(name: str) -> str:
    """Return the words of a snake_case or camelCase `name`, in lower case."""
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))).lower()
