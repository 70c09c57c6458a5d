from collections.abc import Sequence
from typing import Any

from django.db.models import Q, QuerySet
from django.db.models.functions import Substr

from afterchat.errors import Forbidden, Invalid, NotFound, Refused
from afterchat.ops import lookup
from afterchat.ops.access import Rights, rights
from afterchat.schemas import events, refs
from afterchat.schemas.caller import Caller
from afterchat.schemas.history import EventOut, Events, GitOut, History, ValidateLedger, Validation
from afterchat.schemas.vocabulary import quoted
from afterchat.store import validation
from afterchat.store.models import Actor, Entry, Event, FormerRef, Head, Project, Record, Revision


def history(caller: Caller, args: History) -> Events:
    """Who did what, and when."""
    may = rights(caller)
    matching, project = _visible(may), None
    if args.ref and not refs.is_key(args.ref):
        names = lookup.record(may, args.ref).all_refs()
        matching = matching.filter(Q(ref__in=names) | Q(target__in=names))
    elif project := lookup.project_to_read(may, args.ref.upper() if args.ref else args.project):
        matching = matching.filter(project=project)
    if args.event:
        matching = matching.filter(kind__in=args.event)
    if args.actor:
        if may.readable is None and not Actor.objects.filter(name=args.actor).exists():
            names = list(Actor.objects.order_by("name").values_list("name", flat=True)[:40])
            raise NotFound(f"Nobody is named {args.actor}. The actors are: {', '.join(names)}.")
        matching = matching.filter(actor=args.actor)
    if args.since:
        matching = matching.filter(time__gte=args.since)
    if args.cursor:
        if not (args.cursor.isascii() and args.cursor.isdigit() and len(args.cursor) < 19):
            raise Invalid(f"{quoted(args.cursor)} is not a cursor. Copy it from the last answer, or leave it out.")
        matching = matching.filter(number__lt=int(args.cursor))

    page = list(matching.select_related("strings").order_by("-number")[: args.limit])[::-1]
    earlier = matching.filter(number__lt=page[0].number).count() if len(page) == args.limit else 0
    titles = _titles(page)
    return Events(
        project=project,
        events=[_describe(may, event, titles) for event in page],
        earlier=earlier,
        next_cursor=str(page[0].number) if earlier else None,
    )


def validate_ledger(caller: Caller, args: ValidateLedger) -> Validation:
    """Check the ledger's chain, and every revision and entry against it."""
    if rights(caller).readable is not None:
        raise Forbidden("Validating the ledger takes the right to read every project. Ask your person to run it.")
    head = Head.objects.get()
    fault = validation.first_fault(head)
    return Validation(valid=fault is None, events=head.number, head=head.hash, fault=fault)


def _visible(may: Rights) -> QuerySet[Event]:
    if may.readable is None:
        return Event.objects.all()
    other_end = Q(target="")
    for key in may.readable:
        other_end |= Q(target__startswith=f"{key}-")
    # A record takes its past along when it moves out of sight.
    gone = FormerRef.objects.exclude(may.visible("record__project")).values("ref")
    return Event.objects.filter(may.visible(), other_end).exclude(ref__in=gone).exclude(target__in=gone)


def _titles(page: Sequence[Event]) -> dict[str, tuple[int | None, str]]:
    named = {event.ref for event in page}
    rows = [
        *Record.objects.filter(ref__in=named).values_list("ref", "pk", "title"),
        *FormerRef.objects.filter(ref__in=named).values_list("ref", "record", "record__title"),
        *((key, None, name) for key, name in Project.objects.filter(key__in=named).values_list("key", "name")),
    ]
    return {ref: (pk, title) for ref, pk, title in rows}


def _describe(may: Rights, event: Event, titles: dict[str, tuple[int | None, str]]) -> EventOut:
    if fault := events.fault(event.kind, event.facts):
        raise Refused(f"Event {event.number} is damaged: {fault}. Run `afterchat history --validate`.")
    record, words = titles.get(event.ref, (None, ""))
    if event.kind == "commented":
        entry = Entry.objects.filter(record=record, number=event.facts["entry"]).annotate(start=Substr("text", 1, 500))
        words = (entry.values_list("start", flat=True).first() or "").strip().partition("\n")[0]
    elif "reason" in event.facts.get("fields", ()):
        changes = Revision.objects.filter(record=record, number=event.facts["revision"]).values_list(
            "changes", flat=True
        )
        if reason := (changes.first() or {}).get("reason"):
            words = f"{words[:50]}: {reason[:500]}"
    salted = event.strings.salted if hasattr(event, "strings") else {}
    strings: dict[str, Any] = {name: value for name, (_, value) in salted.items()}
    # A branch's or a file's name tells of the repository's project, which need not be the event's.
    seen = event.git if event.git and may.reads(event.git["project"] or event.project) else None
    git = seen and GitOut(
        **event.git,
        branch=strings.get("branch"),
        dirty=event.git["changed_count"] > 0,
        changed=strings.get("changed", []),
    )
    plain = ("number", "time", "actor", "as_owner", "kind", "ref", "facts", "hash", "previous_hash")
    return EventOut(
        **{name: getattr(event, name) for name in plain},
        client=strings.get("client", ""),
        target=event.target or None,
        git=git,
        words=words,
    )
