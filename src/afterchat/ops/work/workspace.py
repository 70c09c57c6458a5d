"""Creating a workspace, and with a task all that comes before the first edit."""

import time
from dataclasses import replace
from functools import partial

from django.utils import timezone

from afterchat.domain import limits, progress
from afterchat.domain.caller import Caller
from afterchat.errors import AfterchatError, Conflict, Refused
from afterchat.messages import Arg, say
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records import claims
from afterchat.ops.work import branches, runbook, start
from afterchat.ops.workspaces import commands, credentials, earlier_work, ending, jobs, lifecycle, preparing
from afterchat.schemas.work import StartWork
from afterchat.schemas.workspaces import CreateWorkspace, NewWorkspace
from afterchat.store.ledger import writing
from afterchat.store.models import Record, Workspace

_KEEP_S = 10


def create_workspace(caller: Caller, args: CreateWorkspace) -> NewWorkspace:
    """Create a temporary workspace on a runner, either empty or with a task's code.

    With `task`, it claims the task as `start_work` does, binds those of the project's credentials that the caller may
    use, clones the repository and runs the setup command. It continues the branch on which the task was last pushed,
    unless another task has used that branch. Earlier work that conflicts, or was never pushed or saved, is left out and
    named in the answer. An ssh address is cloned over HTTPS if a git credential for its host is bound.

    The clone and the setup run as the first command, such as `WS-1.1`, and other commands are refused until it ends. If
    it fails, the workspace and the claim stay. If the workspace cannot start at all, the claim is released.

    Others who read the project see that the workspace was created and ended, and that a command was held or refused,
    but no command or output.

    A retry with the same `Idempotency-Key` returns the same workspace in its current state.
    """
    if not args.task:
        return NewWorkspace(**dict(lifecycle.opened(caller, args)[1]))
    deadline = time.monotonic() + limits.MOST_EXEC_WAIT_S
    may = rights(caller)
    may.require_exec()
    task = lookup.task_to_write(may, args.task)
    claim = StartWork(task=task.ref, takeover=args.takeover)
    if not lifecycle.made_before(may):
        _require_recipe(task, args)
        start.require_free_or_own(caller, task, claim)
        _require_no_other_workspace(task, claim)
    args.project = task.project_id
    notices = [] if args.directory else _add_credentials(may, task, args)
    workspace, made = lifecycle.opened(caller, args, task)
    try:
        warnings = _begin(caller, workspace, claim, min(deadline, time.monotonic() + _KEEP_S))
    except AfterchatError:
        _take_back(caller, workspace)
        raise
    preparation = None
    if job := ending.preparation(workspace):
        progress.waiting_for(f"the clone and the setup, {job.ref}")
        jobs.wait(workspace, partial(jobs.has_ended, job), deadline - time.monotonic())
        job = jobs.reloaded(job)
        preparing.require_code(job, task, notices)
        preparation = commands.as_it_stands(job, None)
    # The work is not in the caller's own checkout, if it has one.
    may = rights(replace(caller, checkout=None))
    task.refresh_from_db()
    book = runbook.build(may, task, started=True, notices=[*notices, *warnings], with_kept_work=not preparation)
    book.workspace = workspace.ref
    return NewWorkspace(**dict(made), preparation=preparation, runbook=book)


def _require_recipe(task: Record, args: CreateWorkspace) -> None:
    key = task.project_id
    if args.project not in (None, key):
        raise Refused(say("{} is in {}, and not in {}. Leave {} out.", task.ref, key, args.project, Arg("project")))
    if not (task.project.repository or args.directory):
        state = f"{key} has no repository URL to clone, so nothing was created or claimed"
        remedy = (
            f"Ask an admin of {key} to run `afterchat init {key}` at a terminal in their clone, which offers to record "
            f"its origin, or `afterchat project set {key} --repository URL`"
        )
        raise Refused(say("{}. {}. For an empty workspace, leave {} out.", state, remedy, Arg("task")))


def _require_no_other_workspace(task: Record, claim: StartWork) -> None:
    """Hosted chats of one agent cannot be told apart, so its workspace is the sign that one is at work."""
    run = claims.last_run(task)
    if claim.takeover or not (run and claims.is_live(run)):
        return
    for other in ending.live().filter(spec__run=run.pk, expires_at__gt=timezone.now()):
        if preparing.has_code(other):
            state = f"{task.ref} is held by {claims.holder(run)}, with the workspace {other.ref}"
            advice = "If that is this chat's, continue there. If another chat is at work, choose another task"
            how = say("To move the work to a new workspace, pass {}", Arg("takeover", "true"))
            raise Conflict(say("{}. {}. {}.", state, advice, how))


def _add_credentials(may: Rights, task: Record, args: CreateWorkspace) -> list[str]:
    """Add those of the project's credentials that the caller may use. Returns what to do about the others."""
    chosen = [credentials.find(may, text) for text in args.credentials]
    usable = {one.name: one for one in credentials.usable(may)}
    notices = []
    for name in task.project.credentials.split():
        if name not in usable:
            notices.append(_not_usable(may, task.project_id, name))
        elif usable[name].place not in [one.place for one in chosen]:
            chosen.append(usable[name])
    args.credentials = [one.ref for one in chosen]
    return notices


def _not_usable(may: Rights, key: str, name: str) -> str:
    state = f"{key} usually needs the credential {name}"
    if may.is_person:
        return f"{state}, and you have none of that name. `afterchat credential add {name}` adds it."
    allow = f"--allow {may.caller.actor}"
    return (
        f"{state}, which you may not use, so it is not bound. For a new workspace to have it, your person must run "
        f"`afterchat credential set {name} {allow}`, or first `afterchat credential add {name}`."
    )


def _begin(caller: Caller, workspace: Workspace, claim: StartWork, deadline: float) -> list[str]:
    """Claim the task and start the preparation, both or neither, and only once. Returns the warnings."""
    task = Record.objects.get(pk=workspace.spec["task"])
    is_cloned = not workspace.spec["directory"]
    missing = set()
    if is_cloned and "warnings" not in workspace.spec:
        progress.waiting_for(f"earlier work on {task.ref} to be kept")
        missing = earlier_work.keep_now(caller, task, deadline)
    with writing(caller) as write, jobs.changing(workspace, files=False):
        workspace.refresh_from_db()
        if "warnings" in workspace.spec:
            return list(workspace.spec["warnings"])
        may = rights(caller)
        task = lookup.task_to_write(may, task.ref)
        start.require_free_or_own(caller, task, claim)
        _require_no_other_workspace(task, claim)
        workspace.spec["has_claimed"] = start.claim_unless_own(write, may, task, claim)
        workspace.spec["run"] = task.runs.get(is_last=True).pk
        if is_cloned:
            plan, lacks = branches.plan(may, task, missing)
            preparing.start(caller, workspace, task, plan)
            write.notices += lacks
        else:
            write.notices.append("This is the user's own folder, so nothing is cloned, checked out or set up.")
        workspace.spec["warnings"] = write.notices
        workspace.save(update_fields=["spec"])
        return write.notices


def _take_back(caller: Caller, workspace: Workspace) -> None:
    """End a workspace whose task could not be begun. Its ref has been told to nobody."""
    with writing(caller) as write:
        if ending.live().filter(pk=workspace.pk).exclude(spec__has_key="warnings").exists():
            ending.end(write, workspace, "destroyed", discard=True)
