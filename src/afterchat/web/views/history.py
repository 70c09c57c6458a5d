from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from afterchat.domain import times
from afterchat.domain.events import KINDS
from afterchat.domain.vocabulary import quoted
from afterchat.errors import Forbidden, Invalid
from afterchat.schemas.history import Events
from afterchat.web import answers
from afterchat.web.calls import asked, call
from afterchat.web.frame import Frame

# All of a large ledger takes minutes, so that is done only when it is asked for.
_CHECKED_UNASKED = 200


@answers.reading
def history(request: HttpRequest) -> HttpResponse:
    frame = Frame(request, "History")
    filters = asked(request, "actor", "event", "since", "ref", "from", "to")
    arguments = asked(request, "actor", "event", "ref", "cursor") | _period(filters)
    found = call(request, "history", project=frame.project, **arguments)
    agents = call(request, "list_agents").agents
    actors = [*call(request, "list_users").users, *agents]
    names = {*(one.name for one in actors), *(one.actor for one in found.events), filters.get("actor", "")} - {""}
    # An address may name a kind by another word, and the list must still show what it filters by.
    kinds = {*KINDS, filters.get("event", "")} - {""}
    context = {
        "found": found,
        "rows": _rows(found),
        "filters": filters,
        "actors": sorted(names),
        "events": sorted(kinds),
        "is_own_agent": any(one.name == filters.get("actor") for one in agents),
    }
    return frame.show("history.html", context)


def _period(filters: dict[str, str]) -> dict[str, datetime]:
    """Give the times between which events are shown. Each filter that is set applies, and both days are included."""
    starts = []
    if "since" in filters:
        try:
            starts.append(times.moment(filters["since"]))
        except ValueError as error:
            raise Invalid(str(error)) from None
    if "from" in filters:
        starts.append(_midnight(filters["from"]))
    period = {"since": max(starts)} if starts else {}
    if "to" in filters:
        period["until"] = _midnight(filters["to"], days_later=1)
    return period


def _midnight(day: str, days_later: int = 0) -> datetime:
    """Give the start of a day in the browser's time zone, by which the page's headings go too."""
    try:
        start = datetime.combine(date.fromisoformat(day) + timedelta(days=days_later), time())
        return timezone.make_aware(start).astimezone(UTC)
    except (ValueError, OverflowError):
        raise Invalid(f"{quoted(day)} is not a date. Write it like 2026-03-01.") from None


def _rows(found: Events) -> list[dict[str, Any]]:
    """List the events, the newest first. A damaged event's time is unknown, so it goes under its neighbour's day."""
    events = {event.number: event for event in found.events}
    shown_at = found.events[-1].time if found.events else None
    rows = []
    for number in sorted([*events, *found.damaged], reverse=True):
        event = events.get(number)
        if event:
            shown_at = event.time
        rows.append({"number": number, "event": event, "time": shown_at})
    return rows


@answers.reading
def validity(request: HttpRequest) -> HttpResponse:
    head = int(call(request, "wait_for_change").mark)
    after = 0 if "all" in request.GET else max(head - _CHECKED_UNASKED, 0)
    try:
        result = call(request, "validate_ledger", after=after)
    except Forbidden:
        result = None
    context = {"result": result, "checked": result and result.events - after, "after": after}
    return render(request, "parts/validity.html", context)
