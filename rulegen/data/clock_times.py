"""Parse the time of day and the time zone in a cell."""

import datetime
import re
lazy import zoneinfo

# Hours from UTC. An ambiguous abbreviation has its most common meaning.
_ZONE_OFFSETS = {
    name: hours
    for hours, names in {
        -10: "hst", -9: "akst", -8: "pst akdt", -7: "mst pdt", -6: "cst mdt", -5: "est cdt",
        -4: "edt ast", -3: "adt brt", 0: "z ut utc gmt wet", 1: "cet bst west wat",
        2: "cest eet sast", 3: "eest msk eat", 5: "pkt", 5.5: "ist", 7: "wib ict",
        8: "awst hkt sgt", 9: "jst kst", 9.5: "acst", 10: "aest", 10.5: "acdt", 11: "aedt",
        12: "nzst", 13: "nzdt",
    }.items()
    for name in names.split()
}  # fmt: skip
_ZONE_NAME = rf"(?:{'|'.join(_ZONE_OFFSETS)})\b"
_REGION = r"[a-z]+(?:/[a-z_-]+)+"
_ZONE = (
    r"(?:(?(second)|(?!-))"  # 09:00-11:00 is a range
    r" ?(?:utc|gmt)?(?P<offset_sign>[-+])(?P<offset_hours>[01]?\d)"
    r"(?::?(?P<offset_minutes>[0-5]\d))?(?!\d)"
    rf"(?: [a-z]{{3,5}}$| \([^()]*\))?| ?(?P<zone_name>{_ZONE_NAME})| (?P<region>{_REGION}))?"
    r"(?:\[[\w/+-]+\])?"
)
# Oracle and Db2 separate the fields by dots; SQL Server has a colon before the milliseconds.
CLOCK_TIME = re.compile(
    r"(?P<hour>\d{1,2})(?::|(?<=[ -]\d\d)\.(?=\d\d\.\d\d(?!\d)))(?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d)(?:[.,:](?P<fraction>\d+))?)?"
    rf"(?: ?(?P<meridiem>[ap])\.?m\b\.?)?{_ZONE}",
    re.IGNORECASE,
)


def get_hour(match: re.Match[str]) -> int:
    """Return the hour of a `CLOCK_TIME` match on the 24-hour clock."""
    hour = int(match["hour"])
    if not match["meridiem"]:
        return hour
    return hour % 12 + (12 if match["meridiem"].lower() == "p" else 0)


def get_seconds(match: re.Match[str]) -> float:
    """Return the seconds of a `CLOCK_TIME` match, with their fraction."""
    return float(f"{match['second'] or 0}.{match['fraction'] or 0}")


def get_time_zone(match: re.Match[str]) -> datetime.tzinfo:
    """Return the zone of a `CLOCK_TIME` match, by default UTC. Raises `ValueError` if unknown."""
    if match["region"]:
        try:
            return zoneinfo.ZoneInfo(match["region"])
        except (KeyError, OSError) as error:
            raise ValueError(f"unknown time zone {match['region']!r}") from error
    if match["offset_sign"]:
        hours = int(match["offset_hours"]) + int(match["offset_minutes"] or 0) / 60
        hours = -hours if match["offset_sign"] == "-" else hours
    else:
        hours = _ZONE_OFFSETS.get((match["zone_name"] or "utc").lower(), 0)
    return datetime.timezone(datetime.timedelta(hours=hours))


def parse_time_of_day(text: str) -> float | None:
    """Return the seconds since midnight of a time such as ``8:30 PM``, or None for other text.

    A zone is ignored: the value is the time on the local clock.
    """
    match = CLOCK_TIME.fullmatch(" ".join(text.split()))
    if match is None:
        return None
    hour, minute, seconds = get_hour(match), int(match["minute"]), get_seconds(match)
    if int(match["hour"]) >= 24 or minute >= 60 or seconds >= 60:
        return None
    return round(3600 * hour + 60 * minute + seconds, 6)
