"""Measuring before anyone tidies."""

from collections import Counter, defaultdict
from datetime import timedelta

from django.db.models import Count, F, Q
from django.db.models.fields.json import KT
from django.utils import timezone

from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.domain.refs import GLOBAL
from afterchat.domain.tiers import TIERS
from afterchat.domain.vocabulary import CLOSED_STATUSES
from afterchat.ops.core import event_queries, filters, lookup, usage
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records import placements, tiers
from afterchat.schemas.audit import Audit, Audited, ProjectAudit, Stray, WrongCalls
from afterchat.search import near_duplicates
from afterchat.store import upgrade
from afterchat.store.models import Actor, Chunk, Tally, Visit
from afterchat.store.models.records import RecordQuerySet

_OLD = timedelta(days=61)
_MOST_COMPARED = 20_000
_MOST_LISTED = 50


def audit(caller: Caller, args: Audit) -> Audited:
    """Measure the memory: its tiers, what is old, unread, doubled or misfiled, and who is not using it well."""
    may = rights(caller)
    key = lookup.project_to_read(may, args.project or "ALL")
    usage.fold()
    live = filters.records(may, None, ["all"]).exclude(type="file").filter(Q(project=key) if key else Q())
    loose = live.filter(tiers.is_loose(), status__in=CLOSED_STATUSES)
    current = filters.records(may, None, ["open"]).filter(pk__in=live)
    groups, compared = ([], 0) if args.counts_only else _near_duplicates(current)
    # Tallies name no project, so each caller sees only those of its own agents.
    own = Q() if may.is_owner else Q(person=caller.actor) | Q(name=caller.actor)
    agents = Actor.objects.filter(own).exclude(person=None)
    briefed = Q(name__in=Visit.objects.values("actor"))
    briefed |= Q(name__in=Tally.objects.filter(tool=usage.BRIEFED).values("actor"))
    return Audited(
        projects=_projects(may, key, live, loose),
        counted_since=upgrade.applied_at("0007_memory"),
        loose=list(loose.order_by("-updated_at").values_list("ref", flat=True)[:_MOST_LISTED]),
        near_duplicates=groups[:_MOST_LISTED],
        near_duplicate_groups=len(groups),
        compared=compared,
        never_briefed=list(agents.filter(~briefed, is_active=True).order_by("name").values_list("name", flat=True)),
        strays=[] if args.counts_only else _strays(may, key),
        wrong_calls=_wrong_calls(set(agents.values_list("name", flat=True))),
        start_budget=limits.START_TOKENS,
    )


def _projects(may: Rights, key: str | None, live: RecordQuerySet, loose: RecordQuerySet) -> list[ProjectAudit]:
    kinds = {str(tier): live.filter(tiers.is_in(tier)) for tier in TIERS} | {
        "queued": live.filter(status__in=("backlog", "todo")),
        "old": live.filter(updated_at__lt=timezone.now() - _OLD),
        # A pinned note is read in every chat, without being opened.
        "never_opened": live.filter(opened=None).exclude(tiers.is_pinned()),
        "closed_with_loose_ends": loose,
    }
    counts = {name: dict(records.values_list("project").annotate(Count("pk"))) for name, records in kinds.items()}
    sizes: Counter[str] = Counter()
    for note in kinds["pinned"]:
        sizes[note.project_id] += placements.size(note)
    found = []
    for project in [key] if key else lookup.project_keys(may):
        its_counts = {name: by_project.get(project, 0) for name, by_project in counts.items()}
        found.append(ProjectAudit(project=project, pinned_bytes=sizes[project], **its_counts))
    return found


def _near_duplicates(records: RecordQuerySet) -> tuple[list[list[str]], int]:
    """Group the records by the words of each one's first passage, which has its title too."""
    refs = dict(records.order_by("-pk").values_list("pk", "ref")[:_MOST_COMPARED])
    first: dict[str, str] = {}
    chunks = Chunk.objects.filter(record__gte=min(refs, default=0), record__in=records, entry=None, place=None)
    for record, terms in chunks.order_by("pk").values_list("record", "terms").iterator():
        if record in refs:
            first.setdefault(refs[record], terms)
    return near_duplicates.groups(first), len(refs)


def _strays(may: Rights, key: str | None) -> list[Stray]:
    events = event_queries.visible(may).exclude(git=None).exclude(project__in=("", GLOBAL))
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
