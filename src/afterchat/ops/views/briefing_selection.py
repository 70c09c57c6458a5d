"""Which records a briefing shows. Each query stops at the first few, and the totals come from one census."""

from collections.abc import Callable, Collection
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from afterchat.domain import limits
from afterchat.domain.refs import GLOBAL
from afterchat.domain.vocabulary import (
    CLOSED_STATUSES,
    NOTE_KINDS,
    OPEN_STATUSES,
    RULE_KINDS,
    STARTED_STATUSES,
    STATUSES,
)
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights
from afterchat.ops.records import assignees, readiness, tiers
from afterchat.ops.views import briefing_answers, census
from afterchat.ops.views.census import AGED, LATELY, NOT_QUESTIONS, Group
from afterchat.schemas.reading import SectionName
from afterchat.store.models import Delivery, Entry, File, Link, Record, Run, Visit
from afterchat.store.models.records import RecordQuerySet, is_among, is_superseded
from afterchat.store.prepared import Prepared, PreparedCount, Value

_LATELY = timedelta(days=30)
_MOST_ANSWERS = 20
_MOST_QUESTIONS = 5
_MOST_READY = 10
_MOST_LATEST = 8
_MOST_ASSIGNED = 8
_NEWEST = ("-updated_at", "-pk")
_PUT_AWAY = ("pinned", "archive")
_WITHOUT_A_SECTION = tuple(kind for kind in NOT_QUESTIONS if kind not in (*RULE_KINDS, "decision"))
_NOT_STARTED = tuple(status for status in STATUSES if status not in STARTED_STATUSES)
# The records of a section that are shown, and how many it has in all.
Chosen = tuple[list[int], int]
Keys = Collection[str]


def _live(keys: Keys, **which: Any) -> RecordQuerySet:
    return Record.objects.live().filter(project__in=keys, **which)


def _tasks(keys: Keys, *statuses: str) -> RecordQuerySet:
    return _live(keys, type="task", status__in=statuses)


def _newest(records: RecordQuerySet, most: int, *before: str) -> QuerySet[Record, Any]:
    return records.order_by(*before, *_NEWEST).values_list("pk")[:most]


def _current(keys: Keys, *kinds: str) -> RecordQuerySet:
    return _live(keys, kind__in=kinds).filter(~is_superseded())


# Each kind of note in a section is said twice: as a query for its first few, and of a group for its total.


def _out_of_the_archive(keys: Keys, since: datetime, *kinds: str) -> RecordQuerySet:
    is_fresh = Q(updated_at__gte=since, is_archived=None)
    is_out = is_fresh | tiers.is_pinned() | (tiers.has_boxes() & ~tiers.is_resting())
    return _live(keys, kind__in=kinds).filter(is_out).filter(~is_superseded())


def _is_out_of_the_archive(group: Group) -> bool:
    is_fresh = group.age != AGED and group.tier not in _PUT_AWAY
    return is_fresh or group.tier == "pinned" or (group.has_boxes and not group.is_resting)


def _touched_notes(keys: Keys, since: datetime) -> RecordQuerySet:
    notes = _live(keys, kind__in=NOT_QUESTIONS, updated_at__gte=since).filter(tiers.is_left_to_age())
    return notes.filter(~tiers.has_boxes(), ~is_superseded())


def _is_touched(group: Group) -> bool:
    return group.age != AGED and group.tier not in _PUT_AWAY and not group.has_boxes


def _is_late(group: Group) -> bool:
    return group.age == LATELY


def _loose_questions(keys: Keys) -> RecordQuerySet:
    return _current(keys, "question").filter(~tiers.is_pinned(), Q(is_archived=None) | ~tiers.is_resting())


def _unmerged_tasks(keys: Keys) -> RecordQuerySet:
    unmerged = Delivery.objects.filter(project__in=keys, state__in=("unmerged", "reverted"), is_of_subtasks=False)
    return _tasks(keys, "done").among(Q(pk__in=unmerged.values("pk")))


def _late_files(keys: Keys, since: datetime) -> RecordQuerySet:
    is_output = Exists(File.objects.filter(record=OuterRef("pk"), source="command"))
    return _live(keys, type="file", status="", updated_at__gte=since).exclude(is_output)


def _own_tasks(keys: Keys, actor: str) -> QuerySet[Record, Any]:
    last_run = Run.objects.filter(task=OuterRef("pk"), is_last=True)
    is_own = Exists(last_run.filter(actor__name=actor)) | Q(~Exists(last_run), updated_by__name=actor)
    return _tasks(keys, "doing").filter(is_own).values_list("pk")


def _handovers(keys: Keys) -> QuerySet[Entry, Any]:
    handovers = Entry.objects.filter(record__in=_tasks(keys, "doing"), kind="handover", withdrawn=None)
    return handovers.exclude(salt="").order_by("-event").values_list("record")


def _next_steps(ids: Collection[int]) -> QuerySet[Record, Any]:
    under_started = Link.objects.filter(relation="parent", source=OuterRef("pk"), target__status__in=STARTED_STATUSES)
    found = Record.objects.filter(Exists(under_started), pk__in=ids).order_by("rank", "position", "pk")
    return found.values_list("pk")[:_MOST_READY]


_questions = Prepared(lambda keys: _newest(_loose_questions(keys), _MOST_QUESTIONS))
_question_count = PreparedCount(_loose_questions)
_unmerged = Prepared(lambda keys: _unmerged_tasks(keys).order_by("-closed_at", "-pk").values_list("pk"))
_rules = Prepared(lambda keys, since: _newest(_out_of_the_archive(keys, since, *RULE_KINDS), 40, "-kind"))
_decisions = Prepared(lambda keys, since: _newest(_out_of_the_archive(keys, since, "decision"), 8))
_touched = Prepared(lambda keys, since: _newest(_touched_notes(keys, since), limits.DESK_ENTRIES))
_latest_tasks = Prepared(
    lambda keys, since: _newest(_tasks(keys, *_NOT_STARTED).filter(updated_at__gte=since), _MOST_LATEST)
)
_latest_notes = Prepared(
    lambda keys, since: _newest(_current(keys, *_WITHOUT_A_SECTION).filter(updated_at__gte=since), _MOST_LATEST)
)
_latest_files = Prepared(lambda keys, since: _newest(_late_files(keys, since), _MOST_LATEST))
_late_file_count = PreparedCount(_late_files)
_pinned = Prepared(lambda keys: _live(keys).among(tiers.is_pinned()).order_by("pk").values_list("pk"))
_loose = Prepared(
    lambda ids: (
        Record.objects.live()
        .filter(pk__in=ids)
        .filter(~Q(kind="question") | is_superseded())
        .order_by(*_NEWEST)
        .values_list("pk", "project", "type")
    )
)
_started = Prepared(
    lambda keys: _tasks(keys, *STARTED_STATUSES).exclude(tiers.is_resting()).values_list("updated_at", "pk")
)
_own = Prepared(_own_tasks)
_handed_over = Prepared(_handovers)
_under_started = Prepared(_next_steps)
_queue = Prepared(
    lambda keys, left_out: (
        _tasks(keys, "todo")
        .exclude(is_among(left_out))
        .order_by("rank", "position", "pk")
        .values_list("pk")[:_MOST_READY]
    )
)
_newest_first = Prepared(lambda ids: Record.objects.filter(pk__in=ids).order_by(*_NEWEST).values_list("pk"))


def _cut(ids: list[int], most: int) -> Chosen:
    return ids[:most], len(ids)


def _with_total(shown: list[int], total: int) -> Chosen:
    # Something may have been written between the count and the query.
    return shown, max(total, len(shown))


def _merged(parts: list[Chosen], most: int) -> Chosen:
    shown = _newest_first.flat([pk for ids, _ in parts for pk in ids])
    return shown[:most], sum(total for _, total in parts)


class View:
    def __init__(self, may: Rights, key: str | None) -> None:
        self.may = may
        self.actor = may.caller.actor
        # The projects whose tasks are shown, and those whose notes and files are.
        self.keys = [key] if key else lookup.project_keys(may)
        self.shared = sorted({key, GLOBAL}) if key else self.keys
        self.cutoff = tiers.cutoff()
        self.lately = timezone.now() - _LATELY
        self.census = census.take(self.shared, self.lately, self.cutoff)
        self.open_links = readiness.open_links()
        self.loose = tiers.with_loose_ends(self.open_links)
        self.own_names = assignees.own_names(may)
        self.assigned = assignees.open_assigned(self.keys)
        self.held = readiness.held_back(self.keys, ("todo",), self.open_links)
        ready = [one for one in self.assigned if one.status == "todo" and one.pk not in self.held]
        self.ready_for_it = [one.pk for one in ready if one.assignee in self.own_names]
        self.ready_for_others = [one.pk for one in ready if one.assignee not in self.own_names]

    def _count(self, keys: Keys, states: Collection[str], has: Callable[[Group], bool] = lambda group: True) -> int:
        found = self.census.items()
        return sum(count for group, count in found if group.state in states and group.project in keys and has(group))

    def counts_of(self, key: str) -> dict[str, int]:
        states = {"open_tasks": OPEN_STATUSES, "notes": NOTE_KINDS, "files": ("file",)}
        return {name: self._count([key], wanted) for name, wanted in states.items()}

    def in_tiers(self) -> int:
        return self._count(self.shared, NOTE_KINDS) + self._count(self.keys, (*STARTED_STATUSES, *CLOSED_STATUSES))

    def _notes(
        self, first: Prepared[Any], kinds: Collection[str], has: Callable[[Group], bool], *more: Value
    ) -> Chosen:
        total = self._count(self.shared, kinds, lambda group: not group.is_replaced and has(group))
        return _with_total(first.flat(self.shared, *more) if total else [], total)

    def sections(self, visit: Visit | None) -> dict[SectionName, Chosen]:
        loose = self._with_loose_ends()
        pinned = _pinned.flat(self.shared)
        kept = {*loose, *pinned}
        since = self.cutoff
        # Sorted here, or SQLite would walk all records in the order of their times.
        newest = sorted(_started(self.keys), reverse=True)
        started = [pk for time, pk in newest if time >= since or pk in kept]
        handover = self._last_handed_over(set(started))
        own = set(_own.flat(self.keys, self.actor)) - set(handover)
        mine = _cut([pk for pk in started if pk in own], 5)
        elsewhere = {*handover, *mine[0]}
        ends = _cut([pk for pk in loose if pk not in elsewhere], limits.DESK_ENTRIES)
        tasks = _cut([pk for pk in started if pk not in kept and pk not in elsewhere], limits.DESK_ENTRIES)
        notes = self._notes(_touched, NOT_QUESTIONS, _is_touched, since)
        touched = _merged([notes, tasks], limits.DESK_ENTRIES)
        ready = self._ready()
        persons = set() if self.may.is_person else {self.may.person}
        return {
            "pinned": _cut(pinned, 300),
            "handover": (handover, len(handover)),
            "mine": mine,
            "questions": self._open_questions(),
            "answers": _cut(briefing_answers.chosen(self.may, self.shared, visit), _MOST_ANSWERS),
            "unmerged": _cut(_unmerged.flat(self.keys), 8),
            "desk": ((ends[0] + touched[0])[: limits.DESK_ENTRIES], ends[1] + touched[1]),
            "ready": ready,
            "assigned": self._assigned_to(self.own_names, but={*elsewhere, *ready[0]}),
            "assigned_to_person": self._assigned_to(persons, but=elsewhere),
            "rules": self._notes(_rules, RULE_KINDS, _is_out_of_the_archive, since),
            # The text has these on the desk and among the changes. Programs read them.
            "in_progress": _cut(started, 12),
            "decisions": self._notes(_decisions, ("decision",), _is_out_of_the_archive, since),
            "latest": self._others(),
        }

    def _open_questions(self) -> Chosen:
        shown = _questions.flat(self.shared)
        return _with_total(shown, _question_count(self.shared) if len(shown) == _MOST_QUESTIONS else 0)

    def _keys_of(self, record_type: str) -> list[str]:
        return self.keys if record_type == "task" else self.shared

    def _with_loose_ends(self) -> list[int]:
        """Give the newest first. Open questions are left out, since they have a section of their own."""
        rows = _loose(self.loose)
        return [pk for pk, project, record_type in rows if project in self._keys_of(record_type)]

    def _last_handed_over(self, in_view: set[int]) -> list[int]:
        return [pk for pk in _handed_over.flat(self.keys) if pk in in_view][:1]

    def _ready(self) -> Chosen:
        """Give the caller's own first, and none that is somebody else's, as `start_work` takes them."""
        left_out = {*self.held, *self.ready_for_others}
        own = self.ready_for_it[:_MOST_READY]
        ours = [link for link in self.open_links if link.status == "todo" and link.project in self.keys]
        # The next step of work in progress goes before new work.
        next_steps = {link.source for link in ours if link.target_status in STARTED_STATUSES}
        first = own + _under_started.flat(next_steps.difference(left_out, own))
        # No record has the id 0, and a query with no ids at all is not run.
        rest = _queue.flat(self.keys, [0, *left_out, *first])
        return _with_total((first + rest)[:_MOST_READY], self._count(self.keys, ("todo",)) - len(left_out))

    def _assigned_to(self, names: Collection[str], *, but: Collection[int]) -> Chosen:
        """Leave out what is in review, which waits for somebody else."""
        theirs = [one for one in self.assigned if one.assignee in names and one.status != "review"]
        theirs.sort(key=lambda one: one.status == "backlog")
        return _cut([one.pk for one in theirs if one.pk not in but], _MOST_ASSIGNED)

    def _others(self) -> Chosen:
        # With a key that no project has: see `in_projects`.
        tasks = _latest_tasks.flat([*self.keys, ""], self.lately)
        parts = [_with_total(tasks, self._count(self.keys, _NOT_STARTED, _is_late))]
        parts.append(self._notes(_latest_notes, _WITHOUT_A_SECTION, _is_late, self.lately))
        if self._count(self.shared, ("file",), _is_late):
            files = _latest_files.flat(self.shared, self.lately)
            parts.append(_with_total(files, _late_file_count(self.shared, self.lately)))
        return _merged(parts, _MOST_LATEST)
