from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from afterchat.domain import refs
from afterchat.domain.caller import Caller
from afterchat.domain.vocabulary import quoted
from afterchat.errors import Forbidden, Invalid, NotFound
from afterchat.ops.core import event_lines, event_queries, lookup
from afterchat.ops.core.access import rights
from afterchat.ops.harness import account
from afterchat.ops.records import claims
from afterchat.ops.views import summary
from afterchat.schemas.history import MOST_COUNTED, Events, History, ValidateLedger, Validation
from afterchat.store import validated_head
from afterchat.store.models import Actor, Event, Head

_LEAST_ACCOUNTED = 50


def history(caller: Caller, args: History) -> Events:
    """Who did what, and when."""
    may = rights(caller)
    matching = event_queries.visible(may)
    project = record = None
    if args.ref and not refs.is_key(args.ref):
        record = lookup.record(may, args.ref)
        is_about = Q(number__in=event_queries.about(record))
        if record.type == "task" and {"decision", "question_opened"} & set(args.event):
            notes = Event.objects.filter(ref__in=claims.linked_notes(record).values("ref")).values("number")
            is_about |= Q(number__in=notes, kind__in=("note_created", "note_updated"))
        matching = matching.filter(is_about)
    else:
        # A summary is about all that happened, whichever folder it is asked in.
        default = "ALL" if args.summary else None
        if project := lookup.project_to_read(may, args.ref.upper() if args.ref else args.project or default):
            matching = matching.filter(project=project)
    if args.actor:
        if may.readable is None and not Actor.objects.filter(name=args.actor).exists():
            names = list(Actor.objects.order_by("name").values_list("name", flat=True)[:40])
            raise NotFound(f"Nobody is named {args.actor}. The actors are: {', '.join(names)}.")
        matching = matching.filter(actor=args.actor)
    since = args.since
    if args.summary and not (since or record):
        since = (args.until or timezone.now()) - timedelta(hours=24)
    if since:
        matching = event_queries.from_time(matching, since)
    if args.until:
        matching = event_queries.before_time(matching, args.until)
    if args.after:
        matching = matching.filter(number__gt=args.after)
    if args.cursor:
        if not (args.cursor.isascii() and args.cursor.isdigit() and len(args.cursor) < 19):
            raise Invalid(f"{quoted(args.cursor)} is not a cursor. Copy it from the last answer, or leave it out.")
        matching = matching.filter(number__lt=int(args.cursor))
    unended = claims.unended(may)
    if record:
        unended = unended.filter(task=record)
    if project:
        unended = unended.filter(task__project=project)
    if args.actor:
        unended = unended.filter(actor__name=args.actor)
    if args.summary:
        told = summary.summary(may, matching, list(unended), project, since, args.limit)
        if since and not (record or args.actor):
            told.accounts, damaged = account.since(may, project, since, max(args.limit, _LEAST_ACCOUNTED))
            told.damaged += damaged
        return told

    numbers = event_queries.latest(matching, args.event, args.limit + MOST_COUNTED)
    page = numbers[: args.limit]
    events = event_lines.described(may, page)
    damaged = sorted(set(page) - {event.number for event in events})
    earlier = min(len(numbers) - len(page), MOST_COUNTED)
    cursor = str(page[-1]) if earlier else None
    named = {event.ref for event in events}
    unfinished = (
        [] if args.cursor else [claims.described(run, run.task.ref) for run in unended if run.task.ref in named]
    )
    return Events(
        project=project, events=events, earlier=earlier, next_cursor=cursor, unfinished=unfinished, damaged=damaged
    )


def validate_ledger(caller: Caller, args: ValidateLedger) -> Validation:
    """Check the ledger's chain, and every revision and entry against it."""
    if rights(caller).readable is not None:
        raise Forbidden("Validating the ledger needs permission to read every project. Ask the owner to run it.")
    return validated(args)


def validated(args: ValidateLedger) -> Validation:
    if not (head := Head.objects.first()):
        return Validation(valid=False, events=0, head="", fault="The row that holds its head is missing.")
    if args.after or args.through is not None:
        checked = validated_head.part(head, min(args.after, head.number), args.through)
    elif args.routine and not args.head:
        checked = validated_head.routine(head)
    else:
        checked = validated_head.whole(head)
    fault = checked.fault
    if args.head and not fault:
        number, _, kept = args.head.partition(":")
        if not Event.objects.filter(number=int(number), hash__startswith=kept).exists():
            fault = f"Event {number} is not the one whose hash you kept, so the ledger was cut or rewritten since."
    return Validation(
        valid=fault is None,
        events=head.number,
        head=head.hash,
        fault=fault,
        earlier_fault=checked.earlier_fault,
        known_through=checked.after,
        rechecked=checked.rechecked,
        all_read_at=checked.all_read_at,
    )
