"""Which runner is calling, and that it has started, is there, or has stopped."""

import time
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from afterchat import __version__
from afterchat.errors import Dismissed, Unauthorized
from afterchat.ops.workspaces import ending, runners, waiting
from afterchat.schemas.runners import POLL_S, PROTOCOL, Calling, Goodbye, Hello, Welcome
from afterchat.store import engine
from afterchat.store.models import Job, Runner, Token, Workspace
from afterchat.store.prepared import Prepared

_with_digest = Prepared(
    lambda digest: Runner.objects.filter(Q(digest=digest) | Q(former_digest=digest)).order_by("pk").values_list("pk")
)
_standing = Prepared(lambda pk: Runner.objects.filter(pk=pk).values_list("state", "process", "digest"))
_UNCLAIMED = timedelta(hours=1)
_KEPT = "The workspace's files are kept, and its processes are not."
_last_beat: dict[int, float] = {}


def require_protocol(theirs: str) -> None:
    if theirs != PROTOCOL:
        raise Dismissed(
            "version",
            f"The server is Afterchat {__version__} and speaks runner protocol {PROTOCOL}, but this runner speaks "
            f"{theirs[:10] or 'none'}. Install that version on both machines.",
        )


def calling_with(token: str, process: str) -> Calling:
    digest = Token.digest_of(token)
    for (pk,) in _with_digest(digest):
        return Calling(pk, process, digest)
    raise Unauthorized(
        "The server knows no runner with this identity. Check the address, or enrol the machine again with "
        "`afterchat runner enroll NAME`."
    )


def require_latest(calling: Calling, *, is_new: bool = False) -> None:
    [(state, process, digest)] = _standing(calling.runner)
    if state == "revoked":
        raise Dismissed("revoked", "This runner is revoked. `afterchat runner enroll NAME` enrols the machine again.")
    if digest != calling.digest:
        raise Dismissed(
            "revoked", "Another machine has been enrolled under this runner's name, so this one is revoked."
        )
    if process != calling.process and not is_new:
        raise Dismissed("replaced", "Another process has started as this runner, and replaces this one.")


def hello(calling: Calling, said: Hello) -> Welcome:
    """Welcome a runner that has started, and so knows nothing of what it was doing. No job is given out again."""
    row = runners.unrevoked().filter(pk=calling.runner)
    runner = Runner.objects.get(pk=calling.runner)
    if (runner.process, runner.state) != (calling.process, "up"):
        # First, so that each job which the process before can still get is among those that are lost.
        row.update(process=calling.process, state="starting", seen_at=timezone.now())
        _lose_jobs(runner.pk, f"Its runner has restarted. {_KEPT}")
        for workspace in ending.live().filter(runner=runner, state="starting"):
            ending.fail(workspace, "its runner restarted meanwhile")
        ending.end_what_is_due()
        Job.objects.filter(workspace__runner=runner, kind="close").update(state="queued", detail="")
        with transaction.atomic():
            ending.try_again(Job.objects.filter(workspace__runner=runner))
        row.filter(process=calling.process).update(state="up", seen_at=timezone.now(), about=said.model_dump())
        waiting.changed()
    needed = Q(state__in=ending.LIVE) | Q(jobs__kind__in=ending.LAST_JOBS)
    live = sorted({one.hex for one in Workspace.objects.filter(needed, runner=runner).values_list("uuid", flat=True)})
    return Welcome(ref=runner.ref, name=runner.name, version=__version__, live=live)


def goodbye(calling: Calling, said: Goodbye) -> Goodbye:
    row = runners.unrevoked().filter(pk=calling.runner, process=calling.process)
    if row.update(state="stopped", seen_at=timezone.now()):
        _lose_jobs(calling.runner, f"Its runner was stopped. {_KEPT}")
    return said


def _lose_jobs(runner: int, why: str) -> None:
    unended = Job.objects.filter(workspace__runner=runner, state__in=("queued", "running"))
    unended.exclude(kind__in=ending.LAST_JOBS).update(state="lost", sealed="", detail=why)
    waiting.changed()


def beat(runner: int) -> None:
    if time.monotonic() - _last_beat.get(runner, -POLL_S) >= POLL_S / 2:
        with engine.unless_busy():
            Runner.objects.filter(pk=runner).update(seen_at=timezone.now())
            _last_beat[runner] = time.monotonic()
            ending.end_what_is_due()
            # Their callers have died while they waited.
            unclaimed = Job.objects.filter(number=None, created_at__lt=timezone.now() - _UNCLAIMED)
            unclaimed.exclude(kind__in=("rebind", *ending.LAST_JOBS)).only("pk").delete()
