"""Measuring before anyone tidies."""

import heapq
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from itertools import chain

from django.db.models import Count, F, Max, Q, QuerySet
from django.db.models.fields.json import KT
from django.utils import timezone

from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.domain.refs import GLOBAL
from afterchat.domain.tiers import TIERS
from afterchat.domain.vocabulary import CLOSED_STATUSES
from afterchat.ops.core import event_queries, filters, lookup, usage
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records import describe, keeping, placements, tiers
from afterchat.ops.views import audit_recall, tidy
from afterchat.schemas.audit import Audit, Audited, ProjectAudit, Stray, WrongCalls
from afterchat.schemas.records import Item
from afterchat.schemas.tidy import TidyFinding
from afterchat.search import near_duplicates
from afterchat.store import engine, upgrade
from afterchat.store.index import candidates
from afterchat.store.models import Actor, Chunk, Event, Tally, Visit
from afterchat.store.models.records import RecordQuerySet

_OLD = timedelta(days=61)
_MOST_COMPARED = 20_000
_RECENT_RECORDS, _RECENT_EVENTS = 1000, 10_000
_MOST_LISTED = 50


def audit(caller: Caller, args: Audit) -> Audited:
    """Measure the memory: its tiers, what is old, unread, doubled or misfiled, and who is not using it well."""
    may = rights(caller)
    key = lookup.project_to_read(may, args.project or "ALL")
    usage.fold()
    scope = Q(type__in=("task", "note")) & (Q(project=key) if key else Q())
    live = filters.records(may, None, ["all"]).filter(scope)
    loose = live.filter(tiers.is_loose(), status__in=CLOSED_STATUSES)
    # Tallies name no project, so each caller sees only those of its own agents.
    own = Q() if may.is_owner else Q(person=caller.actor) | Q(name=caller.actor)
    agents = Actor.objects.filter(own).exclude(person=None)
    briefed = Q(name__in=Visit.objects.values("actor"))
    briefed |= Q(name__in=Tally.objects.filter(tool=usage.BRIEFED).values("actor"))
    result = Audited(
        projects=[],
        counted_since=upgrade.applied_at("0007_memory"),
        loose=[],
        near_duplicates=[],
        near_duplicate_groups=0,
        compared=0,
        never_briefed=list(agents.filter(~briefed, is_active=True).order_by("name").values_list("name", flat=True)),
        strays=[],
        wrong_calls=_wrong_calls(set(agents.values_list("name", flat=True))),
        start_budget=limits.START_TOKENS,
    )
    if args.behind:
        _add_records(result, may, _counted(live, loose)[args.behind], args.cursor)
        return result
    if not args.findings_only:
        result.projects = _projects(may, key, live, loose)
        result.offered = audit_recall.counts(live)
        result.loose = list(loose.order_by("-updated_at").values_list("ref", flat=True)[:_MOST_LISTED])
    if not args.counts_only:
        current = filters.records(may, None, ["open"]).filter(scope)
        result.tidy = tidy.findings(may, key, _MOST_LISTED, recent_only=args.recent_only)
        most = _RECENT_RECORDS if args.recent_only else _MOST_COMPARED
        _add_near_duplicates(result, current, most, result.tidy.findings)
        events = event_queries.visible(may)
        if args.recent_only:
            events, result.strays_since = _recent(events)
        result.strays = _strays(may, key, events)
    return result


def _counted(live: RecordQuerySet, loose: RecordQuerySet) -> dict[str, RecordQuerySet]:
    """Select the records behind each of a project's counts."""
    return {str(tier): live.filter(tiers.is_in(tier)) for tier in TIERS} | {
        "queued": live.filter(status__in=("backlog", "todo")),
        "old": live.filter(updated_at__lt=timezone.now() - _OLD),
        # A pinned note is read in every chat, without being opened.
        "never_opened": live.filter(opened=None).exclude(tiers.is_pinned()),
        "closed_with_loose_ends": loose,
    }


def _add_records(result: Audited, may: Rights, records: RecordQuerySet, cursor: int | None) -> None:
    if cursor:
        records = records.filter(pk__lt=cursor)
    ids = list(records.order_by("-pk").values_list("pk", flat=True)[: _MOST_LISTED + 1])
    page = ids[:_MOST_LISTED]
    result.records = [Item(**item) for _, item in describe.items(may, describe.in_brief(page))]
    result.next_cursor = page[-1] if len(ids) > len(page) else None


def _projects(may: Rights, key: str | None, live: RecordQuerySet, loose: RecordQuerySet) -> list[ProjectAudit]:
    kinds = _counted(live, loose)
    counts = {name: dict(records.values_list("project").annotate(Count("pk"))) for name, records in kinds.items()}
    sizes: Counter[str] = Counter()
    for note in kinds["pinned"]:
        sizes[note.project_id] += placements.size(note)
    found = []
    for project in [key] if key else lookup.project_keys(may):
        its_counts = {name: by_project.get(project, 0) for name, by_project in counts.items()}
        found.append(ProjectAudit(project=project, pinned_bytes=sizes[project], **its_counts))
    return found


def _add_near_duplicates(result: Audited, records: RecordQuerySet, most: int, listed: list[TidyFinding]) -> None:
    """Group the latest records by the words of each one's first passage, which has its title too."""
    ids = list(candidates.listed(records).values_list("pk", flat=True))
    latest = heapq.nlargest(most, ids)
    first: dict[str, str] = {}
    id_of: dict[str, int] = {}
    chunks = Chunk.objects.filter(record__in=engine.ids(latest), entry=None, place=None)
    for pk, ref, terms in chunks.order_by("record", "pk").values_list("record", "record__ref", "terms").iterator():
        first.setdefault(ref, terms)
        id_of[ref] = pk
    groups = _not_kept(_not_listed(near_duplicates.groups(first), listed), id_of)
    result.near_duplicates = groups[:_MOST_LISTED]
    result.near_duplicate_groups = len(groups)
    result.compared = len(latest)
    result.not_compared = len(ids) - len(latest)


def _not_listed(groups: list[list[str]], findings: list[TidyFinding]) -> list[list[str]]:
    """Let one note of a group stand for all that share a finding with it, and leave out a group that has no more."""
    finding_of = {note.ref: finding.notes[0].ref for finding in findings for note in finding.notes}
    found = []
    for group in groups:
        apart: dict[str, str] = {}
        for ref in group:
            apart.setdefault(finding_of.get(ref, ref), ref)
        if len(apart) > 1:
            found.append(list(apart.values()))
    return found


def _not_kept(groups: list[list[str]], id_of: dict[str, int]) -> list[list[str]]:
    """Leave out the groups whose first note has been kept beside each of the others."""
    pairs = [{frozenset((id_of[first], id_of[other])) for other in others} for first, *others in groups]
    kept = keeping.kept_among(chain.from_iterable(pairs))
    return [group for group, its_pairs in zip(groups, pairs, strict=True) if not its_pairs <= kept]


def _recent(events: QuerySet[Event]) -> tuple[QuerySet[Event], datetime | None]:
    """Keep to the end of the ledger. Gives the time at which that begins, if it leaves out any of the events."""
    last_left_out = Event.objects.aggregate(last=Max("number", default=0))["last"] - _RECENT_EVENTS
    times = events.filter(number__lte=last_left_out).order_by("-number").values_list("time", flat=True)
    return events.filter(number__gt=last_left_out), times.first()


def _strays(may: Rights, key: str | None, events: QuerySet[Event]) -> list[Stray]:
    events = events.exclude(git=None).exclude(project__in=("", GLOBAL))
    events = events.alias(checkout=KT("git__project")).exclude(checkout=F("project"))
    found: dict[tuple[str, str, str], Stray] = {}
    rows = events.filter(ref__contains="-").order_by("number").values_list("actor", "git__project", "project", "ref")
    for actor, checkout, project, ref in rows.iterator():
        if checkout and checkout != project and may.reads(checkout) and key in (None, project, checkout):
            stray = Stray(actor=actor, checkout=checkout, project=project, events=0, latest=ref)
            stray = found.setdefault((actor, checkout, project), stray)
            stray.events += 1
            stray.latest = ref
    return sorted(found.values(), key=lambda one: -one.events)


def _wrong_calls(agents: set[str]) -> list[WrongCalls]:
    counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for tally in Tally.objects.exclude(tool=usage.BRIEFED):
        if tally.actor in agents:
            counts[tally.client, tally.tool][tally.mistake] += tally.count
    found = []
    for (client, tool), kinds in counts.items():
        calls = kinds.total()
        if wrong := calls - kinds.pop("", 0):
            mistakes = dict(kinds.most_common(3))
            found.append(WrongCalls(client=client, tool=tool, calls=calls, wrong=wrong, mistakes=mistakes))
    return sorted(found, key=lambda one: -one.wrong)[:_MOST_LISTED]
