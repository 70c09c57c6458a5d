"""Handing jobs to a runner, and taking its reports. It gets only its own."""

import time
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.errors import NotFound, Unavailable
from afterchat.ops.workspaces import ending, jobs, output, preparing, presence, secrets, unpushed_work, waiting
from afterchat.schemas.runners import POLL_S, Asked, Binding, Calling, Ending, Order, Orders, Poll, Report, Spec, Taken
from afterchat.store import engine
from afterchat.store.models import Job, Workspace
from afterchat.store.prepared import Prepared
from afterchat.text.controls import UNSTORABLE

# With the runner's process in the same statement, so that one that has been replaced is never handed a job.
_queued_jobs = Prepared(
    lambda runner, process: (
        Job.objects.filter(state="queued", workspace__runner=runner, workspace__runner__process=process)
        .order_by("pk")
        .values_list("pk")
    )
)
_MOST_ORDERS = 8
# Another process's job is seen only by looking. While there is work, that is done often.
_BUSY_FOR_S = 120
_BUSY_PAUSE_S, _IDLE_PAUSE_S = 0.008, 0.2
_STALE = timedelta(minutes=1)
_NEVER_STARTED = "It never started, because its runner could not be reached in time. Run it again if you still need it."
_last_order: dict[int, float] = {}


def poll(calling: Calling, said: Poll) -> Orders:
    runner = calling.runner
    presence.beat(runner)
    in_hand = set(said.in_hand)

    def look() -> list[int] | bool:
        presence.require_latest(calling)
        queued = _queued_jobs(runner, calling.process)
        return waiting.closing.is_set() or [pk for (pk,) in queued if pk not in in_hand][:_MOST_ORDERS]

    is_busy = time.monotonic() - _last_order.get(runner, -_BUSY_FOR_S) < _BUSY_FOR_S
    due = waiting.until(look, POLL_S, _BUSY_PAUSE_S if is_busy else _IDLE_PAUSE_S)
    if not due or not isinstance(due, list):
        return Orders(orders=[])
    _last_order[runner] = time.monotonic()
    found = (job for job in map(jobs.by_number, due) if job and job.state == "queued")
    return Orders(orders=[order for job in found if (order := _order(job))])


def _order(job: Job) -> Order | None:
    workspace = job.workspace
    if job.kind not in ("open", "rebind", *ending.LAST_JOBS) and timezone.now() - job.queued_at > _STALE:
        Job.objects.filter(pk=job.pk, state="queued").update(state="lost", sealed="", detail=_NEVER_STARTED)
        waiting.changed()
        return None
    try:
        asked, bindings = _asked(job, workspace)
    except Unavailable as error:
        failure = Ending(state="failed", detail=f"on the server: {error}")
        report(Calling(workspace.runner_id, "", ""), Report(job=job.pk, ending=failure))
        return None
    spec = Spec(
        id=workspace.uuid.hex, ref=workspace.ref, creator=workspace.creator_id, bindings=bindings, **workspace.spec
    )
    spec.seconds_left = (workspace.expires_at - timezone.now()).total_seconds()
    if job.kind == "run" and not asked.name:
        # The runner tells running commands apart by name, and Afterchat's own scripts have no ref.
        asked.name = f"job {job.pk}"
    return Order.model_validate(dict(asked) | {"job": job.pk, "kind": job.kind, "workspace": spec})


def _asked(job: Job, workspace: Workspace) -> tuple[Asked, list[Binding]]:
    if job.kind not in unpushed_work.KINDS:
        return jobs.asked(job), secrets.bindings(workspace)
    wanted = unpushed_work.wanted(job, workspace)
    try:
        bindings = secrets.to_mask(workspace) if job.kind == "rescue" else secrets.bindings(workspace)
    except Unavailable:
        if job.kind != "rescue":
            raise
        # Its processes must end without the key too, and the runner may remember the secrets.
        bindings = []
        wanted.are_secrets_lost = True
    return Asked(text=wanted.model_dump_json()), bindings


def source_of(runner: int, pk: int) -> tuple[Caller, str]:
    """Give the caller whose rights count, and the stored file that their job is to write."""
    job = Job.objects.filter(pk=pk, workspace__runner=runner, kind="write", state="queued").first()
    if not (job and (source := jobs.asked(job).source)):
        raise NotFound("nobody waits for it")
    with transaction.atomic():
        workspace = Workspace.objects.select_for_update().get(pk=job.workspace_id)
        workspace.facts["copied_in"] = sorted({*workspace.facts.get("copied_in", []), source.strip().upper()})
        workspace.save(update_fields=["facts"])
    return Caller(job.actor, "runner"), source


def report(calling: Calling, said: Report) -> Taken:
    with transaction.atomic():
        unended = Job.objects.filter(workspace__runner=calling.runner, state__in=("queued", "running"))
        job = unended.select_for_update(of=["self"]).defer("sealed", "command").filter(pk=said.job).first()
        if not job:
            return Taken(is_wanted=False)
        sends_a_file = job.kind in ("read", "fetch", *unpushed_work.KINDS)
        if job.kind == "run" or (sends_a_file and job.size < 2 * limits.WORKSPACE_FILE_BYTES):
            output.append(job, said.offset, said.data)
        job.state = "running"
        job.sealed = ""
        told = said.ending
        if told and job.kind not in unpushed_work.KINDS:
            job.state, job.exit_code, job.duration_ms = told.state, told.exit_code, told.duration_ms
            job.detail = UNSTORABLE.sub("", told.detail[:2000])
            job.facts |= told.facts
            if "prepares" in job.facts:
                job.detail = " ".join(filter(None, [job.detail, preparing.what_failed(job)]))
        # The end of an opening is saved last, so that whoever waits for it finds the workspace as it then is.
        if job.kind in ("close", "rebind") and job.state == "exited":
            job.delete()
        elif job.kind != "open":
            job.save(update_fields=["state", "sealed", "size", "exit_code", "duration_ms", "detail", "facts"])
        waiting.changed()
    if told and job.kind in unpushed_work.KINDS:
        unpushed_work.receive(job, told.model_copy(update={"detail": UNSTORABLE.sub("", told.detail[:2000])}))
    elif told and "prepares" in job.facts:
        preparing.note_result(job)
    elif job.kind == "close":
        engine.forget_deleted()
    elif job.kind == "open" and job.state == "exited":
        with transaction.atomic():
            Workspace.objects.filter(pk=job.workspace_id, state="starting").update(state="ready", facts=job.facts)
            job.delete()
            waiting.changed()
    elif job.kind == "open":
        ending.fail(job.workspace, job.detail)
    return Taken(is_wanted=True)
