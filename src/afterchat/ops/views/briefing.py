from collections.abc import Sequence
from functools import partial
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery, TextField, Value
from django.db.models.functions import Coalesce, Concat, Substr

from afterchat.domain.caller import Caller
from afterchat.errors import Refused, Unauthorized
from afterchat.ops.actors import agents
from afterchat.ops.core import lookup, usage
from afterchat.ops.core.access import Rights, rights, without_unaccepted
from afterchat.ops.records import describe, mentions, stories, tiers
from afterchat.ops.views import visits
from afterchat.ops.views.briefing_selection import View
from afterchat.schemas.reading import BriefedItem, Briefing, BriefingOut, PreviewBriefing, Section
from afterchat.schemas.runs import CHECKS, NEXT
from afterchat.store import engine
from afterchat.store.models import Entry, Head, Record
from afterchat.store.prepared import Prepared
from afterchat.warm import sides

_EXCERPT_CHARS = 1000


def _excerpts_of(ids: list[int]) -> QuerySet[Record, Any]:
    entries = Entry.objects.filter(record=OuterRef("pk"), withdrawn=None).exclude(kind="instructions")
    # With its author, who need not be the one that holds the task.
    said = Concat("created_by", Value(": "), "text", output_field=TextField())
    last_entry = entries.order_by("-number").values(said=said)[:1]
    text = Coalesce(Subquery(last_entry), "body", output_field=TextField())
    return Record.objects.filter(pk__in=ids).values_list("pk", Substr(text, 1, _EXCERPT_CHARS))


def _last_handovers_of(ids: list[int]) -> QuerySet[Entry]:
    handovers = Entry.objects.filter(record=OuterRef("pk"), kind="handover", withdrawn=None).exclude(salt="")
    last = Subquery(handovers.order_by("-number").values("pk")[:1])
    return Entry.objects.filter(pk__in=Record.objects.filter(pk__in=ids).values(last=last))


_head = Prepared(lambda: Head.objects.values_list("number"))
_excerpts = Prepared(_excerpts_of)
_bodies = Prepared(lambda ids: Record.objects.filter(pk__in=ids).values_list("pk", "body"))
_last_handovers = Prepared(_last_handovers_of)


def briefing(caller: Caller, args: Briefing) -> BriefingOut:
    """Summarise a project for a new chat: pinned notes, own work, questions, news, the desk and ready tasks."""
    may = rights(caller)
    key = lookup.project_to_read(may, args.project)
    may = without_unaccepted(may, key)
    # Read first, so that what is written meanwhile is news the next time too.
    [head] = _head.flat()
    visit = visits.last(caller.actor, key)
    stretch = visits.since(visit, head)
    news, has_more_news = visits.changes(may, key, stretch)
    view = View(may, key)
    chosen = view.sections(visit)
    # A first briefing has nothing to go by, and must not fill up with the archive. Later, a closed task is news.
    for pk in tiers.archived_among(list(news), view.loose, with_tasks=not visit):
        del news[pk]
    for pk in chosen["answers"][0]:
        news.pop(pk, None)
    chosen["changes"] = list(news)[:10], len(news)
    items = _items(may, [pk for shown, _ in chosen.values() for pk in shown], chosen["pinned"][0])
    sections = [
        Section(name=name, items=[items[pk] for pk in shown], total=total) for name, (shown, total) in chosen.items()
    ]
    deeds = visits.described([news[pk] for pk in chosen["changes"][0]])
    sections[-1].items = [_with_change(items[pk], deeds.get(news[pk])) for pk in chosen["changes"][0]]
    sections[-1].has_more = has_more_news

    found = [lookup.project(may, key)] if key else list(lookup.projects(may))
    projects = describe.projects(may, found, {project.key: view.counts_of(project.key) for project in found})
    if not args.peek:
        sides.once_answered(partial(visits.note, caller.actor, key, head))
        usage.called(caller, usage.BRIEFED)
        with engine.unless_busy(patience_s=0.02):
            usage.fold_if_long()
    in_view = len({*chosen["mine"][0], *chosen["handover"][0]})
    in_view += sum(chosen[name][1] for name in ("pinned", "desk", "questions"))
    return BriefingOut(
        actor=caller.actor,
        writes=None if may.writable is None else sorted(may.writable),
        needs_a_workspace=may.executes and not caller.checkout,
        project=projects[0] if key else None,
        projects=[] if key else projects,
        sections=sections,
        mentions=mentions.of(may, view.own_names, view.shared, stretch.after, stretch.through),
        ready_for_others=len(view.ready_for_others),
        last_here=visit.time if visit else None,
        archived=max(view.in_tiers() - in_view, 0),
    )


def preview_briefing(caller: Caller, args: PreviewBriefing) -> BriefingOut:
    """The briefing that one of the caller's agents would get now. It counts as no visit of that agent's."""
    may = rights(caller)
    may.require_person("see an agent's briefing", consent=False)
    agent = Caller(agents.managed(may, args.agent).name, caller.client, is_agent=True, server=caller.server)
    try:
        return briefing(agent, Briefing(project=args.project, peek=True))
    except Unauthorized as error:  # It is the agent that is revoked, and not the caller.
        raise Refused(str(error)) from None


def _with_change(item: BriefedItem, change: visits.Change | None) -> BriefedItem:
    change = change or visits.unknown(item.updated_at)
    return item.model_copy(update={"change": change.words, "changed_at": change.time})


def _items(may: Rights, wanted: Sequence[int], pinned: Sequence[int]) -> dict[int, BriefedItem]:
    ids = list(dict.fromkeys(wanted))
    records = describe.in_brief(ids)
    excerpts = dict(_excerpts(ids) + _bodies(pinned))
    # Once the work is finished, an earlier handover says nothing of how it stands.
    started = [record.pk for record in records if record.status == "doing"]
    last = {entry.record_id: entry for entry in _last_handovers(started)}
    marks = describe.marks(may, [entry.event for entry in last.values() if entry.event])
    items = {}
    described = describe.items(may, records)
    stories.add(may, [(record, item) for record, item in described if item.get("run") or record.closed_at])
    for record, item in described:
        items[record.pk] = briefed = BriefedItem(**item, excerpt=excerpts.get(record.pk, ""))
        if record.type == "task":
            briefed.excerpt = CHECKS.split(briefed.excerpt)[0]
        if entry := last.get(record.pk):
            state, _, next_action = entry.text.rpartition(NEXT)
            briefed.handover = marks.get(entry.event or 0)
            briefed.handed_over_by = entry.created_by_id
            briefed.state, briefed.next_action = state[:_EXCERPT_CHARS], next_action[:_EXCERPT_CHARS]
    return items
