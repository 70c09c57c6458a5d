from collections.abc import Sequence
from datetime import datetime
from itertools import chain

from django.db.models import Q, QuerySet

from afterchat.errors import Forbidden, Invalid, NotFound
from afterchat.ops import event_lines, lookup
from afterchat.ops.access import Rights, rights
from afterchat.ops.work import claims, summary
from afterchat.schemas import refs
from afterchat.schemas.caller import Caller
from afterchat.schemas.history import MOST_COUNTED, Events, History, ValidateLedger, Validation
from afterchat.schemas.vocabulary import quoted
from afterchat.store import validation
from afterchat.store.models import Actor, Event, FormerRef, Head, Record

# Writers' clocks differ a little, which leaves times out of order, but not by more events than this.
_OUT_OF_ORDER = 200


def history(caller: Caller, args: History) -> Events:
    """Who did what, and when."""
    may = rights(caller)
    matching, project, record = visible(may), None, None
    if args.ref and not refs.is_key(args.ref):
        record = lookup.record(may, args.ref)
        matching = matching.filter(number__in=about(record))
    # The morning's question is about all that happened, wherever one happens to stand.
    elif project := lookup.project_to_read(
        may, args.ref.upper() if args.ref else args.project or "ALL" * args.summary or None
    ):
        matching = matching.filter(project=project)
    if args.actor:
        if may.readable is None and not Actor.objects.filter(name=args.actor).exists():
            names = list(Actor.objects.order_by("name").values_list("name", flat=True)[:40])
            raise NotFound(f"Nobody is named {args.actor}. The actors are: {', '.join(names)}.")
        matching = matching.filter(actor=args.actor)
    if since := args.since or (summary.default_since() if args.summary and not record else None):
        matching = from_time(matching, since)
    if args.after:
        matching = matching.filter(number__gt=args.after)
    if args.cursor:
        if not (args.cursor.isascii() and args.cursor.isdigit() and len(args.cursor) < 19):
            raise Invalid(f"{quoted(args.cursor)} is not a cursor. Copy it from the last answer, or leave it out.")
        matching = matching.filter(number__lt=int(args.cursor))
    unended = claims.unended(may).filter(Q(task=record) if record else Q(task__project=project) if project else Q())
    unended = unended.filter(actor__name=args.actor) if args.actor else unended
    if args.summary:
        return summary.summary(may, matching, list(unended), project, since, args.limit)

    numbers = latest(matching, args.event, args.limit + MOST_COUNTED)
    events = event_lines.described(may, numbers[: args.limit][::-1])
    earlier, named = min(len(numbers) - len(events), MOST_COUNTED), {event.ref for event in events}
    return Events(
        project=project,
        events=events,
        earlier=earlier,
        next_cursor=str(events[0].number) if earlier else None,
        unfinished=[]
        if args.cursor
        else [claims.described(run, run.task.ref) for run in unended if run.task.ref in named],
    )


def about(record: Record) -> QuerySet[Event, int]:
    """As a subquery, so that no planner prefers the index of another filter."""
    names = record.all_refs()
    return Event.objects.filter(Q(ref__in=names) | Q(target__in=names)).values_list("number", flat=True)


def latest(matching: QuerySet[Event], kinds: Sequence[str], most: int) -> list[int]:
    """Newest first. Each kind is asked for by itself, since an index gives only one of them in order."""
    each = [matching.filter(kind=kind) for kind in set(kinds)] or [matching]
    found = chain.from_iterable(one.order_by("-number").values_list("number", flat=True)[:most] for one in each)
    return sorted(found, reverse=True)[:most]


def from_time(matching: QuerySet[Event], moment: datetime) -> QuerySet[Event]:
    """Bounded by number, which every index ends in. A filter on the time alone would read all that came before."""
    first = list(
        Event.objects.filter(time__gte=moment).order_by("time").values_list("number", flat=True)[:_OUT_OF_ORDER]
    )
    if not first:
        return matching.none()
    # Those just before them are dated later still, if the clock was set back in between.
    earlier = Event.objects.filter(number__lt=min(first)).exclude(time__gte=moment).order_by("-number")
    return matching.filter(number__gt=earlier.values_list("number", flat=True).first() or 0).exclude(time__lt=moment)


def validate_ledger(caller: Caller, args: ValidateLedger) -> Validation:
    """Check the ledger's chain, and every revision and entry against it."""
    if rights(caller).readable is not None:
        raise Forbidden("Validating the ledger takes the right to read every project. Ask the owner to run it.")
    return validated(args)


def validated(args: ValidateLedger) -> Validation:
    if not (head := Head.objects.first()):
        return Validation(valid=False, events=0, head="", fault="The row that holds its head is missing.")
    fault = validation.first_fault(head, min(args.after, head.number), args.through)
    if args.head and not fault:
        number, _, kept = args.head.partition(":")
        if not Event.objects.filter(number=int(number), hash__startswith=kept).exists():
            fault = f"Event {number} is not the one whose hash you kept, so the ledger was cut or rewritten since."
    return Validation(valid=fault is None, events=head.number, head=head.hash, fault=fault)


def visible(may: Rights) -> QuerySet[Event]:
    if may.readable is None:
        return Event.objects.all()
    other_end = Q(target="")
    for key in may.readable:
        other_end |= Q(target__startswith=f"{key}-")
    # A record takes its past along when it moves out of sight.
    gone = FormerRef.objects.exclude(may.visible("record__project")).values("ref")
    return Event.objects.filter(may.visible(), other_end).exclude(ref__in=gone).exclude(target__in=gone)
