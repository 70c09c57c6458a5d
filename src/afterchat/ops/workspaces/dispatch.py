"""The server's side of what it and a runner say to one another. A runner gets only its own jobs."""

import secrets
import threading
import time
from datetime import timedelta
from itertools import chain, count
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from afterchat.errors import NotFound, Unauthorized, Unavailable
from afterchat.ops.workspaces import ending, jobs, output, waiting
from afterchat.schemas.base import UNSTORABLE
from afterchat.schemas.caller import OWNER, Caller
from afterchat.schemas.runners import (
    POLL_S,
    Asked,
    Ending,
    Goodbye,
    Hello,
    Order,
    Orders,
    Poll,
    Report,
    Spec,
    Taken,
    Welcome,
)
from afterchat.store import engine, sealing
from afterchat.store.ledger import writing
from afterchat.store.models import Job, Runner, Token, Workspace
from afterchat.store.prepared import Prepared, Slot

_QUEUED = Prepared(
    Job.objects.filter(state="queued", workspace__runner=Slot("runner")).order_by("pk").values_list("pk")
)
_WORKSPACE = Prepared(Workspace.objects.filter(pk=Slot("pk")))
_BY_DIGEST = Prepared(Runner.objects.filter(digest=Slot("digest")).values_list("pk"))
_MOST_ORDERS = 8
# Another process's job is seen only by looking. While there is work, that is done often.
_BUSY_FOR_S, _BUSY_PAUSE_S, _IDLE_PAUSE_S = 120, 0.008, 0.2
_UNCLAIMED = timedelta(hours=1)
_last_order: dict[int, float] = {}
_last_beat: dict[int, float] = {}
_closing = threading.Event()


def close() -> None:
    """For a server that shuts down, and would wait for every open poll."""
    _closing.set()
    waiting.tell()


def enrol_own(uuid: UUID) -> str:
    """For the runner of a server's own machine, at each start. Its token lives only in that process."""
    token = f"afr_{secrets.token_urlsafe(32)}"
    with writing(Caller(OWNER, "afterchat")):
        taken = set(Runner.objects.values_list("name", flat=True))
        name = next(one for one in chain(["server"], (f"server-{n}" for n in count(2))) if one not in taken)
        now = {"digest": Token.digest_of(token), "state": "starting", "seen_at": timezone.now()}
        Runner.objects.update_or_create(uuid=uuid, defaults=now, create_defaults=now | {"name": name})
    return token


def runner_with(token: str) -> int:
    for (pk,) in _BY_DIGEST.rows(digest=Token.digest_of(token)):
        return int(pk)
    raise Unauthorized("This route is for runners, and that is no runner's token.")


def hello(runner: int, said: Hello) -> Welcome:
    """It has started, and so knows nothing of what it was doing. No job is ever given out again."""
    _lose_jobs(runner, "Its runner has restarted. The workspace's files are kept, and its processes are not.")
    for workspace in ending.live().filter(runner=runner, state="starting"):
        _fail(workspace, "its runner restarted meanwhile")
    ending.end_what_is_due()
    Job.objects.filter(workspace__runner=runner, kind="close").update(state="queued", detail="")
    Runner.objects.filter(pk=runner).update(state="up", seen_at=timezone.now(), about=said.model_dump())
    waiting.changed()
    return Welcome(live=[uuid.hex for uuid in ending.live().filter(runner=runner).values_list("uuid", flat=True)])


def goodbye(runner: int, said: Goodbye) -> Goodbye:
    Runner.objects.filter(pk=runner).update(state="stopped", seen_at=timezone.now())
    _lose_jobs(runner, "Its runner was stopped. The workspace's files are kept, and its processes are not.")
    return said


def _lose_jobs(runner: int, why: str) -> None:
    unended = Job.objects.filter(workspace__runner=runner, state__in=("queued", "running")).exclude(kind="close")
    unended.update(state="lost", sealed="", detail=why)
    waiting.changed()


def poll(runner: int, said: Poll) -> Orders:
    _beat(runner)
    in_hand = set(said.in_hand)

    def look() -> list[int] | bool:
        return _closing.is_set() or [pk for (pk,) in _QUEUED.rows(runner=runner) if pk not in in_hand][:_MOST_ORDERS]

    is_busy = time.monotonic() - _last_order.get(runner, -_BUSY_FOR_S) < _BUSY_FOR_S
    if not isinstance(due := waiting.until(look, POLL_S, _BUSY_PAUSE_S if is_busy else _IDLE_PAUSE_S), list) or not due:
        return Orders(orders=[])
    _last_order[runner] = time.monotonic()
    found = (job for job in map(jobs.by_number, due) if job and job.state == "queued")
    return Orders(orders=[order for job in found if (order := _order(job))])


def _beat(runner: int) -> None:
    if time.monotonic() - _last_beat.get(runner, -POLL_S) >= POLL_S / 2:
        with engine.unless_busy():
            Runner.objects.filter(pk=runner).update(seen_at=timezone.now())
            _last_beat[runner] = time.monotonic()
            ending.end_what_is_due()
            # Their callers have died while they waited.
            Job.objects.filter(number=None, created_at__lt=timezone.now() - _UNCLAIMED).exclude(kind="close").only(
                "pk"
            ).delete()


def _order(job: Job) -> Order | None:
    [workspace] = _WORKSPACE.objects(pk=job.workspace_id)
    try:
        asked, bindings = _asked(job), jobs.bindings(workspace)
    except Unavailable as error:
        report(workspace.runner_id, Report(job=job.pk, ending=Ending(state="failed", detail=f"on the server: {error}")))
        return None
    spec = Spec(
        id=workspace.uuid.hex, ref=workspace.ref, creator=workspace.creator_id, bindings=bindings, **workspace.spec
    )
    return Order.model_validate(dict(asked) | {"job": job.pk, "kind": job.kind, "workspace": spec})


def _asked(job: Job) -> Asked:
    return Asked.model_validate_json(sealing.unseal(job.sealed)) if job.sealed else Asked()


def source_of(runner: int, pk: int) -> tuple[Caller, str]:
    """The stored file that a job is to write, and whose rights to read it count."""
    job = Job.objects.filter(pk=pk, workspace__runner=runner, kind="write", state="queued").first()
    if not (job and (source := _asked(job).source)):
        raise NotFound("nobody waits for it")
    return Caller(job.actor, "runner"), source


def report(runner: int, said: Report) -> Taken:
    with transaction.atomic():
        unended = Job.objects.filter(workspace__runner=runner, state__in=("queued", "running"))
        if not (job := unended.select_for_update(of=["self"]).defer("sealed", "command").filter(pk=said.job).first()):
            return Taken(is_wanted=False)
        output.append(job, said.offset, said.data)
        job.state, job.sealed = "running", ""
        if told := said.ending:
            job.state, job.exit_code, job.duration_ms = told.state, told.exit_code, told.duration_ms
            job.detail, job.facts = UNSTORABLE.sub("", told.detail[:2000]), job.facts | told.facts
        # The end of an opening is saved last, so that whoever waits for it finds the workspace as it then is.
        if job.kind == "close" and job.state == "exited":
            job.delete()
        elif job.kind != "open":
            job.save(update_fields=["state", "sealed", "size", "exit_code", "duration_ms", "detail", "facts"])
        waiting.changed()
    if job.kind == "open" and job.state == "exited":
        with transaction.atomic():
            Workspace.objects.filter(pk=job.workspace_id, state="starting").update(state="ready", facts=job.facts)
            job.delete()
            waiting.changed()
    elif job.kind == "open":
        _fail(job.workspace, job.detail)
    return Taken(is_wanted=True)


def _fail(workspace: Workspace, why: str) -> None:
    with writing(Caller(workspace.creator_id, "afterchat")) as write:
        if ending.live().filter(pk=workspace.pk).exists():
            workspace.facts = {"detail": why.rstrip(".")}
            ending.end(write, workspace, "failed")
