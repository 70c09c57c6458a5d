"""Dates may be ISO 8601, JavaScript dates, spreadsheet serial numbers or Unix times, or have the month's name.

A time with no offset is read as UTC. Whether the day or the month comes first is decided from the whole column, and
then from the other columns. With dots, the day is first. If the order is still unclear, pass `--dates`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

from dateutil import parser

from afterchat.domain.vocabulary import quoted
from afterchat.errors import Refused
from afterchat.formats.month_names import half_of_day, month_named
from afterchat.formats.options import DateOrder
from afterchat.schemas.imports import YEARS

_MOST_CHARS = 100
_NUMERIC = re.compile(r"(?<![\d:./-])(\d{1,2}) ?([./-]) ?(\d{1,2}) ?\2 ?(\d{4}|\d{2})(?!\d)")
# JavaScript's "GMT+0200 (Central European Summer Time)", whose sign dateutil would turn round as POSIX does.
_SCRIPT_ZONE = re.compile(r"(?:GMT|UTC)(?=[+-]\d)|\(.*\)$", re.I)
_ZONE_HOURS = {"UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "JST": 9}
_ZONE_HOURS |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
# Whole dates, each with what follows it. dateutil knows only English, and takes twenty times as long.
_WORD = r"[^\W\d_]+"
_WEEKDAY = rf"(?:{_WORD}(?:-feira)?\.?,? )?"
_YEAR = r"(?P<year>\d{4}|\d\d)(?![\d:])(?: ?[гrр]\.)?"
_SHAPES = [
    re.compile(f"{shape}(?P<rest>.*)")
    for shape in (
        # 03/dic/25, 3. Dezember 2025, 3 de diciembre de 2025, 03/12월/25
        rf"{_WEEKDAY}(?P<day>\d\d?)(?:[-/ ]|\. ?)(?:de )?"
        rf"(?P<month>{_WORD}|\d\d?[月월])\.?(?:[-/]|,? )(?:del? )?{_YEAR}",
        # 2025-12-03, 2025年12月3日, 2025. 12. 3.
        r"(?P<year>\d{4})[-/.年년] ?(?P<month>\d\d?)[-/.月월] ?(?P<day>\d\d?)(?!\d)[.日일]?",
        # December 3, 2025
        rf"{_WEEKDAY}(?P<month>{_WORD})\.? (?P<day>\d\d?),? {_YEAR}",
    )
]
_CLOCK = re.compile(
    rf",?\s*(?:(?:at|um|à|às|a las|alle|om|в) |(?P<before>{_WORD}) ?)?"
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?"
    rf"\s*(?:Uhr|(?P<after>[ap]\.\s?m\.|(?!GMT|UTC){_WORD}\.?))?"
    r"\s*(?:\(?(?:GMT|UTC)(?:(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?)?\)?(?: \(.*\))?)?"
)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


class Ambiguous(Refused):
    pass


class DateReader:
    """Reads a source's dates, and learns from all of them whether the day or the month comes first."""

    def __init__(self, values: Iterable[tuple[str, str]], stated: DateOrder | None, language: str = "") -> None:
        self.stated = stated
        self.language = language
        self.shown: defaultdict[str, set[DateOrder]] = defaultdict(set)
        self._parsed: dict[str, datetime | None] = {}
        for column, value in values:
            if (found := _NUMERIC.search(value[:_MOST_CHARS])) and (order := _order_shown(found)):
                self.shown[column].add(order)

    def read(self, column: str, value: str, place: str) -> datetime | None:
        """Parse a date, or return None if it is not a whole one. A time with no offset is in UTC."""
        value = value.strip()
        if not value or len(value) > _MOST_CHARS:
            return None
        if found := _NUMERIC.search(value):
            first, _, second, last = found.groups()
            if self.stated == "ymd" and len(last) == 2:
                year, month, day = first, second, last
            elif self._order(column, found, place) == "dmy":
                day, month, year = first, second, last
            else:
                month, day, year = first, second, last
            if int(month) > 12:
                return None
            value = f"{value[: found.start()]}{_year(year)}-{int(month):02}-{int(day):02}{value[found.end() :]}"
        if value not in self._parsed:
            self._parsed[value] = _plausible(value, self.language)
        return self._parsed[value]

    def _order(self, column: str, found: re.Match[str], place: str) -> DateOrder:
        if own := _order_shown(found) or (None if self.stated == "ymd" else self.stated):
            return own
        orders = self.shown.get(column) or set().union(*self.shown.values())
        if len(orders) == 1:
            return next(iter(orders))
        first, second = int(found[1]), int(found[3])
        # Those who write dots put the day first.
        if first == second or 0 in (first, second) or (found[2] == "." and not orders):
            return "dmy"
        others = "other dates there are written both ways" if orders else "no other date there shows which"
        raise Ambiguous(
            f"The date {quoted(found[0])} ({place}, {column}) may have the day or the month first, and {others}. "
            "Pass --dates dmy or --dates mdy."
        )


def in_utc(time: datetime) -> datetime:
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def _order_shown(found: re.Match[str]) -> DateOrder | None:
    first, second = int(found[1]), int(found[3])
    if second <= 12 < first <= 31:
        return "dmy"
    return "mdy" if first <= 12 < second <= 31 else None


def _year(digits: str) -> int:
    year = int(digits)
    if len(digits) == 4:
        return year
    return year + (1900 if year >= 69 else 2000)


def _plausible(value: str, language: str) -> datetime | None:
    try:
        time = _parse(value, language)
        time = time and in_utc(time)
    except (ValueError, ArithmeticError, OSError):
        return None
    return time if time and time.year in YEARS else None


def _parse(value: str, language: str) -> datetime | None:
    if re.fullmatch(r"\d{5}([.,]\d+)?", value):
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(value.replace(",", ".")) * 86400))
    if re.fullmatch(r"\d{10}(\.\d+)?|\d{13}", value):
        return datetime.fromtimestamp(float(value) / (1000 if value.isdigit() and len(value) == 13 else 1), UTC)
    with suppress(ValueError):
        return datetime.fromisoformat(value.upper())
    if re.fullmatch(r"\d{6}", value):
        return None
    for shape in _SHAPES:
        found = shape.fullmatch(value)
        month = found and _month(found["month"], language)
        if not (found and month):
            continue
        day = datetime(_year(found["year"]), month, int(found["day"]), tzinfo=UTC)
        if time := _on_day(day, found["rest"]):
            return time
        value = f"{day.date()}{found['rest']}"
        break
    value = _SCRIPT_ZONE.sub("", value)
    # dateutil fills in what is missing, so a whole date is one that two different fillings agree on.
    one, other = (
        parser.parse(value, default=datetime(2000 + 4 * n, n, n, tzinfo=UTC), tzinfos=_offset) for n in (1, 3)
    )
    return one if one == other else None


def _month(given: str, language: str) -> int | None:
    digits = given.rstrip("月월")
    return int(digits) if digits.isdecimal() else month_named(given, language)


def _on_day(day: datetime, clock: str) -> datetime | None:
    """Add a time of day in one of its usual forms. None for any other."""
    if not clock:
        return day
    found = _CLOCK.fullmatch(clock)
    if not found:
        return None
    hour = int(found["hour"])
    for word in filter(None, (found["before"], found["after"])):
        half = half_of_day(word)
        if not half or hour > 12:
            return None
        hour = hour % 12 + (12 if half == "pm" else 0)
    offset = timedelta(hours=int(found["hours"] or 0), minutes=int(found["minutes"] or 0))
    zone = timezone(-offset if found["sign"] == "-" else offset)
    return day.replace(hour=hour, minute=int(found["minute"]), second=int(found["second"] or 0), tzinfo=zone)


def _offset(name: str | None, seconds: int | None) -> int:
    if seconds is None and name and name not in _ZONE_HOURS:
        raise ValueError(f"{name} is no zone, or that of several places.")
    return seconds if seconds is not None else _ZONE_HOURS.get(name or "", 0) * 3600
