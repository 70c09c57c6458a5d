from datetime import timedelta

from django.db.models import Exists, Max, OuterRef, Subquery, TextField
from django.db.models.functions import Coalesce, Substr
from django.utils import timezone

from afterchat.ops import describe, filters, lookup
from afterchat.ops.access import Rights, rights
from afterchat.schemas.caller import Caller
from afterchat.schemas.reading import BriefedItem, Briefing, BriefingOut, Section, SectionName
from afterchat.store.models import Entry, Link, Project
from afterchat.store.models.records import RecordQuerySet, is_ready

RULE_KINDS = ("rule", "constraint")
STARTED = ("doing", "review")
_LATELY = timedelta(days=30)
_EXCERPT_CHARS = 1000


def briefing(caller: Caller, args: Briefing) -> BriefingOut:
    """What a new chat needs to go on: rules, work in progress, what is ready, recent decisions."""
    may = rights(caller)
    key = lookup.project_to_read(may, args.project)
    current = filters.records(may, key, ["open"])
    tasks, notes = current.filter(type="task"), current.filter(type="note")
    # What no other section shows by recency. A task made last night must not be lost behind a long queue.
    others = (
        filters.records(may, key, ["open", "done", "dropped"])
        .filter(updated_at__gte=timezone.now() - _LATELY)
        .exclude(status__in=STARTED)
        .exclude(file__source="command")
        .exclude(kind__in=(*RULE_KINDS, "decision", "question"))
    )
    # The next step of work in progress goes before new work.
    next_step = Exists(Link.objects.filter(relation="parent", source=OuterRef("pk"), target__status__in=STARTED))
    newest = ("-updated_at", "-pk")
    sections = [
        _section(may, "rules", notes.filter(kind__in=RULE_KINDS).order_by("-kind", *newest), 40),
        _section(may, "in_progress", tasks.filter(status__in=STARTED).order_by(*newest), 12),
        _section(
            may,
            "ready",
            tasks.filter(is_ready(), status="todo").order_by(next_step.desc(), "rank", "position", "pk"),
            10,
        ),
        _section(may, "decisions", notes.filter(kind="decision").order_by(*newest), 8),
        _section(may, "questions", notes.filter(kind="question").order_by(*newest), 5),
        _section(may, "latest", others.order_by(*newest), 8),
    ]
    visible = Project.objects.filter(may.visible("key")).order_by("key")
    projects = describe.projects(may, visible.filter(key=key) if key else visible)
    return BriefingOut(
        actor=caller.actor, project=projects[0] if key else None, projects=[] if key else projects, sections=sections
    )


def _section(may: Rights, name: SectionName, records: RecordQuerySet, most: int) -> Section:
    last_comment = (
        Entry.objects.filter(record=OuterRef("pk"), withdrawn=None)
        .exclude(kind="instructions")
        .order_by("-number")
        .values("text")[:1]
    )
    start = Substr(Coalesce(Subquery(last_comment), "body", output_field=TextField()), 1, _EXCERPT_CHARS)
    page = list(records.brief()[:most])
    excerpts = dict(records.filter(pk__in=[r.pk for r in page]).annotate(start=start).values_list("pk", "start"))
    started = [record.pk for record in page if record.status in STARTED]
    handovers = (
        Entry.objects.filter(record__in=started, kind="handover", withdrawn=None)
        .values_list("record")
        .annotate(Max("event"))
    )
    handover_of = dict(handovers) if started else {}
    marks = describe.marks(may, list(handover_of.values()))
    items = [
        BriefedItem(**item, excerpt=excerpts.get(record.pk, ""), handover=marks.get(handover_of.get(record.pk, 0)))
        for record, item in zip(page, describe.items(may, page), strict=True)
    ]
    return Section(name=name, items=items, total=records.count() if len(page) == most else len(page))
