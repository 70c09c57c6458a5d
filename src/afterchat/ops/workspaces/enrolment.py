"""How a machine becomes a runner, and stops being one."""

import secrets
from uuid import UUID

from django.utils import timezone

from afterchat.domain.caller import OWNER, Caller
from afterchat.errors import Conflict, Refused, Unauthorized
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.workspaces import ending, runners, waiting
from afterchat.schemas.runners import Enrol, Enrolled
from afterchat.schemas.workspaces import OPEN_STATES, EnrollRunner, Invitation, RenameRunner, RevokeRunner, RunnerOut
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Job, Runner, Token

_LAST_CHANCE_S = 20


def enroll_runner(caller: Caller, args: EnrollRunner) -> Invitation:
    """Get a token that makes a machine of yours a runner. The token works once, for ten minutes.

    Enrolling a second machine under the same name revokes the first, and gives its grants to the new one.
    """
    token = f"afe_{secrets.token_urlsafe(24)}"
    with writing(caller) as write:
        may = rights(caller)
        may.require_person("enrol a runner")
        may.require_exec()
        runner = runners.unrevoked().filter(person__name=may.person, name=args.name).first()
        runner = runner or Runner(name=args.name, person_id=may.person, state="stopped")
        runner.invitation, runner.invited_at = Token.digest_of(token), write.now
        runner.save(update_fields=["invitation", "invited_at"] if runner.pk else None)
        write.event("runner_invited", runner=runner.ref)
    return Invitation(
        ref=runner.ref,
        name=runner.name,
        token=token,
        expires_at=write.now + runners.INVITED_FOR,
        replaces=bool(runner.digest),
        url=caller.server,
    )


def enroll(said: Enrol) -> Enrolled:
    """Enrol a machine with the identity that it made itself, so that it can ask again if the reply is lost."""
    invited = runners.unrevoked().filter(invitation=Token.digest_of(said.token))
    fresh = invited.filter(invited_at__gt=timezone.now() - runners.INVITED_FOR)
    if runner := fresh.first():
        with writing(Caller(runner.person_id or "", "runner")) as write:
            changes = {"former_digest": runner.digest, "digest": said.digest, "invited_at": None}
            if fresh.update(**changes, process="", state="stopped"):
                write.event("runner_enrolled", runner=runner.ref)
                _end_workspaces(write, runner)
                waiting.changed()
    if not (runner := invited.filter(digest=said.digest, invited_at=None).first()):
        raise Unauthorized("That token is used, expired or mistyped. `afterchat runner enroll NAME` prints a new one.")
    return Enrolled(ref=runner.ref, name=runner.name)


def enrol_own(uuid: UUID) -> str:
    """Enrol the runner of a server's own machine, at each start. Its token lives only in that process."""
    token = f"afr_{secrets.token_urlsafe(32)}"
    with writing(Caller(OWNER, "afterchat")):
        taken = set(Runner.objects.filter(person=None).values_list("name", flat=True))
        name = next(one for one in lookup.numbered("server") if one not in taken)
        now = {"digest": Token.digest_of(token), "state": "starting", "seen_at": timezone.now()}
        Runner.objects.update_or_create(uuid=uuid, defaults=now, create_defaults=now | {"name": name})
    return token


def rename_runner(caller: Caller, args: RenameRunner) -> RunnerOut:
    """Give a runner another name. Its grants and workspaces stay."""
    with writing(caller) as write:
        runner = _managed(rights(caller), args.name, "rename a runner")
        if runners.unrevoked().filter(person=runner.person, name=args.new_name).exclude(pk=runner.pk).exists():
            raise Conflict(f"Another runner is named {args.new_name}. Choose another name, or revoke that one.")
        runner.name = args.new_name
        runner.save(update_fields=["name"])
        write.event("runner_renamed", runner=runner.ref)
        return runners.described(runner)


def revoke_runner(caller: Caller, args: RevokeRunner) -> RunnerOut:
    """Revoke a runner and end its workspaces. If the runner is online, their unpushed work is saved first.

    When the runner next calls the server, it deletes its identity and stops. It keeps, and lists, each folder whose
    work was not saved.
    """
    with writing(caller) as write:
        runner = _managed(rights(caller), args.name, "revoke a runner")
        runner.allowed.clear()
        _end_workspaces(write, runner)
    # Once it is revoked, nothing that it sends is taken.
    unended = Job.objects.filter(workspace__runner=runner, state__in=OPEN_STATES)
    if runners.is_online(runner):
        waiting.until(lambda: not unended.exists(), _LAST_CHANCE_S)
    with writing(caller) as write:
        runner = _managed(rights(caller), runner.ref, "revoke a runner")
        shut_out(write, runner)
        _end_workspaces(write, runner)
        Job.objects.filter(workspace__runner=runner).exclude(kind="rescue").delete()
        ending.give_up_on_revoked_runners()
        waiting.changed()
        result = runners.described(runner)
        left = ending.rescues().filter(workspace__runner=runner).order_by("workspace")
        result.files_remain = [f"WS-{number}" for number in left.values_list("workspace", flat=True)]
        return result


def shut_out(write: Write, runner: Runner) -> None:
    runner.state = "revoked"
    runner.save(update_fields=["state"])
    runner.allowed.clear()
    write.event("runner_revoked", runner=runner.ref)


def _end_workspaces(write: Write, runner: Runner) -> None:
    for workspace in ending.live().filter(runner=runner):
        ending.end(write, workspace, "revoked")


def _managed(may: Rights, name: str, deed: str) -> Runner:
    may.require_person(deed)
    runner = runners.find(may, name)
    if not runner.person_id:
        raise Refused(f"{runner.name} is the server's own runner. `afterchat serve --no-runner` turns it off.")
    return runner
