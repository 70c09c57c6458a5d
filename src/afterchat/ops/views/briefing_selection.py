"""Which records a briefing shows. No query here reads the archive's rows, so its cost follows what is open."""

from datetime import timedelta
from typing import Any

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from afterchat.domain import limits
from afterchat.domain.refs import GLOBAL
from afterchat.domain.vocabulary import CLOSED_STATUSES, NOTE_KINDS, RULE_KINDS, STARTED_STATUSES
from afterchat.ops.core import filters, lookup
from afterchat.ops.core.access import Rights
from afterchat.ops.records import readiness, tiers
from afterchat.schemas.reading import SectionName
from afterchat.store import engine
from afterchat.store.models import Delivery, Entry, Event, File, Link, Record, Run, Visit
from afterchat.store.models.records import LIVE_REPLACEMENT, RecordQuerySet
from afterchat.store.models.work import HANDED_OVER

_LATELY = timedelta(days=30)
_MOST_ANSWERS = 20
_NEWEST = ("-updated_at", "-pk")
# The records of a section that are shown, and how many it has in all.
Chosen = tuple[list[int], int]


def _ids(records: RecordQuerySet) -> list[int]:
    return list(records.order_by(*_NEWEST).values_list("pk", flat=True))


def _first(records: RecordQuerySet, most: int, *order: Any) -> Chosen:
    shown = list(records.order_by(*order or _NEWEST).values_list("pk", flat=True)[:most])
    return shown, records.count() if len(shown) == most else len(shown)


def _cut(ids: list[int], most: int) -> Chosen:
    return ids[:most], len(ids)


class View:
    def __init__(self, may: Rights, key: str | None) -> None:
        self.may = may
        self.actor = may.caller.actor
        self.live = filters.records(may, key, ["all"])
        # The same records, asked for without an OR, so that SQLite can count in an index and stop at the newest.
        self.keys = keys = [key] if key else lookup.project_keys(may)
        self.shared = Record.objects.live().filter(project__in={*keys, GLOBAL} if key else keys)
        self.tasks = Record.objects.live().filter(project__in=keys, type="task")

    def in_tiers(self) -> int:
        tiered = self.tasks.filter(status__in=(*STARTED_STATUSES, *CLOSED_STATUSES))
        return self.shared.filter(type="note").count() + tiered.count()

    def sections(self, visit: Visit | None) -> dict[SectionName, Chosen]:
        loose = _ids(self.live.among(tiers.is_loose()))
        pinned = _ids(self.live.among(tiers.is_pinned()))
        kept = {*loose, *pinned}
        since = tiers.cutoff()
        begun = self.tasks.filter(status__in=STARTED_STATUSES)
        # Sorted here, or SQLite would walk all records in the order of their times.
        newest = sorted(begun.exclude(tiers.is_resting()).values_list("updated_at", "pk"), reverse=True)
        started = [pk for time, pk in newest if time >= since or pk in kept]
        handover = self._last_handed_over(set(started))
        own = self._own() - set(handover)
        mine = _cut([pk for pk in started if pk in own], 5)
        asked = set(self._current("question").values_list("pk", flat=True))
        elsewhere = {*handover, *mine[0]}
        ends = _cut([pk for pk in loose if pk not in elsewhere and pk not in asked], limits.DESK_ENTRIES)
        touched = self._touched([pk for pk in started if pk not in kept and pk not in elsewhere])
        # The next step of work in progress goes before new work.
        under_started = Link.objects.filter(
            relation="parent", source=OuterRef("pk"), target__status__in=STARTED_STATUSES
        )
        todo = self.tasks.filter(status="todo")
        ready = todo.filter(readiness.ready_among(todo))
        answers = self._answers(visit)
        unmerged = Delivery.objects.filter(
            project__in=self.keys, state__in=("unmerged", "reverted"), is_of_subtasks=False
        )
        is_out = ~tiers.is_put_away() & Q(updated_at__gte=since) | tiers.is_pinned()
        is_out |= tiers.has_boxes() & ~tiers.is_resting()
        return {
            "pinned": (sorted(pinned)[:300], len(pinned)),
            "handover": (handover, len(handover)),
            "mine": mine,
            "questions": _cut([pk for pk in loose if pk in asked], 5),
            "answers": _cut(answers, _MOST_ANSWERS),
            "unmerged": _first(
                self.tasks.among(Q(pk__in=unmerged.values("pk"), status="done")), 8, "-closed_at", "-pk"
            ),
            "desk": ((ends[0] + touched[0])[: limits.DESK_ENTRIES], ends[1] + touched[1]),
            "ready": _first(ready, 10, Exists(under_started).desc(), "rank", "position", "pk"),
            "rules": _first(self._current(*RULE_KINDS).filter(is_out), 40, "-kind", *_NEWEST),
            # The text has these on the desk and among the changes. Programs read them.
            "in_progress": _cut(started, 12),
            "decisions": _first(self._current("decision").filter(is_out), 8),
            "latest": _first(self._others(), 8),
        }

    def _current(self, *kinds: str) -> RecordQuerySet:
        return self.shared.filter(kind__in=kinds).exclude(tiers.is_replaced())

    def _last_handed_over(self, in_view: set[int]) -> list[int]:
        doing = self.tasks.filter(status="doing")
        handovers = Entry.objects.filter(record__in=doing, kind="handover", withdrawn=None).exclude(salt="")
        return [pk for pk in handovers.order_by("-event").values_list("record", flat=True) if pk in in_view][:1]

    def _answers(self, visit: Visit | None) -> list[int]:
        """Choose the answers to the actor's questions: those that are news, and those of the tasks that it has left."""
        events = Event.objects.filter(number__gt=visit.event if visit else 0).exclude(actor=self.actor)
        logged = events.filter(kind="question_resolved").values("target")
        linked = events.filter(kind="linked", facts__relation="supersedes").values("ref")
        is_news = Q(source__ref__in=logged) | Q(source__ref__in=linked)
        left = Run.objects.filter(actor__name=self.actor, is_last=True, ending__in=HANDED_OVER, task__status="doing")
        on_tasks = Link.objects.filter(relation="related", target__in=left.values("task")).values("source")
        asked = self.shared.filter(kind="question", created_by__name=self.actor).values("pk")
        # Each with the notes that have corrected it.
        first = Link.objects.filter(LIVE_REPLACEMENT, target__in=asked)
        chains = engine.links_from(list(first.values_list("source", flat=True)), "supersedes", backwards=True)
        answers = Link.objects.filter(
            Q(pk__in=first) | Q(relation="supersedes", source__in=engine.ids(newer for _, newer in chains))
        )
        chosen = answers.filter(is_news | Q(target__in=on_tasks)).values("source")
        notes = Record.objects.live().filter(self.may.visible(), pk__in=chosen).exclude(tiers.is_replaced())
        return _ids(notes.exclude(kind="question").exclude(created_by__name=self.actor))

    def _own(self) -> set[int]:
        last_run = Run.objects.filter(task=OuterRef("pk"), is_last=True)
        is_own = Exists(last_run.filter(actor__name=self.actor)) | Q(~Exists(last_run), updated_by=self.actor)
        return set(self.tasks.filter(is_own, status="doing").values_list("pk", flat=True))

    def _touched(self, tasks: list[int]) -> Chosen:
        """Choose what is on the desk without loose ends."""
        notes = self._current(*(kind for kind in NOTE_KINDS if kind != "question"))
        notes = notes.filter(~tiers.is_put_away(), ~tiers.has_boxes(), updated_at__gte=tiers.cutoff())
        newest, total = _first(notes, limits.DESK_ENTRIES)
        both = Record.objects.filter(pk__in=newest + tasks[: limits.DESK_ENTRIES])
        return _ids(both)[: limits.DESK_ENTRIES], total + len(tasks)

    def _others(self) -> RecordQuerySet:
        is_output = Q(pk__in=File.objects.filter(source="command").values("record"))
        elsewhere = Q(status__in=STARTED_STATUSES) | Q(kind__in=(*RULE_KINDS, "decision", "question"))
        lately = self.shared.filter(updated_at__gte=timezone.now() - _LATELY)
        ours = ~Q(type="task") | Q(project__in=self.keys)
        return lately.filter(ours).exclude(elsewhere | tiers.is_replaced() | is_output)
