"""Whether a task can be started or resumed now, and what it waits for if not."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from afterchat.domain.times import when
from afterchat.domain.vocabulary import OPEN_STATUSES, some_of
from afterchat.ops.core.access import Rights
from afterchat.store import engine
from afterchat.store.models import Link, Record, Run
from afterchat.store.models.records import LIVE_REPLACEMENT, OPEN_BLOCKER, is_among
from afterchat.store.models.work import HANDED_OVER
from afterchat.store.prepared import Prepared, PreparedCount

_MOST_NAMED = 5
_FEW_LINKS = 300
STARTABLE = ("todo", "doing")
_HOLDING = Link.objects.filter(relation__in=("blocked_by", "parent"))
_OPEN_SUBTASKS = Link.objects.filter(relation="parent", source__status__in=OPEN_STATUSES, source__deleted_at=None)
_open_subtasks = Prepared(
    lambda ids: (
        _OPEN_SUBTASKS.filter(target__in=ids)
        .order_by("pk")
        .values_list("target", "source", "source__ref", "source__status")
    )
)
_open_among = Prepared(lambda ids: Record.objects.live().filter(pk__in=ids, status__in=OPEN_STATUSES).values_list("pk"))
_ancestors = Prepared(
    lambda ids: Record.objects.live().filter(pk__in=ids).only("ref", "project", "status", "waits_until")
)
_open_blockers = Prepared(
    lambda ids: (
        Link.objects.filter(OPEN_BLOCKER, source__in=ids, source__status__in=OPEN_STATUSES)
        .order_by("pk")
        .values_list("source", "target", "target__ref")
    )
)
_left_blocked = Prepared(
    lambda ids: Run.objects.filter(task__in=ids, is_last=True, ending="blocked").values_list("task")
)
_left = Prepared(lambda ids, now: Run.objects.filter(_is_left(now), task__in=ids, is_last=True).values_list("task"))


class Subtask(NamedTuple):
    pk: int
    ref: str
    status: str


def open_subtasks(parents: Collection[int]) -> defaultdict[int, list[Subtask]]:
    """Find the subtasks that each parent waits for. One that waits for its parent comes after it, and is left out."""
    rows = _open_subtasks(parents)
    waiters = defaultdict(list)
    for waiter, blocker in _waiting_from([row[1] for row in rows]):
        waiters[blocker].append(waiter)
    later = {parent: _reached(waiters, parent) for parent in {row[0] for row in rows} & waiters.keys()}
    found = defaultdict(list)
    for parent, pk, ref, status in rows:
        if pk not in later.get(parent, ()):
            found[parent].append(Subtask(pk, ref, status))
    return found


def _waiting_from(tasks: Collection[int]) -> list[tuple[int, int]]:
    """Follow these tasks' blockers, and theirs. A chain ends at a closed one, since nothing waits on that."""
    pairs = engine.links_from(tasks, "blocked_by")
    if not pairs:
        return []
    still_open = set(_open_among.flat({blocker for _, blocker in pairs}))
    return [(waiter, blocker) for waiter, blocker in pairs if blocker in still_open]


def _reached(onward: Mapping[int, list[int]], start: int) -> set[int]:
    found: set[int] = set()
    waiting = [start]
    while waiting:
        new = set(onward.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found


def to_open_questions(end: str) -> QuerySet[Link]:
    """Select the links that have an open question at this end."""
    replaced = Link.objects.filter(LIVE_REPLACEMENT, target=OuterRef(end))
    is_question = Q(**{f"{end}__kind": "question", f"{end}__deleted_at": None})
    return Link.objects.filter(~Exists(replaced), is_question, relation="related")


def _questions_on(tasks: Collection[int], ours: str, theirs: str) -> QuerySet[Link, Any]:
    return to_open_questions(theirs).filter(**{f"{ours}__in": tasks}).values_list(ours, f"{theirs}__ref")


class OpenLink(NamedTuple):
    """From an open task to its parent, or to a blocker that is open too."""

    source: int
    project: str
    status: str
    relation: str
    target: int
    target_project: str
    target_status: str
    is_target_live: bool


def _open_tasks() -> QuerySet[Record]:
    return Record.objects.live().of_any_project().filter(type="task", status__in=OPEN_STATUSES)


def _open_links_of(links: QuerySet[Link]) -> QuerySet[Link, Any]:
    ends = ("source", "source__project", "source__status", "relation", "target", "target__project", "target__status")
    links = links.filter(OPEN_BLOCKER | Q(relation="parent"), source__status__in=OPEN_STATUSES, source__deleted_at=None)
    return links.annotate(is_target_live=Q(target__deleted_at=None)).values_list(*ends, "is_target_live")


def _is_left(now: datetime) -> Q:
    """Select the runs that leave their task to be resumed."""
    return Q(ending__in=HANDED_OVER) | Q(ending="", live_until__lte=now)


def _has_lapsed(now: datetime) -> Exists:
    return Exists(Run.objects.filter(_is_left(now), task=OuterRef("pk"), is_last=True))


def _left_unanswered(doing: list[int]) -> dict[int, list[str]]:
    """Find the open questions of the tasks that are left to be resumed. Whoever resumed one could not finish it."""
    return _unanswered(_left.flat(doing, timezone.now()))


def _doing_in(keys: Collection[str]) -> QuerySet[Record]:
    return Record.objects.live().filter(project__in=keys, type="task", status="doing")


_open_questions_on = Prepared(_questions_on)
_link_count = PreparedCount(lambda: _HOLDING)
_open_links_by_link = Prepared(lambda: _open_links_of(_HOLDING))
_open_links_by_task = Prepared(lambda: _open_links_of(_HOLDING.filter(source__in=_open_tasks().values("pk"))))
_dated = Prepared(lambda now: Record.objects.live().filter(waits_until__gt=now).values_list("pk", "project", "status"))
_doing = Prepared(lambda keys: _doing_in(keys).values_list("pk"))
_claimed = Prepared(lambda keys, now: _doing_in(keys).filter(~_has_lapsed(now)).values_list("pk"))


def open_links() -> list[OpenLink]:
    """Find them in all projects, since work can wait on another project's."""
    # An old store has more links than open tasks, and a new one has fewer. It goes through whichever are fewer.
    links = _link_count()
    is_new = links < _FEW_LINKS or _open_tasks()[links:].exists()
    query = _open_links_by_link if is_new else _open_links_by_task
    return list(map(OpenLink._make, query()))


def held_back(keys: Collection[str], statuses: Collection[str], links: Sequence[OpenLink]) -> set[int]:
    """Find the projects' live tasks of these statuses that wait for something. It reads none of those that do not."""
    dated = _dated(timezone.now())
    held = {pk for pk, project, status in dated if project in keys and status in statuses}
    ours = [link for link in links if link.project in keys and link.status in statuses]
    held.update(link.source for link in ours if link.relation == "blocked_by")

    # Most parents wait for nothing but their subtasks, and so hold none of those back.
    may_wait = {link.source for link in links} | {pk for pk, _, _ in dated}
    under = [link for link in ours if link.relation == "parent" and link.source not in held]
    doubtful = [link.source for link in under if link.target_status != "todo" or link.target in may_wait]
    held.update(_Ancestry(doubtful).holds())

    # Only a subtask that has a blocker can be waiting for its own parent.
    blocked = {link.source for link in links if link.relation == "blocked_by"}
    above = [link for link in links if link.relation == "parent" and link.is_target_live]
    above = [link for link in above if link.target_project in keys and link.target_status in statuses]
    held.update(link.target for link in above if link.source not in blocked)
    held.update(open_subtasks({link.target for link in above} - held))

    if "doing" in statuses:
        held.update(_left_unanswered(_doing.flat(keys)))
    return held


def not_ready(keys: Collection[str]) -> set[int]:
    """Find the projects' live tasks that are not ready, among those of a `STARTABLE` status.

    `waits` says the same of loaded ones, with the reasons.
    """
    return held_back(keys, STARTABLE, open_links()).union(_claimed.flat(keys, timezone.now()))


def ready_in(keys: Collection[str]) -> Q:
    """Select the ready ones among these projects' live tasks."""
    return Q(status__in=STARTABLE) & ~is_among(engine.ids(not_ready(keys)))


def ready_among(tasks: QuerySet[Record]) -> Q:
    """Like `ready_in`, but it asks about each of the tasks, so it is for a few."""
    candidates = tasks.filter(status__in=STARTABLE)
    ids = list(candidates.values_list("pk", flat=True))
    now = timezone.now()
    held = {*_Ancestry(ids).holds(), *open_subtasks(ids)}
    held.update(_left_unanswered(list(candidates.filter(status="doing").values_list("pk", flat=True))))
    return (
        (Q(status="todo") | Q(_has_lapsed(now), status="doing"))
        & (Q(waits_until=None) | Q(waits_until__lte=now))
        & Q(~Exists(Link.objects.filter(OPEN_BLOCKER, source=OuterRef("pk"))))
        & ~Q(pk__in=engine.ids(held))
    )


def waits(
    may: Rights,
    tasks: Sequence[Record],
    blockers: dict[int, list[str]],
    with_parent: Collection[int],
    left: Collection[int],
) -> defaultdict[int, list[str]]:
    """Say what each open task waits for, whatever its own status and claim are."""
    tasks = [task for task in tasks if task.is_open and not task.deleted_at]
    subtasks = open_subtasks([task.pk for task in tasks])
    unanswered = _unanswered(list(left))
    holds = _Ancestry([task.pk for task in tasks if task.pk in with_parent and task.status != "review"]).holds()
    found: defaultdict[int, list[str]] = defaultdict(list)
    for task in tasks:
        reasons = found[task.pk]
        if named := blockers.get(task.pk):
            reasons.append(f"waits on {_named(may, named)}")
        if named := [one.ref for one in subtasks[task.pk] if one.ref not in blockers.get(task.pk, ())]:
            reasons.append(f"waits on its open subtask{'s' if len(named) > 1 else ''} {_named(may, named)}")
        if named := unanswered.get(task.pk):
            reasons.append(f"waits for an answer to {_named(may, named)}")
        if task.waits_until and task.waits_until > timezone.now():
            reasons.append(f"not before {when(task.waits_until)}")
        if hold := holds.get(task.pk):
            reasons.append(hold.words(may))
    return found


def only_waits_on(may: Rights, task: Record) -> list[str]:
    """Name the open tasks whose closing would make this one ready. None, if it waits for anything else too."""
    hold = _Ancestry([task.pk]).holds().get(task.pk)
    is_dated = task.waits_until and task.waits_until > timezone.now()
    is_unanswered = task.status == "doing" and _left_unanswered([task.pk])
    if is_dated or (hold and hold.how != "waits on") or is_unanswered:
        return []
    refs = [ref for *_, ref in _open_blockers([task.pk])]
    refs += [one.ref for one in open_subtasks([task.pk])[task.pk]]
    refs += hold.on if hold else ()
    return list(dict.fromkeys(refs)) if all(may.reads(ref.partition("-")[0]) for ref in refs) else []


def _named(may: Rights, refs: Sequence[str]) -> str:
    return (
        some_of([ref for ref in refs if may.reads(ref.partition("-")[0])], _MOST_NAMED) or "work that you cannot read"
    )


def _unanswered(tasks: list[int]) -> dict[int, list[str]]:
    found = defaultdict(list)
    for ours, theirs in (("target", "source"), ("source", "target")):
        for pk, ref in _open_questions_on(tasks, ours=ours, theirs=theirs):
            found[pk].append(ref)
    return found


@dataclass(frozen=True)
class _Hold:
    ancestor: Record
    is_parent: bool
    how: str
    on: Sequence[str] = ()

    def words(self, may: Rights) -> str:
        if not may.reads(self.ancestor.project_id):
            return "it is part of work that waits, and that you cannot read"
        who = f"its {'parent' if self.is_parent else 'ancestor'} {self.ancestor.ref}"
        return f"{who} {self.how} {_named(may, self.on)}" if self.on else f"{who} {self.how}"


class _Ancestry:
    """What holds some subtasks back from above."""

    def __init__(self, tasks: list[int]) -> None:
        self.tasks = tasks
        self.parent = dict(engine.links_from(tasks, "parent"))
        self.ancestors: dict[int, Record] = {}
        self.blockers: defaultdict[int, list[tuple[int, str]]] = defaultdict(list)
        self.onward: defaultdict[int, list[int]] = defaultdict(list)
        self.unanswered: dict[int, list[str]] = {}
        if self.parent:
            self._read(set(self.parent.values()))
        self._waited_for = cache(partial(_reached, self.onward))

    def _read(self, above: set[int]) -> None:
        self.ancestors = {one.pk: one for one in _ancestors(above)}
        for pk, blocker, ref in _open_blockers(above):
            self.blockers[pk].append((blocker, ref))
        waited_on = {blocker for found in self.blockers.values() for blocker, _ in found}
        self.parent.update(engine.links_from(waited_on, "parent"))
        for pk, blocker in _waiting_from(waited_on):
            self.onward[pk].append(blocker)
        doing = [one.pk for one in self.ancestors.values() if one.status == "doing"]
        # After a handover, a parent's question does not keep anybody from finishing a subtask.
        self.unanswered = _unanswered(_left_blocked.flat(doing))

    def holds(self) -> dict[int, _Hold]:
        # In a deep tree, each task's way up is walked only as far as the first task that is known to be free.
        free: set[int] = set()
        found = {}
        for task in self.tasks:
            below = [task]
            is_clear = True
            while below[-1] not in free and (above := self.ancestors.get(self.parent.get(below[-1], 0))):
                if hold := self._hold(above, below):
                    found[task] = hold
                    break
                is_clear = is_clear and not self.blockers[above.pk]
                below.append(above.pk)
            if is_clear and task not in found:
                free.update(below)
        return found

    def _hold(self, above: Record, below: list[int]) -> _Hold | None:
        held = partial(_Hold, above, len(below) == 1)
        if above.status in ("backlog", "dropped"):
            return held("is in the backlog" if above.status == "backlog" else "is dropped")
        if above.is_open and above.waits_until and above.waits_until > timezone.now():
            return held(f"is not before {when(above.waits_until)}")
        if asked := self.unanswered.get(above.pk):
            return held("waits for an answer to", asked)
        # A blocker that is a part of the same work, or that waits for this task, could otherwise never close.
        outside = [(pk, ref) for pk, ref in self.blockers[above.pk] if above.pk not in self._up_from(pk)]
        blockers = [ref for pk, ref in outside if self._waited_for(pk).isdisjoint(below)]
        return held("waits on", blockers) if blockers else None

    def _up_from(self, pk: int) -> Iterator[int]:
        while pk := self.parent.get(pk, 0):
            yield pk
