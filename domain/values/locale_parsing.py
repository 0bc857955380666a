"""Parses numbers and dates as people write them. A *convention* is a date order or a decimal mark to read them by."""

import re
from datetime import datetime
from decimal import Decimal

DAY_FIRST, MONTH_FIRST = ORDERS = ("day-first", "month-first")
DECIMAL_POINT, DECIMAL_COMMA = MARKS = ("decimal-point", "decimal-comma")

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:n]: number for number, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, 9)}
_CLOCK = (
    r"(?:(?:t|,? (?:at )?)(?P<hour>\d\d?)(?=:| ?[ap])(?::(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d{1,9})?))?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?(?: ?(?P<zone>(?:utc|gmt)?[+-]\d\d(?::?\d\d)?|z|utc|gmt))?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR_LAST, *_ONE_WAY = (
    re.compile(_WEEKDAY + day + _CLOCK, re.ASCII)
    for day in (
        r"(?P<day>\d\d?)(?P<gap>[/-]|\. ?)(?P<month>\d\d?)(?P=gap)(?P<year>\d{4})",
        r"(?P<year>\d{4})(?P<gap>[/.-])(?P<month>\d\d?)(?P=gap)(?P<day>\d\d?)",
        _DAY + r"[ /-]?(?P<month>[a-z]{3,9})\.?,?[ /-]?(?P<year>\d{4})",
        r"(?P<month>[a-z]{3,9})\.?[ /-]" + _DAY + r",?[ /-](?P<year>\d{4})",
    )
)


def _number_pattern(mark: str, gap: str) -> re.Pattern[str]:
    # Groups are threes, or India's twos before a last three.
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{gap} '])(?:(?:\d{{3}}(?P=gap))*|(?:\d\d(?P=gap))+)\d{{3}}"
    return re.compile(rf"[+-]?(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d{{1,3}})?", re.ASCII)


_NUMBERS = {DECIMAL_POINT: _number_pattern(".", ","), DECIMAL_COMMA: _number_pattern(",", ".")}
_TYPOGRAPHY = str.maketrans("\u00a0\u202f\u2009\u2019\u2212", "   '-")


def convention_in(format: str | None, conventions: tuple[str, ...]) -> str | None:
    """Return the date order or decimal mark, out of `conventions`, that a column's format implies, if any."""
    if format and conventions == ORDERS and "%d" in format and "%m" in format and not format.lower().startswith("%y"):
        return DAY_FIRST if format.index("%d") < format.index("%m") else MONTH_FIRST
    return format if format in conventions else None


def parse_numbers(text: str) -> dict[str, Decimal]:
    """Return the number that the text means under each decimal mark, point or comma, with which it is valid."""
    text, found = text.strip().translate(_TYPOGRAPHY), {}
    for mark, pattern in _NUMBERS.items():
        if len(text) <= 4000 and (match := pattern.fullmatch(text)):
            found[mark] = Decimal(text.replace(match["gap"] or " ", "").replace(",", "."))
    return found


def parse_datetimes(text: str) -> dict[str, datetime]:
    """Return the datetime that the text means under each date order, day-first or month-first, in which it is valid."""
    if len(text) > 100:
        return {}
    text = " ".join(text.lower().split())
    if match := _YEAR_LAST.fullmatch(text):
        day, month = match["day"], match["month"]
        found = {DAY_FIRST: _build_datetime(match, day, month), MONTH_FIRST: _build_datetime(match, month, day)}
    elif match := next(filter(None, (pattern.fullmatch(text) for pattern in _ONE_WAY)), None):
        found = dict.fromkeys(ORDERS, _build_datetime(match, match["day"], match["month"]))
    else:
        return {}
    return {order: moment for order, moment in found.items() if moment}


def _build_datetime(match: re.Match[str], day: str, month: str) -> datetime | None:
    hour = int(match["hour"] or 0)
    if match["half"]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if match["half"] == "p" else 0)
    zone = (match["zone"].lstrip("utcgmz") or "Z") if match["zone"] else ""
    clock = f"{hour:02}:{match['minute'] or '00'}:{match['second'] or '00'}{zone}"
    try:
        return datetime.fromisoformat(f"{match['year']}-{int(_MONTH_NUMBERS.get(month, month)):02}-{day:0>2}T{clock}")
    except ValueError:
        return None
