"""Runners, as those who need one see them."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from typing import get_args

from django.db.models import Q, QuerySet
from django.utils import timezone

from afterchat import config
from afterchat.domain import limits, workspace_refs
from afterchat.domain.times import age
from afterchat.domain.vocabulary import quoted
from afterchat.errors import Forbidden, NotFound, Offline, Refused
from afterchat.messages import Arg, PerFace, say
from afterchat.ops.core.access import Rights
from afterchat.ops.workspaces import settings, waiting
from afterchat.schemas.runners import POLL_S, Executor
from afterchat.schemas.workspaces import RunnerOut
from afterchat.store.models import Actor, Runner
from afterchat.store.prepared import Prepared

INVITED_FOR = timedelta(seconds=limits.ENROLMENT_S)
_SILENCE = timedelta(seconds=3 * POLL_S)
_START_ONE = say(
    "{} `afterchat serve` on this store, which starts one for its machine.",
    PerFace("Have your user start", cli="Start", web="Start"),
)
_WAKE_IT = say(
    "{} that machine, or run `afterchat runner start` on it.", PerFace("Have your user wake", cli="Wake", web="Wake")
)
NATIVE_IS_OFF = "it has no sandbox, and is off until the owner runs `afterchat workspace settings --native`"
_runner = Prepared(lambda pk: Runner.objects.filter(pk=pk))


def is_online(runner: Runner, state: str = "up") -> bool:
    is_heard = runner.seen_at is not None and abs(timezone.now() - runner.seen_at) < _SILENCE
    return runner.state == state and is_heard and not has_died(runner)


def has_died(runner: Runner) -> bool:
    """Whether this data folder's own runner has let go of its lock. Its commands have then ended with it."""
    if runner.person_id:
        return False
    from filelock import FileLock

    folder = config.workspaces_folder()
    with suppress(OSError):  # A lock that is held is a TimeoutError.
        if (folder / "runner.id").read_text().strip() == str(runner.uuid):
            with FileLock(folder / "runner.lock", mode=0o600, blocking=False):
                return True
    return False


def why_offline(runner: Runner) -> str:
    seen = "it has never been seen"
    if runner.seen_at:
        seen = f"it was last seen {age(runner.seen_at)}, at {runner.seen_at:%Y-%m-%d %H:%M:%S} UTC"
    if runner.person_id:
        return say("The runner {} ({}) is offline: {}. {}", runner.ref, runner.name, seen, _WAKE_IT)
    why = "its server has ended" if has_died(runner) else seen
    return say("The runner {} is not up: {}. {}", runner.ref, why, _START_ONE)


def require_online(runner: Runner) -> None:
    def has_started() -> bool:
        runner.refresh_from_db()
        return not is_online(runner, "starting")

    if is_online(runner, "starting"):
        waiting.until(has_started, _SILENCE.seconds)
    if not is_online(runner):
        raise Offline(why_offline(runner))


def by_number(pk: int) -> Runner:
    return _runner(pk)[0]


def unrevoked() -> QuerySet[Runner]:
    return Runner.objects.exclude(state="revoked").order_by("pk")


def visible(may: Rights) -> QuerySet[Runner]:
    # An agent sees those that it may use. The owner sees everyone's, so as to be able to revoke them.
    if may.is_person:
        return unrevoked().filter(Q() if may.is_owner else Q(person=None) | Q(person__name=may.person))
    return unrevoked().filter(Q(person=None) | Q(pk__in=Runner.objects.filter(allowed__name=may.caller.actor)))


def names_for(may: Rights) -> list[str]:
    """Name the person's machines that the caller may use."""
    return list(visible(may).filter(person__name=may.person).values_list("name", flat=True)[:20])


def find(may: Rights, text: str) -> Runner:
    # An agent that names one of its person's runners is told which grant it lacks.
    number = workspace_refs.number_in("RN", text)
    named = Q(pk=number) if number else Q(name=text.strip().lower())
    if own := unrevoked().filter(named, Q(person=None) | Q(person__name=may.person)).first():
        require_use(may, own, own.ref if number else own.name)
        return own
    if number and (others := visible(may).filter(named).first()):
        return others
    choices = ", ".join(visible(may).values_list("name", flat=True)[:40]) or "none"
    raise NotFound(f"You have no runner {quoted(text)}. You have: {choices}. `afterchat runner enroll` adds a machine.")


def require_use(may: Rights, runner: Runner, named: str = "") -> None:
    named = named or runner.ref
    if runner.person_id not in (None, may.person):
        raise Forbidden(f"{runner.ref} is {runner.person_id}'s machine, and only they and their agents may use it.")
    if runner.person_id and not (may.is_person or runner.allowed.filter(name=may.caller.actor).exists()):
        raise Forbidden(
            f"The agent {may.caller.actor} may not use the runner {named}. Its person can allow it with "
            f"`afterchat agent grant {may.caller.actor} --runner {named}`."
        )


def granted(may: Rights, agent: Actor, names: Iterable[str]) -> list[Runner]:
    """Find the runners that a person names in an agent's rights."""
    found = [find(may, name) for name in names]
    for runner in found:
        if not runner.person_id:
            raise Refused(f"{runner.name} is the server's own, which every agent with --exec may use. Leave it out.")
        if not may.person == runner.person_id == agent.person_id:
            raise Forbidden(f"Only {runner.person_id} can allow {runner.ref}, and only to their own agents.")
    return found


def chosen(may: Rights, text: str | None, directory: str | None) -> Runner:
    """Choose a new workspace's runner. Somebody's machine is used only when it is named."""

    def own_ones() -> list[Runner]:
        return [one for one in unrevoked().filter(person=None) if is_online(one) or is_online(one, "starting")]

    found = []
    if text:
        found = [find(may, text)]
    elif not directory:
        # A server that has just said that it is serving needs a moment more.
        found = waiting.until(own_ones, 1.5)
    if directory and not (found and found[0].person_id):
        grant = f"`afterchat runner enroll`, and allow it with `afterchat agent grant {may.caller.actor} --runner NAME`"
        how = f"You may use none. Your user can add one with {grant}."
        if names := ", ".join(names_for(may)):
            how = say("Pass {}, one of: {}.", Arg("runner"), names)
        raise Refused(say("{} is a folder on a remote runner. {}", Arg("directory"), how))
    if not found:
        names = ", ".join(names_for(may))
        instead = say(" Or pass {}, one of: {}.", Arg("runner"), names) if names else ""
        raise Offline(say("No runner is up on the server's machine. {}{}", _START_ONE, instead))
    require_use(may, found[0])
    require_online(found[0])
    return found[0]


def executor(runner: Runner, asked: Executor | None) -> Executor:
    """Choose the executor. One that cannot be had is never replaced by another."""
    about = described(runner)
    usual = [one for one in about.executors if runner.person_id or one != "native"] or ["sandbox"]
    wanted = asked or (None if runner.person_id else settings.current().executor) or usual[0]
    if wanted in about.executors:
        return wanted
    others = f"It offers: {', '.join(about.executors)}." if about.executors else "It offers no other."
    raise Refused(f"{runner.ref} cannot use the executor {wanted}: {about.unavailable[wanted]}. {others}")


def described(runner: Runner) -> RunnerOut:
    ours = settings.current()
    faults = dict.fromkeys(get_args(Executor), "it has not started") | runner.about.get("faults", {})
    if not (ours.native or runner.person_id):
        faults["native"] = NATIVE_IS_OFF
    default = "native" if runner.person_id else ours.executor
    return RunnerOut(
        **{name: runner.about.get(name, "") for name in ("os", "architecture", "version")},
        ref=runner.ref,
        name=runner.name,
        online=is_online(runner),
        seen_at=runner.seen_at,
        executors=sorted((one for one in faults if not faults[one]), key=lambda one: one != default),
        unavailable={one: why for one, why in faults.items() if why},
        person=runner.person_id,
        allowed=sorted(runner.allowed.values_list("name", flat=True)) if runner.person_id else [],
        roots=runner.about.get("roots", []),
        is_invited=bool(runner.invited_at and runner.invited_at > timezone.now() - INVITED_FOR),
        is_enrolled=bool(runner.digest),
        revoked=runner.state == "revoked",
    )
