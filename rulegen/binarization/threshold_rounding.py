"""Round a threshold to the shortest value that still separates its neighbours."""

import datetime
import math
from typing import Any

import numpy as np

_EPOCH = datetime.datetime(1970, 1, 1)


def find_shortest_decimal(low: Any, high: Any) -> float:
    """Return the value in [`low`, `high`) with the fewest digits, nearest to the midpoint.

    For float32 inputs it separates them both as float32 and as float64.
    """
    input_type = type(low) if isinstance(low, np.floating) else float
    low, high = float(low), float(high)
    if math.isinf(low) or math.isinf(high):
        return low if math.isfinite(low) else min(0.0, high - 1 - abs(high)) if high < 1 else 0.0
    middle = low / 2 + high / 2
    coarsest = min(0, -math.floor(math.log10(abs(middle)))) if middle else 0
    for decimals in range(max(coarsest, -307), 330):
        # The middle is nearest to one multiple of the unit; only in a tie can another fit instead.
        for value in (middle, low):
            cut = round(value, decimals)
            if low <= cut < high and input_type(cut) < high:
                return cut + 0.0
    return low


def find_shortest_date(low: float, high: float) -> str:
    """Return the shortest ISO date or timestamp in [`low`, `high`), given in epoch seconds."""
    for unit, timespec in ((86_400, None), (60, "minutes"), (1, "seconds")):
        for cut in (unit * round((low + high) / 2 / unit), unit * round(low / unit)):
            if low <= cut < high:
                timestamp = _EPOCH + datetime.timedelta(seconds=cut)
                return (
                    timestamp.isoformat(timespec=timespec)
                    if timespec
                    else timestamp.date().isoformat()
                )
    return (_EPOCH + datetime.timedelta(seconds=low)).isoformat()
