"""Runners, as those who need one see them."""

from datetime import timedelta
from typing import cast, get_args

from django.db.models import Q
from django.utils import timezone

from afterchat.errors import NotFound, Refused, Unavailable
from afterchat.ops.workspaces import settings, waiting
from afterchat.schemas import places
from afterchat.schemas.runners import POLL_S, Executor
from afterchat.schemas.times import age
from afterchat.schemas.vocabulary import quoted
from afterchat.schemas.workspaces import RunnerOut
from afterchat.store.models import Runner
from afterchat.store.prepared import Prepared, Slot

_BY_NUMBER = Prepared(Runner.objects.filter(pk=Slot("pk")))
_SILENCE = timedelta(seconds=4 * POLL_S)
_START_ONE = "Have your user start `afterchat serve` on this store, which starts one for its machine."
NATIVE_IS_OFF = "it is no sandbox, and is off until the owner runs `afterchat workspace settings --native`"


def is_online(runner: Runner, state: str = "up") -> bool:
    return runner.state == state and timezone.now() - runner.seen_at < _SILENCE


def require_online(runner: Runner) -> None:
    def has_started() -> bool:
        runner.refresh_from_db()
        return not is_online(runner, "starting")

    if is_online(runner, "starting"):
        waiting.until(has_started, _SILENCE.seconds)
    if not is_online(runner):
        raise Unavailable(f"The runner {runner.ref} is not up: it was last seen {age(runner.seen_at)}. {_START_ONE}")


def by_number(pk: int) -> Runner:
    return cast(Runner, _BY_NUMBER.objects(pk=pk)[0])


def find(text: str) -> Runner:
    named = Q(pk=number) if (number := places.number_in("RN", text)) else Q(name=text.strip().lower())
    if not (runner := Runner.objects.filter(named).first()):
        raise NotFound(f"No runner {quoted(text)}. List the runners, or leave it out for the server's own.")
    return runner


def chosen(text: str | None) -> Runner:
    def any_up() -> list[Runner]:
        return [one for one in Runner.objects.order_by("pk") if is_online(one) or is_online(one, "starting")]

    # A server that has just said that it is serving needs a moment more.
    if not (found := [find(text)] if text else waiting.until(any_up, 1.5)):
        raise Unavailable(f"No runner is up, so no workspace can be made. {_START_ONE}")
    require_online(found[0])
    return found[0]


def executor(runner: Runner, asked: Executor | None) -> Executor:
    """One that cannot be had is never replaced by another."""
    about, default = described(runner), settings.current().executor
    isolated = [one for one in about.executors if one != "native"]
    if (wanted := asked or default or (isolated or ["sandbox"])[0]) not in about.executors:
        others = f"It offers: {', '.join(about.executors)}." if about.executors else "It offers no other."
        raise Refused(f"{runner.ref} cannot use the executor {wanted}: {about.unavailable[wanted]}. {others}")
    return wanted


def described(runner: Runner) -> RunnerOut:
    ours = settings.current()
    faults = dict.fromkeys(get_args(Executor), "it has not started") | runner.about.get("faults", {})
    faults["native"] = faults["native"] if ours.native else NATIVE_IS_OFF
    return RunnerOut(
        ref=runner.ref,
        name=runner.name,
        os=runner.about.get("os", ""),
        architecture=runner.about.get("architecture", ""),
        online=is_online(runner),
        seen_at=runner.seen_at,
        executors=sorted((one for one in faults if not faults[one]), key=lambda one: one != ours.executor),
        unavailable={one: why for one, why in faults.items() if why},
    )
