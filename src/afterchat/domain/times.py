"""Reading the moments that callers name, and saying how long ago one was."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta

from afterchat.domain.vocabulary import quoted

_UNITS = {
    name: timedelta(seconds=seconds)
    for names, seconds in (
        ("s sec second", 1),
        ("m min minute", 60),
        ("h hr hour", 3600),
        ("d day", 86_400),
        ("w wk week", 7 * 86_400),
        ("mo month", 30 * 86_400),
        ("y yr year", 365 * 86_400),
    )
    for name in names.split()
}
_SPAN = re.compile(r"(?:(?:last|past) )?(?:-?([0-9]+(?:\.[0-9]+)?) ?|an? |one )?([a-z]+?)s?(?: ago)?")
_DAYS_BACK = {"today": 0, "yesterday": 1}
# Two machines' clocks may differ by so much with neither being wrong.
SKEW = timedelta(minutes=5)


def moment(value: object) -> datetime:
    """Parse a span back from now, a day or an ISO 8601 time. With no offset, it is in this machine's time zone."""
    text = " ".join(str(value).lower().split())
    try:
        if text in _DAYS_BACK:
            today = datetime.now().astimezone().date()
            return datetime.combine(today - timedelta(days=_DAYS_BACK[text]), time()).astimezone(UTC)
        if (span := _SPAN.fullmatch(text)) and span[2] in _UNITS:
            return datetime.now(UTC) - float(span[1] or 1) * _UNITS[span[2]]
        return datetime.fromisoformat(re.sub(r" ?(UTC|GMT)$", "Z", text.upper())).astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        raise ValueError(
            f"{quoted(value)} is not a time. Use a span (30m, 12h, 7d), today, yesterday, a date (2026-03-01) "
            "or an ISO time (2026-03-01T09:00Z)."
        ) from None


def deadline(value: object) -> datetime:
    """Parse a span ahead of now, or an ISO 8601 date or time that is still to come."""
    text = " ".join(str(value).lower().split()).removeprefix("in ")
    now = datetime.now(UTC)
    with suppress(ValueError, OverflowError):
        span = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([a-z]+?)s?", text)
        end = now + float(span[1]) * _UNITS[span[2]] if span and span[2] in _UNITS else moment(text)
        if end > now:
            return end
    raise ValueError(f"{quoted(value)} is not a time to come. Use a span (12h, 30d, 1y), or a date or an ISO time.")


def age(then: datetime) -> str:
    passed = datetime.now(UTC) - then
    if -SKEW <= passed < timedelta(minutes=1):
        return "just now"
    seconds = abs(passed).total_seconds()
    side = "ago" if passed > timedelta() else "ahead of this clock"
    for unit, length, least in (("y", 365 * 86_400, 2), ("mo", 30 * 86_400, 2), ("d", 86_400, 2), ("h", 3600, 1)):
        if seconds >= least * length:
            return f"{int(seconds // length)} {unit} {side}"
    return f"{int(seconds // 60)} min {side}"
