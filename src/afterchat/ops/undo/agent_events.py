"""Which events on a record are the agent's, and which are others' that must be respected."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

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


class Window:
    """One agent's events between two moments."""

    def __init__(self, agent: str, since: datetime, through: int) -> None:
        own = event_queries.from_time(Event.objects.filter(actor=agent, number__lte=through), since).order_by("number")
        # The actor of a landing has only seen what git says.
        own = own.exclude(kind__in=LANDINGS)
        self.events = list(own.only("kind", "ref", "target", "facts"))
        self.numbers = {event.number for event in self.events}
        self.start = min(self.numbers, default=through + 1)
        undone = list(Event.objects.filter(kind="undone", number__gt=self.start))
        self.record_of = records_named([*map(subject, self.events), *(event.ref for event in undone)])
        self.steps = {n for event in undone for n in range(event.facts["steps_from"], event.number + 1)}
        self.reversed: defaultdict[int | None, list[Event]] = defaultdict(list)
        for event in (event for event in undone if not event.facts.get("partial")):
            self.reversed[self.record_of[event.ref]].append(event)

    def records(self) -> list[int]:
        """List the changed records, the latest first, since later changes may rest on earlier ones."""
        named = (self.record_of.get(subject(event)) for event in reversed(self.events))
        return [pk for pk in dict.fromkeys(named) if pk]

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
