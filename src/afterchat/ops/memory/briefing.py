from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db.models import Exists, OuterRef, Q, Subquery, TextField
from django.db.models.functions import Coalesce, Substr
from django.utils import timezone

from afterchat.ops import describe, filters, lookup
from afterchat.ops.access import Rights, rights
from afterchat.ops.memory import tiers, usage, visits
from afterchat.ops.memory.tiers import STARTED
from afterchat.schemas import limits
from afterchat.schemas.caller import Caller
from afterchat.schemas.reading import BriefedItem, Briefing, BriefingOut, Section, SectionName
from afterchat.schemas.runs import NEXT
from afterchat.schemas.vocabulary import CLOSED_STATUSES, RULE_KINDS
from afterchat.store import engine
from afterchat.store.models import Entry, Head, Link, Project, Record, Run
from afterchat.store.models.records import RecordQuerySet, is_ready

_LATELY = timedelta(days=30)
_EXCERPT_CHARS = 1000
_NEWEST = ("-updated_at", "-pk")
# The records of a section that are shown, and how many it has in all.
_Chosen = tuple[list[int], int]


def briefing(caller: Caller, args: Briefing) -> BriefingOut:
    """What a new chat needs to go on: pinned notes, its own work, questions, news, the desk, and what is ready."""
    may = rights(caller)
    key = lookup.project_to_read(may, args.project)
    # Read first, so that what is written meanwhile is news the next time too.
    head, visit = Head.objects.get().number, visits.last(caller.actor, key)
    news, has_more_news = visits.changes(may, key, visit)
    live = filters.records(may, key, ["all"])
    chosen = _chosen(may, live)
    # A first briefing has nothing to go by, and must not fill up with the archive. Later, a closed task is news.
    stale = Record.objects.filter(tiers.is_in("archive"), pk__in=news) if news else Record.objects.none()
    for pk in (stale.filter(type="note") if visit else stale).values_list("pk", flat=True):
        del news[pk]
    chosen["changes"] = list(news)[:10], len(news)
    items = _items(may, [pk for shown, _ in chosen.values() for pk in shown], chosen["pinned"][0])
    sections = [
        Section(name=name, items=[items[pk] for pk in shown], total=total) for name, (shown, total) in chosen.items()
    ]
    sections[-1].items = [items[pk].model_copy(update={"change": news[pk]}) for pk in chosen["changes"][0]]
    sections[-1].has_more = has_more_news

    visible = Project.objects.filter(may.visible("key")).order_by("key")
    projects = describe.projects(may, visible.filter(key=key) if key else visible)
    if not args.peek:
        visits.note(caller.actor, key, head)
        usage.called(caller, usage.BRIEFED)
        with engine.unless_busy(patience_s=0.02):
            usage.fold_if_long()
    in_tiers = (
        live.filter(type="note").count() + live.filter(type="task", status__in=(*STARTED, *CLOSED_STATUSES)).count()
    )
    in_view = {*chosen["mine"][0], *chosen["handover"][0]}
    return BriefingOut(
        actor=caller.actor,
        writes=None if may.writable is None else sorted(may.writable),
        project=projects[0] if key else None,
        projects=[] if key else projects,
        sections=sections,
        last_here=visit.time if visit else None,
        archived=max(in_tiers - len(in_view) - sum(chosen[name][1] for name in ("pinned", "desk", "questions")), 0),
    )


def _first(records: RecordQuerySet, most: int, *order: Any) -> _Chosen:
    shown = list(records.order_by(*order or _NEWEST).values_list("pk", flat=True)[:most])
    return shown, records.count() if len(shown) == most else len(shown)


def _chosen(may: Rights, live: RecordQuerySet) -> dict[SectionName, _Chosen]:
    tasks, loose, fresh = live.filter(type="task"), tiers.is_loose(), tiers.is_fresh()
    doing, in_view = tasks.filter(status="doing"), loose | fresh | tiers.is_pinned()
    last_run = Run.objects.filter(task=OuterRef("pk"), is_last=True)
    is_mine = Exists(last_run.filter(actor__name=may.caller.actor)) | Q(~Exists(last_run), updated_by=may.caller.actor)
    handovers = Entry.objects.filter(record__in=doing.filter(in_view), kind="handover", withdrawn=None).exclude(salt="")
    handover = list(handovers.order_by("-event").values_list("record", flat=True)[:1])
    mine = _first(doing.filter(is_mine, in_view).exclude(pk__in=handover), 5)
    questions = live.filter(loose, kind="question").exclude(tiers.is_replaced())
    rest = live.exclude(pk__in=[*handover, *mine[0]])
    ends = _first(rest.filter(loose).exclude(pk__in=questions), limits.DESK_ENTRIES)
    touched = _first(rest.filter(fresh).exclude(loose), limits.DESK_ENTRIES)
    # The next step of work in progress goes before new work.
    next_step = Exists(Link.objects.filter(relation="parent", source=OuterRef("pk"), target__status__in=STARTED))
    others = (
        live.filter(updated_at__gte=timezone.now() - _LATELY)
        .exclude(tiers.is_replaced())
        .exclude(file__source="command")
    )
    return {
        "pinned": _first(live.filter(tiers.is_pinned()), 300, "pk"),
        "handover": (handover, len(handover)),
        "mine": mine,
        "questions": _first(questions, 5),
        "desk": ((ends[0] + touched[0])[: limits.DESK_ENTRIES], ends[1] + touched[1]),
        "ready": _first(tasks.filter(is_ready(), status="todo"), 10, next_step.desc(), "rank", "position", "pk"),
        "rules": _first(live.filter(in_view, kind__in=RULE_KINDS).exclude(tiers.is_replaced()), 40, "-kind", *_NEWEST),
        # The text has these on the desk and among the changes. Programs read them.
        "in_progress": _first(tasks.filter(in_view, status__in=STARTED), 12),
        "decisions": _first(live.filter(in_view, kind="decision").exclude(tiers.is_replaced()), 8),
        "latest": _first(others.exclude(status__in=STARTED).exclude(kind__in=(*RULE_KINDS, "decision", "question")), 8),
    }


def _items(may: Rights, wanted: Sequence[int], pinned: Sequence[int]) -> dict[int, BriefedItem]:
    records = describe.in_brief(list(dict.fromkeys(wanted)))
    entries = Entry.objects.filter(record=OuterRef("pk"), withdrawn=None).exclude(kind="instructions")
    start = Substr(
        Coalesce(Subquery(entries.order_by("-number").values("text")[:1]), "body", output_field=TextField()),
        1,
        _EXCERPT_CHARS,
    )
    excerpts = dict(Record.objects.filter(pk__in=wanted).annotate(start=start).values_list("pk", "start"))
    excerpts.update(Record.objects.filter(pk__in=pinned).values_list("pk", "body"))
    started = [record.pk for record in records if record.status in STARTED]
    handovers = Entry.objects.filter(record__in=started, kind="handover", withdrawn=None).exclude(salt="")
    latest = dict(handovers.order_by("number").values_list("record", "pk"))
    last = {entry.record_id: entry for entry in Entry.objects.filter(pk__in=latest.values())}
    marks = describe.marks(may, [entry.event for entry in last.values() if entry.event])
    items = {}
    for record, item in zip(records, describe.items(may, records), strict=True):
        items[record.pk] = briefed = BriefedItem(**item, excerpt=excerpts.get(record.pk, ""))
        if entry := last.get(record.pk):
            state, _, next_action = entry.text.rpartition(NEXT)
            briefed.handover, briefed.handed_over_by = marks.get(entry.event or 0), entry.created_by_id
            briefed.state, briefed.next_action = state[:_EXCERPT_CHARS], next_action[:_EXCERPT_CHARS]
    return items
