"""Reading events so that a damaged one spoils only itself. An event is sound if it matches its own hash."""

from collections.abc import Collection

from django.db.models import QuerySet

from afterchat.store import hashing, validation
from afterchat.store.batches import batched
from afterchat.store.models import Event
from afterchat.store.prepared import Prepared

_MOST_SEARCHED = 20_000
_AT_ONCE = 500
_with_strings = Prepared(lambda numbers: Event.objects.filter(number__in=numbers).select_related("strings"))


def by_number(numbers: Collection[int]) -> dict[int, Event]:
    """Read these events with their strings, and leave out the damaged ones."""
    wanted = list(numbers)
    try:
        return {event.number: event for event in _with_strings(wanted) if _is_sound(event)}
    except Exception as error:
        if not validation.is_unparsable(error):
            raise
    # One row that cannot be parsed fails the whole query, so it is narrowed down by halves.
    if len(wanted) == 1:
        return {}
    middle = len(wanted) // 2
    return by_number(wanted[:middle]) | by_number(wanted[middle:])


def among(events: QuerySet[Event]) -> list[Event]:
    """Read the sound events of a query, in its order."""
    numbers = list(events.values_list("number", flat=True))
    sound = by_number(numbers)
    return [sound[number] for number in numbers if number in sound]


def latest_damaged(events: QuerySet[Event]) -> int | None:
    numbers = list(events.order_by("-number").values_list("number", flat=True)[:_MOST_SEARCHED])
    for batch in batched(numbers, _AT_ONCE):
        if damaged := set(batch) - by_number(batch).keys():
            return max(damaged)
    return None


def to_blame(error: Exception, suspects: QuerySet[Event]) -> int:
    """Give the number of a damaged event that explains the error. If there is none, raise the error again."""
    damaged = latest_damaged(suspects) if validation.is_unparsable(error) else None
    if damaged is None:
        raise error
    return damaged


def _is_sound(event: Event) -> bool:
    if event.hash != hashing.event_hash(event):
        return False
    # The hash does not cover the strings. A purge may have erased them.
    salted = event.strings.salted if hasattr(event, "strings") else {}
    return isinstance(salted, dict) and all(isinstance(pair, list) and len(pair) == 2 for pair in salted.values())
