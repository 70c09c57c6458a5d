"""Switching a workspace from one task's branch to another's.

First the unpushed work is stored for the earlier task, which changes nothing in the workspace. Then one transaction
gives the workspace to the new task, and queues the command that a new workspace would run. Until that command has
reported the new checkout, nothing else runs there. If it is killed, the next call runs it again.
"""

import time
from dataclasses import replace
from functools import partial

from django.utils import timezone

from afterchat.domain import progress
from afterchat.domain.caller import Caller
from afterchat.errors import Conflict, Refused
from afterchat.messages import Op, say
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights
from afterchat.ops.work import branches
from afterchat.ops.workspaces import (
    commands,
    earlier_work,
    ending,
    finding,
    jobs,
    open_files,
    other_tasks,
    preparing,
    runners,
)
from afterchat.schemas.runners import Asked
from afterchat.schemas.workspaces import OPEN_STATES
from afterchat.store.models import Job, Record, Run, Workspace

# Counted from the start of the call, which must still have time for its own work.
_KEEP_S = 20
_SWITCH_S = 30
_QUOTED_LINES = 30


def follow(may: Rights, workspace: Workspace, named: str | None) -> list[str]:
    """Have the workspace on the task that a call is for, or refuse. Returns what to tell the caller."""
    own = other_tasks.checked_out(workspace)
    if not own:
        return []
    task = _task_meant(may, workspace, named)
    meant = task.pk if task else own
    notices = _switch(may, workspace, task) if task else _stay(may, workspace, own)
    if workspace.spec["task"] != meant:
        raise jobs.used_meanwhile(workspace)
    return notices


def _task_meant(may: Rights, workspace: Workspace, named: str | None) -> Record | None:
    """Find the task that a call is for, unless that is the workspace's own."""
    if named:
        task = lookup.task_to_write(may, named)
        if task.pk != workspace.spec["task"]:
            return task
        _settle(workspace)
        return None
    others = other_tasks.find(may.caller, workspace)
    if not others.runs:
        return None
    if others.doubt:
        raise Conflict(say("Nothing was done. {}", other_tasks.how_to_choose(workspace, others)))
    return others.runs[-1].task


def _stay(may: Rights, workspace: Workspace, own: int) -> list[str]:
    """Complete the switch to the workspace's own task, if that is under way or was killed."""
    if ending.is_switching(workspace):
        jobs.after_preparation(workspace)
        _catch_up(workspace)
    if ending.is_switching(workspace) and workspace.spec["task"] == own:
        return _switch(may, workspace, Record.objects.get(pk=own))
    return []


def for_a_finish(may: Rights, text: str, task: Record) -> list[str]:
    """Refuse a workspace that has another task's work, unless it would switch to this task by itself."""
    workspace = finding.workspace(may, text)
    own = other_tasks.checked_out(workspace)
    if not own or (own == task.pk and not ending.is_switching(workspace)):
        return []
    others = other_tasks.find(may.caller, workspace)
    is_next = not others.doubt and [run.task_id for run in others.runs] == [task.pk]
    if own == task.pk or is_next:
        return follow(may, workspace, task.ref)
    state = f"{workspace.ref} has the work of {other_tasks.own_ref(workspace)}, so it proves nothing of {task.ref}"
    how = say("Name the workspace that has {}, or switch this one: run a command there with", task.ref)
    raise Refused(say("{}. {} {}.", state, how, other_tasks.for_task(task.ref)))


def _settle(workspace: Workspace) -> None:
    """Remember that the caller has chosen the workspace's task over its other claims so far."""
    with jobs.changing(workspace, files=False):
        workspace.refresh_from_db(fields=["facts"])
        workspace.facts["settled"] = max((run.pk for run in other_tasks.open_runs(workspace)), default=0)
        workspace.save(update_fields=["facts"])


def _switch(may: Rights, workspace: Workspace, task: Record) -> list[str]:
    started = time.monotonic()
    # A retry's key belongs to the caller's own command.
    caller = replace(may.caller, request_key=None)
    _claim_on(workspace, task)
    commands.require_executor(workspace)
    runners.require_online(workspace.runner)
    jobs.after_preparation(workspace)
    _catch_up(workspace)
    before = (workspace.spec, workspace.changes)
    notices = []
    if not ending.is_switching(workspace):
        if workspace.spec["task"] == task.pk:
            return []  # Another call has just switched it.
        notices = _keep(caller, workspace, task, started + _KEEP_S)
    missing = earlier_work.keep_now(caller, task, started + _KEEP_S)
    # Work that another call is having kept must not be collected from a checkout that is being cleared.
    own_jobs = workspace.jobs.filter(state__in=OPEN_STATES, number=None)
    jobs.wait(workspace, lambda: not own_jobs.exists(), started + _KEEP_S - time.monotonic())
    with jobs.changing(workspace, files=False):
        workspace.refresh_from_db()
        if (workspace.spec, workspace.changes) != before or jobs.open_kinds(workspace):
            raise jobs.used_meanwhile(workspace)
        plan, lacks = branches.plan(may, task, missing)
        job = _hand_to(caller, workspace, task, plan)
    progress.waiting_for(f"{workspace.ref} to switch to {task.ref}")
    jobs.wait(workspace, partial(jobs.has_ended, job), started + _SWITCH_S - time.monotonic())
    _catch_up(workspace)
    return _result(jobs.reloaded(job), task, [*notices, *lacks])


def _claim_on(workspace: Workspace, task: Record) -> Run:
    if task.project_id != workspace.project_id:
        raise _not_switched(workspace, task, f"it belongs to {workspace.project_id}")
    run = next((run for run in other_tasks.open_runs(workspace) if run.task_id == task.pk), None)
    if not run:
        state = f"Nothing was done, as {workspace.creator_id} does not hold {task.ref}"
        raise Refused(say("{}. Claim it first with {}.", state, Op("start_work")))
    other = other_tasks.workspace_of(run)
    if other and other != workspace and preparing.has_code(other):
        raise Refused(f"Nothing was done, as the work on {task.ref} is in {other.ref}. Continue there, or destroy it.")
    return run


def _not_switched(workspace: Workspace, task: Record, why: str, remedy: str = "") -> Refused:
    state = say("Nothing was done. {} cannot switch to {}, as {}", workspace.ref, task.ref, why)
    own = other_tasks.own_ref(workspace)
    stay = say("To work on {} here, pass {}", own, other_tasks.for_task(own))
    use = f"{remedy}, or use" if remedy else "Use"
    return Refused(say("{}. {} {}. {}.", state, use, Op("create_workspace", task=task.ref), stay))


def _keep(caller: Caller, workspace: Workspace, task: Record, deadline: float) -> list[str]:
    """Store all unpushed work for the task that the workspace leaves, or refuse."""
    if not preparing.has_code(workspace):
        raise _not_switched(workspace, task, "its clone has failed")
    if running := workspace.jobs.filter(state__in=OPEN_STATES, number__gt=0).first():
        raise _not_switched(workspace, task, f"{running.ref} has not ended", "Wait for it, cancel it")
    if writer := open_files.find_writer(caller, workspace):
        why = f"process {writer.pid} is still writing to {writer.path}"
        raise _not_switched(workspace, task, why, "Stop that process")
    own = other_tasks.own_ref(workspace)
    with jobs.changing(workspace, files=False):
        if not ending.live().filter(pk=workspace.pk, changes=workspace.changes).exists():
            raise jobs.used_meanwhile(workspace)
        job = jobs.add(caller, workspace, "keep", Asked(), facts={"task": workspace.spec["task"]})
    progress.waiting_for(f"the unpushed work on {own} to be saved")
    if not jobs.wait(workspace, partial(jobs.has_ended, job), deadline - time.monotonic()):
        raise _not_switched(workspace, task, f"the unpushed work on {own} could not be saved in time")
    job = jobs.reloaded(job)
    job.delete()
    if job.state != "exited":
        raise _not_switched(workspace, task, f"not all work on {own} can be saved ({job.detail or job.state})")
    bundles = dict(Record.objects.filter(pk__in=job.facts["kept"]).values_list("title", "ref"))
    checkouts = bundles.pop(f"{workspace.ref}.bundle", None)
    # Only the checkout is cleared, so these would later count as the new task's work.
    if bundles:
        elsewhere = f"it has unpushed work on {own} in another repository too, which is saved as"
        raise _not_switched(workspace, task, f"{elsewhere} {', '.join(bundles.values())}")
    if not checkouts:
        return []
    return [f"The unpushed work on {own} is saved as {checkouts}, and is restored when that task is continued."]


def _hand_to(caller: Caller, workspace: Workspace, task: Record, plan: preparing.Plan) -> Job:
    run = _claim_on(workspace, task)
    is_repeated = ending.is_switching(workspace)
    if not is_repeated:
        earlier_work.leave_task(workspace, timezone.now())
    for name in ("run", "to_push"):
        workspace.facts.pop(name, None)
    workspace.facts |= {"is_switching": True, "settled": other_tasks.open_runs(workspace)[-1].pk}
    job = preparing.start(caller, workspace, task, plan, is_repeated=is_repeated)
    workspace.spec |= {"task": task.pk, "run": run.pk, "has_claimed": False, "switch": job.number}
    workspace.leftovers = {}
    workspace.save(update_fields=["spec", "facts", "leftovers"])
    return job


def _catch_up(workspace: Workspace) -> None:
    """Read the workspace again. A switch is recorded just after its command ends, and not at all if that is lost."""
    job = ending.preparation(workspace)
    if job and job.state not in OPEN_STATES and ending.is_switching(workspace):
        preparing.note_result(job)
    workspace.refresh_from_db(fields=["spec", "facts", "changes"])


def _result(job: Job, task: Record, notices: list[str]) -> list[str]:
    """Give the notices of a switch that went well. After any other, the caller must read before it acts."""
    ref = job.workspace.ref
    checkout = preparing.printed(job).partition("\nSwitched to ")[0]
    printed = [f"  > {line[:300]}" for line in checkout.splitlines()[:_QUOTED_LINES]]
    if job.state == "exited" and job.exit_code == 0:
        return ["\n".join([f"{ref} has first switched to {task.ref}:", *printed]), *notices]
    if job.state in OPEN_STATES:
        wait = Op("exec_control", ref=job.ref)
        state = say("{} is still switching to {}. Wait for that with {}, then repeat this call.", ref, task.ref, wait)
    elif ending.is_switching(job.workspace):
        create = Op("create_workspace", task=task.ref, takeover="true")
        state = say("{} could not switch to {}. Repeat this call to try again, or use {}.", ref, task.ref, create)
    else:
        state = say("{} has switched to {}, with warnings. Read them, then repeat the call.", ref, task.ref)
    details = "\n".join(filter(None, [*printed, job.detail, *notices, f"{job.ref} has the whole output."]))
    raise Refused(say("Your call was not run. {}\n{}", state, details))
