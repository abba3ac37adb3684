"""Documented limits on input size, checked so that oversized input cannot exhaust memory."""

from rulegen.errors import InputError

INPUT_LIMITS = {
    "rows to learn from": 20_000_000,
    "columns": 200_000,
    "classes": 10_000,
    "rows times classes": 2**30,
    "conditions": 2_000_000,
    "rows times conditions": 2**36,
    "characters in a cell": 1_000_000,
    "characters in a line": 10_000_000,
    "unpacked bytes in a workbook": 2**31,
    "bytes in a model file": 2**28,
}


def check_input_limit(quantity: str, count: int, advice: str = "") -> None:
    """Raise `InputError`, appending `advice`, if `count` exceeds ``INPUT_LIMITS[quantity]``."""
    if count > INPUT_LIMITS[quantity]:
        message = f"the limit on {quantity} is {INPUT_LIMITS[quantity]:,}, got at least {count:,}"
        raise InputError(f"{message}; {advice}" if advice else message)
