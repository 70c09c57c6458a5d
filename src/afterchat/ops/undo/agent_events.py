"""Which events on a record are the agent's, and which are others' that must be respected."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db.models import QuerySet

from afterchat.domain.events import LANDINGS
from afterchat.ops.core import event_queries
from afterchat.store.ledger import Write
from afterchat.store.models import Event, Record
from afterchat.store.models.records import records_named


def subject(event: Event) -> str:
    """Give the ref that the event changes. A decision or a question is logged on its task, but makes a note."""
    return event.target if "note_digest" in event.facts else event.ref


class Step(NamedTuple):
    words: str
    # None for what stays as it is.
    take: Callable[[Write], object] | None = None
    # Whether somebody with more rights could take it.
    is_barred: bool = False

    @classmethod
    def barred(cls, words: str, why: str) -> "Step":
        return cls(f"you cannot {words}: {why}", is_barred=True)


@dataclass
class Past:
    """A record's events, oldest first. What an undo has reversed is in neither list, and nor are that undo's steps."""

    mine: list[Event]
    theirs: list[Event]

    @property
    def made_it(self) -> bool:
        return any(event.kind.endswith("_created") or "note_digest" in event.facts for event in self.mine)

    def last_word(self, is_about: Callable[[Event], bool]) -> tuple[Event | None, bool]:
        """Find the agent's first event on a matter after others' last, and whether others overruled it."""
        last = max((event.number for event in self.theirs if is_about(event)), default=0)
        mine = [event for event in self.mine if is_about(event)]
        standing = next((event for event in mine if event.number > last), None)
        return standing, bool(mine) and not standing


def in_order(own: QuerySet[Event]) -> QuerySet[Event]:
    # The actor of a landing has only seen what git says.
    return own.exclude(kind__in=LANDINGS).order_by("number").only("kind", "ref", "target", "facts")


class Window:
    """The events of one actor that are to be reversed."""

    def __init__(self, events: list[Event], *, is_an_import: bool = False) -> None:
        self.events = events
        # What is put back then counts as imported too: it may be an earlier import's, which nobody has released.
        self.facts: dict[str, Any] = {"imported": True} if is_an_import else {}
        self.numbers = {event.number for event in self.events}
        self.start = min(self.numbers, default=0)
        undone = list(Event.objects.filter(kind="undone", number__gt=self.start)) if events else []
        self.record_of = records_named([*map(subject, self.events), *(event.ref for event in undone)])
        self.steps = {n for event in undone for n in range(event.facts["steps_from"], event.number + 1)}
        self.reversed: defaultdict[int | None, list[Event]] = defaultdict(list)
        for event in (event for event in undone if not event.facts.get("partial")):
            self.reversed[self.record_of[event.ref]].append(event)

    def records(self) -> list[int]:
        """List the changed records, the latest first, since later changes may rest on earlier ones."""
        named = (self.record_of.get(subject(event)) for event in reversed(self.events))
        return [pk for pk in dict.fromkeys(named) if pk]

    def records_then_files(self) -> list[int]:
        """A file can only go once what cites it has gone."""
        files = {pk for ref, pk in self.record_of.items() if ref.partition("-")[2].startswith("F")}
        return sorted(self.records(), key=files.__contains__)

    def past(self, record: Record) -> Past:
        past = Past([], [])
        refs = record.all_refs()
        events = Event.objects.filter(number__in=event_queries.about(record), number__gte=self.start)
        for event in events.exclude(kind__in=LANDINGS).order_by("number"):
            is_on_it = subject(event) in refs
            if event.number in self.steps or self._was_reversed(event, record.pk if is_on_it else None):
                continue
            if event.number not in self.numbers:
                past.theirs.append(event)
            elif is_on_it:
                past.mine.append(event)
        return past

    def _was_reversed(self, event: Event, record: int | None) -> bool:
        return any(
            undone.facts["agent"] == event.actor and undone.facts["first"] <= event.number <= undone.facts["last"]
            for undone in self.reversed[record or self.record_of.get(subject(event))]
        )
