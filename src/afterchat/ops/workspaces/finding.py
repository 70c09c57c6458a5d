"""From a ref to a workspace or a command. Another's answers like one that does not exist."""

from datetime import datetime

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from afterchat.domain import workspace_refs
from afterchat.domain.vocabulary import quoted
from afterchat.errors import NotFound, Refused
from afterchat.messages import Op, PerFace, say
from afterchat.ops.core.access import Rights
from afterchat.ops.workspaces import ending, runners
from afterchat.store.models import Job, Workspace
from afterchat.store.prepared import Prepared

_ENDED = {
    "destroyed": "was destroyed",
    "expired": "has expired",
    "revoked": "ended when its runner, or its creator's right to use it, was revoked",
}
_own_workspace = Prepared(lambda pk, name: Workspace.objects.filter(Q(creator=name) | Q(creator__person=name), pk=pk))


def visible(may: Rights) -> QuerySet[Workspace]:
    name = may.caller.actor
    if may.is_owner:  # Somebody must be able to settle what a revoked person has left.
        return Workspace.objects.filter(Q(creator=name) | Q(creator__person=name) | has_files_left())
    # A revoked name may have been given to somebody else since.
    own = Q(creator=name) | Q(creator__person=name, created_at__gte=F("creator__person__created_at"))
    return Workspace.objects.filter(may.visible(), own, created_at__gte=F("creator__created_at"))


def has_files_left() -> Q:
    return Q(pk__in=ending.rescues().values("workspace"))


def state_of(workspace: Workspace) -> str:
    # It has expired at its time, whether or not a runner has been there to clear it away.
    return "expired" if workspace.state in ending.LIVE and workspace.expires_at <= timezone.now() else workspace.state


def any_workspace(may: Rights, text: str) -> Workspace:
    place = workspace_refs.parse(text)
    found = _own_workspace.first(place.number, may.caller.actor) if place else None
    if found and may.reads(found.project_id) and found.state in ending.LIVE:
        found.runner = runners.by_number(found.runner_id)
        return found
    if place and (ended := visible(may).filter(pk=place.number).first()):
        return ended
    live = visible(may).filter(state__in=ending.LIVE, expires_at__gt=timezone.now()).order_by("pk")
    yours = ", ".join(one.ref for one in live[:20])
    how = f"Yours are: {yours}." if yours else say("Make one with {}.", Op("create_workspace"))
    raise NotFound(say("You have no workspace {}. {}", place.workspace if place else quoted(text), how))


def ref_meant(may: Rights, text: str) -> str | None:
    """Give the ref if the text names something in a workspace. A bare path is in the caller's only one."""
    if workspace_refs.parse(text.partition("#")[0]):
        return text
    if not (may.executes and text.startswith(("/workspace/", "./"))):
        return None
    mine = _own(may)[:2]
    if len(mine) != 1:
        raise NotFound("Put a workspace's ref before that path, as in WS-2:src/a.py.")
    return f"{mine[0].ref}:{text}"


def _own(may: Rights) -> QuerySet[Workspace]:
    return ending.live().filter(may.visible(), creator__name=may.caller.actor, expires_at__gt=timezone.now())


def used_since(may: Rights, project: str, moment: datetime) -> Workspace | None:
    return _own(may).filter(project=project, jobs__created_at__gte=moment, jobs__number__gt=0).order_by("pk").last()


def workspace(may: Rights, text: str) -> Workspace:
    """Find a workspace that the caller may use now."""
    may.require_exec()
    found = any_workspace(may, text)
    may.require_write(found.project_id)
    require_live(found)
    runners.require_use(may, found.runner)
    return found


def require_live(found: Workspace) -> None:
    state = state_of(found)
    if state == "failed":
        raise Refused(f"{found.ref} could not be made: {found.facts.get('detail')}.")
    if state not in ending.LIVE:
        look = PerFace(f"Get {found.ref}", cli=f"Run `afterchat show {found.ref}`")
        how = say("{} to see what is kept of its unpushed work, or make another with {}.", look, Op("create_workspace"))
        raise Refused(say("{} {}. {}", found.ref, _ENDED[state], how))


def command(found: Workspace, text: str) -> Job:
    # A workspace's ref stands for its last command.
    place = workspace_refs.parse(text)
    number = place and (place.command or found.last_command)
    if not (job := found.jobs.filter(number=number or 0).defer("sealed").first()):
        latest: str = say("Run one with {}.", Op("exec"))
        if found.last_command:
            latest = f"The latest is {found.ref}.{found.last_command}."
        raise NotFound(say("{} has no such command. {}", found.ref, latest))
    job.workspace = found
    return job
