"""What a dispatcher was told: which tasks, which role for each assignee, and within what limits."""

from dataclasses import dataclass
from typing import Any

from afterchat.dispatch import nights
from afterchat.errors import Invalid, NotFound, Refused
from afterchat.harness import loop, presets, roles, starting
from afterchat.harness.options import Options, RoleName
from afterchat.harness.run import Desk
from afterchat.local import looking
from afterchat.render import harness as in_words
from afterchat.schemas.dispatch import Queued, Selection

_TRIED_AGAIN_BY_A_RELEASE = ("failed", "rounds", "plateau", "stopped")


@dataclass
class Orders:
    selection: Selection
    # By assignee. The empty name is for tasks that have none.
    builders: dict[str, str]
    # For each run. The budgets are taken out of them, since those are the night's.
    options: Options
    max_minutes: float | None
    max_cost: float | None
    jobs: int
    once: bool
    lands: bool

    def builder_for(self, assignee: str | None) -> str:
        return self.builders[assignee or ""]

    def in_words(self) -> list[str]:
        told = [f"{name or 'unassigned'}: {roles.label(command)}" for name, command in self.builders.items()]
        told = [*told[:30], *loop.in_words(self.options), f"jobs: {self.jobs}"]
        if self.max_minutes:
            told.append(f"time: at most {in_words.duration(round(self.max_minutes * 60_000))}")
        if self.max_cost:
            told.append(f"cost: at most {in_words.money(self.max_cost)}")
        return [*told, "lands what is done"] if self.lands else told


def checked(desk: Desk, refs: list[str], routes: list[str], given: dict[str, Any]) -> Orders:
    """Read a person's words. Nothing is written here."""
    ready, jobs, once, lands = (given.pop(name) for name in ("ready", "jobs", "once", "land"))
    if not (refs or ready):
        raise Invalid("Name the tasks, or pass --ready for the ready queue.")
    known = looking.lookout(desk.store, desk.caller())
    if not (known and known.project):
        raise Refused("This repository belongs to no project. Go to a project's checkout, or run `afterchat init`.")
    options = starting.checked_options(desk, "run", given)
    builders = _builders(options.builder, routes)
    selection = Selection(
        project=known.project,
        refs=refs,
        ready=ready,
        assignees=[name for name in builders if name],
        takes_unassigned="" in builders,
    )
    of_a_run = options.model_copy(update={"builder": None, "max_minutes": None, "max_cost": None})
    return Orders(selection, builders, of_a_run, options.max_minutes, options.max_cost, jobs, once, lands)


def _builders(usual: str | None, routes: list[str]) -> dict[str, str]:
    builders = {}
    for route in routes:
        name, has_role, command = route.partition("=")
        name = name.strip().removeprefix("@").lower()
        if not has_role and name in presets.PRESETS:
            command = name
        if not (name and command.strip()):
            raise Invalid("--for takes NAME=ROLE, such as --for codex=codex or --for docs=claude:sonnet.")
        if name in builders:
            raise Invalid(f"--for names {name} twice. Give it one role; --fallback names a second choice.")
        builders[name] = roles.anchored(command)
        roles.require_installed(f"role for {name}", builders[name])
    if usual:
        builders[""] = usual
        if preset := presets.preset_in(usual)[0]:
            builders.setdefault(preset, usual)
    if not builders:
        raise Invalid("Name a --builder for the tasks with no assignee, or map assignees with --for NAME=ROLE.")
    return builders


def enlist(desk: Desk, orders: Orders) -> None:
    """Make each role's agent now, while the person is there to be asked, and before two jobs can both try."""
    options = orders.options
    choices: dict[RoleName, list[str | None]] = {
        "builder": [*orders.builders.values()],
        "reviewer": [options.reviewer],
        "planner": [options.planner],
    }
    for name, commands in choices.items():
        # Commands of one program share an agent.
        by_program = {presets.preset_in(one)[0]: one for one in (*commands, options.fallback) if one}
        for command in by_program.values() if any(commands) else ():
            loop.enlisted(desk, name, command, orders.selection.project)


def first_queue(desk: Desk, orders: Orders) -> list[Queued]:
    """Read the queue as a dispatcher would find it that started now, which may go on with an earlier night."""
    asked = orders.selection.model_dump()
    try:
        queue = desk.call("get_dispatch_queue", **asked, night=nights.to_go_on_with(desk.top, orders.selection))
    except NotFound:
        # A store that was restored may not know that night.
        queue = desk.call("get_dispatch_queue", **asked)
    return list(queue.tasks)


def warn(desk: Desk, orders: Orders) -> None:
    """Say now what the person would otherwise find out in the morning."""
    policy = desk.read(orders.selection.project).policy
    options = orders.options.model_copy(update={"max_cost": orders.max_cost})
    starting.warn(desk, options, orders.builders.values(), has_verify=bool(policy.verify or options.verify))
    for one in first_queue(desk, orders):
        ref, why = one.task.ref, one.why.removesuffix(".")
        if one.needs_release:
            desk.say(f"{ref} is not taken: {why}.")
        elif one.state == "parked" and one.attempt and one.attempt.stopped in _TRIED_AGAIN_BY_A_RELEASE:
            desk.say(f"{ref} stays parked: {why}. `afterchat task release {ref}` tries it again.")
