"""Parse durations in the formats of pandas, Python, spreadsheets and ISO 8601."""

import datetime
import re

from rulegen.data.clock_times import parse_time_of_day

SECONDS_PER_DAY = 86_400

_CLOCK_DURATION = re.compile(
    r"(?:(?P<days>-?\d{1,6}) days?,? ?)?"
    r"(?:(?P<sign>[-+]?)(?P<hours>\d{1,7}):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?)?"
)
_ISO_DURATION = re.compile(
    r"(?P<sign>-?)P(?:(?P<days>-?\d{1,6})D)?"
    r"T(?:(?P<hours>\d{1,7})H)?(?:(?P<minutes>\d{1,9})M)?(?:(?P<seconds>\d{1,12}(?:\.\d+)?)S)?"
)


def parse_duration(cell: str | datetime.timedelta | datetime.time) -> float | None:
    """Return the seconds of a duration or, since midnight, of a time of day; otherwise None."""
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    text = cell.replace(tzinfo=None).isoformat() if isinstance(cell, datetime.time) else cell
    match = _CLOCK_DURATION.fullmatch(text) or _ISO_DURATION.fullmatch(text)
    if match is None:
        return parse_time_of_day(text)
    if not any(character.isdigit() for character in text):
        return None
    days, hours, minutes, seconds = (
        float((match[part] or "0").replace(",", "."))
        for part in ("days", "hours", "minutes", "seconds")
    )
    total_seconds = days * SECONDS_PER_DAY + hours * 3600 + minutes * 60 + seconds
    return round(-total_seconds if match["sign"] == "-" else total_seconds, 6)
