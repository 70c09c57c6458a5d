"""Leaving a job for a runner, and waiting for it. None of this takes the ledger's lock.

A job is offered until the runner says that it has it, or reports on it. When a runner starts, its earlier jobs are
marked `lost`, so none is run twice. Of two processes with one identity, only the later is handed any. Output is
reported with its offset, so a report that is sent twice is kept once.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.db.models import F

from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.errors import Conflict, NotFound, Offline, Refused
from afterchat.messages import Op, say
from afterchat.ops.workspaces import ending, finding, runners, waiting
from afterchat.ops.workspaces.secrets import bindings
from afterchat.schemas.runners import Asked, Kind
from afterchat.schemas.workspaces import OPEN_STATES
from afterchat.store import hashing, sealing
from afterchat.store.models import Job, Workspace
from afterchat.store.prepared import Prepared

_LISTEN_S = 3
_PREPARED_S = 4
_progress = Prepared(lambda pk: Job.objects.filter(pk=pk).values_list("state", "size"))
_job = Prepared(lambda pk: Job.objects.filter(pk=pk))


def secrets(workspace: Workspace, *more: str) -> list[bytes]:
    return [*(bytes.fromhex(one.hex) for one in bindings(workspace)), *(one.encode() for one in more)]


def asked(job: Job) -> Asked:
    return Asked.model_validate_json(sealing.unseal(job.sealed)) if job.sealed else Asked()


def request_key(caller: Caller) -> str:
    return hashing.digest(caller.actor, caller.request_key) if caller.request_key else ""


def repeated(caller: Caller, workspace: Workspace, kind: Kind) -> Job | None:
    """Find the job that the same request has left before. A command must not run again because its answer was lost."""
    key = request_key(caller)
    return workspace.jobs.filter(request_key=key, kind=kind).first() if key else None


@contextmanager
def changing(workspace: Workspace, *, files: bool = True) -> Iterator[None]:
    """Lock the workspace's row, so that it cannot end meanwhile. Files change only for the task that was read."""
    with transaction.atomic():
        if not ending.live().filter(pk=workspace.pk).update(changes=F("changes") + int(files)):
            workspace.refresh_from_db()
            finding.require_live(workspace)
        if files and _has_switched_since_read(workspace):
            raise used_meanwhile(workspace)
        yield


def _has_switched_since_read(workspace: Workspace) -> bool:
    if "task" not in workspace.spec:
        return False
    spec = Workspace.objects.values_list("spec", flat=True).get(pk=workspace.pk)
    return bool(spec.get("switch") != workspace.spec.get("switch"))


def used_meanwhile(workspace: Workspace) -> Conflict:
    return Conflict(f"Nothing was done, as another call used {workspace.ref} meanwhile. Try again.")


def add(caller: Caller, workspace: Workspace, kind: Kind, asked: Asked, **more: Any) -> Job:
    """Leave a job for the runner. Call it while `changing`."""
    sealed = ""
    if more.get("state") != "refused":
        sealed = sealing.seal(asked.model_dump_json(exclude_defaults=True).encode())
    waiting.changed()
    return Job.objects.create(workspace=workspace, kind=kind, actor=caller.actor, sealed=sealed, **more)


def progress(job: Job) -> tuple[str, int]:
    """Give the job's state, and the size of its output. A job goes with its workspace."""
    return _progress.first(job.pk) or ("gone", 0)


def open_kinds(workspace: Workspace) -> set[str]:
    return set(workspace.jobs.filter(state__in=OPEN_STATES).values_list("kind", flat=True))


def has_ended(job: Job) -> bool:
    return progress(job)[0] not in OPEN_STATES


def wait(workspace: Workspace, look: Callable[[], bool], seconds: float) -> bool:
    """Wait for `look` to be true, but no longer than the runner is heard from."""
    deadline = time.monotonic() + seconds
    while True:
        left = deadline - time.monotonic()
        found = waiting.until(look, min(left, _LISTEN_S))
        if found or left <= _LISTEN_S:
            return found
        workspace.runner = runners.by_number(workspace.runner_id)
        if not (runners.is_online(workspace.runner) or runners.is_online(workspace.runner, "starting")):
            return False


def after_preparation(workspace: Workspace, seconds: float = _PREPARED_S) -> None:
    """Wait for the workspace's clone and set-up, which nothing may race."""
    job = ending.preparation(workspace)
    if job and not wait(workspace, lambda: has_ended(job), seconds):
        runners.require_online(workspace.runner)
        how = "cloned" if job.number == 1 else "switched to your task"
        state = f"Nothing was done, as {workspace.ref} is still being {how} and set up"
        raise Refused(say("{}. Wait for that with {}, or cancel it.", state, Op("exec_control", ref=job.ref)))


def reloaded(job: Job) -> Job:
    if not (now := by_number(job.pk)):
        job.workspace.refresh_from_db()
        finding.require_live(job.workspace)
        raise Refused("Another call has just taken this result. Try again.")
    now.workspace = job.workspace
    now.workspace.runner = runners.by_number(job.workspace.runner_id)
    return now


def by_number(pk: int) -> Job | None:
    return _job.first(pk)


@contextmanager
def done(
    caller: Caller,
    workspace: Workspace,
    kind: Kind,
    asked: Asked,
    failure: str,
    seconds: float = limits.MOST_EXEC_WAIT_S,
) -> Iterator[Job]:
    """Run a job to its end, and delete it after the block."""
    runners.require_online(workspace.runner)
    if kind != "control":
        after_preparation(workspace)
    with changing(workspace, files=kind in ("write", "edit", "control")):
        # These must not be done twice, so their jobs stay for a repeat to find.
        key = request_key(caller) if kind in ("edit", "control") else ""
        digest = hashing.digest(caller.request_key or "", asked.model_dump()) if key and kind == "edit" else ""
        earlier = repeated(caller, workspace, kind) if key else None
        if earlier and earlier.command != digest:
            raise Conflict("This Idempotency-Key was used for a different edit. Send a new key for each new request.")
        job = earlier or add(caller, workspace, kind, asked, request_key=key, command=digest)
    try:
        if not wait(workspace, lambda: has_ended(job), seconds):
            late = f"Its runner did not finish in {seconds:.0f} s."
            why = late if runners.is_online(workspace.runner) else runners.why_offline(workspace.runner)
            raise Offline(say("{}, as far as is known. {} Check whether it was done anyway.", failure, why))
        job = reloaded(job)
        require_success(job, failure)
        yield job
    finally:
        if not key:
            with transaction.atomic():  # The job before its output, as a workspace's end locks them.
                for locked in Job.objects.filter(pk=job.pk).select_for_update().only("pk"):
                    locked.delete()


def require_success(job: Job, failure: str) -> None:
    if job.state != "exited":
        error = NotFound if job.facts.get("is_missing") else Refused
        raise error(f"{failure}: {job.detail.rstrip('.') or job.state}.")
