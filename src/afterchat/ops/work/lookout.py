"""What only a machine can see: that work has landed, that a process has ended, and where a worktree stands.

`local/looking.py` asks what to look at before a read, and reports what differs.
"""

from dataclasses import asdict, replace

from django.db.models import F, Q

from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.domain.landing import Held, Look, Sightings
from afterchat.ops.core import event_lines, event_queries, sound_events
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records import deliveries
from afterchat.schemas.lookout import Deliveries, GetLookout, ListDeliveries, Lookout, Noted, NoteSightings
from afterchat.store import engine
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Delivery, Event, Project, Record, Run
from afterchat.store.models.records import records_named
from afterchat.store.models.work import ENDED_PROCESS
from afterchat.store.prepared import Prepared

_KEPT_LOOKS = 16
_PATIENCE_S = 1
_RUNS_FOR_FOLDERS = 500
_HARNESS_KINDS = ("harness_started", "harness_step", "harness_stopped", "task_dispatched")
_HARNESS_EVENTS = 40
_HELD = ("id", "process", "machine", "worktree", "worktree_id", "branch", "head")
_unended = Prepared(lambda ending: Run.objects.filter(ending=ending).values_list("task__project", *_HELD))
_settings = Prepared(lambda key: Project.objects.filter(key=key).values_list("main_branch", "looks"))
_last_finish = Prepared(lambda key: Delivery.objects.filter(project=key).order_by("-event").values_list("event")[:1])
_last_of_kind = Prepared(
    lambda kind: Event.objects.filter(kind=kind).order_by("-number").values_list("number", "facts")[:_HARNESS_EVENTS]
)


def get_lookout(caller: Caller, args: GetLookout) -> Lookout:
    """What a caller's machine should look at: the main branch, and the processes and worktrees of claims."""
    may = rights(caller)
    key = may.folder_project
    main_branch, looks, last_finish = "", None, 0
    if key and _may_report(may, key):
        [(main_branch, looks)] = _settings(key)
        last_finish = max((event for (event,) in _last_finish(key)), default=0)
    claims = [Held(**dict(zip(_HELD, row, strict=True))) for project, *row in _unended("") if _may_report(may, project)]
    return Lookout(
        project=key,
        worktree=caller.checkout.worktree if caller.checkout else None,
        main_branch=main_branch or None,
        last_finish=last_finish,
        looks=looks or [],
        claims=claims,
        harness_processes=[process for _, process in (*_harness_at_work(may), *_nights_at_work(may))],
    )


def _may_report(may: Rights, project: str) -> bool:
    # On the store's own machine, Afterchat itself has looked. From elsewhere, there is only the client's word.
    return may.writes(project) if may.caller.server else may.reads(project)


def _harness_at_work(may: Rights) -> list[tuple[Event, str]]:
    """Give the last event of each recent harness run that has not stopped, with the process that wrote it."""
    last: dict[int, tuple[int, str]] = {}
    for kind in _HARNESS_KINDS:
        if not (rows := _last_of_kind(kind)) and not last:
            return []
        for number, facts in rows:
            run = _fact(facts, "run") or number
            last[run] = max(last.get(run, (0, "")), (number, kind))
    if not (numbers := [number for number, kind in last.values() if kind != "harness_stopped"]):
        return []
    events = sound_events.among(event_queries.visible(may).filter(number__in=numbers))
    found = [(one, event_lines.strings_of(one).get("process")) for one in events if _may_report(may, one.project)]
    return [(event, process) for event, process in found if process and not _has_gone_on(event)]


def _nights_at_work(may: Rights) -> list[tuple[Event, str]]:
    """Give the event by which each recent dispatcher that has not ended last started, with its process."""
    last = {number: number for number, _ in _last_of_kind("dispatch_started")}
    if not last:
        return []
    for number, facts in _last_of_kind("dispatch_resumed"):
        night = _fact(facts, "night")
        last[night] = max(last.get(night, 0), number)
    stops = {_fact(facts, "night"): number for number, facts in reversed(_last_of_kind("dispatch_stopped"))}
    if not (numbers := [number for night, number in last.items() if number > stops.get(night, 0)]):
        return []
    found = []
    for event in sound_events.among(event_queries.visible(may).filter(number__in=numbers)):
        later = Event.objects.filter(kind="dispatch_stopped", number__gt=event.number)
        process = event_lines.strings_of(event).get("process")
        is_over = later.filter(facts__night=event.facts.get("night", event.number)).exists()
        if process and not is_over and _may_report(may, event.project):
            found.append((event, process))
    return found


def _fact(facts: object, name: str) -> int:
    """Give a number among an event's facts. 0 if it is not there, or the event is damaged."""
    value = facts.get(name) if isinstance(facts, dict) else None
    return value if isinstance(value, int) else 0


def _has_gone_on(event: Event) -> bool:
    """Whether the run has a later event, which may be too old to have been among the latest of its kind."""
    later = Event.objects.filter(kind__in=_HARNESS_KINDS[1:], number__gt=event.number)
    return later.filter(facts__run=event.facts.get("run", event.number)).exists()


def list_deliveries(caller: Caller, args: ListDeliveries) -> Deliveries:
    """The code of the finished tasks of this checkout's project, for the checkout to look for in the main branch."""
    may = rights(caller)
    ours = Delivery.objects.filter(may.visible("task__project"), project=may.folder_project, is_of_subtasks=False)
    later = ours.filter(event__gt=args.after).order_by("-event").values_list("pk", flat=True)
    chosen = {*later.exclude(state="merged"), *later.filter(state="merged")[: limits.WATCHED_MERGES]}
    if wanted := {*args.paths, *args.commits}:
        earlier = ours.filter(event__lte=args.after).values_list("pk", "head", "paths")
        chosen.update(pk for pk, head, paths in earlier.iterator() if head in wanted or not wanted.isdisjoint(paths))
    found = Delivery.objects.filter(pk__in=engine.ids(chosen)).annotate(ref=F("task__ref")).order_by("event")
    return Deliveries(items=[deliveries.delivered(one, one.ref) for one in found])


def note_sightings(caller: Caller, args: NoteSightings) -> Noted:
    """Record what the caller's machine has seen. If the store is busy, the next look sees the same."""
    changed: list[str] = []
    if seen := caller.sightings:
        with engine.unless_busy(_PATIENCE_S), writing(caller) as write:
            may = rights(caller)
            changed = [*_note_claims(write, may, seen), *_note_harness(write, may, seen)]
            if may.folder_project and _may_report(may, may.folder_project):
                changed += _note_landings(write, may, seen)
    else:
        rights(caller)
    return Noted(changed=list(dict.fromkeys(changed)))


def _note_claims(write: Write, may: Rights, seen: Sightings) -> list[str]:
    changed = []
    runs = Run.objects.filter(
        Q(process__in=set(seen.gone) - {"", ENDED_PROCESS}) | Q(pk__in=list(seen.heads)), ending=""
    )
    for run in runs.select_related("task").defer("base"):
        if not _may_report(may, run.task.project_id):
            continue
        if run.process in seen.gone:
            run.process, run.live_until = ENDED_PROCESS, min(run.live_until, write.now)
        if run.pk in seen.heads and run.task.project_id == may.folder_project:
            run.branch, run.head = seen.heads[run.pk]
        run.save(update_fields=["process", "live_until", "branch", "head"])
        changed.append(run.task.ref)
    return changed


def _note_harness(write: Write, may: Rights, seen: Sightings) -> list[str]:
    killed = [event for event, process in _harness_at_work(may) if process in seen.gone] if seen.gone else []
    refs = []
    for event in killed:
        start = Event.objects.get(number=event.facts.get("run", event.number))
        refs.append(Record.objects.values_list("ref", flat=True).get(pk=records_named([start.ref])[start.ref]))
        night = {"night": event.facts["night"]} if "night" in event.facts else {}
        write.event("harness_stopped", refs[-1], run=start.number, stop="killed", **night)
    for event, process in _nights_at_work(may) if seen.gone else ():
        if process in seen.gone:
            write.event("dispatch_stopped", event.ref, night=event.facts.get("night", event.number), ending="killed")
    return refs


def _note_landings(write: Write, may: Rights, seen: Sightings) -> list[str]:
    changed = []
    is_whole = True
    ours = Delivery.objects.filter(may.visible("task__project"), project=may.folder_project)
    for one in seen.landings:
        delivery = ours.filter(event=one.event).select_related("task").defer("paths", "work").first()
        # Another checkout may have reported something newer while this one looked.
        if delivery and deliveries.landing_of(delivery) == one.replaces:
            changed += deliveries.move(write, delivery, one.landing)
        elif delivery and deliveries.landing_of(delivery) != one.landing:
            is_whole = False
    if seen.look and is_whole:
        _remember(Project.objects.get(key=may.folder_project), seen.look, write.head.number)
    return changed


def _remember(project: Project, look: Look, last_event: int) -> None:
    others = [one for one in project.looks or () if one["clone"] != look.clone]
    project.looks = [asdict(replace(look, through=min(look.through, last_event))), *others][:_KEPT_LOOKS]
    project.save(update_fields=["looks"])


def repositories() -> list[str]:
    """Name the folders on the store's own machine in which work was lately started."""
    latest = Run.objects.exclude(repository="").order_by("-pk").values_list("repository", flat=True)
    return list(dict.fromkeys(latest[:_RUNS_FOR_FOLDERS]))
