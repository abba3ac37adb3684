"""Parse dates and timestamps to seconds since the Unix epoch."""

import datetime
import math
import re
from typing import NamedTuple

import numpy as np

from rulegen.data.clock_times import CLOCK_TIME, get_hour, get_seconds, get_time_zone
from rulegen.data.column import Column, format_cell
from rulegen.data.durations import SECONDS_PER_DAY
from rulegen.data.formats import DATE_ORDERS, ParsedValues
from rulegen.data.missing import is_missing

MONTH_NAMES = (
    "january february march april may june july august september october november december"
).split()
TWO_DIGIT_YEAR_PIVOT = 69  # 69 is 1969 and 68 is 2068, as in POSIX
UNIX_EPOCH_SERIAL = 25_569  # spreadsheets count days from the end of 1899

_MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(MONTH_NAMES, 1)
    for length in (3, 4, len(name))
}
_DATE = re.compile(
    r"(?P<first>\d{1,4}|[a-z]{3,9}\.?)(?:st|nd|rd|th)?(?P<separator>[-/. ]) ?"
    r"(?P<second>\d{1,2}|[a-z]{3,9}\.?)(?:st|nd|rd|th)?(?:(?P=separator)|,? ) ?(?P<third>\d{1,4})"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)(?:[a-z]{0,3}day|r?s?)\.?,? ")
_TIME_SEPARATOR = re.compile(r"(?:(?<=\d)[t:_-]|,? (?:at |- )?)$")  # between a date and its time
_TIME_IN_DATE = re.compile(rf"(?<![\d/.]){CLOCK_TIME.pattern}", re.IGNORECASE)
_MAX_DATE_LENGTH = 120  # characters; longer cells are not searched for a time
_SERIAL = re.compile(r"\d{5}(?:[.,]\d+)?")  # from 1927 to 2173


class ParsedDate(NamedTuple):
    """A cell's timestamp under each date order; NaN where that order is invalid."""

    day_first: float
    month_first: float


_MISSING_DATE = ParsedDate(math.nan, math.nan)


def parse_iso_timestamp(text: str) -> float | None:
    """Return the timestamp of an ISO 8601 date with an optional time, or None for other `text`."""
    try:
        return _to_timestamp(datetime.datetime.fromisoformat(text))
    except ValueError, OverflowError:
        return None


def parse_date(cell: object, *, allow_serials: bool = False) -> ParsedDate | None:
    """Parse `cell` as a date. Return NaNs if it is missing, and None if it is not a date.

    With `allow_serials`, a five-digit number is parsed as a spreadsheet date serial.
    """
    text = format_cell(cell).strip()
    if (seconds := parse_iso_timestamp(text)) is not None:
        return ParsedDate(seconds, seconds)
    if is_missing(text):
        return _MISSING_DATE
    if allow_serials and _SERIAL.fullmatch(text):
        days = float(text.replace(",", ".")) - UNIX_EPOCH_SERIAL
        seconds = float(round(days * SECONDS_PER_DAY))
        return ParsedDate(seconds, seconds)
    date_text, time = _split_timestamp(text)
    if not (date_match := _DATE.fullmatch(date_text)):
        return None
    date = ParsedDate(
        _compute_timestamp(date_match, time, day_first=True),
        _compute_timestamp(date_match, time, day_first=False),
    )
    return None if math.isnan(date.day_first) and math.isnan(date.month_first) else date


def _split_timestamp(text: str) -> tuple[str, re.Match[str] | None]:
    """Return the date of `text` in lower case and without a weekday, and its time if any."""
    text = " ".join(text.split())
    if text.startswith("[") and text.endswith("]"):  # as in a web server's log
        text = text[1:-1]
    time = _TIME_IN_DATE.search(text) if len(text) <= _MAX_DATE_LENGTH else None
    text = text.lower()
    if time:  # it may precede the date or, as in C's asctime, the year
        prefix = _TIME_SEPARATOR.sub("", text[: time.start()])
        text = (prefix + text[time.end() :]).lstrip(", ")
    return _WEEKDAY.sub("", text), time


def _compute_timestamp(
    date_match: re.Match[str], time: re.Match[str] | None, *, day_first: bool
) -> float:
    """Return the seconds since 1970 of a date and time, or NaN if they do not exist."""
    first, second, third, separator = (
        date_match["first"],
        date_match["second"],
        date_match["third"],
        date_match["separator"],
    )
    is_numeric = first.isdigit() and second.isdigit()
    is_version_like = is_numeric and separator in ". "  # such as 1.2.30
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, third
    elif len(third) not in (2, 4) or (len(third) == 2 and is_version_like):
        return math.nan
    elif not first.isdigit() or (is_numeric and not day_first and separator != "."):
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third

    century = 0
    if len(year) != 4:
        century = 1900 if int(year) >= TWO_DIGIT_YEAR_PIVOT else 2000
    try:
        month_number = _MONTH_NUMBERS.get(month.rstrip(".")) or int(month)
        timestamp = datetime.datetime(century + int(year), month_number, int(day))
        if time is None:
            return _to_timestamp(timestamp)
        zone = get_time_zone(time)
        timestamp = timestamp.replace(hour=get_hour(time), minute=int(time["minute"]), tzinfo=zone)
    except ValueError:
        return math.nan
    return _to_timestamp(timestamp) + get_seconds(time)


def _to_timestamp(timestamp: datetime.datetime) -> float:
    return timestamp.replace(tzinfo=timestamp.tzinfo or datetime.UTC).timestamp()


def parse_date_column(column: Column) -> ParsedValues:
    """Parse every cell of `column` as a date, under both date orders."""
    if column.values.dtype.kind == "M":
        since_epoch = column.values.astype("datetime64[us]") - np.datetime64(0, "us")
        return ParsedValues.from_typed(DATE_ORDERS, since_epoch / np.timedelta64(1, "s"))
    cells, codes = column.distinct_cells
    parsed = [parse_date(cell, allow_serials=True) for cell in cells]
    is_invalid = np.array([date is None for date in parsed], np.bool_)
    day_first = np.array([(date or _MISSING_DATE).day_first for date in parsed], np.float64)
    month_first = np.array([(date or _MISSING_DATE).month_first for date in parsed], np.float64)
    return ParsedValues(DATE_ORDERS, day_first[codes], month_first[codes], is_invalid[codes])
