"""Reading the moments that callers name, and saying how long ago one was."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

from afterchat import config
from afterchat.domain.vocabulary import quoted

_UNITS = {
    name: timedelta(seconds=seconds)
    for names, seconds in (
        ("ms msec millisecond", 0.001),
        ("s sec second", 1),
        ("m min minute", 60),
        ("h hr hour", 3600),
        ("d day", 86_400),
        ("w wk week", 7 * 86_400),
        ("mo mon month", 30 * 86_400),
        ("y yr year", 365 * 86_400),
    )
    for name in names.split()
}
_SPAN = re.compile(r"(?:(?:last|past) )?(?:-?([0-9]+(?:\.[0-9]+)?) ?|an? |one )?([a-z]+)(?: ago)?", re.IGNORECASE)
_BACKWARD = re.compile(r"^(last |past |-)| ago$", re.IGNORECASE)
_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
# Two machines' clocks may differ by so much with neither being wrong.
SKEW = timedelta(minutes=5)


def _span(text: str) -> timedelta | None:
    if not (found := _SPAN.fullmatch(text)):
        return None
    # As in most programs that have both, M is a month and m a minute.
    word = "month" if found[2] == "M" else found[2].lower()
    unit = _UNITS.get(word) or _UNITS.get(word.removesuffix("s"))
    return float(found[1] or 1) * unit if unit else None


def local(then: datetime) -> datetime:
    """Give a time in the caller's time zone."""
    return then.astimezone(config.time_zone())


def today() -> date:
    return local(datetime.now(UTC)).date()


def _in_utc(given: datetime) -> datetime:
    return given.replace(tzinfo=given.tzinfo or config.time_zone()).astimezone(UTC)


def moment(value: object) -> datetime:
    """Parse a span back from now, a day or an ISO 8601 time. With no offset, it is in the caller's time zone."""
    text = " ".join(str(value).split())
    try:
        if text.lower() in _DAYS:
            return _in_utc(datetime.combine(today() + timedelta(days=_DAYS[text.lower()]), time()))
        if (span := _span(text)) is not None:
            return datetime.now(UTC) - span
        return _in_utc(datetime.fromisoformat(re.sub(r" ?(UTC|GMT)$", "Z", text.upper())))
    except (ValueError, OverflowError, OSError):
        raise ValueError(
            f"{quoted(value)} is not a time. Use a span (30m, 12h, 7d), today, yesterday, a date (2026-03-01) "
            "or an ISO time (2026-03-01T09:00Z)."
        ) from None


def ahead(value: object) -> datetime:
    """Parse a time as `moment` does, but count a span forward from now."""
    text = re.sub(r"(?i)^(in |next |\+)", "", " ".join(str(value).split()))
    with suppress(ValueError, OverflowError):
        span = None if _BACKWARD.search(text) else _span(text)
        return moment(text) if span is None else datetime.now(UTC) + span
    raise ValueError(
        f"{quoted(value)} is not a time. Use a date (2026-03-01), an ISO time, tomorrow, or a span (12h, 7d)."
    )


def deadline(value: object) -> datetime:
    """Parse a span ahead of now, or an ISO 8601 date or time that is still to come."""
    with suppress(ValueError):
        if (end := ahead(value)) > datetime.now(UTC):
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


def when(then: datetime) -> str:
    """Give a time in the caller's time zone, which is also how a time without an offset is read."""
    try:
        return f"{local(then):%Y-%m-%d %H:%M}"
    except (OverflowError, ValueError, OSError):
        return then.isoformat()
