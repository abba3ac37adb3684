"""Parse numbers such as ``1234.5``, ``1.234,5``, ``(1 200)``, ``$5`` and ``12%``, and durations."""

import datetime
import math
import re
import unicodedata
from decimal import Decimal
from functools import cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulegen.common.bitsets import Floats
from rulegen.data.column import Column, format_cell
from rulegen.data.durations import parse_duration
from rulegen.data.formats import DECIMAL_MARKS, ParsedValues
from rulegen.data.missing import is_missing
from rulegen.errors import InputError

PERCENT, SECONDS = "%", "seconds"  # units; the others are currency signs
CURRENCIES = "$€£¥₹"
GROUP_SEPARATORS = " '\u2019\u00a0\u202f"  # besides the point and the comma
MINUS_SIGN = "\u2212"

_ASCII_TRANSLATION = str.maketrans({MINUS_SIGN: "-"} | dict.fromkeys(GROUP_SEPARATORS, " "))
_UNIT = re.compile(f"^[-+]?([{CURRENCIES}]) ?| ?([{CURRENCIES}%])$")
_COMMON_MISSING_MARKERS = ("", "NA", "N/A", "?", "null", "NULL")
_NUMBER_TYPES = {int, float, bool, type(None)}


@cache
def _compile_number_pattern(mark: str) -> re.Pattern[str]:
    separator = "," if mark == "." else "."
    # The Indian numbering system has groups of two, as in 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:[ {separator}]\d{{2,3}})*[ {separator}]\d{{3}}"
    return re.compile(rf"([-+]?)(\d*|{grouped})(?:[{mark}](\d*))?([eE][-+]?\d{{1,4}})?")


class ParsedNumber(NamedTuple):
    """A cell's value under each decimal mark; NaN where that mark is invalid."""

    by_point: float
    by_comma: float
    unit: str = ""


_MISSING_NUMBER = ParsedNumber(math.nan, math.nan)


def parse_number(cell: object) -> ParsedNumber | None:
    """Parse `cell` as a number. Return NaNs if it is missing, and None if it is not a number.

    A percentage becomes a fraction (``12%`` is 0.12), and a duration becomes seconds.
    """
    if isinstance(cell, Real | Decimal | np.bool_):
        return _parse_typed_number(cell)
    if isinstance(cell, datetime.timedelta | datetime.time):
        return _parse_duration_cell(cell)
    text = format_cell(cell).strip()
    if is_missing(text):
        return _MISSING_NUMBER
    if text.lower().lstrip("+-") in ("inf", "infinity") and text[1] not in "+-":
        return ParsedNumber(float(text), float(text))
    return _parse_number_text(text) or _parse_duration_cell(text)


def _parse_typed_number(cell: Any) -> ParsedNumber | None:
    try:
        # Converting a float32 through text preserves its shortest decimal representation.
        value = float(str(cell) if isinstance(cell, np.floating) else cell)
    except OverflowError:
        return None
    return ParsedNumber(value, value)


def _parse_duration_cell(cell: Any) -> ParsedNumber | None:
    seconds = parse_duration(cell)
    return None if seconds is None else ParsedNumber(seconds, seconds, SECONDS)


def _parse_number_text(text: str) -> ParsedNumber | None:
    if not text.isascii() and _has_wide_forms(text):
        text = unicodedata.normalize("NFKC", text)
    text = text.translate(_ASCII_TRANSLATION)
    if text.startswith("(") and text.endswith(")"):  # a negative in accounting notation
        text = "-" + text[1:-1].strip()
    unit = ""
    if match := _UNIT.search(text):
        unit = match[1] or match[2]
        text = text.replace(unit, "", 1).strip().replace("- ", "-")
    by_point, by_comma = (
        _parse_float(_compile_number_pattern("."), text, unit),
        _parse_float(_compile_number_pattern(","), text, unit),
    )
    if math.isnan(by_point) and math.isnan(by_comma):
        return None
    return ParsedNumber(by_point, by_comma, unit)


def _has_wide_forms(text: str) -> bool:
    return any("\uff00" <= character <= "\uffef" for character in text)


def _parse_float(pattern: re.Pattern[str], text: str, unit: str) -> float:
    match = pattern.fullmatch(text)
    if match is None:
        return math.nan
    sign, integer_part, fraction, exponent = match.groups("")
    if not integer_part and not fraction:
        return math.nan
    if not integer_part.isdecimal():
        integer_part = re.sub(r"\D", "", integer_part)
    if unit == PERCENT:  # dividing by 100 could miss the nearest float
        exponent = f"e{int(exponent[1:] or 0) - 2}"
    return float(f"{sign}{integer_part}.{fraction}{exponent}")


def parse_number_column(column: Column) -> ParsedValues:
    """Parse every cell of `column` as `parse_number` does."""
    return parse_plain_numbers(column) or _parse_distinct_cells(column)


def parse_plain_numbers(column: Column) -> ParsedValues | None:
    """Parse `column` with vectorized casts. Return None unless all cells are typed or plain."""
    values = column.values
    if column.dictionary is not None or values.dtype.kind == "M":
        return None
    if values.dtype.kind == "c":
        raise InputError(f"column {column.name!r} must contain real numbers, got {values.dtype}")
    if values.dtype.kind == "m":
        return ParsedValues.from_typed(DECIMAL_MARKS, values / np.timedelta64(1, "s"), SECONDS)
    if values.dtype == np.float32:  # as float64, 0.1 would fail the test x <= 0.1
        return ParsedValues.from_typed(DECIMAL_MARKS, np.ascontiguousarray(values))
    if values.dtype.kind in "biuf":
        return ParsedValues.from_typed(DECIMAL_MARKS, np.ascontiguousarray(values, np.float64))
    if values.dtype.kind in "UT":
        return _parse_plain_texts(values)
    cell_types = set(map(type, values.tolist()))
    try:
        if cell_types <= _NUMBER_TYPES:
            return ParsedValues.from_typed(DECIMAL_MARKS, values.astype(np.float64))
        if cell_types <= {str, type(None)} and parse_number(values[0]):
            return _parse_plain_texts(np.array(column.texts, np.dtypes.StringDType()))
    except OverflowError, UnicodeError:
        pass
    return None


def _parse_plain_texts(texts: NDArray[Any]) -> ParsedValues | None:
    """Parse `texts` that have one decimal mark and no unit. Return None for any others."""
    if len(texts) and parse_number(texts[0]) is None:
        return None
    for mark in ".,":
        values = _cast_to_floats(texts if mark == "." else np.strings.replace(texts, ",", "."))
        if values is not None:
            break
    else:
        return None
    # Reject underscores, since float() parses 1_2 as 12.
    invalid_characters = "_" if mark == "." else "_."
    if any((np.strings.find(texts, sign) >= 0).any() for sign in invalid_characters):
        return None
    grouped_values = _parse_with_group_separator(texts, values, mark)
    by_point, by_comma = (values, grouped_values) if mark == "." else (grouped_values, values)
    return ParsedValues(DECIMAL_MARKS, by_point, by_comma, np.zeros(len(texts), np.bool_))


def _cast_to_floats(texts: NDArray[Any]) -> Floats | None:
    try:
        return texts.astype(np.float64)
    except ValueError:
        is_marker = np.any([texts == marker for marker in _COMMON_MISSING_MARKERS], axis=0)
    if not is_marker.any():
        return None
    try:
        return np.where(is_marker, "nan", texts).astype(np.float64)
    except ValueError:
        return None


def _parse_with_group_separator(texts: NDArray[Any], values: Floats, mark: str) -> Floats:
    """Return `values` with `mark` taken as a thousands separator; NaN where that is invalid."""
    has_mark = np.strings.find(texts, mark) >= 0
    grouped_values = np.where(has_mark, np.nan, values)
    magnitudes = np.abs(values)
    is_candidate = has_mark & (magnitudes >= 1) & (magnitudes < 1000)
    row_indices = np.flatnonzero(is_candidate)
    row_indices = row_indices[values[row_indices] == values[row_indices].round(3)]
    if not len(row_indices):
        return grouped_values
    digits = np.strings.lstrip(np.strings.strip(texts[row_indices]), "+-")
    is_grouped = np.strings.find(digits, mark) == np.strings.str_len(digits) - 4
    row_indices, digits = row_indices[is_grouped], digits[is_grouped]
    is_grouped = np.strings.isdecimal(np.strings.replace(digits, mark, ""))
    row_indices = row_indices[is_grouped & ~np.strings.startswith(digits, "0")]
    grouped_values[row_indices] = (1000 * values[row_indices]).round()
    return grouped_values


def _parse_distinct_cells(column: Column) -> ParsedValues:
    cells, codes = column.distinct_cells
    parsed = list(map(parse_number, cells))
    is_invalid = np.array([number is None for number in parsed], np.bool_)
    numbers = [number or _MISSING_NUMBER for number in parsed]
    by_point = np.array([number.by_point for number in numbers], np.float64)
    by_comma = np.array([number.by_comma for number in numbers], np.float64)
    units = {
        unit: np.array([number.unit == unit for number in numbers])[codes]
        for unit in sorted({number.unit for number in numbers} - {""})
    }
    return ParsedValues(DECIMAL_MARKS, by_point[codes], by_comma[codes], is_invalid[codes], units)
