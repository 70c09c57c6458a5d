"""What `afterchat land` needs of the store: the work that is to land and what it waits for, and sending it back."""

from collections import defaultdict
from typing import Any

from django.db.models import F, Q

from afterchat.content import git
from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.errors import Conflict, Invalid
from afterchat.ops.core import event_queries, lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records import checkboxes, claims, deliveries, describe, editing, links
from afterchat.ops.workspaces import unpushed_work
from afterchat.schemas.landing import (
    Candidate,
    LandingPlan,
    Line,
    Outcome,
    PlanLanding,
    Result,
    RunOfTheHarness,
    SendBack,
)
from afterchat.schemas.work import Logged
from afterchat.store import engine
from afterchat.store.ledger import writing
from afterchat.store.models import Binding, Delivery, Event, Link, Project, Record, Run

_STATES = {"review": "in review", "done": "done, and not asked for", "dropped": "dropped"}


def plan_landing(caller: Caller, args: PlanLanding) -> LandingPlan:
    """The finished work that `afterchat land` is to merge, and the other work that may lie beneath it."""
    may = rights(caller)
    may.require_person("land work", consent=False)
    named = [lookup.live_record(may, ref, "task", role="tasks") for ref in args.tasks]
    key = args.project or may.folder_project or (named[0].project_id if named else None)
    project = lookup.project_to_write(may, key)
    tasks = Record.objects.live().filter(may.visible()).order_by(F("delivery__event").asc(nulls_last=True), "pk")
    if named:
        own = [one.pk for one in named]
        below = [] if args.alone else [subtask for _, subtask in engine.links_from(own, "parent", backwards=True)]
        tasks = tasks.filter(Q(pk__in=own) | (Q(pk__in=engine.ids(below)) & ~Q(status="dropped")))
    else:
        unmerged = Delivery.objects.filter(project=project.key, state__in=("unmerged", "unknown"), is_of_subtasks=False)
        tasks = tasks.filter(pk__in=unmerged.values("task"), status="done")
    candidates = [_candidate(may, project.key, task, is_named=bool(named)) for task in tasks]
    # What was closed with no commit cannot land by itself, and so may come along with the work on top of it.
    unlandable = {one.ref for one, found in zip(tasks, candidates, strict=True) if _is_done_without(one, found)}
    lines = [] if args.alone else _lines(may, project.key, spares_closed=not named)
    return LandingPlan(
        project=project.key,
        is_projects_checkout=may.folder_project == project.key,
        policy=describe.policy(project),
        addresses=_addresses(project),
        candidates=candidates,
        lines=[one for one in lines if one.task not in unlandable],
    )


def _addresses(project: Project) -> list[str]:
    marks = Binding.objects.filter(project=project, mark__startswith="remote:").values_list("mark", flat=True)
    found = {git.address(project.repository or ""), *(mark.removeprefix("remote:") for mark in marks)}
    return sorted(filter(None, found))


def _is_done_without(task: Record, found: Candidate) -> bool:
    return task.status == "done" and not (found.head or found.tree)


def _candidate(may: Rights, key: str, task: Record, *, is_named: bool) -> Candidate:
    found = Candidate(task=task.ref, title=task.title)
    delivery = Delivery.objects.filter(task=task).first()
    parents = _parents(may, task)

    def settle(result: Result, why: str, commit: str | None = None) -> Candidate:
        found.settled = Outcome(task=task.ref, result=result, why=why, commit=commit)
        return found

    if (delivery.project if delivery else task.project_id) != key:
        return settle("waits", f"its work is not in the repository of {key}. Land it in a checkout of its own project.")
    may.require_write(task.project_id)
    if task.status == "dropped":
        return settle("nothing", "it is dropped.")
    if task.status != "done":
        return settle("waits", f"it is {_state(task)}, and only work that is done is landed.")
    found.runs = _harness_runs([task, *(one for one in parents if one.status == "done")])
    if not (delivery and delivery.work):
        subtasks = Record.objects.live().filter(may.visible(), links_out__relation="parent", links_out__target=task)
        found.subtasks = list(subtasks.exclude(status="dropped").order_by("pk").values_list("ref", flat=True))
        return found if found.subtasks else settle("nothing", "no code was recorded when it was closed.")
    found.event, found.landing, found.branch = delivery.event, deliveries.landing_of(delivery), delivery.branch
    found.head = delivery.head if delivery.work["is_committed"] else ""
    found.finished_at, found.is_pushed = delivery.head, delivery.is_pushed
    if delivery.is_pushed is False and delivery.state != "merged":
        found.bundles = unpushed_work.refs_for(may, task)
        if delivery.head and not found.head:
            finish = Event.objects.filter(number=delivery.event).first()
            found.tree = finish.facts.get("tree", "") if finish else ""
    found.branches = sorted({delivery.branch, *task.runs.values_list("branch", flat=True)} - {""})
    if delivery.state == "merged":
        return settle("already", f"it is in {delivery.main}, since {delivery.commit[:7]}.", delivery.commit)
    if delivery.state == "reverted":
        how = "A merge would not bring it back: revert that commit, or reopen the task."
        return settle("waits", f"it was reverted in {delivery.main}, at {delivery.commit[:7]}. {how}")
    if not (found.head or found.tree):
        how = "Commit it and merge it yourself, or reopen the task and finish it at a commit."
        return settle("waits", f"its work was not committed when it was finished. {how}")
    if in_review := [one.ref for one in parents if one.status == "review"]:
        return settle("waits", f"it is part of {in_review[0]}, which is in review.")
    if delivery.state == "unknown" and delivery.main and not is_named:
        return settle("nothing", f"{delivery.main} may have it in a changed form. If not, land it by its ref.")
    found.after = _built_on(may, key, task, parents)
    return found


def _parents(may: Rights, task: Record) -> list[Record]:
    above = [parent for _, parent in engine.links_from([task.pk], "parent")]
    return list(Record.objects.brief().filter(may.visible(), pk__in=above, deleted_at=None)) if above else []


def _state(task: Record) -> str:
    if task.deleted_at:
        return "deleted"
    if task.status == "todo" and task.runs.filter(is_last=True).exclude(sent_back="").exists():
        return "sent back"
    return _STATES.get(task.status, "open")


def _harness_runs(tasks: list[Record]) -> list[RunOfTheHarness]:
    return [
        RunOfTheHarness(number=number, task=task.ref, key=facts["key"], branch=f"harness/{ref.lower()}-{number}")
        for task in tasks
        for number, ref, facts in event_queries.on(task)
        .filter(kind="harness_started")
        .order_by("number")
        .values_list("number", "ref", "facts")
    ]


def _built_on(may: Rights, key: str, task: Record, parents: list[Record]) -> dict[str, str]:
    """Find the unmerged work among its subtasks and blockers, and behind those that have no code themselves."""
    found = {}
    seen = {task.pk, *(one.pk for one in parents)}
    nearest = {task.pk}
    while nearest:
        family = nearest | {parent for _, parent in engine.links_from(nearest, "parent")}
        waits = Link.objects.filter(relation="blocked_by", source__in=engine.ids(family))
        parts = Link.objects.filter(relation="parent", target__in=engine.ids(nearest))
        reached = {*waits.values_list("target", flat=True), *parts.values_list("source", flat=True)} - seen
        seen |= reached
        live = Record.objects.live().filter(may.visible(), pk__in=engine.ids(reached)).exclude(status="dropped")
        nearest = set(live.values_list("pk", flat=True))
        for one in Delivery.objects.filter(task__in=live, is_of_subtasks=False).select_related("task"):
            nearest.discard(one.task_id)
            if one.project == key and one.state in ("unmerged", "reverted") and one.work and one.work["is_committed"]:
                found[one.task.ref] = "reverted" if one.state == "reverted" else _state(one.task)
    return found


def _lines(may: Rights, key: str, *, spares_closed: bool) -> list[Line]:
    runs = Run.objects.filter(may.visible("task__project"), Q(task__project=key) | Q(task__delivery__project=key))
    runs = runs.exclude(head="").exclude(task__status="done", task__delivery__state="merged")
    runs = runs.exclude(proof__in=deliveries.WITHOUT_CODE)
    if spares_closed:
        runs = runs.exclude(task__status="done", task__delivery=None)
    spans = defaultdict(list)
    for task, base, head in runs.order_by("-pk").values_list("task", "base__head", "head")[: limits.LANDING_RUNS]:
        if base != head:
            spans[task].append((base, head))
    finishes = dict(Delivery.objects.filter(task__in=engine.ids(spans)).values_list("task", "event"))
    return [
        Line(task=task.ref, state=_state(task), finish=finishes.get(task.pk), spans=spans[task.pk])
        for task in describe.in_brief(list(spans))
    ]


def send_back(caller: Caller, args: SendBack) -> Logged:
    """Reopen a task whose work could not be landed, with the reason for its next run."""
    with writing(caller) as write:
        may = rights(caller)
        may.require_person("land work", consent=False)
        task = lookup.task_to_write(may, args.task)
        run = claims.last_run(task)
        is_that_finish = Delivery.objects.filter(task=task, head=args.head).exists()
        if not (run and is_that_finish and task.status == "done"):
            raise Conflict(
                f"{task.ref} is not done at {args.head[:7]} any more, so it is not sent back. Land it again."
            )
        facts: dict[str, Any] = {"cause": args.cause, "commit": args.commit}
        if args.output:
            output = lookup.live_record(may, args.output, "file", role="output")
            if output.project_id != task.project_id:
                raise Invalid(f"{output.ref} is not in {task.project_id}. Store the output there.")
            facts["output"] = output.ref
        # The run keeps its ending, as after a failed review. So the next one carries on this same work.
        Run.objects.filter(pk=run.pk).update(sent_back=args.cause)
        task.verdicts.update(passed=False)
        entry = editing.add_entry(
            write, task, args.why, kind="landing", **facts, **claims.moved_to(write, task, "todo")
        )
        # Only the output is linked. What a test has printed is nobody's mention.
        links.follow_mentions(may, task, "", facts.get("output", ""))
        checkboxes.count_around(task)
        deliveries.update_parents(write, task)
        return Logged(ref=entry.ref, kind="landing", task=describe.item(may, task), notices=write.notices)
