"""The filters that lists, search and the briefing share."""

from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from typing import get_args

from django.db.models import Count, Exists, OuterRef, Q

from afterchat.domain.refs import GLOBAL
from afterchat.domain.vocabulary import CLOSED_STATUSES, OPEN_STATUSES, STATUSES, VERIFY_TAG, RecordType
from afterchat.ops.core.access import Rights
from afterchat.store.models import Record, Tag
from afterchat.store.models.records import RecordQuerySet, is_superseded, live_replacements


def records(may: Rights, project: str | None, statuses: Iterable[str], tags: Iterable[str] = ()) -> RecordQuerySet:
    return _records(may.visible(), project, statuses, tags)


def linked_to(record: Record, **which: str) -> Q:
    """Select the records at the other end of these links, in either direction."""
    targets = record.links_out.filter(**which).values("target")
    sources = record.links_in.filter(**which).values("source")
    return Q(pk__in=targets) | Q(pk__in=sources)


def searched(
    may: Rights,
    project: str | None,
    statuses: Iterable[str] = (),
    tags: Iterable[str] = (),
    types: Iterable[str] = (),
    since: datetime | None = None,
) -> RecordQuerySet:
    """Select what a search may find. Never iterate it: the object is cached, with the queries prepared from it."""
    return _searched(may.readable, project, tuple(statuses), tuple(tags), tuple(types), since)


@lru_cache(maxsize=64)
def _searched(
    readable: frozenset[str] | None,
    project: str | None,
    statuses: tuple[str, ...],
    tags: tuple[str, ...],
    types: tuple[str, ...],
    since: datetime | None,
) -> RecordQuerySet:
    # A narrow search lists all that pass. An OR would keep SQLite from the indexes, and have it read every record.
    scope = Q() if readable is None else Q(project__in=readable)
    if project == GLOBAL:
        scope = Q(project=GLOBAL)
    elif project:
        scope = Q(project__in=(project, GLOBAL)) & ~Q(project=GLOBAL, type="task")
    wanted = set(statuses)
    if set(types) == {"task"}:
        wanted = _as_for_tasks(wanted)
    if wanted and wanted <= {*STATUSES}:
        scope &= Q(type="task")
    if wanted == {"superseded"}:
        scope &= Q(pk__in=live_replacements().values("target"))
    found = _records(scope & _of_types(set(types)), None, wanted, tags)
    return found.filter(updated_at__gte=since) if since else found


@lru_cache(maxsize=64)
def without_verify_logs(within: RecordQuerySet) -> RecordQuerySet:
    """Leave out the output of verify commands. Each is named after its task, and so is found by the task's words."""
    is_tagged = Exists(Tag.objects.filter(name=VERIFY_TAG, record=OuterRef("pk")))
    return within.exclude(is_tagged, type="file")


def _as_for_tasks(statuses: set[str]) -> set[str]:
    """Spell out which statuses `open` and `closed` mean for a task."""
    meanings = {"open": OPEN_STATUSES, "closed": CLOSED_STATUSES}
    return {meant for status in statuses for meant in meanings.get(status, [status])}


def _of_types(types: set[str]) -> Q:
    """Select by a record's type or a note's kind. `note` is the type."""
    whole = types & {*get_args(RecordType)}
    wanted = Q(type__in=sorted(whole)) if whole else Q()
    if kinds := types - whole:
        wanted |= Q(kind__in=sorted(kinds))
    return wanted


def _records(visible: Q, project: str | None, statuses: Iterable[str], tags: Iterable[str]) -> RecordQuerySet:
    scope = Q(project=project) | Q(project=GLOBAL, type__in=("note", "file")) if project else visible
    found = Record.objects.filter(scope, _in_any(set(statuses) or {"all"}))
    wanted = set(tags)
    if len(wanted) == 1:
        found = found.filter(pk__in=Tag.objects.filter(name__in=wanted).values("record"))
    elif wanted:
        # One subquery, since PostgreSQL takes minutes to plan a join for each of a hundred tags.
        having = Tag.objects.filter(name__in=wanted).values("record").annotate(held=Count("pk"))
        found = found.filter(pk__in=having.filter(held=len(wanted)).values("record"))
    return found


def _in_any(statuses: set[str]) -> Q:
    deleted = Q(deleted_at__isnull=False, purged_at=None)
    if statuses == {"deleted"}:
        return deleted
    live = Q(deleted_at=None)
    if "all" not in statuses:
        plain = statuses & {*STATUSES}
        wanted = Q(status__in=sorted(plain)) if plain else Q()
        for status in sorted(statuses - plain - {"deleted"}):
            wanted |= _in(status)
        live &= wanted
    return live | deleted if "deleted" in statuses else live


def _in(status: str) -> Q:
    if status == "open":
        return Q(status__in=OPEN_STATUSES) | Q(type="file") | (Q(type="note") & ~is_superseded())
    if status == "closed":
        return Q(status__in=CLOSED_STATUSES) | is_superseded()
    return is_superseded()
