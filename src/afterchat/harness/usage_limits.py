"""Recognising a client's usage limit, reading when it is reset, and remembering that."""

import hashlib
import re
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

from dateutil import parser

from afterchat.harness import presets, roles
from afterchat.system import disk

NOTICE = re.compile(
    r"(?i)\b(hit|reached) your [\w' ’-]{0,40}limit|usage limit|limit reached\W+resets|out of (extra )?(usage|credits)"
    r"|is at capacity|exhausted your [\w ]{0,20}(quota|capacity)"
)
# These are also words of other errors, and of work on rate limits.
RATE_LIMIT = re.compile(r"(?i)rate.?limit|too many requests|\b(429|529)\b|quota|overloaded|resource.exhausted")
_LEAD = r"(?i)\b(?:resets?|try again|retry)"
_TIMESTAMP = re.compile(r"limit reached\|([0-9]{10})\b")
_AMOUNT = re.compile(r"(?i)([0-9]+(?:\.[0-9]+)?) ?(ms|[dhms])[a-z]*")
_SPAN = re.compile(rf"{_LEAD} (?:in|after) ((?:[0-9.]{{1,12}} ?[a-z]{{1,7}},? ?(?:and )?){{1,4}})")
_MOMENT = re.compile(
    rf"{_LEAD}(?: at| on)? (?P<day>[\w, ]{{0,30}}?)"
    r"(?P<time>\b[0-9]{1,2}(?::[0-9]{2}){0,2}\s?[ap]m|\b[0-9]{1,2}(?::[0-9]{2}){1,2})\b(?: \((?P<zone>[\w/+-]+)\))?"
)
_UNITS = {"d": 86_400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
# A notice gives its time to the minute, and may be read just after that. It does not then mean tomorrow.
_JUST_PAST = timedelta(minutes=10)
_FURTHEST = timedelta(days=32)


def reset_of(notice: str, now: datetime, zone: tzinfo | None) -> datetime | None:
    """Read when the limit ends, if the notice names a time that lies ahead. `zone` is for one that names none."""
    try:
        found = _named_in(notice, now, zone)
    except (ValueError, OverflowError):
        return None
    return found if found and now < found < now + _FURTHEST else None


def _named_in(notice: str, now: datetime, zone: tzinfo | None) -> datetime | None:
    if stamp := _TIMESTAMP.search(notice):
        return datetime.fromtimestamp(int(stamp[1]), now.tzinfo)
    if span := _SPAN.search(notice):
        seconds = sum(float(number) * _UNITS[unit.lower()] for number, unit in _AMOUNT.findall(span[1]))
        return now + timedelta(seconds=seconds)
    moment = _MOMENT.search(notice)
    if not moment:
        return None
    with suppress(KeyError, ValueError, OSError):
        zone = ZoneInfo(moment["zone"] or "")
    today = now.astimezone(zone).replace(hour=0, minute=0, second=0, microsecond=0, tzinfo=None)
    # What the notice leaves out is taken from the first day that puts it ahead: today, tomorrow, or next year.
    for day in (today, today + timedelta(days=1), today + _FURTHEST):
        named = parser.parse(moment["day"] + moment["time"], default=day, fuzzy=True, ignoretz=True)
        found = named.replace(tzinfo=zone).astimezone(now.tzinfo)
        if found > now - _JUST_PAST:
            return found
    return None


@dataclass
class UsageLimits:
    """Until when each role is limited. It is a folder, since a dispatcher's jobs are processes of their own."""

    folder: Path

    def _file(self, command: str) -> Path:
        # A limit is an account's, for some model, whatever other flags are given.
        name = roles.label(command) if presets.preset_in(command)[0] else command
        return self.folder / hashlib.sha256(name.encode(errors="replace")).hexdigest()[:16]

    def note(self, command: str, until: float) -> None:
        disk.write_private(self._file(command), str(until).encode())

    def until(self, command: str) -> float:
        """Give the time of its reset, in seconds since 1970, or 0 if it is not limited now."""
        with suppress(OSError, ValueError):
            until = float(self._file(command).read_text())
            return until if until > time.time() else 0
        return 0

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
