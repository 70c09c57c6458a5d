"""Dates as people and programs spell them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dateutil import parser

from afterchat.domain.vocabulary import quoted
from afterchat.errors import Refused
from afterchat.formats.options import DateOrder
from afterchat.schemas.imports import YEARS

_MOST_CHARS = 100
_NUMERIC = re.compile(r"(?<![\d:./-])(\d{1,2}) ?([./-]) ?(\d{1,2}) ?\2 ?(\d{4}|\d{2})(?!\d)")
# JavaScript's "GMT+0200 (Central European Summer Time)", whose sign dateutil would turn round as POSIX does.
_SCRIPT_ZONE = re.compile(r"(?:GMT|UTC)(?=[+-]\d)|\(.*\)$", re.I)
_ZONE_HOURS = {"UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "JST": 9}
_ZONE_HOURS |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


class Ambiguous(Refused):
    pass


class DateReader:
    """Reads a source's dates, and learns from all of them whether the day or the month comes first."""

    def __init__(self, values: Iterable[tuple[str, str]], stated: DateOrder | None) -> None:
        self.stated = stated
        self.shown: defaultdict[str, set[DateOrder]] = defaultdict(set)
        for column, value in values:
            if (found := _NUMERIC.search(value[:_MOST_CHARS])) and (order := _order_shown(found)):
                self.shown[column].add(order)

    def read(self, column: str, value: str, place: str) -> datetime | None:
        """Parse a date, or return None if it is not a whole one. A time with no offset is in UTC."""
        value = value.strip()
        if len(value) > _MOST_CHARS:
            return None
        if found := _NUMERIC.search(value):
            first, _, second, year = found.groups()
            day, month = (first, second) if self._order(column, found, place) == "dmy" else (second, first)
            year = year if len(year) == 4 else f"{19 if int(year) >= 69 else 20}{year}"
            value = f"{value[: found.start()]}{year}-{int(month):02}-{int(day):02}{value[found.end() :]}"
            if int(month) > 12:
                return None
        try:
            time = _parse(value)
            time = time and in_utc(time)
        except (ValueError, ArithmeticError, OSError):
            return None
        return time if time and time.year in YEARS else None

    def _order(self, column: str, found: re.Match[str], place: str) -> DateOrder:
        if own := _order_shown(found) or self.stated:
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


def _parse(value: str) -> datetime | None:
    if re.fullmatch(r"\d{5}([.,]\d+)?", value):
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(value.replace(",", ".")) * 86400))
    if re.fullmatch(r"\d{10}(\.\d+)?|\d{13}", value):
        return datetime.fromtimestamp(float(value) / (1000 if value.isdigit() and len(value) == 13 else 1), UTC)
    with suppress(ValueError):
        return datetime.fromisoformat(value.upper())
    if re.fullmatch(r"\d{6}", value):
        return None
    value = _SCRIPT_ZONE.sub("", value)
    # dateutil fills in what is missing, so a whole date is one that two different fillings agree on.
    one, other = (
        parser.parse(value, default=datetime(2000 + 4 * n, n, n, tzinfo=UTC), tzinfos=_offset) for n in (1, 3)
    )
    return one if one == other else None


def _offset(name: str | None, seconds: int | None) -> int:
    if seconds is None and name and name not in _ZONE_HOURS:
        raise ValueError(f"{name} is no zone, or that of several places.")
    return seconds if seconds is not None else _ZONE_HOURS.get(name or "", 0) * 3600
