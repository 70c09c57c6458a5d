"""The unpushed work that a task's earlier workspaces have left, or still hold."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from django.db.models import Q

from afterchat.domain.caller import Caller
from afterchat.errors import Refused
from afterchat.ops.core.access import Rights
from afterchat.ops.workspaces import ending, jobs, runners, unpushed_work
from afterchat.schemas.runners import Asked
from afterchat.store.models import Job, Record, Workspace


class Kept(NamedTuple):
    # The latest first.
    to_restore: list[str]
    # The commits that those workspaces have pushed, to whichever branch.
    pushed: list[str]
    # For the reader: what is not restored, and why.
    notices: list[str]


class _Stay(NamedTuple):
    """The time that a workspace has spent on one task."""

    since: datetime
    ref: str
    facts: dict[str, Any]
    is_missing: bool


def leave_task(workspace: Workspace, now: datetime) -> None:
    """Set aside what is known of the workspace's work on its present task. The caller saves it."""
    facts = workspace.facts
    stay = {name: facts.pop(name) for name in ("kept", "pushed", "restored", "since") if name in facts}
    facts.setdefault("left", {}).setdefault(f"task {workspace.spec['task']}", []).append(stay)
    facts["since"] = now.isoformat()


def _stays(workspace: Workspace, task: Record, missing: set[int]) -> Iterator[_Stay]:
    def since(facts: dict[str, Any]) -> datetime:
        return datetime.fromisoformat(facts["since"]) if "since" in facts else workspace.created_at

    left = workspace.facts.get("left", {})
    for facts in left.get(f"task {task.pk}", []):
        yield _Stay(since(facts), workspace.ref, facts, is_missing=False)
    if not left or workspace.spec["task"] == task.pk:
        yield _Stay(since(workspace.facts), workspace.ref, workspace.facts, workspace.pk in missing)


def keep_now(caller: Caller, task: Record, deadline: float) -> set[int]:
    """Have the task's workspaces store their work. Returns those that have not stored all of it in time."""
    ending.end_what_is_due()
    keeping: list[Job] = []
    missing = set()
    for workspace in _live_with_work(task):
        # One that has gone on to another task has that one's work too.
        if ending.task_of(workspace) != task.pk or not runners.is_online(workspace.runner):
            missing.add(workspace.pk)
            continue
        # One that ends meanwhile is among the rescues.
        with suppress(Refused), jobs.changing(workspace, files=False):
            # One that has just switched to another task has kept this one's work first.
            switch = workspace.spec.get("switch")
            workspace.refresh_from_db(fields=["spec"])
            if workspace.spec.get("switch") == switch:
                keeping.append(jobs.add(caller, workspace, "keep", Asked(), facts={"task": task.pk}))
    rescues = ending.rescues().filter(facts__task=task.pk)
    for job in (*keeping, *rescues):
        if runners.is_online(job.workspace.runner):
            jobs.wait(job.workspace, partial(jobs.has_ended, job), deadline - time.monotonic())
    for job in keeping:
        if jobs.progress(job)[0] not in ("exited", "gone"):
            missing.add(job.workspace_id)
    Job.objects.filter(pk__in=[job.pk for job in keeping], state__in=("exited", "failed")).delete()
    return missing | set(rescues.values_list("workspace", flat=True))


def _live_with_work(task: Record) -> list[Workspace]:
    # A user's own folder keeps its files, and they are private.
    used = ending.live().filter(project=task.project_id, changes__gt=0, spec__directory="")
    runs = set(task.runs.values_list("pk", flat=True))

    def has_worked_on_it(one: Workspace) -> bool:
        return one.spec.get("task") == task.pk or one.facts.get("run") in runs or ending.task_of(one) == task.pk

    return [one for one in used if has_worked_on_it(one) and not ending.is_being_prepared(one)]


def kept(may: Rights, task: Record, landed_at: datetime | None, missing: set[int]) -> Kept:
    """Choose the work to restore: each workspace's last, unless a later workspace has taken it up."""
    linked = {record.pk: record for record in unpushed_work.linked_to(may, task)}
    numbers = {int(found[1]) for one in linked.values() if (found := re.match(r"WS-(\d{1,9})\b", one.title))}
    theirs = Q(pk__in=numbers) | Q(spec__task=task.pk) | Q(facts__pushed__task=task.pk)
    theirs |= Q(facts__left__has_key=f"task {task.pk}")
    workspaces = Workspace.objects.filter(theirs, project=task.project_id).order_by("pk")
    stays = [stay for workspace in workspaces for stay in _stays(workspace, task, missing)]
    wanted: list[Record] = []
    commits: list[str] = []
    known = {pk for pk, one in linked.items() if landed_at and one.created_at < landed_at}
    for stay in sorted(stays, key=lambda stay: stay.since):
        # Its work may hold what has landed in another form. So what it has kept since then is only named.
        if landed_at and stay.since < landed_at:
            continue
        known |= {pk for pk, one in linked.items() if re.match(rf"{stay.ref}\b", one.title)}
        its_own = stay.facts.get("kept", [])
        known |= set(its_own)
        pushed = stay.facts.get("pushed", {})
        its_commits = [pushed["commit"]] if pushed.get("task") == task.pk else []
        restored = stay.facts.get("restored", [])
        if not stay.is_missing and all(pk in linked for pk in its_own):
            wanted = [one for one in wanted if one.ref not in restored]
            if its_own or its_commits:
                commits = [one for one in commits if one not in restored]
        wanted += [linked[pk] for pk in its_own if pk in linked and linked[pk] not in wanted]
        commits += its_commits
    notices = [f"WS-{pk} may hold newer work on this task, which could not be fetched now." for pk in sorted(missing)]
    # Such as those that were imported, or have moved here with the task.
    notices += unpushed_work.latest_lines([one for pk, one in linked.items() if pk not in known])
    return Kept([one.ref for one in reversed(wanted)], list(dict.fromkeys(reversed(commits))), notices)
