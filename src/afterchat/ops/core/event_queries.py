"""Selecting the events that a caller may see, by record, kind and time."""

from collections.abc import Sequence
from datetime import datetime
from itertools import chain

from django.db.models import Q, QuerySet

from afterchat.ops.core.access import Keys, Rights
from afterchat.store.models import Event, FormerRef, Project, Record
from afterchat.store.prepared import Prepared

# Writers' clocks differ a little, which leaves times out of order, but not by more events than this.
_OUT_OF_ORDER = 200
# These are logged on a task, or saved as notes of their own. Whoever asks for one means both.
_NOTE_KINDS = {"decision": "decision", "question_opened": "question"}
_first_from = Prepared(
    lambda moment: Event.objects.filter(time__gte=moment).order_by("time").values_list("number")[:_OUT_OF_ORDER]
)
_last_earlier = Prepared(
    lambda number, moment: (
        Event.objects.filter(number__lt=number).exclude(time__gte=moment).order_by("-number").values_list("number")[:1]
    )
)


def visible(may: Rights) -> QuerySet[Event]:
    return of_projects(may.readable)


def of_projects(readable: Keys) -> QuerySet[Event]:
    if readable is None:
        return Event.objects.all()
    other_end = Q(target="")
    for key in readable:
        other_end |= Q(target__startswith=f"{key}-")
    # A record takes its past along when it moves out of sight.
    gone = FormerRef.objects.exclude(record__project__in=readable).values("ref")
    return Event.objects.filter(other_end, project__in=readable).exclude(ref__in=gone).exclude(target__in=gone)


def on(record: Record) -> QuerySet[Event]:
    return Event.objects.filter(ref__in=record.all_refs())


def about(record: Record) -> QuerySet[Event, int]:
    """Select the numbers of the events that name the record. As a subquery, it keeps the planner on this index."""
    names = record.all_refs()
    return Event.objects.filter(Q(ref__in=names) | Q(target__in=names)).values_list("number", flat=True)


def latest(matching: QuerySet[Event], kinds: Sequence[str], most: int) -> list[int]:
    """Give the newest numbers first. Each kind is queried by itself, since an index orders only one."""
    each = [matching.filter(kind=kind) for kind in set(kinds)] or [matching]
    each += [
        matching.filter(kind=event, facts__kind=_NOTE_KINDS[kind])
        for kind in _NOTE_KINDS.keys() & set(kinds)
        for event in ("note_created", "note_updated")
    ]
    if "question_resolved" in kinds:
        questions = Record.objects.filter(project__in=Project.objects.values("pk"), kind="question")
        each.append(matching.filter(kind="linked", facts__relation="supersedes", target__in=questions.values("ref")))
    found = chain.from_iterable(one.order_by("-number").values_list("number", flat=True)[:most] for one in each)
    return sorted(set(found), reverse=True)[:most]


def last_before(moment: datetime) -> int | None:
    """Give the number after which to look for the events from this time on. None if there are none."""
    first = _first_from.flat(moment)
    if not first:
        return None
    # Those just before them are dated later still, if the clock was set back in between.
    return max(_last_earlier.flat(min(first), moment), default=0)


def before_time(matching: QuerySet[Event], moment: datetime) -> QuerySet[Event]:
    # Bounded by number too, so that the later events are not read in vain.
    latest_earlier = Event.objects.filter(time__lt=moment).order_by("-time").values_list("number", flat=True)
    return matching.filter(number__lte=max(latest_earlier[:_OUT_OF_ORDER], default=0)).exclude(time__gte=moment)


def from_time(matching: QuerySet[Event], moment: datetime) -> QuerySet[Event]:
    # Bounded by number, which every index ends in. A filter on the time alone would read all that came before.
    after = last_before(moment)
    if after is None:
        return matching.none()
    return matching.filter(number__gt=after).exclude(time__lt=moment)
